//! What a call does with one peer, or with a file. All of it refers to calls by their times.

use serde::{Deserialize, Serialize};

use super::{ContainerId, Digests, Wildcard};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Act {
    Send,
    Receive,
    /// One edge of a neighbourhood collective.
    GiveToNeighbour,
    TakeFromNeighbour,
    /// A target opens its window to an origin.
    Post,
    /// An origin's epoch at a target, which ends with `MPI_Win_complete`.
    Start,
    Complete,
    /// A target waits for an origin to complete.
    Wait,
    Put,
    Get,
    Accumulate,
    /// An atomic access that returns what it found.
    Fetch,
    Flush,
    /// It ends with the call that unlocks.
    SharedLock,
    ExclusiveLock,
    Read,
    Write,
    /// A rank makes its part of a window. Its `bytes` are the unit of the displacements there.
    Expose,
}

/// How an atomic access joins its data with what it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Operator {
    Replace,
    Sum,
    Prod,
    Min,
    Max,
    Minloc,
    Maxloc,
    Land,
    Lor,
    Lxor,
    Band,
    Bor,
    Bxor,
}

impl Operator {
    /// Their order gives their codes in a recording, from 1, and must never change.
    pub const ALL: [Self; 13] = {
        use Operator::*;
        [Replace, Sum, Prod, Min, Max, Minloc, Maxloc, Land, Lor, Lxor, Band, Bor, Bxor]
    };

    /// Whether two uses leave the same in either order, but for rounding.
    pub fn commutes(self) -> bool {
        self != Self::Replace
    }
}

impl Act {
    /// For an act that awaits a signal, the peer's act that gives it.
    pub fn awaits(self) -> Option<Self> {
        match self {
            Self::TakeFromNeighbour => Some(Self::GiveToNeighbour),
            Self::Start => Some(Self::Post),
            Self::Wait => Some(Self::Complete),
            _ => None,
        }
    }

    pub fn gives_signal(self) -> bool {
        matches!(self, Self::GiveToNeighbour | Self::Post | Self::Complete)
    }

    pub fn is_lock(self) -> bool {
        matches!(self, Self::SharedLock | Self::ExclusiveLock)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub act: Act,
    /// The thread that began it.
    pub container: ContainerId,
    /// The thread that completed it, or else the same.
    pub finisher: ContainerId,
    /// A rank of the world. None if it is unknown, or stands for any or for all.
    pub peer: Option<u32>,
    /// Windows and files count as communicators.
    pub communicator: u32,
    /// Negative for any. Once settled, a signal has its number among those of its channel here.
    pub tag: i32,
    pub bytes: u64,
    /// The place in the target's window, or [`Self::UNKNOWN_PLACE`].
    pub displacement: u64,
    /// Its bytes in the target's window are not one block from the displacement on.
    pub has_gaps: bool,
    pub operator: Option<Operator>,
    /// A time in the call that began it.
    pub start: f64,
    /// A time in the call that chose a receive's message. For all else, `start`.
    pub chosen: f64,
    /// A time in the call that completed it, or NaN.
    pub end: f64,
    /// For a receive, if the format tells.
    pub wildcard: Option<Wildcard>,
    pub digests: Digests,
}

impl Operation {
    /// Tables show it as -1.
    pub const UNKNOWN_PLACE: u64 = u64::MAX;

    /// One that begins and ends at a time, and of which nothing more is known yet.
    pub fn new(act: Act, container: ContainerId, time: f64) -> Self {
        Self {
            act,
            container,
            finisher: container,
            peer: None,
            communicator: 0,
            tag: 0,
            bytes: 0,
            displacement: 0,
            has_gaps: false,
            operator: None,
            start: time,
            chosen: time,
            end: time,
            wildcard: None,
            digests: Digests::default(),
        }
    }

    pub fn has_ended(&self) -> bool {
        !self.end.is_nan()
    }
}

/// A call that stands for polls which found nothing, or one that succeeded after such.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Poll {
    pub container: ContainerId,
    /// A time in the call.
    pub time: f64,
    /// When the first of the polls began. The program's work between them lies before the call.
    pub since: f64,
    /// How many found nothing.
    pub failures: u64,
    /// The same for polls of one thread that look for the same thing, or 0 if they looked for several.
    pub what: u64,
    pub has_succeeded: bool,
}

impl Poll {
    /// `what` stays below this, so that tables and JSON keep it exact.
    pub const WHATS: u64 = 1 << 53;
    /// The bits of `what` below a probe's tag, as `record/layer/polls.h` has them too.
    pub const TAG_SHIFT: u32 = 28;

    /// The one tag that a probe asked for, which stands in `what` above a hash.
    pub fn probed_tag(&self) -> Option<i32> {
        i32::try_from((self.what >> Self::TAG_SHIFT).checked_sub(1)?).ok()
    }
}

/// A communicator, a window or a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Communicator {
    /// How many ranks it has, in both groups if there are two.
    pub size: u32,
    pub is_between_groups: bool,
    /// The name, if it is a file.
    pub file: Option<String>,
}
