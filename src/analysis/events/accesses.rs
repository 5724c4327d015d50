//! One-sided accesses that race: one reads a place that another origin writes, and nothing orders the two.
//! A lock orders nothing, since who gets it first is the race.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::clocks::{Batch, LANES};
use super::{Event, EventGraph};
use crate::model::{Act, Operation};

/// A place in a window.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub window: u32,
    pub target: u32,
    displacement: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub cell: Cell,
    pub reads: bool,
    pub writes: bool,
}

/// How some cells are used.
#[derive(Default)]
struct Use {
    reads: usize,
    writes: usize,
    /// Their chains, in rising order.
    origins: Vec<u32>,
}

/// What the chains of a batch have done to a cell so far.
#[derive(Default)]
struct History {
    last_write: Option<u32>,
    /// In program order, without those that are known to race.
    reads: Vec<u32>,
}

impl EventGraph<'_> {
    /// None also if the input does not tell its place.
    pub(crate) fn access(&self, event: &Event) -> Option<Access> {
        let operation = self.operation(event).filter(|own| own.displacement != Operation::UNKNOWN_PLACE)?;
        let (reads, writes) = match operation.act {
            Act::Fetch => (true, true),
            Act::Get => (true, false),
            Act::Put | Act::Accumulate => (false, true),
            _ => return None,
        };
        let (window, displacement) = (operation.communicator, operation.displacement);
        Some(Access { cell: Cell { window, target: operation.peer?, displacement }, reads, writes })
    }

    /// For each access whose result depends on a race, a write of another origin that it races with.
    pub(crate) fn racing_accesses(&self) -> BTreeMap<u32, u32> {
        let (shared, mut rivals) = (self.shared_cells(), BTreeMap::new());
        for chains in shared.origins.chunks(LANES) {
            for (read, write) in self.contests(chains) {
                rivals.entry(read).or_insert(write);
            }
            // With a counter that all ranks share, one pass finds all.
            if rivals.len() == shared.reads {
                break;
            }
        }
        rivals
    }

    /// The use of the cells that several chains use, and that are both read and written.
    fn shared_cells(&self) -> Use {
        let mut shared = Use::default();
        if self.run.tables.operations.is_empty() {
            return shared;
        }
        let mut uses: HashMap<Cell, Use> = HashMap::default();
        for (event, access) in self.events.iter().filter_map(|event| Some((event, self.access(event)?))) {
            let own = uses.entry(access.cell).or_default();
            own.reads += usize::from(access.reads);
            own.writes += usize::from(access.writes);
            own.origins.extend((own.origins.last() != Some(&event.chain)).then_some(event.chain));
        }
        for own in uses.into_values().filter(|own| own.reads > 0 && own.writes > 0 && own.origins.len() > 1) {
            shared.reads += own.reads;
            shared.writes += own.writes;
            shared.origins.extend(own.origins);
        }
        shared.origins.sort_unstable();
        shared.origins.dedup();
        shared
    }

    /// The racing reads and writes, of which the one that the sweep meets first is of these chains.
    fn contests(&self, chains: &[u32]) -> Vec<(u32, u32)> {
        let (batch, mut found) = (Batch::new(self, chains), Vec::new());
        let mut histories: HashMap<Cell, BTreeMap<usize, History>> = HashMap::default();
        batch.sweep(self, |at, event, clock| {
            let Some(access) = self.access(event) else { return };
            let mut rival = None;
            for (&lane, history) in histories.get_mut(&access.cell).into_iter().flatten() {
                let is_unordered = |earlier: &u32| *earlier >= clock[lane];
                rival = rival.or(history.last_write.filter(is_unordered));
                if access.writes {
                    let ordered = history.reads.partition_point(|read| !is_unordered(read));
                    found.extend(history.reads.drain(ordered..).map(|read| (read, at)));
                }
            }
            found.extend(rival.filter(|_| access.reads).map(|write| (at, write)));
            if let Some(lane) = batch.lane(event.chain) {
                let own = histories.entry(access.cell).or_default().entry(lane).or_default();
                own.last_write = access.writes.then_some(at).or(own.last_write);
                own.reads.extend((access.reads && rival.is_none()).then_some(at));
            }
        });
        found
    }
}
