//! Who waited for whom, what caused it, and what is on the critical path.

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
mod intervals;
pub(crate) mod kind;
mod namer;
mod needs;
mod others;
mod outside;
pub(crate) mod report;
mod states;
mod unjudged;

use std::sync::Arc;

use rayon::prelude::*;

use self::activities::{Activities, Activity};
use self::blame::CallSpan;
use self::efficiency::Efficiency;
use self::forks::{Fork, forks};
use self::report::Account;
use self::states::Found;
use super::bill::Window;
use super::frames::NamedTree;
use crate::error::{Error, Result};
use crate::model::{COMPUTATION, CallTree, Run, Spans};
use crate::progress::Step;
use crate::settle::{Calls, Mpi, Thread};

/// What the stages share. Lists have an entry for each thread.
struct Study<'a> {
    run: &'a Run,
    /// Only the rows of the phase that is asked about.
    narrowed: &'a Run,
    tree: &'a CallTree,
    calls: Mpi<'a>,
    found: Vec<Found>,
    activities: Vec<Activities>,
    forks: Vec<Option<Fork>>,
}

impl Study<'_> {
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

    fn is_mpi(&self, activity: Activity) -> bool {
        !activity.is_gap() && self.run.functions().get(self.tree[activity.path()].name).is_some()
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

/// `named` has the call paths of all the run's states. The account also says why each call of `asked` waited.
pub(crate) fn analyse(narrowed: &Run, named: &Arc<NamedTree>, asked: &[CallSpan]) -> Result<Account> {
    let step = Step::counted("finding waits", 4);
    let named = &named.with(Calls::of(narrowed.whole()).courses());
    let study = study(narrowed, named.tree(), &step)?;
    let (charges, (efficiency, stretches)) = rayon::join(
        || step.part(causes::charge(&study)),
        || (efficiency::efficiency(&study), critical_path::stretches(&study)),
    );
    Ok(report::report(&study, named, charges, efficiency, &stretches, asked))
}

/// Only the efficiency, and the critical path of the whole run.
pub(crate) fn course(narrowed: &Run) -> Result<(Efficiency, Vec<Window>)> {
    let tree = CallTree::of(&narrowed.whole().tables.states).with(Calls::of(narrowed.whole()).courses());
    let study = study(narrowed, &tree, &Step::counted("finding waits", 2))?;
    let window = |(thread, from, to): (usize, _, _)| (study.calls.threads[thread].container, from..to);
    Ok((efficiency::efficiency(&study), critical_path::stretches(&study).into_iter().map(window).collect()))
}

fn study<'a>(narrowed: &'a Run, tree: &'a CallTree, step: &Step) -> Result<Study<'a>> {
    let run = narrowed.whole();
    let calls = step.part(Mpi::of(run));
    if run.time_unit().is_logical() {
        return Err(Error::Input("waits needs real times, and this run has only logical ones".into()));
    } else if calls.threads.iter().all(|thread| thread.rows.is_empty()) {
        return Err(Error::Input("waits needs MPI calls, and this run has no state named like one, nor the communication of a rank of PyTorch; `ranklens record` captures them".into()));
    }
    if !calls.threads.iter().any(|thread| !thread.rows.is_empty() && run.has_phase(thread.container)) {
        return Err(Error::Input(
            "waits needs MPI calls, and no thread in this part of the run makes any".into(),
        ));
    }
    let span = |thread: &Thread| (run.catalog[thread.container].start, run.catalog[thread.container].end);
    let found = states::find(run, &calls);
    let of_thread = |(thread, found): (_, &Found)| Activities::new(thread, &found.waits, tree, span(thread));
    let activities: Vec<_> = step.part(calls.threads.par_iter().zip(&found).map(of_thread).collect());
    let forks = forks(run, &calls, &activities);
    Ok(Study { run, narrowed, tree, calls, found, activities, forks })
}
