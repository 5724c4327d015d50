//! The part of a run that is the program's own: after `MPI_Init`, and before `MPI_Finalize`.

use std::ops::Range;

use crate::model::{Pattern, Role, Run};
use crate::settle::{Calls, Thread};

/// A thread's calls in that part, and the time around them.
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

/// From when all ranks have started MPI, until the last begins to end it.
pub(crate) fn period(run: &Run) -> Range<f64> {
    let (run, (first, last)) = (run.whole(), run.whole().span());
    let parts = Vec::from_iter(
        Calls::of(run).threads.iter().map(|thread| (Part::of(run, thread), thread.rows.len())),
    );
    let starts = parts.iter().filter(|(part, _)| part.calls.start > 0).map(|(part, _)| part.start);
    let ends = parts.iter().filter(|(part, calls)| part.calls.end < *calls).map(|(part, _)| part.end);
    let end = ends.reduce(f64::max).filter(|_| run.unfinished().is_empty()).unwrap_or(last);
    starts.reduce(f64::max).unwrap_or(first).min(end)..end
}
