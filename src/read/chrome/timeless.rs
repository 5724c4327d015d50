//! Leaves out the events whose time the profiler did not get, and wrote as 0.
//!
//! Many traces honestly start at 0. So a 0 counts as no time only if all else lies in a short span far from it.

use foldhash::HashMap;

use super::events::{Row, Threads};
use crate::model::{Place, ProblemKind, Problems};

const NO_TIME: &ProblemKind = &ProblemKind { name: "missing-time", action: "left the event out" };

const DAY: i64 = 24 * 3600 * 1_000_000_000;
/// The other events start at least this late, and this many times later than they last.
const LEAST_GAP: i64 = DAY;
const LEAST_GAP_IN_SPANS: i64 = 100;
/// No slice lasts this long, so a later time is a date.
const LONGEST_SLICE: i64 = 3650 * DAY;

/// Whether the zeros among a run's events stand for no time. Each row comes with the base of its file.
pub(super) fn zeros_are_missing<'a>(rows: impl Iterator<Item = (&'a Row, i64)> + Clone) -> bool {
    let zeros = rows.clone().filter(|(row, base)| is_zero(row, *base));
    let Some(reach) = zeros.map(|(row, _)| if row.is_begin() { i64::MAX } else { row.end() }).max() else {
        return false;
    };
    let timed = rows.filter(|(row, base)| !is_zero(row, *base));
    let Some(gap) = timed.clone().map(|(row, _)| row.time).min() else { return false };
    let (first, last) = timed.fold((i64::MAX, i64::MIN), |(first, last), (row, base)| {
        (first.min(base + row.time), last.max(base + row.end()))
    });
    let is_far = gap >= LEAST_GAP && gap / LEAST_GAP_IN_SPANS >= last.saturating_sub(first);
    // A slice that starts at 0 may well fill the gap.
    is_far && (reach < gap / 2 || gap > LONGEST_SLICE)
}

/// A writer may have subtracted its base from the 0.
fn is_zero(row: &Row, base: i64) -> bool {
    row.time == 0 || row.time == -base
}

pub(super) fn remove_zeros(threads: &mut Threads, base: i64, problems: &mut Problems) {
    for rows in threads.values_mut() {
        let mut is_lost: Vec<bool> = rows.iter().map(|row| is_zero(row, base)).collect();
        let count = is_lost.iter().filter(|&&is_lost| is_lost).count() as u64;
        if count == 0 {
            continue;
        }
        problems
            .note_many(NO_TIME, count, Place::End, || "an event has the time 0, far from all others".into());
        // The other half of such a slice would pair with a wrong one. Only the file's order tells which it is.
        let mut begun = HashMap::<u64, Vec<usize>>::default();
        for (index, row) in rows.iter().enumerate() {
            if row.is_begin() {
                begun.entry(row.detail).or_default().push(index);
            } else if row.is_end()
                && let Some(begin) = begun.get_mut(&row.detail).and_then(Vec::pop)
            {
                is_lost[begin] |= is_lost[index];
                is_lost[index] = is_lost[begin];
            }
        }
        let mut is_lost = is_lost.into_iter();
        rows.retain(|_| is_lost.next() == Some(false));
    }
    threads.retain(|_, rows| !rows.is_empty());
}
