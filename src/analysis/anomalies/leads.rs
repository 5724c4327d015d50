//! Where the anomalies of a leading function mostly lie.

use super::report::{Describer, FunctionAnomalies, OneAnomaly, PathAnomalies};
use super::tally::Sums;
use super::totals::Leaders;
use crate::model::{NameId, PathId};

#[derive(Clone, Debug)]
pub(crate) struct Lead {
    pub function: String,
    pub sums: Sums,
    /// Chimbuko's detectors also flag calls that are unusually fast.
    pub are_all_slow: bool,
    /// The rank, or else the container, that has most of them.
    pub container: String,
    pub on_container: Sums,
    /// The path that has most of them, unless nothing calls the function there.
    pub path: Option<PathAnomalies>,
    pub worst: OneAnomaly,
}

impl Describer<'_> {
    pub fn name_of(&self, function: &FunctionAnomalies) -> NameId {
        self.detection.table.tree[function.call_paths[0].path].name
    }

    /// `leaders` must have been gathered for this function.
    pub fn lead(&self, function: &FunctionAnomalies, leaders: &Leaders) -> Lead {
        let (tree, name) = (&self.detection.table.tree, self.name_of(function));
        let ranks = leaders.shares.iter().filter(|(key, _)| key.0 == name);
        let (&(_, owner), tally) =
            ranks.min_by_key(|&(key, tally)| (self.detection.order(tally), key)).expect("it has anomalies");
        let (number, worst) = leaders
            .worst
            .iter()
            .find(|(_, worst)| tree[worst.path].name == name)
            .expect("it has a worst one");
        Lead {
            function: function.name.clone(),
            sums: function.sums,
            are_all_slow: self.detection.ranks_by_time_lost(),
            container: self.containers.of(owner),
            on_container: tally.sums(),
            path: function.call_paths.first().filter(|top| tree[top.path].caller != PathId::ROOT).cloned(),
            worst: self.one(*number, worst),
        }
    }
}
