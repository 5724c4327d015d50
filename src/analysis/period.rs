//! The part of a run that is the program's own: after `MPI_Init`, and before `MPI_Finalize`.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{ContainerId, Pattern, Role, Run, Spans};
use crate::settle::{Calls, Thread};

/// A thread's calls in that part, and the time around them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    pub calls: Range<usize>,
    pub start: f64,
    pub end: f64,
    /// The thread's time before `MPI_Init` and after `MPI_Finalize`, if it calls both.
    pub beyond: Option<f64>,
}

impl Part {
    pub fn of(run: &Run, thread: &Thread) -> Self {
        let is = |call: usize, pattern| thread.role(call) == Role::Collective(pattern);
        let init = (0..thread.rows.len()).find(|&call| is(call, Pattern::Init));
        let first = init.map_or(0, |init| init + 1);
        let finalize = (first..thread.rows.len()).rfind(|&call| is(call, Pattern::Finalize));
        let (container, time) =
            (&run.catalog[thread.container], |from, to| run.times_of(thread.container).time_within(from, to));
        let beyond = |(init, finalize)| {
            time(container.start, thread.enter(init)) + time(thread.leave(finalize), container.end)
        };
        Self {
            calls: first..finalize.unwrap_or(thread.rows.len()),
            start: init.map_or(container.start, |init| thread.leave(init)),
            end: finalize.map_or(container.end, |finalize| thread.enter(finalize)),
            beyond: init.zip(finalize).map(beyond),
        }
    }
}

/// What is known of one of [`Calls::threads`] without its rows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub container: ContainerId,
    pub calls: usize,
    pub is_main: bool,
    pub is_course: bool,
    pub part: Part,
    /// Its time outside MPI within that part, and within the phase.
    pub useful: f64,
    /// All its time between calls.
    pub work: f64,
}

pub(crate) fn callers(run: &Run) -> Vec<Caller> {
    let run = run.whole();
    let describe = |thread: &Thread| {
        let (part, times) = (Part::of(run, thread), run.times_of(thread.container));
        let in_call = |call: usize| times.time_within(thread.enter(call), thread.leave(call));
        Caller {
            container: thread.container,
            calls: thread.rows.len(),
            is_main: thread.is_main(&run.catalog),
            is_course: thread.is_course(),
            useful: (times.time_within(part.start, part.end) - part.calls.clone().map(in_call).sum::<f64>())
                .max(0.0),
            work: (1..thread.rows.len()).map(|call| thread.enter(call) - thread.leave(call - 1)).sum(),
            part,
        }
    };
    Calls::of(run).threads.par_iter().map(describe).collect()
}

/// The times in which a thread is in no MPI call.
pub(crate) fn outside_mpi(run: &Run, thread: &Thread) -> Spans {
    let container = &run.catalog[thread.container];
    let ends = (0..thread.rows.len()).flat_map(|call| [thread.enter(call), thread.leave(call)]);
    [container.start].into_iter().chain(ends).chain([container.end]).tuples().collect()
}

/// From when all ranks have started MPI, until the last begins to end it.
pub(crate) fn period(run: &Run, callers: &[Caller]) -> Range<f64> {
    let (first, last) = run.whole().span();
    let starts = callers.iter().filter(|own| own.part.calls.start > 0).map(|own| own.part.start);
    let ends = callers.iter().filter(|own| own.part.calls.end < own.calls).map(|own| own.part.end);
    let end = ends.reduce(f64::max).filter(|_| run.unfinished().is_empty()).unwrap_or(last);
    starts.reduce(f64::max).unwrap_or(first).min(end)..end
}
