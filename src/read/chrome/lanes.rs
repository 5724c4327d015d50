//! Nests the slices of one thread. One that partly overlaps another goes onto a further lane.

use super::events::Row;
use crate::read::limits::{DEEPEST_CALL, MOST_LANES};

/// The units that writers round to, in nanoseconds, the coarsest first.
const UNITS: [i64; 4] = [1000, 100, 10, 1];
/// Whatever the unit, this many nanoseconds are a clock's jitter in a slice that is a hundred times as long.
const JITTER: i64 = 5000;

/// For each lane, its open slices.
#[derive(Default)]
pub(super) struct Lanes(Vec<Vec<Open>>);

struct Open {
    /// As the file has it, and as cut to fit the parent.
    written_end: i64,
    end: i64,
}

pub(super) struct Seat {
    pub lane: usize,
    pub depth: u32,
    /// Earlier than the slice's own if that overshoots its parent's.
    pub end: i64,
}

impl Lanes {
    /// Slices come by their start, the longest first. Gives nothing if all lanes are taken. With
    /// `are_calls`, slices are meant to nest, so that a tiny overlap is an error of measurement.
    pub fn place(&mut self, slice: &Row, are_calls: bool) -> Option<Seat> {
        let fits = |open: &mut Vec<Open>| {
            while open.pop_if(|parent| parent.end <= slice.time).is_some() {}
            let holds = |parent: &Open| {
                slice.end() <= parent.written_end || (are_calls && barely_overshoots(slice, parent))
            };
            open.last().is_none_or(holds) && open.len() < DEEPEST_CALL
        };
        let lane = self.0.iter_mut().position(fits).unwrap_or(self.0.len());
        if lane >= MOST_LANES {
            return None;
        } else if lane == self.0.len() {
            self.0.push(Vec::new());
        }
        let open = &mut self.0[lane];
        let end = open.last().map_or(slice.end(), |parent| parent.end.min(slice.end()));
        let depth = open.len() as u32;
        open.push(Open { written_end: slice.end(), end });
        Some(Seat { lane, depth, end })
    }
}

/// Writers round a start and a duration apart, so their sum may be off by one unit.
fn barely_overshoots(child: &Row, parent: &Open) -> bool {
    let times = [child.time, child.end(), parent.written_end];
    let unit = UNITS.into_iter().find(|unit| times.iter().all(|time| time % unit == 0)).unwrap_or(1);
    // A time since 1970 that has been a float is coarser than its digits.
    let float_step = (child.time.abs() as f64 * f64::EPSILON) as i64;
    let outside = child.end() - parent.written_end;
    let inside = parent.written_end - child.time;
    let jitter = JITTER.min(inside / 100);
    outside <= unit.max(float_step).max(jitter) && outside < inside
}
