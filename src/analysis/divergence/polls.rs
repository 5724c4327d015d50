//! Polls that change what a thread does.
//!
//! When a poll succeeds is a matter of timing, and mostly without effect. It is a race where a thread
//! first acts differently while it holds a message that, in the other run, it had polled for in vain.

use rayon::prelude::*;

use super::align::{Alignment, Difference, Pair, Stream, actions};
use super::causes::affected;
use crate::analysis::events::{EventGraph, Kind};
use crate::model::Quirk;

/// Each has the receive of the run whose poll succeeded, and the differing action of the other.
pub(super) fn races(pair: &Pair, alignment: &Alignment) -> Vec<Difference> {
    let failures = pair.graphs.map(failures);
    if failures.iter().flatten().all(Vec::is_empty) || alignment.differences.is_empty() {
        return Vec::new();
    }
    let affected = [0, 1].map(|side| affected(pair.graphs[side], side, &alignment.differences));
    let of_thread = |chains: [Option<usize>; 2]| {
        let chains = [chains[0]?, chains[1]?];
        let [a, b] = [0, 1].map(|side| actions(pair.graphs[side], chains[side], &pair.labels[side]));
        let (parting, actions) = (a.1.iter().zip(&b.1).position(|(a, b)| a != b)?, [a.0, b.0]);
        let ends = [0, 1].map(|side| actions[side][parting]);
        if (0..2).any(|side| affected[side][ends[side] as usize]) {
            return None;
        }
        [(0, 1), (1, 0)].into_iter().find_map(|(early, late)| {
            let (graph, other) = (pair.graphs[early], pair.graphs[late]);
            let is_ahead = |&at: &u32| {
                let event = &graph.events[at as usize];
                let sent = || alignment.counterparts[early][event.partner as usize] as usize;
                event.kind == Kind::Receive
                    && other.events.get(sent()).is_some_and(|send| send.partner > ends[late])
            };
            let receive = (graph.chains[chains[early]].start as u32..ends[early]).find(is_ahead)?;
            poll_before(graph, receive)?;
            let done = actions[early].partition_point(|&action| action < receive);
            let call = |action: usize| other.events[actions[late][action] as usize].call as usize;
            let meanwhile = done.checked_sub(1).map_or(0, |last| call(last) + 1)..=call(parting);
            let at = [0, 1].map(|side| Some(if side == early { receive } else { ends[late] }));
            let has_failed = failures[late][chains[late]].iter().any(|call| meanwhile.contains(call));
            has_failed.then_some(Difference { stream: Stream::Poll, at })
        })
    };
    pair.counterpart_chains().into_par_iter().filter_map(of_thread).collect()
}

/// For each chain, the calls that follow a failed poll.
fn failures(graph: &EventGraph) -> Vec<Vec<usize>> {
    let mut calls = vec![Vec::new(); graph.chains.len()];
    let choices = graph.run.tables.choices.iter().zip(&graph.calls.ties.choices);
    for (_, spot) in choices.filter(|(choice, _)| choice.index.is_none()) {
        calls[spot.thread as usize].extend(spot.call().map(|call| call.number as usize));
    }
    calls
}

/// The last poll up to a receive's call, and after the event before it.
pub(super) fn poll_before(graph: &EventGraph, receive: u32) -> Option<usize> {
    let event = &graph.events[receive as usize];
    let thread = &graph.calls.threads[event.chain as usize];
    let earlier = &graph.events[graph.chains[event.chain as usize].start..receive as usize];
    let first =
        earlier.iter().rfind(|other| other.call < event.call).map_or(0, |other| other.call as usize + 1);
    let is_poll = |&call: &usize| thread.function(call).quirk == Quirk::Polls;
    (first..thread.rows.len().min(event.call as usize + 1)).rfind(is_poll)
}
