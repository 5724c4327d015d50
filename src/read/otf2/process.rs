//! Follows the requests, locks and epochs of one process. Any of its threads may end what another began.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use smallvec::SmallVec;

use super::Archive;
use super::deeds::{Beginning, Deed, Fact, Key, Part, Transfer};
use crate::model::{Act, Collective, ContainerId, Operation, Pattern, Place, ProblemKind, Problems};

const UNPROBED: &ProblemKind =
    &ProblemKind { name: "unprobed-message", action: "kept the call, and no message" };

#[derive(Default)]
pub(super) struct Communication {
    pub operations: Vec<Operation>,
    /// Instances are told apart only within a communicator.
    pub collectives: Vec<Collective>,
    pub problems: Problems,
}

/// What has begun and not ended. Some tracers count ids by thread, so several threads may have one key.
struct Pending<T>(HashMap<Key, SmallVec<[(ContainerId, T); 1]>>);

impl<T> Pending<T> {
    /// EZTrace records no end of a request, and then uses its id again.
    fn add(&mut self, key: Key, thread: ContainerId, begun: T) {
        let namesakes = self.0.entry(key).or_default();
        namesakes.retain(|(owner, _)| *owner != thread);
        namesakes.push((thread, begun));
    }

    /// The thread's own, or else the oldest.
    fn take(&mut self, key: Key, thread: ContainerId) -> Option<(ContainerId, T)> {
        let mut namesakes = self.0.remove(&key)?;
        let taken = namesakes.remove(namesakes.iter().position(|(owner, _)| *owner == thread).unwrap_or(0));
        if !namesakes.is_empty() {
            self.0.insert(key, namesakes);
        }
        Some(taken)
    }
}

/// The thread, the sender, the communicator and the tag.
type Channel = (ContainerId, Option<u32>, u32, i32);

struct Process<'a> {
    archive: &'a Archive,
    rank: Option<u32>,
    operations: Vec<Operation>,
    /// This and the next have indices of operations.
    cancelled: HashSet<usize>,
    pending: Pending<usize>,
    /// When each began, and the pattern of the function that began it.
    pending_collectives: Pending<(f64, Option<Pattern>)>,
    /// When a probe first found the next message of a channel.
    found: HashMap<Channel, f64>,
    /// Its rank in each communicator.
    members: HashMap<u64, Option<u32>>,
    /// Each with whether it blocks.
    collectives: Vec<(Collective, bool)>,
    problems: Problems,
}

pub(super) fn follow(
    archive: &Archive,
    process: u64,
    threads: Vec<(ContainerId, Vec<Fact>)>,
) -> Communication {
    let facts = threads.iter().flat_map(|(_, facts)| facts);
    let beginnings = facts.filter(|fact| matches!(fact.deed, Deed::Whole(_) | Deed::Begin(..))).count();
    let mut process = Process {
        archive,
        rank: archive.ranks.get(&process).copied(),
        operations: Vec::with_capacity(beginnings),
        cancelled: HashSet::default(),
        pending: Pending(HashMap::default()),
        pending_collectives: Pending(HashMap::default()),
        found: HashMap::default(),
        members: HashMap::default(),
        collectives: Vec::new(),
        problems: Problems::default(),
    };
    // Within one tick, a thread may end what another has just begun.
    let order =
        |fact: &Fact| (fact.time, !matches!(fact.deed, Deed::Begin(..) | Deed::BeginCollective { .. }));
    let of_threads = threads.iter().map(|(thread, facts)| facts.iter().map(|fact| (*thread, fact)));
    for (thread, fact) in of_threads.kmerge_by(|a, b| (order(a.1), a.0) < (order(b.1), b.0)) {
        process.take(thread, fact);
    }
    let mut is_kept = (0..).map(|index| !process.cancelled.contains(&index));
    process.operations.retain(|_| is_kept.next() == Some(true));
    Communication {
        operations: process.operations,
        collectives: numbered(process.collectives),
        problems: process.problems,
    }
}

impl Process<'_> {
    fn take(&mut self, thread: ContainerId, fact: &Fact) {
        match fact.deed {
            Deed::Whole(transfer) => self.add_whole(thread, fact, transfer),
            // A lock may have a record for its request, and one for its grant.
            Deed::Begin(key @ Key::Lock { .. }, _) if self.pending.0.contains_key(&key) => {}
            Deed::Begin(key, transfer) => {
                self.pending.add(key, thread, self.operations.len());
                self.operations.push(Operation { end: f64::NAN, ..operation(thread, fact, transfer) });
            }
            Deed::End(key, bytes) => match self.end(key, thread, fact.time) {
                Some(ended) => ended.bytes = bytes.unwrap_or(ended.bytes),
                None if bytes.is_some() && !matches!(key, Key::Io { .. }) => self.note_unprobed(fact.time),
                None => {}
            },
            Deed::Cancel(key) => {
                self.cancelled.extend(self.pending.take(key, thread).map(|(_, index)| index))
            }
            Deed::Receive(key, transfer) => self.receive(key, thread, fact, transfer),
            Deed::Find(Transfer { peer, communicator, tag, .. }) => {
                self.found.entry((thread, peer, communicator, tag)).or_insert(fact.entered);
            }
            Deed::HandOver { message, request } => {
                if let Some((_, index)) = self.pending.take(Key::Message(message), thread) {
                    self.pending.add(Key::Request(request), thread, index);
                }
            }
            Deed::BeginCollective { request, pattern } => {
                self.pending_collectives.add(Key::Request(request), thread, (fact.time, pattern));
            }
            Deed::Join(part) => _ = self.join(thread, fact, part),
        }
    }

    fn add_whole(&mut self, thread: ContainerId, fact: &Fact, transfer: Transfer) {
        self.operations.push(operation(thread, fact, transfer));
        if transfer.act == Act::Receive {
            self.credit_probe(self.operations.len() - 1);
        }
    }

    fn end(&mut self, key: Key, thread: ContainerId, time: f64) -> Option<&mut Operation> {
        let (_, index) = self.pending.take(key, thread)?;
        let ended = &mut self.operations[index];
        (ended.finisher, ended.end) = (thread, time);
        Some(ended)
    }

    fn receive(&mut self, key: Key, thread: ContainerId, fact: &Fact, transfer: Transfer) {
        let index = self.pending.take(key, thread).map(|(_, index)| index);
        // It may have been posted while the measurement was off.
        let Some(index) = index.filter(|&index| self.operations[index].act == Act::Receive) else {
            return self.add_whole(thread, fact, transfer);
        };
        let Operation { container, start, chosen, .. } = self.operations[index];
        self.operations[index] = Operation { container, start, chosen, ..operation(thread, fact, transfer) };
        self.credit_probe(index);
    }

    /// A receive takes what a probe found before it was posted.
    fn credit_probe(&mut self, index: usize) {
        let receive = &mut self.operations[index];
        let channel = (receive.container, receive.peer, receive.communicator, receive.tag);
        if let Some(&probed) = self.found.get(&channel).filter(|&&probed| probed <= receive.start) {
            receive.chosen = probed;
            self.found.remove(&channel);
        }
    }

    fn note_unprobed(&mut self, time: f64) {
        self.problems.note(UNPROBED, self.rank.map_or(Place::End, Place::Rank), || {
            format!("at time {time}, a message is received that its process has not probed")
        });
    }

    /// None for a communicator that the process has to itself.
    fn join(&mut self, thread: ContainerId, fact: &Fact, part: Part) -> Option<()> {
        let (container, (start, pattern)) = match part.beginning {
            Beginning::At(start) => (thread, (start, None)),
            Beginning::Request(request) => self
                .pending_collectives
                .take(Key::Request(request), thread)
                .unwrap_or((thread, (fact.time, None))),
        };
        let (definitions, communicator) = (&self.archive.definitions, part.object.communicator);
        let rank = self.rank?;
        let member =
            (*self.members.entry(communicator).or_insert_with(|| definitions.rank_in(communicator, rank)))?;
        // There a member needs only the other group, which no pattern says.
        let is_between_groups = definitions.is_inter_communicator(communicator);
        let collective = Collective {
            start,
            end: fact.time,
            container,
            finisher: thread,
            instance: 0,
            communicator: part.object.id,
            member,
            pattern: if is_between_groups { Pattern::Loose } else { pattern.unwrap_or(part.pattern) },
            is_root: part.is_root,
            root: part.root,
            volume: part.volume,
            digests: Default::default(),
            reduces: false,
        };
        self.collectives.push((collective, matches!(part.beginning, Beginning::At(_))));
        Some(())
    }
}

fn operation(
    thread: ContainerId,
    fact: &Fact,
    Transfer { act, peer, communicator, tag, bytes }: Transfer,
) -> Operation {
    // The other records come at the ends of their calls, and MPI matches in the order of posting.
    let start = if act == Act::Send { fact.time } else { fact.entered };
    let is_access = matches!(act, Act::Put | Act::Get | Act::Accumulate | Act::Fetch);
    let displacement = if is_access { Operation::UNKNOWN_PLACE } else { 0 };
    Operation {
        peer,
        communicator,
        tag,
        bytes,
        displacement,
        end: fact.time,
        ..Operation::new(act, thread, start)
    }
}

/// A process's n-th collective on a communicator is everybody's n-th. Those that do not block are counted
/// apart: one that never ended has no record of its communicator, and must not shift the others.
fn numbered(mut parts: Vec<(Collective, bool)>) -> Vec<Collective> {
    parts.sort_by(|a, b| a.0.start.total_cmp(&b.0.start));
    let mut turns = HashMap::<_, u32>::default();
    let number = |(part, is_blocking): (Collective, bool)| {
        let first = if is_blocking { 0 } else { 1 << 31 };
        let turn =
            turns.entry((part.communicator, is_blocking)).and_modify(|turn| *turn += 1).or_insert(first);
        Collective { instance: *turn, ..part }
    };
    parts.into_iter().map(number).collect()
}
