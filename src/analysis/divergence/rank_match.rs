//! Matches the ranks of two runs by their early events. `docs/diff.md` gives the reasons.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use super::align::hash;
use super::meta_score::signature;
use crate::analysis::events::{Event, EventGraph, Kind};

/// How many of its first contacts with a peer speak for that peer.
const CONTACTS: usize = 10;

#[derive(Clone)]
struct Matching {
    forth: Vec<Option<u32>>,
    back: Vec<Option<u32>>,
}

struct Matcher<'g, 'a> {
    graphs: [&'g EventGraph<'a>; 2],
    /// Only chains of one class can match.
    classes: [Vec<u64>; 2],
    /// For each chain of the first run, the peers that it can vouch for, with the positions that must agree.
    witnesses: Vec<Vec<(u32, Vec<usize>)>>,
}

fn same_counts(classes: &[Vec<u64>; 2]) -> bool {
    let [a, b] = classes.clone().map(|mut sorted| {
        sorted.sort_unstable();
        sorted
    });
    a == b
}

/// Classes by the sequence of calls, as far as both runs agree on it, refined by the numbers of
/// messages between classes. Neither depends on the outcome of a race.
fn classes(graphs: [&EventGraph; 2]) -> [Vec<u64>; 2] {
    let roots = |graph: &EventGraph, chain: usize| {
        graph.events[graph.chains[chain].clone()]
            .iter()
            .filter_map(|event| graph.part(event))
            .take(64)
            .fold(0, |sum, part| hash((sum, part.is_root)))
    };
    let by_calls = |length: usize| {
        let class =
            |graph, chain| hash((signature(graph, chain, length), (length > 0).then(|| roots(graph, chain))));
        graphs.map(|graph| Vec::from_iter((0..graph.chains.len()).map(|chain| class(graph, chain))))
    };
    let mut classes =
        [usize::MAX, 64, 16, 4].into_iter().map(by_calls).find(same_counts).unwrap_or_else(|| by_calls(0));
    let channels = graphs.map(|graph| {
        let mut counts: HashMap<(u32, u32, Kind), u64> = HashMap::default();
        graph
            .events
            .iter()
            .filter_map(|event| Some((event.chain, graph.peer(event)?, event.kind)))
            .for_each(|key| *counts.entry(key).or_default() += 1);
        counts
    });
    let distinct = |classes: &[Vec<u64>; 2]| foldhash::HashSet::from_iter(classes[0].iter().copied()).len();
    loop {
        let refined = [0, 1].map(|side| {
            let mut refined = Vec::from_iter(classes[side].iter().map(hash));
            for (&(chain, peer, kind), count) in &channels[side] {
                refined[chain as usize] =
                    refined[chain as usize].wrapping_add(hash((classes[side][peer as usize], kind, count)));
            }
            refined
        });
        if !same_counts(&refined) || distinct(&refined) == distinct(&classes) {
            return classes;
        }
        classes = refined;
    }
}

/// A contact before the chain's first possible race is sure by itself. A later one must be
/// repeated by the next contacts. A known wildcard says nothing.
fn witnesses(graph: &EventGraph, chain: usize) -> Vec<(u32, Vec<usize>)> {
    let events = &graph.events[graph.chains[chain].clone()];
    let may_race = |event: &Event| event.kind == Kind::Receive && graph.is_wildcard(event) != Some(false);
    let first_race = events.iter().position(may_race).unwrap_or(events.len());
    let mut contacts: indexmap::IndexMap<u32, Vec<usize>> = indexmap::IndexMap::new();
    for (position, event) in events
        .iter()
        .enumerate()
        .filter(|(_, event)| !(may_race(event) && graph.is_wildcard(event).is_some()))
    {
        let positions = graph.peer(event).map(|peer| contacts.entry(peer).or_default());
        positions
            .into_iter()
            .filter(|positions| positions.len() < CONTACTS)
            .for_each(|positions| positions.push(position));
    }
    let needed = |(peer, mut positions): (u32, Vec<usize>)| {
        let needed = if positions[0] < first_race {
            1
        } else if positions.len() == CONTACTS {
            CONTACTS / 2
        } else {
            2
        };
        (positions.len() >= needed).then(|| (peer, positions.drain(..needed).collect()))
    };
    contacts.into_iter().filter_map(needed).collect()
}

impl Matcher<'_, '_> {
    fn peer_at(&self, side: usize, chain: u32, position: usize) -> Option<u32> {
        let graph = self.graphs[side];
        graph.peer(graph.events[graph.chains[chain as usize].clone()].get(position)?)
    }

    /// Adds pairs, and all that they vouch for. Returns the chains of the first run that were added.
    fn grow(&self, matching: &mut Matching, seeds: impl IntoIterator<Item = (u32, u32)>) -> Vec<u32> {
        let (mut queue, mut added) = (std::collections::VecDeque::from_iter(seeds), Vec::new());
        while let Some((a, b)) = queue.pop_front() {
            if matching.forth[a as usize].is_some()
                || matching.back[b as usize].is_some()
                || self.classes[0][a as usize] != self.classes[1][b as usize]
            {
                continue;
            }
            (matching.forth[a as usize], matching.back[b as usize]) = (Some(b), Some(a));
            added.push(a);
            for (peer, positions) in
                self.witnesses[a as usize].iter().filter(|(peer, _)| matching.forth[*peer as usize].is_none())
            {
                let named = self
                    .peer_at(1, b, positions[0])
                    .filter(|&named| positions.iter().all(|&at| self.peer_at(1, b, at) == Some(named)));
                queue.extend(named.map(|named| (*peer, named)));
            }
        }
        added
    }

    /// How many of a chain's first events agree with its match's.
    fn agreement(&self, matching: &Matching, a: u32) -> usize {
        let (graph, Some(b)) = (self.graphs[0], matching.forth[a as usize]) else { return 0 };
        let events = graph.events[graph.chains[a as usize].clone()]
            .iter()
            .take(32 + 4 * self.witnesses[a as usize].len());
        let agrees = |(position, event): &(usize, &Event)| {
            let expected = graph
                .peer(event)
                .filter(|_| event.kind == Kind::Send || graph.is_wildcard(event) != Some(true))
                .and_then(|peer| matching.forth[peer as usize]);
            expected.is_none() || expected == self.peer_at(1, b, *position)
        };
        events.enumerate().take_while(agrees).count()
    }

    /// Tries each match for one chain. Keeps what the best trial shares with all that it does not clearly beat.
    fn try_all(&self, matching: &mut Matching, a: u32, candidates: &[u32]) {
        let trial = |&b: &u32| {
            let mut trial = matching.clone();
            let added = self.grow(&mut trial, [(a, b)]);
            HashMap::from_iter(
                added
                    .into_iter()
                    .map(|chain| (chain, (trial.forth[chain as usize], self.agreement(&trial, chain)))),
            )
        };
        let total = |b| (trial(b).values().map(|found| found.1).sum::<usize>(), *b);
        let Some((_, best)) = candidates.par_iter().map(total).max() else { return };
        let best: HashMap<u32, (Option<u32>, usize)> = trial(&best);
        let doubts = |b| {
            let rival = trial(b);
            let length = |chain| rival.get(chain).map_or(0, |found| found.1);
            let [wins, losses] = [true, false].map(|better| {
                best.iter()
                    .filter(|(chain, own)| own.1 != length(*chain) && (own.1 > length(*chain)) == better)
                    .count()
            });
            let is_beaten = wins > 8 * losses && 2 * wins >= best.len() && best.len() > 1;
            Vec::from_iter(
                best.iter()
                    .filter(|(chain, own)| {
                        !is_beaten && rival.get(*chain).map(|found| found.0) != Some(own.0)
                    })
                    .map(|(&chain, _)| chain),
            )
        };
        let doubted: foldhash::HashSet<u32> = candidates.par_iter().flat_map_iter(doubts).collect();
        let sure = BTreeMap::from_iter(
            best.iter()
                .filter(|(chain, _)| !doubted.contains(chain))
                .filter_map(|(&chain, own)| Some((chain, own.0?))),
        );
        self.grow(matching, sure);
    }

    /// The chains that are still free, by class, the smallest class first.
    fn free(&self, matching: &Matching) -> Vec<(u64, [Vec<u32>; 2])> {
        let mut free: BTreeMap<u64, [Vec<u32>; 2]> = BTreeMap::new();
        for (side, taken) in [&matching.forth, &matching.back].into_iter().enumerate() {
            (0..).zip(taken).filter(|(_, other)| other.is_none()).for_each(|(chain, _)| {
                free.entry(self.classes[side][chain as usize]).or_default()[side].push(chain)
            });
        }
        let mut free =
            Vec::from_iter(free.into_iter().filter(|(_, sides)| sides.iter().all(|side| !side.is_empty())));
        free.sort_by_key(|(_, [a, b])| a.len() + b.len());
        free
    }
}

/// For each chain of the first run, its chain in the second, or None if the data cannot tell.
pub(super) fn match_chains(graphs: [&EventGraph; 2]) -> Vec<Option<u32>> {
    let witnesses =
        (0..graphs[0].chains.len()).into_par_iter().map(|chain| witnesses(graphs[0], chain)).collect();
    let matcher = Matcher { graphs, classes: classes(graphs), witnesses };
    let mut matching =
        Matching { forth: vec![None; graphs[0].chains.len()], back: vec![None; graphs[1].chains.len()] };
    let mut tried = foldhash::HashSet::default();
    loop {
        let free = matcher.free(&matching);
        let alone = Vec::from_iter(
            free.iter().filter(|(_, [a, b])| a.len() + b.len() == 2).map(|(_, [a, b])| (a[0], b[0])),
        );
        if !alone.is_empty() {
            matcher.grow(&mut matching, alone);
        } else if let Some((_, [a, b])) = free.iter().find(|(class, _)| tried.insert(*class)) {
            matcher.try_all(&mut matching, a[0], b);
        } else {
            return matching.forth;
        }
    }
}
