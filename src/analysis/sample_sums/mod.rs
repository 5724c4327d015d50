//! Samples, summed by thread and stack. The sums merge exactly, in any order.

pub(crate) mod stacks;
pub(crate) mod teams;

use std::iter::Sum;
use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::total::{Total, add_maps};
use crate::model::{ContainerId, Renaming, Sample, StackId, Tables, ThreadState};

/// A thread off the processor is looked at this often, in seconds. A heavier sample sums several looks.
const LOOK: f64 = 0.01;

/// What some samples stand for.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Times {
    by_state: [Total; 5],
    /// How many samples [`Self::active`] rests on.
    pub samples: u64,
    variance: Total,
}

impl Times {
    pub fn of(&Sample { weight, state, .. }: &Sample) -> Self {
        let mut times = Self::default();
        times.by_state[state as usize] = Total::of(weight);
        if is_active(state) {
            let grain = if state == ThreadState::Running { weight } else { weight.min(LOOK) };
            (times.samples, times.variance) = (1, Total::of(weight * grain));
        }
        times
    }

    pub fn get(&self, state: ThreadState) -> f64 {
        self.by_state[state as usize].time()
    }

    fn without(mut self, state: ThreadState) -> Self {
        self.by_state[state as usize] = Total::default();
        self
    }

    /// The time that belongs to a function: all but the waiting for a core or for work.
    pub fn active(&self) -> f64 {
        self.sum(&[ThreadState::Running, ThreadState::Kernel, ThreadState::Blocked])
    }

    pub fn on_cpu(&self) -> f64 {
        self.sum(&[ThreadState::Running, ThreadState::Kernel])
    }

    pub fn unqueued(&self) -> f64 {
        self.active() + self.get(ThreadState::Idle)
    }

    pub fn all(&self) -> f64 {
        self.unqueued() + self.get(ThreadState::Queued)
    }

    /// The standard error of [`Self::active`], if the samples fell at random. Evenly spaced ones do no worse.
    pub fn error(&self) -> f64 {
        self.variance().sqrt()
    }

    pub fn variance(&self) -> f64 {
        self.variance.time()
    }

    fn sum(&self, states: &[ThreadState]) -> f64 {
        let mut sum = Total::default();
        states.iter().for_each(|&state| sum += self.by_state[state as usize]);
        sum.time()
    }
}

/// The standard errors beyond which a difference is real: three, and more for the largest of many.
pub(crate) fn sure_among(count: usize) -> f64 {
    const SURE: f64 = 3.0;
    (SURE * SURE + 2.0 * (count.max(1) as f64).ln()).sqrt()
}

pub(crate) fn is_active(state: ThreadState) -> bool {
    !matches!(state, ThreadState::Queued | ThreadState::Idle)
}

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        self.by_state.iter_mut().zip(other.by_state).for_each(|(own, other)| *own += other);
        self.samples += other.samples;
        self.variance += other.variance;
    }
}

impl Sum for Times {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|times| sum += times);
        sum
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SampleSums {
    sums: HashMap<(ContainerId, StackId), Times>,
    /// How long each thread waited for a core between MPI calls, where that was metered. Samples cannot tell,
    /// since a thread without a core shows only where it last was.
    queued_in_stretches: HashMap<ContainerId, Total>,
}

impl SampleSums {
    pub fn of(tables: &Tables) -> Self {
        const CHUNK: usize = 1 << 16;
        let parts = tables.samples.par_chunks(CHUNK).map(|chunk| Self::from_iter(chunk.iter().copied()));
        let mut spent = parts.reduce(Self::default, Self::join);
        for stretch in tables.stretches.iter().filter(|stretch| !stretch.queued.is_nan()) {
            *spent.queued_in_stretches.entry(stretch.container).or_default() += Total::of(stretch.queued);
        }
        spent
    }

    pub fn join(self, other: Self) -> Self {
        Self {
            sums: add_maps(self.sums, other.sums),
            queued_in_stretches: add_maps(self.queued_in_stretches, other.queued_in_stretches),
        }
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        let renamed = other.iter().map(|(thread, stack, times)| ((thread, renaming.stack(stack)), times));
        *self = std::mem::take(self).join(Self { sums: renamed.collect(), ..other });
    }

    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (ContainerId, StackId, Times)> {
        self.sums.iter().map(|(&(thread, stack), &times)| (thread, stack, times))
    }

    /// For each of so many stacks, the time of all threads.
    pub fn by_stack(&self, stacks: usize) -> Vec<Times> {
        let mut sums = vec![Times::default(); stacks];
        self.iter().for_each(|(_, stack, times)| sums[stack.index()] += times);
        sums
    }
}

impl FromIterator<Sample> for SampleSums {
    fn from_iter<I: IntoIterator<Item = Sample>>(samples: I) -> Self {
        let mut sums = HashMap::<_, Times>::default();
        for sample in samples {
            *sums.entry((sample.container, sample.stack)).or_default() += Times::of(&sample);
        }
        Self { sums, ..Self::default() }
    }
}
