//! ANACIN-X's view: graph kernel distances between the runs, slice by slice. Labels are logical times.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sequences::hash;
use crate::analysis::events::{Event, EventGraph, Kind};
use crate::model::Pattern;

const ROUNDS: usize = 5;
/// With more collectives, a slice takes several, so that a chart can show all.
const MOST_SLICES: u32 = 200;
/// How many slices there are by logical time.
const WINDOWS: u32 = 16;

/// The distances between all pairs of runs in one slice: (1, 2), (1, 3), … (2, 3) and so on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Slice {
    /// By the Weisfeiler-Lehman subtree kernel of five rounds.
    pub weisfeiler_lehman: Vec<f64>,
    /// By the vertex histogram kernel.
    pub histogram: Vec<f64>,
    /// Whether the median of the former rises here by over a quarter of its largest value.
    pub jumps: bool,
}

/// Each event's slice: the number of barriers of all ranks so far, or else of such collectives.
fn by_collective(graph: &EventGraph) -> Option<Vec<u32>> {
    let instances = Vec::from_iter(graph.calls.instances().map(<[_]>::len));
    let everybody = instances.iter().copied().max()?;
    let cuts = |at: usize, only_barriers: bool| {
        let part = graph.part(&graph.events[at]).filter(|part| {
            graph.events[at].kind == Kind::Collective
                && instances.get(part.instance as usize) == Some(&everybody)
        });
        part.is_some_and(|part| {
            part.pattern == Pattern::Barrier
                || !(only_barriers || matches!(part.pattern, Pattern::Init | Pattern::Finalize))
        })
    };
    let count = |only_barriers| graph.chains[0].clone().filter(|&at| cuts(at, only_barriers)).count();
    // Barriers at the start and the end alone would leave one slice.
    let only_barriers = count(true) > 2;
    let running = |chain: &std::ops::Range<usize>| {
        chain.clone().scan(0, move |slice, at| {
            *slice += u32::from(cuts(at, only_barriers));
            Some(*slice)
        })
    };
    (count(only_barriers) > 2).then(|| graph.chains.iter().flat_map(running).collect())
}

/// For each round and slice, the sorted labels.
pub(crate) type Features = Vec<Vec<Vec<u64>>>;

/// Edges count within a slice, and in both directions.
pub(super) fn features(graph: &EventGraph, slice_of: &[u32], slices: usize) -> Features {
    let mut labels = Vec::from_iter(graph.events.iter().map(|event| hash(event.time)));
    let refined = |labels: &[u64]| -> Vec<u64> {
        let relabel = |(at, event): (usize, &Event)| {
            let along = [at.wrapping_sub(1), at + 1]
                .into_iter()
                .filter(|other| graph.chains[event.chain as usize].contains(other));
            let neighbours = along
                .chain(graph.peer(event).map(|_| event.partner as usize))
                .filter(|&other| slice_of[other] == slice_of[at]);
            hash((labels[at], neighbours.fold(0, |sum: u64, other| sum.wrapping_add(labels[other]))))
        };
        graph.events.par_iter().enumerate().map(relabel).collect()
    };
    let sorted = |labels: &[u64]| {
        let mut lists = vec![Vec::new(); slices];
        labels.iter().zip(slice_of).for_each(|(&label, &slice)| lists[slice as usize].push(label));
        lists.par_iter_mut().for_each(|list| list.sort_unstable());
        lists
    };
    let mut rounds = vec![sorted(&labels)];
    for _ in 0..ROUNDS {
        labels = refined(&labels);
        rounds.push(sorted(&labels));
    }
    rounds
}

/// The squared distance between the counts of the labels in two sorted lists.
fn squared(mut a: &[u64], mut b: &[u64]) -> f64 {
    let mut sum = 0;
    while let Some(&label) = [a.first(), b.first()].into_iter().flatten().min() {
        let [in_a, in_b] = [a, b].map(|list| list.iter().take_while(|&&other| other == label).count());
        (a, b, sum) = (&a[in_a..], &b[in_b..], sum + in_a.abs_diff(in_b).pow(2));
    }
    sum as f64
}

/// The mean of both, if there are two.
pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}

/// How far a run goes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extent {
    /// By collectives, if it has enough of them.
    last_slice: Option<u32>,
    last_time: u32,
}

pub(crate) fn extent(graph: &EventGraph) -> Extent {
    let last_slice = by_collective(graph).map(|slices| slices.into_iter().max().unwrap_or(0));
    Extent { last_slice, last_time: graph.last_time() }
}

/// How all runs are cut.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Slicing {
    by_collective: bool,
    /// How many collectives, or how much logical time, a slice takes.
    width: u32,
    count: usize,
}

impl Slicing {
    pub fn of(extents: &[Extent]) -> Self {
        let last_slice = extents.iter().try_fold(0, |last: u32, extent| Some(last.max(extent.last_slice?)));
        let last =
            last_slice.unwrap_or_else(|| extents.iter().map(|extent| extent.last_time).max().unwrap_or(0));
        let most_slices = if last_slice.is_some() { MOST_SLICES } else { WINDOWS };
        let width = last / most_slices + 1;
        Self { by_collective: last_slice.is_some(), width, count: (last / width + 1) as usize }
    }

    pub fn name(self) -> &'static str {
        if self.by_collective { "collective" } else { "logical time" }
    }

    pub fn features(self, graph: &EventGraph) -> Features {
        let by_time = || graph.events.iter().map(|event| event.time).collect();
        let mut slice_of = self.by_collective.then(|| by_collective(graph)).flatten().unwrap_or_else(by_time);
        slice_of.iter_mut().for_each(|slice| *slice = (*slice / self.width).min(self.count as u32 - 1));
        features(graph, &slice_of, self.count)
    }
}

pub(crate) fn pairs(runs: usize) -> Vec<[usize; 2]> {
    (0..runs).flat_map(|a| (a + 1..runs).map(move |b| [a, b])).collect()
}

/// For each slice of two runs, the distance by the subtree kernel and by the histogram.
pub(crate) type Distances = Vec<[f64; 2]>;

pub(crate) fn distances(a: &Features, b: &Features) -> Distances {
    let of_slice = |slice: usize| {
        let squares = Vec::from_iter(a.iter().zip(b).map(|(a, b)| squared(&a[slice], &b[slice])));
        [squares.iter().sum(), squares[0]].map(f64::sqrt)
    };
    (0..a[0].len()).into_par_iter().map(of_slice).collect()
}

pub(super) fn slices(pairs: &[Distances]) -> Vec<Slice> {
    let column = |slice: usize, kernel: usize| pairs.iter().map(|pair| pair[slice][kernel]).collect();
    let describe =
        |slice| Slice { weisfeiler_lehman: column(slice, 0), histogram: column(slice, 1), jumps: false };
    let mut slices = Vec::from_iter((0..pairs[0].len()).map(describe));
    let medians =
        Vec::from_iter([0.0].into_iter().chain(slices.iter().map(|slice| median(&slice.weisfeiler_lehman))));
    let largest = medians.iter().copied().fold(0.0, f64::max);
    slices
        .iter_mut()
        .zip(medians.windows(2))
        .for_each(|(slice, step)| slice.jumps = step[1] - step[0] > largest / 4.0);
    slices
}
