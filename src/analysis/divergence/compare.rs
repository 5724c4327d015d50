//! Compares one run with the first, and groups the differences by call site.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::align::{Alignment, Difference, Pair, Stream, actions, call_of_choice, choices, hash};
use super::causes::{Cause, classify, event_of_choice};
use super::excerpt::excerpt;
use super::sites::{Place, Site, call_stack, chain_name, deed};
use super::{Method, RankMatching, meta_score, polls, rank_match};
use crate::analysis::events::{EventGraph, Kind, NONE};
use crate::analysis::words::capital;
use crate::model::ContainerPaths;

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
    /// With the logical time of each one's first difference.
    pub sites: Vec<(u32, Site)>,
    pub behaviour: u64,
    pub ranks: usize,
    pub rank_map: Vec<Option<u32>>,
    pub rank_distances: Vec<Vec<Option<f64>>>,
    #[serde(skip)]
    pub channels: Vec<Channel>,
}

/// Equal for runs that do not differ.
fn behaviour(graph: &EventGraph, labels: &[u32]) -> u64 {
    let choices = choices(graph);
    let of_chain = |chain: usize| {
        let received = graph.posted(chain).into_iter().map(|at| &graph.events[at as usize]);
        let received = received.fold(0, |sum, event| {
            hash((
                sum,
                graph.peer(event).map(|peer| labels[peer as usize]),
                graph.envelope(event).map(|envelope| envelope.tag),
            ))
        });
        let chosen = choices[chain]
            .iter()
            .fold(0, |sum, &choice| hash((sum, graph.run.tables.choices[choice as usize].index)));
        hash((labels[chain], actions(graph, chain, labels).1, received, chosen))
    };
    (0..graph.chains.len()).map(of_chain).fold(0, u64::wrapping_add)
}

pub(super) fn differ_in_size(ranks: usize, others: usize) -> bool {
    ranks != others && ranks.min(others) > 0
}

/// 0 if the run does not name its ranks.
fn rank_count(graph: &EventGraph) -> usize {
    let ranks = graph.run.catalog.containers.iter().filter_map(|container| container.rank);
    HashSet::from_iter(ranks).len()
}

fn by_identity(graphs: [&EventGraph; 2]) -> Vec<Option<u32>> {
    let [a, b] = graphs.map(|graph| {
        let (catalog, paths, mut seen) =
            (&graph.run.catalog, ContainerPaths::new(&graph.run.catalog), HashMap::<_, u32>::default());
        let identity = |id: crate::model::ContainerId| {
            (catalog[id].rank.ok_or_else(|| paths.of(id)), catalog[id].thread.unwrap_or(0))
        };
        let identities = graph.calls.threads.iter().map(|thread| identity(thread.container));
        Vec::from_iter(identities.map(|identity| {
            (identity.clone(), *seen.entry(identity).and_modify(|count| *count += 1).or_insert(0))
        }))
    });
    let second: HashMap<_, u32> = b.into_iter().zip(0..).collect();
    a.iter().map(|identity| second.get(identity).copied()).collect()
}

/// The second run's chains take their matches' numbers. With `pairs_the_rest`, chains that could
/// not be told apart are paired in order, since any pairing of them is as good as another.
fn labels(forth: &[Option<u32>], chains: usize, pairs_the_rest: bool) -> [Vec<u32>; 2] {
    let mut second = vec![NONE; chains];
    (0..)
        .zip(forth)
        .for_each(|(chain, other)| other.iter().for_each(|&other| second[other as usize] = chain));
    let used = HashSet::from_iter(second.iter().copied());
    let mut spare =
        (if pairs_the_rest { 0 } else { forth.len() as u32 }..).filter(|label| !used.contains(label));
    second.iter_mut().filter(|label| **label == NONE).for_each(|label| *label = spare.next().unwrap_or(NONE));
    [Vec::from_iter(0..forth.len() as u32), second]
}

/// `run` counts from 0, which is the first run itself.
pub(crate) fn compare(graphs: [&EventGraph; 2], run: usize, matching: &RankMatching) -> Comparison {
    if run == 0 {
        let behaviour = behaviour(graphs[0], &Vec::from_iter(0..graphs[0].chains.len() as u32));
        return Comparison { behaviour, ranks: rank_count(graphs[0]), ..Comparison::default() };
    }
    let (forth, rank_distances) = match matching.method {
        _ if !matching.match_ranks => (by_identity(graphs), Vec::new()),
        Method::Peers => (rank_match::match_chains(graphs), Vec::new()),
        Method::MetaScore => meta_score::nearest(graphs, matching.score, matching.distance),
    };
    let pair = Pair { graphs, labels: labels(&forth, graphs[1].chains.len(), matching.match_ranks) };
    let mut alignment = pair.align();
    alignment.differences.extend(polls::races(&pair, &alignment));
    let rank = |side: usize, chain: u32| {
        graphs[side].run.catalog[graphs[side].calls.threads[chain as usize].container].rank.unwrap_or(chain)
    };
    let mut rank_map = BTreeMap::new();
    (0..).zip(&forth).for_each(|(chain, other)| {
        _ = rank_map.entry(rank(0, chain)).or_insert(other.map(|other| rank(1, other)))
    });
    let is_unpaired = |side: usize, at: usize| {
        graphs[side].events[at].kind == Kind::Send && alignment.counterparts[side][at] == NONE
    };
    let is_swapped = |difference: &&Difference| {
        difference.stream == Stream::Receive && difference.at.iter().all(Option::is_some)
    };
    let of_events = alignment
        .differences
        .iter()
        .filter(|difference| matches!(difference.stream, Stream::Action | Stream::Receive));
    let odd =
        [0, 1].map(|side| HashSet::from_iter(of_events.clone().filter_map(|difference| difference.at[side])));
    let (ranks, mut sites) = (rank_count(graphs[1]), sites(&pair, run, &alignment, &odd));
    if differ_in_size(ranks, rank_count(graphs[0])) {
        sites.iter_mut().for_each(|(_, site)| site.kind = Cause::Consequence);
    }
    Comparison {
        ranks,
        differing_receives: alignment.differences.iter().filter(is_swapped).count() as u64,
        unpaired_messages: (0..2)
            .map(|side| (0..graphs[side].events.len()).filter(|&at| is_unpaired(side, at)).count() as u64)
            .sum(),
        sites,
        behaviour: behaviour(graphs[1], &pair.labels[1]),
        rank_map: rank_map.into_values().collect(),
        rank_distances,
        channels: if run == 1 { channels(graphs[0], &odd[0]) } else { Vec::new() },
    }
}

fn channels(graph: &EventGraph, odd: &HashSet<u32>) -> Vec<Channel> {
    let mut counts: HashMap<(u32, u32), (u64, u64)> = HashMap::default();
    for (at, event) in (0..).zip(&graph.events).filter(|(_, event)| event.kind == Kind::Receive) {
        let (messages, differing) =
            counts.entry((graph.events[event.partner as usize].chain, event.chain)).or_default();
        (*messages, *differing) = (*messages + 1, *differing + u64::from(odd.contains(&at)));
    }
    let mut channels =
        Vec::from_iter(counts.into_iter().map(|((from, to), (messages, differing))| Channel {
            from,
            to,
            messages,
            differing,
        }));
    channels.sort_unstable_by_key(|channel| {
        (std::cmp::Reverse((channel.differing, channel.messages)), channel.from, channel.to)
    });
    channels
}

/// A difference's run, chain and deciding call, and its event in each run.
fn locate(pair: &Pair, difference: &Difference) -> (usize, u32, Option<usize>, [Option<usize>; 2]) {
    let is_poll = difference.stream == Stream::Poll;
    let has_failed = |at: u32| is_poll && pair.graphs[0].events[at as usize].kind != Kind::Receive;
    let side = usize::from(difference.at[0].is_none_or(has_failed));
    let (graph, at) = (pair.graphs[side], difference.at[side].expect("one run has it"));
    if difference.stream == Stream::Choice {
        let (chain, call) = call_of_choice(graph, at);
        return (
            side,
            chain,
            call,
            [0, 1].map(|side| event_of_choice(pair.graphs[side], difference.at[side]?)),
        );
    }
    let event = &graph.events[at as usize];
    let call = if is_poll { polls::poll_before(graph, at) } else { graph.deciding_call(event) };
    (side, event.chain, call, difference.at.map(|at| at.map(|at| at as usize)))
}

fn sites(pair: &Pair, run: usize, alignment: &Alignment, odd: &[HashSet<u32>; 2]) -> Vec<(u32, Site)> {
    // For each site of each run: its count, and the cause, time and index of its first difference.
    type First = (Cause, u32, usize);
    let mut found: BTreeMap<(usize, Option<usize>), (u64, First)> = BTreeMap::new();
    for (index, (difference, cause)) in
        alignment.differences.iter().zip(classify(pair, alignment)).enumerate()
    {
        let (side, chain, call, events) = locate(pair, difference);
        let first = (cause, events[side].map_or(u32::MAX, |at| pair.graphs[side].events[at].time), index);
        let known = found
            .entry((side, call.map(|call| pair.graphs[side].site_of(chain, call))))
            .or_insert((0, first));
        *known = (known.0 + 1, known.1.min(first));
    }
    let mut by_place: BTreeMap<Place, (u64, First)> = BTreeMap::new();
    for ((side, site), (count, first)) in found {
        let known = by_place.entry(Place::of(pair.graphs[side], site)).or_insert((0, first));
        *known = (known.0 + count, known.1.min(first));
    }
    let inferred = pair.graphs.iter().any(|graph| {
        graph.events.iter().any(|event| event.kind == Kind::Receive && graph.is_wildcard(event).is_none())
    });
    let describe = |(place, (count, (kind, time, index))): (Place, (u64, First))| {
        let difference = &alignment.differences[index];
        let (side, chain, call, events) = locate(pair, difference);
        let deeds = [0, 1].map(|own| {
            let (graph, at) = (pair.graphs[own], difference.at[own]? as usize);
            Some(match difference.stream {
                Stream::Choice => format!("completed request {}", graph.run.tables.choices[at].index?),
                Stream::Poll if own != side => {
                    format!("found nothing and {}", deed(graph, &graph.events[at]))
                }
                _ => deed(graph, &graph.events[at]),
            })
        });
        let (who, numbers) = (capital(&chain_name(pair.graphs[side], chain)), [1, run + 1]);
        let first = match deeds {
            [Some(a), Some(b)] => format!("{who} {a} in run 1, and {b} in run {}", run + 1),
            [a, b] => format!("{who} {} only in run {}", a.or(b).unwrap_or_default(), numbers[side]),
        };
        let (call_stack, excerpt) =
            (call_stack(pair.graphs[side], chain, call), excerpt(pair, run, events, odd));
        (time, Site { kind, place, count, inferred, runs: 1, first, call_stack, times: Vec::new(), excerpt })
    };
    by_place.into_iter().map(describe).collect()
}
