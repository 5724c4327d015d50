//! Sums over groups of anomalies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;
use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Detection;
use crate::analysis::total::{Total, add_maps};
use crate::model::Anomaly;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub count: u64,
    pub severity: Total,
    lost: Total,
    knows_lost: bool,
}

impl Tally {
    #[inline]
    pub fn of(anomaly: &Anomaly) -> Self {
        let (severity, lost) = (Total::of(anomaly.severity), anomaly.time_lost());
        Self {
            count: 1,
            severity,
            lost: lost.map_or(Total::default(), Total::of),
            knows_lost: lost.is_some(),
        }
    }

    pub fn sums(&self) -> Sums {
        Sums {
            count: self.count,
            severity: self.severity.time(),
            time_lost: self.knows_lost.then(|| self.lost.time()),
        }
    }
}

impl AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.severity += other.severity;
        self.lost += other.lost;
        self.knows_lost |= other.knows_lost;
    }
}

/// The size of a group of anomalies.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Sums {
    /// How many there are.
    pub count: u64,
    /// Their summed exclusive time.
    pub severity: f64,
    /// Their summed excess over the usual time, if that is known.
    pub time_lost: Option<f64>,
}

impl Sums {
    /// With its times multiplied, for another unit.
    pub(crate) fn scaled(self, scale: f64) -> Self {
        Self { severity: self.severity * scale, time_lost: self.time_lost.map(|lost| lost * scale), ..self }
    }
}

pub(crate) type Standing = (Reverse<u64>, u64);

/// Keeps the `count` most important.
#[inline]
pub(super) fn offer(heap: &mut BinaryHeap<Standing>, count: usize, entry: Standing) {
    if heap.len() < count {
        heap.push(entry);
    } else if heap.peek().is_some_and(|least| entry < *least) {
        heap.peek_mut().into_iter().for_each(|mut least| *least = entry);
    }
}

impl Detection {
    /// Anomalies whose key is `None` are left out.
    pub(crate) fn tally_by<K: Hash + Eq + Send>(
        &self,
        key: impl Fn(&Anomaly) -> Option<K> + Sync,
    ) -> HashMap<K, Tally> {
        let add = |mut tallies: HashMap<K, Tally>, block: &Vec<Anomaly>| {
            for anomaly in block.iter().filter(|own| self.counts(own)) {
                if let Some(key) = key(anomaly) {
                    *tallies.entry(key).or_default() += Tally::of(anomaly);
                }
            }
            tallies
        };
        self.table.blocks.par_iter().fold(HashMap::default, add).reduce(HashMap::default, add_maps)
    }

    pub(crate) fn sums(&self) -> Sums {
        self.tally_by(|_| Some(())).remove(&()).unwrap_or_default().sums()
    }

    /// The key by which groups are ranked, the most important least.
    pub(crate) fn order(&self, tally: &Tally) -> Reverse<(Total, u64)> {
        Reverse((if self.ranks_by_time_lost() { tally.lost } else { tally.severity }, tally.count))
    }

    /// The key by which anomalies are ranked, the most important least. The bits of a time order as it does.
    #[inline]
    pub(crate) fn standing(&self, number: u64, anomaly: &Anomaly) -> Standing {
        (Reverse(self.importance(anomaly).abs().to_bits()), number)
    }

    /// The numbers of the most important among the chosen anomalies, the worst first.
    pub(crate) fn worst(&self, count: usize, chosen: impl Fn(&Anomaly) -> bool + Sync) -> Vec<u64> {
        let heaps = self.blocks().fold(BinaryHeap::new, |mut heap, block| {
            for (number, anomaly) in block.filter(|(_, anomaly)| chosen(anomaly)) {
                offer(&mut heap, count, self.standing(number, anomaly));
            }
            heap
        });
        let mut entries: Vec<_> = heaps.flat_map_iter(BinaryHeap::into_vec).collect();
        entries.par_sort_unstable();
        entries.into_iter().take(count).map(|(_, number)| number).collect()
    }
}
