//! The time in I/O: by file where the input names files, and else by the function that samples show.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::length;
use crate::analysis::places::{CallSite, SourceLine};
use crate::analysis::sample_sums::is_active;
use crate::analysis::sample_sums::stacks::answerable;
use crate::model::{Act, CallId, NameId, Role, Run, Sample, StackId, Stretch};
use crate::settle::{Calls, Mpi};

#[derive(Clone, Debug)]
pub(crate) struct Io {
    pub time: f64,
    pub ranks: Vec<u32>,
    /// The largest first.
    pub shares: Vec<Share>,
    /// The bytes that all the sampled functions read, and wrote.
    pub outside_mpi: [u64; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Share {
    pub target: Target,
    pub time: f64,
    /// These three are known only for a file.
    pub read: u64,
    pub written: u64,
    pub accesses: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Target {
    File(String),
    /// One that moves no data, or whose file is unknown.
    Call(CallSite),
    /// It calls the system's functions for I/O.
    Function(String, SourceLine),
}

/// Those of some slices, or of the samples of some ranks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Books {
    shares: BTreeMap<Target, Share>,
    by_rank: BTreeMap<u32, f64>,
    outside_mpi: [u64; 2],
}

impl Books {
    fn share(&mut self, target: Target) -> &mut Share {
        let blank = Share { target: target.clone(), time: 0.0, read: 0, written: 0, accesses: 0 };
        self.shares.entry(target).or_insert(blank)
    }

    fn add(&mut self, target: Target, rank: Option<u32>, time: f64) -> &mut Share {
        *self.by_rank.entry(rank.unwrap_or(0)).or_default() += time;
        let share = self.share(target);
        share.time += time;
        share
    }

    pub(super) fn of_calls(run: &Run) -> Self {
        let (mpi, mut counted, mut books) = (Mpi::of(run), BTreeSet::new(), Self::default());
        let accesses = run
            .tables
            .operations
            .iter()
            .zip(&mpi.ties.operations)
            .filter(|(own, _)| matches!(own.act, Act::Read | Act::Write));
        for (access, tied) in accesses.filter(|(own, _)| run.meets_phase(own.container, own.start, own.start))
        {
            let Some(name) =
                run.catalog.communicators.get(&access.communicator).and_then(|own| own.file.clone())
            else {
                continue;
            };
            // A non-blocking access costs only its calls.
            let calls = Vec::from_iter(tied.began.call().into_iter().chain(tied.ended));
            let time = match calls[..] {
                [] if access.has_ended() => run.time_in_phase(access.container, access.start, access.end),
                _ => calls
                    .iter()
                    .filter(|&&call| counted.insert(call))
                    .map(|&call| length(run, &mpi, call))
                    .sum(),
            };
            let share = books.add(Target::File(name), run.catalog[access.container].rank, time);
            let bytes = if access.act == Act::Read { &mut share.read } else { &mut share.written };
            (*bytes, share.accesses) = (bytes.saturating_add(access.bytes), share.accesses + 1);
        }
        for (index, thread) in (0..).zip(&mpi.threads) {
            let on_files = (0..thread.rows.len()).filter(|&call| thread.role(call) == Role::File);
            for call in on_files
                .map(|call| CallId { thread: index, number: call as u32 })
                .filter(|call| !counted.contains(call))
            {
                let site = CallSite::of(call, &mpi, &run.catalog.names);
                books.add(Target::Call(site), run.catalog[thread.container].rank, length(run, &mpi, call));
            }
        }
        books
    }

    pub fn of_samples(run: &Run) -> Self {
        let (catalog, stretches, mut books) = (&run.catalog, &run.tables.stretches, Self::default());
        let doer = doers_of_io(run);
        let mut lines = BTreeMap::<NameId, StackId>::new();
        for (sample, stack) in run.tables.samples.iter().filter_map(|own| Some((own, doer(own)?))) {
            let frame = &catalog.stacks[stack];
            let first = &catalog.stacks[*lines.entry(frame.function).or_insert(stack)];
            let target = Target::Function(
                catalog.names.text(frame.function).into(),
                SourceLine::of(first.location, &catalog.names),
            );
            books.add(target, catalog[sample.container].rank, sample.weight);
        }
        let sum = |bytes: fn(&Stretch) -> u64| stretches.iter().map(bytes).fold(0, u64::saturating_add);
        Self { outside_mpi: [sum(|own| own.bytes_read), sum(|own| own.bytes_written)], ..books }
    }

    pub fn io(self) -> Option<Io> {
        /// A rank is named from this share of the busiest one's time.
        const LEAST_OF_MOST: f64 = 0.1;
        let most = self.by_rank.values().copied().reduce(f64::max)?;
        let busy = self.by_rank.iter().filter(|&(_, &time)| time >= LEAST_OF_MOST * most);
        Some(Io {
            time: self.by_rank.values().sum(),
            outside_mpi: self.outside_mpi,
            ranks: busy.map(|(&rank, _)| rank).collect(),
            shares: self.shares.into_values().sorted_by(|a, b| b.time.total_cmp(&a.time)).collect(),
        })
    }

    /// A function keeps the line at which it was first seen.
    fn known_as(&self, target: Target) -> Target {
        let Target::Function(name, _) = &target else { return target };
        let next = self.shares.range(Target::Function(name.clone(), SourceLine::default())..).next();
        match next {
            Some((known @ Target::Function(known_name, _), _)) if known_name == name => known.clone(),
            _ => target,
        }
    }
}

impl AddAssign for Books {
    fn add_assign(&mut self, later: Self) {
        for more in later.shares.into_values() {
            let own = self.share(self.known_as(more.target));
            (own.time, own.accesses) = (own.time + more.time, own.accesses + more.accesses);
            (own.read, own.written) =
                (own.read.saturating_add(more.read), own.written.saturating_add(more.written));
        }
        later.by_rank.into_iter().for_each(|(rank, time)| *self.by_rank.entry(rank).or_default() += time);
        self.outside_mpi = [0, 1].map(|way| self.outside_mpi[way].saturating_add(later.outside_mpi[way]));
    }
}

/// For a sample that is in I/O, gives the frame of the program that answers for it.
pub(crate) fn doers_of_io(run: &Run) -> impl Fn(&Sample) -> Option<StackId> {
    let catalog = &run.catalog;
    let (answerable, mut is_io) = (answerable(&catalog.stacks), vec![false]);
    for frame in catalog.stacks.ids().map(|stack| &catalog.stacks[stack]) {
        is_io.push(frame.does_io(&catalog.names) || is_io[frame.caller.index()]);
    }
    // A stripped library does the rest of such a statement in functions without names.
    let callers = BTreeSet::from_iter(
        catalog.stacks.ids().filter(|stack| is_io[stack.index()]).map(|stack| answerable[stack.index()]),
    );
    for stack in catalog.stacks.ids().filter(|&stack| answerable[stack.index()] != stack) {
        is_io[stack.index()] |= callers.contains(&answerable[stack.index()]);
    }
    let calls = Calls::of(run.whole());
    move |sample| {
        // Other threads wait for input, as a logger does, without holding anything up.
        let holds_up = is_active(sample.state) && calls.thread_of(sample.container) < calls.threads.len();
        (is_io[sample.stack.index()] && holds_up).then(|| answerable[sample.stack.index()])
    }
}
