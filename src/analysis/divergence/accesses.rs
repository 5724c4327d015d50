//! Racing one-sided accesses in two runs. No input has their results, but times may show their order.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::actions::Counterparts;
use super::difference::{Difference, Mark, Stream};
use super::pair::Pair;
use crate::analysis::events::EventGraph;
use crate::analysis::events::accesses::{Access, Manner, Memory};
use crate::analysis::events::overlaps::{Cell, Overlaps};
use crate::analysis::events::unseen::Unseen;
use crate::model::Act;

#[derive(Default)]
pub(super) struct Races {
    /// The accesses that came before a write in one run, and after it in the other.
    pub reordered: Vec<Difference>,
    /// The others that race.
    pub suspects: Vec<Difference>,
    pub unseen: Vec<Unseen>,
}

/// When an access began, and when it had surely taken effect.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    done: f64,
}

/// An access that both runs have.
#[derive(Clone, Copy)]
struct Shared {
    events: [u32; 2],
    spans: [Span; 2],
}

pub(super) fn compare(pair: &Pair, counterparts: &Counterparts) -> Races {
    let racing = [0, 1].map(|side| pair.graph(side).racing_accesses());
    let mut unseen = Vec::from_iter(racing.iter().any(|own| own.has_doubtful).then_some(Unseen::Overlaps));
    if racing.iter().all(|own| own.rivals.is_empty() && own.local.is_empty()) {
        return Races { unseen, ..Races::default() };
    }
    unseen.extend(racing.iter().any(|own| !own.rivals.is_empty()).then_some(Unseen::Fetched));
    let (cells, mut reordered) = (shared_by_cell(pair, counterparts, &racing[0].overlaps), BTreeSet::new());
    for (cell, manners) in &cells {
        let facing = cells.get(&cell.facing()).into_iter().flatten();
        for ((own, accesses), (other, writes)) in itertools::iproduct!(manners, facing) {
            if own.depends_on(*other) {
                reordered.extend((0..2).flat_map(|side| overtaken(accesses, writes, side)));
            }
        }
    }
    // Clocks may err, but cannot make a race where the program orders the two.
    reordered.retain(|events| (0..2).any(|side| racing[side].rivals.contains_key(&events[side])));

    let mark = |side: usize, at: u32| Some(Mark::of_event(pair.graph(side), at));
    let difference = |marks| Difference { stream: Stream::Access, marks };
    let first = racing[0].rivals.keys().chain(&racing[0].local).map(|&at| difference([mark(0, at), None]));
    let second = racing[1].rivals.keys().chain(&racing[1].local).map(|&at| difference([None, mark(1, at)]));
    Races {
        reordered: reordered.into_iter().map(|[a, b]| difference([mark(0, a), mark(1, b)])).collect(),
        suspects: first.chain(second).collect(),
        unseen,
    }
}

type ByCell = HashMap<Cell, BTreeMap<Manner, Vec<Shared>>>;

/// `overlaps` are those of the first run.
fn shared_by_cell(pair: &Pair, counterparts: &Counterparts, overlaps: &Overlaps) -> ByCell {
    let completions = [0, 1].map(|side| Completions::of(pair.graph(side)));
    let shared = |(at, &other): (u32, &u32)| {
        let Access { manner, .. } = pair.graph(0).access(pair.event(0, at))?;
        let spans = [completions[0].span(at)?, completions[1].span(other)?];
        Some((manner, Shared { events: [at, other], spans }))
    };
    let mut by_cell = ByCell::default();
    for (manner, own) in (0..).zip(&counterparts[0]).filter_map(shared) {
        for cell in overlaps.cells(own.events[0]) {
            by_cell.entry(cell).or_default().entry(manner).or_default().push(own);
        }
    }
    by_cell
}

/// The accesses that began after a write was done in this run, and were done before it began in the other.
fn overtaken(accesses: &[Shared], writes: &[Shared], side: usize) -> Vec<[u32; 2]> {
    let accesses = accesses.iter().sorted_by(|a, b| a.spans[side].start.total_cmp(&b.spans[side].start));
    let writes = writes.iter().map(|own| own.spans).sorted_by(|a, b| a[side].done.total_cmp(&b[side].done));
    let (mut writes, mut latest_start, mut found) = (writes.peekable(), f64::MIN, Vec::new());
    for access in accesses {
        while let Some(write) = writes.next_if(|write| write[side].done < access.spans[side].start) {
            latest_start = latest_start.max(write[1 - side].start);
        }
        if access.spans[1 - side].done < latest_start {
            found.push(access.events);
        }
    }
    found
}

/// The ends of the calls that complete accesses: flushes, unlocks, `MPI_Win_complete` and fences.
struct Completions<'g> {
    graph: &'g EventGraph<'g>,
    /// In rising order, by chain, window and target, which is None for all.
    times: HashMap<(u32, u32, Option<u32>), Vec<f64>>,
}

impl<'g> Completions<'g> {
    fn of(graph: &'g EventGraph<'g>) -> Self {
        let mut times: HashMap<_, Vec<f64>> = HashMap::default();
        for event in &graph.events {
            let completing = graph.operation(event).filter(|operation| {
                operation.act.is_lock() || matches!(operation.act, Act::Flush | Act::Start)
            });
            let of_operation = completing.map(|own| (own.communicator, own.peer, own.end));
            let of_fence = graph.part(event).map(|part| (part.communicator, None, part.end));
            if let Some((window, target, end)) = of_operation.or(of_fence).filter(|(.., end)| !end.is_nan()) {
                times.entry((event.chain, window, target)).or_default().push(end);
            }
        }
        times.values_mut().for_each(|list| list.sort_by(f64::total_cmp));
        Self { graph, times }
    }

    /// None for what is no access.
    fn span(&self, at: u32) -> Option<Span> {
        let event = self.graph.events.get(at as usize)?;
        let (Memory { window, target }, start) =
            (self.graph.access(event)?.memory, self.graph.operation(event)?.start);
        let next = |target: Option<u32>| {
            let times = self.times.get(&(event.chain, window, target))?;
            times.get(times.partition_point(|&end| end <= start)).copied()
        };
        Some(Span {
            start,
            done: next(Some(target)).into_iter().chain(next(None)).fold(f64::INFINITY, f64::min),
        })
    }
}
