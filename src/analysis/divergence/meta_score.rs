//! The meta-process graph heuristic of Pandey and others: score each event by its tree, and match
//! the ranks whose vectors of scores are nearest, among those that pass a filter.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::sequences::hash;
use crate::analysis::events::{EventGraph, Kind};

/// The form of the tree score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Score {
    /// ln(Poly(level) + the scores of the successors), as in the author's code
    #[default]
    Successors,
    /// ln Poly(reverse level) + the scores of the predecessors, as the paper prints it
    Predecessors,
}

/// How vectors of scores are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Distance {
    /// The length of their difference
    #[default]
    Euclidean,
    /// One minus the cosine of their angle
    Cosine,
}

/// A number times [`UNIT`] to a power, since a score grows with the number of paths.
#[derive(Clone, Copy, Default)]
pub(super) struct Large(pub f64, i32);

/// 2²⁵⁶, so that scaling loses no digits, and squares do not overflow.
const UNIT: f64 = 1.157_920_892_373_162e77;

impl Large {
    fn scaled_to(self, power: i32) -> f64 {
        self.0 * UNIT.powi(self.1 - power)
    }

    fn plus(self, other: Self) -> Self {
        let power = self.1.max(other.1);
        let sum = self.scaled_to(power) + other.scaled_to(power);
        if sum > UNIT { Self(sum / UNIT, power + 1) } else { Self(sum, power) }
    }

    fn ln(self) -> f64 {
        self.0.ln() + f64::from(self.1) * UNIT.ln()
    }
}

pub(super) fn scores(graph: &EventGraph, score: Score, latest: u32) -> Vec<Large> {
    let mut scores = vec![Large::default(); graph.events.len()];
    let poly = |level: f64| level.powi(4) + level.powi(3);
    let mut order =
        Vec::from_iter(graph.steps.iter().filter(|step| !step.is_arrival).map(|step| step.event as usize));
    if score == Score::Successors {
        order.reverse();
    }
    for at in order {
        let (event, time) = (&graph.events[at], f64::from(graph.events[at].time));
        let (along, across) = if score == Score::Successors {
            (at + 1, Kind::Send)
        } else {
            (at.wrapping_sub(1), Kind::Receive)
        };
        let children = [
            graph.chains[event.chain as usize].contains(&along).then_some(along),
            (event.kind == across).then_some(event.partner as usize),
        ];
        let sum = children.into_iter().flatten().fold(Large::default(), |sum, child| sum.plus(scores[child]));
        scores[at] = match score {
            Score::Successors => Large((poly(time + 1.0) + sum.0).ln(), 0),
            Score::Predecessors => sum.plus(Large(poly((f64::from(latest) - time).max(0.0) + 1.0).ln(), 0)),
        };
    }
    scores
}

fn distance(a: &[Large], b: &[Large], kind: Distance) -> Large {
    let power = a.iter().chain(b).map(|score| score.1).max().unwrap_or(0);
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        a.iter().zip(b).map(|(a, b)| term(a.scaled_to(power), b.scaled_to(power))).sum::<f64>()
    };
    if kind == Distance::Euclidean {
        return Large(sum(&|a, b| (a - b) * (a - b)).sqrt(), power);
    }
    // The chord between the unit vectors keeps the digits that 1 − cos would lose.
    let (length_a, length_b) = (sum(&|a, _| a * a).sqrt(), sum(&|_, b| b * b).sqrt());
    Large(sum(&|a, b| (a / length_a - b / length_b).powi(2)) / 2.0, 0)
}

/// The sequence of a chain's calls.
fn signature(graph: &EventGraph, chain: usize) -> u64 {
    graph.events[graph.chains[chain].clone()]
        .iter()
        .fold(0, |sum, event| hash((sum, event.kind, graph.call_name(event))))
}

/// For each chain of the first run: its only nearest chain, and its distances to those that pass the filter.
pub(super) fn nearest(
    graphs: [&EventGraph; 2],
    score: Score,
    kind: Distance,
) -> (Vec<Option<u32>>, Vec<Vec<Option<f64>>>) {
    /// The table of distances grows with the square of the ranks. The matches do not depend on it.
    const MOST_REPORTED: usize = 256;
    let latest = graphs[0].last_time();
    let scores = graphs.map(|graph| scores(graph, score, latest));
    let signatures =
        graphs.map(|graph| Vec::from_iter((0..graph.chains.len()).map(|chain| signature(graph, chain))));
    let of_chain = |chain: usize| {
        let vector = |side: usize, chain: usize| &scores[side][graphs[side].chains[chain].clone()];
        let to = |other: usize| {
            (signatures[0][chain] == signatures[1][other])
                .then(|| distance(vector(0, chain), vector(1, other), kind))
        };
        let row = Vec::from_iter((0..graphs[1].chains.len()).map(to));
        let least = row.iter().flatten().map(|distance| distance.ln()).fold(f64::INFINITY, f64::min);
        let mut nearest =
            (0..).zip(&row).filter(|(_, distance)| distance.is_some_and(|distance| distance.ln() == least));
        let only = nearest.next().filter(|_| nearest.next().is_none()).map(|(other, _)| other);
        let reported = row
            .iter()
            .filter(|_| row.len() <= MOST_REPORTED)
            .map(|distance| distance.map(|distance| distance.scaled_to(0).min(f64::MAX)));
        (only, reported.collect())
    };
    (0..graphs[0].chains.len()).into_par_iter().map(of_chain).unzip()
}
