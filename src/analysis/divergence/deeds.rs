//! Threads, and what they did, in words.

use super::difference::{Mark, Subject};
use crate::analysis::events::{Event, EventGraph, Kind};
use crate::analysis::words::bytes;
use crate::model::{Act, CallId, ContainerPaths, Operation};

pub(super) fn chain_name(graph: &EventGraph, chain: u32) -> String {
    let id = graph.calls.threads[chain as usize].container;
    rank_name(graph, chain).unwrap_or_else(|| ContainerPaths::new(&graph.run.catalog).of(id))
}

pub(super) fn chain_names(graph: &EventGraph) -> Vec<String> {
    let paths = ContainerPaths::new(&graph.run.catalog);
    let threads = (0..).zip(&graph.calls.threads);
    threads.map(|(chain, own)| rank_name(graph, chain).unwrap_or_else(|| paths.of(own.container))).collect()
}

fn rank_name(graph: &EventGraph, chain: u32) -> Option<String> {
    let (catalog, thread) = (&graph.run.catalog, &graph.calls.threads[chain as usize]);
    Some(match (catalog[thread.container].rank?, thread.number(catalog)) {
        (rank, 0) => format!("rank {rank}"),
        (rank, thread) => format!("rank {rank}, thread {thread}"),
    })
}

/// What a thread did, such as `sent 8 B with tag 3 to rank 2`.
pub(super) fn deed(graph: &EventGraph, event: &Event) -> String {
    if let Some(words) = graph.operation(event).and_then(operation_in_words) {
        return words;
    }
    let Some(peer) = graph.peer(event) else {
        let verb = if event.kind == Kind::Completion { "completed a collective in" } else { "called" };
        return format!("{verb} {}", String::from_utf8_lossy(graph.call_name(event)));
    };
    let tag = graph.envelope(event).map_or(String::new(), |envelope| format!(" with tag {}", envelope.tag));
    if event.kind == Kind::Send {
        return format!(
            "sent {}{tag} to {}",
            event.link.get(graph.run).bytes.map_or("a message".into(), bytes),
            chain_name(graph, peer)
        );
    }
    let earlier = &graph.events[graph.chains[peer as usize].start..=event.partner as usize];
    let number = earlier
        .iter()
        .filter(|send| send.kind == Kind::Send && graph.peer(send) == Some(event.chain))
        .count();
    format!("took message {number} of {}", chain_name(graph, peer))
}

/// None where the name of its call says more.
fn operation_in_words(operation: &Operation) -> Option<String> {
    let Operation { act, tag, displacement, .. } = *operation;
    let size = bytes(operation.bytes);
    let peer = |otherwise: &str| operation.peer.map_or(otherwise.into(), |rank| format!("rank {rank}"));
    let place = match displacement {
        Operation::UNKNOWN_PLACE => peer("a window"),
        _ => format!("displacement {displacement} of {}", peer("a window")),
    };
    Some(match act {
        Act::Send => format!("sent {size} with tag {tag} to {}, which nobody received", peer("a rank")),
        Act::Receive if operation.has_ended() => format!("took a message of {}", peer("some rank")),
        Act::Receive => format!("got no message from {}", peer("any rank")),
        Act::GiveToNeighbour => format!("gave {size} to {}", peer("a neighbour")),
        Act::Put => format!("put {size} at {place}"),
        Act::Get => format!("got {size} from {place}"),
        Act::Accumulate => format!("accumulated {size} at {place}"),
        Act::Fetch => format!("fetched atomically from {place}"),
        Act::Flush => format!("flushed {}", peer("all ranks")),
        Act::SharedLock => format!("took a shared lock on {}", peer("all ranks")),
        Act::ExclusiveLock => format!("took an exclusive lock on {}", peer("all ranks")),
        Act::Post => format!("opened its window to {}", peer("a rank")),
        Act::Start => format!("began an epoch at {}", peer("a rank")),
        Act::Read => format!("read {size} from a file"),
        Act::Write => format!("wrote {size} to a file"),
        Act::TakeFromNeighbour | Act::Complete | Act::Wait | Act::Expose => return None,
    })
}

/// What came of one run's side of a difference.
pub(super) fn outcome(graph: &EventGraph, mark: Mark) -> String {
    let next = mark.nearest_event(graph).map(|at| deed(graph, &graph.events[at]));
    match (mark.subject, next) {
        (Subject::Request(index), _) => {
            let returned =
                graph.run.tables.choices.iter().zip(&graph.calls.ties.choices).filter(|(own, spot)| {
                    own.index.is_some()
                        && spot.call() == Some(CallId { thread: mark.chain, number: mark.call })
                });
            match returned.count() {
                0 | 1 => format!("completed request {index}"),
                all => format!("completed request {index} and {} more", all - 1),
            }
        }
        (Subject::Cancel { is_in_time: true }, _) => "cancelled a receive".into(),
        (Subject::Cancel { is_in_time: false }, _) => "was too late to cancel a receive".into(),
        (Subject::Succeeded, _) => "found what it polled for".into(),
        (Subject::Missed, Some(next)) => format!("found nothing and {next}"),
        (Subject::Missed, None) => "found nothing".into(),
        (_, own) => own.unwrap_or_default(),
    }
}
