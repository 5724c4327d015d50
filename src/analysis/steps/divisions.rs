//! The ways in which a thread's calls cut its time into steps.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashSet;
use itertools::{Either, Itertools};

use super::bursts::{Cycle, groupings};
use super::marks::{Visit, markers, marks, visits};
use super::{LEAST_STEPS, SLOW};
use crate::analysis::period::Part;
use crate::analysis::total::median;
use crate::model::{Role, Run, Sample, Span, ThreadState};
use crate::settle::Thread;

/// Of a step. Less work between two steps' calls makes no step slow, wherever it counts.
const NOTABLE_LEAD: f64 = 0.25;

pub(super) struct Division {
    /// When each step begins, and when the last ends.
    pub edges: Vec<f64>,
    /// The call that marks the first step. None where the input states the steps.
    pub first_mark: Option<usize>,
    /// A step has any number of the marking calls, which follow each other closely.
    pub is_by_bursts: bool,
}

/// The time in which steps are looked for, and its divisions, the likeliest first. `run` is a whole one.
/// `expected` is as for [`markers`].
pub(super) fn divisions(
    run: &Run,
    thread: &Thread,
    expected: Option<usize>,
) -> Option<(Span, impl Iterator<Item = Division>)> {
    let part = Part::of(run, thread);
    // The steps of a phase that is left and entered again would have the time between its parts.
    let span @ (start, end) =
        run.times_of(thread.container).clipped(part.start, part.end).exactly_one().ok()?;
    // Where the calls of a course fall is a matter of timing.
    if let Some(milestones) = thread.milestones {
        let edges = milestones.steps.iter().copied().filter(|time| (start..=end).contains(time)).collect();
        let stated = Division { edges, first_mark: None, is_by_bursts: false };
        return Some((span, Either::Left([stated].into_iter())));
    }
    let mut within = part.calls.filter(|&call| start <= thread.enter(call) && thread.leave(call) <= end);
    let first = within.next()?;
    // The last call of a killed job has no true end.
    let last = within.next_back()? - usize::from(!run.unfinished().is_empty());
    let part = Part { calls: first..last + 1, start, end, beyond: part.beyond };

    let visits = Rc::<[Visit]>::from(visits(thread));
    let markers = markers(thread, &visits, part.calls.clone(), expected);
    let pauses_tell = has_its_core(run, thread, span);
    let divide = move |marker| {
        let (part, visits) = (part.clone(), visits.clone());
        let ways = ways(thread, marks(&visits, marker), part.calls.clone());
        ways.filter(move |&(_, is_by_bursts)| pauses_tell || !is_by_bursts).filter_map(
            move |(marks, is_by_bursts)| {
                let edges = Loop::of(thread, &part, &visits, &marks)?.edges();
                Some(Division { edges, first_mark: Some(marks[0]), is_by_bursts })
            },
        )
    };
    Some((span, Either::Right(markers.into_iter().flat_map(divide))))
}

/// The turns that a thread gets on a shared core are bursts too.
fn has_its_core(run: &Run, thread: &Thread, (start, end): Span) -> bool {
    const MOST_QUEUED: f64 = 0.1;
    let is_queued = |own: &&Sample| own.state == ThreadState::Queued && (start..=end).contains(&own.time);
    let samples = &run.tables.samples;
    let own = &samples[samples.partition_point(|own| own.container < thread.container)..];
    let own = own.iter().take_while(|own| own.container == thread.container);
    own.filter(is_queued).map(|own| own.weight).sum::<f64>() <= MOST_QUEUED * (end - start)
}

/// Which of the marks among some calls may each stand for a step, the likeliest first, and whether that is by bursts.
fn ways(thread: &Thread, marks: Vec<usize>, calls: Range<usize>) -> impl Iterator<Item = (Vec<usize>, bool)> {
    /// Up to so many messages with a pause after them are rather a cell's faces than steps of which the last is slow.
    const MOST_FACES: usize = 6;
    /// With more calls between them, the marks are occasional ones, of which some stall.
    const MOST_CALLS_OF_TURN: usize = 8;
    let times = |marks: &[usize]| Vec::from_iter(marks.iter().map(|&call| thread.enter(call)));
    // A window may begin within a cycle, so those are counted from the start of the run.
    let is_inner_loop =
        |cycle: &Cycle| marks[cycle.calls - 1] - marks[0] <= MOST_CALLS_OF_TURN * (cycle.calls - 1);
    let cycle = Cycle::of(&times(&marks)).filter(is_inner_loop);
    let every =
        |size: usize| Vec::from_iter(marks.iter().copied().step_by(size).filter(|call| calls.contains(call)));
    let is_exchange =
        |size: usize| size <= MOST_FACES && !matches!(thread.role(marks[0]), Role::Collective(_));
    // As for a sum of each variable, between which and the next sums the program's steps lie.
    let is_aside =
        |size: usize| marks[size] - marks[size - 1] > marks[size - 1] - marks[0] + MOST_CALLS_OF_TURN;
    let sizes = match cycle {
        Some(Cycle { calls, is_burst: true }) if is_exchange(calls) || is_aside(calls) => vec![calls, 1],
        Some(cycle) => vec![1, cycle.calls],
        None => vec![1],
    };
    let (fixed, marks) = (Vec::from_iter(sizes.into_iter().map(|size| (every(size), false))), every(1));
    let by_bursts = std::iter::once_with(move || {
        let ways = groupings(&times(&marks));
        ways.map(move |firsts| (Vec::from_iter(firsts.into_iter().map(|first| marks[first])), true))
    });
    fixed.into_iter().chain(by_bursts.flatten())
}

struct Loop<'a> {
    thread: &'a Thread<'a>,
    part: &'a Part,
    visits: &'a [Visit],
    /// One call of each step.
    marks: &'a [usize],
    /// Those from the first to the last that are like the calls of its later steps.
    calls: Range<usize>,
    /// The usual work before a mark.
    lead: f64,
}

impl<'a> Loop<'a> {
    fn of(thread: &'a Thread, part: &'a Part, visits: &'a [Visit], marks: &'a [usize]) -> Option<Self> {
        marks.get(LEAST_STEPS - 1)?;
        let (first, last) = (marks[0], marks[marks.len() - 1]);
        let paths = HashSet::from_iter(visits[marks[marks.len() / 2]..last].iter().map(|visit| visit.path));
        let is_other = |&call: &usize| !paths.contains(&visits[call].path);
        let start = (0..first).rfind(is_other).map_or(0, |before| before + 1);
        let end = (last..part.calls.end).find(is_other).unwrap_or(part.calls.end);
        let lead = median(marks[1..].iter().map(|&call| thread.enter(call) - thread.leave(call - 1)));
        Some(Self { thread, part, visits, marks, calls: start..end, lead })
    }

    fn edges(&self) -> Vec<f64> {
        let Self { thread, marks, lead, .. } = *self;
        let period = median(marks.windows(2).map(|pair| thread.enter(pair[1]) - thread.enter(pair[0])));
        let openers = if lead < NOTABLE_LEAD * period {
            marks.iter().copied().chain([self.calls.end]).collect()
        } else if let Some(end) = self.end_of_trailing_work() {
            return marks.iter().map(|&call| thread.enter(call)).chain([end]).collect();
        } else {
            self.openers()
        };
        let mut edges =
            Vec::from_iter(openers.into_iter().map(|call| self.before(call).max(self.part.start)));
        // What leads up to the first mark may be the program's set-up.
        edges[0] = edges[0].max(thread.enter(marks[0]) - SLOW * lead);
        edges
    }

    /// When the work before a call begins.
    fn before(&self, call: usize) -> f64 {
        call.checked_sub(1).map_or(self.part.start, |before| self.thread.leave(before))
    }

    /// When the last step ends, if each step first communicates and then works. The first mark then has no work before
    /// it, and the last has some after it.
    fn end_of_trailing_work(&self) -> Option<f64> {
        let Self { thread, marks, lead, part, .. } = *self;
        let work_before = |call: usize| thread.enter(call) - self.before(call);
        let has_work = |call: usize| work_before(call) > lead / 2.0;
        if (self.calls.start..=marks[0]).any(has_work) {
            return None;
        }
        let (last, end) = (self.before(self.calls.end), self.calls.end);
        if (marks[marks.len() - 1] + 1..end).any(has_work) {
            return Some(last);
        }
        // What follows the last call may be the program's output.
        let next = if end < part.calls.end { thread.enter(end) } else { part.end };
        (next - last > lead / 2.0).then(|| next.min(last + SLOW * lead))
    }

    /// The first call of each step, and the first after the loop. That is its mark, unless occasional calls, as for a
    /// report in every tenth step, part the mark from the work that leads up to it. That work would make the step
    /// before seem twice as long.
    fn openers(&self) -> Vec<usize> {
        /// An occasional call comes in less than this share of the steps.
        const OCCASIONAL: f64 = 0.75;
        let Self { thread, visits, marks, lead, .. } = *self;
        let beyond = self.calls.end;
        let counts = visits[marks[0]..beyond].iter().map(|visit| visit.path).counts();
        // It ends at the mark before, whose path comes in every step.
        let occasional_before = |call: usize| {
            (marks[0]..call)
                .rev()
                .take_while(|&own| (counts[&visits[own].path] as f64) < OCCASIONAL * marks.len() as f64)
        };
        let mut openers = Vec::from_iter(marks.iter().copied().chain([beyond]));
        for (opener, &mark) in openers.iter_mut().zip(marks).skip(1) {
            let has_the_work = |&call: &usize| thread.enter(mark) - thread.leave(call - 1) > lead / 2.0;
            *opener = [mark].into_iter().chain(occasional_before(mark)).find(has_the_work).unwrap_or(mark);
        }
        if openers[..marks.len()] != *marks {
            openers[marks.len()] = occasional_before(beyond).last().unwrap_or(beyond);
        }
        openers
    }
}
