//! How long each rank works during each step.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::Steps;
use super::divisions::divisions;
use crate::analysis::period::outside_mpi;
use crate::analysis::total::median;
use crate::model::{ContainerId, Run, Spans};
use crate::settle::{Calls, Thread};

const MOST_ROWS: usize = 256;
/// In thousandths of [`StepMap::unit`]. A cell with more work draws the eye, and so leads to its own time.
const NOTABLE: u32 = 1250;

/// The chosen ranks.
pub(crate) struct Work(Vec<Rank>);

struct Rank {
    container: ContainerId,
    outside_mpi: Spans,
    /// Those of its own steps, if it makes as many as the loop has. It may be several steps ahead of other ranks.
    edges: Option<Vec<f64>>,
}

#[derive(Serialize)]
pub(crate) struct StepMap {
    /// The median work of all ranks and steps, or the most if that is none.
    unit: f64,
    is_unit_usual: bool,
    rows: Vec<Row>,
}

/// Neighbouring ranks, if there are too many for a row each.
#[derive(Serialize)]
struct Row {
    /// The first and the last.
    ranks: [Option<u32>; 2],
    /// If not, some are measured during the loop's steps, and so work more in a longer one.
    have_own_steps: bool,
    /// For each step, the most that one of them worked, in thousandths of [`StepMap::unit`].
    work: Vec<u32>,
    /// For each step, that one's container.
    containers: Vec<u32>,
    /// The column, the start and the end of the steps with notable work.
    spans: Vec<(usize, f64, f64)>,
}

/// One rank in the steps of a map.
struct Stretch<'a> {
    rank: &'a Rank,
    edges: &'a [f64],
    work: Vec<f64>,
}

impl Work {
    pub fn of(run: &Run, steps: &Steps) -> Self {
        let (whole, calls) = (run.whole(), Calls::of(run.whole()));
        let is_shown = |own: &&Thread| own.is_main(&whole.catalog) && run.is_chosen(own.container);
        let describe = |thread: &Thread| {
            let ways = divisions(whole, thread, Some(steps.count)).into_iter().flat_map(|(_, all)| all);
            let edges = ways.map(|own| own.edges).find(|edges| edges.len() == steps.edges.len());
            Rank { container: thread.container, outside_mpi: outside_mpi(whole, thread), edges }
        };
        Self(calls.threads.par_iter().filter(is_shown).map(describe).collect())
    }

    /// `shown` are indices of steps.
    pub fn map(&self, run: &Run, steps: &Steps, shown: Range<usize>) -> StepMap {
        let ranks: Vec<Stretch> = self.0.par_iter().map(|rank| rank.during(steps, shown.clone())).collect();
        let all = ranks.iter().flat_map(|own| &own.work).copied();
        // The chosen ranks may make no MPI call.
        let usual = if ranks.is_empty() { 0.0 } else { median(all.clone()) };
        let unit = if usual > 0.0 { usual } else { all.fold(f64::MIN_POSITIVE, f64::max) };
        let groups = ranks.chunks(ranks.len().div_ceil(MOST_ROWS).max(1));
        StepMap {
            unit,
            is_unit_usual: usual > 0.0,
            rows: groups.map(|group| Row::of(group, run, unit)).collect(),
        }
    }
}

impl Rank {
    fn during<'a>(&'a self, steps: &'a Steps, shown: Range<usize>) -> Stretch<'a> {
        let edges = &self.edges.as_ref().unwrap_or(&steps.edges)[shown.start..=shown.end];
        let work = edges.windows(2).map(|step| self.outside_mpi.time_within(step[0], step[1]));
        Stretch { rank: self, edges, work: work.collect() }
    }
}

impl Row {
    fn of(group: &[Stretch], run: &Run, unit: f64) -> Self {
        let mut row = Self {
            ranks: [0, group.len() - 1].map(|at| run.catalog[group[at].rank.container].rank),
            have_own_steps: group.iter().all(|own| own.rank.edges.is_some()),
            work: Vec::new(),
            containers: Vec::new(),
            spans: Vec::new(),
        };
        for step in 0..group[0].work.len() {
            let busiest = group.iter().max_by(|a, b| a.work[step].total_cmp(&b.work[step]));
            let Stretch { rank, edges, work } = busiest.expect("a group has a rank");
            let work = (1e3 * work[step] / unit).round() as u32;
            row.work.push(work);
            row.containers.push(rank.container.0);
            row.spans.extend((work >= NOTABLE).then_some((step, edges[step], edges[step + 1])));
        }
        row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_without_ranks_has_no_rows() {
        let run = crate::read::open("examples/tour/particles").unwrap();
        assert!(Work(Vec::new()).map(&run, &Steps::of(&run).unwrap(), 0..2).rows.is_empty());
    }
}
