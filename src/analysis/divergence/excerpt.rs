//! The events of two runs around one difference, to be drawn side by side.

use serde::Serialize;

use super::difference::Difference;
use super::pair::Pair;
use super::sites::{chain_name, deed};
use crate::model::Act;

const BEFORE: usize = 4;
const AFTER: usize = 8;
/// Their arrows point at the thread.
const INWARD: [Act; 4] = [Act::Receive, Act::TakeFromNeighbour, Act::Get, Act::Wait];

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Excerpt {
    pub run: usize,
    /// For each run, the events of the thread that differs.
    sides: [Vec<Row>; 2],
    thread: String,
}

#[derive(Clone, Debug, Serialize)]
struct Row {
    call: String,
    deed: String,
    /// The same number for counterparts, and the name.
    peer: Option<(u32, String)>,
    is_send: bool,
    differs: bool,
    is_focus: bool,
}

/// `differing` marks all events that differ.
pub(super) fn excerpt(
    pair: &Pair,
    run: usize,
    difference: &Difference,
    differing: &[Vec<bool>; 2],
) -> Option<Excerpt> {
    let (known, leading) = difference.leading();
    let position =
        leading.nearest_event(pair.graph(known))? - pair.graph(known).chains[leading.chain as usize].start;
    let chains = pair.threads[pair.sides[known].labels[leading.chain as usize] as usize];
    let rows = |side: usize| {
        let graph = pair.graph(side);
        let range = graph.chains[chains[side]?].clone();
        let middle = difference.marks[side].map_or(range.start + position, |mark| mark.at as usize);
        let row = |at: usize| {
            let event = &graph.events[at];
            let peer = graph.peer(event).or_else(|| graph.target(graph.operation(event)?));
            Row {
                call: String::from_utf8_lossy(graph.call_name(event)).into(),
                deed: deed(graph, event),
                peer: peer.map(|peer| (pair.sides[side].labels[peer as usize], chain_name(graph, peer))),
                is_send: graph.act(event).is_some_and(|act| !INWARD.contains(&act)),
                differs: differing[side][at],
                is_focus: at == middle && difference.present(side).is_some(),
            }
        };
        Some(
            (middle.saturating_sub(BEFORE).max(range.start)..(middle + AFTER).min(range.end))
                .map(row)
                .collect(),
        )
    };
    let sides = [0, 1].map(|side| rows(side).unwrap_or_default());
    Some(Excerpt { run, sides, thread: chain_name(pair.graph(known), leading.chain) })
}
