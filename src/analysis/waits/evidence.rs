//! What a delay was made of: the samples of the stretches for which it is blamed, against those of the
//! waiters in the same intervals.

use foldhash::HashMap;
use rayon::prelude::*;

use super::Study;
use super::activities::Activity;
use super::causes::{Delay, Stretch};
use crate::analysis::sampled::{Difference, Sampled, Spent};

pub(super) struct Evidence<'a> {
    study: &'a Study<'a>,
    sampled: Sampled<'a>,
    /// For each activity of each thread, how many waits it is blamed for. Its samples are then read once.
    blamed: Vec<Vec<f32>>,
    of_waiters: HashMap<Delay, Spent>,
    /// The delays of one wait by their activities, and its computations by the activities before them.
    by_activity: HashMap<Activity, Delay>,
    by_predecessor: HashMap<Activity, Delay>,
}

impl<'a> Evidence<'a> {
    /// None if the run was not sampled.
    pub fn new(study: &'a Study) -> Option<Self> {
        Some(Self {
            sampled: Sampled::of(study.run, study.tree)?,
            study,
            blamed: study.activities.iter().map(|own| vec![0.0; own.edges.len()]).collect(),
            of_waiters: HashMap::default(),
            by_activity: HashMap::default(),
            by_predecessor: HashMap::default(),
        })
    }

    /// Takes the two pasts of a wait, and the delays that it was charged to.
    pub fn note(&mut self, late: &[Stretch], waiting: &[Stretch], delays: impl Iterator<Item = Delay>) {
        let study = self.study;
        self.by_activity.clear();
        self.by_predecessor.clear();
        self.by_activity.extend(delays.filter(|delay| !study.is_mpi(delay.1)).map(|delay| (delay.1, delay)));
        if !self.by_activity.is_empty() {
            late.iter().for_each(|stretch| self.note_culprit(stretch));
            waiting.iter().for_each(|stretch| self.note_waiter(stretch));
        }
    }

    fn note_culprit(&mut self, Stretch { thread, time, last, .. }: &Stretch) {
        let activities = &self.study.activities[*thread];
        for (index, part) in activities.within(time.start, time.end, *last) {
            let Some(&delay) = self.by_activity.get(&activities.get(index)) else { continue };
            self.blamed[*thread][index] +=
                (part / (activities.edges[index + 1] - activities.edges[index])) as f32;
            if self.study.is_computation(delay.1) {
                self.by_predecessor.insert(activities.get(index.wrapping_sub(1)), delay);
            }
        }
    }

    /// The same activity is compared, or else the computation after the same call, as for the excess.
    fn note_waiter(&mut self, Stretch { thread, time, last, .. }: &Stretch) {
        let (activities, container) =
            (&self.study.activities[*thread], self.study.calls.threads[*thread].container);
        for (index, part) in activities.within(time.start, time.end, *last) {
            let activity = activities.get(index);
            let after_the_same = || {
                let delay = self.by_predecessor.get(&activities.get(index.wrapping_sub(1)));
                delay.filter(|_| self.study.is_computation(activity))
            };
            if let Some(&delay) = self.by_activity.get(&activity).or_else(after_the_same) {
                let window = activities.edges[index]..activities.edges[index + 1];
                let factor = part / (window.end - window.start);
                self.of_waiters.entry(delay).or_default().add(&self.sampled, container, window, factor);
            }
        }
    }

    pub fn differences(&self) -> HashMap<Delay, Difference> {
        let (sampled, nothing) = (&self.sampled, Spent::default());
        let of_thread = |(thread, blamed): (usize, &Vec<f32>)| {
            let (activities, container) =
                (&self.study.activities[thread], self.study.calls.threads[thread].container);
            let mut sums = HashMap::<Delay, Spent>::default();
            for (index, &factor) in blamed.iter().enumerate().filter(|&(_, &factor)| factor > 0.0) {
                let window = activities.edges[index]..activities.edges[index + 1];
                let sum = sums.entry((thread as u32, activities.get(index))).or_default();
                sum.add(sampled, container, window, factor.into());
            }
            let (contention, nothing) = (sampled.contention(container, None), &nothing);
            sums.into_iter().map(move |(delay, own)| {
                let others = sampled.profile(self.of_waiters.get(&delay).unwrap_or(nothing), 1.0);
                (delay, sampled.difference(&sampled.profile(&own, 1.0), &others, contention))
            })
        };
        self.blamed.par_iter().enumerate().flat_map_iter(of_thread).collect()
    }
}
