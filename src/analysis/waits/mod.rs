//! Who waited for whom, what caused it, and what is on the critical path.

mod activities;
mod causes;
mod critical_path;
pub(crate) mod efficiency;
mod namer;
pub(crate) mod report;
mod states;

use rayon::prelude::*;

use self::activities::Activities;
pub use self::report::Waits;
use self::states::Found;
use super::anomalies::{Detection, Settings};
use super::mpi_calls::MpiCalls;
use crate::error::{Error, Result};
use crate::model::{CallTree, Run};
use crate::progress::Step;

/// What the stages share. Lists have an entry for each thread.
struct Study<'a> {
    run: &'a Run,
    tree: &'a CallTree,
    calls: MpiCalls<'a>,
    found: Vec<Found>,
    activities: Vec<Activities>,
}

impl Study<'_> {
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

/// Finds a run's wait states, their causes, its critical path and its efficiency.
///
/// # Errors
/// If the run has no MPI calls, or no real times.
pub fn find_waits(run: &Run) -> Result<Waits> {
    analyse(run, &Detection::new(run, &Settings::default())?)
}

pub(crate) fn analyse(run: &Run, detection: &Detection) -> Result<Waits> {
    let step = Step::counted("finding waits", 4);
    let (calls, tree) = (step.part(MpiCalls::new(run)), &detection.table.tree);
    if run.time_unit().is_logical() {
        return Err(Error::Input("waits needs real times, and this run has only logical ones".into()));
    } else if calls.threads.iter().all(|thread| thread.rows.is_empty()) {
        return Err(Error::Input("waits needs MPI calls, and this run has no state named like one; `ranklens record` captures them".into()));
    }
    let span =
        |container: crate::model::ContainerId| (run.catalog[container].start, run.catalog[container].end);
    let of_threads = || {
        calls.threads.par_iter().map(|thread| Activities::new(thread, tree, span(thread.container))).collect()
    };
    let (found, activities) = step.part(rayon::join(|| states::find(run, &calls), of_threads));
    let study = Study { run, tree, calls, found, activities };
    let (charges, (efficiency, stretches)) = rayon::join(
        || step.part(causes::charge(&study)),
        || (efficiency::efficiency(&study), critical_path::stretches(&study)),
    );
    Ok(report::report(&study, detection, charges, efficiency, &stretches))
}
