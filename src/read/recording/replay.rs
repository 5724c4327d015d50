//! Follows one rank's requests, to learn where each operation began and ended.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::communicators::{Communicator, communicators};
use super::log::{Fact, Log, Tag};
use crate::model::{Pattern, Wildcard, mpi_operation};

const ANY: i64 = -1;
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

type Indices = SmallVec<[usize; 2]>;

#[derive(Default)]
pub(super) struct Replay {
    /// In the order in which they were posted, which is the order in which MPI matches them.
    pub operations: Vec<Operation>,
    pub choices: Vec<(CallRef, u32)>,
    pub unfollowed: Vec<CallRef>,
    communicators: HashMap<i64, Communicator>,
    /// Handles are not unique, so each has a queue.
    pending: HashMap<i64, VecDeque<(u32, Indices)>>,
    persistent: HashMap<i64, Vec<Operation>>,
    turns: HashMap<u64, u32>,
    /// What wildcard probes have found and nobody has received yet, by communicator and sender.
    probed: HashMap<(u64, u32), Operation>,
}

/// `first` is the index of the rank's first log among all.
pub(super) fn replay(logs: &[Log], first: usize) -> Replay {
    let mut replay = Replay { communicators: communicators(logs), ..Replay::default() };
    let calls =
        logs.iter().enumerate().flat_map(|(log, own)| (0..own.calls.len()).map(move |call| (log, call)));
    let mut calls = Vec::from_iter(calls);
    calls.sort_by_key(|&(log, call)| {
        let completes = logs[log].facts_of(call).iter().any(|fact| fact.0 == Tag::Done);
        if completes { logs[log].calls[call].leave } else { logs[log].calls[call].enter }
    });
    for (log, call) in calls {
        replay.take(&logs[log], CallRef { log: (first + log) as u32, call: call as u32 });
    }
    replay
}

impl Replay {
    fn take(&mut self, log: &Log, here: CallRef) {
        let facts = log.facts_of(here.call as usize);
        if facts.iter().any(|fact| fact.0 == Tag::Failed) {
            return;
        }
        // The operations that this call holds: they end with it, unless a request takes them.
        let (mut held, mut probe) = (Indices::new(), None);
        for &Fact(tag, numbers @ [handle, source, message_tag, _]) in facts {
            match tag {
                Tag::Send | Tag::Receive | Tag::Collective => {
                    let operation = self.operation(tag, numbers, log, here);
                    held.extend(operation.map(|operation| self.post(operation)));
                }
                Tag::Probe => probe = self.operation(Tag::Receive, numbers, log, here),
                Tag::Got => {
                    held.iter().for_each(|&index| {
                        settle(&mut self.operations[index], &self.communicators, numbers[0], numbers[1])
                    });
                    if let Some(mut probe) = probe.filter(|probe| probe.peer.is_none() || probe.tag < 0) {
                        settle(&mut probe, &self.communicators, numbers[0], numbers[1]);
                        self.probed.extend(probe.peer.map(|peer| ((probe.communicator, peer), probe)));
                    }
                }
                Tag::Request => {
                    self.pending.entry(handle).or_default().push_back((here.log, std::mem::take(&mut held)))
                }
                Tag::Persistent => {
                    let first = std::mem::take(&mut held).first().copied().unwrap_or(usize::MAX);
                    self.persistent
                        .insert(handle, self.operations.split_off(first.min(self.operations.len())));
                }
                Tag::Start => self.start(handle, here),
                Tag::Resume => held = self.claim(handle, here),
                Tag::Free => {
                    self.claim(handle, here);
                    self.persistent.remove(&handle);
                }
                Tag::Done => {
                    for index in self.claim(handle, here) {
                        settle(&mut self.operations[index], &self.communicators, source, message_tag);
                        self.operations[index].ended = Some(here);
                    }
                }
                Tag::Cancelled => self
                    .claim(handle, here)
                    .into_iter()
                    .for_each(|index| self.operations[index].role = Role::Cancelled),
                Tag::Choice => self.choices.push((here, numbers[0] as u32)),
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
                let pattern = mpi_operation(log.name_of(here.call as usize).as_bytes())
                    .and_then(|name| Pattern::of(&name));
                let turn = self.turns.entry(communicator.identity).and_modify(|turn| *turn += 1).or_default();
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

    /// A receive that names what a wildcard probe found is as open as that probe.
    fn post(&mut self, mut operation: Operation) -> usize {
        if let (Role::Receive { .. }, Some(peer), false) =
            (operation.role, operation.peer, self.probed.is_empty())
        {
            let key = (operation.communicator, peer);
            if self.probed.get(&key).is_some_and(|probe| operation.tag < 0 || probe.tag == operation.tag) {
                operation.role = self.probed.remove(&key).map_or(operation.role, |probe| probe.role);
            }
        }
        self.operations.push(operation);
        self.operations.len() - 1
    }

    fn start(&mut self, handle: i64, here: CallRef) {
        let Some(mut templates) = self.persistent.remove(&handle) else { return };
        let started = templates.iter_mut().map(|template| {
            match &mut template.role {
                Role::Receive { chosen, .. } => *chosen = here,
                Role::Collective { turn, .. } => turn.1 += 1,
                _ => {}
            }
            self.post(Operation { began: here, ..*template })
        });
        let started = started.collect();
        self.pending.entry(handle).or_default().push_back((here.log, started));
        self.persistent.insert(handle, templates);
    }

    /// The oldest operations of a handle. Another thread may have been given the same handle
    /// meanwhile, so this thread's own come first.
    fn claim(&mut self, handle: i64, here: CallRef) -> Indices {
        let Some(queue) = self.pending.get_mut(&handle) else { return Indices::new() };
        let own = queue.iter().take(64).position(|(log, _)| *log == here.log);
        queue.remove(own.unwrap_or(0)).map(|(_, indices)| indices).unwrap_or_default()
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
