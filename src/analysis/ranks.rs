//! A choice of ranks, as users write it.

use std::ops::RangeInclusive;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::words::rank_list;
use crate::error::{Error, Result};
use crate::model::Catalog;

const NO_RANKS: &str = "--rank needs ranks, and no container of this run is named like one";

/// A set of ranks, parsed from text such as `0,4-7`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ranks(Vec<RangeInclusive<u32>>);

impl FromStr for Ranks {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
        };
        let ranges: Option<_> = text.split(',').map(range).collect();
        ranges.map(Self).ok_or_else(|| Error::Usage("expected ranks such as 3 or 0,4-7".into()))
    }
}

impl TryFrom<String> for Ranks {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Ranks> for String {
    fn from(Ranks(ranges): Ranks) -> Self {
        Vec::from_iter(ranges.iter().map(|range| format!("{}-{}", range.start(), range.end()))).join(",")
    }
}

impl Ranks {
    pub(crate) fn contains(&self, rank: Option<u32>) -> bool {
        rank.is_some_and(|rank| self.0.iter().any(|range| range.contains(&rank)))
    }

    /// For each container, whether it belongs to one of the ranks. No choice takes all.
    pub(crate) fn choose(ranks: Option<&Self>, catalog: &Catalog) -> Result<Vec<bool>> {
        let Some(ranks) = ranks else { return Ok(vec![true; catalog.containers.len()]) };
        let known = catalog.containers.iter().map(|container| container.rank);
        let chosen = Vec::from_iter(known.clone().map(|rank| ranks.contains(rank)));
        match (known.clone().flatten().min(), known.flatten().max()) {
            _ if chosen.contains(&true) => Ok(chosen),
            (Some(first), Some(last)) => {
                Err(Error::Usage(format!("the run has no such rank; its ranks lie from {first} to {last}")))
            }
            _ => Err(Error::Usage(NO_RANKS.into())),
        }
    }

    /// Those that a run has, in order. A range may reach beyond them, but each must have one.
    pub(crate) fn of_run(&self, catalog: &Catalog) -> Result<Vec<u32>> {
        let known = catalog.containers.iter().filter_map(|own| own.rank).sorted().dedup().collect_vec();
        let within = |range: &RangeInclusive<u32>| {
            &known[known.partition_point(|rank| rank < range.start())
                ..known.partition_point(|rank| rank <= range.end())]
        };
        match self.0.iter().find(|range| within(range).is_empty()) {
            None => Ok(self.0.iter().flat_map(within).copied().sorted().dedup().collect()),
            Some(_) if known.is_empty() => Err(Error::Usage(NO_RANKS.into())),
            Some(absent) => {
                let absent = [absent.start(), absent.end()].into_iter().dedup().join("-");
                Err(Error::Usage(format!("the run has no rank {absent}, only {}", rank_list(&known))))
            }
        }
    }
}
