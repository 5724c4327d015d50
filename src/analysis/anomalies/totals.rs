//! All that a report needs of the anomalies, in two summaries that merge and do not grow with them.

use std::collections::BinaryHeap;
use std::ops::AddAssign;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Detection;
use super::report::Describer;
use super::selection::{Bins, Filter};
use super::tally::{Standing, Tally, offer};
use crate::analysis::total::add_maps;
use crate::model::{Anomaly, ContainerId, NameId, PathId};

const TIME_SLOTS: usize = 32;
pub(super) const WORST: usize = 100;

/// What the ids of call paths and the edges of bins follow from.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub(super) paths: HashMap<PathId, Tally>,
    pub(super) largest_severity: f64,
}

impl Census {
    pub fn of(blocks: &[Vec<Anomaly>]) -> Self {
        let add = |mut census: Self, block: &Vec<Anomaly>| {
            for anomaly in block {
                *census.paths.entry(anomaly.path).or_default() += Tally::of(anomaly);
                census.largest_severity = census.largest_severity.max(anomaly.severity);
            }
            census
        };
        blocks.par_iter().fold(Self::default, add).reduce(Self::default, Self::merge)
    }

    pub fn merge(self, other: Self) -> Self {
        let largest_severity = self.largest_severity.max(other.largest_severity);
        Self { paths: add_maps(self.paths, other.paths), largest_severity }
    }
}

/// The sums over a selection.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// By bin and path.
    pub(super) cells: HashMap<(i16, PathId), Tally>,
    /// By function and rank.
    pub(super) shares: HashMap<(NameId, ContainerId), Tally>,
    /// For each rank, how many start in each part of the time.
    pub(super) slots: HashMap<ContainerId, Slots>,
    /// The worst of all and the worst of each function, in order and with their numbers.
    pub(super) worst: Vec<(u64, Anomaly)>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Slots(pub [u64; TIME_SLOTS]);

impl AddAssign for Slots {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }
}

#[inline]
pub(super) fn slot(anomaly: &Anomaly, (start, end): (f64, f64), slots: usize) -> usize {
    (((anomaly.start - start) / (end - start) * slots as f64) as u32 as usize).min(slots - 1)
}

impl Totals {
    pub fn of(describer: &Describer, filter: &Filter, scale: Bins) -> Self {
        let (detection, span) = (describer.detection, filter.span(describer.run));
        let names = Vec::from_iter(
            [NameId::default()]
                .into_iter()
                .chain(detection.table.tree.paths().map(|path| detection.table.tree[path].name)),
        );
        let scan = |blocks: Vec<_>| {
            let (mut totals, mut heap) = (Self::default(), BinaryHeap::new());
            let mut shares = HashMap::<_, (Tally, Standing)>::default();
            for (number, anomaly) in
                blocks.into_iter().flatten().filter(|&(_, anomaly): &(u64, &Anomaly)| filter.keeps(anomaly))
            {
                let (tally, standing) = (Tally::of(anomaly), detection.standing(number, anomaly));
                let (bin, owner) = (
                    scale.of(anomaly.severity, detection.largest_severity),
                    describer.owners[anomaly.container.index()],
                );
                *totals.cells.entry((bin, anomaly.path)).or_default() += tally;
                totals.slots.entry(owner).or_default().0[slot(anomaly, span, TIME_SLOTS)] += 1;
                let share = shares
                    .entry((names[anomaly.path.index()], owner))
                    .or_insert((Tally::default(), standing));
                share.0 += tally;
                if standing < share.1 {
                    share.1 = standing;
                }
                offer(&mut heap, WORST, standing);
            }
            let numbers =
                heap.into_iter().chain(shares.values().map(|share| share.1)).map(|(_, number)| number);
            totals.worst = numbers.filter_map(|number| Some((number, *detection.get(number)?))).collect();
            totals.shares = shares.into_iter().map(|(key, share)| (key, share.0)).collect();
            Self::default().merge(totals, detection)
        };
        // Merging is dear, so there are few parts.
        let size = detection.table.blocks.len().div_ceil(4 * rayon::current_num_threads()).max(1);
        detection.blocks().chunks(size).map(scan).reduce(Self::default, |a, b| a.merge(b, detection))
    }

    pub fn merge(self, other: Self, detection: &Detection) -> Self {
        let mut worst = [self.worst, other.worst].concat();
        worst.sort_by_key(|(number, anomaly)| detection.standing(*number, anomaly));
        worst.dedup_by_key(|(number, _)| *number);
        let (mut functions, mut places) = (HashSet::default(), 0..);
        worst.retain(|(_, anomaly)| {
            functions.insert(detection.table.tree[anomaly.path].name) | (places.next() < Some(WORST))
        });
        Self {
            cells: add_maps(self.cells, other.cells),
            slots: add_maps(self.slots, other.slots),
            shares: add_maps(self.shares, other.shares),
            worst,
        }
    }
}
