//! How the parts of a program's time change with the size of its job.

pub(crate) mod model;

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::model::{Forecast, LEAST_SIZES, Measurement, Model, rises};
use super::bill::{Bill, Item, Kind};
use super::places::SourceLine;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// The problem is the same at every size.
    Strong,
    /// It grows with the size.
    Weak,
}

/// What one run spent.
pub(crate) struct Costs {
    pub size: usize,
    /// The number of threads that call MPI.
    pub callers: usize,
    /// Along the critical path. It adds up to the run's time.
    pub critical: Bill,
    /// On the mean of those threads.
    pub mean: Bill,
}

impl Mode {
    /// From the smallest run and the largest. In weak scaling a rank's work stays the same, in every function.
    pub fn guess([small, large]: [&Costs; 2]) -> Self {
        /// A time stays if it falls by less than this power of the size, and is divided if by more than this.
        const STAYS: f64 = 0.2;
        const IS_DIVIDED: f64 = 0.6;
        /// A function tells from this share of the work.
        const TELLING: f64 = 0.05;
        let [stays, is_divided] =
            [STAYS, IS_DIVIDED].map(|power| (small.size as f64 / large.size as f64).powf(power));
        let [before, after] = [small, large].map(|run| run.mean.time_of(Item::is_programs));
        let mut telling = small
            .mean
            .charges
            .iter()
            .filter(|(item, own)| item.is_programs() && own.time >= TELLING * before);
        let has_divided_part = telling
            .any(|(item, own)| (f64::MIN_POSITIVE..is_divided * own.time).contains(&large.mean.time(item)));
        if after > stays * before && !has_divided_part { Self::Weak } else { Self::Strong }
    }

    /// The factor by which a time would change at best.
    pub fn ideal(self, from: usize, to: usize) -> f64 {
        if self == Self::Strong { from as f64 / to as f64 } else { 1.0 }
    }
}

/// The time by which a part of the largest run exceeds what the smallest would lead one to expect.
#[derive(Clone, Debug)]
pub(crate) struct Excess {
    pub item: Item,
    pub at: SourceLine,
    pub time: f64,
    /// In both runs.
    pub critical: [f64; 2],
    pub mean: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Loss {
    /// All ranks do more.
    Work,
    /// The one that the others wait for does more than they.
    Skew,
    Transfer,
}

/// Over `ideal` times those of the first run. The largest first.
pub(crate) fn excesses(runs: [&Costs; 2], ideal: f64, loss: Loss) -> Vec<Excess> {
    let of_item = |item: &Item| {
        let (critical, mean) = (runs.map(|run| run.critical.time(item)), runs.map(|run| run.mean.time(item)));
        let [before, after] = match (loss, item.kind == Kind::Mpi) {
            (Loss::Work, false) => mean,
            (Loss::Skew, false) => [0, 1].map(|run| critical[run] - mean[run]),
            (Loss::Transfer, true) => critical,
            _ => return None,
        };
        let charge = runs[1].critical.charges.get(item).or(runs[1].mean.charges.get(item))?;
        Some(Excess {
            item: item.clone(),
            at: charge.hottest_line(),
            time: after - ideal * before,
            critical,
            mean,
        })
    };
    let items = BTreeSet::from_iter(
        [&runs[1].critical, &runs[1].mean].into_iter().flat_map(|bill| bill.charges.keys()),
    );
    items
        .into_iter()
        .filter_map(of_item)
        .filter(|own| own.time > 0.0)
        .sorted_by(|a, b| b.time.total_cmp(&a.time))
        .collect()
}

/// One part of the critical path at every size.
#[derive(Clone, Debug)]
pub(crate) struct Growth {
    pub item: Item,
    pub at: SourceLine,
    /// The mean of the runs of each size.
    pub times: Vec<f64>,
    pub model: Option<Model>,
}

/// `runs` are in order of size. Parts that are small at every size count as `other`. The largest in the last run comes first.
pub(crate) fn growths(runs: &[&Costs]) -> Vec<Growth> {
    /// Of a run's time.
    const LEAST_SHARE: f64 = 0.005;
    /// A time is taken to be off by this share of itself, and by this share of its run's.
    const OWN_ERROR: f64 = 0.02;
    const RUN_ERROR: f64 = 0.002;
    // An error is never 0, and the sums of a fit, which divide by its square, stay finite.
    let least_error = f64::MIN_POSITIVE.sqrt().sqrt();
    let whole = |run: &Costs| run.critical.time_of(|_| true);
    let large = runs.iter().flat_map(|run| {
        let least = LEAST_SHARE * whole(run);
        run.critical.charges.iter().filter(move |(_, own)| own.time >= least)
    });
    let other = Item::other("other");
    let named = BTreeSet::from_iter(large.map(|(item, _)| item).filter(|&item| *item != other));
    let sizes = Vec::from_iter(runs.chunk_by(|a, b| a.size == b.size));
    let growth = |item: &Item| {
        let time = |run: &Costs| {
            if *item == other {
                run.critical.time_of(|own| !named.contains(own))
            } else {
                run.critical.time(item)
            }
        };
        let measure = |run: &&Costs| {
            let assumed = OWN_ERROR * time(run).abs() + RUN_ERROR * whole(run) + least_error;
            // A function's time rests on its samples.
            let charge = run.critical.charges.get(item).filter(|_| item.kind == Kind::Function);
            let error = assumed.hypot(charge.map_or(0.0, |own| own.variance.sqrt()));
            Measurement { size: run.size as f64, time: time(run), error }
        };
        let charge = runs.iter().rev().find_map(|run| run.critical.charges.get(item));
        let means = Vec::from_iter(
            sizes.iter().map(|own| Measurement::mean(&Vec::from_iter(own.iter().map(measure)))),
        );
        let times = Vec::from_iter(means.iter().map(|own| own.time));
        // Noise fits a steep term easily, and that would dwarf all else.
        let may_grow = item.kind != Kind::Other && rises(&means);
        // The wait for cores is the measuring machine's.
        let has_model = sizes.len() >= LEAST_SIZES && item.kind != Kind::NoCore;
        Growth {
            item: item.clone(),
            at: charge.map(|own| own.hottest_line()).unwrap_or_default(),
            model: has_model.then(|| Model::of(&Vec::from_iter(runs.iter().map(measure)), may_grow)),
            times,
        }
    };
    let all = named
        .iter()
        .copied()
        .chain([&other])
        .map(growth)
        .filter(|own| own.times.iter().any(|&time| time != 0.0));
    all.sorted_by(|a, b| b.times[sizes.len() - 1].total_cmp(&a.times[sizes.len() - 1])).collect()
}

/// Errors of different parts are taken to be independent.
pub(crate) fn in_all(parts: &[Forecast]) -> Forecast {
    let time: f64 = parts.iter().map(|part| part.time).sum();
    let margin = |bound: fn(&Forecast) -> f64| {
        parts.iter().map(|part| (bound(part) - part.time).powi(2)).sum::<f64>().sqrt()
    };
    Forecast { time, least: time - margin(|part| part.least), most: time + margin(|part| part.most) }
}
