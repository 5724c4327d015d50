//! All that bears on the data of a run's ranks, in order of time. That also orders the threads of a rank, which
//! share their memory.

use super::super::align::Alignment;
use super::super::causes::Verdict;
use super::super::difference::{Mark, Stream, Subject};
use super::likeness::gives;
use crate::analysis::events::{Event, EventGraph, Kind, NONE};
use crate::model::{Act, CallId, Role};

/// Within one call, they come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Happening {
    /// The runs differ in another way. It has the index of that verdict.
    Differs(usize),
    /// The call may bring something that has no hash, or may have raced.
    Hides,
    Gives(u32),
    /// With the receive, or the event in which the collective began.
    Takes(u32),
}

pub(super) struct Moment {
    time: f64,
    pub call: CallId,
    pub what: Happening,
}

pub(super) fn moments(
    graph: &EventGraph,
    side: usize,
    alignment: &Alignment,
    verdicts: &[Verdict],
) -> Vec<Moment> {
    let mut all = Vec::new();
    let mut add = |instant: Instant, what| {
        let (Instant::Start(call) | Instant::End(call)) = instant;
        if (call.number as usize) < graph.calls.thread(call).rows.len() {
            let time = match instant {
                Instant::Start(_) => graph.calls.enter(call),
                Instant::End(_) => graph.calls.leave(call),
            };
            all.push(Moment { time, call, what });
        }
    };
    for (at, event) in (0..).zip(&graph.events) {
        let start = Instant::Start(CallId { thread: event.chain, number: event.call });
        if gives(graph, event) {
            add(start, Happening::Gives(at));
        }
        if let Some(ended) = end_of_taking(graph, event) {
            add(Instant::End(ended), Happening::Takes(at));
        }
        if hides_input(graph, event) {
            add(start, Happening::Hides);
        }
    }
    for (index, Verdict { difference, .. }) in verdicts.iter().enumerate() {
        if let Some(mark) = difference.present(side) {
            add(instant(graph, difference.stream, mark), Happening::Differs(index));
        }
    }
    let suspects = alignment.suspects.iter().filter_map(|own| Some((own.stream, own.present(side)?)));
    for (stream, mark) in suspects.chain(alignment.partings[side].iter().map(|&mark| (Stream::Order, mark))) {
        add(instant(graph, stream, mark), Happening::Hides);
    }
    all.sort_by(|a, b| a.time.total_cmp(&b.time).then((a.call, a.what).cmp(&(b.call, b.what))));
    all
}

#[derive(Clone, Copy)]
enum Instant {
    Start(CallId),
    End(CallId),
}

fn instant(graph: &EventGraph, stream: Stream, mark: Mark) -> Instant {
    let call = |number| CallId { thread: mark.chain, number };
    match (stream, mark.subject, mark.nearest_event(graph).map(|at| &graph.events[at])) {
        (Stream::Receive, Subject::Event, Some(event)) => Instant::End(call(graph.learning_call(event))),
        (.., Some(event)) if mark.call == NONE => Instant::Start(call(event.call)),
        _ => Instant::Start(call(mark.call)),
    }
}

fn end_of_taking(graph: &EventGraph, event: &Event) -> Option<CallId> {
    match event.kind {
        Kind::Receive => Some(CallId { thread: event.chain, number: event.call }),
        Kind::Collective => graph.calls.ties.members[event.partner as usize].ended?.call(),
        _ => None,
    }
}

/// Others may write to a window from its creation on.
fn hides_input(graph: &EventGraph, event: &Event) -> bool {
    graph.role(event) == Some(Role::Window) || graph.act(event) == Some(Act::Read)
}
