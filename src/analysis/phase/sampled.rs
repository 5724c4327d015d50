//! Finds a function's computation in the gaps between MPI calls, by the samples that show it.
//!
//! A long gap is parted by its own samples. Short gaps have too few, so those between the same two call paths
//! pool theirs, and each gives the function the same share.

use std::sync::Arc;

use foldhash::HashMap;

use crate::analysis::frames::own_paths_of_rows;
use crate::model::{
    ContainerId, NameId, PathId, Run, Sample, Span, Spans, StackId, ThreadState, sampling_period,
};
use crate::settle::Calls;

/// A gap is long from so many times the usual weight of a sample.
const LONG_GAP: f64 = 3.0;

/// Where a run shows one function.
pub(super) struct Sightings {
    /// For each container, the function's states.
    pub calls: Vec<Arc<Spans>>,
    /// For each stack, whether the function is on it.
    is_on_stack: Vec<bool>,
    /// For each container, whether any of its samples has the function.
    is_sampled: Vec<bool>,
}

struct Gap<'a> {
    start: f64,
    end: f64,
    /// The paths of the calls before and after it.
    between: [PathId; 2],
    /// Whether those calls are the function's.
    adjoins: [bool; 2],
    samples: &'a [Sample],
}

impl Sightings {
    pub fn new(run: &Run, function: NameId, calls: Vec<Arc<Spans>>) -> Self {
        let (stacks, mut is_on_stack) = (&run.catalog.stacks, vec![false]);
        for frame in stacks.ids().map(|stack| &stacks[stack]) {
            is_on_stack.push(frame.function == function || is_on_stack[frame.caller.index()]);
        }
        let mut is_sampled = vec![false; calls.len()];
        for sample in &run.tables.samples {
            is_sampled[sample.container.index()] |= is_on_stack[sample.stack.index()];
        }
        Self { calls, is_on_stack, is_sampled }
    }

    /// A stack tells more than spans that were estimated from it. They decide only for a thread that merely
    /// follows its rank, and for a stack that may be stale.
    pub fn holds(&self, sample: &Sample, spans: &Spans) -> bool {
        let (calls, index) = (&self.calls[sample.container.index()], sample.container.index());
        if sample.state == ThreadState::Queued {
            return spans.around(sample.time).is_some();
        }
        let follows = calls.is_empty() && !self.is_sampled[index];
        self.shows(sample.stack) || (if follows { spans } else { calls }).around(sample.time).is_some()
    }

    pub fn shows(&self, stack: StackId) -> bool {
        self.is_on_stack[stack.index()]
    }

    /// A container's states of the function, and its computation in the function outside them.
    pub fn spans(&self, run: &Run, calls: &Calls, container: ContainerId) -> Spans {
        let known = &self.calls[container.index()];
        if !self.is_sampled[container.index()] {
            return Spans::clone(known);
        }
        let all = &run.tables.samples;
        let samples = &all[all.partition_point(|sample| sample.container < container)..];
        let samples = &samples[..samples.partition_point(|sample| sample.container == container)];
        // A thread that waits for a core shows where it was last seen, which may be before the gap.
        let is_fresh = |sample: &&Sample| {
            sample.state != ThreadState::Queued && !run.catalog.stacks.is_in_mpi(sample.stack)
        };
        let (period, fresh) =
            (sampling_period(samples), Vec::from_iter(samples.iter().filter(is_fresh).copied()));
        let gaps = gaps(run, calls, container, known, &fresh);
        let (long, short): (Vec<_>, Vec<_>) =
            gaps.iter().partition(|gap| gap.end - gap.start >= LONG_GAP * period && !gap.samples.is_empty());
        let mut pools = HashMap::<[PathId; 2], Pool>::default();
        for gap in &short {
            for sample in gap.samples {
                pools.entry(gap.between).or_default().add(gap, sample, self.shows(sample.stack));
            }
        }
        let pooled =
            short.into_iter().filter_map(|gap| Some(pools.get(&gap.between)?.parts_of(gap))).flatten();
        let found = long.into_iter().flat_map(|gap| self.parts_of(gap, period)).chain(pooled);
        found.filter(|(start, end)| start < end).chain(known.list().iter().copied()).collect()
    }

    /// Each sample stands for the time since the one before. All are moved up to the gap's end, or the
    /// function that comes last would get too much, and the first too little.
    fn parts_of(&self, gap: &Gap, period: f64) -> impl Iterator<Item = Span> {
        let last = gap.samples.len() - 1;
        let shift = (gap.end - gap.samples[last].time).min(period);
        let end = move |index: usize| if index == last { gap.end } else { gap.samples[index].time + shift };
        let shown = (0..=last).filter(|&index| self.shows(gap.samples[index].stack));
        shown.map(move |index| (index.checked_sub(1).map_or(gap.start, end), end(index)))
    }
}

/// From what length a gap is parted by its own samples.
pub(super) fn long_gap(samples: &[Sample]) -> f64 {
    LONG_GAP * sampling_period(samples)
}

/// The times before, between and after a container's MPI calls, but those within the function's states.
fn gaps<'a>(
    run: &Run,
    calls: &Calls,
    container: ContainerId,
    known: &Spans,
    mut samples: &'a [Sample],
) -> Vec<Gap<'a>> {
    let (birth, death) = (run.catalog[container].start, run.catalog[container].end);
    let mut borders = vec![(birth, birth, PathId::ROOT)];
    if let Some(thread) = calls.threads.get(calls.thread_of(container)) {
        let paths = own_paths_of_rows(thread.states);
        let rows = thread.rows.iter().enumerate();
        borders
            .extend(rows.map(|(call, &row)| (thread.enter(call), thread.leave(call), paths[row as usize])));
    }
    borders.push((death, death, PathId::ROOT));
    let gap = |pair: &[(f64, f64, PathId)]| {
        let ((_, start, before), (end, _, after)) = (pair[0], pair[1]);
        samples = &samples[samples.iter().take_while(|sample| sample.time <= start).count()..];
        let within = &samples[..samples.iter().take_while(|sample| sample.time <= end).count()];
        let adjoins = [start, end].map(|edge| known.around(edge).is_some());
        let is_open = known.time_within(start, end) < end - start;
        is_open.then_some(Gap { start, end, between: [before, after], adjoins, samples: within })
    };
    borders.windows(2).filter_map(gap).collect()
}

/// The samples of all short gaps between two call paths.
#[derive(Default)]
struct Pool {
    inside: Mass,
    outside: Mass,
}

#[derive(Default)]
struct Mass {
    weight: f64,
    /// The sum of the weights, each times its place in its gap, from 0 to 1.
    moment: f64,
}

impl Mass {
    fn centre(&self) -> f64 {
        if self.weight > 0.0 { self.moment / self.weight } else { 0.5 }
    }
}

impl Pool {
    fn add(&mut self, gap: &Gap, sample: &Sample, is_inside: bool) {
        let mass = if is_inside { &mut self.inside } else { &mut self.outside };
        mass.weight += sample.weight;
        mass.moment += sample.weight * (sample.time - gap.start) / (gap.end - gap.start);
    }

    /// The function's share lies next to its calls, or else where its samples do.
    fn parts_of(&self, gap: &Gap) -> [Span; 2] {
        let share = self.inside.weight / (self.inside.weight + self.outside.weight);
        let around = |mass: &Mass, size: f64| {
            let from = (mass.centre() - size / 2.0).min(1.0 - size).max(0.0);
            (from, from + size)
        };
        let nothing = (0.0, 0.0);
        let parts = match gap.adjoins {
            _ if share >= 1.0 => [(0.0, 1.0), nothing],
            [true, false] => [(0.0, share), nothing],
            [false, true] => [(1.0 - share, 1.0), nothing],
            [false, false] => [around(&self.inside, share), nothing],
            [true, true] => {
                let (from, to) = around(&self.outside, 1.0 - share);
                [(0.0, from), (to, 1.0)]
            }
        };
        // An edge must be exactly that of the call beside it.
        let time =
            |place: f64| if place >= 1.0 { gap.end } else { gap.start + place * (gap.end - gap.start) };
        parts.map(|(from, to)| (time(from), time(to)))
    }
}
