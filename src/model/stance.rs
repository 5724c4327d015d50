//! What the threads of a job were doing when its recording ends.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Run, Unfinished};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stance {
    pub thread: u32,
    /// How many calls it has made. A copy with fewer was cut.
    pub calls: usize,
    pub doing: Doing,
    /// Its process was still there when the recording was read.
    pub is_alive: bool,
    /// What its open call or its polls need, without repeats.
    pub awaits: Vec<Awaited>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Doing {
    Call,
    /// Since its last call, it has made only polls that found nothing.
    Polls,
    Computation,
    /// It has gone on beyond its records.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Awaited {
    Send(Channel),
    Receive(Channel),
    Probe(Channel),
    /// The thread's open collectives in this communicator.
    Collective(u32),
    /// From a neighbour, or in an epoch of a window.
    Signal(Channel),
    Other,
}

/// One rank's view of some messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Channel {
    /// A rank of the world, or None for any.
    pub peer: Option<u32>,
    pub communicator: u32,
    /// Negative for any.
    pub tag: i32,
}

/// The ranks of the world that a communicator has.
pub(crate) type Group = Vec<RangeInclusive<u32>>;

impl Run {
    /// The threads that did not reach the end, if the input tells.
    pub(crate) fn unfinished(&self) -> &[Unfinished] {
        self.recording.as_ref().map_or(&[], |facts| &facts.unfinished)
    }

    /// Known only for a communicator that an unfinished thread waits on.
    pub(crate) fn group_of(&self, communicator: u32) -> Option<impl Iterator<Item = u32>> {
        Some(self.recording.as_ref()?.groups.get(&communicator)?.iter().cloned().flatten())
    }
}
