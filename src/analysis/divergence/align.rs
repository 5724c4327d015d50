//! Matches the events of two runs, thread by thread.
//!
//! What a thread does (sends, collectives), what it gets (receives, in order of posting) and what
//! `MPI_Waitany` gives it are aligned apart, since how they interleave is a matter of timing.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use imara_diff::{Algorithm, Diff, InternedInput};
use rayon::prelude::*;

use crate::analysis::events::{EventGraph, Kind, NONE};

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::with_seed(0).hash_one(value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stream {
    Action,
    Receive,
    Choice,
    Poll,
}

/// A place where the runs differ: an event of each, or of one. For a choice, its index in the run's table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Difference {
    pub stream: Stream,
    pub at: [Option<u32>; 2],
}

/// Two runs, with a number for each chain that is the same for counterparts.
pub(super) struct Pair<'g, 'a> {
    pub graphs: [&'g EventGraph<'a>; 2],
    pub labels: [Vec<u32>; 2],
}

pub(super) struct Alignment {
    pub differences: Vec<Difference>,
    /// For each send of each run, the same message's send in the other, or [`NONE`].
    pub counterparts: [Vec<u32>; 2],
}

/// The positions at which two sequences differ, paired where one replaces the other.
fn differing([a, b]: [&[u64]; 2]) -> Vec<[Option<usize>; 2]> {
    let sum = |tokens: &[u64]| tokens.iter().fold(0, |sum: u64, token| sum.wrapping_add(*token));
    if a.len() == b.len() && sum(a) == sum(b) {
        // The same things in another order are compared place by place.
        return (0..a.len()).filter(|&at| a[at] != b[at]).map(|at| [Some(at); 2]).collect();
    }
    let mut input = InternedInput::default();
    input.update_before(a.iter().copied());
    input.update_after(b.iter().copied());
    let pairs = |hunk: imara_diff::Hunk| {
        let sides = [hunk.before, hunk.after];
        (0..sides[0].len().max(sides[1].len()))
            .map(move |step| sides.clone().map(|mut side| side.nth(step).map(|at| at as usize)))
    };
    Diff::compute(Algorithm::Myers, &input).hunks().flat_map(pairs).collect()
}

/// What a thread did, without what may vary with timing alone.
pub(super) fn actions(graph: &EventGraph, chain: usize, labels: &[u32]) -> (Vec<u32>, Vec<u64>) {
    let is_action = |&at: &usize| !matches!(graph.events[at].kind, Kind::Receive | Kind::Completion);
    let token = |at: usize| {
        let event = &graph.events[at];
        let token = match graph.peer(event) {
            Some(peer) => hash((
                labels[peer as usize],
                graph.envelope(event).map(|envelope| envelope.tag),
                event.link.get(graph.run).bytes,
            )),
            None => hash((graph.call_name(event), graph.part(event).is_some_and(|part| part.is_root))),
        };
        (at as u32, token)
    };
    graph.chains[chain].clone().filter(is_action).map(token).unzip()
}

/// The indices of each chain's choices of a request.
pub(super) fn choices(graph: &EventGraph) -> Vec<Vec<u32>> {
    let mut lists = vec![Vec::new(); graph.chains.len()];
    (0..)
        .zip(&graph.run.tables.choices)
        .filter(|(_, choice)| choice.index.is_some())
        .for_each(|(index, choice)| lists[graph.calls.thread_of(choice.container)].push(index));
    lists
}

/// A choice's chain and call.
pub(super) fn call_of_choice(graph: &EventGraph, choice: u32) -> (u32, Option<usize>) {
    let spot = graph.calls.ties.choices[choice as usize];
    (spot.thread, spot.call().map(|call| call.number as usize))
}

impl Pair<'_, '_> {
    /// The chains of each label.
    pub fn counterpart_chains(&self) -> Vec<[Option<usize>; 2]> {
        let mut chains =
            vec![[None; 2]; self.labels.iter().flatten().max().map_or(0, |&last| last as usize + 1)];
        (0..2).for_each(|side| {
            self.labels[side]
                .iter()
                .enumerate()
                .for_each(|(chain, &label)| chains[label as usize][side] = Some(chain))
        });
        chains
    }

    pub fn align(&self) -> Alignment {
        let chains = self.counterpart_chains();
        let (mut differences, mut counterparts) =
            (Vec::new(), self.graphs.map(|graph| vec![NONE; graph.events.len()]));
        for (found, messages) in
            chains.par_iter().map(|&chains| self.align_actions(chains)).collect::<Vec<_>>()
        {
            differences.extend(found);
            messages
                .into_iter()
                .for_each(|(a, b)| (counterparts[0][a as usize], counterparts[1][b as usize]) = (b, a));
        }
        differences.par_extend(
            chains.par_iter().flat_map_iter(|&chains| self.align_receives(chains, &counterparts)),
        );
        let choices = self.graphs.map(choices);
        for chains in chains {
            let lists = [0, 1].map(|side| chains[side].map_or(&[][..], |chain| &choices[side][chain]));
            let outcome =
                |side: usize, at: usize| self.graphs[side].run.tables.choices[lists[side][at] as usize].index;
            let unequal =
                (0..lists[0].len().min(lists[1].len())).filter(|&at| outcome(0, at) != outcome(1, at));
            differences.extend(
                unequal.map(|at| Difference { stream: Stream::Choice, at: lists.map(|list| Some(list[at])) }),
            );
        }
        Alignment { differences, counterparts }
    }

    /// Also pairs the sends. The n-th message of a channel is the n-th of the other run, once the
    /// sends that the longer channel has too many of are left out.
    fn align_actions(&self, chains: [Option<usize>; 2]) -> (Vec<Difference>, Vec<(u32, u32)>) {
        let [a, b] = [0, 1].map(|side| {
            chains[side]
                .map(|chain| actions(self.graphs[side], chain, &self.labels[side]))
                .unwrap_or_default()
        });
        let (places, events) = (differing([&a.1, &b.1]), [a.0, b.0]);
        let mut channels: HashMap<u32, [Vec<(u32, bool)>; 2]> = HashMap::default();
        for (side, graph) in self.graphs.iter().enumerate() {
            let mut is_odd = vec![false; events[side].len()];
            places.iter().filter_map(|place| place[side]).for_each(|at| is_odd[at] = true);
            for (&send, is_odd) in events[side].iter().zip(is_odd) {
                graph.peer(&graph.events[send as usize]).into_iter().for_each(|peer| {
                    channels.entry(self.labels[side][peer as usize]).or_default()[side].push((send, is_odd))
                });
            }
        }
        let mut messages = Vec::new();
        for mut sends in channels.into_values() {
            let longer = usize::from(sends[1].len() > sends[0].len());
            let mut surplus = sends[longer].len() - sends[1 - longer].len();
            sends[longer].reverse();
            sends[longer].retain(|&(_, is_odd)| {
                !(is_odd && surplus.checked_sub(1).inspect(|&left| surplus = left).is_some())
            });
            sends[longer].reverse();
            messages.extend(sends[0].iter().zip(&sends[1]).map(|(a, b)| (a.0, b.0)));
        }
        let describe = |place: [Option<usize>; 2]| Difference {
            stream: Stream::Action,
            at: [0, 1].map(|side| place[side].map(|at| events[side][at])),
        };
        (places.into_iter().map(describe).collect(), messages)
    }

    /// The n-th receive faces the n-th, once those of the surplus whose message the other run lacks are left out.
    fn align_receives(&self, chains: [Option<usize>; 2], counterparts: &[Vec<u32>; 2]) -> Vec<Difference> {
        let lists =
            [0, 1].map(|side| chains[side].map(|chain| self.graphs[side].posted(chain)).unwrap_or_default());
        let send = |side: usize, receive: u32| self.graphs[side].events[receive as usize].partner;
        let (mut rest, mut found) = ([&lists[0][..], &lists[1][..]], Vec::new());
        while rest.iter().any(|list| !list.is_empty()) {
            let is_extra = [0, 1].map(|side| {
                rest[side]
                    .first()
                    .is_some_and(|&receive| counterparts[side][send(side, receive) as usize] == NONE)
            });
            let is_alone = [0, 1]
                .map(|side| is_extra[side] && !is_extra[1 - side] && rest[side].len() > rest[1 - side].len());
            let at = [0, 1]
                .map(|side| if is_alone[1 - side] { None } else { rest[side].split_off_first().copied() });
            if at[0].zip(at[1]).is_none_or(|(a, b)| counterparts[0][send(0, a) as usize] != send(1, b)) {
                found.push(Difference { stream: Stream::Receive, at });
            }
        }
        found
    }
}
