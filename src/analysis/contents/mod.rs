//! What a summary needs of a run's rows. It takes them in batches, and merges.

pub(crate) mod marks;
pub(crate) mod messages;
pub(crate) mod profile;

use serde::{Deserialize, Serialize};

use self::marks::Marks;
use self::messages::Matrix;
use self::profile::Tallies;
use crate::model::{Names, Renaming, Tables};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub tallies: Tallies,
    pub traffic: Matrix,
    pub marks: Marks,
    pub events: u64,
    pub variables: u64,
}

impl Contents {
    pub fn add(&mut self, names: &Names, tables: &Tables) {
        rayon::join(|| self.tallies.add(names, &tables.states), || self.traffic.add(&tables.links));
        self.marks.add(&tables.phases);
        self.events += tables.events.iter().map(|track| track.len() as u64).sum::<u64>();
        self.variables += tables.variables.iter().map(|track| track.len() as u64).sum::<u64>();
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        self.tallies.merge(other.tallies, renaming);
        self.marks.merge(other.marks, renaming);
        self.add_traffic(other.traffic);
        (self.events, self.variables) = (self.events + other.events, self.variables + other.variables);
    }

    pub fn add_traffic(&mut self, traffic: Matrix) {
        self.traffic = std::mem::take(&mut self.traffic).merge(traffic);
    }
}
