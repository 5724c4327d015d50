//! The stacks of some samples as a tree of bounded size, with their times.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use foldhash::HashMap;
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;

use crate::analysis::sample_sums::stacks::{answerable, inclusive};
use crate::analysis::sample_sums::{SampleSums, Times};
use crate::model::{Catalog, ContainerId, NameId, Owner, Sample, Span, StackId, Stacks, ThreadState};

/// The first frames of every tree stand for time that is no function's.
const IDLE: usize = 0;
const QUEUED: usize = 1;
const WITHOUT_STACK: usize = 2;

/// A function on one path, at one of its lines.
#[derive(Serialize)]
struct Frame(
    /// The caller's index, which is an earlier one.
    Option<usize>,
    /// The indices of the name and of the file.
    usize,
    Option<usize>,
    /// The line, or 0.
    u32,
    /// The owner, unless the thread was not at work.
    Option<&'static str>,
    /// The frame that answers for it: itself, or the program's that called a system library.
    usize,
);

#[derive(Serialize)]
pub(crate) struct StackTree {
    names: IndexSet<String>,
    frames: Vec<Frame>,
    /// The frame that each stack counts as.
    #[serde(skip)]
    places: Vec<usize>,
}

/// A time, the part of it off the processor, the number of its samples, and its variance.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Spent(pub f64, pub f64, pub u64, pub f64);

impl Spent {
    fn active(times: &Times) -> Self {
        Self(times.active(), times.get(ThreadState::Blocked), times.samples, times.variance())
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1 + other.1, self.2 + other.2, self.3 + other.3);
    }
}

/// A thread's samples, each with the part of its weight between two times.
pub(crate) fn within(
    samples: &[Sample],
    thread: ContainerId,
    (from, to): Span,
) -> impl Iterator<Item = Sample> {
    let first = samples.partition_point(|own| (own.container, own.time) <= (thread, from));
    let end = samples.partition_point(|own| own.container <= thread);
    samples[first.min(end)..end].iter().filter_map(move |sample| sample.within(from, to))
}

impl StackTree {
    /// Of so many of the widest stacks. The others count as one callee of their nearest caller among those.
    pub fn of(catalog: &Catalog, by_stack: &[Times], most: usize) -> Self {
        let stacks = &catalog.stacks;
        let (totals, answerable) = (inclusive(stacks, by_stack.to_vec()), answerable(stacks));
        let sampled = Vec::from_iter(stacks.ids().filter(|stack| totals[stack.index()].samples > 0));
        let mut widest = sampled.clone();
        // The sort is stable, so a caller stays before a callee of the same time.
        widest.sort_by(|a, b| totals[b.index()].active().total_cmp(&totals[a.index()].active()));
        let kept = foldhash::HashSet::from_iter(widest.into_iter().take(most));

        let mut tree =
            Self { names: IndexSet::new(), frames: Vec::new(), places: vec![WITHOUT_STACK; stacks.len()] };
        tree.add_plain(None, "[idle]", None);
        tree.add_plain(None, "[waiting for a core]", None);
        tree.add_plain(None, "[no stack]", Some(Owner::System.name()));
        let mut pruned = HashMap::<Option<usize>, usize>::default();
        for stack in sampled {
            let (own, place) = (&stacks[stack], tree.frames.len());
            let caller = (own.caller != StackId::EMPTY).then(|| tree.places[own.caller.index()]);
            if kept.contains(&stack) {
                tree.places[stack.index()] = place;
                let mut name = |id: NameId| tree.names.insert_full(catalog.names.text(id).into()).0;
                let (function, file) =
                    (name(own.function), own.location.is_known().then(|| name(own.location.file)));
                let answering = tree.places[answerable[stack.index()].index()];
                tree.frames.push(Frame(
                    caller,
                    function,
                    file,
                    own.location.line,
                    Some(own.owner.name()),
                    answering,
                ));
            } else {
                let is_outermost = caller.is_none() || kept.contains(&own.caller);
                let rest = || tree.add_plain(caller, "[rare callees]", Some("mixed"));
                let place =
                    if is_outermost { Some(*pruned.entry(caller).or_insert_with(rest)) } else { caller };
                tree.places[stack.index()] = place.unwrap_or(WITHOUT_STACK);
            }
        }
        tree
    }

    fn add_plain(&mut self, caller: Option<usize>, name: &str, owner: Option<&'static str>) -> usize {
        let (place, name) = (self.frames.len(), self.names.insert_full(name.into()).0);
        self.frames.push(Frame(caller, name, None, 0, owner, place));
        place
    }

    /// The frames that have a part in the times of a stack, each with that part.
    fn parts(&self, stack: StackId, times: &Times) -> impl Iterator<Item = (usize, Spent)> + use<> {
        let inactive = |state| Spent(times.get(state), 0.0, 0, 0.0);
        let parts = [
            (self.places[stack.index()], Spent::active(times)),
            (IDLE, inactive(ThreadState::Idle)),
            (QUEUED, inactive(ThreadState::Queued)),
        ];
        parts.into_iter().filter(|(_, spent)| spent.0 > 0.0)
    }

    /// What each frame has as the innermost.
    pub fn times(&self, by_stack: &[Times]) -> Vec<Spent> {
        let mut all = vec![Spent::default(); self.frames.len()];
        let parts = (0..).map(StackId).zip(by_stack).flat_map(|(stack, times)| self.parts(stack, times));
        parts.for_each(|(frame, spent)| all[frame] += spent);
        all
    }

    /// For each thread, what each frame has from one of so many equal steps of a span to another, both included.
    pub fn in_steps(&self, samples: &[Sample], (start, end): Span, steps: u32) -> Vec<(u32, SpentInSteps)> {
        let step_of = |time: f64| (((time - start) / (end - start) * f64::from(steps)) as u32).min(steps - 1);
        let of_thread = |samples: &[Sample]| {
            let mut sums = SpentInSteps::new();
            for sample in samples {
                let (first, last) = (step_of(sample.time - sample.weight), step_of(sample.time));
                for (frame, spent) in self.parts(sample.stack, &Times::of(sample)) {
                    *sums.entry((first, last, frame)).or_default() += spent;
                }
            }
            (samples[0].container.0, sums)
        };
        samples.par_chunk_by(|a, b| a.container == b.container).map(of_thread).collect()
    }
}

/// By first step, last step and frame.
pub(crate) type SpentInSteps = BTreeMap<(u32, u32, usize), Spent>;

/// The lines of a function that samples show, by file.
pub(crate) fn lines(stacks: &Stacks, function: NameId) -> BTreeMap<NameId, BTreeSet<u32>> {
    let mut files = BTreeMap::<_, BTreeSet<u32>>::new();
    for frame in stacks.ids().map(|stack| &stacks[stack]) {
        if frame.function == function && frame.location.line > 0 {
            files.entry(frame.location.file).or_default().insert(frame.location.line);
        }
    }
    files
}

/// Each thread's own time in a function.
pub(crate) fn by_thread(stacks: &Stacks, spent: &SampleSums, function: NameId) -> Vec<(u32, Spent)> {
    let (answerable, mut threads) = (answerable(stacks), BTreeMap::<ContainerId, Times>::new());
    for (thread, stack, times) in spent.iter().filter(|&(_, stack, _)| stack != StackId::EMPTY) {
        if [stack, answerable[stack.index()]].iter().any(|&own| stacks[own].function == function) {
            *threads.entry(thread).or_default() += times;
        }
    }
    threads.into_iter().map(|(thread, own)| (thread.0, Spent::active(&own))).collect()
}
