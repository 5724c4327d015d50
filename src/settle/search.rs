//! Finds a thread's call by time. Rows come nearly in order, so each search starts where the last one ended.

use std::cell::Cell;

use super::calls::Thread;

/// Threads beyond so many share their places, which only makes a search longer.
const PLACES: usize = 1024;

thread_local! {
    static LAST_FOUND: [Cell<usize>; PLACES] = const { [const { Cell::new(0) }; PLACES] };
}

/// How many calls of the thread with this index have ended before a time.
#[inline]
pub(super) fn ended_before(thread: &Thread, index: usize, time: f64) -> usize {
    LAST_FOUND.with(|places| {
        let place = &places[index % PLACES];
        place.set(partition_near(thread.rows, place.get(), |row| thread.states.end[row as usize] < time));
        place.get()
    })
}

/// As `partition_point`, in a time that grows with the distance from a guess.
#[inline]
fn partition_near(rows: &[u32], guess: usize, is_before: impl Fn(u32) -> bool) -> usize {
    let (mut low, mut high, mut step) = (guess.min(rows.len()), guess.min(rows.len()), 2);
    while high < rows.len() && is_before(rows[high]) {
        (low, high, step) = (high + 1, (high + step).min(rows.len()), 2 * step);
    }
    while low > 0 && !is_before(rows[low - 1]) {
        (low, high, step) = (low.saturating_sub(step), low - 1, 2 * step);
    }
    low + rows[low..high].partition_point(|&row| is_before(row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_guess_changes_the_result() {
        for (length, guess, first_after) in itertools::iproduct!(0..20, 0..24, 0..20) {
            let rows = Vec::from_iter(0..length);
            assert_eq!(
                partition_near(&rows, guess, |row| row < first_after),
                first_after.min(length) as usize
            );
        }
    }
}
