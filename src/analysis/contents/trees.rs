//! The merged stacks of some samples, from the top and from the bottom, and their time by line and along a thread.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::HashMap;
use serde::Serialize;

use crate::analysis::sample_sums::stacks::{answerable, inclusive, outermost};
use crate::analysis::sample_sums::{SampleSums, Times};
use crate::analysis::total::Total;
use crate::model::{
    Catalog, ContainerId, Location, NameId, Sample, StackFrame, StackId, Stacks, ThreadState,
};

/// A function on one path of a tree.
#[derive(Serialize)]
pub(crate) struct Node {
    /// An earlier node's index.
    pub parent: Option<usize>,
    pub name: String,
    pub owner: &'static str,
    /// The time of all stacks that have this path.
    pub total: f64,
    /// That of the stacks which end with it. What the children lack of the rest was left out.
    #[serde(rename = "self")]
    pub self_time: f64,
    pub blocked: f64,
    pub samples: u64,
}

impl Node {
    fn of(catalog: &Catalog, parent: Option<usize>, frame: &StackFrame, total: Times, ending: Times) -> Self {
        Self {
            parent,
            name: catalog.names.text(frame.function).into(),
            owner: frame.owner.name(),
            total: total.active(),
            self_time: ending.active(),
            blocked: total.get(ThreadState::Blocked),
            samples: total.samples,
        }
    }
}

/// Stacks that differ only in their lines, as one.
pub(crate) struct Merged {
    stacks: Stacks,
    times: Vec<Times>,
}

/// A thread's samples, each with the part of its weight between two times.
pub(crate) fn within(
    samples: &[Sample],
    thread: ContainerId,
    (from, to): (f64, f64),
) -> impl Iterator<Item = Sample> {
    let first = samples.partition_point(|own| (own.container, own.time) <= (thread, from));
    let end = samples.partition_point(|own| own.container <= thread);
    samples[first.min(end)..end].iter().filter_map(move |sample| sample.within(from, to))
}

impl Merged {
    pub fn of(stacks: &Stacks, spent: &SampleSums) -> Self {
        let (mut merged, mut ids) = (Stacks::default(), vec![StackId::EMPTY]);
        for frame in stacks.ids().map(|stack| stacks[stack]) {
            ids.push(merged.intern(StackFrame {
                caller: ids[frame.caller.index()],
                location: Location::default(),
                ..frame
            }));
        }
        let mut times = vec![Times::default(); merged.len()];
        spent.iter().for_each(|(_, stack, own)| times[ids[stack.index()].index()] += own);
        Self { stacks: merged, times }
    }

    /// The widest nodes. The children of a node are its callees.
    pub fn top_down(&self, catalog: &Catalog, most: usize) -> Vec<Node> {
        let totals = inclusive(&self.stacks, self.times.clone());
        let mut widest = Vec::from_iter(self.stacks.ids().filter(|stack| totals[stack.index()].samples > 0));
        // The sort is stable, so a caller stays before a callee of the same time.
        widest.sort_by(|a, b| totals[b.index()].active().total_cmp(&totals[a.index()].active()));
        widest.truncate(most);
        let index = HashMap::from_iter(widest.iter().copied().zip(0..));
        let describe = |&stack: &StackId| {
            let (frame, at) = (&self.stacks[stack], stack.index());
            Node::of(catalog, index.get(&frame.caller).copied(), frame, totals[at], self.times[at])
        };
        widest.iter().map(describe).collect()
    }

    /// The widest nodes. The roots are innermost functions, and the children of a node are its callers.
    pub fn bottom_up(&self, catalog: &Catalog, most: usize) -> Vec<Node> {
        let sampled = self.stacks.ids().map(|stack| (stack, self.times[stack.index()]));
        let mut frontier = Frontier::default();
        frontier.add(&self.stacks, None, sampled.filter(|(_, times)| times.samples > 0));
        let mut nodes = Vec::new();
        while let Some(Branch { parent, rests }) = frontier.take_widest().filter(|_| nodes.len() < most) {
            let callers = rests.iter().map(|&(stack, times)| (self.stacks[stack].caller, times));
            let ending =
                callers.clone().filter(|&(caller, _)| caller == StackId::EMPTY).map(|(_, times)| times);
            let total = rests.iter().map(|&(_, times)| times).sum();
            frontier.add(
                &self.stacks,
                Some(nodes.len()),
                callers.filter(|&(caller, _)| caller != StackId::EMPTY),
            );
            nodes.push(Node::of(catalog, parent, &self.stacks[rests[0].0], total, ending.sum()));
        }
        nodes
    }
}

/// A node that is yet to be made, with what remains of each stack that leads to it.
#[derive(Default)]
struct Branch {
    parent: Option<usize>,
    rests: Vec<(StackId, Times)>,
}

/// The whole tree from the bottom may be quadratic in size, so it grows only at its widest branch.
#[derive(Default)]
struct Frontier {
    branches: Vec<Branch>,
    widest: BinaryHeap<(Total, Reverse<usize>)>,
}

impl Frontier {
    fn add(&mut self, stacks: &Stacks, parent: Option<usize>, rests: impl Iterator<Item = (StackId, Times)>) {
        let mut by_function = BTreeMap::<NameId, Vec<_>>::new();
        rests.for_each(|rest| by_function.entry(stacks[rest.0].function).or_default().push(rest));
        for rests in by_function.into_values() {
            let time = rests.iter().map(|&(_, times)| times).sum::<Times>().active();
            self.widest.push((Total::of(time), Reverse(self.branches.len())));
            self.branches.push(Branch { parent, rests });
        }
    }

    fn take_widest(&mut self) -> Option<Branch> {
        self.widest.pop().map(|(_, Reverse(index))| std::mem::take(&mut self.branches[index]))
    }
}

/// The time of one line of a function.
#[derive(Serialize)]
pub(crate) struct LineTime {
    pub file: String,
    pub line: u32,
    /// With that of the system libraries that it calls.
    pub own: f64,
    /// With that of all that it calls.
    pub total: f64,
}

/// The most total time first.
pub(crate) fn lines(catalog: &Catalog, spent: &SampleSums, function: NameId) -> Vec<LineTime> {
    let (stacks, times) = (&catalog.stacks, spent.by_stack(catalog.stacks.len()));
    let line = |stack: StackId| {
        Some(&stacks[stack])
            .filter(|own| own.function == function && own.location.line > 0)
            .map(|own| own.location)
    };
    let (mut own, mut total) = (HashMap::<Location, Times>::default(), HashMap::<Location, Times>::default());
    let answerable = answerable(stacks);
    for stack in stacks.ids() {
        let location = line(stack).or(line(answerable[stack.index()]));
        location.into_iter().for_each(|location| *own.entry(location).or_default() += times[stack.index()]);
    }
    let inclusive = inclusive(stacks, times);
    for stack in outermost(stacks, |frame| (frame.function, frame.location)) {
        line(stack)
            .into_iter()
            .for_each(|location| *total.entry(location).or_default() += inclusive[stack.index()]);
    }
    let describe = |(location, total): (Location, Times)| LineTime {
        file: catalog.names.text(location.file).into(),
        line: location.line,
        own: own.get(&location).map_or(0.0, Times::active),
        total: total.active(),
    };
    let mut lines = Vec::from_iter(total.into_iter().filter(|(_, total)| total.samples > 0).map(describe));
    lines.sort_by(|a, b| b.total.total_cmp(&a.total).then_with(|| (&a.file, a.line).cmp(&(&b.file, b.line))));
    lines
}

/// Each thread's own time in a function, the most first.
pub(crate) fn by_thread(stacks: &Stacks, spent: &SampleSums, function: NameId) -> Vec<(ContainerId, f64)> {
    let (answerable, mut threads) = (answerable(stacks), BTreeMap::<ContainerId, Times>::new());
    for (thread, stack, times) in spent.iter().filter(|&(_, stack, _)| stack != StackId::EMPTY) {
        let sum = threads.entry(thread).or_default();
        if [stack, answerable[stack.index()]].iter().any(|&own| stacks[own].function == function) {
            *sum += times;
        }
    }
    let mut threads = Vec::from_iter(threads.into_iter().map(|(thread, times)| (thread, times.active())));
    threads.sort_by(|a, b| b.1.total_cmp(&a.1));
    threads
}

/// For the middle of each of so many equal parts of a range, the thread's sample that stands for it.
pub(crate) fn along(
    samples: &[Sample],
    thread: ContainerId,
    (from, to): (f64, f64),
    columns: usize,
) -> Vec<Option<&Sample>> {
    let at = |column: usize| {
        let time = from + (to - from) * (column as f64 + 0.5) / columns as f64;
        let next = samples.get(samples.partition_point(|own| (own.container, own.time) < (thread, time)))?;
        // Weights only add up over many samples, so a gap of less than one is no gap.
        (next.container == thread && next.time - 2.0 * next.weight <= time).then_some(next)
    };
    (0..columns).map(at).collect()
}
