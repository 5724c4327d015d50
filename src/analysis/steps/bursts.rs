//! Where stacks do not show an inner loop, times do: its calls follow each other closely.

use itertools::Itertools;

use super::{LEAST_STEPS, SLOW};

/// The calls of a burst are nearer to each other than this share of the distance that half of the time passes in.
const CLOSE: f64 = 0.25;
/// Stalls may have half of the time, and steps then are the bursts within the time that is left.
const LEVELS: usize = 3;
/// Those of a mean burst. Fewer come of single calls that happen to be close.
const LEAST_CALLS: usize = 2;

/// An inner loop that makes equally many calls in each step.
#[derive(Clone, Copy)]
pub(super) struct Cycle {
    pub calls: usize,
    /// The longest pause follows its last call, and so lies between two steps.
    pub is_burst: bool,
}

impl Cycle {
    /// The shortest in which the longest pause keeps its place. The calls begin at these times.
    pub fn of(times: &[f64]) -> Option<Self> {
        /// A cell has 26 neighbours.
        const MOST_CALLS: usize = 32;
        const TRIED_TURNS: usize = 1000;
        const NEARLY_ALL: f64 = 0.8;
        /// If more turns in a row are out of line, the inner loop has another length there.
        const MOST_ASTRAY: usize = 8;
        let distances = Vec::from_iter(distances(times));
        (2..=MOST_CALLS.min(distances.len() / LEAST_STEPS)).find_map(|calls| {
            let places = distances.chunks_exact(calls).map(longest);
            let tried = places.clone().take(TRIED_TURNS);
            let least = NEARLY_ALL * tried.len() as f64;
            let (place, _) = tried.flatten().counts().into_iter().find(|&(_, own)| own as f64 >= least)?;
            let mut streaks = places.map(|own| own == Some(place)).dedup_with_count();
            let holds = streaks.all(|(turns, is_in_line)| is_in_line || turns <= MOST_ASTRAY);
            holds.then_some(Self { calls, is_burst: place == calls - 1 })
        })
    }
}

fn distances(times: &[f64]) -> impl Iterator<Item = f64> {
    times.windows(2).map(|pair| pair[1] - pair[0])
}

/// The place of the one that stands out, if any does.
fn longest(distances: &[f64]) -> Option<usize> {
    let place = distances.iter().position_max_by(|a, b| a.total_cmp(b))?;
    (distances.iter().filter(|&own| SLOW * own >= distances[place]).count() == 1).then_some(place)
}

/// The ways to group calls into bursts of any size, the finest first. Each has the first call of every burst.
pub(super) fn groupings(times: &[f64]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let distances = Vec::from_iter(distances(times));
    let sorted = Vec::from_iter(distances.iter().copied().sorted_by(f64::total_cmp));
    let gap_below = |&gap: &f64| least_gap(&sorted[..sorted.partition_point(|&own| own < gap)]);
    let gaps = Vec::from_iter(std::iter::successors(least_gap(&sorted), gap_below).take(LEVELS));
    let count = times.len();
    let firsts = move |gap| {
        let later = distances.iter().positions(|&distance| distance >= gap).map(|before| before + 1);
        Vec::from_iter([0].into_iter().chain(later))
    };
    gaps.into_iter().rev().map(firsts).filter(move |firsts| LEAST_CALLS * firsts.len() <= count)
}

fn least_gap(sorted: &[f64]) -> Option<f64> {
    let mut rest = sorted.iter().sum::<f64>() / 2.0;
    let typical = sorted.iter().find(|&distance| {
        rest -= distance;
        rest <= 0.0
    });
    typical.map(|distance| CLOSE * distance)
}
