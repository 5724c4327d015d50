//! The main loop and its steps, from the MPI calls of one thread.

mod bursts;
mod divisions;
pub(crate) mod map;
mod marks;
mod rhythm;

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::divisions::{Division, divisions};
pub(crate) use self::rhythm::Rhythm;
use super::period::{Caller, callers};
use super::places::CallSite;
use crate::analysis::total::median;
use crate::model::{CallId, ContainerId, Run, Span, pytorch};
use crate::settle::{Calls, Thread};

const LEAST_STEPS: usize = 8;
/// The loop has this share of the time between `MPI_Init` and `MPI_Finalize`.
const LEAST_OF_RUN: f64 = 0.5;
/// A regular step lies within this factor of the usual time around it.
const REGULAR: f64 = 1.5;
/// Such steps have this share of all steps, and this share of their time.
const LEAST_REGULAR_STEPS: f64 = 0.65;
const LEAST_REGULAR_TIME: f64 = 0.05;
/// A slow step takes this many times the usual time around it.
const SLOW: f64 = 1.5;
/// The usual time is followed through so many parts of the loop.
const PARTS: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub rank: Option<u32>,
    /// The call that each step makes once.
    #[serde(flatten)]
    pub site: CallSite,
    pub count: usize,
    /// The median time of a step.
    pub usual: f64,
    /// That in each tenth of the loop, or in fewer parts of a short one.
    pub course: Vec<f64>,
    /// The time of the run or the window before the first step, and after the last.
    pub start_up: f64,
    pub shut_down: f64,
    /// The worst first.
    pub slow: Vec<SlowStep>,
    pub rhythm: Option<Rhythm>,
    /// When each step begins, and when the last ends.
    #[serde(skip)]
    pub edges: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SlowStep {
    /// From 1.
    pub step: usize,
    pub start: f64,
    pub time: f64,
    pub time_lost: f64,
}

impl Steps {
    pub fn of(run: &Run) -> Option<Self> {
        Self::pacers(&callers(run)).into_iter().find_map(|thread| Self::of_container(run, thread))
    }

    /// The threads to try: that of the busiest rank, which sets the pace whether it is chosen or not, and the first.
    pub fn pacers(callers: &[Caller]) -> Vec<ContainerId> {
        let mut mains = callers.iter().filter(|own| own.is_main);
        let busiest = mains.clone().rev().max_by(|a, b| a.work.total_cmp(&b.work));
        busiest.into_iter().chain(mains.next()).map(|own| own.container).dedup().collect()
    }

    /// None also if the run has only other ranks.
    pub fn of_container(run: &Run, container: ContainerId) -> Option<Self> {
        let (run, calls) = (run.whole(), &Calls::of(run.whole()));
        let index = calls.thread_of(container);
        let thread = calls.threads.get(index).filter(|_| !run.time_unit().is_logical())?;
        let (span, mut divisions) = divisions(run, thread, None)?;
        let site = |mark: Option<usize>| match mark {
            Some(call) => {
                CallSite::of(CallId { thread: index as u32, number: call as u32 }, calls, &run.catalog.names)
            }
            None => CallSite { call: pytorch::ANY_STEP.into(), at: Default::default() },
        };
        divisions.find_map(|Division { edges, first_mark, is_by_bursts }| {
            // Any irregular calls have bursts of about equal length.
            Self::of_edges(run, thread, span, site(first_mark), edges)
                .filter(|steps| !is_by_bursts || steps.is_even())
        })
    }

    fn is_even(&self) -> bool {
        self.course.iter().all(|time| (1.0 / REGULAR..REGULAR).contains(&(time / self.usual)))
    }

    fn of_edges(
        run: &Run,
        thread: &Thread,
        (start, end): Span,
        site: CallSite,
        edges: Vec<f64>,
    ) -> Option<Self> {
        edges.get(LEAST_STEPS)?;
        let times = Vec::from_iter(edges.windows(2).map(|pair| pair[1] - pair[0]));
        let parts = (times.len() / (LEAST_STEPS / 2)).min(PARTS);
        let part_of = |step: usize| step * parts / times.len();
        let course = Vec::from_iter(
            times
                .iter()
                .enumerate()
                .chunk_by(|&(step, _)| part_of(step))
                .into_iter()
                .map(|(_, own)| median(own.map(|(_, &time)| time))),
        );
        let factor = |step: usize| times[step] / course[part_of(step)];
        let regular = (0..times.len()).filter(|&step| (1.0 / REGULAR..REGULAR).contains(&factor(step)));
        let (length, regular) =
            (edges[times.len()] - edges[0], Vec::from_iter(regular.map(|step| times[step])));
        let is_regular = regular.len() as f64 >= LEAST_REGULAR_STEPS * times.len() as f64
            && regular.iter().sum::<f64>() >= LEAST_REGULAR_TIME * length;
        if length < LEAST_OF_RUN * (end - start) || !is_regular {
            return None;
        }
        let describe = |step: usize| SlowStep {
            step: step + 1,
            start: edges[step],
            time: times[step],
            time_lost: times[step] - course[part_of(step)],
        };
        let slow = (0..times.len()).filter(|&step| factor(step) > SLOW).map(describe);
        let slow = Vec::from_iter(slow.sorted_by(|a, b| b.time_lost.total_cmp(&a.time_lost)));
        Some(Self {
            rank: run.catalog[thread.container].rank,
            site,
            count: times.len(),
            usual: median(times.iter().copied()),
            start_up: edges[0] - run.span().0.max(run.window().0),
            shut_down: run.span().1.min(run.window().1) - edges[times.len()],
            rhythm: Rhythm::of(&slow, times.len()),
            course,
            slow,
            edges,
        })
    }

    pub fn time_lost(&self) -> f64 {
        self.slow.iter().fold(0.0, |sum, step| sum + step.time_lost)
    }

    /// Whether a stretch of time lies mostly in a step of the rhythm.
    pub fn is_on_beat(&self, start: f64, length: f64) -> bool {
        let step = self.edges.partition_point(|&edge| edge <= start + length / 2.0);
        self.rhythm.is_some_and(|rhythm| (1..=self.count).contains(&step) && rhythm.has(step))
    }

    /// The times of the steps on the beat, and those of the steps just before or after them.
    pub fn beats(&self) -> [Vec<Range<f64>>; 2] {
        let beats = self.rhythm.into_iter().flat_map(|own| (own.first - 1..self.count).step_by(own.every));
        let time = |step: usize| self.edges[step]..self.edges[step + 1];
        [
            beats.clone().map(time).collect(),
            beats.map(|step| time(step.checked_sub(1).unwrap_or(1))).collect(),
        ]
    }

    /// What the steps lose by growing, if they grow steadily or stay slow from some step on.
    pub fn drift(&self) -> Option<f64> {
        /// The last part is slower than the first by this factor, and this share of the parts slower than the one before.
        const LEAST_GROWTH: f64 = 1.25;
        const LEAST_RISING: f64 = 0.85;
        let (first, last) = (self.course[0], self.course[self.course.len() - 1]);
        let rises = self.course.windows(2).filter(|pair| pair[1] > pair[0]).count();
        let is_steady = self.course.len() >= PARTS / 2
            && last > LEAST_GROWTH * first
            && rises as f64 >= LEAST_RISING * (self.course.len() - 1) as f64;
        let (early, late) = (self.course.iter().take(2), self.course.iter().rev().take(2));
        let has_jumped = self.course.len() >= PARTS / 2
            && early.cartesian_product(late).all(|(early, late)| *late > SLOW * early);
        (is_steady || has_jumped)
            .then(|| (self.course.iter().sum::<f64>() / self.course.len() as f64 - first) * self.count as f64)
    }

    /// The times of the last and the first part of the loop, which have equally many steps.
    pub fn ends(&self) -> [Vec<Range<f64>>; 2] {
        let steps = self.count / self.course.len();
        [self.count - steps, 0]
            .map(|first| std::iter::once(self.edges[first]..self.edges[first + steps]).collect())
    }
}
