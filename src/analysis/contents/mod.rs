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
use super::spent::Spent;
use crate::model::{Names, Renaming, Tables};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub tallies: Tallies,
    pub traffic: Matrix,
    pub marks: Marks,
    pub spent: Spent,
    pub counted: EventSums,
    pub events: u64,
    pub variables: u64,
}

impl Contents {
    pub fn add(&mut self, names: &Names, tables: &Tables) {
        rayon::join(|| self.tallies.add(names, &tables.states), || self.traffic.add(&tables.links));
        self.marks.add(&tables.phases);
        self.spent = std::mem::take(&mut self.spent).join(Spent::of(&tables.samples));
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
