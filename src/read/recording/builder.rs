//! Turns the logs of some whole ranks into rows.

use foldhash::HashMap;
use rayon::prelude::*;

use super::communicators::Communicators;
use super::ledger::{CallRef, Ledger, Posting, Purpose};
use super::log::{Call, Fact, Log, Tag};
use super::persistence::{self, Persistence};
use super::phases::phases;
use super::samples::{self, SampledRank};
use super::stacks::{self, Level, Nester};
use super::symbols::Symbols;
use crate::model::{
    Act, Catalog, Choice, Collective, ContainerId, Operation, Poll, Run, States, Tables, TrackKey,
};

pub(super) fn seconds(nanoseconds: i64, origin: i64) -> f64 {
    nanoseconds.wrapping_sub(origin) as f64 / 1e9
}

/// That of a collective is its turn within its communicator. The starts of persistent ones count on from places that
/// lie far apart, above all turns.
fn instance(turn: u32, starts: u32) -> u32 {
    const SPREAD: u32 = 0x4F1B_BCDD;
    if starts == 0 { turn } else { turn.wrapping_mul(SPREAD).wrapping_add(starts) | 1 << 31 }
}

pub(super) struct Builder<'a> {
    pub logs: &'a [Log],
    pub ranks: &'a [Ledger],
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

    fn sites(&mut self, symbols: &Symbols) -> Vec<Vec<Vec<Level>>> {
        let names = &mut self.catalog.names;
        self.logs
            .iter()
            .map(|log| log.sites.iter().map(|site| stacks::levels(log, site, symbols, names)).collect())
            .collect()
    }

    /// All rows, and the levels of each log's sites.
    pub fn build(&mut self, sampled: &[SampledRank], symbols: &Symbols) -> (Tables, Vec<Vec<Vec<Level>>>) {
        let sites = self.sites(symbols);
        let persistences = persistence::of_logs(self.logs, &sites, sampled, symbols, &mut self.catalog.names);
        let mut tables = self.tables(&sites, &persistences);
        samples::add(self, sampled, symbols, &mut tables);
        tables.phases = phases(self);
        (tables, sites)
    }

    fn tables(&mut self, sites: &[Vec<Vec<Level>>], persistences: &[Persistence]) -> Tables {
        let ids = Vec::from_iter(self.ranks.iter().map(|ledger| self.name_communicators(ledger)));
        self.catalog.communicators = (0..).zip(self.communicators.values().cloned()).collect();
        let of_rank = |(ledger, ids): (&Ledger, &HashMap<i64, u32>)| {
            let postings = ledger.postings.iter().map(|posting| (posting, ids[&posting.communicator]));
            let parts = postings.clone().filter_map(|(posting, id)| self.part(posting, id));
            (Vec::from_iter(parts), Vec::from_iter(postings.filter_map(|(own, id)| self.operation(own, id))))
        };
        let (collectives, raw_operations): (Vec<_>, _) = self.ranks.par_iter().zip(&ids).map(of_rank).unzip();
        let choice = |&(at, index)| Choice { time: self.enter(at), container: self.container(at), index };
        Tables {
            collectives: collectives.concat(),
            raw_operations,
            choices: self.ranks.iter().flat_map(|ledger| &ledger.choices).map(choice).collect(),
            polls: self.ranks.iter().flat_map(|ledger| &ledger.polls).map(|own| self.poll(own)).collect(),
            states: self.states(sites, persistences),
            ..Tables::default()
        }
    }

    /// The run's id for each number that a rank uses.
    fn name_communicators(&mut self, ledger: &Ledger) -> HashMap<i64, u32> {
        let mut ids = HashMap::default();
        for posting in &ledger.postings {
            ids.entry(posting.communicator)
                .or_insert_with(|| ledger.communicators[&posting.communicator].id_among(self.communicators));
        }
        ids
    }

    fn part(&self, posting: &Posting, communicator: u32) -> Option<Collective> {
        let Purpose::Collective { pattern, is_root, member, turn, starts, volume, reduces } = posting.purpose
        else {
            return None;
        };
        Some(Collective {
            start: self.enter(posting.began),
            end: self.leave(posting.ended),
            container: self.container(posting.began),
            finisher: self.container(posting.ended.unwrap_or(posting.began)),
            instance: instance(turn, starts),
            communicator,
            member,
            pattern,
            is_root,
            root: posting.peer,
            volume,
            digests: posting.digests,
            reduces: reduces && posting.digests.are_recorded(),
        })
    }

    fn operation(&self, posting: &Posting, communicator: u32) -> Option<Operation> {
        let Posting { began, ended, peer, tag, .. } = *posting;
        let send = Operation {
            finisher: self.container(ended.unwrap_or(began)),
            end: self.leave(ended),
            peer,
            communicator,
            tag,
            digests: posting.digests,
            ..Operation::new(Act::Send, self.container(began), self.enter(began))
        };
        match posting.purpose {
            Purpose::Send { bytes } => Some(Operation { bytes, ..send }),
            Purpose::Receive { wildcard, chosen } => Some(Operation {
                act: Act::Receive,
                chosen: self.enter(chosen),
                wildcard: Some(wildcard),
                ..send
            }),
            Purpose::Access { act, bytes, displacement, operator, has_gaps } => {
                Some(Operation { act, bytes, displacement, operator, has_gaps, ..send })
            }
            Purpose::Collective { .. } | Purpose::Probe | Purpose::Cancelled => None,
        }
    }

    fn poll(&self, &(at, Fact(tag, [failures, what, span, _])): &(CallRef, Fact)) -> Poll {
        let Call { enter, leave, .. } = self.call(at);
        Poll {
            container: self.container(at),
            time: self.enter(at),
            since: seconds(leave.saturating_sub(span).min(enter), self.origin),
            failures: failures.max(0) as u64,
            what: (what as u64) % Poll::WHATS,
            has_succeeded: tag == Tag::Spun,
        }
    }

    fn states(&mut self, sites: &[Vec<Vec<Level>>], persistences: &[Persistence]) -> Vec<States> {
        let (computation, origin) = (stacks::computation(&mut self.catalog.names), self.origin);
        let of_log = |(log, sites, &key, persistence): (&Log, &Vec<_>, _, _)| {
            let times = |call: &Call| (call.site, seconds(call.enter, origin), seconds(call.leave, origin));
            let mut nester = Nester::default();
            nester.extend(log.calls.iter().map(times), sites, persistence, computation);
            States { key, ..nester.states }
        };
        let states = (self.logs, sites, self.tracks, persistences).into_par_iter().map(of_log);
        let states: Vec<States> = states.filter(|states| states.len() > 0).collect();
        self.catalog.fit_to(&states);
        states
    }
}

/// A call that never returned lasts as long as the run, which is known only once the clocks agree.
pub(super) fn prolong_unfinished(run: &mut Run, logs: &[Log], tracks: &[TrackKey]) {
    let end = run.span().1;
    for (_, key) in logs.iter().zip(tracks).filter(|(log, _)| log.is_inside) {
        let Ok(track) = run.tables.states.binary_search_by_key(key, |states| states.key) else { continue };
        let states = &mut run.tables.states[track];
        for row in Vec::from_iter(states.lineage(states.len() - 1)) {
            states.end[row] = end;
        }
        for container in Vec::from_iter(run.catalog.lineage(key.container)) {
            run.catalog[container].end = end;
        }
    }
}
