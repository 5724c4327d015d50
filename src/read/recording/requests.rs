//! The requests of one rank that have not ended. Handles are not unique, so each has queues.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::SmallVec;

/// Of postings.
pub(super) type Indices = SmallVec<[usize; 2]>;

struct Request {
    /// When the call that made it returned.
    made: i64,
    postings: Indices,
}

/// A call that names a handle.
#[derive(Clone, Copy)]
pub(in crate::read) struct User {
    pub log: u32,
    pub enter: i64,
    pub leave: i64,
}

/// One thread's requests with one handle, the oldest first.
struct Queue {
    log: u32,
    requests: VecDeque<Request>,
}

#[derive(Default)]
pub(in crate::read) struct Requests(HashMap<i64, SmallVec<[Queue; 1]>>);

impl Requests {
    pub fn add(&mut self, handle: i64, postings: Indices, user: User) {
        let queues = self.0.entry(handle).or_default();
        let own = queues.iter().position(|queue| queue.log == user.log);
        // Taking over an empty one bounds their number where a program starts ever new threads.
        let own = own.or_else(|| queues.iter().position(|queue| queue.requests.is_empty()));
        let own = own.unwrap_or_else(|| {
            queues.push(Queue { log: user.log, requests: VecDeque::new() });
            queues.len() - 1
        });
        queues[own].log = user.log;
        queues[own].requests.push_back(Request { made: user.leave, postings });
    }

    /// Each with its handle, in no order.
    pub fn pending(&self) -> impl Iterator<Item = (i64, &Indices)> {
        self.0.iter().flat_map(|(&handle, queues)| {
            queues.iter().flat_map(|queue| &queue.requests).map(move |request| (handle, &request.postings))
        })
    }

    pub fn peek(&mut self, handle: i64, user: User) -> Indices {
        self.queue(handle, user).map(|requests| requests[0].postings.clone()).unwrap_or_default()
    }

    pub fn claim(&mut self, handle: i64, user: User) -> Indices {
        self.queue(handle, user).and_then(VecDeque::pop_front).map(|own| own.postings).unwrap_or_default()
    }

    /// The queue with a handle's oldest request, this thread's own first. Another thread's request that
    /// was made after this call began has only inherited the handle.
    fn queue(&mut self, handle: i64, user: User) -> Option<&mut VecDeque<Request>> {
        let is_candidate = |queue: &&mut Queue| {
            queue.requests.front().is_some_and(|oldest| queue.log == user.log || oldest.made <= user.enter)
        };
        let candidates = self.0.get_mut(&handle)?.iter_mut().filter(is_candidate);
        let best = candidates.min_by_key(|queue| (queue.log != user.log, queue.requests[0].made))?;
        Some(&mut best.requests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_follow_each_other_share_a_queue() {
        let mut requests = Requests::default();
        for log in 0..100 {
            let user = User { log, enter: 0, leave: 1 };
            requests.add(7, Indices::from_iter([log as usize]), user);
            assert_eq!(requests.claim(7, user).as_slice(), [log as usize]);
        }
        assert_eq!(requests.0[&7].len(), 1);
    }
}
