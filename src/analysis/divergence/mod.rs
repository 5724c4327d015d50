//! Where runs communicate differently, and which source line is to blame.

mod accesses;
mod actions;
mod align;
mod causes;
mod choices;
mod compare;
mod data;
mod deeds;
mod difference;
mod excerpt;
mod interleaving;
pub(crate) mod kernels;
pub(crate) mod meta_score;
mod pair;
pub(crate) mod races;
mod rank_classes;
mod rank_match;
mod route;
mod sequences;
pub(crate) mod sites;
mod tally;
#[cfg(test)]
mod tests;
mod threads;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::causes::Cause;
pub(crate) use self::compare::{Channel, Comparison, compare};
pub(crate) use self::data::check_ignored;
use self::data::words::Standing;
use self::kernels::{Slice, Slicing};
use self::meta_score::{Distance, Score};
use self::sites::{Place, Site, Times};
use self::tally::Precedence;
use super::events::EventGraph;
pub(crate) use super::events::unseen::Unseen;
use crate::error::{Error, Result};
use crate::model::{ProblemKind, Run, TimeUnit};
use crate::progress::Step;

/// How ranks are matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// One to one, by early events and then by peers
    #[default]
    Peers,
    /// The meta-process graph heuristic
    MetaScore,
}

/// Whether and how to match ranks that are numbered differently, and which data to leave out.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RankMatching {
    /// Match the ranks by their behaviour, not by their numbers
    pub match_ranks: bool,
    /// How to match them
    pub method: Method,
    /// meta-score: the form of the score
    pub score: Score,
    /// meta-score: the distance between ranks
    pub distance: Distance,
    /// The sites whose data is left out, each as `FILE:LINE` or a function
    pub ignore: Vec<String>,
}

/// What differs between runs. Each later run is compared with the first, and counts are summed.
pub(crate) struct Differences {
    pub differing_receives: u64,
    pub unpaired_messages: u64,
    pub time_unit: TimeUnit,
    /// How many each run has, or 0 if that is unknown.
    pub ranks: Vec<usize>,
    pub other_size: Option<OtherSize>,
    /// The causes, the earliest first, and then the consequences.
    pub sites: Vec<Site>,
    /// The earliest cause outside the phase, if a difference within it may follow from one.
    pub outside: Option<Site>,
    pub unseen: BTreeSet<Unseen>,
    /// That of any later run, with that of the first.
    pub is_data_compared: bool,
    pub ignores_data: bool,
    pub rank_map: BTreeMap<u32, Option<u32>>,
    pub rank_distances: Vec<Vec<Option<f64>>>,
    pub groups: Vec<Vec<usize>>,
    pub sliced_by: &'static str,
    pub slices: Vec<Slice>,
    pub channels: Vec<Channel>,
    pub chain_names: Vec<String>,
}

/// The first run that differs from run 1 and has another number of ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OtherSize {
    /// Counted from 1.
    pub run: usize,
    pub ranks: usize,
    pub ranks_of_first: usize,
}

pub(crate) fn differences(runs: &[&Run], matching: &RankMatching) -> Result<Differences> {
    check_count(runs.len())?;
    // Each run gets a graph, a comparison and its features.
    let step = Step::counted("comparing runs", 3 * runs.len());
    let graphs: Vec<EventGraph> = runs
        .par_iter()
        .enumerate()
        .map(|(index, run)| step.part(graph_of(run, index)))
        .collect::<Result<_>>()?;
    check_ignored(&graphs[0], &matching.ignore)?;
    let compare_all = || {
        graphs
            .par_iter()
            .enumerate()
            .map(|(run, graph)| step.part(compare([&graphs[0], graph], run, matching)))
            .collect()
    };
    let slicing = Slicing::of(&graphs.par_iter().map(kernels::extent).collect::<Vec<_>>());
    let distances = || {
        // Their labels are logical times, which all that came before a phase would shift.
        if runs[0].focus.is_some() {
            return vec![Vec::new()];
        }
        let features: Vec<_> = graphs.par_iter().map(|graph| step.part(slicing.features(graph))).collect();
        kernels::pairs(graphs.len())
            .par_iter()
            .map(|&[a, b]| kernels::distances(&features[a], &features[b]))
            .collect()
    };
    let (comparisons, distances): (_, Vec<_>) = rayon::join(compare_all, distances);
    let units = Vec::from_iter(runs.iter().map(|run| run.time_unit()));
    let found =
        conclude(comparisons, || graphs.par_iter().map(sites::times).collect(), &units, slicing, &distances);
    Ok(Differences { chain_names: deeds::chain_names(&graphs[0]), ..found })
}

pub(crate) fn check_count(runs: usize) -> Result<()> {
    let refusal = || Error::Usage("diff needs at least two runs; `ranklens races` takes one".into());
    (runs >= 2).then_some(()).ok_or_else(refusal)
}

pub(crate) fn graph_of(run: &Run, index: usize) -> Result<EventGraph<'_>> {
    let name = format!("run {}", index + 1);
    let advice = "all that is lost would seem a difference between the runs";
    run.problems.refuse(&name, ProblemKind::loses_calls, advice)?;
    EventGraph::new(run.whole(), &name)
}

/// Joins what was found of each run, and of each of the [`kernels::pairs`].
pub(crate) fn conclude(
    mut comparisons: Vec<Comparison>,
    times: impl FnOnce() -> Vec<Times>,
    units: &[TimeUnit],
    slicing: Slicing,
    distances: &[kernels::Distances],
) -> Differences {
    let mut groups: IndexMap<Option<u64>, Vec<usize>> = IndexMap::new();
    for (found, run) in comparisons.iter().zip(1..) {
        groups.entry(found.behaviour.or(comparisons[0].behaviour)).or_default().push(run);
    }
    groups.sort_by_key(|_, runs| Reverse(runs.len()));

    let (time_unit, other_size) = (TimeUnit::common(units), other_size(&comparisons));
    let ranks = Vec::from_iter(comparisons.iter().map(|found| found.ranks));
    for found in comparisons.iter_mut().filter(|found| compare::differ_in_size(found.ranks, ranks[0])) {
        found.sites.iter_mut().for_each(|(_, site)| site.from_size = site.count);
    }
    let mut sites =
        merged(comparisons.iter_mut().flat_map(|comparison| std::mem::take(&mut comparison.sites)));
    let outside =
        merged(comparisons.iter_mut().flat_map(|own| std::mem::take(&mut own.outside))).into_iter().next();
    if sites.iter().any(|site| site.kind == Cause::Race)
        && let Some(times) = times().into_iter().collect::<Option<Vec<_>>>()
    {
        for site in sites.iter_mut().filter(|site| site.kind == Cause::Race) {
            let of_runs = times.iter().map(|times| times.get(&site.place).copied().unwrap_or(0.0));
            site.times = of_runs.zip(units).map(|(time, unit)| time * unit.size_in(time_unit)).collect();
        }
    }
    let sum = |count: fn(&Comparison) -> u64| comparisons.iter().map(count).sum();
    let (differing_receives, unpaired_messages) =
        (sum(|found| found.differing_receives), sum(|found| found.unpaired_messages));
    let unseen = comparisons.iter().flat_map(|found| &found.unseen).copied().collect();
    let is_data_compared = comparisons.iter().any(|found| found.is_data_compared);
    let ignores_data = comparisons.iter().any(|found| found.ignores_data);
    let Comparison { rank_map, rank_distances, channels, .. } = comparisons.swap_remove(1);
    let groups = groups.into_values().collect();
    Differences {
        differing_receives,
        unpaired_messages,
        time_unit,
        ranks,
        other_size,
        sites,
        outside,
        unseen,
        is_data_compared,
        ignores_data,
        rank_map,
        rank_distances,
        groups,
        sliced_by: slicing.name(),
        slices: kernels::slices(distances),
        channels,
        chain_names: Vec::new(),
    }
}

/// Races that different data follows come first: those of the most runs, and of those the nearest to it. Within
/// one standing, a cause that no other precedes comes first, and of those the one that most runs share.
fn merged(all: impl Iterator<Item = (Precedence, Site)>) -> Vec<Site> {
    let mut sites: IndexMap<Place, (Precedence, Site)> = IndexMap::new();
    let mut runs_with_data = IndexMap::<Place, u64>::new();
    for (precedence, site) in all {
        let leads_to_data = matches!(precedence.standing, Standing::RaceBeforeData { .. });
        *runs_with_data.entry(site.place.clone()).or_default() += u64::from(leads_to_data);
        let Some((known_precedence, known)) = sites.get_mut(&site.place) else {
            sites.insert(site.place.clone(), (precedence, site));
            continue;
        };
        let sums = (known.count + site.count, known.from_size + site.from_size, known.runs + 1);
        if precedence < *known_precedence {
            (*known_precedence, *known) = (precedence, site);
        }
        (known.count, known.from_size, known.runs) = sums;
    }
    sites.sort_by_key(|place, (own, site)| {
        let standing = (Reverse(runs_with_data[place]), own.standing);
        (own.is_consequence, standing, own.preceded, Reverse(site.runs), own.time, own.cause)
    });
    sites.into_values().map(|(_, site)| site).collect()
}

fn other_size(comparisons: &[Comparison]) -> Option<OtherSize> {
    let ranks_of_first = comparisons[0].ranks;
    let (other, run) = comparisons
        .iter()
        .zip(1..)
        .find(|(found, _)| compare::differ_in_size(found.ranks, ranks_of_first) && !found.sites.is_empty())?;
    Some(OtherSize { run, ranks: other.ranks, ranks_of_first })
}
