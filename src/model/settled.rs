//! A run's communication in terms of its calls. `crate::settle` fills these tables, each once.

use std::sync::OnceLock;

use super::{Collective, ContainerId, Functions, States};

/// The key of an MPI call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CallId {
    pub thread: u32,
    /// Among the MPI calls of its thread.
    pub number: u32,
}

/// Where in its thread something happened: in a call, or between two. Spots sort in program order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub thread: u32,
    /// Odd within a call.
    half_steps: u32,
}

impl Spot {
    pub fn within(CallId { thread, number }: CallId) -> Self {
        Self { thread, half_steps: 2 * number + 1 }
    }

    pub fn before(CallId { thread, number }: CallId) -> Self {
        Self { thread, half_steps: 2 * number }
    }

    #[inline]
    pub fn call(self) -> Option<CallId> {
        (self.half_steps % 2 == 1).then_some(CallId { thread: self.thread, number: self.half_steps / 2 })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settled {
    pub calls: OnceLock<CallTable>,
    /// Only some questions need them, and they take as long as a tenth of the reading.
    pub ties: OnceLock<Ties>,
}

/// The states that have a thread's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallTrack {
    None,
    /// An index of the run's tracks.
    Own(usize),
    /// An index of [`CallTable::courses`].
    Course(usize),
}

/// A container that calls MPI, or has messages.
#[derive(Clone, Debug)]
pub(crate) struct ThreadCalls {
    pub container: ContainerId,
    pub track: CallTrack,
    /// The rows of its calls, without those that lie within another.
    pub rows: Vec<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct CallTable {
    /// In order of rank.
    pub threads: Vec<ThreadCalls>,
    /// All containers of a rank that has a course belong to that.
    pub thread_of_container: Vec<u32>,
    /// For each rank whose communication runs beside its program, what its progress hung on at each moment.
    pub courses: Vec<States>,
    /// For each course.
    pub milestones: Vec<Milestones>,
    pub functions: Functions,
    /// The collectives that the input does not state, and whose calls match all the same.
    pub inferred: Vec<Collective>,
    /// The collective calls whose partners lie beyond the end of a trace that was cut.
    pub cut_off: Vec<CallId>,
}

/// Instants of a course, each list in order.
#[derive(Clone, Debug)]
pub(crate) struct Milestones {
    /// A wait ended, and left no collective that the rank was ready for. In between, it may be ahead of its partners.
    pub drains: Vec<f64>,
    /// Where the profiler's steps begin, and where the last ends.
    pub steps: Vec<f64>,
}

/// The calls of one link.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Message {
    pub send: Spot,
    /// Where the receive was completed.
    pub receive: Spot,
}

/// The further calls of a link that has an envelope.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stages {
    pub posted: Spot,
    pub chosen: Spot,
    pub send_done: Option<CallId>,
}

/// One member's part in a collective, with its calls.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub part: Collective,
    pub began: Spot,
    /// None if it was never completed.
    pub ended: Option<Spot>,
}

/// The calls of an operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OperationCalls {
    pub began: Spot,
    pub ended: Option<CallId>,
    /// For one that awaits a signal, the index of the operation that gave it.
    pub signal: Option<u32>,
    /// For a receive that was never completed, the index of the send that it has taken.
    pub taken: Option<u32>,
}

/// The calls that belong to each row of the tables.
#[derive(Clone, Debug)]
pub(crate) struct Ties {
    /// For each block of links.
    pub messages: Vec<Vec<Message>>,
    /// For each block of links. Empty where it has no envelopes.
    pub stages: Vec<Vec<Stages>>,
    /// The stated and the inferred, in order of instance.
    pub members: Vec<Member>,
    pub operations: Vec<OperationCalls>,
    pub choices: Vec<Spot>,
    pub polls: Vec<Spot>,
}
