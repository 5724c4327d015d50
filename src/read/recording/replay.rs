//! Follows one rank's requests, to learn where each operation began and ended.

use std::collections::VecDeque;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::communicators::{Communicator, communicators};
use super::log::{Fact, Log, Tag};
use crate::model::{MpiFunction, Pattern, Wildcard};

const ANY: i64 = -1;
const NOBODY: i64 = -2;
const MYSELF: i64 = -3;

/// A call of one of all the logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CallRef {
    pub log: u32,
    pub call: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Send {
        bytes: u64,
    },
    Receive {
        wildcard: Wildcard,
        chosen: CallRef,
    },
    /// `turn` counts the collectives of the communicator, and the starts of a persistent one.
    Collective {
        pattern: Pattern,
        is_root: bool,
        member: u32,
        turn: (u32, u32),
    },
    Cancelled,
}

#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub role: Role,
    pub communicator: u64,
    /// A rank of the world; for a receive, once it is known.
    pub peer: Option<u32>,
    pub tag: i32,
    pub began: CallRef,
    pub ended: Option<CallRef>,
    /// The rank's own number of the communicator.
    number: i64,
}

impl Operation {
    /// A receive's sender, communicator and tag. MPI keeps the order of the messages that share them.
    pub fn channel(&self) -> (Option<u32>, u64, i32) {
        (self.peer, self.communicator, self.tag)
    }
}

type Indices = SmallVec<[usize; 2]>;

struct Request {
    log: u32,
    /// When the call that made it returned.
    made: i64,
    operations: Indices,
}

#[derive(Default)]
pub(super) struct Replay {
    /// In the order in which they were posted, which is the order in which MPI matches them.
    pub operations: Vec<Operation>,
    pub choices: Vec<(CallRef, Option<u32>)>,
    pub unfollowed: Vec<CallRef>,
    communicators: HashMap<i64, Communicator>,
    /// Each window and file counts as a communicator, with a number below all real ones.
    objects: HashMap<i64, i64>,
    /// Handles are not unique, so each has a queue.
    pending: HashMap<i64, VecDeque<Request>>,
    persistent: HashMap<i64, Vec<Operation>>,
    turns: HashMap<u64, u32>,
    /// What wildcard probes have found, each with the number of operations posted before it.
    probes: Vec<(usize, Operation)>,
}

/// `first` is the index of the rank's first log among all.
pub(super) fn replay(logs: &[Log], first: usize) -> Replay {
    let mut replay = Replay { communicators: communicators(logs), ..Replay::default() };
    let calls =
        logs.iter().enumerate().flat_map(|(log, own)| (0..own.calls.len()).map(move |call| (log, call)));
    let mut calls = Vec::from_iter(calls);
    // A persistent request may get a handle that a later call of another thread has freed.
    calls.sort_by_key(|&(log, call)| {
        let (facts, times) = (logs[log].facts_of(call), logs[log].calls[call]);
        if has(facts, &[Tag::Persistent]) { times.leave } else { times.enter }
    });
    for (log, call) in calls {
        replay.take(&logs[log], CallRef { log: (first + log) as u32, call: call as u32 });
    }
    replay.credit_probes();
    replay
}

fn has(facts: &[Fact], tags: &[Tag]) -> bool {
    facts.iter().any(|fact| tags.contains(&fact.0))
}

impl Replay {
    fn take(&mut self, log: &Log, here: CallRef) {
        let facts = log.facts_of(here.call as usize);
        if has(facts, &[Tag::Failed]) {
            return;
        }
        // The operations that this call holds: they end with it, unless a request takes them.
        let (mut held, mut probe) = (Indices::new(), None);
        let (is_persistent, mut templates) = (has(facts, &[Tag::Persistent]), Vec::new());
        for &Fact(tag, numbers @ [handle, source, message_tag, _]) in facts {
            match tag {
                Tag::Send | Tag::Receive | Tag::Collective if is_persistent => {
                    templates.extend(self.operation(tag, numbers, log, here))
                }
                Tag::Send | Tag::Receive | Tag::Collective => {
                    let operation = self.operation(tag, numbers, log, here);
                    held.extend(operation.map(|operation| self.post(operation)));
                }
                Tag::Opened => {
                    held.iter().for_each(|&index| self.open_object(handle, self.operations[index]))
                }
                Tag::Within => {
                    let number = self.objects.get(&handle).copied();
                    let operation = number.and_then(|number| {
                        self.operation(Tag::Collective, [number, NOBODY, 0, 0], log, here)
                    });
                    held.extend(operation.map(|operation| self.post(operation)));
                }
                Tag::Probe => probe = self.operation(Tag::Receive, numbers, log, here),
                Tag::Got => {
                    held.iter().for_each(|&index| {
                        settle(&mut self.operations[index], &self.communicators, numbers[0], numbers[1])
                    });
                    if let Some(mut probe) = probe.filter(|probe| probe.peer.is_none() || probe.tag < 0) {
                        settle(&mut probe, &self.communicators, numbers[0], numbers[1]);
                        self.probes.push((self.operations.len(), probe));
                    }
                }
                Tag::Request => self.hold(handle, std::mem::take(&mut held), log, here),
                Tag::Persistent => {
                    self.persistent.insert(handle, std::mem::take(&mut templates));
                }
                Tag::Start => {
                    let started = self.start(handle, here);
                    self.hold(handle, started, log, here);
                }
                Tag::Resume if is_persistent => {
                    templates = self.persistent.remove(&handle).unwrap_or_default()
                }
                Tag::Resume => held = self.claim(handle, log, here),
                Tag::Free => {
                    if !has(facts, &[Tag::Done, Tag::Cancelled]) {
                        self.claim(handle, log, here);
                    }
                    self.persistent.remove(&handle);
                }
                Tag::Done | Tag::Seen => {
                    let complete = if tag == Tag::Done {
                        self.claim(handle, log, here)
                    } else {
                        self.peek(handle, log, here)
                    };
                    for index in complete {
                        settle(&mut self.operations[index], &self.communicators, source, message_tag);
                        self.operations[index].ended.get_or_insert(here);
                    }
                }
                Tag::Cancelled => self
                    .claim(handle, log, here)
                    .into_iter()
                    .for_each(|index| self.operations[index].role = Role::Cancelled),
                Tag::Choice => self.choices.push((here, Some(numbers[0] as u32))),
                Tag::Polled => self.choices.push((here, None)),
                Tag::Unfollowed => self.unfollowed.push(here),
                _ => {}
            }
        }
        if !(log.is_inside && here.call as usize + 1 == log.calls.len()) {
            held.into_iter().for_each(|index| self.operations[index].ended = Some(here));
        }
    }

    /// None for `MPI_PROC_NULL`, and for a peer of another world.
    fn operation(
        &mut self,
        kind: Tag,
        [number, peer, tag, bytes]: [i64; 4],
        log: &Log,
        here: CallRef,
    ) -> Option<Operation> {
        let communicator = self.communicators.get(&number)?;
        let world_rank = communicator.world_rank(peer);
        let role = match kind {
            Tag::Send => world_rank.map(|_| Role::Send { bytes: bytes as u64 })?,
            Tag::Receive if world_rank.is_none() && peer != ANY => return None,
            Tag::Receive => {
                Role::Receive { wildcard: Wildcard { source: peer == ANY, tag: tag == ANY }, chosen: here }
            }
            _ => {
                let pattern = MpiFunction::named(log.name_of(here.call as usize).as_bytes())
                    .and_then(|function| function.pattern);
                let turn = self.turns.entry(communicator.identity).and_modify(|turn| *turn += 1).or_default();
                // Across two groups, the others of the root's group take no part.
                if peer == NOBODY && matches!(pattern, Some(Pattern::OneToAll | Pattern::AllToOne)) {
                    return None;
                }
                let is_root = peer == MYSELF || world_rank == Some(log.header.rank);
                Role::Collective {
                    pattern: pattern.unwrap_or(Pattern::Loose),
                    is_root,
                    member: communicator.member,
                    turn: (*turn, 0),
                }
            }
        };
        Some(Operation {
            role,
            communicator: communicator.identity,
            peer: world_rank,
            tag: tag as i32,
            began: here,
            ended: None,
            number,
        })
    }

    fn open_object(&mut self, handle: i64, opening: Operation) {
        let Role::Collective { turn, .. } = opening.role else { return };
        let (members, number) =
            (self.communicators[&opening.number].of_object(turn.0), i64::MIN + self.operations.len() as i64);
        self.communicators.insert(number, members);
        self.objects.insert(handle, number);
    }

    fn post(&mut self, operation: Operation) -> usize {
        self.operations.push(operation);
        self.operations.len() - 1
    }

    /// The next receive of a channel takes what a wildcard probe found there, and is as open as that probe.
    fn credit_probes(&mut self) {
        let (mut probes, mut found) =
            (std::mem::take(&mut self.probes).into_iter().peekable(), HashMap::default());
        for (index, operation) in self.operations.iter_mut().enumerate() {
            let earlier = probes.peeking_take_while(|(posted, _)| *posted <= index);
            found.extend(earlier.map(|(_, probe)| (probe.channel(), probe.role)));
            if let Role::Receive { wildcard, .. } = operation.role
                && let Some(role) = found.remove(&operation.channel())
                && !wildcard.source
            {
                operation.role = role;
            }
        }
    }

    fn start(&mut self, handle: i64, here: CallRef) -> Indices {
        let first = self.operations.len();
        for template in self.persistent.get_mut(&handle).into_iter().flatten() {
            match &mut template.role {
                Role::Receive { chosen, .. } => *chosen = here,
                Role::Collective { turn, .. } => turn.1 += 1,
                _ => {}
            }
            self.operations.push(Operation { began: here, ..*template });
        }
        (first..self.operations.len()).collect()
    }

    fn hold(&mut self, handle: i64, operations: Indices, log: &Log, here: CallRef) {
        let request = Request { log: here.log, made: log.calls[here.call as usize].leave, operations };
        self.pending.entry(handle).or_default().push_back(request);
    }

    /// The place of a handle's oldest request, this thread's own first. Another thread's request that was
    /// made after this call began has only inherited the handle.
    fn place_of(&self, handle: i64, log: &Log, here: CallRef) -> Option<usize> {
        let (oldest, began) =
            (self.pending.get(&handle)?.iter().take(64), log.calls[here.call as usize].enter);
        let own = oldest.clone().position(|request| request.log == here.log);
        own.or_else(|| oldest.clone().position(|request| request.made <= began))
    }

    fn peek(&self, handle: i64, log: &Log, here: CallRef) -> Indices {
        self.place_of(handle, log, here)
            .map(|at| self.pending[&handle][at].operations.clone())
            .unwrap_or_default()
    }

    fn claim(&mut self, handle: i64, log: &Log, here: CallRef) -> Indices {
        let request =
            self.place_of(handle, log, here).and_then(|at| self.pending.get_mut(&handle)?.remove(at));
        request.map(|request| request.operations).unwrap_or_default()
    }
}

/// Fills in what a receive left open, from its status.
fn settle(operation: &mut Operation, communicators: &HashMap<i64, Communicator>, source: i64, tag: i64) {
    if let Role::Receive { .. } = operation.role {
        operation.peer = operation.peer.or_else(|| communicators[&operation.number].world_rank(source));
        if operation.tag < 0 && source >= 0 {
            operation.tag = tag as i32;
        }
    }
}
