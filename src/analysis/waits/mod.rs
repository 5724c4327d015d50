//! Who waited for whom, what caused it, and what is on the critical path.
//!
//! Each [slice](super::slices) of a run is studied by itself. The [`sums`] of all make the [`report`].

mod activities;
mod ancestry;
pub(crate) mod blame;
pub(crate) mod causes;
mod critical_path;
mod doubts;
pub(crate) mod efficiency;
mod evidence;
mod excess;
mod forks;
mod ideal;
pub(crate) mod instance;
mod intervals;
pub(crate) mod kind;
mod namer;
mod needs;
mod outside;
pub(crate) mod report;
mod states;
pub(crate) mod sums;
mod unjudged;

use rayon::prelude::*;

use self::activities::{Activities, Activity};
use self::efficiency::Efficiency;
use self::forks::{Fork, forks};
use self::instance::Instance;
use self::needs::Habits;
use self::states::Found;
use self::sums::{Course, Lessons};
use super::bill::Window;
use super::period::Caller;
use super::sample_sums::SampleSums;
use super::slices::{Slice, Slices};
use super::total::sum_in_pairs;
use crate::error::{Error, Result};
use crate::model::{COMPUTATION, CallTree, Run, Span, Spans};
use crate::progress::Step;
use crate::settle::{Calls, Mpi, Thread};

/// What all slices have in common.
pub(crate) struct Subject<'a> {
    /// Only the rows of the part that is asked about, or none.
    narrowed: &'a Run,
    /// The call paths of all the run's states, and of its courses.
    tree: &'a CallTree,
    callers: &'a [Caller],
}

impl<'a> Subject<'a> {
    pub fn new(narrowed: &'a Run, tree: &'a CallTree, callers: &'a [Caller]) -> Result<Self> {
        let mut active = callers.iter().filter(|own| own.calls > 0).peekable();
        let lack = if narrowed.time_unit().is_logical() {
            "real times, and this run has only logical ones"
        } else if active.peek().is_none() {
            "MPI calls, and this run has no state named like one, nor the communication of a rank of PyTorch; \
             `ranklens record` captures them"
        } else if !active.any(|own| narrowed.has_phase(own.container)) {
            "MPI calls, and no thread in this part of the run makes any"
        } else {
            return Ok(Self { narrowed, tree, callers });
        };
        Err(Error::Input(format!("waits needs {lack}")))
    }
}

/// What the stages share of one slice. Lists have an entry for each thread.
struct Study<'a> {
    subject: &'a Subject<'a>,
    slice: &'a Slice<'a>,
    run: &'a Run,
    tree: &'a CallTree,
    calls: Mpi<'a>,
    /// When the last thread came to the junction that closes the slice.
    closing: Option<f64>,
    habits: Habits,
    /// How many there are.
    waits: usize,
    /// How many activities an interval may span on each thread.
    reach: usize,
    found: Vec<Found>,
    activities: Vec<Activities>,
    forks: Vec<Option<Fork>>,
}

impl<'a> Study<'a> {
    fn new(subject: &'a Subject, slice: &'a Slice, lessons: Option<&Lessons>) -> Self {
        let (run, tree) = (&*slice.run, subject.tree);
        let calls = Mpi::of(run);
        let last_arrival = |call: fn(&Thread) -> usize| {
            calls.threads.iter().map(|thread| thread.enter(call(thread))).fold(f64::NEG_INFINITY, f64::max)
        };
        let opening = slice.has_opening().then(|| last_arrival(|_| 0));
        let closing = slice.has_closing().then(|| last_arrival(|thread| thread.rows.len() - 1));
        let mut habits = lessons.map(|own| own.habits.clone()).unwrap_or_default();
        let mut found = states::find(run, &calls, &mut habits);
        let of_thread = |(thread, found): (&Thread, &mut Found)| {
            let container = &run.catalog[thread.container];
            let span = (opening.unwrap_or(container.start), container.end);
            let activities =
                Activities::new(thread, &found.waits, tree, span, closing.unwrap_or(f64::INFINITY));
            found.waits.retain(|wait| slice.owns(wait.call));
            activities
        };
        let activities: Vec<_> = calls.threads.par_iter().zip(&mut found).map(of_thread).collect();
        let forks = forks(run, &calls, &activities);
        let waits = found.iter().map(|own| own.waits.len()).sum();
        let reach = intervals::reach(lessons.map_or(waits * slice.count, |own| own.waits));
        Self { subject, slice, run, tree, calls, closing, habits, waits, reach, found, activities, forks }
    }

    /// Whether nothing but the next call tells what an activity is.
    fn is_computation(&self, activity: Activity) -> bool {
        activity.is_gap()
            || self.run.catalog.names[self.tree[activity.path()].name] == *COMPUTATION.as_bytes()
    }

    /// How much of a stretch of a thread's time lies within the phase that is asked about. Only that is summed.
    #[inline]
    fn time_in_phase(&self, thread: usize, from: f64, to: f64) -> f64 {
        self.run.time_in_phase(self.calls.threads[thread].container, from, to)
    }

    /// See [`Run::times_of`].
    fn times_of(&self, thread: usize) -> &Spans {
        self.run.times_of(self.calls.threads[thread].container)
    }

    fn instance(&self, thread: usize, size: f64, span: Span) -> Instance {
        Instance { size, container: self.calls.threads[thread].container, span }
    }

    /// When a wait began.
    #[inline]
    fn enter(&self, thread: usize, wait: usize) -> f64 {
        self.calls.threads[thread].enter(self.found[thread].waits[wait].call as usize)
    }
}

fn largest_first<K: Ord + Copy>(times: impl IntoIterator<Item = (K, f64)>) -> Vec<(K, f64)> {
    let mut times = Vec::from_iter(times);
    times.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    times
}

/// Only the efficiency, and the critical path of the whole run.
pub(crate) fn course(narrowed: &Run, callers: &[Caller]) -> Result<(Efficiency, Vec<Window>)> {
    let tree = CallTree::of(&narrowed.whole().tables.states).with(Calls::of(narrowed.whole()).courses());
    let (subject, slices) = (Subject::new(narrowed, &tree, callers)?, Slices::of(narrowed));
    let step = Step::counted("finding waits", slices.cuts.slices());
    let sum = |lessons: Option<&Lessons>| {
        let of_slice = |number| {
            Ok::<_, Error>(step.part(Course::of(&Study::new(&subject, &slices.get(number), lessons))))
        };
        sum_in_pairs(0..slices.cuts.slices(), &of_slice)
    };
    let first = sum(None)?;
    let Course { savings, path, .. } =
        if first.lessons.habits.are_at_odds { sum(Some(&first.lessons))? } else { first };
    let spent = SampleSums::of(&narrowed.with_all_ranks().tables);
    Ok((efficiency::efficiency(&subject, &savings, &spent), critical_path::windows(&path, callers)))
}
