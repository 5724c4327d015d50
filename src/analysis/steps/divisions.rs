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
    let lead = median(marks[1..].iter().map(|&call| thread.enter(call) - before(call)));
    let openers = openers(thread, visits, marks, beyond, lead);
    let mut edges = Vec::from_iter(openers.into_iter().map(before));
    // What leads up to the first mark may be the program's set-up.
    edges[0] = edges[0].max(thread.enter(first) - SLOW * lead);
    Some(edges)
}

/// The first call of each step, and `beyond`. That is its mark, unless occasional calls, as for a report in every tenth
/// step, part the mark from the work that leads up to it. That work usually takes `lead`, and would make the step
/// before seem twice as long.
fn openers(thread: &Thread, visits: &[Visit], marks: &[usize], beyond: usize, lead: f64) -> Vec<usize> {
    /// Of a step. A shorter lead makes no step slow, wherever it counts.
    const NOTABLE_LEAD: f64 = 0.25;
    /// An occasional call comes in less than this share of the steps.
    const OCCASIONAL: f64 = 0.75;
    let mut openers = Vec::from_iter(marks.iter().copied().chain([beyond]));
    let period = median(marks.windows(2).map(|pair| thread.enter(pair[1]) - thread.enter(pair[0])));
    if lead < NOTABLE_LEAD * period {
        return openers;
    }
    let counts = visits[marks[0]..beyond].iter().map(|visit| visit.path).counts();
    // It ends at the mark before, whose path comes in every step.
    let occasional_before = |call: usize| {
        (marks[0]..call)
            .rev()
            .take_while(|&own| (counts[&visits[own].path] as f64) < OCCASIONAL * marks.len() as f64)
    };
    for (opener, &mark) in openers.iter_mut().zip(marks).skip(1) {
        let has_the_work = |&call: &usize| thread.enter(mark) - thread.leave(call - 1) > lead / 2.0;
        *opener = [mark].into_iter().chain(occasional_before(mark)).find(has_the_work).unwrap_or(mark);
    }
    if openers[..marks.len()] != *marks {
        openers[marks.len()] = occasional_before(beyond).last().unwrap_or(beyond);
    }
    openers
}
