//! The tests of one location that found nothing, and those that then succeeded.

use foldhash::HashSet;

use super::deeds::Call;
use crate::model::{ContainerId, Poll};

pub(super) struct Polls {
    container: ContainerId,
    /// The row of the latest call, which may have more records to come.
    current: Option<(usize, Poll)>,
    /// What has been looked for in vain.
    missed: HashSet<u64>,
    list: Vec<Poll>,
}

impl Polls {
    pub fn new(container: ContainerId) -> Self {
        Self { container, current: None, missed: HashSet::default(), list: Vec::new() }
    }

    /// A call has a record for each request that it tests. It has failed if it found none of them.
    pub fn add(&mut self, call: Call, polled: u64, has_found: bool) {
        /// Spreads neighbouring ids, so that the sums of different sets differ.
        const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;
        if self.current.is_some_and(|(row, _)| row != call.row) {
            self.close();
        }
        let blank = Poll {
            container: self.container,
            time: call.entered,
            since: call.entered,
            failures: 0,
            what: 0,
            has_succeeded: false,
        };
        let (_, poll) = self.current.get_or_insert((call.row, blank));
        let spread = polled.wrapping_add(1).wrapping_mul(SPREAD);
        poll.what = poll.what.wrapping_add(spread ^ spread >> 32) % Poll::WHATS;
        poll.has_succeeded |= has_found;
    }

    fn close(&mut self) {
        let Some((_, poll)) = self.current.take() else { return };
        if !poll.has_succeeded {
            self.missed.insert(poll.what);
            self.list.push(Poll { failures: 1, ..poll });
        } else if self.missed.remove(&poll.what) {
            self.list.push(poll);
        }
    }

    pub fn finish(mut self) -> Vec<Poll> {
        self.close();
        self.list
    }
}
