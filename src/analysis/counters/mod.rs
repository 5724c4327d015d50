//! Which hardware resource explains a region's loss of efficiency, as DASHING finds it.

pub(crate) mod compatibility;
pub(crate) mod loads;
mod pursuit;
pub(crate) mod sampled;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::loads::{Load, loads};
use crate::model::{Architecture, CounterTable, Region};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Solver {
    /// Non-negative least squares: a counter can only add to the loss
    #[default]
    Nnls,
    /// Plain least squares
    Lstsq,
}

#[derive(Clone, Copy)]
pub(crate) struct Fitting {
    /// How counters are fitted to the loss
    pub solver: Solver,
    /// The number of randomised pursuits
    pub trials: u32,
    /// Their seed
    pub seed: u64,
    /// Whether each counter is first scaled to run from 0 to 1.
    pub rescale: bool,
}

pub(crate) struct Scaling {
    /// The longest at the largest scale first.
    pub regions: Vec<RegionScaling>,
    /// In the order of the regions.
    pub loads: Vec<Load>,
    /// The counters that belong to no resource, and were left out.
    pub ungrouped: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RegionScaling {
    pub name: String,
    pub runtime: Vec<f64>,
    pub efficiency_loss: Vec<f64>,
    /// For each resource, the most important first: from 0 to 1, or null if it has no counter.
    pub importance: IndexMap<String, Option<f64>>,
    /// The most important first.
    pub counters: Vec<Counter>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Counter {
    pub name: String,
    pub resources: Vec<String>,
    pub importance: f64,
    /// Per process, if a resource of its is shared.
    pub values: Vec<f64>,
}

/// A column for each counter.
fn matrix<'a>(
    rows: usize,
    counters: impl ExactSizeIterator<Item = &'a Counter>,
    rescale: bool,
) -> DMatrix<f64> {
    let mut matrix = DMatrix::from_vec(
        rows,
        counters.len(),
        counters.flat_map(|counter| counter.values.clone()).collect(),
    );
    for mut column in matrix.column_iter_mut().filter(|_| rescale) {
        let (least, range) = (column.min(), column.max() - column.min());
        column.apply(|value| *value = if range > 0.0 { (*value - least) / range } else { 0.0 });
    }
    matrix
}

fn scaling(region: &Region, procs: &[f64], architecture: &Architecture, fitting: Fitting) -> RegionScaling {
    let grouped = |(name, values): &(String, Vec<f64>)| {
        let own = Vec::from_iter(
            architecture.resources_of(name).into_iter().map(|index| &architecture.resources[index]),
        );
        let values = values
            .iter()
            .zip(procs)
            .map(|(value, procs)| if own.iter().any(|resource| resource.1) { value / procs } else { *value })
            .collect();
        (!own.is_empty()).then(|| Counter {
            name: name.clone(),
            resources: own.iter().map(|resource| resource.0.clone()).collect(),
            importance: 0.0,
            values,
        })
    };
    let mut counters = Vec::from_iter(region.counters.iter().filter_map(grouped));
    let first = procs[0] * region.runtime[0];
    let loss = DVector::from_iterator(
        procs.len(),
        procs.iter().zip(&region.runtime).map(|(procs, time)| 1.0 - first / (procs * time)),
    );
    let mut columns = matrix(procs.len(), counters.iter(), fitting.rescale);
    for (mut column, counter) in columns.column_iter_mut().zip(&counters) {
        if region.known_shares.contains_key(&counter.name) {
            column.fill(0.0);
        }
        column.try_normalize_mut(0.0);
    }
    let weights =
        pursuit::mean_weights(&columns, &loss, fitting.solver, fitting.trials as usize, fitting.seed);
    let known =
        Vec::from_iter(counters.iter().map(|own| region.known_shares.get(&own.name).copied().unwrap_or(0.0)));
    let explained = |members: &[usize]| {
        let left =
            (&loss - columns.select_columns(members) * weights.select_rows(members)).norm() / loss.norm();
        members.iter().map(|&member| known[member]).fold((1.0 - left) * region.open_share, f64::max).max(0.0)
    };
    let of_resource = |(resource, _): &(String, bool)| {
        let members =
            Vec::from_iter((0..counters.len()).filter(|&index| counters[index].resources.contains(resource)));
        (resource.clone(), (!members.is_empty()).then(|| explained(&members)))
    };
    let mut importance: IndexMap<String, Option<f64>> =
        architecture.resources.iter().map(of_resource).collect();
    importance.sort_by(|_, a, _, b| b.unwrap_or(-1.0).total_cmp(&a.unwrap_or(-1.0)));
    counters.iter_mut().enumerate().for_each(|(index, counter)| counter.importance = explained(&[index]));
    counters.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    RegionScaling {
        name: region.name.clone(),
        runtime: region.runtime.clone(),
        efficiency_loss: loss.data.into(),
        importance,
        counters,
    }
}

pub(crate) fn analyse(table: &CounterTable, architecture: &Architecture, fitting: Fitting) -> Scaling {
    let mut regions: Vec<(RegionScaling, &Region)> = table
        .regions
        .par_iter()
        .with_max_len(1)
        .map(|region| (scaling(region, &table.procs, architecture, fitting), region))
        .collect();
    regions
        .sort_by(|(a, _), (b, _)| b.runtime[b.runtime.len() - 1].total_cmp(&a.runtime[a.runtime.len() - 1]));
    let names = table.regions.iter().flat_map(|region| &region.counters).map(|(name, _)| name);
    Scaling {
        loads: regions.iter().flat_map(|(scaling, region)| loads(region, scaling)).collect(),
        regions: regions.into_iter().map(|(scaling, _)| scaling).collect(),
        ungrouped: BTreeSet::from_iter(names)
            .into_iter()
            .filter(|name| architecture.resources_of(name).is_empty())
            .cloned()
            .collect(),
    }
}
