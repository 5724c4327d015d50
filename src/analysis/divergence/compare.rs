//! Compares one run with the first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::align::{Alignment, align, differing_events};
use super::causes::{Cause, judge};
use super::difference::{Difference, Stream};
use super::pair::{Detail, Pair, Side, by_identity, has_address};
use super::sequences::hash;
use super::sites::Site;
use super::tally::{Precedence, sites};
use super::{Method, RankMatching, data, meta_score, rank_match};
use crate::analysis::events::unseen::Unseen;
use crate::analysis::events::{EventGraph, Kind, NONE};
use crate::model::{Act, Pattern, Role};

/// An edge of the meta-process graph of the first run.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Channel {
    pub from: u32,
    pub to: u32,
    pub messages: u64,
    /// How many of them another receive got in the second run, or none.
    pub differing: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub differing_receives: u64,
    pub unpaired_messages: u64,
    pub sites: Vec<(Precedence, Site)>,
    /// The sites of the causes outside the phase, if a difference within it may follow from them.
    pub outside: Vec<(Precedence, Site)>,
    pub unseen: BTreeSet<Unseen>,
    pub is_data_compared: bool,
    pub ignores_data: bool,
    /// None if it is that of the first run.
    pub behaviour: Option<u64>,
    pub ranks: usize,
    /// For each rank of the first run, its rank in this one.
    pub rank_map: BTreeMap<u32, Option<u32>>,
    pub rank_distances: Vec<Vec<Option<f64>>>,
    #[serde(skip)]
    pub channels: Vec<Channel>,
}

/// `run` counts from 0, which is the first run itself.
pub(crate) fn compare<'g>(
    graphs: [&'g EventGraph<'g>; 2],
    run: usize,
    matching: &RankMatching,
) -> Comparison {
    let (ranks, mut unseen) = (rank_count(graphs[1]), unseen(graphs[1]));
    if run == 0 {
        let first = Side::new(graphs[0], (0..graphs[0].chains.len() as u32).collect());
        let behaviour = behaviour(&first, graphs, &[]);
        return Comparison { behaviour: Some(behaviour), ranks, unseen, ..Comparison::default() };
    }
    let (forth, rank_distances) = match matching.method {
        _ if !matching.match_ranks => (by_identity(graphs), Vec::new()),
        Method::Peers => {
            let matched = rank_match::match_chains(graphs);
            unseen.extend(matched.unseen);
            (matched.forth, Vec::new())
        }
        Method::MetaScore => meta_score::nearest(graphs, matching.score, matching.distance),
    };
    let pair = Pair::new(graphs, &forth, matching.match_ranks);
    let mut alignment = align(&pair);
    unseen.extend(&alignment.unseen);
    let mut verdicts = judge(&pair, &alignment);
    let data = data::judge(&pair, &alignment, &matching.ignore, &mut verdicts);
    unseen.extend(data.unseen);
    if differ_in_size(ranks, rank_count(graphs[0])) {
        verdicts.iter_mut().for_each(|verdict| verdict.cause = Cause::Consequence);
    }
    let (verdicts, mut outside): (Vec<_>, Vec<_>) =
        verdicts.into_iter().partition(|own| own.difference.is_in_phase(graphs));
    let has_consequences = verdicts.iter().any(|own| own.cause == Cause::Consequence);
    outside.retain(|own| has_consequences && own.cause != Cause::Consequence);
    let behaviour = (!verdicts.is_empty())
        .then(|| behaviour(&pair.sides[1], graphs, &alignment.differences) ^ data.fingerprint);
    alignment.differences.retain(|own| own.is_in_phase(graphs));
    let differing = differing_events(&pair, &alignment.differences);
    let of_data = verdicts.iter().map(|own| &own.difference).filter(|own| own.stream == Stream::Data);
    let all_differing = differing_events(&pair, of_data.chain(&alignment.differences));
    let is_swapped = |own: &&Difference| {
        let took = |side: usize| own.present(side).and_then(|mark| mark.send(graphs[side]));
        own.stream == Stream::Receive && took(0).and(took(1)).is_some()
    };
    Comparison {
        ranks,
        unseen,
        is_data_compared: data.is_compared,
        ignores_data: !matching.ignore.is_empty(),
        differing_receives: alignment.differences.iter().filter(is_swapped).count() as u64,
        unpaired_messages: unpaired_messages(&pair, &alignment),
        sites: sites(&pair, run, &verdicts, &all_differing),
        outside: sites(&pair, run, &outside, &differing),
        behaviour,
        rank_map: rank_map(graphs, &forth),
        rank_distances,
        channels: if run == 1 { channels(graphs[0], &differing[0]) } else { Vec::new() },
    }
}

pub(super) fn differ_in_size(ranks: usize, others: usize) -> bool {
    ranks != others && ranks.min(others) > 0
}

/// Where a run does not name its ranks, those that call `MPI_Init`, which may be none.
fn rank_count(graph: &EventGraph) -> usize {
    let named =
        HashSet::from_iter(graph.run.catalog.containers.iter().filter_map(|container| container.rank));
    if named.is_empty() { graph.lifetimes().iter().filter(|own| own.has_init).count() } else { named.len() }
}

fn unseen(graph: &EventGraph) -> BTreeSet<Unseen> {
    let (mut unseen, detail) = (graph.unseen(), Detail::of(graph));
    unseen.extend((!(detail.tags && detail.bytes)).then_some(Unseen::Envelopes));
    unseen.extend((!graph.run.tables.loose_ends.is_empty()).then_some(Unseen::Unfollowed));
    let is_collective =
        |role| matches!(role, Role::Collective(own) if own != Pattern::Init && own != Pattern::Finalize);
    let lacks_collectives = graph.run.tables.collectives.is_empty()
        && graph.events.iter().any(|event| graph.role(event).is_some_and(is_collective));
    unseen.extend(lacks_collectives.then_some(Unseen::Collectives));
    for event in graph.events.iter().filter(|_| detail.operations) {
        unseen.extend((graph.act(event) == Some(Act::Fetch)).then_some(Unseen::Fetched));
        unseen.extend(has_address(graph, event).then_some(Unseen::Addresses));
    }
    unseen
}

/// Equal for runs that do not differ. `differences` are those from the first run.
fn behaviour(side: &Side, graphs: [&EventGraph; 2], differences: &[Difference]) -> u64 {
    let (graph, detail, requests) = (side.graph, Detail::of(side.graph), side.graph.chosen_requests());
    let of_receive = |at: u32| {
        let event = &graph.events[at as usize];
        let sender = graph.peer(event).map(|peer| side.labels[peer as usize]);
        hash((sender, graph.tag(event)))
    };
    // Timing decides what lies in a window, so that would tell runs apart that behave alike.
    let counts_all = graph.run.scope().has_window;
    let of_chain = |chain: usize| {
        let counts = |&at: &u32| counts_all || graph.is_in_phase(&graph.events[at as usize]);
        let actions = side.actions(chain, detail).into_iter().filter(counts).map(|at| side.token(at, detail));
        let receives = graph.posted(chain).into_iter().filter(counts).map(of_receive);
        let requests = requests[chain]
            .iter()
            .filter(|own| counts_all || graph.is_call_in_phase(chain as u32, own.call as usize));
        let requests = requests.map(|own| u64::from(own.index));
        actions.chain(receives).chain(requests).fold(hash(side.labels[chain]), |sum, own| hash((sum, own)))
    };
    // Some differences, as those of polls, show in none of these sequences.
    let counted = differences.iter().filter(|own| counts_all || own.is_in_phase(graphs));
    let places = counted.map(|own| hash((own.stream, own.marks[0].map(|mark| mark.at))));
    let of_chains = (0..graph.chains.len()).into_par_iter().map(of_chain).reduce(|| 0, u64::wrapping_add);
    places.fold(of_chains, u64::wrapping_add)
}

fn rank_map(graphs: [&EventGraph; 2], forth: &[Option<u32>]) -> BTreeMap<u32, Option<u32>> {
    let rank = |side: usize, chain: u32| graphs[side].rank(chain).unwrap_or(chain);
    let mut map = BTreeMap::new();
    for (chain, other) in (0..).zip(forth) {
        map.entry(rank(0, chain)).or_insert(other.map(|other| rank(1, other)));
    }
    map
}

fn unpaired_messages(pair: &Pair, alignment: &Alignment) -> u64 {
    let of_side = |side: usize| {
        let graph = pair.graph(side);
        let events = graph.events.iter().zip(&alignment.counterparts[side]);
        let unpaired = events.filter(|&(event, &other)| other == NONE && graph.addressee(event).is_some());
        unpaired.filter(|(event, _)| graph.is_in_phase(event)).count() as u64
    };
    of_side(0) + of_side(1)
}

fn channels(graph: &EventGraph, differing: &[bool]) -> Vec<Channel> {
    let mut channels: HashMap<(u32, u32), Channel> = HashMap::default();
    for (event, &differs) in graph
        .events
        .iter()
        .zip(differing)
        .filter(|(own, _)| own.kind == Kind::Receive && graph.is_in_phase(own))
    {
        let (from, to) = (graph.events[event.partner as usize].chain, event.chain);
        let channel = channels.entry((from, to)).or_insert(Channel { from, to, messages: 0, differing: 0 });
        channel.messages += 1;
        channel.differing += u64::from(differs);
    }
    let mut channels = Vec::from_iter(channels.into_values());
    channels.sort_unstable_by_key(|own| (Reverse((own.differing, own.messages)), own.from, own.to));
    channels
}
