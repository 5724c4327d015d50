//! Tells causes from consequences.
//!
//! A thread is affected once it has received differently, or has heard from one that is affected.
//! A barrier carries no data, and so affects nobody.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::align::{Alignment, Difference, Pair, Stream, call_of_choice};
use crate::analysis::events::{EventGraph, NONE};
use crate::model::Pattern;

/// Why runs differ at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cause {
    /// A wildcard, a poll, or a call such as `MPI_Waitany`, came out differently.
    Race,
    /// The program acted differently, with no race before it.
    Program,
    /// The input cannot tell.
    Unknown,
    /// It follows from an earlier difference.
    Consequence,
}

/// The first event of a choice's call or after it.
pub(super) fn event_of_choice(graph: &EventGraph, choice: u32) -> Option<usize> {
    let (chain, call) = call_of_choice(graph, choice);
    let range = graph.chains[chain as usize].clone();
    let at = range.start
        + graph.events[range.clone()]
            .partition_point(|event| call.is_some_and(|call| (event.call as usize) < call));
    range.contains(&at).then_some(at)
}

/// For each event, whether its thread was affected when it came to it.
pub(super) fn affected(graph: &EventGraph, side: usize, differences: &[Difference]) -> Vec<bool> {
    let (mut starts_here, mut affected) = (vec![false; graph.events.len()], vec![false; graph.events.len()]);
    let mut starts_before = starts_here.clone();
    for difference in differences {
        match (difference.stream, difference.at[side]) {
            (Stream::Receive, Some(at)) => starts_here[at as usize] = true,
            (Stream::Poll, Some(at)) => starts_before[at as usize] = true,
            (Stream::Choice, Some(choice)) => {
                event_of_choice(graph, choice).into_iter().for_each(|at| starts_before[at] = true)
            }
            _ => {}
        }
    }
    graph.spread(
        |a: bool, b| a || b,
        |pattern| pattern != Pattern::Barrier,
        |at, _, is_affected| {
            affected[at] = *is_affected || starts_before[at];
            *is_affected = affected[at] || starts_here[at];
        },
    );
    affected
}

pub(super) fn classify(pair: &Pair, Alignment { differences, counterparts }: &Alignment) -> Vec<Cause> {
    let study = |side: usize| -> (Vec<bool>, HashMap<u32, u32>) {
        let graph = pair.graphs[side];
        let receives = differences
            .iter()
            .filter(|difference| difference.stream == Stream::Receive)
            .filter_map(|difference| difference.at[side]);
        let open = receives
            .map(|at| &graph.events[at as usize])
            .filter(|event| graph.is_wildcard(event) != Some(false));
        let mut chains = Vec::from_iter(open.map(|event| event.chain));
        chains.sort_unstable();
        chains.dedup();
        (affected(graph, side, differences), graph.alternatives(&chains))
    };
    let sides: [_; 2] = rayon::join(|| study(0), || study(1)).into();
    let cause = |difference: &Difference| {
        let any = |holds: &dyn Fn(usize, u32) -> bool| {
            (0..2).any(|side| difference.at[side].is_some_and(|at| holds(side, at)))
        };
        let event = |side: usize, at: u32| &pair.graphs[side].events[at as usize];
        if matches!(difference.stream, Stream::Choice | Stream::Poll) {
            return Cause::Race;
        }
        let follows = any(&|side, at| sides[side].0[at as usize]);
        if difference.stream == Stream::Action {
            return if follows { Cause::Consequence } else { Cause::Program };
        }
        let sender = |side: usize| {
            difference.at[side]
                .and_then(|at| Some(pair.labels[side][pair.graphs[side].peer(event(side, at))? as usize]))
        };
        let has_other_sender = sender(0).zip(sender(1)).is_some_and(|(a, b)| a != b);
        if has_other_sender && any(&|side, at| sides[side].1.contains_key(&at)) {
            Cause::Race
        } else if follows || any(&|side, at| counterparts[side][event(side, at).partner as usize] == NONE) {
            Cause::Consequence
        } else if any(&|side, at| pair.graphs[side].is_wildcard(event(side, at)).is_none()) {
            Cause::Unknown
        } else if has_other_sender
            && !any(&|side, at| pair.graphs[side].is_wildcard(event(side, at)) == Some(true))
        {
            Cause::Program
        } else {
            // It took what was there to take: the sender sent in another order.
            Cause::Consequence
        }
    };
    differences.iter().map(cause).collect()
}
