//! Follows one rank's requests and epochs, to learn where each operation began and ended.

use foldhash::HashMap;
use itertools::Itertools;

use super::communicators::{Communicator, communicators};
use super::log::{ANY, Fact, Log, MYSELF, NOBODY, Tag, has_any};
use super::requests::{Indices, Requests, User};
use crate::model::{Act, Digest, Digests, Operator, Pattern, Volume, Wildcard};

/// The kinds of access by their codes. None unlocks.
const ACTS: [Option<Act>; 17] = [
    Some(Act::Put),
    Some(Act::Get),
    Some(Act::Accumulate),
    Some(Act::Fetch),
    Some(Act::SharedLock),
    Some(Act::ExclusiveLock),
    None,
    Some(Act::Post),
    Some(Act::Start),
    Some(Act::Complete),
    Some(Act::Wait),
    Some(Act::Read),
    Some(Act::Write),
    Some(Act::GiveToNeighbour),
    Some(Act::TakeFromNeighbour),
    Some(Act::Flush),
    Some(Act::Expose),
];

/// A call of one of all the logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CallRef {
    pub log: u32,
    pub call: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Send {
        bytes: u64,
    },
    Receive {
        wildcard: Wildcard,
        chosen: CallRef,
    },
    Collective {
        pattern: Pattern,
        is_root: bool,
        member: u32,
        /// How many collectives of the communicator came before it.
        turn: u32,
        /// Those of a persistent one so far, or 0.
        starts: u32,
        volume: Option<Volume>,
        reduces: bool,
    },
    Access {
        act: Act,
        bytes: u64,
        displacement: u64,
        operator: Option<Operator>,
        has_gaps: bool,
    },
    /// One that has found nothing. It is never among the postings.
    Probe,
    Cancelled,
}

/// Something that a call began.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub purpose: Purpose,
    /// The rank's own number of it.
    pub communicator: i64,
    /// A rank of the world; for a receive, once it is known.
    pub peer: Option<u32>,
    pub tag: i32,
    pub began: CallRef,
    pub ended: Option<CallRef>,
    pub digests: Digests,
}

impl Posting {
    fn new(purpose: Purpose, communicator: i64, peer: Option<u32>, began: CallRef) -> Self {
        Self { purpose, communicator, peer, tag: 0, began, ended: None, digests: Digests::default() }
    }

    fn channel(&self) -> (Option<u32>, i64, i32) {
        (self.peer, self.communicator, self.tag)
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub rank: u32,
    /// In the order in which they were posted, which is the order in which MPI matches them.
    pub postings: Vec<Posting>,
    pub choices: Vec<(CallRef, Option<u32>)>,
    pub polls: Vec<(CallRef, Fact)>,
    pub unfollowed: Vec<CallRef>,
    /// By log: what a call that never returned was completing, and what it probed for.
    pub held: HashMap<u32, Indices>,
    pub open_probes: HashMap<u32, Posting>,
    pub communicators: HashMap<i64, Communicator>,
    /// Each window and file counts as a communicator, with a number below all real ones.
    objects: HashMap<i64, i64>,
    pub requests: Requests,
    persistent: HashMap<i64, Vec<Posting>>,
    /// The postings whose data is yet to be hashed.
    tickets: HashMap<i64, Indices>,
    turns: HashMap<u64, u32>,
    /// What probes have found, each with the number of postings before it.
    probes: Vec<(usize, Posting)>,
    /// The locks that are held, by window and target.
    locks: HashMap<(i64, Option<u32>), usize>,
    /// The posts and starts that are open, by window and act.
    epochs: HashMap<(i64, Act), Vec<usize>>,
}

/// What the facts of one call have come to so far.
struct Current<'a> {
    log: &'a Log,
    at: CallRef,
    user: User,
    facts: &'a [Fact],
    /// They end with the call, unless a request takes them.
    held: Indices,
    /// Those of the last request that it made or started.
    requested: Indices,
    /// For a call that makes a persistent request, what each start will post.
    templates: Option<Vec<Posting>>,
    probe: Option<Posting>,
    /// The communicator, window or file that accesses refer to.
    object: Option<i64>,
    /// Those of its access.
    operator: Option<Operator>,
    has_gaps: bool,
}

/// `first` is the index of the rank's first log among all.
pub(super) fn ledger(logs: &[Log], first: usize) -> Ledger {
    let mut ledger =
        Ledger { rank: logs[0].header.rank, communicators: communicators(logs), ..Ledger::default() };
    let calls =
        logs.iter().enumerate().flat_map(|(log, own)| (0..own.calls.len()).map(move |call| (log, call)));
    let mut calls = Vec::from_iter(calls);
    // A persistent request may get a handle that a later call of another thread has freed.
    calls.sort_by_key(|&(log, call)| {
        let (facts, times) = (logs[log].facts_of(call), logs[log].calls[call]);
        if has_any(facts, &[Tag::Persistent]) { times.leave } else { times.enter }
    });
    for (log, call) in calls {
        ledger.take_call(&logs[log], CallRef { log: (first + log) as u32, call: call as u32 });
    }
    ledger.credit_probes();
    ledger
}

/// Polls of null requests leave the same mark as failed ones.
fn follows_failures(call: &Current) -> bool {
    let previous = (call.at.call as usize).checked_sub(1).map(|previous| call.log.facts_of(previous));
    !call.log.header.counts_polls()
        || has_any(call.facts, &[Tag::Spun])
        || previous.is_some_and(|facts| has_any(facts, &[Tag::Missed]))
}

impl Ledger {
    fn take_call(&mut self, log: &Log, at: CallRef) {
        let (facts, times) = (log.facts_of(at.call as usize), log.calls[at.call as usize]);
        if has_any(facts, &[Tag::Failed]) {
            return;
        }
        let mut call = Current {
            log,
            at,
            user: User { log: at.log, enter: times.enter, leave: times.leave },
            facts,
            held: Indices::new(),
            requested: Indices::new(),
            templates: has_any(facts, &[Tag::Persistent]).then(Vec::new),
            probe: None,
            object: None,
            operator: None,
            has_gaps: false,
        };
        for &fact in facts {
            self.take_fact(fact, &mut call);
        }
        let has_returned = !log.is_inside || at.call as usize + 1 < log.calls.len();
        if has_returned {
            call.held.into_iter().for_each(|index| self.postings[index].ended = Some(at));
        } else {
            self.held.insert(at.log, call.held);
            self.open_probes.extend(call.probe.map(|probe| (at.log, probe)));
        }
    }

    fn take_fact(&mut self, fact @ Fact(tag, numbers): Fact, call: &mut Current) {
        let [first, second, third, _] = numbers;
        match tag {
            Tag::Send | Tag::Receive => {
                let posting = self.message(tag, numbers, call.at);
                self.begin(posting, call);
            }
            Tag::Collective => self.join(first, second, call),
            Tag::Within => {
                if let Some(&object) = self.objects.get(&first) {
                    self.join(object, NOBODY, call);
                }
            }
            Tag::Data => {
                self.measure_collective(Volume { sent: first as u64, received: second as u64 }, call)
            }
            Tag::Opened => call.object = self.open_object(first, call),
            Tag::Name => {
                if let Some(file) = call.object.and_then(|object| self.communicators.get_mut(&object)) {
                    file.name = call.log.texts.get(first as usize).cloned();
                }
            }
            Tag::Object => call.object = self.objects.get(&first).copied(),
            Tag::Manner => {
                call.operator = Operator::ALL.get((first as usize).wrapping_sub(1)).copied();
                call.has_gaps = second != 0;
            }
            Tag::Access => _ = self.access(numbers, call),
            Tag::Probe => call.probe = self.message(Tag::Receive, numbers, call.at),
            Tag::Got => self.take_status(first, second, call),
            Tag::Choice => self.choices.push((call.at, Some(first as u32))),
            Tag::Polled if follows_failures(call) => self.choices.push((call.at, None)),
            Tag::Missed | Tag::Spun => self.polls.push((call.at, fact)),
            Tag::Unfollowed => self.unfollowed.push(call.at),
            Tag::Given => self.take_given(Digest::new(first), call),
            Tag::Ticket => _ = self.tickets.insert(first, call.requested.clone()),
            Tag::Taken => self.take_taken(first, Digest::new(second), call),
            _ => self.take_request(tag, first, [second, third], call),
        }
    }

    fn take_given(&mut self, digest: Digest, call: &Current) {
        for &index in call.held.iter().chain(&call.requested) {
            if let Purpose::Send { .. } | Purpose::Collective { .. } = self.postings[index].purpose {
                self.postings[index].digests.sent = digest;
            }
        }
    }

    /// The ticket 0 stands for the call's own operations.
    fn take_taken(&mut self, ticket: i64, digest: Digest, call: &Current) {
        let postings = if ticket == 0 { Some(call.held.clone()) } else { self.tickets.remove(&ticket) };
        for index in postings.into_iter().flatten() {
            if let Purpose::Receive { .. } | Purpose::Collective { .. } = self.postings[index].purpose {
                self.postings[index].digests.received = digest;
            }
        }
    }

    fn take_request(&mut self, tag: Tag, handle: i64, [source, message_tag]: [i64; 2], call: &mut Current) {
        match tag {
            Tag::Request => {
                call.requested = std::mem::take(&mut call.held);
                self.requests.add(handle, call.requested.clone(), call.user);
            }
            Tag::Persistent => {
                self.persistent.insert(handle, call.templates.replace(Vec::new()).unwrap_or_default());
            }
            Tag::Start => {
                call.requested = self.start(handle, call.at);
                self.requests.add(handle, call.requested.clone(), call.user);
            }
            Tag::Resume if call.templates.is_some() => {
                call.templates = Some(self.persistent.remove(&handle).unwrap_or_default());
            }
            Tag::Resume => call.held = self.requests.claim(handle, call.user),
            Tag::Free => {
                if !has_any(call.facts, &[Tag::Done, Tag::Cancelled]) {
                    self.requests.claim(handle, call.user);
                }
                self.persistent.remove(&handle);
            }
            Tag::Done | Tag::Seen => {
                let find = if tag == Tag::Done { Requests::claim } else { Requests::peek };
                for index in find(&mut self.requests, handle, call.user) {
                    fill_in(&mut self.postings[index], &self.communicators, source, message_tag);
                    self.postings[index].ended.get_or_insert(call.at);
                }
            }
            Tag::Cancelled => {
                for index in self.requests.claim(handle, call.user) {
                    self.postings[index].purpose = Purpose::Cancelled;
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, posting: Option<Posting>, call: &mut Current) {
        match (posting, &mut call.templates) {
            (Some(posting), Some(templates)) => templates.push(posting),
            (Some(posting), None) => call.held.push(self.post(posting)),
            (None, _) => {}
        }
    }

    fn post(&mut self, posting: Posting) -> usize {
        self.postings.push(posting);
        self.postings.len() - 1
    }

    /// None for `MPI_PROC_NULL`, and for a peer of another world.
    pub fn message(
        &self,
        kind: Tag,
        [communicator, peer, tag, bytes]: [i64; 4],
        at: CallRef,
    ) -> Option<Posting> {
        let world_rank = self.communicators.get(&communicator)?.world_rank(peer);
        let purpose = match kind {
            Tag::Send => world_rank.map(|_| Purpose::Send { bytes: bytes as u64 })?,
            _ if world_rank.is_none() && peer != ANY => return None,
            _ => Purpose::Receive { wildcard: Wildcard { source: peer == ANY, tag: tag == ANY }, chosen: at },
        };
        Some(Posting { tag: tag as i32, ..Posting::new(purpose, communicator, world_rank, at) })
    }

    fn join(&mut self, number: i64, root: i64, call: &mut Current) {
        let Some(communicator) = self.communicators.get(&number) else { return };
        call.object = Some(number);
        let site = call.log.site_of(call.at.call as usize);
        let pattern = site.pattern().unwrap_or(Pattern::Loose);
        let turn = *self.turns.entry(communicator.identity).and_modify(|turn| *turn += 1).or_default();
        // Across two groups, the others of the root's group take no part.
        if root == NOBODY && matches!(pattern, Pattern::OneToAll | Pattern::AllToOne) {
            return;
        }
        let peer = communicator.world_rank(root);
        let purpose = Purpose::Collective {
            pattern,
            is_root: root == MYSELF || peer == Some(self.rank),
            member: communicator.member,
            turn,
            starts: 0,
            volume: None,
            reduces: site.function.is_some_and(|function| function.reduces),
        };
        self.begin(Some(Posting::new(purpose, number, peer, call.at)), call);
    }

    fn measure_collective(&mut self, measured: Volume, call: &mut Current) {
        let latest = match &mut call.templates {
            Some(templates) => templates.first_mut(),
            None => call.held.first().map(|&index| &mut self.postings[index]),
        };
        if let Some(Posting { purpose: Purpose::Collective { volume, .. }, .. }) = latest {
            *volume = Some(measured);
        }
    }

    /// Returns the number of the window or file that the call's collective has opened.
    fn open_object(&mut self, handle: i64, call: &Current) -> Option<i64> {
        let opening = self.postings[*call.held.first()?];
        let Purpose::Collective { turn, .. } = opening.purpose else { return None };
        let number = i64::MIN + self.postings.len() as i64;
        self.communicators.insert(number, self.communicators[&opening.communicator].of_object(turn));
        self.objects.insert(handle, number);
        Some(number)
    }

    fn access(&mut self, [kind, peer, bytes, displacement]: [i64; 4], call: &mut Current) -> Option<()> {
        let (object, act) = (call.object?, *ACTS.get(usize::try_from(kind).ok()?)?);
        let peer = self.communicators[&object].world_rank(peer);
        let Some(act) = act else {
            call.held.extend(self.locks.remove(&(object, peer)));
            return Some(());
        };
        let (bytes, displacement) = (bytes as u64, displacement as u64);
        let purpose =
            Purpose::Access { act, bytes, displacement, operator: call.operator, has_gaps: call.has_gaps };
        let posting = Posting::new(purpose, object, peer, call.at);
        match act {
            Act::SharedLock | Act::ExclusiveLock => {
                let index = self.post(posting);
                self.locks.insert((object, peer), index);
            }
            Act::Post | Act::Start => {
                let index = self.post(posting);
                self.epochs.entry((object, act)).or_default().push(index);
            }
            Act::Complete | Act::Wait => {
                let opener = if act == Act::Complete { Act::Start } else { Act::Post };
                for index in self.epochs.remove(&(object, opener)).unwrap_or_default() {
                    call.held.push(index);
                    self.begin(Some(Posting { peer: self.postings[index].peer, ..posting }), call);
                }
            }
            _ => self.begin(Some(posting), call),
        }
        Some(())
    }

    fn take_status(&mut self, source: i64, tag: i64, call: &Current) {
        for &index in &call.held {
            fill_in(&mut self.postings[index], &self.communicators, source, tag);
        }
        if let Some(mut probe) = call.probe {
            fill_in(&mut probe, &self.communicators, source, tag);
            self.probes.push((self.postings.len(), probe));
        }
    }

    /// The next receive of a channel takes what a probe found there, and is as open as that probe.
    fn credit_probes(&mut self) {
        let mut probes = std::mem::take(&mut self.probes).into_iter().peekable();
        let mut found = HashMap::default();
        for (index, posting) in self.postings.iter_mut().enumerate() {
            let earlier = probes.peeking_take_while(|(posted, _)| *posted <= index);
            found.extend(earlier.map(|(_, probe)| (probe.channel(), probe.purpose)));
            if let Purpose::Receive { wildcard, .. } = posting.purpose
                && let Some(purpose) = found.remove(&posting.channel())
                && !wildcard.source
            {
                posting.purpose = purpose;
            }
        }
    }

    fn start(&mut self, handle: i64, at: CallRef) -> Indices {
        let first = self.postings.len();
        for template in self.persistent.get_mut(&handle).into_iter().flatten() {
            match &mut template.purpose {
                Purpose::Receive { chosen, .. } => *chosen = at,
                Purpose::Collective { starts, .. } => *starts += 1,
                _ => {}
            }
            self.postings.push(Posting { began: at, ..*template });
        }
        (first..self.postings.len()).collect()
    }
}

/// Fills in what a receive left open, from its status.
fn fill_in(posting: &mut Posting, communicators: &HashMap<i64, Communicator>, source: i64, tag: i64) {
    if let Purpose::Receive { .. } = posting.purpose {
        posting.peer = posting.peer.or_else(|| communicators[&posting.communicator].world_rank(source));
        if posting.tag < 0 && source >= 0 {
            posting.tag = tag as i32;
        }
    }
}
