//! The phases that a program marked, with their times.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Catalog, ContainerId, NameId, Phase, Renaming, Spans};

/// One phase. A rank counts as its thread with the most time in it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct MarkedPhase {
    pub name: String,
    /// Summed over the ranks.
    pub time: f64,
    /// How many ranks have it.
    pub ranks: u64,
    /// The time of the rank that has most.
    pub longest: f64,
    /// How often it began, summed over the ranks.
    pub count: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    count: u64,
    time: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Marks(BTreeMap<(NameId, ContainerId), Tally>);

impl Marks {
    pub fn add(&mut self, phases: &[Phase]) {
        let mut lists = BTreeMap::<_, Vec<_>>::new();
        phases
            .iter()
            .for_each(|own| lists.entry((own.name, own.container)).or_default().push((own.start, own.end)));
        for (key, list) in lists {
            // One that is nested in itself counts once.
            self.add_tally(key, Tally { count: list.len() as u64, time: Spans::from_iter(list).length() });
        }
    }

    fn add_tally(&mut self, key: (NameId, ContainerId), Tally { count, time }: Tally) {
        let known = self.0.entry(key).or_default();
        *known = Tally { count: known.count + count, time: known.time + time };
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        for ((name, container), tally) in other.0 {
            self.add_tally((renaming.name(name), container), tally);
        }
    }

    /// The longest first.
    pub fn list(&self, catalog: &Catalog) -> Vec<MarkedPhase> {
        let (owners, mut by_name) =
            (catalog.owners(), BTreeMap::<NameId, BTreeMap<ContainerId, Tally>>::new());
        for (&(name, container), &tally) in &self.0 {
            let rank = by_name.entry(name).or_default().entry(owners[container.index()]).or_insert(tally);
            if tally.time > rank.time {
                *rank = tally;
            }
        }
        let describe = |(name, ranks): (NameId, BTreeMap<ContainerId, Tally>)| MarkedPhase {
            name: catalog.names.text(name).into(),
            time: ranks.values().map(|rank| rank.time).sum(),
            ranks: ranks.len() as u64,
            longest: ranks.values().map(|rank| rank.time).fold(0.0, f64::max),
            count: ranks.values().map(|rank| rank.count).sum(),
        };
        let mut phases = Vec::from_iter(by_name.into_iter().map(describe));
        phases.sort_by(|a, b| b.time.total_cmp(&a.time).then_with(|| a.name.cmp(&b.name)));
        phases
    }
}
