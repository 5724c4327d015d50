//! The ways in which a thread's calls cut its time into steps.

use foldhash::HashSet;
use itertools::Itertools;

use super::marks::{Visit, first_of_bursts, marks, visits};
use super::{LEAST_STEPS, SLOW};
use crate::analysis::period::Part;
use crate::analysis::total::median;
use crate::model::{Run, Span};
use crate::settle::Thread;

pub(super) struct Division {
    /// When each step begins, and when the last ends.
    pub edges: Vec<f64>,
    /// The call that marks the first step. None where the input states the steps.
    pub first_mark: Option<usize>,
    /// A step has several of the marking calls, which follow each other closely.
    pub is_by_bursts: bool,
}

/// The time in which steps are looked for, and its divisions, the likeliest first. `run` is a whole one.
/// `expected` is as for [`marks`].
pub(super) fn divisions(
    run: &Run,
    thread: &Thread,
    expected: Option<usize>,
) -> Option<(Span, Vec<Division>)> {
    let part = Part::of(run, thread);
    // The steps of a phase that is left and entered again would have the time between its parts.
    let span @ (start, end) =
        run.times_of(thread.container).clipped(part.start, part.end).exactly_one().ok()?;
    // Where the calls of a course fall is a matter of timing.
    if let Some(milestones) = thread.milestones {
        let edges = milestones.steps.iter().copied().filter(|time| (start..=end).contains(time)).collect();
        return Some((span, vec![Division { edges, first_mark: None, is_by_bursts: false }]));
    }
    let mut within = part.calls.filter(|&call| start <= thread.enter(call) && thread.leave(call) <= end);
    let first = within.next()?;
    // The last call of a killed job has no true end.
    let last = within.next_back()? - usize::from(!run.unfinished().is_empty());
    let part = Part { calls: first..last + 1, start, end, beyond: part.beyond };

    let visits = visits(thread);
    let marks = marks(thread, &visits, part.calls.clone(), expected)?;
    let divide = |(marks, is_by_bursts): (&[usize], bool)| {
        let edges = edges(thread, &part, &visits, marks)?;
        Some(Division { edges, first_mark: Some(marks[0]), is_by_bursts })
    };
    let bursts = first_of_bursts(thread, &marks);
    let ways = [(&marks[..], false), (&bursts[..], true)];
    Some((span, ways.into_iter().filter_map(divide).collect()))
}

/// `marks` has one call of each step.
fn edges(thread: &Thread, part: &Part, visits: &[Visit], marks: &[usize]) -> Option<Vec<f64>> {
    marks.get(LEAST_STEPS - 1)?;
    let (first, last, end) = (marks[0], marks[marks.len() - 1], part.calls.end);
    let in_loop = HashSet::from_iter(visits[marks[marks.len() / 2]..last].iter().map(|visit| visit.path));
    let beyond = (last..end).find(|&call| !in_loop.contains(&visits[call].path)).unwrap_or(end);
    let before =
        |call: usize| call.checked_sub(1).map_or(part.start, |before| thread.leave(before).max(part.start));
    let mut edges = Vec::from_iter(marks.iter().chain([&beyond]).map(|&call| before(call)));
    // What leads up to the first mark may be the program's set-up.
    let lead = median(marks[1..].iter().map(|&call| thread.enter(call) - before(call)));
    edges[0] = edges[0].max(thread.enter(first) - SLOW * lead);
    Some(edges)
}
