//! Racing one-sided accesses in two runs. No input has their results, but times may show their order.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::actions::Counterparts;
use super::difference::{Difference, Mark, Stream};
use super::pair::Pair;
use crate::analysis::events::EventGraph;
use crate::analysis::events::accesses::{Access, Cell};
use crate::model::Act;

#[derive(Default)]
pub(super) struct Races {
    /// The reads that came before a write in one run, and after it in the other.
    pub reordered: Vec<Difference>,
    /// The other reads that race.
    pub suspects: Vec<Difference>,
}

/// When an access began, and when it had surely taken effect.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    done: f64,
}

/// An access that both runs have.
struct Shared {
    access: Access,
    events: [u32; 2],
    spans: [Span; 2],
}

pub(super) fn compare(pair: &Pair, counterparts: &Counterparts) -> Races {
    let racing = [0, 1].map(|side| pair.graph(side).racing_accesses());
    if racing.iter().all(|reads| reads.is_empty()) {
        return Races::default();
    }
    let mut reordered = BTreeSet::new();
    for mut accesses in shared_by_cell(pair, counterparts).into_values() {
        reordered.extend(overtaken(&mut accesses, 0));
        reordered.extend(overtaken(&mut accesses, 1));
    }
    // Clocks may err, but cannot make a race where the program orders the two.
    reordered.retain(|events| (0..2).any(|side| racing[side].contains_key(&events[side])));

    let mark = |side: usize, at: u32| Some(Mark::of_event(pair.graph(side), at));
    let difference = |marks| Difference { stream: Stream::Access, marks };
    let first = racing[0].keys().map(|&at| difference([mark(0, at), None]));
    let second = racing[1].keys().map(|&at| difference([None, mark(1, at)]));
    Races {
        reordered: reordered.into_iter().map(|[a, b]| difference([mark(0, a), mark(1, b)])).collect(),
        suspects: first.chain(second).collect(),
    }
}

fn shared_by_cell(pair: &Pair, counterparts: &Counterparts) -> HashMap<Cell, Vec<Shared>> {
    let completions = [0, 1].map(|side| Completions::of(pair.graph(side)));
    let shared = |(at, &other): (u32, &u32)| {
        let access = pair.graph(0).access(pair.event(0, at))?;
        let spans = [completions[0].span(at)?, completions[1].span(other)?];
        Some(Shared { access, events: [at, other], spans })
    };
    let mut by_cell: HashMap<Cell, Vec<Shared>> = HashMap::default();
    for own in (0..).zip(&counterparts[0]).filter_map(shared) {
        by_cell.entry(own.access.cell).or_default().push(own);
    }
    by_cell
}

/// The reads that began after a write was done in this run, and were done before it began in the other.
fn overtaken(accesses: &mut [Shared], side: usize) -> Vec<[u32; 2]> {
    accesses.sort_by(|a, b| a.spans[side].start.total_cmp(&b.spans[side].start));
    let mut writes = Vec::from_iter(accesses.iter().filter(|own| own.access.writes).map(|own| own.spans));
    writes.sort_by(|a, b| a[side].done.total_cmp(&b[side].done));
    let (mut writes, mut latest_start, mut found) = (writes.into_iter().peekable(), f64::MIN, Vec::new());
    for read in accesses.iter().filter(|own| own.access.reads) {
        while let Some(write) = writes.next_if(|write| write[side].done < read.spans[side].start) {
            latest_start = latest_start.max(write[1 - side].start);
        }
        if read.spans[1 - side].done < latest_start {
            found.push(read.events);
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
        let (Cell { window, target, .. }, start) =
            (self.graph.access(event)?.cell, self.graph.operation(event)?.start);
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
