//! What a delay was made of: the samples of the stretches for which it is blamed, against those of the
//! waiters in the same intervals.

use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Study;
use super::activities::Activity;
use super::causes::{Delay, Stretch};
use crate::analysis::sampled::{Difference, Reason, Sampled, Spent};
use crate::analysis::total::ratio;
use crate::model::ContainerId;

/// A waiter that spent this many times as long in an activity did something else there than the culprit.
const CLEARLY_MORE: f64 = 2.0;

/// The samples of a delay, and those that it is compared with.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Contrast {
    own: Spent,
    of_waiters: Spent,
}

impl Contrast {
    /// For a delay of this thread, which may lie within an MPI call.
    pub fn difference(&self, sampled: &Sampled, thread: ContainerId, is_mpi: bool) -> Difference {
        // Running in MPI is not known to be work, and so does not excuse a wait for a core.
        let contention = if is_mpi { 0.0 } else { sampled.contention(thread, None) };
        let [own, others] = [&self.own, &self.of_waiters].map(|spent| sampled.profile(spent, 1.0));
        let difference = sampled.difference(&own, &others, contention);
        let is_telling =
            self.own.windows() > 0.0 && (!is_mpi || difference.reason == Some(Reason::Preempted));
        if is_telling { difference } else { Difference::default() }
    }
}

impl AddAssign for Contrast {
    fn add_assign(&mut self, later: Self) {
        self.own += later.own;
        self.of_waiters += later.of_waiters;
    }
}

pub(super) struct Evidence<'a> {
    study: &'a Study<'a>,
    sampled: Sampled<'a>,
    /// For each activity of each thread, how many waits it is blamed for. Its samples are then read once.
    blamed: Vec<Vec<f32>>,
    of_waiters: HashMap<Delay, Spent>,
    /// The rest is about one wait. These are its delays by their activities,
    by_activity: HashMap<Activity, Delay>,
    /// and those that are computation by the activities before them.
    by_predecessor: HashMap<Activity, Delay>,
    /// For each activity, the waiter's time beyond [`CLEARLY_MORE`] times the culprit's.
    surplus: HashMap<Activity, f64>,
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
            surplus: HashMap::default(),
        })
    }

    /// Takes the two pasts of a wait, and the delays that it was charged to.
    pub fn note(&mut self, late: &[Stretch], waiting: &[Stretch], delays: &[(Delay, f64)]) {
        let study = self.study;
        self.by_activity.clear();
        self.by_predecessor.clear();
        self.surplus.clear();
        self.by_activity.extend(delays.iter().map(|&(delay, _)| (delay.1, delay)));
        late.iter().flat_map(|stretch| turns(study, stretch)).for_each(|turn| self.note_culprit(turn));
        let of_waiter = waiting.iter().flat_map(|stretch| turns(study, stretch));
        of_waiter.clone().for_each(|turn| *self.surplus.entry(turn.activity).or_default() += turn.time);
        let outside_mpi = delays.iter().filter(|(delay, _)| !self.is_mpi(delay.1));
        let largest = outside_mpi.max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(delay, _)| delay);
        for turn in of_waiter {
            if let Some(delay) = self.counterpart(turn, largest) {
                let (window, container) =
                    (working(study, turn.thread, turn.index), container(study, turn.thread));
                let factor = turn.share_of(&window);
                self.of_waiters.entry(delay).or_default().add(&self.sampled, container, window, factor);
            }
        }
    }

    fn note_culprit(&mut self, turn: Turn) {
        *self.surplus.entry(turn.activity).or_default() -= CLEARLY_MORE * turn.time;
        let Some(&delay) = self.by_activity.get(&turn.activity) else { return };
        self.blamed[turn.thread][turn.index] +=
            turn.share_of(&working(self.study, turn.thread, turn.index)) as f32;
        if self.study.is_computation(turn.activity) {
            self.by_predecessor.insert(turn.predecessor, delay);
        }
    }

    /// The delay with which a turn of the waiter is compared: that in the same activity, or in computation after
    /// the same call. Ranks may also do the same work between other calls, so the largest delay gets the rest.
    fn counterpart(&self, turn: Turn, largest: Option<Delay>) -> Option<Delay> {
        let after_the_same = || {
            self.by_predecessor.get(&turn.predecessor).filter(|_| self.study.is_computation(turn.activity))
        };
        let elsewhere =
            || largest.filter(|_| self.surplus[&turn.activity] > 0.0 && !self.is_mpi(turn.activity));
        self.by_activity.get(&turn.activity).or_else(after_the_same).copied().or_else(elsewhere)
    }

    fn is_mpi(&self, activity: Activity) -> bool {
        activity.is_mpi(self.study.tree, &self.study.run.functions())
    }

    pub fn contrasts(self) -> HashMap<Delay, Contrast> {
        let of_thread = |(thread, blamed): (usize, &Vec<f32>)| {
            let mut sums = HashMap::<Delay, Spent>::default();
            for (index, &factor) in blamed.iter().enumerate().filter(|&(_, &factor)| factor > 0.0) {
                let sum = sums.entry((thread as u32, self.study.activities[thread].get(index))).or_default();
                sum.add(
                    &self.sampled,
                    container(self.study, thread),
                    working(self.study, thread, index),
                    factor.into(),
                );
            }
            sums.into_iter().map(|(delay, own)| (delay, Contrast { own, ..Contrast::default() }))
        };
        let mut contrasts: HashMap<_, _> =
            self.blamed.par_iter().enumerate().flat_map_iter(of_thread).collect();
        for (delay, spent) in self.of_waiters {
            contrasts.entry(delay).or_default().of_waiters = spent;
        }
        contrasts
    }
}

/// One activity of a thread, as far as it lies in an interval.
#[derive(Clone, Copy)]
struct Turn {
    thread: usize,
    index: usize,
    time: f64,
    activity: Activity,
    predecessor: Activity,
}

impl Turn {
    fn share_of(self, window: &Range<f64>) -> f64 {
        ratio(self.time, window.end - window.start, 0.0).min(1.0)
    }
}

fn turns<'a>(study: &'a Study, stretch: &Stretch) -> impl Iterator<Item = Turn> + Clone + use<'a> {
    let (thread, activities) = (stretch.thread, &study.activities[stretch.thread]);
    activities.within(stretch.time.start, stretch.time.end, stretch.last).map(move |(index, time)| Turn {
        thread,
        index,
        time,
        activity: activities.get(index),
        predecessor: activities.get(index.wrapping_sub(1)),
    })
}

/// The time of an activity, without the wait that it may begin with.
fn working(study: &Study, thread: usize, index: usize) -> Range<f64> {
    let (edges, waits) = (&study.activities[thread].edges, &study.found[thread].waits);
    let (start, end) = (edges[index], edges[index + 1]);
    let next = waits.get(waits.partition_point(|wait| wait.until <= start));
    next.map(|wait| wait.until).filter(|&until| until <= end).unwrap_or(start)..end
}

fn container(study: &Study, thread: usize) -> ContainerId {
    study.calls.threads[thread].container
}
