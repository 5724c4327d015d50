//! The POP efficiencies, between `MPI_Init` and `MPI_Finalize`.

use std::ops::Range;

use serde::Serialize;

use super::{Study, ideal};
use crate::analysis::total::ratio;
use crate::model::{Pattern, Role};
use crate::settle::Thread;

/// Each from 0 to 1. POP accepts values above 0.8.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Efficiency {
    /// The mean time outside MPI over the run's time: `load_balance` times `communication`.
    pub parallel: f64,
    /// The mean time outside MPI over the largest.
    pub load_balance: f64,
    /// The largest over the run's time: `serialisation` times `transfer`.
    pub communication: f64,
    /// The largest over the run's time on an ideal network.
    pub serialisation: f64,
    /// The time on an ideal network over the real one.
    pub transfer: f64,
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
    let most = largest(&|thread| parts[thread].useful);
    let mean = active.iter().map(|&thread| parts[thread].useful).sum::<f64>() / active.len() as f64;
    let ideal = largest(&|thread| elapsed(thread) - savings[thread]).min(real).max(most);
    Efficiency {
        parallel: ratio(mean, real, 1.0),
        load_balance: ratio(mean, most, 1.0),
        communication: ratio(most, real, 1.0),
        serialisation: ratio(most, ideal, 1.0),
        transfer: ratio(ideal, real, 1.0),
    }
}
