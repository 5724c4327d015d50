//! The main loop and its steps, from the MPI calls of one thread.

pub(crate) mod map;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::period::{Caller, Part, callers};
use super::places::CallSite;
use crate::analysis::total::median;
use crate::model::{CallId, CallTree, ContainerId, PathId, Quirk, Run, pytorch};
use crate::settle::{Calls, Thread};

const LEAST_STEPS: usize = 8;
/// The loop has this share of the time between `MPI_Init` and `MPI_Finalize`.
const LEAST_OF_RUN: f64 = 0.5;
/// A regular step lies within this factor of the usual time around it.
const REGULAR: f64 = 1.5;
/// Such steps have this share of all steps, and this share of their time.
const LEAST_REGULAR: (f64, f64) = (0.65, 0.05);
/// A slow step takes this many times the usual time around it.
const SLOW: f64 = 1.5;
/// The usual time is followed through so many parts of the loop.
const PARTS: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Steps {
    pub rank: Option<u32>,
    /// The call that each step makes once.
    #[serde(flatten)]
    pub site: CallSite,
    pub count: usize,
    /// The median time of a step.
    pub usual: f64,
    /// That in each tenth of the loop, or in fewer parts of a short one.
    pub course: Vec<f64>,
    /// The time of the run or the window before the first step, and after the last.
    pub start_up: f64,
    pub shut_down: f64,
    /// The worst first.
    pub slow: Vec<SlowStep>,
    pub rhythm: Option<Rhythm>,
    /// When each step begins, and when the last ends.
    #[serde(skip)]
    pub edges: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SlowStep {
    /// From 1.
    pub step: usize,
    pub start: f64,
    pub time: f64,
    pub time_lost: f64,
}

/// Slow steps that come at equal distances.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Rhythm {
    pub every: usize,
    pub first: usize,
    pub count: usize,
    /// The median of what each loses.
    pub extra: f64,
    pub time_lost: f64,
}

/// One MPI call, with the number of functions that have stayed on the stack since the call before.
#[derive(Clone, Copy)]
struct Visit {
    path: PathId,
    kept: u32,
}

/// The calls of a path that come from at least this far out. That leaves out the repeats of an inner loop.
type Marker = (PathId, u32);

fn visits(thread: &Thread) -> Vec<Visit> {
    let (states, tree) = (thread.states, CallTree::of(std::slice::from_ref(thread.states)));
    let mut paths = vec![PathId::ROOT; states.len()];
    tree.calls(states, |call| paths[call.row] = call.path);
    let visit = |(previous, row): (usize, usize)| {
        let kept = states.depth[(previous + 1).min(row)..=row].iter().copied().min().unwrap_or(0);
        let is_repeat = paths[previous] == paths[row] && previous != row && kept == states.depth[row];
        Visit { path: paths[row], kept: kept + u32::from(is_repeat) }
    };
    let rows = thread.rows.iter().map(|&row| row as usize);
    rows.clone().take(1).chain(rows).tuple_windows().map(visit).collect()
}

/// Most of the time lies before or in calls that each come once in a step, and so equally often. Returns one of those.
fn marker(thread: &Thread, visits: &[Visit], calls: Range<usize>) -> Option<Marker> {
    let mut seen = BTreeMap::<Marker, (usize, f64, usize)>::new();
    // How often a poll is recorded is chance.
    for call in calls.filter(|&call| thread.function(call).quirk != Quirk::Polls) {
        let (count, time, _) = seen.entry((visits[call].path, visits[call].kept)).or_insert((0, 0.0, call));
        *count += 1;
        *time += thread.leave(call)
            - call.checked_sub(1).map_or(thread.enter(call), |before| thread.leave(before));
    }
    // By count: the time of its markers, and the one that comes first.
    let (mut groups, mut outer) = (BTreeMap::<usize, (f64, usize, Marker)>::new(), HashMap::default());
    for (marker, (count, time, first)) in seen {
        let (all, earliest) = outer.entry(marker.0).or_insert((0, first));
        (*all, *earliest) = (*all + count, first.min(*earliest));
        let group = groups.entry(*all).or_insert((0.0, *earliest, marker));
        *group = if *earliest < group.1 {
            (group.0 + time, *earliest, marker)
        } else {
            (group.0 + time, group.1, group.2)
        };
    }
    let (_, &(_, _, marker)) = groups.range(LEAST_STEPS..).max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    Some(marker)
}

/// Where stacks do not show an inner loop, times do: its calls follow each other closely.
fn first_of_bursts(thread: &Thread, marks: &[usize]) -> Vec<usize> {
    /// Of the distance that half of the time passes in.
    const CLOSE: f64 = 0.25;
    let distances =
        Vec::from_iter(marks.windows(2).map(|pair| thread.enter(pair[1]) - thread.enter(pair[0])));
    let mut rest = distances.iter().sum::<f64>() / 2.0;
    let typical = distances.iter().copied().sorted_by(f64::total_cmp).find(|distance| {
        rest -= distance;
        rest <= 0.0
    });
    let later = marks[1..].iter().zip(&distances).filter(|&(_, &distance)| Some(distance / CLOSE) >= typical);
    marks[..1].iter().chain(later.map(|(mark, _)| mark)).copied().collect()
}

impl Steps {
    pub fn of(run: &Run) -> Option<Self> {
        Self::pacers(&callers(run)).into_iter().find_map(|thread| Self::of_container(run, thread))
    }

    /// The threads to try: that of the busiest rank, which sets the pace whether it is chosen or not, and the first.
    pub fn pacers(callers: &[Caller]) -> Vec<ContainerId> {
        let mut mains = callers.iter().filter(|own| own.is_main);
        let busiest = mains.clone().rev().max_by(|a, b| a.work.total_cmp(&b.work));
        busiest.into_iter().chain(mains.next()).map(|own| own.container).dedup().collect()
    }

    /// None also if the run has only other ranks.
    pub fn of_container(run: &Run, container: ContainerId) -> Option<Self> {
        let (run, calls) = (run.whole(), &Calls::of(run.whole()));
        let index = calls.thread_of(container);
        let thread = calls.threads.get(index).filter(|_| !run.time_unit().is_logical())?;
        let mut part = Part::of(run, thread);
        // The steps of a phase that is left and entered again would have the time between its parts.
        (part.start, part.end) =
            run.times_of(thread.container).clipped(part.start, part.end).exactly_one().ok()?;
        // Where the calls of a course fall is a matter of timing.
        if let Some(milestones) = thread.milestones {
            let edges =
                milestones.steps.iter().copied().filter(|time| (part.start..=part.end).contains(time));
            let site = CallSite { call: pytorch::ANY_STEP.into(), at: Default::default() };
            return Self::of_edges(run, thread, &part, site, edges.collect());
        }
        let visits = visits(thread);
        let mut within = part
            .calls
            .clone()
            .filter(|&call| part.start <= thread.enter(call) && thread.leave(call) <= part.end);
        let first = within.next()?;
        part.calls = first..within.next_back()? + 1;
        // The last call of a killed job has no true end.
        part.calls.end -= usize::from(!run.unfinished().is_empty() && !part.calls.is_empty());
        let (path, kept) = marker(thread, &visits, part.calls.clone())?;
        let marks = Vec::from_iter(
            part.calls.clone().filter(|&call| visits[call].path == path && visits[call].kept <= kept),
        );
        let between = |marks: &[usize]| Self::between(run, calls, index, &part, &visits, marks);
        // Any irregular calls have bursts of about equal length.
        let is_even = |steps: &Self| {
            steps.course.iter().all(|time| (1.0 / REGULAR..REGULAR).contains(&(time / steps.usual)))
        };
        between(&marks).or_else(|| between(&first_of_bursts(thread, &marks)).filter(is_even))
    }

    /// `marks` has one call of each step.
    fn between(
        run: &Run,
        calls: &Calls,
        index: usize,
        part: &Part,
        visits: &[Visit],
        marks: &[usize],
    ) -> Option<Self> {
        let (thread, &Part { calls: ref own, start, .. }) = (&calls.threads[index], part);
        marks.get(LEAST_STEPS - 1)?;
        let (first, last) = (marks[0], marks[marks.len() - 1]);
        let in_loop = HashSet::from_iter(visits[marks[marks.len() / 2]..last].iter().map(|visit| visit.path));
        let beyond = (last..own.end).find(|&call| !in_loop.contains(&visits[call].path)).unwrap_or(own.end);
        let before =
            |call: usize| call.checked_sub(1).map_or(start, |before| thread.leave(before).max(start));
        let mut edges = Vec::from_iter(marks.iter().chain([&beyond]).map(|&call| before(call)));
        // What leads up to the first mark may be the program's set-up.
        let lead = median(marks[1..].iter().map(|&call| thread.enter(call) - before(call)));
        edges[0] = edges[0].max(thread.enter(first) - SLOW * lead);

        let site =
            CallSite::of(CallId { thread: index as u32, number: first as u32 }, calls, &run.catalog.names);
        Self::of_edges(run, thread, part, site, edges)
    }

    fn of_edges(run: &Run, thread: &Thread, part: &Part, site: CallSite, edges: Vec<f64>) -> Option<Self> {
        edges.get(LEAST_STEPS)?;
        let times = Vec::from_iter(edges.windows(2).map(|pair| pair[1] - pair[0]));
        let parts = (times.len() / (LEAST_STEPS / 2)).min(PARTS);
        let part_of = |step: usize| step * parts / times.len();
        let course = Vec::from_iter(
            times
                .iter()
                .enumerate()
                .chunk_by(|&(step, _)| part_of(step))
                .into_iter()
                .map(|(_, own)| median(own.map(|(_, &time)| time))),
        );
        let factor = |step: usize| times[step] / course[part_of(step)];
        let regular = (0..times.len()).filter(|&step| (1.0 / REGULAR..REGULAR).contains(&factor(step)));
        let (length, regular) =
            (edges[times.len()] - edges[0], Vec::from_iter(regular.map(|step| times[step])));
        let is_regular = regular.len() as f64 >= LEAST_REGULAR.0 * times.len() as f64
            && regular.iter().sum::<f64>() >= LEAST_REGULAR.1 * length;
        if length < LEAST_OF_RUN * (part.end - part.start) || !is_regular {
            return None;
        }
        let describe = |step: usize| SlowStep {
            step: step + 1,
            start: edges[step],
            time: times[step],
            time_lost: times[step] - course[part_of(step)],
        };
        let slow = (0..times.len()).filter(|&step| factor(step) > SLOW).map(describe);
        let slow = Vec::from_iter(slow.sorted_by(|a, b| b.time_lost.total_cmp(&a.time_lost)));
        Some(Self {
            rank: run.catalog[thread.container].rank,
            site,
            count: times.len(),
            usual: median(times.iter().copied()),
            start_up: edges[0] - run.span().0.max(run.window().0),
            shut_down: run.span().1.min(run.window().1) - edges[times.len()],
            rhythm: rhythm(&slow, times.len()),
            course,
            slow,
            edges,
        })
    }

    pub fn time_lost(&self) -> f64 {
        self.slow.iter().fold(0.0, |sum, step| sum + step.time_lost)
    }

    /// Whether a stretch of time lies mostly in a step of the rhythm.
    pub fn is_on_beat(&self, start: f64, length: f64) -> bool {
        let step = self.edges.partition_point(|&edge| edge <= start + length / 2.0);
        self.rhythm.is_some_and(|rhythm| {
            (1..=self.count).contains(&step) && step % rhythm.every == rhythm.first % rhythm.every
        })
    }

    /// The times of the steps on the beat, and those of the steps just before or after them.
    pub fn beats(&self) -> [Vec<Range<f64>>; 2] {
        let beats = self.rhythm.into_iter().flat_map(|own| (own.first - 1..self.count).step_by(own.every));
        let time = |step: usize| self.edges[step]..self.edges[step + 1];
        [
            beats.clone().map(time).collect(),
            beats.map(|step| time(step.checked_sub(1).unwrap_or(1))).collect(),
        ]
    }

    /// What the steps lose by growing, if they grow steadily or stay slow from some step on.
    pub fn drift(&self) -> Option<f64> {
        /// The last part is slower than the first by this factor, and this share of the parts slower than the one before.
        const STEADY: (f64, f64) = (1.25, 0.85);
        let (first, last) = (self.course[0], self.course[self.course.len() - 1]);
        let rises = self.course.windows(2).filter(|pair| pair[1] > pair[0]).count();
        let is_steady = self.course.len() >= PARTS / 2
            && last > STEADY.0 * first
            && rises as f64 >= STEADY.1 * (self.course.len() - 1) as f64;
        let (early, late) = (self.course.iter().take(2), self.course.iter().rev().take(2));
        let has_jumped = self.course.len() >= PARTS / 2
            && early.cartesian_product(late).all(|(early, late)| *late > SLOW * early);
        (is_steady || has_jumped)
            .then(|| (self.course.iter().sum::<f64>() / self.course.len() as f64 - first) * self.count as f64)
    }

    /// The times of the last and the first part of the loop, which have equally many steps.
    pub fn ends(&self) -> [Vec<Range<f64>>; 2] {
        let steps = self.count / self.course.len();
        [self.count - steps, 0]
            .map(|first| std::iter::once(self.edges[first]..self.edges[first + steps]).collect())
    }
}

/// The one that loses most. `slow` has the worst first.
fn rhythm(slow: &[SlowStep], steps: usize) -> Option<Rhythm> {
    /// Two distances that agree may be chance.
    const LEAST_BEATS: usize = 4;
    /// Of the steps on the beat, so many are slow; and that is so many times the share of slow steps off the beat.
    const SURE: (f64, f64) = (0.8, 3.0);
    let beat = |(every, offset): (usize, usize)| {
        let on_beat = Vec::from_iter(slow.iter().filter(|own| own.step % every == offset));
        let beats = (steps + every - (offset + every - 1) % every - 1) / every;
        let by_chance = (slow.len() - on_beat.len()) as f64 / (steps - beats) as f64;
        let share = on_beat.len() as f64 / beats as f64;
        (on_beat.len() >= LEAST_BEATS && share >= SURE.0 && share >= SURE.1 * by_chance).then(|| Rhythm {
            every,
            first: on_beat.iter().map(|own| own.step).min().unwrap_or(offset),
            count: on_beat.len(),
            extra: median(on_beat.iter().map(|own| own.time_lost)),
            time_lost: on_beat.iter().map(|own| own.time_lost).sum(),
        })
    };
    // Noise adds slow steps, mostly smaller ones. So the commonest distance is tried among ever more of the worst.
    let counts = std::iter::successors(Some(LEAST_BEATS), |&count| (count < slow.len()).then_some(2 * count));
    let guesses = counts.filter_map(|count| {
        let numbers = slow.iter().take(count).map(|own| own.step).sorted();
        let distances = numbers
            .tuple_windows()
            .map(|(from, to)| (to - from, from % (to - from)))
            .filter(|&(every, _)| every > 1);
        distances
            .counts()
            .into_iter()
            .max_by_key(|&(guess, count)| (count, std::cmp::Reverse(guess)))
            .map(|(guess, _)| guess)
    });
    guesses.unique().filter_map(beat).max_by(|a, b| a.time_lost.total_cmp(&b.time_lost))
}
