//! ANACIN-X's view: graph kernel distances between the runs, slice by slice. Labels are logical times.

use std::cmp::Ordering;

use rayon::prelude::*;
use serde::Serialize;

use super::align::hash;
use crate::analysis::events::{EventGraph, Kind};
use crate::model::Pattern;

const ROUNDS: usize = 5;
const MOST_SLICES: usize = 200;
const WINDOWS: usize = 16;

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
    let instances =
        Vec::from_iter(graph.calls.collectives.chunk_by(|a, b| a.instance == b.instance).map(<[_]>::len));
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
            Some(*slice + u32::from(cuts(at, only_barriers))).inspect(|&now| *slice = now)
        })
    };
    (count(only_barriers) > 2).then(|| graph.chains.iter().flat_map(running).collect())
}

/// For each round and slice, the sorted labels. Edges count within a slice, and in both directions.
fn features(graph: &EventGraph, slice_of: &[u32], slices: usize) -> Vec<Vec<Vec<u64>>> {
    let first = Vec::from_iter(graph.events.iter().map(|event| hash(event.time)));
    let refined = |labels: &Vec<u64>| {
        let relabel = |(at, event): (usize, &crate::analysis::events::Event)| {
            let along = [at.wrapping_sub(1), at + 1]
                .into_iter()
                .filter(|other| graph.chains[event.chain as usize].contains(other));
            let neighbours = along
                .chain(graph.peer(event).map(|_| event.partner as usize))
                .filter(|&other| slice_of[other] == slice_of[at]);
            hash((labels[at], neighbours.fold(0, |sum: u64, other| sum.wrapping_add(labels[other]))))
        };
        Some(graph.events.par_iter().enumerate().map(relabel).collect())
    };
    let sorted = |labels: Vec<u64>| {
        let mut lists = vec![Vec::new(); slices];
        labels.into_iter().zip(slice_of).for_each(|(label, &slice)| lists[slice as usize].push(label));
        lists.par_iter_mut().for_each(|list| list.sort_unstable());
        lists
    };
    std::iter::successors(Some(first), refined).take(ROUNDS + 1).map(sorted).collect()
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

pub(crate) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
    sorted[sorted.len() / 2].midpoint(sorted[(sorted.len() - 1) / 2])
}

pub(super) fn distances(graphs: &[EventGraph], mut cuts: Vec<Vec<u32>>) -> Vec<Slice> {
    let count = cuts.iter().flatten().max().map_or(1, |&last| last as usize + 1);
    let joined = count.div_ceil(MOST_SLICES);
    cuts.iter_mut().flatten().for_each(|slice| *slice /= joined as u32);
    let count = count.div_ceil(joined);
    let all: Vec<_> =
        graphs.par_iter().zip(&cuts).map(|(graph, cuts)| features(graph, cuts, count)).collect();
    let pairs = Vec::from_iter((0..all.len()).flat_map(|a| (a + 1..all.len()).map(move |b| (a, b))));
    let of_slice = |slice: usize| {
        let distance = |rounds: usize| {
            pairs
                .par_iter()
                .map(|&(a, b)| {
                    (0..=rounds)
                        .map(|round| squared(&all[a][round][slice], &all[b][round][slice]))
                        .sum::<f64>()
                        .sqrt()
                })
                .collect()
        };
        Slice { weisfeiler_lehman: distance(ROUNDS), histogram: distance(0), jumps: false }
    };
    let mut slices: Vec<Slice> = (0..count).into_par_iter().map(of_slice).collect();
    let medians =
        Vec::from_iter([0.0].into_iter().chain(slices.iter().map(|slice| median(&slice.weisfeiler_lehman))));
    let largest = medians.iter().copied().fold(0.0, f64::max);
    slices
        .iter_mut()
        .zip(medians.windows(2))
        .for_each(|(slice, step)| slice.jumps = step[1] - step[0] > largest / 4.0);
    slices
}

/// How the runs were cut, and their slices.
pub(super) fn slices(graphs: &[EventGraph]) -> (&'static str, Vec<Slice>) {
    if let Some(cuts) = graphs.iter().map(by_collective).collect() {
        return ("collective", distances(graphs, cuts));
    }
    let window = graphs.iter().flat_map(|graph| &graph.events).map(|event| event.time).max().unwrap_or(0)
        / WINDOWS as u32
        + 1;
    (
        "logical time",
        distances(
            graphs,
            graphs
                .iter()
                .map(|graph| graph.events.iter().map(|event| event.time / window).collect())
                .collect(),
        ),
    )
}
