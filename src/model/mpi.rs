//! What MPI adds to links and states. All of it refers to calls by their times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ContainerId, Digests, Group, Stance};

/// What a receive left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wildcard {
    pub source: bool,
    pub tag: bool,
}

/// The MPI facts of a link. The link starts in its send call, and ends in the call that completed
/// its receive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Envelope {
    /// A time in the call that posted the receive.
    pub posted: f64,
    /// A time in the call that chose the message: that same call, or a probe before it.
    pub chosen: f64,
    /// A time in the call that completed the send, or NaN.
    pub send_done: f64,
    /// The thread that posted the receive, or that made the one-sided access.
    pub poster: ContainerId,
    /// The thread that completed the send.
    pub finisher: ContainerId,
    pub tag: i32,
    pub communicator: u32,
    /// None if the format does not tell.
    pub wildcard: Option<Wildcard>,
    /// A put or a get. It only shows where data went: the target makes no call, and all times are the origin's.
    pub is_one_sided: bool,
    pub digests: Digests,
}

/// Who needs whom in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) enum Pattern {
    Barrier,
    AllToAll,
    OneToAll,
    AllToOne,
    Scan,
    /// Nobody need wait, as far as we know.
    Loose,
    Init,
    Finalize,
}

/// One member's part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Collective {
    /// A time in the call that began it.
    pub start: f64,
    /// A time in the call that completed it, or NaN.
    pub end: f64,
    pub container: ContainerId,
    /// The thread that completed it, or else the same.
    pub finisher: ContainerId,
    /// The same for all members. In a whole run, it counts from 0 without gaps.
    pub instance: u32,
    pub communicator: u32,
    /// Its rank in the communicator.
    pub member: u32,
    pub pattern: Pattern,
    pub is_root: bool,
    /// The rank of the world that it names as the root, if the input tells.
    pub root: Option<u32>,
    pub volume: Option<Volume>,
    pub digests: Digests,
    /// It computes what it returns. That is known only where it has digests.
    pub reduces: bool,
}

/// The bytes that a member gives to a collective, and gets from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Volume {
    pub sent: u64,
    pub received: u64,
}

/// Makes instances that are told apart only within their communicators count from 0, in order.
pub(crate) fn number_instances(parts: &mut [Collective]) {
    let mut numbers = foldhash::HashMap::default();
    for part in parts.iter_mut() {
        let fresh = numbers.len() as u32;
        part.instance = *numbers.entry((part.communicator, part.instance)).or_insert(fresh);
    }
    parts.sort_by_key(|part| part.instance);
}

/// What timing decided: which request a call such as `MPI_Waitany` returned, or that a poll failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Choice {
    pub time: f64,
    pub container: ContainerId,
    /// None if polls found nothing since the call before this one.
    pub index: Option<u32>,
}

/// What only a recording knows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordingFacts {
    /// How many calls such as `MPI_Test` found nothing.
    pub failed_polls: u64,
    /// How many calls of each kind communicated in a way that is not followed.
    pub unfollowed: BTreeMap<String, u64>,
    /// The threads that did not reach the end.
    pub unfinished: Vec<Unfinished>,
    /// The modules that make MPI calls and have no debug information.
    pub without_lines: Vec<String>,
    /// Of the communicators that unfinished threads wait on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) groups: BTreeMap<u32, Group>,
}

impl RecordingFacts {
    pub(crate) fn forget_stances(&mut self) {
        self.groups.clear();
        self.unfinished.iter_mut().for_each(|thread| thread.stance = None);
    }

    /// Adds those of later ranks.
    pub(crate) fn merge(&mut self, other: Self) {
        self.failed_polls = self.failed_polls.saturating_add(other.failed_polls);
        other
            .unfollowed
            .into_iter()
            .for_each(|(call, count)| *self.unfollowed.entry(call).or_default() += count);
        self.unfinished.extend(other.unfinished);
        self.without_lines.extend(other.without_lines);
        self.without_lines.sort();
        self.without_lines.dedup();
    }
}

/// Where a thread was when its job ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unfinished {
    /// Its rank.
    pub rank: u32,
    /// The call that it was in or polling with, if any.
    pub call: Option<String>,
    /// That in words, with the source line and what it waited for.
    pub state: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stance: Option<Stance>,
}
