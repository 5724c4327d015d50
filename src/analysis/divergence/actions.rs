//! Aligns what each thread does of its own accord, and so learns which messages are the same in both runs.

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;

use super::difference::{Difference, Mark, Stream};
use super::pair::Pair;
use super::sequences::{Hunk, agreeing, hunks};
use crate::analysis::events::{Kind, NONE};
use crate::model::{Act, Role};

/// Stands for a counterpart that would lie beyond the cut end of the other run.
pub(super) const BEYOND: u32 = NONE - 1;

/// For each action of each run, the same in the other, or [`NONE`], or [`BEYOND`].
pub(super) type Counterparts = [Vec<u32>; 2];

/// The actions of one thread that are compared, in both runs.
pub(super) struct Actions {
    chains: [Option<usize>; 2],
    pub events: [Vec<u32>; 2],
    pub tokens: [Vec<u64>; 2],
    hunks: Vec<Hunk>,
    /// Those of which the other run cannot tell.
    beyond: [Vec<u32>; 2],
}

impl Actions {
    pub fn of(pair: &Pair, chains: [Option<usize>; 2]) -> Self {
        let all = |side: usize| chains[side].map(|chain| pair.sides[side].actions(chain, pair.detail));
        let mut own = Self {
            chains,
            events: [0, 1].map(|side| all(side).unwrap_or_default()),
            tokens: Default::default(),
            hunks: Vec::new(),
            beyond: Default::default(),
        };
        let is_cut = [0, 1].map(|side| chains[side].is_some_and(|chain| pair.sides[side].is_cut[chain]));
        if pair.is_mixed || pair.drops_half_messages.contains(&true) {
            own.leave_out_half_messages(pair);
        }
        for cut in (0..2).filter(|&side| pair.drops_half_messages[side]) {
            own.leave_out_lost_sends(pair, cut);
        }
        let shorter = usize::from(own.events[1].len() < own.events[0].len());
        let is_truncated = is_cut[shorter] && own.events[0].len() != own.events[1].len();
        if is_truncated {
            let rest = own.events[1 - shorter].split_off(own.events[shorter].len());
            own.beyond[1 - shorter].extend(rest);
        }
        let token = |side: usize, at: &u32| pair.sides[side].token(*at, pair.detail);
        own.tokens = [0, 1].map(|side| own.events[side].iter().map(|at| token(side, at)).collect());
        own.hunks = hunks([&own.tokens[0], &own.tokens[1]]);
        if is_truncated {
            own.leave_out_overhang();
        }
        own
    }

    /// A run without envelopes has at most the call of a message whose other end is missing.
    fn leave_out_half_messages(&mut self, pair: &Pair) {
        for side in 0..2 {
            let graph = pair.graph(side);
            let is_half = |at: &mut u32| {
                let event = pair.event(side, *at);
                match event.kind {
                    Kind::Call => graph
                        .role(event)
                        .is_some_and(|role| role.sends() || role.receives() || role == Role::PostsReceive),
                    Kind::Operation => pair.is_mixed && graph.act(event) == Some(Act::Send),
                    _ => false,
                }
            };
            self.beyond[side].extend(self.events[side].extract_if(.., is_half));
        }
    }

    /// A run that is cut may have lost a send with its receive.
    fn leave_out_lost_sends(&mut self, pair: &Pair, cut: usize) {
        let addressee = |side: usize, at: u32| pair.sides[side].addressee(pair.event(side, at));
        let mut kept = HashMap::<u32, usize>::default();
        for to in self.events[cut].iter().filter_map(|&at| addressee(cut, at)) {
            *kept.entry(to).or_default() += 1;
        }
        let is_lost = |at: &mut u32| {
            let Some(to) = addressee(1 - cut, *at).filter(|&to| pair.is_cut(cut, to)) else { return false };
            let left = kept.entry(to).or_default();
            std::mem::replace(left, left.saturating_sub(1)) == 0
        };
        self.beyond[1 - cut].extend(self.events[1 - cut].extract_if(.., is_lost));
    }

    /// Where one run had more before the cut, the other seems to have more at its end.
    fn leave_out_overhang(&mut self) {
        let length = self.events[0].len();
        let is_overhang = |[a, b]: &mut Hunk| [a.end, b.end] == [length; 2] && a.len().min(b.len()) == 0;
        if let Some(overhang) = self.hunks.pop_if(is_overhang) {
            for (side, range) in overhang.into_iter().enumerate() {
                self.tokens[side].truncate(range.start);
                self.beyond[side].extend(self.events[side].drain(range));
            }
        }
    }

    fn agreeing(&self) -> impl Iterator<Item = [u32; 2]> {
        let positions = agreeing(&self.hunks, self.events.each_ref().map(Vec::len));
        positions.map(|[a, b]| [self.events[0][a], self.events[1][b]])
    }

    /// The n-th message of a channel is the n-th of the other run, once the last differing sends that the
    /// longer channel has too many of are left out.
    fn same_messages(&self, pair: &Pair) -> Vec<[u32; 2]> {
        let mut channels: HashMap<u32, [Vec<(u32, bool)>; 2]> = HashMap::default();
        for (side, events) in self.events.iter().enumerate() {
            let mut differs = vec![false; events.len()];
            self.hunks.iter().for_each(|hunk| differs[hunk[side].clone()].fill(true));
            for (&at, differs) in events.iter().zip(differs) {
                if let Some(to) = pair.sides[side].addressee(pair.event(side, at)) {
                    channels.entry(to).or_default()[side].push((at, differs));
                }
            }
        }
        let mut same = Vec::new();
        for mut sends in channels.into_values() {
            let longer = usize::from(sends[1].len() > sends[0].len());
            let surplus = sends[longer].len() - sends[1 - longer].len();
            let mut differing = sends[longer].iter().filter(|(_, differs)| *differs).count();
            sends[longer].retain(|&(_, differs)| {
                differing -= usize::from(differs);
                !differs || differing >= surplus
            });
            same.extend(sends[0].iter().zip(&sends[1]).map(|(a, b)| [a.0, b.0]));
        }
        same
    }

    /// The pairs of counterparts.
    fn same(&self, pair: &Pair) -> Vec<[u32; 2]> {
        if self.hunks.is_empty() {
            return self.agreeing().collect();
        }
        let others = self.agreeing().filter(|&[at, _]| pair.graph(0).addressee(pair.event(0, at)).is_none());
        others.chain(self.same_messages(pair)).collect()
    }

    fn differences(&self, pair: &Pair, communicators: &Communicators) -> Vec<Difference> {
        let mut found = Vec::new();
        for hunk in &self.hunks {
            for step in 0..hunk[0].len().max(hunk[1].len()) {
                let mark = |side: usize| {
                    let (graph, events) = (pair.graph(side), &self.events[side]);
                    Some(match hunk[side].clone().nth(step) {
                        Some(position) => Mark::of_event(graph, events[position]),
                        None => Mark::absent(
                            graph,
                            self.chains[side]? as u32,
                            events.get(hunk[side].end).copied(),
                        ),
                    })
                };
                found.push(Difference { stream: Stream::Action, marks: [mark(0), mark(1)] });
            }
        }
        let unlike =
            self.agreeing().filter(|&both| communicators.differ(pair, both) || parts_differ(pair, both));
        found.extend(unlike.map(|both| Difference {
            stream: Stream::Action,
            marks: [0, 1].map(|side| Some(Mark::of_event(pair.graph(side), both[side]))),
        }));
        found
    }
}

/// Whether two calls of one collective have another root, or other sizes.
fn parts_differ(pair: &Pair, both: [u32; 2]) -> bool {
    let [Some(a), Some(b)] = [0, 1].map(|side| pair.graph(side).part(pair.event(side, both[side]))) else {
        return false;
    };
    a.is_root != b.is_root || a.volume.zip(b.volume).is_some_and(|(a, b)| a != b)
}

/// For communicators, windows and files of the first run, those of the second. Each run numbers them in
/// its own way, so they are paired as most of the actions that agree suggest.
struct Communicators(HashMap<u32, u32>);

impl Communicators {
    fn new(pair: &Pair, threads: &[Actions]) -> Self {
        if pair.sides.iter().any(|side| side.graph.run.catalog.communicators.len() < 2) {
            return Self(HashMap::default());
        }
        let mut votes = HashMap::<[u32; 2], u64>::default();
        for used in threads.iter().flat_map(Actions::agreeing).filter_map(|both| Self::used(pair, both)) {
            *votes.entry(used).or_default() += 1;
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_unstable_by_key(|&(used, count)| (Reverse(count), used));
        let (mut forth, mut taken) = (HashMap::default(), foldhash::HashSet::default());
        for ([a, b], _) in votes {
            if !forth.contains_key(&a) && taken.insert(b) {
                forth.insert(a, b);
            }
        }
        Self(forth)
    }

    fn used(pair: &Pair, both: [u32; 2]) -> Option<[u32; 2]> {
        let of_side = |side: usize| pair.graph(side).communicator(pair.event(side, both[side]));
        Some([of_side(0)?, of_side(1)?])
    }

    fn differ(&self, pair: &Pair, both: [u32; 2]) -> bool {
        !self.0.is_empty() && Self::used(pair, both).is_some_and(|[a, b]| self.0.get(&a) != Some(&b))
    }
}

pub(super) fn counterparts(pair: &Pair, threads: &[Actions]) -> Counterparts {
    let mut counterparts = [0, 1].map(|side| vec![NONE; pair.graph(side).events.len()]);
    for (own, same) in threads.iter().zip(threads.par_iter().map(|own| own.same(pair)).collect::<Vec<_>>()) {
        for [a, b] in same {
            counterparts[0][a as usize] = b;
            counterparts[1][b as usize] = a;
        }
        for (side, beyond) in own.beyond.iter().enumerate() {
            beyond.iter().for_each(|&at| counterparts[side][at as usize] = BEYOND);
        }
    }
    counterparts
}

pub(super) fn differences(pair: &Pair, threads: &[Actions]) -> Vec<Difference> {
    let communicators = Communicators::new(pair, threads);
    threads.par_iter().flat_map_iter(|own| own.differences(pair, &communicators)).collect()
}
