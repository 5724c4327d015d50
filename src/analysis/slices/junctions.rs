//! Finds the collectives at which a run can be cut. What some ranks tell of them adds up to what all do.

use std::num::Wrapping;
use std::ops::AddAssign;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::edges::{Edges, Finder};
use crate::model::{
    Act, CallId, Catalog, Collective, ContainerId, Links, Member, Operation, Pattern, Quirk, Role, Run,
};
use crate::settle::{Calls, members};

/// How many calls a slice should have. Each has a copy of the catalog, which must cost little beside them.
pub(crate) fn least_calls(catalog: &Catalog) -> u64 {
    const LEAST: u64 = 1 << 16;
    const PER_ENTRY: u64 = 64;
    LEAST.max((PER_ENTRY * catalog.size() as u64).next_power_of_two())
}

/// A thread's part in a blocking collective of all ranks, in which each needs every other.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub call: u32,
    part: u32,
}

/// The collectives of a run, or of some of its ranks. Every thread has its stops in the same order.
pub(crate) struct Meetings<'a> {
    pub(super) run: &'a Run,
    pub(super) calls: Calls<'a>,
    pub(super) parts: &'a [Collective],
    /// For each part, its call if it began and ended within one.
    pub(super) blocking_calls: Vec<Option<CallId>>,
    /// For each thread, and equally many.
    pub(super) stops: Vec<Vec<Stop>>,
    are_stated: bool,
}

impl<'a> Meetings<'a> {
    pub fn stated(run: &'a Run) -> Self {
        Self::among(run, &run.tables.collectives, true)
    }

    pub fn inferred(run: &'a Run) -> Self {
        Self::among(run, Calls::of(run).inferred(), false)
    }

    fn among(run: &'a Run, parts: &'a [Collective], are_stated: bool) -> Self {
        let calls = Calls::of(run);
        let if_blocking = |own: Member| own.began.call().filter(|_| own.ended == Some(own.began));
        let blocking_calls: Vec<_> = members(parts, &calls).into_par_iter().map(if_blocking).collect();
        let ranks = run.catalog.containers.iter().filter_map(|own| own.rank).unique().count();
        let (mut stops, mut numbered) = (vec![Vec::new(); calls.threads.len()], (0..).zip(&blocking_calls));
        for instance in parts.chunk_by(|a, b| (a.communicator, a.instance) == (b.communicator, b.instance)) {
            let has_all = match run.catalog.communicators.get(&instance[0].communicator) {
                Some(own) => own.size as usize == ranks && !own.is_between_groups,
                None => instance.len() == calls.threads.len(),
            };
            for (part, call) in numbered.by_ref().take(instance.len()) {
                if let Some(call) = call.filter(|&call| has_all && needs_all(&calls, call)) {
                    stops[call.thread as usize].push(Stop { call: call.number, part });
                }
            }
        }
        let common = stops.iter().map(Vec::len).min().unwrap_or(0);
        stops.par_iter_mut().for_each(|own| {
            own.sort_by_key(|stop| stop.call);
            own.truncate(common);
        });
        Self { run, calls, parts, blocking_calls, stops, are_stated }
    }

    /// Those of the stops with these numbers.
    pub(super) fn edges(&self, numbers: impl Iterator<Item = usize> + Clone) -> Edges {
        let mut edges = vec![Vec::new(); self.run.catalog.containers.len()];
        for (thread, stops) in self.calls.threads.iter().zip(&self.stops) {
            let calls = numbers.clone().map(|number| stops[number].call as usize);
            edges[thread.container.index()] =
                calls.map(|call| thread.enter(call).midpoint(thread.leave(call))).collect();
        }
        Edges(edges)
    }

    fn junction(&self, thread: usize, Stop { call, part }: Stop) -> Junction {
        let (thread, part) = (&self.calls.threads[thread], &self.parts[part as usize]);
        let (enter, leave) = (thread.enter(call as usize), thread.leave(call as usize));
        let (middle, is_barrier) = (enter.midpoint(leave), part.pattern == Pattern::Barrier);
        let has_data = part.volume.is_none_or(|volume| volume.sent > 0 && volume.received > 0);
        Junction {
            instance: (enter < middle && middle < leave && (is_barrier || has_data)).then_some(part.instance),
            calls_before: call.into(),
            under_way: Wrapping(0),
            last_in: enter,
            first_out: leave,
            is_sure: self.are_stated && (is_barrier || part.volume.is_some()),
        }
    }
}

fn needs_all(calls: &Calls, call: CallId) -> bool {
    let function = calls.function(call);
    matches!(function.role, Role::Collective(Pattern::Barrier | Pattern::AllToAll))
        && function.quirk == Quirk::None
        && !function.is_immediate
}

/// What some threads tell of one of their stops.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Junction {
    /// None if they disagree on it, or one's call is unfit.
    instance: Option<u32>,
    calls_before: u64,
    /// What they have begun and not ended, and what they have sent less what they have received. A message
    /// counts as a hash of its channel, so that one without a send cannot make up for another.
    under_way: Wrapping<u64>,
    last_in: f64,
    first_out: f64,
    /// None left before all had come, whatever their clocks say.
    is_sure: bool,
}

impl AddAssign for Junction {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            instance: self.instance.filter(|_| self.instance == other.instance),
            calls_before: self.calls_before + other.calls_before,
            under_way: self.under_way + other.under_way,
            last_in: self.last_in.max(other.last_in),
            first_out: self.first_out.min(other.first_out),
            is_sure: self.is_sure && other.is_sure,
        };
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Junctions {
    /// None without threads.
    list: Option<Vec<Junction>>,
    pub calls: u64,
}

impl Junctions {
    pub fn of(meetings: &Meetings) -> Self {
        let of_thread = |(thread, stops): (usize, &Vec<Stop>)| Self {
            list: Some(stops.iter().map(|&stop| meetings.junction(thread, stop)).collect()),
            calls: meetings.calls.threads[thread].rows.len() as u64,
        };
        let mut all = meetings.stops.par_iter().enumerate().map(of_thread).reduce(Self::default, Self::join);
        if let Some(list) = all.list.as_mut().filter(|list| !list.is_empty()) {
            let mut under_way = Wrapping(0);
            for (junction, change) in list.iter_mut().zip(changes(meetings, meetings.stops[0].len())) {
                under_way += change;
                junction.under_way = under_way;
            }
        }
        all
    }

    /// Takes those of other ranks.
    pub fn join(self, other: Self) -> Self {
        let list = self.list.into_iter().chain(other.list).reduce(|mut list, others| {
            list.truncate(others.len());
            list.iter_mut().zip(others).for_each(|(own, other)| *own += other);
            list
        });
        Self { list, calls: self.calls + other.calls }
    }

    /// Why [`Self::cuts`] has none.
    pub fn obstacle(&self, least: u64) -> &'static str {
        let inner = self.list.iter().flatten().filter(|own| self.leaves_enough(own, 0, least));
        let whole = inner.clone().filter(|own| own.instance.is_some());
        if inner.count() == 0 {
            "between its start and its end it has hardly a barrier or an exchange in which all ranks, and all \
             threads that communicate, take part"
        } else if whole.clone().count() == 0 {
            "its collectives move no data, take no time, or differ between the ranks"
        } else if whole.clone().all(|own| own.under_way.0 != 0) {
            "a message, a lock or a request is open across its collectives"
        } else {
            "by its clocks some ranks leave each collective before others come, and it does not tell whether those \
             moved data"
        }
    }

    /// Whether the slices before and after a junction are large enough, once so many calls are cut off.
    fn leaves_enough(&self, junction: &Junction, done: u64, least: u64) -> bool {
        junction.calls_before >= done + least && self.calls - junction.calls_before >= least / 2
    }

    /// These must be of all ranks. Each slice gets at least so many calls, and the last half as many.
    pub fn cuts(&self, least: u64) -> Cuts {
        let (mut cuts, mut done) = (Cuts::default(), 0);
        for (number, own) in self.list.iter().flatten().enumerate() {
            let is_fit = own.instance.is_some()
                && own.under_way.0 == 0
                && (own.is_sure || own.last_in <= own.first_out);
            if is_fit && self.leaves_enough(own, done, least) {
                cuts.stops.push(number);
                cuts.times.push(own.last_in);
                done = own.calls_before;
            }
        }
        cuts
    }
}

/// The junctions that were chosen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Cuts {
    /// Their numbers among each thread's stops.
    pub(super) stops: Vec<usize>,
    /// When the last rank came to each.
    times: Vec<f64>,
}

impl Cuts {
    pub fn slices(&self) -> usize {
        self.stops.len() + 1
    }

    /// The slice that has the wait of a call which begins at this time.
    pub fn slice_at(&self, time: f64) -> usize {
        self.times.partition_point(|&cut| cut <= time)
    }
}

/// For each stop, by how much the number of things under way has changed since the one before.
fn changes(meetings: &Meetings, stops: usize) -> Vec<Wrapping<u64>> {
    let (tables, edges) = (&meetings.run.tables, meetings.edges(0..stops));
    let blank = || Ledger {
        catalog: &meetings.run.catalog,
        finder: edges.finder(),
        changes: vec![Wrapping(0); stops + 1],
    };
    let of_blocks = |blocks: &[Links]| {
        let mut ledger = blank();
        blocks.iter().for_each(|links| ledger.add_links(links));
        ledger.changes
    };
    let share = tables.links.len().div_ceil(rayon::current_num_threads()).max(1);
    let of_links: Vec<_> = tables.links.par_chunks(share).map(of_blocks).collect();

    let mut ledger = blank();
    tables
        .operations
        .iter()
        .chain(tables.raw_operations.iter().flatten())
        .for_each(|own| ledger.add_operation(own));
    for (part, _) in meetings.parts.iter().zip(&meetings.blocking_calls).filter(|(_, call)| call.is_none()) {
        ledger.add_span((part.container, part.start), (part.finisher, part.end));
    }
    (0..stops).map(|stop| of_links.iter().chain([&ledger.changes]).map(|own| own[stop]).sum()).collect()
}

struct Ledger<'a> {
    catalog: &'a Catalog,
    finder: Finder<'a>,
    changes: Vec<Wrapping<u64>>,
}

type Instant = (ContainerId, f64);

impl Ledger<'_> {
    #[inline]
    fn add(&mut self, (container, time): Instant, change: Wrapping<u64>) {
        self.changes[self.finder.passed(container, time)] += change;
    }

    #[inline]
    fn add_span(&mut self, start: Instant, end: Instant) {
        self.add(start, Wrapping(1));
        self.add(end, -Wrapping(1));
    }

    fn add_links(&mut self, links: &Links) {
        for row in 0..links.len() {
            let (envelope, start) = (links.envelopes.get(row), (links.from[row], links.start[row]));
            // A one-sided access has an operation too.
            if envelope.is_none_or(|own| !own.is_one_sided) {
                self.add_span(start, (links.to[row], links.end[row]));
            }
            if let Some(envelope) = envelope.filter(|own| !own.send_done.is_nan()) {
                self.add_span(start, (envelope.finisher, envelope.send_done));
            }
        }
    }

    fn add_operation(&mut self, own: &Operation) {
        let (start, end) = ((own.container, own.start), (own.finisher, own.end));
        if let Some((rank, peer)) = self.catalog[own.container].rank.zip(own.peer) {
            let channel =
                |from: u32, to: u32, tag: i32| Wrapping(xxh3_64(bytemuck::bytes_of(&[from, to, tag as u32])));
            match own.act {
                Act::Send => self.add(start, channel(rank, peer, own.tag)),
                Act::Receive => self.add(end, -channel(peer, rank, own.tag)),
                act if act.gives_signal() => self.add(start, channel(rank, peer, -1)),
                act if act.awaits().is_some() => self.add(end, -channel(peer, rank, -1)),
                _ => {}
            }
        }
        // A receive may be posted long before its message is sent, and a send need never be completed.
        if own.act != Act::Receive && (own.act != Act::Send || own.has_ended()) {
            self.add_span(start, end);
        }
    }
}
