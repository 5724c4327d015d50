//! The POP efficiencies, between `MPI_Init` and `MPI_Finalize`.

use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;

use super::{Study, ideal};
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::total::ratio;
use crate::model::{ContainerId, Pattern, Role};
use crate::settle::Thread;

/// Each from 0 to 1. POP accepts values above 0.8. Useful time is that outside MPI and, for threads that share the
/// work of a rank, outside the OpenMP runtime.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Efficiency {
    /// The mean useful time over the run's time: `load_balance` times `communication`.
    pub parallel: f64,
    /// The mean useful time over the largest.
    pub load_balance: f64,
    /// The largest over the run's time: `serialisation` times `transfer`.
    pub communication: f64,
    /// The largest over the run's time on an ideal network.
    pub serialisation: f64,
    /// The time on an ideal network over the real one.
    pub transfer: f64,
    #[serde(skip)]
    pub(crate) hybrid: Option<Hybrid>,
}

/// POP's multiplicative model: each factor of the whole is that of `mpi` times that of `threads`.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Hybrid {
    /// With all time outside MPI as useful.
    pub mpi: Factors,
    /// What the threads add. These are quotients, and may exceed 1.
    pub threads: Factors,
}

/// The first level of [`Efficiency`].
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Factors {
    /// `load_balance` times `communication`.
    pub parallel: f64,
    /// The mean useful time over the largest.
    pub load_balance: f64,
    /// The largest over the run's time.
    pub communication: f64,
}

impl Factors {
    fn of(useful: &[f64], real: f64) -> Self {
        let (mean, most) = (useful.iter().sum::<f64>() / useful.len() as f64, most(useful));
        Self {
            parallel: ratio(mean, real, 1.0),
            load_balance: ratio(mean, most, 1.0),
            communication: ratio(most, real, 1.0),
        }
    }

    fn over(self, other: Self) -> Self {
        Self {
            parallel: ratio(self.parallel, other.parallel, 1.0),
            load_balance: ratio(self.load_balance, other.load_balance, 1.0),
            communication: ratio(self.communication, other.communication, 1.0),
        }
    }
}

fn most(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// A thread's calls that count, and the time around them.
struct Part {
    calls: Range<usize>,
    start: f64,
    end: f64,
    useful: f64,
}

fn part(study: &Study, thread: &Thread) -> Part {
    let is = |call: usize, pattern| thread.role(call) == Role::Collective(pattern);
    let init = (0..thread.rows.len()).find(|&call| is(call, Pattern::Init));
    let first = init.map_or(0, |init| init + 1);
    let finalize = (first..thread.rows.len()).rfind(|&call| is(call, Pattern::Finalize));
    let container = &study.run.catalog[thread.container];
    let calls = first..finalize.unwrap_or(thread.rows.len());
    let start = init.map_or(container.start, |init| thread.leave(init));
    let end = finalize.map_or(container.end, |finalize| thread.enter(finalize));
    let time = |from, to| study.run.time_in_phase(thread.container, from, to);
    let in_mpi: f64 = calls.clone().map(|call| time(thread.enter(call), thread.leave(call))).sum();
    Part { calls, start, end, useful: (time(start, end) - in_mpi).max(0.0) }
}

pub(super) fn efficiency(study: &Study) -> Efficiency {
    let threads = &study.calls.threads;
    let parts = Vec::from_iter(threads.iter().map(|thread| part(study, thread)));
    let savings = ideal::savings(study, &Vec::from_iter(parts.iter().map(|part| part.calls.clone())));
    let active = Vec::from_iter(
        (0..threads.len()).filter(|&thread| !threads[thread].rows.is_empty() && study.has_phase(thread)),
    );
    let largest =
        |of: &dyn Fn(usize) -> f64| active.iter().copied().map(of).fold(f64::NEG_INFINITY, f64::max);

    let start = -largest(&|thread| -parts[thread].start);
    let elapsed = |thread: usize| study.time_in_phase(thread, start, parts[thread].end);
    let real = largest(&elapsed);
    let outside_mpi = Vec::from_iter(active.iter().map(|&thread| parts[thread].useful));
    let callers =
        Vec::from_iter(active.iter().map(|&thread| (threads[thread].container, parts[thread].useful)));
    let of_threads = useful_of_threads(study, &callers, real);
    let useful = of_threads.as_deref().unwrap_or(&outside_mpi);
    let (whole, mpi) = (Factors::of(useful, real), Factors::of(&outside_mpi, real));
    let ideal = largest(&|thread| elapsed(thread) - savings[thread]).min(real).max(most(useful));
    Efficiency {
        parallel: whole.parallel,
        load_balance: whole.load_balance,
        communication: whole.communication,
        serialisation: ratio(most(useful), ideal, 1.0),
        transfer: ratio(ideal, real, 1.0),
        hybrid: of_threads.is_some().then(|| Hybrid { mpi, threads: whole.over(mpi) }),
    }
}

/// The useful time of every working thread, from the time outside MPI of those that call it. None if no rank is hybrid.
fn useful_of_threads(study: &Study, callers: &[(ContainerId, f64)], real: f64) -> Option<Vec<f64>> {
    let teams = Teams::of_run(study.narrowed, &SampleSums::of(&study.narrowed.tables));
    let hybrid = Vec::from_iter(teams.list.iter().filter(|team| team.is_hybrid));
    if hybrid.is_empty() {
        return None;
    }
    let (owners, mut useful) = (study.run.catalog.owners(), Vec::new());
    let mut outside_mpi = HashMap::from_iter(hybrid.iter().map(|team| (team.rank, 0.0_f64)));
    for &(thread, time) in callers {
        match outside_mpi.get_mut(&owners[thread.index()]) {
            Some(longest) => *longest = longest.max(time),
            None => useful.push(time),
        }
    }
    // Samples go on within `MPI_Finalize`, and are not exact.
    useful.extend(
        hybrid.iter().flat_map(|team| team.useful(outside_mpi[&team.rank])).map(|time| time.min(real)),
    );
    Some(useful)
}
