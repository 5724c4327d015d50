//! Finds the call that a time belongs to. Calls may touch, and any number of no length may share an
//! instant, so what is looked for decides among them.

use std::sync::OnceLock;

use super::calls::{Calls, Thread};
use super::search::Search;
use crate::model::{CallId, ContainerId, Links, Pattern, Quirk, Role, Spot};

/// What happened at the time.
#[derive(Clone, Copy)]
pub(super) enum Deed {
    Departure,
    Posting,
    Completion,
    Joining(Pattern),
    Beginning,
    Ending,
}

impl Deed {
    const COUNT: usize = 5 + Pattern::Finalize as usize + 1;

    fn index(self) -> usize {
        match self {
            Self::Departure => 0,
            Self::Posting => 1,
            Self::Completion => 2,
            Self::Beginning => 3,
            Self::Ending => 4,
            Self::Joining(pattern) => 5 + pattern as usize,
        }
    }

    #[inline]
    fn suits(self, thread: &Thread, call: usize) -> bool {
        let function = thread.function(call);
        match self {
            _ if function.is_offloaded => true,
            Self::Departure => function.role.sends(),
            Self::Posting => {
                matches!(function.role, Role::PostsReceive | Role::Receive | Role::Exchange | Role::Probe)
                    || function.quirk == Quirk::Polls
            }
            Self::Completion => function.role.receives(),
            Self::Joining(Pattern::Loose) => {
                function.role == Role::Collective(Pattern::Loose)
                    || matches!(
                        function.quirk,
                        Quirk::MakesCommunicator | Quirk::CollectiveOnWindow | Quirk::CollectiveOnFile
                    )
            }
            Self::Joining(pattern) => function.role == Role::Collective(pattern),
            Self::Beginning | Self::Ending => true,
        }
    }

    /// Where one call ends and the next begins, such a deed is the next one's.
    fn opens_its_call(self) -> bool {
        !matches!(self, Self::Completion | Self::Ending)
    }
}

pub(super) struct Locator<'a> {
    calls: &'a Calls<'a>,
    search: Search,
    /// For each thread and deed, the calls that suit it. They are listed only where many calls touch.
    suitable: Vec<[OnceLock<Vec<u32>>; Deed::COUNT]>,
}

impl<'a> Locator<'a> {
    pub fn new(calls: &'a Calls<'a>) -> Self {
        Self {
            calls,
            search: Search::new(),
            suitable: calls.threads.iter().map(|_| Default::default()).collect(),
        }
    }

    #[inline]
    pub fn spot(&self, container: ContainerId, time: f64, deed: Deed) -> Spot {
        let index = self.calls.thread_of(container);
        let thread = &self.calls.threads[index];
        let id = |call: usize| CallId { thread: index as u32, number: call as u32 };
        let first = self.search.ended_before(thread, index, time);
        let touches = |call: usize| call < thread.rows.len() && thread.enter(call) <= time;
        if !touches(first) {
            Spot::before(id(first))
        } else if !touches(first + 1) {
            Spot::within(id(first))
        } else {
            Spot::within(id(self.among_touching(index, first, time, deed).unwrap_or(first)))
        }
    }

    /// For the end of a link. One from a launch to its kernel has nothing to do with the calls of a course.
    #[inline]
    pub fn spot_of_link(&self, links: &Links, container: ContainerId, time: f64, deed: Deed) -> Spot {
        let spot = self.spot(container, time, deed);
        match spot.call() {
            Some(call) if links.starts_state && self.calls.thread(call).is_course() => Spot::before(call),
            _ => spot,
        }
    }

    /// None for a time that is NaN.
    pub fn spot_if_any(&self, container: ContainerId, time: f64, deed: Deed) -> Option<Spot> {
        (!time.is_nan()).then(|| self.spot(container, time, deed))
    }

    /// The calls from `first` on may touch the time.
    fn among_touching(&self, index: usize, first: usize, time: f64, deed: Deed) -> Option<usize> {
        let thread = &self.calls.threads[index];
        let earliest = self.next_suitable(index, first, time, deed)?;
        let yields = deed.opens_its_call() && thread.enter(earliest) < time;
        let next = if yields { self.next_suitable(index, earliest + 1, time, deed) } else { None };
        Some(next.unwrap_or(earliest))
    }

    /// The first call from `first` on that suits a deed, if it has begun by the time.
    #[inline]
    fn next_suitable(&self, index: usize, first: usize, time: f64, deed: Deed) -> Option<usize> {
        /// Looking at so many calls costs less than a search of the list, which misses the cache.
        const NEAR: usize = 16;
        let thread = &self.calls.threads[index];
        let suits = |&call: &usize| deed.suits(thread, call);
        let far = || {
            let suitable = self.suitable[index][deed.index()]
                .get_or_init(|| (0..thread.rows.len()).filter(suits).map(|call| call as u32).collect());
            suitable.get(suitable.partition_point(|&call| (call as usize) < first)).map(|&call| call as usize)
        };
        let is_late = |call: usize| thread.enter(call) > time;
        let near = (first..thread.rows.len()).take(NEAR).find(|call| is_late(*call) || suits(call));
        near.or_else(far).filter(|&call| !is_late(call))
    }
}
