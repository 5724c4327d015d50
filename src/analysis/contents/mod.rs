//! What a summary needs of a run's rows. It takes them in batches, and merges.

pub(crate) mod crowding;
pub(crate) mod functions;
pub(crate) mod idling;
pub(crate) mod marks;
pub(crate) mod messages;
pub(crate) mod profile;
pub(crate) mod setup;
pub(crate) mod trees;

use serde::{Deserialize, Serialize};

use self::marks::Marks;
use self::messages::Matrix;
use self::profile::Tallies;
use self::setup::EventSums;
use super::sample_sums::SampleSums;
use crate::model::{Names, Renaming, Tables};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub tallies: Tallies,
    pub traffic: Matrix,
    pub marks: Marks,
    pub spent: SampleSums,
    pub counted: EventSums,
    pub events: u64,
    pub variables: u64,
}

impl Contents {
    pub fn add(&mut self, names: &Names, tables: &Tables) {
        rayon::join(|| self.tallies.add(names, &tables.states), || self.traffic.add(&tables.links));
        self.marks.add(&tables.phases);
        self.spent = std::mem::take(&mut self.spent).join(SampleSums::of(tables));
        self.counted.add(&tables.counts);
        self.events += tables.events.iter().map(|track| track.len() as u64).sum::<u64>();
        self.variables += tables.variables.iter().map(|track| track.len() as u64).sum::<u64>();
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        self.tallies.merge(other.tallies, renaming);
        self.marks.merge(other.marks, renaming);
        self.spent.merge(other.spent, renaming);
        self.counted.merge(other.counted, renaming);
        self.add_traffic(other.traffic);
        (self.events, self.variables) = (self.events + other.events, self.variables + other.variables);
    }

    pub fn add_traffic(&mut self, traffic: Matrix) {
        self.traffic = std::mem::take(&mut self.traffic).merge(traffic);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Catalog, ContainerId, Location, Owner, Sample, StackFrame, StackId, ThreadState};

    /// A piece with one sample of each function, and ids of its own.
    fn piece(functions: &[(&str, f64)]) -> (Catalog, Contents) {
        let (mut catalog, mut tables, mut contents) =
            (Catalog::default(), Tables::default(), Contents::default());
        for &(name, weight) in functions {
            let (function, location) = (catalog.names.intern(name.as_bytes()), Location::default());
            let stack = catalog.stacks.intern(StackFrame {
                caller: StackId::EMPTY,
                function,
                location,
                owner: Owner::Program,
            });
            tables.samples.push(Sample {
                time: 1.0,
                weight,
                container: ContainerId::ROOT,
                stack,
                state: ThreadState::Running,
            });
        }
        contents.add(&catalog.names, &tables);
        (catalog, contents)
    }

    #[test]
    fn pieces_that_number_their_stacks_differently_merge_by_name() {
        let (mut catalog, mut contents) = piece(&[("f", 0.1), ("g", 2.0)]);
        let (other_catalog, other) = piece(&[("h", 4.0), ("f", 0.2)]);
        contents.merge(other, &catalog.absorb(&other_catalog));
        let times = contents.spent.by_stack(catalog.stacks.len());
        let named = |stack: StackId| {
            format!(
                "{} {}",
                catalog.names.text(catalog.stacks[stack].function),
                times[stack.index()].active()
            )
        };
        assert_eq!(Vec::from_iter(catalog.stacks.ids().map(named)), ["f 0.3", "g 2", "h 4"]);
    }
}
