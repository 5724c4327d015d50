//! Whether the data of an event is the same in both runs. A received message faces itself, wherever the other run
//! received it.

use foldhash::{HashMap, HashSet};

use super::super::actions::{BEYOND, Counterparts};
use super::super::pair::Pair;
use super::digests;
use super::paths::{Path, Paths};
use crate::analysis::events::{Event, EventGraph, Kind, NONE};
use crate::model::Digest;

/// More bytes than this are taken for no timing.
const LARGEST_TIMING: u64 = 256;
/// The share of a restless path's data that differs. A coarse clock may give the same time twice.
const RESTLESS_SHARE: f64 = 0.75;

/// The greatest of a collective's members stands for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    #[default]
    NoData,
    Same,
    NotHashed,
    /// It differs, at a site that the user ignores.
    Ignored,
    /// The other run has no such event, or one of another size.
    Unpaired,
    Different,
}

pub(super) struct Comparer<'p> {
    pub pair: &'p Pair<'p>,
    counterparts: &'p Counterparts,
    paths: [Paths; 2],
}

impl<'p> Comparer<'p> {
    pub fn new(pair: &'p Pair<'p>, counterparts: &'p Counterparts, ignored: &[String]) -> Self {
        Self { pair, counterparts, paths: [0, 1].map(|side| Paths::new(pair.graph(side), ignored)) }
    }

    /// An event that has data to compare, and its counterpart, in the order of the runs.
    pub fn both(&self, side: usize, at: u32) -> [u32; 2] {
        let event = self.pair.event(side, at);
        let other = match event.kind {
            Kind::Receive => {
                self.pair.event(1 - side, self.counterparts[side][event.partner as usize]).partner
            }
            _ => self.counterparts[side][at as usize],
        };
        if side == 0 { [at, other] } else { [other, at] }
    }

    /// The key of the path of such an event. It is that of the first run, so that it holds for both.
    pub fn path(&self, side: usize, at: u32) -> u64 {
        self.path_in(0, self.both(side, at)[0]).key
    }

    fn path_in(&self, side: usize, at: u32) -> Path {
        self.paths[side].of(self.pair.graph(side), self.pair.event(side, at))
    }

    /// What a send, or a member of a collective, gave.
    pub fn given(&self, side: usize, at: u32) -> Likeness {
        self.compare(side, at, |graph, event| digests(graph, event).sent)
    }

    /// What a receive took, or the member of a collective that began with this event.
    pub fn taken(&self, side: usize, at: u32) -> Likeness {
        let event = self.pair.event(side, at);
        let action = if event.kind == Kind::Receive { event.partner } else { at };
        self.compare(side, action, |graph, event| digests(graph, event).received)
    }

    fn compare(&self, side: usize, action: u32, digest: fn(&EventGraph, &Event) -> Digest) -> Likeness {
        let (pair, other) = (self.pair, self.counterparts[side][action as usize]);
        let describe = |side: usize, at: u32| {
            let (graph, event) = (pair.graph(side), pair.event(side, at));
            let part = graph.part(event).map(|part| (part.is_root, part.volume));
            (digest(graph, event), (bytes_given(graph, event), part))
        };
        let (own, shape) = describe(side, action);
        if other == BEYOND || own.number().is_none() {
            return Likeness::NoData;
        }
        match (other != NONE).then(|| describe(1 - side, other)).filter(|other| other.1 == shape) {
            None => Likeness::Unpaired,
            Some((other, _)) if other.number().is_none() => Likeness::NoData,
            Some((other, _)) if [own, other].contains(&Digest::NOT_HASHED) => Likeness::NotHashed,
            Some((other, _)) if other == own => Likeness::Same,
            _ if self.is_ignored(side, action) || self.is_ignored(1 - side, other) => Likeness::Ignored,
            _ => Likeness::Different,
        }
    }

    /// Either end of a message counts.
    fn is_ignored(&self, side: usize, at: u32) -> bool {
        let event = self.pair.event(side, at);
        let receive = (event.kind == Kind::Send).then_some(event.partner);
        receive.into_iter().chain([at]).any(|end| self.path_in(side, end).is_ignored)
    }

    /// The paths whose data is small, and differs from the start and nearly every time, as a timing does.
    pub fn restless_paths(&self) -> HashMap<u64, Restless> {
        let (graph, mut all) = (self.pair.graph(0), HashMap::<u64, Habit>::default());
        for (at, event) in (0..).zip(&graph.events).filter(|(_, event)| gives(graph, event)) {
            let likeness = self.given(0, at);
            if matches!(likeness, Likeness::Same | Likeness::Different) {
                all.entry(self.path(0, at)).or_default().add(graph, event, likeness == Likeness::Different);
            }
        }
        let restless = all.into_iter().filter(|(_, habit)| habit.is_restless());
        restless.map(|(path, habit)| (path, Restless { has_one_giver: habit.givers.len() == 1 })).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Restless {
    pub has_one_giver: bool,
}

/// What has been given on one path.
#[derive(Default)]
struct Habit {
    count: u64,
    differing: u64,
    givers: HashSet<u32>,
    /// How many givers differed at their first time.
    differing_firsts: usize,
    largest: u64,
}

impl Habit {
    fn add(&mut self, graph: &EventGraph, event: &Event, differs: bool) {
        self.count += 1;
        self.differing += u64::from(differs);
        self.differing_firsts += usize::from(self.givers.insert(event.chain) && differs);
        self.largest = self.largest.max(bytes_given(graph, event).unwrap_or(0));
    }

    fn is_restless(&self) -> bool {
        self.differing > 1
            && self.differing as f64 >= RESTLESS_SHARE * self.count as f64
            && 2 * self.differing_firsts > self.givers.len()
            && self.largest <= LARGEST_TIMING
    }
}

pub(super) fn gives(graph: &EventGraph, event: &Event) -> bool {
    event.kind == Kind::Collective || graph.addressee(event).is_some()
}

fn bytes_given(graph: &EventGraph, event: &Event) -> Option<u64> {
    match event.kind {
        Kind::Send => event.link.get(graph.run).bytes,
        Kind::Operation => Some(graph.operation(event)?.bytes),
        _ => Some(graph.part(event)?.volume?.sent),
    }
}
