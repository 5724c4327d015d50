//! Matches the ranks of two runs by their early events. `docs/diff.md` gives the reasons.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::rank_classes::{Classes, classes};
use crate::analysis::events::unseen::Unseen;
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

/// Around a ring each trial reaches all chains. So in a class of more than this many, trials are first grown
/// to [`NEIGHBOURHOOD`] chains, and only the best [`FINALISTS`] in full. If those leave all in doubt, the
/// search ends. A match is still named only after all trials.
const LARGE_CLASS: usize = 256;
const NEIGHBOURHOOD: usize = 48;
const FINALISTS: usize = 4;

pub(super) struct Matched {
    /// For each chain of the first run, its chain in the second, or None if the data cannot tell.
    pub forth: Vec<Option<u32>>,
    /// What might have told two matches apart.
    pub unseen: BTreeSet<Unseen>,
}

pub(super) fn match_chains<'g>(graphs: [&'g EventGraph<'g>; 2]) -> Matched {
    let matcher = Matcher::new(graphs);
    let mut matching = Matching::empty(graphs);
    let (mut tried, mut unseen) = (HashSet::default(), BTreeSet::new());
    loop {
        let free = matcher.free(&matching);
        let alone = free.iter().filter(|(_, [a, b])| a.len() + b.len() == 2);
        let mut seeds = Vec::from_iter(alone.map(|(_, [a, b])| (a[0], b[0])));
        let mut untried = free.iter().filter(|(class, _)| tried.insert(*class));
        while seeds.is_empty() {
            let Some((_, [a, b])) = untried.next() else {
                return Matched { forth: matching.forth, unseen };
            };
            let found = matcher.give_up_early(&matching, a[0], b);
            let found = found.unwrap_or_else(|| matcher.try_all(&matching, a[0], b));
            unseen.extend(found.has_hit_horizon.then_some(Unseen::LateEvents));
            unseen.extend(found.may_lack_best.then_some(Unseen::FarRanks));
            seeds.extend(found.sure);
        }
        for (a, b) in matcher.grow(&matching, seeds, usize::MAX) {
            matching.forth[a as usize] = Some(b);
            matching.is_taken[b as usize] = true;
        }
    }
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

struct Matching {
    forth: Vec<Option<u32>>,
    /// For each chain of the second run.
    is_taken: Vec<bool>,
}

impl Matching {
    fn empty(graphs: [&EventGraph; 2]) -> Self {
        Self { forth: vec![None; graphs[0].chains.len()], is_taken: vec![false; graphs[1].chains.len()] }
    }
}

/// Pairs beside those of a [`Matching`], which is too large to copy for each trial.
type Added = HashMap<u32, u32>;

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
struct Trial {
    fits: HashMap<u32, Fit>,
    /// How many of them agree in anything.
    agreeing: usize,
}

impl Trial {
    fn new(fits: HashMap<u32, Fit>) -> Self {
        Self { agreeing: fits.values().filter(|fit| fit.agreement > 0).count(), fits }
    }

    fn score(&self) -> usize {
        self.fits.values().map(|fit| fit.agreement).sum()
    }

    /// Only the rival's chains are gone through, since most rivals end after a few.
    fn clearly_beats(&self, rival: &Self) -> bool {
        let (mut wins, mut losses) = (self.agreeing, 0);
        for (chain, other) in &rival.fits {
            let Some(own) = self.fits.get(chain) else { continue };
            wins -= usize::from((1..=other.agreement).contains(&own.agreement));
            losses += usize::from(own.agreement < other.agreement);
        }
        // A guess from which nothing follows has no support.
        self.fits.len() > 1 && 2 * wins >= self.fits.len() && wins > CLEAR_LEAD * losses
    }

    /// What a rival leaves open of this trial.
    fn doubts(&self, rival: &Self) -> Doubts {
        let mut doubts = Doubts::default();
        if !self.clearly_beats(rival) {
            for (&chain, own) in &self.fits {
                let other = rival.fits.get(&chain);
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
    /// A trial that was not grown in full may be the best.
    may_lack_best: bool,
}

struct Matcher<'g> {
    graphs: [&'g EventGraph<'g>; 2],
    classes: Classes,
    /// For each chain of the first run.
    witnesses: Vec<Vec<Witness>>,
}

impl<'g> Matcher<'g> {
    fn new(graphs: [&'g EventGraph<'g>; 2]) -> Self {
        let chains = (0..graphs[0].chains.len()).into_par_iter();
        let witnesses = chains.map(|chain| witnesses(graphs[0], chain)).collect();
        Self { graphs, classes: classes(graphs), witnesses }
    }

    fn peer_in_second(&self, chain: u32, position: usize) -> Option<u32> {
        let graph = self.graphs[1];
        graph.peer(graph.events[graph.chains[chain as usize].clone()].get(position)?)
    }

    /// These pairs and all that they vouch for, the nearest first, up to `limit`.
    fn grow(&self, matching: &Matching, seeds: impl IntoIterator<Item = (u32, u32)>, limit: usize) -> Added {
        let mut queue = VecDeque::from_iter(seeds);
        let (mut added, mut taken) = (Added::default(), HashSet::default());
        let is_free = |added: &Added, a: u32| matching.forth[a as usize].is_none() && !added.contains_key(&a);
        while let Some((a, b)) = queue.pop_front().filter(|_| added.len() < limit) {
            let may_match = is_free(&added, a)
                && !matching.is_taken[b as usize]
                && self.classes[0][a as usize] == self.classes[1][b as usize];
            if !may_match || !taken.insert(b) {
                continue;
            }
            added.insert(a, b);
            for Witness { peer, positions } in &self.witnesses[a as usize] {
                if is_free(&added, *peer)
                    && let Some(named) = self.peer_in_second(b, positions[0])
                    && positions.iter().all(|&at| self.peer_in_second(b, at) == Some(named))
                {
                    queue.push_back((*peer, named));
                }
            }
        }
        added
    }

    fn fit(&self, a: u32, partner: u32, partner_of: impl Fn(u32) -> Option<u32>) -> Fit {
        let graph = self.graphs[0];
        let events = &graph.events[graph.chains[a as usize].clone()];
        let horizon = HORIZON + HORIZON_PER_PEER * self.witnesses[a as usize].len();
        let agrees = |&(position, event): &(usize, &Event)| {
            let is_named = event.kind == Kind::Send || graph.is_wildcard(event) != Some(true);
            let expected = graph.peer(event).filter(|_| is_named).and_then(&partner_of);
            expected.is_none() || expected == self.peer_in_second(partner, position)
        };
        let agreement = events.iter().take(horizon).enumerate().take_while(agrees).count();
        Fit { partner, agreement, has_hit_horizon: agreement == horizon && events.len() > horizon }
    }

    fn trial(&self, matching: &Matching, a: u32, b: u32, limit: usize) -> Trial {
        let added = self.grow(matching, [(a, b)], limit);
        let partner_of = |chain: u32| matching.forth[chain as usize].or_else(|| added.get(&chain).copied());
        Trial::new(
            added.iter().map(|(&chain, &partner)| (chain, self.fit(chain, partner, partner_of))).collect(),
        )
    }

    /// Whether no trial can be better: it reaches all that any could, and each agrees as far as it is judged.
    fn is_flawless(&self, matching: &Matching, trial: &Trial) -> bool {
        let is_matched =
            |peer: u32| matching.forth[peer as usize].is_some() || trial.fits.contains_key(&peer);
        trial.fits.iter().all(|(&chain, fit)| {
            (fit.has_hit_horizon || fit.agreement == self.graphs[0].chains[chain as usize].len())
                && self.witnesses[chain as usize].iter().all(|witness| is_matched(witness.peer))
        })
    }

    /// The result for a large class of which the finalists leave nothing sure. See [`LARGE_CLASS`].
    fn give_up_early(&self, matching: &Matching, a: u32, candidates: &[u32]) -> Option<Tried> {
        if candidates.len() <= LARGE_CLASS {
            return None;
        }
        let nearby = |b: u32| self.trial(matching, a, b, NEIGHBOURHOOD);
        // Runs often number their ranks alike, so of level trials that with the same number goes first.
        let standings: Vec<_> =
            candidates.par_iter().map(|&b| (Reverse(nearby(b).score()), b != a, b)).collect();
        let finalists = Vec::from_iter(standings.into_iter().k_smallest(FINALISTS).map(|(.., b)| b));
        // Trials that end so soon cost little.
        if nearby(finalists[0]).fits.len() < NEIGHBOURHOOD {
            return None;
        }
        let found = self.try_all(matching, a, &finalists);
        let is_flawless = |&b: &u32| self.is_flawless(matching, &self.trial(matching, a, b, usize::MAX));
        found.sure.is_empty().then(|| Tried { may_lack_best: !finalists.iter().any(is_flawless), ..found })
    }

    /// Tries each match for one chain. Sure is what the best trial shares with all that it does not clearly
    /// beat. Each is made twice, since all together would take quadratic memory.
    fn try_all(&self, matching: &Matching, a: u32, candidates: &[u32]) -> Tried {
        let trial = |b: u32| self.trial(matching, a, b, usize::MAX);
        let Some((_, best)) = candidates.par_iter().map(|&b| (trial(b).score(), b)).max() else {
            return Tried::default();
        };
        let best = trial(best);
        let doubts =
            candidates.par_iter().map(|&b| best.doubts(&trial(b))).reduce(Doubts::default, Doubts::and);
        let sure = best.fits.iter().filter(|(chain, _)| !doubts.chains.contains(chain));
        Tried {
            sure: sure.map(|(&chain, fit)| (chain, fit.partner)).collect(),
            has_hit_horizon: doubts.has_hit_horizon,
            may_lack_best: false,
        }
    }

    /// The chains that are still free, by class, the smallest class first.
    fn free(&self, matching: &Matching) -> Vec<(u64, [Vec<u32>; 2])> {
        let mut free: BTreeMap<u64, [Vec<u32>; 2]> = BTreeMap::new();
        for (side, classes) in self.classes.iter().enumerate() {
            let is_matched = |chain: usize| match side {
                0 => matching.forth[chain].is_some(),
                _ => matching.is_taken[chain],
            };
            for chain in (0..classes.len()).filter(|&chain| !is_matched(chain)) {
                free.entry(classes[chain]).or_default()[side].push(chain as u32);
            }
        }
        let mut free =
            Vec::from_iter(free.into_iter().filter(|(_, sides)| sides.iter().all(|side| !side.is_empty())));
        free.sort_by_key(|(_, [a, b])| a.len() + b.len());
        free
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::analysis::events::made_up::MadeUp;
    use crate::model::Run;

    const RANKS: usize = LARGE_CLASS + 4;

    /// Each rank sends to both neighbours and receives from them, in the order of a seed if there is one.
    fn ring(numbering: u64, order: Option<u64>) -> Run {
        let (mut numbers, mut order) = (Vec::from_iter(0..RANKS), order.map(Rng::with_seed));
        Rng::with_seed(numbering).shuffle(&mut numbers);
        let mut ring = MadeUp::default();
        for _ in 0..4 {
            let sends = Vec::from_iter(numbers.iter().map(|&rank| [0, 1].map(|_| ring.call(rank, "send"))));
            for (place, &rank) in numbers.iter().enumerate() {
                let mut both = [sends[(place + 1) % RANKS][0], sends[(place + RANKS - 1) % RANKS][1]];
                order.iter_mut().for_each(|order| order.shuffle(&mut both));
                both.into_iter().for_each(|send| ring.receive(rank, send));
            }
        }
        ring.run()
    }

    #[test]
    fn a_trial_beats_another_by_the_count_of_all_its_chains() {
        let mut beaten = 0;
        for seed in 0..2000 {
            let mut random = Rng::with_seed(seed);
            let [own, rival] = [(12, 6), (6, 3)].map(|(chains, most)| {
                let fit = |agreement| Fit { partner: 0, agreement, has_hit_horizon: false };
                Trial::new((0..chains).map(|_| (random.u32(..12), fit(random.usize(..most)))).collect())
            });
            let other = |chain: &u32| rival.fits.get(chain).map_or(0, |fit| fit.agreement);
            let wins = own.fits.iter().filter(|(chain, fit)| fit.agreement > other(chain)).count();
            let losses = own.fits.iter().filter(|(chain, fit)| fit.agreement < other(chain)).count();
            let expected = 2 * wins >= own.fits.len() && wins > CLEAR_LEAD * losses;
            assert_eq!(own.clearly_beats(&rival), expected, "{seed}");
            beaten += usize::from(expected);
        }
        assert!((200..1800).contains(&beaten), "the cases are one-sided: {beaten}");
    }

    #[test]
    fn finalists_give_up_only_where_all_trials_would() {
        for seed in 0..2 {
            // The orders of both runs, and whether giving up is uncertain, if the finalists do.
            for (orders, expected) in [
                ([None, None], Some(false)),
                ([Some(seed), Some(seed + 1)], Some(true)),
                ([Some(seed), Some(seed)], None),
            ] {
                let runs = [ring(seed, orders[0]), ring(seed + 10, orders[1])];
                let graphs = runs.each_ref().map(|run| EventGraph::new(run, "").unwrap());
                let (matcher, matching) =
                    (Matcher::new(graphs.each_ref()), Matching::empty(graphs.each_ref()));
                let candidates = Vec::from_iter(0..RANKS as u32);
                let early = matcher.give_up_early(&matching, 0, &candidates);
                assert_eq!(early.map(|found| found.may_lack_best), expected, "{orders:?}");
                let sure = matcher.try_all(&matching, 0, &candidates).sure;
                assert_eq!(sure.len(), if expected.is_some() { 0 } else { RANKS }, "{orders:?}");
            }
        }
    }
}
