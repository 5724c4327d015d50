//! The samples of one location, and the time that each stands for.

use std::collections::BTreeMap;

use super::Archive;
use super::definitions::{CONTEXTS, GENERATORS, Local};
use super::records::Fields;
use crate::model::{ContainerId, Owner, Place, ProblemKind, Problems, Sample, StackId, Stacks, ThreadState};

const NO_CONTEXT: &ProblemKind =
    &ProblemKind { name: "unknown-context", action: "kept the sample without its stack" };
const SAMPLED_TWICE: &ProblemKind =
    &ProblemKind { name: "sampled-twice", action: "kept the samples of one, so that no time counts twice" };

/// A counter stands still while its thread sleeps. A gap of more than this many usual ones is taken for that.
const LONGEST_GAP: f64 = 8.0;

pub(super) struct Sampler<'a> {
    archive: &'a Archive,
    local: &'a Local,
    container: ContainerId,
    /// By the generator of their interrupts.
    series: BTreeMap<u64, Vec<Sample>>,
}

impl<'a> Sampler<'a> {
    pub fn new(archive: &'a Archive, local: &'a Local, container: ContainerId) -> Self {
        Self { archive, local, container, series: BTreeMap::new() }
    }

    pub fn take(&mut self, time: f64, fields: &mut Fields, problems: &mut Problems) -> Option<()> {
        let [context, _unwind_distance, generator] = fields.array()?;
        let context = self.local.global(CONTEXTS, context);
        let stack = self.archive.stacks.get(&context).copied().unwrap_or_else(|| {
            problems.note(NO_CONTEXT, Place::End, || format!("the calling context {context} is not defined"));
            StackId::EMPTY
        });
        let sample =
            Sample { time, weight: 0.0, container: self.container, stack, state: ThreadState::Running };
        self.series.entry(self.local.global(GENERATORS, generator)).or_default().push(sample);
        Some(())
    }

    pub fn finish(self, problems: &mut Problems) -> Vec<Sample> {
        if self.series.len() > 1 {
            problems
                .note(SAMPLED_TWICE, Place::End, || "several interrupt generators sample a location".into());
        }
        let periods = &self.archive.definitions.periods;
        let series = self.series.into_iter().map(|(generator, samples)| (periods.get(&generator), samples));
        let best = series.max_by_key(|(period, samples)| (period.is_some(), samples.len()));
        let (period, mut samples) = best.unwrap_or_default();
        match period {
            Some(&period) => samples.iter_mut().for_each(|sample| sample.weight = period),
            None => weigh_by_gaps(&mut samples),
        }
        samples
    }
}

/// For samples that a counter, such as that of cycles, has triggered.
fn weigh_by_gaps(samples: &mut [Sample]) {
    let gaps = Vec::from_iter(samples.windows(2).map(|pair| pair[1].time - pair[0].time));
    let Some(last) = gaps.len().checked_sub(1) else { return };
    let usual = *gaps.clone().select_nth_unstable_by(last / 2, f64::total_cmp).1;
    samples[0].weight = usual;
    for (sample, gap) in samples[1..].iter_mut().zip(gaps) {
        sample.weight = if gap > LONGEST_GAP * usual { usual } else { gap };
    }
}

pub(super) fn mark_idle(samples: &mut [Sample], stacks: &Stacks) {
    for sample in samples {
        if stacks.frames(sample.stack).next().is_some_and(|frame| frame.owner == Owner::OpenMp) {
            sample.state = ThreadState::Idle;
        }
    }
}
