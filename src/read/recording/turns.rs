//! A rank's calls as a replay needs them: how each came out, also where only a later call tells.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::log::{ANY, Fact, Log, Site, Tag, has_any, mix};
use super::requests::{Indices, Requests, User};
use crate::model::{Decision, Pattern, Quirk};

/// In place of a sender.
pub(crate) const UNKNOWN: i64 = -1;
pub(crate) const CANCELLED: i64 = -2;
/// There was no choice of one.
const FIXED: i64 = -3;
/// In place of the tag of a send.
const SENT: i64 = -1;

/// A call, or the polls that failed at one site between two calls.
pub(crate) struct Turn {
    /// The index of its thread's log.
    pub log: u32,
    pub call: u32,
    /// Those of its site that it stands for.
    pub failures: u64,
    /// What it asked for. None if it only stands for failures.
    pub digest: Option<u64>,
    /// Whether timing could have made it come out otherwise.
    pub is_open: bool,
    /// The indices of the requests that it returned, or a sender and a tag for each message. A send has the sender 0.
    pub outcome: SmallVec<[i64; 2]>,
}

impl Turn {
    /// Whether it posted a receive whose sender is not known, as one that nothing came for.
    pub fn is_unanswered(&self) -> bool {
        self.outcome.iter().step_by(2).any(|&sender| sender == UNKNOWN)
    }

    pub(super) fn has_cancelled_send(&self) -> bool {
        self.outcome.as_chunks().0.contains(&[CANCELLED, SENT])
    }
}

pub(crate) fn digest_of_name(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// As `key_of_frames` in the layer. It is the same in every run of one build.
pub(super) fn key_of_site(site: &Site) -> u64 {
    let name = site.call.bytes().map(i64::from);
    name.chain(site.frames.iter().map(|&(_, offset)| offset.cast_signed())).fold(0, mix)
}

/// The sender and the tag that a replay gave to a wildcard before the call was made.
pub(super) fn steered_to(facts: &[Fact]) -> Option<[i64; 2]> {
    facts.iter().find(|fact| fact.0 == Tag::Steered).map(|&Fact(_, [sender, tag, ..])| [sender, tag])
}

pub(super) fn has_wildcard(&Fact(tag, [_, sender, message_tag, _]): &Fact) -> bool {
    matches!(tag, Tag::Receive | Tag::Probe) && (sender == ANY || message_tag == ANY)
}

/// Of the threads of one rank.
pub(super) fn turns(logs: &[Log]) -> Vec<Turn> {
    let returned = |(at, log): (u32, &Log)| {
        let is_lost = log.is_inside && !log.has_finalized() && steered_to(log.last_facts()).is_none();
        let count = log.calls.len() - usize::from(is_lost);
        let own = (0..count).filter(|&call| log.site_of(call).pattern() != Some(Pattern::Init));
        Vec::from_iter(own.map(|call| (log.calls[call].enter, at, call as u32)))
    };
    let decides_cancels =
        |site: &Site| site.function.is_some_and(|own| own.decision == Some(Decision::WhetherCancelled));
    let mut tracker = Tracker {
        turns: Vec::new(),
        requests: Requests::default(),
        persistent: Default::default(),
        pending: Vec::new(),
        cancels: logs.iter().flat_map(|log| &log.sites).any(decides_cancels),
    };
    for (_, log, call) in (0..).zip(logs).map(returned).kmerge() {
        tracker.take_call(&logs[log as usize], log, call);
    }
    tracker.turns
}

/// What a request is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Wildcard,
    Receive,
    Send,
    Other,
}

/// A place in a turn's outcome that a later call fills in.
struct Pending {
    turn: usize,
    at: usize,
    purpose: Purpose,
}

struct Tracker {
    turns: Vec<Turn>,
    /// With indices of `pending`.
    requests: Requests,
    persistent: HashMap<i64, Purpose>,
    pending: Vec<Pending>,
    /// If the rank cancels anything, each request's fate is open.
    cancels: bool,
}

impl Tracker {
    fn take_call(&mut self, log: &Log, index: u32, call: u32) {
        let (facts, site) = (log.facts_of(call as usize), log.site_of(call as usize));
        let times = log.calls[call as usize];
        let user = User { log: index, enter: times.enter, leave: times.leave };
        let is_open = site
            .function
            .is_some_and(|own| own.quirk == Quirk::Polls || own.decision == Some(Decision::WhichComplete));
        let digest = Some(digest(site, facts));
        self.turns.push(Turn { log: index, call, failures: 0, digest, is_open, outcome: SmallVec::new() });
        let mut purpose = Purpose::Other;
        for &fact in facts {
            self.take_fact(fact, facts, &mut purpose, user);
        }
        let has_failed = has_any(facts, &[Tag::Failed]);
        match steered_to(facts) {
            Some(message) if has_failed || self.turn().outcome.is_empty() => {
                (self.turn().is_open, self.turn().outcome) = (true, SmallVec::from_buf(message));
            }
            None if has_failed => self.turn().outcome = SmallVec::from_buf([UNKNOWN, 0]),
            _ => {}
        }
    }

    fn turn(&mut self) -> &mut Turn {
        self.turns.last_mut().expect("a call is being taken")
    }

    fn take_fact(
        &mut self,
        fact @ Fact(tag, [first, second, third, _]): Fact,
        facts: &[Fact],
        purpose: &mut Purpose,
        user: User,
    ) {
        match tag {
            Tag::Send => *purpose = Purpose::Send,
            _ if has_wildcard(&fact) => *purpose = Purpose::Wildcard,
            Tag::Receive | Tag::Probe => *purpose = Purpose::Receive,
            Tag::Got => {
                let was_wildcard = std::mem::replace(purpose, Purpose::Other) == Purpose::Wildcard;
                // Nothing comes from `MPI_PROC_NULL`.
                if first >= 0 && (was_wildcard || self.turn().is_open) {
                    self.turn().is_open = true;
                    self.turn().outcome.extend([first, second]);
                }
            }
            Tag::Choice => self.turn().outcome.push(first),
            Tag::Spun => self.turn().failures = first.max(0) as u64,
            Tag::Missed => (self.turn().failures, self.turn().digest) = (first.max(0) as u64, None),
            Tag::Request => {
                let awaited = self.is_open(*purpose).then(|| self.await_outcome(*purpose));
                self.requests.add(first, Indices::from_iter(awaited), user);
            }
            Tag::Persistent => _ = self.persistent.insert(first, std::mem::replace(purpose, Purpose::Other)),
            Tag::Resume => {
                *purpose = self.persistent.remove(&first).unwrap_or_else(|| {
                    self.requests.claim(first, user);
                    Purpose::Other
                });
            }
            Tag::Start => {
                let started = self.persistent.get(&first).copied().filter(|&own| self.is_open(own));
                let awaited = started.map(|purpose| self.await_outcome(purpose));
                // The layer finds a request's outcome by its place.
                if awaited.is_none() {
                    self.turn().outcome.extend([FIXED, 0]);
                }
                self.requests.add(first, Indices::from_iter(awaited), user);
            }
            Tag::Free => {
                if !has_any(facts, &[Tag::Done, Tag::Cancelled]) {
                    self.requests.claim(first, user);
                }
                self.persistent.remove(&first);
            }
            Tag::Done | Tag::Seen | Tag::Cancelled => {
                let find = if tag == Tag::Seen { Requests::peek } else { Requests::claim };
                for index in find(&mut self.requests, first, user) {
                    let Pending { turn, at, purpose } = self.pending[index];
                    let outcome = match (tag, purpose) {
                        (Tag::Cancelled, Purpose::Send) => [CANCELLED, SENT],
                        (Tag::Cancelled, _) => [CANCELLED, 0],
                        (_, Purpose::Send) => [0, SENT],
                        _ if second < 0 => [FIXED, 0],
                        _ => [second, third],
                    };
                    // A damaged call may have both requests and a failure, which has replaced its outcome.
                    if let Some(place) = self.turns[turn].outcome.get_mut(at..at + 2) {
                        place.copy_from_slice(&outcome);
                    }
                }
            }
            _ => {}
        }
    }

    fn is_open(&self, purpose: Purpose) -> bool {
        purpose == Purpose::Wildcard || (self.cancels && purpose != Purpose::Other)
    }

    fn await_outcome(&mut self, purpose: Purpose) -> usize {
        let (turn, at) = (self.turns.len() - 1, self.turn().outcome.len());
        self.pending.push(Pending { turn, at, purpose });
        self.turn().is_open = true;
        self.turn().outcome.extend([UNKNOWN, 0]);
        self.pending.len() - 1
    }
}

/// As the wrappers make it from their arguments.
fn digest(site: &Site, facts: &[Fact]) -> u64 {
    let has_root = matches!(site.pattern(), Some(Pattern::OneToAll | Pattern::AllToOne));
    let envelopes = facts.iter().filter_map(|&Fact(tag, [_, peer, message_tag, _])| match tag {
        Tag::Send | Tag::Receive | Tag::Probe => Some([peer, message_tag]),
        Tag::Collective if has_root => Some([peer, 0]),
        _ => None,
    });
    envelopes.flatten().fold(digest_of_name(&site.call), mix)
}

#[cfg(test)]
mod tests {
    use super::super::header::Header;
    use super::super::log::Call;
    use super::*;

    #[test]
    fn a_failed_call_that_has_started_requests_stays_unknown() {
        let wildcard = Fact(Tag::Receive, [0, ANY, 0, 0]);
        let of_handle = |tag, handle| Fact(tag, [handle, 0, 0, 0]);
        let calls = [
            vec![wildcard, of_handle(Tag::Persistent, 1)],
            vec![wildcard, of_handle(Tag::Persistent, 2)],
            vec![of_handle(Tag::Start, 1), of_handle(Tag::Start, 2), Fact(Tag::Failed, [1, 0, 0, 0])],
            vec![of_handle(Tag::Done, 2)],
        ];
        let mut log = Log::new(Header::of_lone_rank());
        log.sites.push(Site { call: "MPI_X".into(), function: None, frames: Vec::new(), is_cut: false });
        for (enter, facts) in (0..).step_by(2).zip(calls) {
            log.calls.push(Call { enter, leave: enter + 1, site: 0, facts: log.facts.len() as u32 });
            log.facts.extend(facts);
        }
        assert_eq!(turns(&[log])[2].outcome.as_slice(), [UNKNOWN, 0]);
    }
}
