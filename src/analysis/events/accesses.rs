//! One-sided accesses that race: two origins touch the same bytes, nothing orders them, and their order
//! decides what one reads or what both leave. A lock orders nothing, since who gets it first is the race.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashMap;

use super::clocks::{Batch, LANES};
use super::overlaps::{Cell, Overlaps};
use super::{Event, EventGraph};
use crate::model::{Act, Operation, Operator};

const ALL: Range<u64> = 0..u64::MAX;

/// What an access does to its bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Manner {
    reads: bool,
    writes: bool,
    operator: Option<Operator>,
}

impl Manner {
    /// Whether it matters to this access if the other comes before it or after it.
    pub fn depends_on(self, other: Self) -> bool {
        let commutes = self.operator == other.operator && self.operator.is_some_and(Operator::commutes);
        other.writes && (self.reads || !commutes)
    }
}

/// One rank's part of a window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Memory {
    pub window: u32,
    pub target: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub memory: Memory,
    pub manner: Manner,
}

#[derive(Default)]
pub(crate) struct RacingAccesses {
    /// For each access that races, a write of another origin that it races with.
    pub rivals: BTreeMap<u32, u32>,
    /// Whether further ones race if they overlap, which the input does not tell.
    pub has_doubtful: bool,
    /// Those of them that are locks for a rank's own loads and stores.
    pub local: Vec<u32>,
    /// Those that are known.
    pub overlaps: Overlaps,
}

/// Who may race.
#[derive(Default)]
struct Candidates {
    accesses: usize,
    /// In rising order.
    chains: Vec<u32>,
}

/// What one chain has done to a cell so far, in one manner.
#[derive(Default)]
struct History {
    last: u32,
    /// In program order, without those that are known to race.
    open: Vec<u32>,
}

impl EventGraph<'_> {
    /// None also if the input does not tell its place.
    pub(crate) fn access(&self, event: &Event) -> Option<Access> {
        let operation = self.operation(event).filter(|own| own.displacement != Operation::UNKNOWN_PLACE)?;
        let (reads, writes) = match operation.act {
            Act::Fetch => (true, true),
            Act::Get => (true, false),
            Act::Put | Act::Accumulate => (false, true),
            // A rank's loads and stores are not seen, but the lock that it takes for them is.
            act if act.is_lock() && operation.peer == self.rank(event.chain) => (true, true),
            _ => return None,
        };
        Some(Access {
            memory: Memory { window: operation.communicator, target: operation.peer? },
            manner: Manner { reads, writes, operator: operation.operator },
        })
    }

    pub(crate) fn racing_accesses(&self) -> RacingAccesses {
        let operations = &self.run.tables.operations;
        if operations.is_empty() {
            return RacingAccesses::default();
        }
        let exposures = operations.iter().filter(|own| own.act == Act::Expose).filter_map(|own| {
            let target = self.run.catalog[own.container].rank?;
            Some((Memory { window: own.communicator, target }, own.bytes))
        });
        let units = HashMap::from_iter(exposures);
        let (mut surely, mut at_most) = (Vec::new(), Vec::new());
        for (at, event) in (0..).zip(&self.events) {
            let Some((Access { memory, .. }, own)) = self.access(event).zip(self.operation(event)) else {
                continue;
            };
            let [least, most] = match own.act.is_lock() {
                true if self.guards_calls(at, own) => continue,
                true => [0..0, ALL],
                false => bounds(own, units.get(&memory).copied()),
            };
            surely.push((at, memory, least));
            at_most.push((at, memory, most));
        }
        let overlaps = Overlaps::of(&surely);
        let rivals = self.rival_writes(&overlaps);
        let mut doubtful =
            if surely == at_most { BTreeMap::new() } else { self.rival_writes(&Overlaps::of(&at_most)) };
        doubtful.retain(|at, _| !rivals.contains_key(at));
        let is_lock = |&at: &u32| self.act(&self.events[at as usize]).is_some_and(Act::is_lock);
        let local = doubtful.keys().copied().filter(is_lock).collect();
        RacingAccesses { rivals, has_doubtful: !doubtful.is_empty(), local, overlaps }
    }

    /// Whether a one-sided call is the first thing that a thread does under this lock.
    fn guards_calls(&self, at: u32, lock: &Operation) -> bool {
        let chain = self.events[at as usize].chain;
        let next = self.events.get(at as usize + 1).filter(|next| next.chain == chain);
        next.and_then(|next| self.operation(next))
            .is_some_and(|own| own.communicator == lock.communicator && own.start < lock.end)
    }

    fn rival_writes(&self, overlaps: &Overlaps) -> BTreeMap<u32, u32> {
        let (candidates, mut rivals) = (self.candidates(overlaps), BTreeMap::new());
        for chains in candidates.chains.chunks(LANES) {
            self.add_rivals(overlaps, chains, &mut rivals);
            // With a counter that all ranks share, one pass finds all.
            if rivals.len() == candidates.accesses {
                break;
            }
        }
        rivals
    }

    /// Each access that has a place, with its chain and its manner.
    fn manners(&self) -> impl Iterator<Item = (u32, u32, Manner)> {
        (0..).zip(&self.events).filter_map(|(at, event)| Some((at, event.chain, self.access(event)?.manner)))
    }

    /// The accesses that would race if nothing were ordered, and the chains on either side of that.
    fn candidates(&self, overlaps: &Overlaps) -> Candidates {
        // For each manner in which a cell is used, the first and the last chain that does so.
        let mut uses: HashMap<Cell, BTreeMap<Manner, [u32; 2]>> = HashMap::default();
        for (at, chain, manner) in self.manners() {
            for cell in overlaps.cells(at) {
                uses.entry(cell).or_default().entry(manner).or_insert([chain; 2])[1] = chain;
            }
        }
        let (mut accesses, mut chains) = (0, BTreeSet::new());
        for (at, chain, own) in self.manners() {
            let facing = overlaps.cells(at).into_iter().filter_map(|cell| uses.get(&cell.facing())).flatten();
            let (mut depends, mut decides) = (false, false);
            for (&other, _) in facing.filter(|(_, users)| **users != [chain; 2]) {
                depends |= own.depends_on(other);
                decides |= other.depends_on(own);
            }
            accesses += usize::from(depends);
            chains.extend((depends || decides).then_some(chain));
        }
        Candidates { accesses, chains: chains.into_iter().collect() }
    }

    /// Adds the racing pairs of which the one that the sweep meets first is of these chains.
    fn add_rivals(&self, overlaps: &Overlaps, chains: &[u32], rivals: &mut BTreeMap<u32, u32>) {
        let batch = Batch::new(self, chains);
        let mut histories: HashMap<Cell, BTreeMap<(usize, Manner), History>> = HashMap::default();
        batch.sweep(self, |at, event, clock| {
            let Some(Access { manner, .. }) = self.access(event) else { return };
            let cells = overlaps.cells(at);
            for cell in &cells {
                for (&(lane, other), history) in histories.get_mut(&cell.facing()).into_iter().flatten() {
                    if history.last < clock[lane] {
                        continue;
                    }
                    if manner.depends_on(other) {
                        rivals.entry(at).or_insert(history.last);
                    }
                    if other.depends_on(manner) {
                        let ordered = history.open.partition_point(|&earlier| earlier < clock[lane]);
                        history.open.drain(ordered..).for_each(|own| _ = rivals.entry(own).or_insert(at));
                    }
                }
            }
            let Some(lane) = batch.lane(event.chain) else { return };
            let is_open = !rivals.contains_key(&at);
            for cell in cells {
                let own = histories.entry(cell).or_default().entry((lane, manner)).or_default();
                own.last = at;
                own.open.extend(is_open.then_some(at));
            }
        });
    }
}

/// What an access surely touches, and what it may. That is in bytes, or in units where their size is unknown.
fn bounds(access: &Operation, unit: Option<u64>) -> [Range<u64>; 2] {
    let lacks_operator = access.act == Act::Accumulate && access.operator.is_none();
    let start = access.displacement.saturating_mul(unit.unwrap_or(1));
    let bytes = start..start.saturating_add(access.bytes);
    match unit {
        _ if access.bytes == 0 => [0..0, 0..0],
        _ if access.has_gaps || lacks_operator => [0..0, ALL],
        Some(_) => [bytes.clone(), bytes],
        None => [start..start.saturating_add(1), ALL],
    }
}
