//! Sorts the ranks of two runs into classes, by what no race changes.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::sequences::hash;
use crate::analysis::events::{Event, EventGraph, Kind};

/// For each chain of each run, a hash. Only chains of one class can match.
pub(super) type Classes = [Vec<u64>; 2];

fn same_counts(classes: &Classes) -> bool {
    let [a, b] = classes.clone().map(|mut sorted| {
        sorted.sort_unstable();
        sorted
    });
    a == b
}

/// Classes by the sequence of calls and that of roots, as far as both runs agree on them, refined by the
/// numbers of messages between classes. None of these depends on the outcome of a race.
pub(super) fn classes(graphs: [&EventGraph; 2]) -> Classes {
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
