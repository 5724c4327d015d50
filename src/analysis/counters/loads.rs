//! How a region's load is shared among the processes, and what it adds up to.

use serde::Serialize;

use super::RegionScaling;
use crate::model::{CounterTable, Region};

/// The counters that explain a region's loss are worth showing, up to this many.
const MOST_COUNTERS: usize = 5;
const SMALLEST_IMPORTANCE: f64 = 0.005;

/// The runtime of a region, or one of its counters.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Load {
    pub region: String,
    pub counter: String,
    /// For each configuration, each process's part of the sum. They are 0 where nothing was counted.
    pub shares: Vec<Vec<f64>>,
}

/// The process with the largest share in one configuration.
pub(crate) struct Busiest {
    pub configuration: usize,
    pub rank: usize,
    pub share: f64,
    /// Its share over the mean one.
    pub excess: f64,
}

impl Load {
    /// Where the load is shared least evenly. None if nothing was counted.
    pub fn worst(&self) -> Option<Busiest> {
        let of_configuration = |(configuration, shares): (usize, &Vec<f64>)| {
            let (rank, &share) = shares.iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(b.1))?;
            (share > 0.0).then_some(Busiest {
                configuration,
                rank,
                share,
                excess: share * shares.len() as f64,
            })
        };
        self.shares
            .iter()
            .enumerate()
            .filter_map(of_configuration)
            .max_by(|a, b| a.excess.total_cmp(&b.excess))
    }
}

/// The runtime first, and then the most important counters. There are none without values of single processes.
pub(super) fn loads(region: &Region, scaling: &RegionScaling) -> Vec<Load> {
    let important = scaling.counters.iter().filter(|counter| counter.importance > SMALLEST_IMPORTANCE);
    let names = important.take(MOST_COUNTERS).map(|counter| counter.name.as_str());
    let shares = |values: &Vec<f64>| {
        let sum: f64 = values.iter().sum();
        Vec::from_iter(values.iter().map(|value| if sum == 0.0 { 0.0 } else { value / sum }))
    };
    let load = |name: &str| {
        let shares = region.per_process.get(name)?.iter().map(shares).collect();
        Some(Load { region: region.name.clone(), counter: name.into(), shares })
    };
    [CounterTable::RUNTIME].into_iter().chain(names).filter_map(load).collect()
}

/// The time of all processes together, in two regions. It stays level in one that scales perfectly.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct RuntimeComparison {
    pub applications: [String; 2],
    pub regions: [String; 2],
    /// The numbers of processes at which both were measured.
    pub procs: Vec<f64>,
    /// For each region, its runtime times each of those numbers.
    pub total_runtimes: [Vec<f64>; 2],
}

/// One side of a comparison.
pub(crate) struct Measured<'a> {
    pub application: &'a str,
    pub procs: &'a [f64],
    pub region: &'a RegionScaling,
}

pub(crate) fn compare_runtimes(sides: [Measured; 2]) -> RuntimeComparison {
    let procs = Vec::from_iter(sides[0].procs.iter().copied().filter(|own| sides[1].procs.contains(own)));
    let totals = |side: &Measured| {
        let total =
            |procs: &f64| Some(procs * side.region.runtime[side.procs.iter().position(|own| own == procs)?]);
        procs.iter().filter_map(total).collect()
    };
    RuntimeComparison {
        applications: sides.each_ref().map(|side| side.application.into()),
        regions: sides.each_ref().map(|side| side.region.name.clone()),
        total_runtimes: sides.each_ref().map(totals),
        procs,
    }
}
