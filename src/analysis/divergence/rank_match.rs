//! Matches the ranks of two runs by their early events. `docs/diff.md` gives the reasons.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::sequences::hash;
use crate::analysis::events::{Event, EventGraph, Kind};

/// After a possible race, a peer is named only by this many contacts that agree.
const FEW_CONTACTS: usize = 2;
/// So many must agree where there are twice as many, since two agree by chance among few peers.
const MANY_CONTACTS: usize = 5;

/// A trial is judged by this many events of a chain, and [`HORIZON_PER_PEER`] more for each of its peers.
/// There may be a trial for every rank, so all events would take quadratic time. Where the horizon leaves
/// two trials level, that is reported.
const HORIZON: usize = 32;
const HORIZON_PER_PEER: usize = 4;

/// A trial clearly beats another if it is better for this many times as many chains as it is worse for.
/// Races make a few chains favour a wrong one.
const CLEAR_LEAD: usize = 8;

pub(super) struct Matched {
    /// For each chain of the first run, its chain in the second, or None if the data cannot tell.
    pub forth: Vec<Option<u32>>,
    /// Later events might have told two matches apart.
    pub has_hit_horizon: bool,
}

pub(super) fn match_chains<'g>(graphs: [&'g EventGraph<'g>; 2]) -> Matched {
    let witnesses =
        (0..graphs[0].chains.len()).into_par_iter().map(|chain| witnesses(graphs[0], chain)).collect();
    let matcher = Matcher { graphs, classes: classes(graphs), witnesses };
    let mut matching =
        Matching { forth: vec![None; graphs[0].chains.len()], back: vec![None; graphs[1].chains.len()] };
    let (mut tried, mut has_hit_horizon) = (HashSet::default(), false);
    loop {
        let free = matcher.free(&matching);
        let alone = Vec::from_iter(
            free.iter().filter(|(_, [a, b])| a.len() + b.len() == 2).map(|(_, [a, b])| (a[0], b[0])),
        );
        if !alone.is_empty() {
            matcher.grow(&mut matching, alone);
        } else if let Some((_, [a, b])) = free.iter().find(|(class, _)| tried.insert(*class)) {
            let found = matcher.try_all(&matching, a[0], b);
            has_hit_horizon |= found.has_hit_horizon;
            matcher.grow(&mut matching, found.sure);
        } else {
            return Matched { forth: matching.forth, has_hit_horizon };
        }
    }
}

/// For each chain of each run, a hash. Only chains of one class can match.
type Classes = [Vec<u64>; 2];

fn same_counts(classes: &Classes) -> bool {
    let [a, b] = classes.clone().map(|mut sorted| {
        sorted.sort_unstable();
        sorted
    });
    a == b
}

/// Classes by the sequence of calls and that of roots, as far as both runs agree on them, refined by the
/// numbers of messages between classes. None of these depends on the outcome of a race.
fn classes(graphs: [&EventGraph; 2]) -> Classes {
    let calls = by_common_beginning(graphs, |graph, event| Some(hash((event.kind, graph.call_name(event)))));
    let roots = by_common_beginning(graphs, |graph, event| Some(u64::from(graph.part(event)?.is_root)));
    let both = [0, 1].map(|side| calls[side].iter().zip(&roots[side]).map(hash).collect());
    let mut classes = if same_counts(&both) { both } else { calls };

    let channels = graphs.map(messages_by_channel);
    let distinct = |classes: &Classes| HashSet::from_iter(classes[0].iter().copied()).len();
    loop {
        let refined = [0, 1].map(|side| {
            let mut refined = Vec::from_iter(classes[side].iter().map(hash));
            for (&(chain, peer, kind), count) in &channels[side] {
                let own = &mut refined[chain as usize];
                *own = own.wrapping_add(hash((classes[side][peer as usize], kind, count)));
            }
            refined
        });
        if !same_counts(&refined) || distinct(&refined) == distinct(&classes) {
            return classes;
        }
        classes = refined;
    }
}

/// Classes by the longest beginnings of their tokens for which both runs have the same classes.
fn by_common_beginning(graphs: [&EventGraph; 2], token: fn(&EventGraph, &Event) -> Option<u64>) -> Classes {
    // For each chain, the hash of each beginning, from the empty one.
    let beginnings = graphs.map(|graph| {
        let of_chain = |range: &std::ops::Range<usize>| {
            let mut hashes = vec![0];
            for token in graph.events[range.clone()].iter().filter_map(|event| token(graph, event)) {
                hashes.push(hash((hashes[hashes.len() - 1], token)));
            }
            hashes
        };
        graph.chains.par_iter().map(of_chain).collect::<Vec<Vec<u64>>>()
    });
    let of_length = |length: usize| -> Classes {
        beginnings
            .each_ref()
            .map(|own| own.iter().map(|hashes| hashes[length.min(hashes.len() - 1)]).collect())
    };
    let (mut agreeing, mut differing) = (0, beginnings.iter().flatten().map(Vec::len).max().unwrap_or(0));
    while agreeing + 1 < differing {
        let middle = agreeing.midpoint(differing);
        if same_counts(&of_length(middle)) { agreeing = middle } else { differing = middle }
    }
    of_length(agreeing)
}

/// By chain, peer and direction.
fn messages_by_channel(graph: &EventGraph) -> HashMap<(u32, u32, Kind), u64> {
    let mut counts = HashMap::default();
    for channel in graph.events.iter().filter_map(|event| Some((event.chain, graph.peer(event)?, event.kind)))
    {
        *counts.entry(channel).or_default() += 1;
    }
    counts
}

/// A peer that a chain can vouch for.
struct Witness {
    peer: u32,
    /// The chain's events at which its match must name one and the same peer.
    positions: Vec<usize>,
}

/// A contact before the chain's first possible race is sure by itself. A later one must be
/// repeated by the next contacts. A known wildcard says nothing.
fn witnesses(graph: &EventGraph, chain: usize) -> Vec<Witness> {
    let events = &graph.events[graph.chains[chain].clone()];
    let may_race = |event: &Event| event.kind == Kind::Receive && graph.is_wildcard(event) != Some(false);
    let first_race = events.iter().position(may_race).unwrap_or(events.len());
    let mut contacts: IndexMap<u32, Vec<usize>> = IndexMap::new();
    for (position, event) in events.iter().enumerate() {
        let is_wildcard = may_race(event) && graph.is_wildcard(event).is_some();
        if let Some(peer) = graph.peer(event).filter(|_| !is_wildcard) {
            contacts.entry(peer).or_default().push(position);
        }
    }
    let witness = |(peer, positions): (u32, Vec<usize>)| {
        let needed = if positions[0] < first_race {
            1
        } else if positions.len() >= 2 * MANY_CONTACTS {
            MANY_CONTACTS
        } else {
            FEW_CONTACTS
        };
        Some(Witness { peer, positions: positions.get(..needed)?.to_vec() })
    };
    contacts.into_iter().filter_map(witness).collect()
}

#[derive(Clone)]
struct Matching {
    forth: Vec<Option<u32>>,
    back: Vec<Option<u32>>,
}

/// How a chain of the first run fares in a trial.
#[derive(Clone, Copy)]
struct Fit {
    partner: u32,
    /// How many of its first events agree with its partner's.
    agreement: usize,
    /// All up to the horizon do, and it has more.
    has_hit_horizon: bool,
}

/// The chains that follow from one guess.
struct Trial(HashMap<u32, Fit>);

impl Trial {
    fn score(&self) -> usize {
        self.0.values().map(|fit| fit.agreement).sum()
    }

    fn clearly_beats(&self, rival: &Self) -> bool {
        let (mut wins, mut losses) = (0, 0);
        for (chain, own) in &self.0 {
            let other = rival.0.get(chain).map_or(0, |fit| fit.agreement);
            wins += usize::from(own.agreement > other);
            losses += usize::from(own.agreement < other);
        }
        // A guess from which nothing follows has no support.
        self.0.len() > 1 && 2 * wins >= self.0.len() && wins > CLEAR_LEAD * losses
    }

    /// What a rival leaves open of this trial.
    fn doubts(&self, rival: &Self) -> Doubts {
        let mut doubts = Doubts::default();
        if !self.clearly_beats(rival) {
            for (&chain, own) in &self.0 {
                let other = rival.0.get(&chain);
                if other.is_none_or(|other| other.partner != own.partner) {
                    doubts.chains.insert(chain);
                    doubts.has_hit_horizon |=
                        own.has_hit_horizon && other.is_some_and(|fit| fit.has_hit_horizon);
                }
            }
        }
        doubts
    }
}

#[derive(Default)]
struct Doubts {
    chains: HashSet<u32>,
    has_hit_horizon: bool,
}

impl Doubts {
    fn and(mut self, other: Self) -> Self {
        self.chains.extend(other.chains);
        self.has_hit_horizon |= other.has_hit_horizon;
        self
    }
}

/// What all trials for one chain have come to.
#[derive(Default)]
struct Tried {
    sure: BTreeMap<u32, u32>,
    has_hit_horizon: bool,
}

struct Matcher<'g> {
    graphs: [&'g EventGraph<'g>; 2],
    classes: Classes,
    /// For each chain of the first run.
    witnesses: Vec<Vec<Witness>>,
}

impl Matcher<'_> {
    fn peer_in_second(&self, chain: u32, position: usize) -> Option<u32> {
        let graph = self.graphs[1];
        graph.peer(graph.events[graph.chains[chain as usize].clone()].get(position)?)
    }

    /// Adds pairs, and all that they vouch for. Returns the pairs that were added.
    fn grow(&self, matching: &mut Matching, seeds: impl IntoIterator<Item = (u32, u32)>) -> Vec<(u32, u32)> {
        let (mut queue, mut added) = (VecDeque::from_iter(seeds), Vec::new());
        while let Some((a, b)) = queue.pop_front() {
            let is_free = matching.forth[a as usize].is_none() && matching.back[b as usize].is_none();
            if !is_free || self.classes[0][a as usize] != self.classes[1][b as usize] {
                continue;
            }
            matching.forth[a as usize] = Some(b);
            matching.back[b as usize] = Some(a);
            added.push((a, b));
            for Witness { peer, positions } in &self.witnesses[a as usize] {
                if matching.forth[*peer as usize].is_none()
                    && let Some(named) = self.peer_in_second(b, positions[0])
                    && positions.iter().all(|&at| self.peer_in_second(b, at) == Some(named))
                {
                    queue.push_back((*peer, named));
                }
            }
        }
        added
    }

    fn fit(&self, matching: &Matching, a: u32, partner: u32) -> Fit {
        let graph = self.graphs[0];
        let events = &graph.events[graph.chains[a as usize].clone()];
        let horizon = HORIZON + HORIZON_PER_PEER * self.witnesses[a as usize].len();
        let agrees = |&(position, event): &(usize, &Event)| {
            let is_named = event.kind == Kind::Send || graph.is_wildcard(event) != Some(true);
            let expected =
                graph.peer(event).filter(|_| is_named).and_then(|peer| matching.forth[peer as usize]);
            expected.is_none() || expected == self.peer_in_second(partner, position)
        };
        let agreement = events.iter().take(horizon).enumerate().take_while(agrees).count();
        Fit { partner, agreement, has_hit_horizon: agreement == horizon && events.len() > horizon }
    }

    fn trial(&self, matching: &Matching, a: u32, b: u32) -> Trial {
        let mut matching = matching.clone();
        let added = self.grow(&mut matching, [(a, b)]);
        Trial(
            added.into_iter().map(|(chain, partner)| (chain, self.fit(&matching, chain, partner))).collect(),
        )
    }

    /// Tries each match for one chain. Sure is what the best trial shares with all that it does not clearly
    /// beat. Each is made twice, since all together would take quadratic memory.
    fn try_all(&self, matching: &Matching, a: u32, candidates: &[u32]) -> Tried {
        let trial = |b: u32| self.trial(matching, a, b);
        let Some((_, best)) = candidates.par_iter().map(|&b| (trial(b).score(), b)).max() else {
            return Tried::default();
        };
        let best = trial(best);
        let doubts =
            candidates.par_iter().map(|&b| best.doubts(&trial(b))).reduce(Doubts::default, Doubts::and);
        let sure = best.0.iter().filter(|(chain, _)| !doubts.chains.contains(chain));
        Tried {
            sure: sure.map(|(&chain, fit)| (chain, fit.partner)).collect(),
            has_hit_horizon: doubts.has_hit_horizon,
        }
    }

    /// The chains that are still free, by class, the smallest class first.
    fn free(&self, matching: &Matching) -> Vec<(u64, [Vec<u32>; 2])> {
        let mut free: BTreeMap<u64, [Vec<u32>; 2]> = BTreeMap::new();
        for (side, partners) in [&matching.forth, &matching.back].into_iter().enumerate() {
            for (chain, _) in (0..).zip(partners).filter(|(_, partner)| partner.is_none()) {
                free.entry(self.classes[side][chain as usize]).or_default()[side].push(chain);
            }
        }
        let mut free =
            Vec::from_iter(free.into_iter().filter(|(_, sides)| sides.iter().all(|side| !side.is_empty())));
        free.sort_by_key(|(_, [a, b])| a.len() + b.len());
        free
    }
}
