//! The events of two runs around one difference, to be drawn side by side.

use foldhash::HashSet;
use serde::Serialize;

use super::align::Pair;
use super::sites::{chain_name, deed};
use crate::analysis::events::Kind;

const BEFORE: usize = 4;
const AFTER: usize = 8;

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

/// `focus` has an event of each run that has one, and `odd` all events that differ.
pub(super) fn excerpt(
    pair: &Pair,
    run: usize,
    focus: [Option<usize>; 2],
    odd: &[HashSet<u32>; 2],
) -> Option<Excerpt> {
    let known = focus.iter().position(Option::is_some)?;
    let chain = pair.graphs[known].events[focus[known]?].chain;
    let (label, position) =
        (pair.labels[known][chain as usize], focus[known]? - pair.graphs[known].chains[chain as usize].start);
    let side = |side: usize| {
        let graph = pair.graphs[side];
        let Some(range) =
            pair.labels[side].iter().position(|&own| own == label).map(|chain| graph.chains[chain].clone())
        else {
            return Vec::new();
        };
        let middle = focus[side].unwrap_or(range.start + position);
        let row = |at: usize| {
            let event = &graph.events[at];
            Row {
                call: String::from_utf8_lossy(graph.call_name(event)).into(),
                deed: deed(graph, event),
                peer: graph
                    .peer(event)
                    .map(|peer| (pair.labels[side][peer as usize], chain_name(graph, peer))),
                is_send: event.kind == Kind::Send,
                differs: odd[side].contains(&(at as u32)),
                is_focus: Some(at) == focus[side],
            }
        };
        (middle.saturating_sub(BEFORE).max(range.start)..(middle + AFTER).min(range.end)).map(row).collect()
    };
    Some(Excerpt { run, sides: [side(0), side(1)], thread: chain_name(pair.graphs[known], chain) })
}
