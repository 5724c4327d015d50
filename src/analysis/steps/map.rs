//! How long each rank works during each step.

use rayon::prelude::*;
use serde::Serialize;

use crate::analysis::period::outside_mpi;
use crate::analysis::total::median;
use crate::model::{ContainerId, Run, Spans};
use crate::settle::{Calls, Thread};

const MOST_ROWS: usize = 256;

/// The chosen ranks' times outside MPI.
pub(crate) struct Work(Vec<(ContainerId, Spans)>);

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
    /// For each step, the most that one of them worked, in thousandths of [`StepMap::unit`].
    work: Vec<u32>,
    /// For each step, that one's container.
    containers: Vec<u32>,
}

impl Work {
    pub fn of(run: &Run) -> Self {
        let (whole, calls) = (run.whole(), Calls::of(run.whole()));
        let is_shown = |own: &&Thread| own.is_main(&whole.catalog) && run.is_chosen(own.container);
        let threads = calls.threads.par_iter().filter(is_shown);
        Self(threads.map(|thread| (thread.container, outside_mpi(whole, thread))).collect())
    }

    /// `edges` are the starts of some steps, and the end of the last.
    pub fn map(&self, run: &Run, edges: &[f64]) -> StepMap {
        let of_rank = |(container, outside): &(ContainerId, Spans)| {
            (*container, Vec::from_iter(edges.windows(2).map(|step| outside.time_within(step[0], step[1]))))
        };
        let ranks: Vec<(ContainerId, Vec<f64>)> = self.0.par_iter().map(of_rank).collect();
        let all = ranks.iter().flat_map(|(_, work)| work).copied();
        // The chosen ranks may make no MPI call.
        let usual = if ranks.is_empty() { 0.0 } else { median(all.clone()) };
        let unit = if usual > 0.0 { usual } else { all.fold(f64::MIN_POSITIVE, f64::max) };
        let row = |group: &[(ContainerId, Vec<f64>)]| {
            let busiest = |step: usize| {
                let shares =
                    group.iter().map(|(own, work)| ((1e3 * work[step] / unit).round() as u32, own.0));
                shares.max().expect("a group has a rank")
            };
            let (work, containers) = (0..edges.len() - 1).map(busiest).unzip();
            Row { ranks: [0, group.len() - 1].map(|at| run.catalog[group[at].0].rank), work, containers }
        };
        let rows = ranks.chunks(ranks.len().div_ceil(MOST_ROWS).max(1)).map(row).collect();
        StepMap { unit, is_unit_usual: usual > 0.0, rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_without_ranks_has_no_rows() {
        let run = crate::read::open("examples/runs/stencil.trace").unwrap();
        assert!(Work(Vec::new()).map(&run, &[0.0, 1.0, 2.0]).rows.is_empty());
    }
}
