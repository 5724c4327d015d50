//! Where runs communicate differently, and which source line is to blame.

mod align;
mod causes;
mod compare;
mod excerpt;
pub(crate) mod kernels;
pub(crate) mod meta_score;
mod polls;
pub(crate) mod races;
mod rank_match;
pub(crate) mod sites;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use clap::{Args, ValueEnum};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::causes::Cause;
pub(crate) use self::compare::{Channel, Comparison, compare};
use self::kernels::{Slice, Slicing};
use self::meta_score::{Distance, Score};
use self::sites::{Place, Site, Times};
use super::events::EventGraph;
use super::finding::Finding;
use super::words::counted;
use crate::error::{Error, Result};
use crate::model::{ProblemKind, Run, TimeUnit};
use crate::progress::Step;

/// How ranks are matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// One to one, by early events and then by peers
    #[default]
    Peers,
    /// The meta-process graph heuristic
    MetaScore,
}

/// Whether and how to match ranks that are numbered differently.
#[derive(Args, Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None, next_help_heading = "Matching ranks")]
#[non_exhaustive]
pub struct RankMatching {
    /// Match the ranks by their behaviour, not by their numbers
    #[arg(long)]
    pub match_ranks: bool,
    /// How to match them
    #[arg(long, value_enum, ignore_case = true, default_value_t, requires = "match_ranks")]
    pub method: Method,
    /// meta-score: the form of the score
    #[arg(long, value_enum, ignore_case = true, default_value_t, requires = "match_ranks")]
    pub score: Score,
    /// meta-score: the distance between ranks
    #[arg(long, value_enum, ignore_case = true, default_value_t, requires = "match_ranks")]
    pub distance: Distance,
}

/// The result of `ranklens diff`. Each later run is compared with the first, and counts are summed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Divergence {
    /// How many receives got another message.
    pub differing_receives: u64,
    /// How many messages only one of two runs has.
    pub unpaired_messages: u64,
    /// What the times count: the unit of all runs, or seconds if theirs differ.
    pub time_unit: TimeUnit,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// The causes, the earliest first, and then the consequences.
    pub sites: Vec<Site>,
    /// For each rank of the first run, its rank in the second, or `None` if that is undecidable.
    pub rank_map: Vec<Option<u32>>,
    /// For the method `meta-score`, up to 256 ranks: the distances of those that pass its filter.
    pub rank_distances: Vec<Vec<Option<f64>>>,
    /// The runs that behaved alike, counted from 1, the largest group first.
    pub groups: Vec<Vec<usize>>,
    /// `collective` or `logical time`.
    pub sliced_by: &'static str,
    /// The kernel distances.
    pub slices: Vec<Slice>,
    #[serde(skip)]
    pub(crate) channels: Vec<Channel>,
    #[serde(skip)]
    pub(crate) chain_names: Vec<String>,
}

/// Compares the communication of two or more runs of one program.
///
/// # Errors
/// If there are fewer, or one has no messages and no MPI calls.
pub fn diff(runs: &[&Run], matching: &RankMatching) -> Result<Divergence> {
    check_count(runs.len())?;
    // Each run gets a graph, a comparison and its features.
    let step = Step::counted("comparing runs", 3 * runs.len());
    let graphs: Vec<EventGraph> = runs
        .par_iter()
        .enumerate()
        .map(|(index, run)| step.part(graph_of(run, index)))
        .collect::<Result<_>>()?;
    let compare_all = || {
        graphs
            .par_iter()
            .enumerate()
            .map(|(run, graph)| step.part(compare([&graphs[0], graph], run, matching)))
            .collect()
    };
    let slicing = Slicing::of(&graphs.par_iter().map(kernels::extent).collect::<Vec<_>>());
    let distances = || {
        let features: Vec<_> = graphs.par_iter().map(|graph| step.part(slicing.features(graph))).collect();
        kernels::pairs(graphs.len())
            .par_iter()
            .map(|&[a, b]| kernels::distances(&features[a], &features[b]))
            .collect()
    };
    let (comparisons, distances): (_, Vec<_>) = rayon::join(compare_all, distances);
    let chain_names =
        (0..graphs[0].chains.len().min(4096) as u32).map(|chain| sites::chain_name(&graphs[0], chain));
    let units = Vec::from_iter(runs.iter().map(|run| run.time_unit()));
    let found =
        conclude(comparisons, || graphs.par_iter().map(sites::times).collect(), &units, slicing, &distances);
    Ok(Divergence { chain_names: chain_names.collect(), ..found })
}

pub(crate) fn check_count(runs: usize) -> Result<()> {
    let refusal = || Error::Usage("diff needs at least two runs; `ranklens races` takes one".into());
    (runs >= 2).then_some(()).ok_or_else(refusal)
}

pub(crate) fn graph_of(run: &Run, index: usize) -> Result<EventGraph<'_>> {
    let name = format!("run {}", index + 1);
    let advice = "all that is lost would seem a difference between the runs";
    run.problems.refuse(&name, ProblemKind::loses_calls, advice)?;
    EventGraph::new(run, &name)
}

/// Joins what was found of each run, and of each of the [`kernels::pairs`].
pub(crate) fn conclude(
    mut comparisons: Vec<Comparison>,
    times: impl FnOnce() -> Vec<Times>,
    units: &[TimeUnit],
    slicing: Slicing,
    distances: &[kernels::Distances],
) -> Divergence {
    let mut groups: IndexMap<u64, Vec<usize>> = IndexMap::new();
    for (found, run) in comparisons.iter().zip(1..) {
        let behaviour = if found.sites.is_empty() { comparisons[0].behaviour } else { found.behaviour };
        groups.entry(behaviour).or_default().push(run);
    }
    groups.sort_by_key(|_, runs| Reverse(runs.len()));

    let (time_unit, other_size) = (TimeUnit::common(units), other_size(&comparisons));
    let mut sites =
        merged(comparisons.iter_mut().flat_map(|comparison| std::mem::take(&mut comparison.sites)));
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
    let findings = other_size.into_iter().chain(findings(&sites, time_unit)).collect();
    let Comparison { rank_map, rank_distances, channels, .. } = comparisons.swap_remove(1);
    let groups = groups.into_values().collect();
    Divergence {
        differing_receives,
        unpaired_messages,
        time_unit,
        findings,
        sites,
        rank_map,
        rank_distances,
        groups,
        sliced_by: slicing.name(),
        slices: kernels::slices(distances),
        channels,
        chain_names: Vec::new(),
    }
}

/// Each site comes with the logical time of its first difference.
fn merged(all: impl Iterator<Item = (u32, Site)>) -> Vec<Site> {
    let mut sites: IndexMap<Place, (u32, Site)> = IndexMap::new();
    for (time, site) in all {
        let known =
            sites.entry(site.place.clone()).or_insert((time, Site { count: 0, runs: 0, ..site.clone() }));
        let (count, runs) = (known.1.count + site.count, known.1.runs + 1);
        if (site.kind, time) < (known.1.kind, known.0) {
            *known = (time, site);
        }
        (known.1.count, known.1.runs) = (count, runs);
    }
    sites.sort_by_key(|_, (time, site)| {
        (site.kind == Cause::Consequence, Reverse(site.runs), *time, site.kind)
    });
    sites.into_values().map(|(_, site)| site).collect()
}

fn other_size(comparisons: &[Comparison]) -> Option<Finding> {
    let first = comparisons[0].ranks;
    let (other, run) = comparisons
        .iter()
        .zip(1..)
        .find(|(found, _)| compare::differ_in_size(found.ranks, first) && !found.sites.is_empty())?;
    let text = format!(
        "The runs have different numbers of ranks: {first} in run 1, and {} in run {run}. What differs between these two is taken to follow from that.",
        other.ranks
    );
    Some(Finding::new("diff", text))
}

fn findings(sites: &[Site], unit: TimeUnit) -> Vec<Finding> {
    const MOST: usize = 4;
    let (causes, consequences): (Vec<&Site>, Vec<&Site>) =
        sites.iter().partition(|site| site.kind != Cause::Consequence);
    let sentence = |(index, site): (usize, &&Site)| {
        let what = match (site.kind, site.inferred) {
            (Cause::Race, false) => "a race",
            (Cause::Race, true) => "what looks like a race (the input has no wildcard flags)",
            (Cause::Program, false) => "a choice of the program's own",
            (Cause::Program, true) => {
                "what looks like a choice of the program's own (the input shows no race before it)"
            }
            _ => "a receive of which the input cannot tell whether it raced",
        };
        let opening = if index == 0 { "The runs first differ through" } else { "They also differ through" };
        let mut text = format!(
            "{opening} {what}: {}. {}. This site has {}",
            site.place.in_words(),
            site.first,
            counted(site.count, "difference")
        );
        let (least, most) = (
            site.times.iter().copied().fold(f64::INFINITY, f64::min),
            site.times.iter().copied().fold(0.0, f64::max),
        );
        if most > 0.0 && unit.duration(least) != unit.duration(most) {
            text +=
                &format!(", and its time varies from {} to {}", unit.duration(least), unit.duration(most));
        }
        Finding { time: (most > 0.0).then_some(most - least), ..Finding::new("diff", text + ".") }
    };
    let following = consequences.iter().map(|site| site.count).sum::<u64>();
    let rest = format!(
        "The other {}, at {}, {} from {}.",
        counted(following, "difference"),
        counted(consequences.len() as u64, "site"),
        if following == 1 { "follows" } else { "follow" },
        if causes.len() == 1 { "it" } else { "these" }
    );
    causes
        .iter()
        .take(MOST)
        .enumerate()
        .map(sentence)
        .chain((causes.len() > MOST).then(|| {
            Finding::new(
                "diff",
                format!("The sites have {}.", counted((causes.len() - MOST) as u64, "more cause")),
            )
        }))
        .chain((following > 0 && !causes.is_empty()).then(|| Finding::new("diff", rest)))
        .collect()
}
