//! Sums over groups of anomalies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;
use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::Detection;
use crate::analysis::total::{Total, add_maps};
use crate::model::Anomaly;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub count: u64,
    pub severity: Total,
    lost: Total,
    knows_lost: bool,
}

impl Tally {
    #[inline]
    pub fn of(anomaly: &Anomaly) -> Self {
        let lost = anomaly.time_lost();
        Self {
            count: 1,
            severity: Total::of(anomaly.severity),
            lost: Total::of(lost.unwrap_or(0.0)),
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

impl Detection {
    /// Anomalies whose key is `None` are left out.
    pub(crate) fn tally_by<K: Hash + Eq + Send>(
        &self,
        key: impl Fn(&Anomaly) -> Option<K> + Sync,
    ) -> HashMap<K, Tally> {
        let add = |mut tallies: HashMap<K, Tally>, block: &Vec<Anomaly>| {
            for anomaly in block {
                if let Some(key) = key(anomaly) {
                    *tallies.entry(key).or_default() += Tally::of(anomaly);
                }
            }
            tallies
        };
        self.table.blocks.par_iter().fold(HashMap::default, add).reduce(HashMap::default, add_maps)
    }

    /// The key by which groups are ranked, the most important least.
    pub(crate) fn order(&self, tally: &Tally) -> Reverse<(Total, u64)> {
        Reverse((if self.ranks_by_time_lost() { tally.lost } else { tally.severity }, tally.count))
    }

    /// The numbers of the most important among the chosen anomalies, the worst first.
    pub(crate) fn worst(&self, count: usize, chosen: impl Fn(&Anomaly) -> bool + Sync) -> Vec<u64> {
        // The bits of a time order as the time does.
        type Heap = BinaryHeap<(Reverse<u64>, u64)>;
        let offer = |heap: &mut Heap, entry| {
            if heap.len() < count {
                heap.push(entry);
            } else if let Some(mut least) = heap.peek_mut().filter(|least| entry < **least) {
                *least = entry;
            }
        };
        let heaps = self.blocks().fold(Heap::new, |mut heap, block| {
            for (number, anomaly) in block.filter(|(_, anomaly)| chosen(anomaly)) {
                offer(&mut heap, (Reverse(self.importance(anomaly).abs().to_bits()), number));
            }
            heap
        });
        let mut entries: Vec<_> = heaps.flat_map_iter(Heap::into_vec).collect();
        entries.par_sort_unstable();
        entries.into_iter().take(count).map(|(_, number)| number).collect()
    }
}
