//! Runs a program again with its races forced, and says where that fails.

mod words;

use std::path::Path;
use std::time::Duration;

pub(crate) use self::words::{caveats, place_of};
use crate::error::Result;
use crate::read::recording::course::Course;
use crate::read::recording::has_departed;
use crate::record::{Halt, Limits};

/// Ranks that all wait are stuck after so many seconds, and so many times the longest call of the recording.
const LEAST_STALL: f64 = 5.0;
const STALL_PER_CALL: f64 = 4.0;

pub(crate) fn limits(course: &Course) -> Limits {
    let stall = Duration::from_secs_f64(LEAST_STALL + STALL_PER_CALL * course.longest_call());
    Limits { stall: Some(stall), total: None, spares_own_hang: true }
}

/// Why the replay in `place` did not follow `recorded`, if it did not. A `rank` speaks only of itself.
pub(crate) fn failure(
    recorded: &mut Course,
    place: &Path,
    halt: Option<Halt>,
    rank: Option<u32>,
) -> Result<Option<String>> {
    if !has_departed(place) && halt.is_none() {
        return Ok(None);
    }
    let mut replayed = Course::read(place, rank)?;
    recorded.resolve();
    replayed.resolve();
    let departure = replayed.departure_from(recorded).as_ref().map(words::departure);
    Ok(departure
        .or_else(|| halt.filter(|_| !replayed.has_aborted()).map(|_| words::stall(&replayed.unfinished()))))
}
