//! The ranks of a job that is stuck, with those folded that only stand by.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::hang::with_verb;
use crate::analysis::hang::{Cause, Hang, Wait};
use crate::analysis::places::CallSite;
use crate::analysis::words::capital;
use crate::model::Run;

/// So many of the ranks that a cause names are each a party.
const MOST_SINGLE: usize = 5;
/// Of the culprits that remain, and of the bystanders, so many places each have a party. All other places share one.
const MOST_PLACES: usize = 4;

/// Ranks that are shown as one.
pub(crate) struct Party<'a> {
    pub ranks: Vec<u32>,
    pub is_culprit: bool,
    /// A cause names its ranks, as culprits or as those that a culprit has failed.
    pub is_named: bool,
    /// The calls in which they wait.
    pub sites: Vec<&'a CallSite>,
    pub waits: Vec<&'a Wait>,
    /// For one rank that waits for nobody, where it was instead, unless it had finished.
    pub state: Option<&'a str>,
}

impl Hang {
    fn all_culprits(&self) -> BTreeSet<u32> {
        self.causes.iter().flat_map(Cause::culprits).collect()
    }

    fn named(&self) -> BTreeSet<u32> {
        let victim = |cause: &Cause| if let Cause::Skipped(own) = cause { Some(own.link.rank) } else { None };
        self.all_culprits().into_iter().chain(self.causes.iter().filter_map(victim)).collect()
    }

    /// The waits of the culprits and of those that a cause names, and one line for all others.
    pub(crate) fn folded(&self) -> (Vec<&Wait>, Option<String>) {
        let named = self.named();
        let (shown, bystanders): (Vec<_>, Vec<_>) =
            self.waits.iter().partition(|wait| named.contains(&wait.rank));
        let mut sites = BTreeMap::<_, usize>::new();
        bystanders.iter().for_each(|wait| *sites.entry(&wait.site).or_default() += 1);
        let line = sites.iter().max_by_key(|&(_, count)| count).map(|(site, _)| {
            let ranks = Vec::from_iter(bystanders.iter().map(|wait| wait.rank).dedup());
            let elsewhere = if sites.len() > 1 { " and elsewhere" } else { "" };
            format!(
                "{} held up by that, in {}{elsewhere}.",
                capital(&with_verb(&ranks, "is", "are")),
                site.brief()
            )
        });
        (shown, line)
    }

    /// All ranks that wait, are waited for or are to blame. Those that a cause names come first.
    pub(crate) fn parties<'a>(&'a self, run: &'a Run) -> Vec<Party<'a>> {
        let (culprits, named) = (self.all_culprits(), self.named());
        let waits: HashMap<u32, Vec<&Wait>> =
            self.waits.iter().into_group_map_by(|wait| wait.rank).into_iter().collect();
        let waits_of = |rank: &u32| waits.get(rank).into_iter().flatten().copied();
        let party = |ranks: Vec<u32>| {
            let waits = Vec::from_iter(ranks.iter().flat_map(waits_of));
            let unfinished = run.whole().unfinished().iter().find(|own| [own.rank] == ranks[..]);
            Party {
                is_culprit: culprits.contains(&ranks[0]),
                is_named: named.contains(&ranks[0]),
                sites: waits.iter().map(|wait| &wait.site).unique().collect(),
                state: unfinished.filter(|_| waits.is_empty()).map(|own| own.state.as_str()),
                waits,
                ranks,
            }
        };
        let single = Vec::from_iter(named.iter().copied().take(MOST_SINGLE));
        let awaited = self.waits.iter().flat_map(|wait| wait.awaited.iter().chain([&wait.rank]));
        let rest = BTreeSet::from_iter(awaited.chain(&named).copied().filter(|rank| !single.contains(rank)));
        let by_role =
            rest.into_iter().into_group_map_by(|rank| (culprits.contains(rank), named.contains(rank)));
        let by_role = by_role.into_iter().sorted_by_key(|(role, _)| Reverse(*role));
        let site_of = |rank: &u32| waits_of(rank).next().map(|wait| &wait.site);
        let folded = by_role.flat_map(|(_, ranks)| by_place(ranks, site_of));
        single.iter().map(|&rank| vec![rank]).chain(folded).map(party).collect()
    }
}

/// The largest groups first.
fn by_place<'a>(ranks: Vec<u32>, site_of: impl Fn(&u32) -> Option<&'a CallSite>) -> Vec<Vec<u32>> {
    let groups = ranks.into_iter().into_group_map_by(site_of).into_values();
    let mut groups = Vec::from_iter(groups.sorted_by_key(|ranks| (Reverse(ranks.len()), ranks[0])));
    if groups.len() > MOST_PLACES {
        let rest = groups.split_off(MOST_PLACES - 1).into_iter().flatten().sorted().collect();
        groups.push(rest);
    }
    groups
}
