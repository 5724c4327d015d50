//! Finds the clocks of a run, and relates them all through the pairs that are known best.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Order};
use super::fit::{Bound, Fit, Line, fit, keep_tightest, range_of};
use crate::model::{Catalog, Collective, ContainerId, NameId, Run};

/// A clock is known by the first container that uses it.
type Clock = ContainerId;

/// What speaks against the times of a run, or of some slices.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Contradictions {
    pub exist: bool,
    /// The hosts whose own ranks contradict each other: some tracers count from each process's own start.
    divided: BTreeSet<Option<NameId>>,
}

impl Contradictions {
    pub fn of(run: &Run) -> Self {
        let evidence = Evidence::of(run);
        if !evidence.is_contradicted() {
            return Self::default();
        }
        let host = |container: ContainerId| run.catalog[container].host;
        let within_hosts = evidence.meetings().into_iter().flat_map(|parts| {
            let by_host = extremes(parts, host).into_values();
            by_host.map(|Extremes { last_in, first_out }| Order::between(last_in, first_out))
        });
        let divided = (evidence.messages().into_iter().chain(within_hosts))
            .filter(|order| {
                order.slack() < 0.0 && host(order.departure.container) == host(order.arrival.container)
            })
            .map(|order| host(order.departure.container));
        Self { exist: true, divided: divided.collect() }
    }

    /// For each container. The ranks of a host share a clock, unless they contradict each other.
    fn clocks(&self, catalog: &Catalog) -> Vec<Clock> {
        let mut first_of_host = HashMap::default();
        let clock_of = |owner: ContainerId| match catalog[owner].host {
            Some(name) if !self.divided.contains(&Some(name)) => *first_of_host.entry(name).or_insert(owner),
            _ => owner,
        };
        catalog.owners().into_iter().map(clock_of).collect()
    }
}

impl AddAssign for Contradictions {
    fn add_assign(&mut self, other: Self) {
        self.exist = self.exist || other.exist;
        self.divided.extend(other.divided);
    }
}

/// The tightest orders between each two clocks, in a run or in some slices.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Bounds(BTreeMap<[Clock; 2], Vec<Bound>>);

impl Bounds {
    /// `contradictions` are those of the whole run.
    pub fn of(run: &Run, contradictions: &Contradictions) -> Self {
        let (evidence, clocks) = (Evidence::of(run), contradictions.clocks(&run.catalog));
        let clock = |container: ContainerId| clocks[container.index()];
        let in_meetings = evidence.meetings().into_iter().flat_map(|parts| orders_in(parts, clock));
        let mut by_pair: BTreeMap<[Clock; 2], Vec<Bound>> = BTreeMap::new();
        for order in evidence.messages().into_iter().chain(in_meetings) {
            let (from, to) = (clock(order.departure.container), clock(order.arrival.container));
            if from != to {
                let bound = Bound { order, is_outward: from < to };
                by_pair.entry([from.min(to), from.max(to)]).or_default().push(bound);
            }
        }
        by_pair.par_iter_mut().for_each(|(_, bounds)| keep_tightest(bounds));
        Self(by_pair)
    }
}

impl AddAssign for Bounds {
    fn add_assign(&mut self, other: Self) {
        for (pair, more) in other.0 {
            let bounds = self.0.entry(pair).or_default();
            bounds.extend(more);
            keep_tightest(bounds);
        }
    }
}

/// A line for each clock.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Corrections {
    /// For each container.
    pub(super) clocks: Vec<Clock>,
    by_clock: HashMap<Clock, Correction>,
    /// The largest distance between two clocks that messages join, also by way of others.
    pub(super) largest: f64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Correction {
    /// The clock that it is set against. In the end, that is the first of its tree.
    reference: Clock,
    /// Its lead over that.
    pub line: Line,
    /// The largest of the fits that it rests on.
    pub doubt: f64,
}

impl Correction {
    /// For a clock whose correction against ours is `further`.
    fn then(self, further: Self) -> Self {
        Self { line: self.line.then(further.line), doubt: self.doubt.max(further.doubt), ..self }
    }
}

/// How the second clock relates to the first.
type Relation = ([Clock; 2], Fit);

impl Corrections {
    pub fn new(catalog: &Catalog, contradictions: &Contradictions, bounds: Bounds) -> Self {
        let clocks = contradictions.clocks(catalog);
        let relate = |(clocks, bounds): ([Clock; 2], Vec<Bound>)| {
            let first = &catalog[clocks[0]];
            (clocks, fit(&bounds, (first.start, first.end)))
        };
        let mut relations: Vec<_> = bounds.0.into_par_iter().map(relate).collect();
        // Of relations in one direction, those that call for a correction come first.
        relations.sort_by(|(_, a), (_, b)| a.slip.total_cmp(&b.slip).then(b.size.total_cmp(&a.size)));
        let tree = spanning_tree(relations, clocks.len());
        let by_clock = corrections_along(&tree);
        Self { largest: largest_distance(&tree, &by_clock), by_clock, clocks }
    }

    pub(super) fn of(&self, container: ContainerId) -> Correction {
        self.by_clock.get(&self.clocks[container.index()]).copied().unwrap_or_default()
    }

    pub fn apply(&self, run: &mut Run) {
        super::retime::retime(run, |container, time| self.of(container).line.corrected(time));
    }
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

/// Sets each clock of a meeting against two. The one that came last gives the tightest orders, but changes
/// from one meeting to the next. The first gives pairs that are seen throughout the run.
fn orders_in(parts: &[Collective], clock: impl Fn(ContainerId) -> Clock) -> Vec<Order> {
    let by_clock = extremes(parts, clock);
    let stay = |own: &Extremes| own.first_out.end - own.last_in.start;
    let last = by_clock.values().min_by(|a, b| stay(a).total_cmp(&stay(b)));
    let hubs = last.into_iter().chain(by_clock.values().next());
    let both_ways = |(hub, own): (&Extremes, &Extremes)| {
        [Order::between(hub.last_in, own.first_out), Order::between(own.last_in, hub.first_out)]
    };
    hubs.cartesian_product(by_clock.values()).flat_map(both_ways).collect()
}

/// Kruskal's, of relations that are in order of preference.
fn spanning_tree(mut relations: Vec<Relation>, containers: usize) -> Vec<Relation> {
    let mut leaders = Vec::from_iter(0..containers);
    relations.retain(|(clocks, _)| {
        let [a, b] = clocks.map(|clock| {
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

fn corrections_along(tree: &[Relation]) -> HashMap<Clock, Correction> {
    let mut neighbours: BTreeMap<Clock, Vec<(Clock, Correction)>> = BTreeMap::new();
    for &([first, second], Fit { line, doubt, size, .. }) in tree {
        // Clocks that needed no correction are trusted, as they are in a run that needs none at all.
        let doubt = if size > 0.0 { doubt } else { 0.0 };
        for (reference, next, line) in [(first, second, line), (second, first, line.reversed())] {
            neighbours.entry(reference).or_default().push((next, Correction { reference, line, doubt }));
        }
    }
    let mut corrections = HashMap::default();
    for &reference in neighbours.keys() {
        let mut pending = vec![(reference, Correction { reference, ..Correction::default() })];
        while let Some((clock, own)) = pending.pop() {
            if let Entry::Vacant(entry) = corrections.entry(clock) {
                entry.insert(own);
                pending.extend(neighbours[&clock].iter().map(|&(next, step)| (next, own.then(step))));
            }
        }
    }
    corrections
}

/// Between the foremost and the hindmost clock of a tree. Leads are lines, so that is largest at the first or at the
/// last of the tree's bounds.
fn largest_distance(tree: &[Relation], by_clock: &HashMap<Clock, Correction>) -> f64 {
    let lines = by_clock.values().map(|own| (own.reference, own.line)).into_group_map();
    let distance = |reference: Clock, time: f64| {
        let [hindmost, foremost] = range_of(lines[&reference].iter().map(|line| line.at(time)));
        foremost - hindmost
    };
    let times_of = |([first, _], fit): &Relation| {
        let Correction { reference, line, .. } = by_clock[first];
        fit.seen.map(|time| (reference, line.corrected(time)))
    };
    let times = tree.iter().flat_map(times_of).into_group_map();
    let of_tree =
        |(reference, times): (Clock, Vec<f64>)| range_of(times).map(|time| distance(reference, time));
    times.into_iter().flat_map(of_tree).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settle::clocks::evidence::Instant;

    /// For clocks with these leads, of which each pair exchanges two messages that take no time.
    fn largest(leads: &[f64], pairs: &[[usize; 2]]) -> f64 {
        let mut catalog = Catalog::default();
        let clocks =
            Vec::from_iter(leads.iter().map(|_| catalog.add_typed_child(ContainerId::ROOT, "Rank", "rank")));
        let instant = |clock: usize| Instant { container: clocks[clock], time: 100.0 + leads[clock] };
        let bound = |from: usize, to: usize| Bound {
            order: Order { departure: instant(from), arrival: instant(to), blocked: 0.0 },
            is_outward: from < to,
        };
        let bounds = pairs.iter().map(|&[a, b]| ([clocks[a], clocks[b]], vec![bound(a, b), bound(b, a)]));
        Corrections::new(&catalog, &Contradictions::default(), Bounds(bounds.collect())).largest
    }

    #[test]
    fn the_largest_distance_may_lie_between_clocks_that_exchange_no_message() {
        assert_eq!(largest(&[0.0, -3.0], &[[0, 1]]), 3.0);
        assert_eq!(largest(&[0.0, 3.0, -3.0], &[[0, 1], [0, 2]]), 6.0);
        assert_eq!(largest(&[0.0, 3.0, 6.0], &[[0, 1], [1, 2]]), 6.0);
    }

    #[test]
    fn clocks_that_nothing_joins_have_no_distance() {
        assert_eq!(largest(&[0.0, 3.0, 50.0, 48.0], &[[0, 1], [2, 3]]), 3.0);
    }
}
