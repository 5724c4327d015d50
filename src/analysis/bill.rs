//! What some windows of a run's time went into: sampled functions or traced ones, and MPI calls.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::places::SourceLine;
use super::sample_sums::stacks::answerable;
use super::sampled::{Sampled, Spent};
use super::total::ratio;
use crate::model::{
    COMPUTATION, CallTree, ContainerId, Functions, Location, NameId, Owner, Run, Spans, StackId, States,
};
use crate::settle::Calls;

pub(crate) type Window = (ContainerId, Range<f64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    /// As samples show it.
    Function,
    /// A traced function, or the computation before an MPI call.
    State,
    Mpi,
    /// Waiting for a core.
    NoCore,
    Other,
}

/// The same in any run of a program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Item {
    pub kind: Kind,
    pub name: String,
}

impl Item {
    pub fn other(name: &str) -> Self {
        Self { kind: Kind::Other, name: name.into() }
    }

    pub fn is_programs(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::State)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Charge {
    pub time: f64,
    /// Of `time`, from the scatter of the calls or the error of sampling.
    pub variance: f64,
    lines: BTreeMap<SourceLine, f64>,
}

impl Charge {
    pub fn hottest_line(&self) -> SourceLine {
        self.lines.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(at, _)| at.clone()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Bill {
    pub charges: BTreeMap<Item, Charge>,
    /// The time of the sampled functions off the processor.
    pub blocked: f64,
}

/// The count, the sum and the sum of squares of some times.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    pub count: u64,
    pub sum: f64,
    squares: f64,
}

impl Moments {
    pub fn of(time: f64) -> Self {
        Self { count: 1, sum: time, squares: time * time }
    }

    pub fn add(&mut self, other: Self) {
        *self = Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        };
    }

    /// The variance of the sum of as many such times.
    pub fn variance(self) -> f64 {
        let count = self.count as f64;
        ratio((self.squares - self.sum * self.sum / count).max(0.0) * count, count - 1.0, 0.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Doing {
    Call(NameId),
    State(NameId),
    /// With the next MPI call and its caller.
    Computation(Option<NameId>, Option<NameId>),
}

/// What some threads did in their windows.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    exact: HashMap<(Doing, Location), Moments>,
    sampled: Spent,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        other.exact.into_iter().for_each(|(key, moments)| self.exact.entry(key).or_default().add(moments));
        self.sampled += other.sampled;
    }
}

struct Teller<'a> {
    run: &'a Run,
    functions: Cow<'a, Functions>,
    computation: Option<NameId>,
    sampled: Option<Sampled<'a>>,
}

/// Cuts all time into pieces, each with its innermost state. An MPI call hides what lies within it.
fn pieces(states: &States, functions: &Functions, mut visit: impl FnMut(Range<f64>, Option<usize>, usize)) {
    let (mut open, mut time) = (Vec::<usize>::new(), f64::MIN);
    for row in 0..=states.len() {
        let depth = states.depth.get(row).map_or(0, |&depth| depth as usize);
        while let Some(ended) = (open.len() > depth).then(|| open.pop()).flatten() {
            visit(time..states.end[ended], Some(ended), row);
            time = time.max(states.end[ended]);
        }
        if depth == open.len()
            && open.last().is_none_or(|&outer| functions.get(states.value[outer]).is_none())
        {
            let start = states.start.get(row).copied().unwrap_or(f64::MAX);
            visit(time..start, open.last().copied(), row);
            time = time.max(start);
            open.push(row);
        }
    }
}

impl<'a> Teller<'a> {
    fn new(run: &'a Run, uses_samples: bool) -> Self {
        let run = run.whole();
        Self {
            run,
            functions: run.functions(),
            computation: run.catalog.names.find(COMPUTATION.as_bytes()),
            sampled: uses_samples.then(|| Sampled::of(run, &CallTree::default())).flatten(),
        }
    }

    fn tally(&self, container: ContainerId, states: &States, spans: &Spans) -> Tally {
        let (mut tally, mut next_call) = (Tally::default(), 0);
        let is_call = |row: usize| self.functions.get(states.value[row]).is_some();
        pieces(states, &self.functions, |piece, row, next| {
            for (from, to) in spans.clipped(piece.start, piece.end) {
                let doing = match (row.map(|row| (states.value[row], is_call(row))), &self.sampled) {
                    (Some((name, true)), _) => Doing::Call(name),
                    (_, Some(sampled)) => {
                        tally.sampled.add(sampled, container, from..to, 1.0);
                        continue;
                    }
                    (Some((name, _)), _) if Some(name) != self.computation => Doing::State(name),
                    _ => {
                        next_call = (next_call.max(next)..states.len())
                            .find(|&row| is_call(row))
                            .unwrap_or(states.len());
                        let call = (next_call < states.len()).then_some(next_call);
                        let caller =
                            call.filter(|&call| call > next && states.depth[call - 1] < states.depth[call]);
                        Doing::Computation(
                            call.map(|call| states.value[call]),
                            caller.map(|call| states.value[call - 1]),
                        )
                    }
                };
                let location = row.map(|row| states.location_of(row)).unwrap_or_default();
                tally.exact.entry((doing, location)).or_default().add(Moments::of(to - from));
            }
        });
        tally
    }

    fn item(&self, doing: Doing) -> Item {
        let spelled = |name| self.run.catalog.names.common_spelling(name, &self.functions);
        let (kind, name) = match doing {
            Doing::Call(name) => (Kind::Mpi, spelled(name)),
            Doing::State(name) => (Kind::State, spelled(name)),
            Doing::Computation(call, caller) => {
                let before = call.map(|call| format!(" before {}", spelled(call))).unwrap_or_default();
                let within =
                    caller.map(|caller| format!(" in {}", super::words::short_name(&spelled(caller))));
                (Kind::State, format!("{COMPUTATION}{before}{}", within.unwrap_or_default()))
            }
        };
        Item { kind, name }
    }
}

impl Tally {
    /// See [`Bill::of`]. The run may have only some of the threads.
    pub fn of(run: &Run, windows: impl IntoIterator<Item = Window>, uses_samples: bool) -> Self {
        let (run, calls) = (run.whole(), Calls::of(run.whole()));
        let teller = Teller::new(run, uses_samples);
        let in_phase = |(id, window): Window| {
            run.times_of(id).clipped(window.start, window.end).map(move |span| (id, span))
        };
        let threads = BTreeMap::from_iter(windows.into_iter().flat_map(in_phase).into_group_map());
        let of_thread = |(id, spans): (ContainerId, Vec<_>)| {
            let first = run.tables.states.partition_point(|states| states.key.container < id);
            let any = run.tables.states.get(first).filter(|states| states.key.container == id);
            let states = calls.threads.get(calls.thread_of(id)).map(|thread| thread.states).or(any)?;
            Some(teller.tally(id, states, &Spans::from_iter(spans)))
        };
        let mut sum = Self::default();
        threads
            .into_par_iter()
            .filter_map(of_thread)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|own| sum += own);
        sum
    }
}

impl Bill {
    /// Counts only what lies within the phase, on whichever rank. Without `uses_samples`, computation is known by its states.
    pub fn of(run: &Run, windows: impl IntoIterator<Item = Window>, uses_samples: bool) -> Self {
        Self::of_tally(run, Tally::of(run, windows, uses_samples), uses_samples)
    }

    pub fn of_tally(run: &Run, Tally { exact, sampled: spent }: Tally, uses_samples: bool) -> Self {
        let (run, teller, mut bill) = (run.whole(), Teller::new(run, uses_samples), Self::default());
        for ((doing, location), moments) in BTreeMap::from_iter(exact) {
            bill.add(
                teller.item(doing),
                SourceLine::of(location, &run.catalog.names),
                moments.sum,
                moments.variance(),
            );
        }
        teller.sampled.iter().for_each(|sampled| bill.add_sampled(run, sampled, &spent));
        bill
    }

    fn add_sampled(&mut self, Run { catalog, .. }: &Run, sampled: &Sampled, spent: &Spent) {
        let (profile, answerable) = (sampled.profile(spent, 1.0), answerable(&catalog.stacks));
        let grain = ratio(profile.active, profile.samples, 0.0);
        for &(stack, time) in profile.stacks.iter().filter(|(stack, _)| *stack != StackId::EMPTY) {
            let frame = &catalog.stacks[answerable[stack.index()]];
            let kind = if frame.owner == Owner::Mpi { Kind::Mpi } else { Kind::Function };
            let item = Item { kind, name: catalog.names.text(frame.function).into() };
            self.add(item, SourceLine::of(frame.location, &catalog.names), time, time * grain);
        }
        if let Some(usage) = profile.usage {
            let item = Item { kind: Kind::NoCore, name: "waiting for a core".into() };
            self.add(item, SourceLine::default(), usage.queued + usage.stolen, 0.0);
            self.blocked = usage.blocked;
        }
    }

    pub fn add(&mut self, item: Item, at: SourceLine, time: f64, variance: f64) {
        if time != 0.0 {
            let charge = self.charges.entry(item).or_default();
            (charge.time, charge.variance) = (charge.time + time, charge.variance + variance);
            *charge.lines.entry(at).or_default() += time;
        }
    }

    /// Makes the charges add up to a time.
    pub fn complete(&mut self, whole: f64) {
        const ROUNDING: f64 = 1e-9;
        let rest = whole - self.time_of(|_| true);
        if rest.abs() > ROUNDING * whole {
            self.add(Item::other("other"), SourceLine::default(), rest, 0.0);
        }
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        for charge in self.charges.values_mut() {
            (charge.time, charge.variance) = (charge.time * factor, charge.variance * factor * factor);
        }
        Self { blocked: self.blocked * factor, ..self }
    }

    pub fn time(&self, item: &Item) -> f64 {
        self.charges.get(item).map_or(0.0, |charge| charge.time)
    }

    pub fn time_of(&self, is_chosen: impl Fn(&Item) -> bool) -> f64 {
        self.charges
            .iter()
            .filter(|(item, _)| is_chosen(item))
            .fold(0.0, |sum, (_, charge)| sum + charge.time)
    }
}
