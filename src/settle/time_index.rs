//! Finds a thread's call by time in a step or two, where a plain search would miss the cache a dozen times.

use super::calls::Thread;

const CALLS_PER_SLOT: usize = 4;

/// Cuts a thread's time into equal slots.
pub(super) struct TimeIndex {
    start: f64,
    slots_per_time: f64,
    /// For each slot, and for the end: how many calls have ended in earlier slots.
    ended: Vec<u32>,
}

impl TimeIndex {
    pub fn new(thread: &Thread) -> Self {
        let (calls, slots) = (thread.rows.len(), thread.rows.len() / CALLS_PER_SLOT + 1);
        let (start, end) = if calls == 0 { (0.0, 0.0) } else { (thread.leave(0), thread.leave(calls - 1)) };
        let slots_per_time = if end > start { slots as f64 / (end - start) } else { 0.0 };
        let mut index = Self { start, slots_per_time, ended: vec![0; slots + 1] };
        for call in 0..calls {
            let slot = index.slot(thread.leave(call));
            index.ended[slot + 1] += 1;
        }
        for slot in 0..slots {
            index.ended[slot + 1] += index.ended[slot];
        }
        index
    }

    #[inline]
    fn slot(&self, time: f64) -> usize {
        (((time - self.start) * self.slots_per_time) as usize).min(self.ended.len() - 2)
    }

    /// How many calls have ended before a time.
    #[inline]
    pub fn ended_before(&self, thread: &Thread, time: f64) -> usize {
        let slot = self.slot(time);
        let (first, last) = (self.ended[slot] as usize, self.ended[slot + 1] as usize);
        first + thread.rows[first..last].partition_point(|&row| thread.states.end[row as usize] < time)
    }
}
