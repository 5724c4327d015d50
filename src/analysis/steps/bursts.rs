//! Where stacks do not show an inner loop, times do: its calls follow each other closely.

use itertools::Itertools;

use crate::analysis::total::median;

/// The calls of a burst are nearer to each other than this share of the distance that half of the time passes in.
const CLOSE: f64 = 0.25;
/// Stalls may have half of the time, and steps then are the bursts within the time that is left.
const LEVELS: usize = 3;
/// If this share of the bursts begin on a multiple of their usual size, the others come of noise.
const NEARLY_ALL: f64 = 0.8;

/// The ways to group calls that begin at these times, the finest first. Each has the first call of every burst.
pub(super) fn groupings(times: &[f64]) -> impl Iterator<Item = Vec<usize>> + use<> {
    let distances = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    let sorted = Vec::from_iter(distances.iter().copied().sorted_by(f64::total_cmp));
    let gap_below = |&gap: &f64| least_gap(&sorted[..sorted.partition_point(|&own| own < gap)]);
    let gaps = Vec::from_iter(std::iter::successors(least_gap(&sorted), gap_below).take(LEVELS));
    let count = times.len();
    let firsts = move |gap| {
        let later = distances.iter().positions(|&distance| distance >= gap).map(|before| before + 1);
        evened([0].into_iter().chain(later).collect(), count)
    };
    gaps.into_iter().rev().map(firsts).filter(move |firsts| firsts.len() < count)
}

fn least_gap(sorted: &[f64]) -> Option<f64> {
    let mut rest = sorted.iter().sum::<f64>() / 2.0;
    let typical = sorted.iter().find(|&distance| {
        rest -= distance;
        rest <= 0.0
    });
    typical.map(|distance| CLOSE * distance)
}

/// A pause within an inner loop of a fixed length begins no step.
fn evened(firsts: Vec<usize>, calls: usize) -> Vec<usize> {
    let ends = firsts.iter().skip(1).chain([&calls]);
    let size = median(firsts.iter().zip(ends).map(|(first, end)| (end - first) as f64)) as usize;
    let in_line = firsts.iter().filter(|first| first.is_multiple_of(size)).count();
    let is_fixed = size > 1 && in_line as f64 >= NEARLY_ALL * firsts.len().max(calls / size) as f64;
    if is_fixed { (0..calls).step_by(size).collect() } else { firsts }
}
