//! All that a report needs of the anomalies, in two summaries that merge and do not grow with them.

use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Detection;
use super::report::Describer;
use super::selection::{Bins, Filter};
use super::tally::{Standing, Tally, offer};
use crate::analysis::total::add_maps;
use crate::model::{Anomaly, ContainerId, NameId, PathId};

pub(super) const TIME_SLOTS: usize = 32;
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
    /// By rank and time.
    pub(super) slots: HashMap<(ContainerId, u32), Tally>,
    /// By function and rank.
    pub(super) shares: HashMap<(NameId, ContainerId), Tally>,
    /// The worst of all and the worst of each function, in order and with their numbers.
    pub(super) worst: Vec<(u64, Anomaly)>,
}

#[inline]
pub(super) fn slot(anomaly: &Anomaly, (start, end): (f64, f64), slots: usize) -> usize {
    (((anomaly.start - start) / (end - start) * slots as f64) as u32 as usize).min(slots - 1)
}

impl Totals {
    pub fn of(describer: &Describer, filter: &Filter, scale: Bins) -> Self {
        let (detection, span) = (describer.detection, filter.span(describer.run));
        type Part = (Totals, BinaryHeap<Standing>, HashMap<NameId, Standing>);
        let parts = detection.blocks().fold(Part::default, |(mut totals, mut heap, mut leaders), block| {
            for (number, anomaly) in block.filter(|(_, anomaly)| filter.keeps(anomaly)) {
                let (tally, standing) = (Tally::of(anomaly), detection.standing(number, anomaly));
                let (name, owner) =
                    (detection.table.tree[anomaly.path].name, describer.owners[anomaly.container.index()]);
                let bin = scale.of(anomaly.severity, detection.largest_severity);
                *totals.cells.entry((bin, anomaly.path)).or_default() += tally;
                *totals.slots.entry((owner, slot(anomaly, span, TIME_SLOTS) as u32)).or_default() += tally;
                *totals.shares.entry((name, owner)).or_default() += tally;
                offer(&mut heap, WORST, standing);
                leaders.entry(name).and_modify(|leader| *leader = standing.min(*leader)).or_insert(standing);
            }
            (totals, heap, leaders)
        });
        let finish = |(totals, heap, leaders): Part| {
            let numbers = heap.into_iter().chain(leaders.into_values()).map(|(_, number)| number);
            let worst = numbers.filter_map(|number| Some((number, *detection.get(number)?))).collect();
            Self::default().merge(Self { worst, ..totals }, detection)
        };
        parts.map(finish).reduce(Self::default, |a, b| a.merge(b, detection))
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
