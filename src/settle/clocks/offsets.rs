//! Estimates how far each clock is ahead, as a line over time.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::evidence::{Evidence, Order};
use crate::model::{Collective, ContainerId};

/// NTP slews a clock by at most half as much. A steeper line would be fitted to noise.
const STEEPEST_DRIFT: f64 = 1e-3;

/// A clock is known by the first container that uses it.
type Clock = ContainerId;

/// How far a clock is ahead of another.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    offset: f64,
    drift: f64,
}

impl Line {
    fn constant(offset: f64) -> Self {
        Self { offset, drift: 0.0 }
    }

    /// `time` is the other clock's.
    fn at(self, time: f64) -> f64 {
        self.offset + self.drift * time
    }

    /// The other clock's time for one of ours.
    pub fn corrected(self, time: f64) -> f64 {
        (time - self.offset) / (1.0 + self.drift)
    }

    fn reversed(self) -> Self {
        Self { offset: self.corrected(0.0), drift: -self.drift / (1.0 + self.drift) }
    }

    /// For a clock that is `further` ahead of ours.
    fn then(self, further: Self) -> Self {
        Self {
            offset: self.offset + further.at(self.offset),
            drift: self.drift + further.drift * (1.0 + self.drift),
        }
    }
}

pub(super) struct Corrections {
    /// For each container.
    clocks: Vec<Clock>,
    lines: HashMap<Clock, Line>,
    /// The largest distance between two clocks that exchange messages.
    pub largest: f64,
    /// The longest round trip that an offset rests on. Infinite if one rests on messages in one direction.
    pub doubt: f64,
}

impl Corrections {
    pub fn line_of(&self, container: ContainerId) -> Line {
        self.lines.get(&self.clocks[container.index()]).copied().unwrap_or_default()
    }
}

/// How two clocks relate.
struct Relation {
    clocks: [Clock; 2],
    /// The second's lead over the first.
    line: Line,
    doubt: f64,
    size: f64,
}

pub(super) fn estimate(evidence: &Evidence) -> Corrections {
    let (messages, meetings) = (evidence.messages(), evidence.meetings());
    let clocks = clocks(evidence, &messages, &meetings);
    let clock = |container: ContainerId| clocks[container.index()];
    let mut by_pair: BTreeMap<[Clock; 2], Vec<Bound>> = BTreeMap::new();
    for order in messages.into_iter().chain(meetings.iter().flat_map(|parts| orders_in(parts, clock))) {
        let (from, to) = (clock(order.departure.container), clock(order.arrival.container));
        if from != to {
            by_pair
                .entry([from.min(to), from.max(to)])
                .or_default()
                .push(Bound { order, is_outward: from < to });
        }
    }
    let mut relations = Vec::from_iter(by_pair.into_iter().map(|(clocks, bounds)| relate(clocks, bounds)));
    // Of relations in one direction, those that call for a correction come first.
    relations.sort_by(|a, b| a.doubt.total_cmp(&b.doubt).then(b.size.total_cmp(&a.size)));
    let tree = spanning_tree(relations, clocks.len());
    Corrections {
        lines: lines_along(&tree),
        largest: tree.iter().map(|own| own.size).fold(0.0, f64::max),
        doubt: tree.iter().filter(|own| own.size > 0.0).map(|own| own.doubt).fold(0.0, f64::max),
        clocks,
    }
}

/// The ranks of a host share a clock, unless they contradict each other: some tracers count from each
/// process's own start.
fn clocks(evidence: &Evidence, messages: &[Order], meetings: &[&[Collective]]) -> Vec<Clock> {
    let catalog = &evidence.run.catalog;
    let host = |container: ContainerId| catalog[container].host;
    let within_hosts = meetings.iter().flat_map(|parts| {
        let by_host = extremes(parts, host).into_values();
        by_host.map(|Extremes { last_in, first_out }| Order::between(last_in, first_out))
    });
    let divided: HashSet<_> = (messages.iter().copied().chain(within_hosts))
        .filter(|order| {
            order.slack() < 0.0 && host(order.departure.container) == host(order.arrival.container)
        })
        .map(|order| host(order.departure.container))
        .collect();
    let mut first_of_host = HashMap::default();
    let clock_of = |owner: ContainerId| match host(owner) {
        Some(name) if !divided.contains(&Some(name)) => *first_of_host.entry(name).or_insert(owner),
        _ => owner,
    };
    catalog.owners().into_iter().map(clock_of).collect()
}

/// The members that bound a meeting most tightly.
#[derive(Clone, Copy)]
struct Extremes<'a> {
    last_in: &'a Collective,
    first_out: &'a Collective,
}

fn extremes<Group: Ord>(
    parts: &[Collective],
    group_of: impl Fn(ContainerId) -> Group,
) -> BTreeMap<Group, Extremes<'_>> {
    let mut groups = BTreeMap::new();
    for part in parts {
        let known =
            groups.entry(group_of(part.container)).or_insert(Extremes { last_in: part, first_out: part });
        if part.start > known.last_in.start {
            known.last_in = part;
        }
        if part.end < known.first_out.end {
            known.first_out = part;
        }
    }
    groups
}

/// Sets each clock of a meeting against the one whose last member stayed shortest, and so came last.
fn orders_in(parts: &[Collective], clock: impl Fn(ContainerId) -> Clock) -> Vec<Order> {
    let by_clock = extremes(parts, clock);
    let stay = |own: &Extremes| own.first_out.end - own.last_in.start;
    let Some(&last) = by_clock.values().min_by(|a, b| stay(a).total_cmp(&stay(b))) else { return Vec::new() };
    let both_ways = |own: Extremes| {
        [Order::between(last.last_in, own.first_out), Order::between(own.last_in, last.first_out)]
    };
    by_clock.into_values().flat_map(both_ways).collect()
}

/// An order between two clocks. One that leads outward, from the first to the second, bounds the
/// second's lead from above.
#[derive(Clone, Copy)]
struct Bound {
    order: Order,
    is_outward: bool,
}

impl Bound {
    /// On the first clock.
    fn time(&self) -> f64 {
        if self.is_outward { self.order.departure.time } else { self.order.arrival.time }
    }
}

/// What an order in each direction says of the lead.
#[derive(Clone, Copy)]
struct RoundTrip {
    time: f64,
    lead: f64,
    /// The sum of the two slacks, in which the lead cancels out.
    length: f64,
}

impl RoundTrip {
    /// The slack lies mostly with the call that did not have to wait. Halving it would halve a load imbalance.
    fn new(outward: &Bound, homeward: &Bound) -> Self {
        let length = outward.order.slack() + homeward.order.slack();
        let blocked = outward.order.blocked + homeward.order.blocked;
        let outward_share = if blocked > 0.0 { homeward.order.blocked / blocked } else { 0.5 };
        let tighter = if outward_share < 0.5 { outward } else { homeward };
        Self { time: tighter.time(), lead: outward.order.slack() - length * outward_share, length }
    }
}

fn relate(clocks: [Clock; 2], mut bounds: Vec<Bound>) -> Relation {
    let tightest = |is_outward: bool| {
        let one_way = bounds.iter().filter(|bound| bound.is_outward == is_outward);
        one_way.min_by(|a, b| a.order.slack().total_cmp(&b.order.slack())).copied()
    };
    let is_contradicted = bounds.iter().any(|bound| bound.order.slack() < 0.0);
    let (line, doubt) = match (tightest(true), tightest(false)) {
        (Some(outward), Some(homeward)) => match RoundTrip::new(&outward, &homeward) {
            trip if !is_contradicted => (Line::default(), trip.length),
            trip if trip.length >= 0.0 => (Line::constant(trip.lead), trip.length),
            // No one offset fits the whole run.
            trip => drifting(&mut bounds).unwrap_or((Line::constant(trip.lead), -trip.length)),
        },
        (outward, homeward) => {
            let excess = |bound: Option<Bound>| bound.map_or(0.0, |bound| bound.order.slack().min(0.0));
            (Line::constant(excess(outward) - excess(homeward)), f64::INFINITY)
        }
    };
    let size = bounds.iter().map(|bound| line.at(bound.time()).abs()).fold(0.0, f64::max);
    Relation { clocks, line, doubt, size }
}

/// The line through the tightest round trips of the first and the last third of the run, and its doubt.
fn drifting(bounds: &mut [Bound]) -> Option<(Line, f64)> {
    bounds.sort_by(|a, b| a.time().total_cmp(&b.time()));
    let turns = bounds.iter().tuple_windows().filter(|(a, b)| a.is_outward != b.is_outward);
    let trips = Vec::from_iter(
        turns.map(|(a, b)| if a.is_outward { RoundTrip::new(a, b) } else { RoundTrip::new(b, a) }),
    );
    let (start, end) = trips.iter().map(|trip| trip.time).minmax().into_option()?;
    let third = (end - start) / 3.0;
    let tightest = |from: f64, to: f64| {
        let within = trips.iter().filter(|trip| (from..=to).contains(&trip.time));
        within.min_by(|a, b| a.length.abs().total_cmp(&b.length.abs()))
    };
    let (early, late) = (tightest(start, start + third)?, tightest(end - third, end)?);
    let drift = (late.lead - early.lead) / (late.time - early.time);
    let line = Line { offset: early.lead - drift * early.time, drift };
    (drift.abs() <= STEEPEST_DRIFT).then_some((line, early.length.abs().max(late.length.abs())))
}

/// Kruskal's, of relations that are in order of preference.
fn spanning_tree(mut relations: Vec<Relation>, containers: usize) -> Vec<Relation> {
    let mut leaders = Vec::from_iter(0..containers);
    relations.retain(|relation| {
        let [a, b] = relation.clocks.map(|clock| {
            let mut at = clock.index();
            while leaders[at] != at {
                leaders[at] = leaders[leaders[at]];
                at = leaders[at];
            }
            at
        });
        leaders[b] = a;
        a != b
    });
    relations
}

/// Each clock's lead over the first clock of its tree.
fn lines_along(tree: &[Relation]) -> HashMap<Clock, Line> {
    let mut neighbours: BTreeMap<Clock, Vec<(Clock, Line)>> = BTreeMap::new();
    for &Relation { clocks: [first, second], line, .. } in tree {
        neighbours.entry(first).or_default().push((second, line));
        neighbours.entry(second).or_default().push((first, line.reversed()));
    }
    let mut lines = HashMap::default();
    for &root in neighbours.keys() {
        let mut pending = vec![(root, Line::default())];
        while let Some((clock, line)) = pending.pop() {
            if let std::collections::hash_map::Entry::Vacant(entry) = lines.entry(clock) {
                entry.insert(line);
                pending.extend(neighbours[&clock].iter().map(|&(next, step)| (next, line.then(step))));
            }
        }
    }
    lines
}
