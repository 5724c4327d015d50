//! Finds the distance at which slow steps come.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::SlowStep;
use crate::analysis::total::median;

/// Slow steps that come at equal distances.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rhythm {
    pub every: usize,
    pub first: usize,
    pub count: usize,
    /// The median of what each loses.
    pub extra: f64,
    pub time_lost: f64,
}

impl Rhythm {
    /// The one that loses most. `slow` has the worst first.
    pub(super) fn of(slow: &[SlowStep], steps: usize) -> Option<Self> {
        /// Two distances that agree may be chance.
        const LEAST_BEATS: usize = 4;
        /// Of the steps on the beat, so many are slow; and that is so many times the share of slow steps off the beat.
        const LEAST_SLOW: f64 = 0.8;
        const ABOVE_CHANCE: f64 = 3.0;
        let beat = |(every, offset): (usize, usize)| {
            let on_beat = Vec::from_iter(slow.iter().filter(|own| own.step % every == offset));
            let beats = (steps + every - (offset + every - 1) % every - 1) / every;
            let by_chance = (slow.len() - on_beat.len()) as f64 / (steps - beats) as f64;
            let share = on_beat.len() as f64 / beats as f64;
            (on_beat.len() >= LEAST_BEATS && share >= LEAST_SLOW && share >= ABOVE_CHANCE * by_chance).then(
                || Self {
                    every,
                    first: on_beat.iter().map(|own| own.step).min().unwrap_or(offset),
                    count: on_beat.len(),
                    extra: median(on_beat.iter().map(|own| own.time_lost)),
                    time_lost: on_beat.iter().map(|own| own.time_lost).sum(),
                },
            )
        };
        // Noise adds slow steps, mostly smaller ones. So the commonest distance is tried among ever more of the worst.
        let counts =
            std::iter::successors(Some(LEAST_BEATS), |&count| (count < slow.len()).then_some(2 * count));
        let guesses = counts.filter_map(|count| {
            let numbers = slow.iter().take(count).map(|own| own.step).sorted();
            let distances = numbers
                .tuple_windows()
                .map(|(from, to)| (to - from, from % (to - from)))
                .filter(|&(every, _)| every > 1);
            distances
                .counts()
                .into_iter()
                .max_by_key(|&(guess, count)| (count, std::cmp::Reverse(guess)))
                .map(|(guess, _)| guess)
        });
        guesses.unique().filter_map(beat).max_by(|a, b| a.time_lost.total_cmp(&b.time_lost))
    }

    /// Whether a step, counted from 1, is on its beat.
    pub fn has(self, step: usize) -> bool {
        step % self.every == self.first % self.every
    }
}
