//! All that a report needs of the anomalies, in summaries that merge and do not grow with them.
//! Their inner loops index arrays, since hashing would take most of the time.

use std::collections::BinaryHeap;
use std::ops::AddAssign;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Detection;
use super::report::Describer;
use super::selection::{Bins, Filter};
use super::tally::{Tally, offer};
use crate::analysis::total::{Total, add_into, add_maps};
use crate::model::{Anomaly, CallTree, ContainerId, NameId, PathId};

const TIME_SLOTS: usize = 32;
const WORST: usize = 100;

/// Each part of the work has arrays of its own, so there are few.
fn blocks_per_part(blocks: usize) -> usize {
    blocks.div_ceil(2 * rayon::current_num_threads()).max(1)
}

/// What the ids of call paths and the edges of bins follow from.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Census {
    /// Their tallies have no time lost.
    pub(super) paths: HashMap<PathId, Tally>,
    pub(super) largest_severity: f64,
}

impl Census {
    pub fn of(blocks: &[Vec<Anomaly>], paths: usize) -> Self {
        Self::of_severities(blocks, paths, |own| (own.path, own.severity))
    }

    pub fn of_severities<Row: Sync>(
        blocks: &[Vec<Row>],
        paths: usize,
        of: impl Fn(&Row) -> (PathId, f64) + Sync,
    ) -> Self {
        let scan = |blocks: &[Vec<Row>]| {
            let (mut tallies, mut largest_severity) = (vec![Tally::default(); paths], 0.0);
            blocks.iter().flatten().map(&of).for_each(|(path, severity)| {
                let tally = &mut tallies[path.index()];
                tally.count += 1;
                tally.severity += Total::of(severity);
                if severity > largest_severity {
                    largest_severity = severity;
                }
            });
            let paths = (0..).map(PathId).zip(tallies).filter(|(_, tally)| tally.count > 0).collect();
            Self { paths, largest_severity }
        };
        blocks.par_chunks(blocks_per_part(blocks.len())).map(scan).reduce(Self::default, Self::merge)
    }

    pub fn most_severe_functions(&self, tree: &CallTree, count: usize) -> Vec<NameId> {
        let mut functions = HashMap::<NameId, Total>::default();
        add_into(&mut functions, self.paths.iter().map(|(&path, tally)| (tree[path].name, tally.severity)));
        functions
            .into_iter()
            .k_largest_by_key(count, |&(_, severity)| severity)
            .map(|(name, _)| name)
            .collect()
    }

    pub fn merge(self, other: Self) -> Self {
        let largest_severity = self.largest_severity.max(other.largest_severity);
        Self { paths: add_maps(self.paths, other.paths), largest_severity }
    }
}

/// A rank's anomalies, and how many start in each part of the time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct RankTotal {
    pub tally: Tally,
    pub over_time: [u64; TIME_SLOTS],
}

impl AddAssign for RankTotal {
    fn add_assign(&mut self, other: Self) {
        self.tally += other.tally;
        self.over_time.iter_mut().zip(other.over_time).for_each(|(sum, count)| *sum += count);
    }
}

#[inline]
pub(super) fn slot(anomaly: &Anomaly, (start, end): (f64, f64), slots: usize) -> usize {
    (((anomaly.start - start) / (end - start) * slots as f64) as u32 as usize).min(slots - 1)
}

/// The sums over a selection.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// By bin and path.
    pub cells: HashMap<(i16, PathId), Tally>,
    pub(super) ranks: HashMap<ContainerId, RankTotal>,
    /// In order, and with their numbers.
    pub worst: Vec<(u64, Anomaly)>,
}

impl Totals {
    pub fn of(describer: &Describer, filter: &Filter, scale: Bins) -> Self {
        let (detection, span) = (describer.detection, filter.span(describer.run));
        let scan = |blocks: Vec<_>| {
            let (mut cells, mut heap) = (HashMap::<_, Tally>::default(), BinaryHeap::new());
            // Most of a path's anomalies lie in one bin, which is likely the first that is met.
            let mut first_bins = vec![(0, Tally::default()); detection.table.tree.len()];
            let mut containers = vec![RankTotal::default(); describer.owners.len()];
            let chosen =
                blocks.into_iter().flatten().filter(|&(_, anomaly): &(u64, &Anomaly)| filter.keeps(anomaly));
            chosen.for_each(|(number, anomaly)| {
                let (tally, bin) = (Tally::of(anomaly), scale.of(anomaly.severity, detection.extent));
                match &mut first_bins[anomaly.path.index()] {
                    (first, sum) if *first == bin => *sum += tally,
                    unused if unused.1.count == 0 => *unused = (bin, tally),
                    _ => *cells.entry((bin, anomaly.path)).or_default() += tally,
                }
                let own = &mut containers[anomaly.container.index()];
                own.tally += tally;
                own.over_time[slot(anomaly, span, TIME_SLOTS)] += 1;
                offer(&mut heap, WORST, detection.standing(number, anomaly));
            });
            let used = (0..).map(PathId).zip(first_bins).filter(|(_, first)| first.1.count > 0);
            cells.extend(used.map(|(path, (bin, tally))| ((bin, path), tally)));
            let mut ranks = HashMap::<_, RankTotal>::default();
            for (&owner, own) in
                describer.owners.iter().zip(containers).filter(|(_, own)| own.tally.count > 0)
            {
                *ranks.entry(owner).or_default() += own;
            }
            let worst = heap
                .into_sorted_vec()
                .into_iter()
                .filter_map(|(_, number)| Some((number, *detection.get(number)?)));
            Self { cells, ranks, worst: worst.collect() }
        };
        let parts = detection.blocks().chunks(blocks_per_part(detection.table.blocks.len()));
        parts.map(scan).reduce(Self::default, |a, b| a.merge(b, detection))
    }

    pub fn merge(self, other: Self, detection: &Detection) -> Self {
        let mut worst = [self.worst, other.worst].concat();
        worst.sort_by_key(|(number, anomaly)| detection.standing(*number, anomaly));
        worst.truncate(WORST);
        Self { cells: add_maps(self.cells, other.cells), ranks: add_maps(self.ranks, other.ranks), worst }
    }
}

/// For each of the few functions that the findings are about: its anomalies by rank, and the worst.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leaders {
    pub(super) shares: HashMap<(NameId, ContainerId), Tally>,
    /// In order, and with their numbers.
    pub(super) worst: Vec<(u64, Anomaly)>,
}

impl Leaders {
    pub fn of(describer: &Describer, filter: &Filter, functions: &[NameId]) -> Self {
        let (detection, owners) = (describer.detection, &describer.owners);
        let (tree, others) = (&detection.table.tree, functions.len());
        // All other functions share one more place, which spares a branch that cannot be predicted.
        let place = |path| functions.iter().position(|&name| name == tree[path].name).unwrap_or(others);
        let places = Vec::from_iter([others].into_iter().chain(tree.paths().map(place)));
        let scan = |blocks: Vec<_>| {
            let (mut tallies, mut worst) =
                (vec![Tally::default(); (others + 1) * owners.len()], vec![None; others + 1]);
            let chosen =
                blocks.into_iter().flatten().filter(|&(_, anomaly): &(u64, &Anomaly)| filter.keeps(anomaly));
            chosen.for_each(|(number, anomaly)| {
                let (place, standing) = (places[anomaly.path.index()], detection.standing(number, anomaly));
                tallies[place * owners.len() + owners[anomaly.container.index()].index()] +=
                    Tally::of(anomaly);
                if worst[place].is_none_or(|known| standing < known) {
                    worst[place] = Some(standing);
                }
            });
            let keys = functions
                .iter()
                .flat_map(|&name| (0..owners.len() as u32).map(move |id| (name, ContainerId(id))));
            let worst = worst[..others]
                .iter()
                .flatten()
                .filter_map(|&(_, number)| Some((number, *detection.get(number)?)));
            Self {
                shares: keys.zip(tallies).filter(|(_, tally)| tally.count > 0).collect(),
                worst: worst.collect(),
            }
        };
        let parts = detection.blocks().chunks(blocks_per_part(detection.table.blocks.len()));
        parts.map(scan).reduce(Self::default, |a, b| a.merge(b, detection))
    }

    pub fn merge(self, other: Self, detection: &Detection) -> Self {
        let mut worst = [self.worst, other.worst].concat();
        worst.sort_by_key(|(number, anomaly)| detection.standing(*number, anomaly));
        let worst =
            worst.into_iter().unique_by(|(_, anomaly)| detection.table.tree[anomaly.path].name).collect();
        Self { shares: add_maps(self.shares, other.shares), worst }
    }
}
