//! Which wildcard receives of one run could have got another message.

use std::collections::BTreeMap;

use super::causes::Cause;
use super::sites::{Place, Site, call_stack, chain_name, deed};
use crate::analysis::events::{EventGraph, Kind};
use crate::analysis::words::capital;
use crate::error::Result;
use crate::model::Run;
use crate::progress::Step;

pub(crate) struct Prediction {
    /// How many receives take any sender, or `None` if the input does not tell.
    pub wildcard_receives: Option<u64>,
    /// The sites of the receives that had a choice, the most first.
    pub sites: Vec<Site>,
}

/// `name` stands for the run in a refusal.
pub(crate) fn predict(run: &Run, name: &str) -> Result<Prediction> {
    let _step = Step::open_ended("finding races");
    let graph = EventGraph::new(run, name)?;
    let receives = graph.events.iter().filter(|event| event.kind == Kind::Receive);
    let wildcard_receives: Option<u64> =
        receives.clone().map(|event| graph.is_wildcard(event).map(u64::from)).sum();
    let mut chains = Vec::from_iter(
        receives.filter(|event| graph.is_wildcard(event) != Some(false)).map(|event| event.chain),
    );
    chains.dedup();
    // For each site: its count, and the time, receive and other send of its first race.
    type First = (u32, u32, u32);
    let mut by_site: BTreeMap<Option<usize>, (u64, First)> = BTreeMap::new();
    for (receive, other) in graph.alternatives(&chains) {
        let event = &graph.events[receive as usize];
        let (site, example) = (
            graph.deciding_call(event).map(|call| graph.site_of(event.chain, call)),
            (event.time, receive, other),
        );
        let (count, first) = by_site.entry(site).or_insert((0, example));
        (*count, *first) = (*count + 1, example.min(*first));
    }
    let describe = |(site, (count, (_, receive, other))): (_, (u64, First))| {
        let (event, other) =
            (&graph.events[receive as usize], chain_name(&graph, graph.events[other as usize].chain));
        Site {
            kind: if wildcard_receives.is_some() { Cause::Race } else { Cause::Unknown },
            place: Place::of(&graph, site),
            count,
            inferred: wildcard_receives.is_none(),
            runs: 1,
            first: format!(
                "{} {}, and could have taken one of {other}",
                capital(&chain_name(&graph, event.chain)),
                deed(&graph, event)
            ),
            call_stack: call_stack(&graph, event.chain, graph.deciding_call(event)),
            times: Vec::new(),
            excerpt: None,
        }
    };
    let mut sites = Vec::from_iter(by_site.into_iter().map(describe));
    sites.sort_by_key(|site| std::cmp::Reverse(site.count));
    Ok(Prediction { wildcard_receives, sites })
}
