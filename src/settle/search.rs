//! Finds a thread's call by time. Rows come nearly in order, so each search starts where the last one ended.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::calls::Thread;

/// Threads beyond so many share their places, which only makes a search longer.
const PLACES: usize = 1024;

/// The places last found by each of our workers. Thread-local storage would keep Python from loading the library.
pub(super) struct Search(Vec<AtomicUsize>);

impl Search {
    pub fn new() -> Self {
        Self((0..PLACES * rayon::current_num_threads()).map(|_| AtomicUsize::new(0)).collect())
    }

    /// How many calls of the thread with this index have ended before a time.
    #[inline]
    pub fn ended_before(&self, thread: &Thread, index: usize, time: f64) -> usize {
        let place = &self.0[PLACES * rayon::current_thread_index().unwrap_or(0) + index % PLACES];
        let found =
            partition_near(thread.rows, place.load(Relaxed), |&row| thread.states.end[row as usize] < time);
        place.store(found, Relaxed);
        found
    }
}

/// As `partition_point`, in a time that grows with the distance from a guess.
#[inline]
pub(crate) fn partition_near<T>(rows: &[T], guess: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let (mut low, mut high, mut step) = (guess.min(rows.len()), guess.min(rows.len()), 2);
    while high < rows.len() && is_before(&rows[high]) {
        (low, high, step) = (high + 1, (high + step).min(rows.len()), 2 * step);
    }
    while low > 0 && !is_before(&rows[low - 1]) {
        (low, high, step) = (low.saturating_sub(step), low - 1, 2 * step);
    }
    low + rows[low..high].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_guess_changes_the_result() {
        for (length, guess, first_after) in itertools::iproduct!(0..20, 0..24, 0..20) {
            let rows = Vec::from_iter(0..length);
            assert_eq!(
                partition_near(&rows, guess, |&row| row < first_after),
                first_after.min(length) as usize
            );
        }
    }
}
