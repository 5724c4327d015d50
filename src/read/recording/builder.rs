//! Turns the logs of some whole ranks into rows.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;

use super::log::{Call, Log};
use super::matching::{Matches, Message};
use super::replay::{CallRef, Operation, Replay, Role};
use super::stacks::{self, Level, Nester};
use super::symbols::Symbols;
use crate::model::{Catalog, Choice, Collective, ContainerId, Links, Side, States, Tables, TrackKey};
use crate::read::ends::{MessageEnd, UNKNOWN_PROCESS, add_link, message_track};

/// The identities of communicators, in order of first use.
pub(super) type Communicators = IndexSet<u64, RandomState>;

pub(super) fn seconds(nanoseconds: i64, origin: i64) -> f64 {
    nanoseconds.wrapping_sub(origin) as f64 / 1e9
}

pub(super) struct Builder<'a> {
    pub logs: &'a [Log],
    pub ranks: &'a [(u32, Replay)],
    pub origin: i64,
    pub catalog: &'a mut Catalog,
    /// The states' track of each log.
    pub tracks: &'a [TrackKey],
    pub communicators: &'a mut Communicators,
}

impl Builder<'_> {
    fn call(&self, at: CallRef) -> Call {
        self.logs[at.log as usize].calls[at.call as usize]
    }

    fn enter(&self, at: CallRef) -> f64 {
        seconds(self.call(at).enter, self.origin)
    }

    fn leave(&self, at: Option<CallRef>) -> f64 {
        at.map_or(f64::NAN, |at| seconds(self.call(at).leave, self.origin))
    }

    fn container(&self, at: CallRef) -> ContainerId {
        self.tracks[at.log as usize].container
    }

    fn communicator(&self, operation: &Operation) -> u32 {
        self.communicators.get_index_of(&operation.communicator).unwrap_or(0) as u32
    }

    pub fn sites(&mut self, symbols: &Symbols) -> Vec<Vec<Vec<Level>>> {
        let names = &mut self.catalog.names;
        self.logs
            .iter()
            .map(|log| log.sites.iter().map(|site| stacks::levels(log, site, symbols, names)).collect())
            .collect()
    }

    /// All but the links. A collective's instance is its turn within its communicator.
    pub fn tables(&mut self, sites: &[Vec<Vec<Level>>]) -> Tables {
        let operations = self.ranks.iter().flat_map(|(_, replay)| &replay.operations);
        self.communicators.extend(operations.clone().map(|operation| operation.communicator));
        let collectives = operations.filter_map(|operation| {
            let Role::Collective { pattern, is_root, member, turn } = operation.role else { return None };
            // The starts of persistent collectives count on from places that lie far apart.
            let started = turn.0.wrapping_mul(0x4F1B_BCDD).wrapping_add(turn.1) | 1 << 31;
            Some(Collective {
                start: self.enter(operation.began),
                end: self.leave(operation.ended),
                container: self.container(operation.began),
                instance: if turn.1 == 0 { turn.0 } else { started },
                communicator: self.communicator(operation),
                member,
                pattern,
                is_root,
            })
        });
        let choices = self.ranks.iter().flat_map(|(_, replay)| &replay.choices);
        let choice = |&(at, index)| Choice { time: self.enter(at), container: self.container(at), index };
        let (collectives, choices) = (collectives.collect(), choices.map(choice).collect());
        Tables { collectives, choices, states: self.states(sites), ..Tables::default() }
    }

    fn states(&mut self, sites: &[Vec<Vec<Level>>]) -> Vec<States> {
        let (computation, origin) = (stacks::computation(&mut self.catalog.names), self.origin);
        let lasts = self.logs.iter().filter_map(|log| Some(seconds(log.calls.last()?.leave, origin)));
        self.catalog.widen(ContainerId::ROOT, (0.0, lasts.fold(0.0, f64::max)));
        let end = self.catalog[ContainerId::ROOT].end;
        let of_log = |((log, sites), &key): ((&Log, &Vec<_>), _)| {
            let times = |(index, call): (usize, &Call)| {
                let is_unfinished = log.is_inside && index + 1 == log.calls.len();
                (
                    call.site,
                    seconds(call.enter, origin),
                    if is_unfinished { end } else { seconds(call.leave, origin) },
                )
            };
            let mut nester = Nester::default();
            nester.extend(log.calls.iter().enumerate().map(times), sites, computation);
            States { key, ..nester.states }
        };
        let states = self.logs.par_iter().zip(sites).zip(self.tracks).map(of_log);
        let states: Vec<States> = states.filter(|states| states.len() > 0).collect();
        self.catalog.fit_to(&states);
        states
    }

    pub fn links(&mut self, matches: &Matches) -> Vec<Links> {
        let (key, value) = message_track(self.catalog);
        let block = |(messages, (receiver, _)): (&Vec<Message>, &(u32, Replay))| {
            let mut links = Links::new(key);
            let ends = |message: &Message| {
                self.end(message.send, UNKNOWN_PROCESS).zip(self.end(message.receive, *receiver))
            };
            for (send, receive) in messages.iter().filter_map(ends) {
                add_link(&mut links, value, &send, &receive);
            }
            links
        };
        matches.messages.par_iter().zip(self.ranks).map(block).filter(|links| links.len() > 0).collect()
    }

    /// For each rank, its sends and receives.
    pub fn ends(&self) -> Vec<Vec<MessageEnd>> {
        let of_rank = |(rank, replay): &(u32, Replay)| {
            replay.operations.iter().filter_map(|operation| self.end(operation, *rank)).collect()
        };
        self.ranks.par_iter().map(of_rank).collect()
    }

    fn end(&self, operation: &Operation, rank: u32) -> Option<MessageEnd> {
        let Operation { began, ended, tag, .. } = *operation;
        let peer = operation.peer.unwrap_or(UNKNOWN_PROCESS);
        let send = MessageEnd {
            side: Side::Start,
            container: self.container(began),
            sender: rank,
            receiver: peer,
            communicator: self.communicator(operation),
            tag,
            posted: self.enter(began),
            chosen: f64::NAN,
            done: self.leave(ended),
            bytes: 0,
            wildcard: None,
        };
        match operation.role {
            Role::Send { bytes } => Some(MessageEnd { bytes, ..send }),
            Role::Receive { wildcard, chosen } => Some(MessageEnd {
                side: Side::End,
                container: self.container(ended.unwrap_or(began)),
                sender: peer,
                receiver: rank,
                chosen: self.enter(chosen),
                wildcard: Some(wildcard),
                ..send
            }),
            _ => None,
        }
    }
}
