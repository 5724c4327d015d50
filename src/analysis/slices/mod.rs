//! Cuts a run at collectives in which all ranks wait for all, while nothing else is under way.
//!
//! Nothing that makes a rank wait reaches across such a junction. So each slice is analysed by itself, as a
//! small run, on any thread or machine. The junction's calls are the last of one slice and the first of the next.

mod cutter;
mod edges;
mod junctions;

use std::borrow::Cow;
use std::ops::AddAssign;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub(crate) use self::cutter::Cutter;
pub(crate) use self::junctions::{Cuts, Junctions, Meetings, least_calls};
use crate::model::{
    Collective, ContainerId, Links, Operation, Poll, Run, Sample, States, Stretch, Tables, Traits,
};
use crate::settle::{Calls, join_partners};

/// What a slice has of some ranks: only the rows that analyses of calls need.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Rows {
    states: Vec<States>,
    /// Ranks that are read by themselves have none, and no others travel.
    #[serde(skip)]
    links: Vec<Links>,
    raw_operations: Vec<Operation>,
    operations: Vec<Operation>,
    collectives: Vec<Collective>,
    polls: Vec<Poll>,
    samples: Vec<Sample>,
    stretches: Vec<Stretch>,
    /// For each thread, how many of its calls lie in earlier slices alone.
    earlier_calls: HashMap<ContainerId, usize>,
}

impl AddAssign for Rows {
    /// Takes those of later ranks.
    fn add_assign(&mut self, later: Self) {
        self.states.extend(later.states);
        self.links.extend(later.links);
        self.raw_operations.extend(later.raw_operations);
        self.operations.extend(later.operations);
        self.collectives.extend(later.collectives);
        self.polls.extend(later.polls);
        self.samples.extend(later.samples);
        self.stretches.extend(later.stretches);
        self.earlier_calls.extend(later.earlier_calls);
    }
}

pub(crate) struct Slice<'a> {
    /// It has the threads of the whole run, in the same order.
    pub run: Cow<'a, Run>,
    pub number: usize,
    /// How many the run has.
    pub count: usize,
    earlier_calls: HashMap<ContainerId, usize>,
}

impl<'a> Slice<'a> {
    /// `outline` must have the traits of the whole run.
    pub fn new(outline: &Run, rows: Rows, number: usize, count: usize) -> Self {
        let Rows { states, links, operations, collectives, polls, samples, stretches, .. } = rows;
        let raw_operations = Vec::from_iter(Some(rows.raw_operations).filter(|own| !own.is_empty()));
        let mut run = outline.with_rows(Tables {
            states,
            links,
            raw_operations,
            operations,
            collectives,
            polls,
            samples,
            stretches,
            ..Tables::default()
        });
        join_partners(&mut run);
        Self { run: Cow::Owned(run), number, count, earlier_calls: rows.earlier_calls }
    }

    pub fn whole(run: &'a Run) -> Self {
        Self { run: Cow::Borrowed(run), number: 0, count: 1, earlier_calls: HashMap::default() }
    }

    /// Whether the first call of each thread is a junction.
    pub fn has_opening(&self) -> bool {
        self.number > 0
    }

    pub fn has_closing(&self) -> bool {
        self.number + 1 < self.count
    }

    /// A junction's calls count in the slice that they close.
    #[inline]
    pub fn owns(&self, call: u32) -> bool {
        call > 0 || !self.has_opening()
    }

    /// What must be added to the number of a thread's call to have that in the whole run.
    pub fn earlier_calls(&self, thread: ContainerId) -> usize {
        self.earlier_calls.get(&thread).copied().unwrap_or(0)
    }
}

/// Those of a run in memory. Each is copied out when it is wanted.
pub(crate) struct Slices<'a> {
    run: &'a Run,
    pub cuts: Cuts,
    /// With an outline that has the run's traits. None if there is only one slice.
    cutter: Option<(Cutter<'a>, Run)>,
}

impl<'a> Slices<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self::of_size(run, least_calls(&run.catalog))
    }

    /// Each but the last has at least so many calls.
    pub fn of_size(run: &'a Run, least: u64) -> Self {
        let (run, calls) = (run.whole(), Calls::of(run.whole()));
        let all_calls: usize = calls.threads.iter().map(|thread| thread.rows.len()).sum();
        let uncut = Self { run, cuts: Cuts::default(), cutter: None };
        if all_calls as u64 <= least || !calls.courses().is_empty() {
            return uncut;
        }
        let stated = &run.tables.collectives;
        let meetings = if stated.is_empty() { Meetings::inferred(run) } else { Meetings::stated(run) };
        let cuts = Junctions::of(&meetings).cuts(least);
        if cuts.slices() == 1 {
            return uncut;
        }
        let outline = Run { traits: Some(Arc::new(Traits::of(run))), ..run.with_rows(Tables::default()) };
        Self { run, cutter: Some((Cutter::new(meetings, &cuts), outline)), cuts }
    }

    pub fn get(&self, number: usize) -> Slice<'a> {
        match &self.cutter {
            Some((cutter, outline)) => Slice::new(outline, cutter.rows(number), number, self.cuts.slices()),
            None => Slice::whole(self.run),
        }
    }
}
