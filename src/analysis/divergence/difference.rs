//! A difference between two runs, and where it lies in each.

use crate::analysis::events::{EventGraph, Kind, NONE};

/// What differs. Where several lie at one point of a thread, they take effect in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Stream {
    /// A poll succeeded in one run, and failed in the other.
    Poll,
    /// The request that a call such as `MPI_Waitany` returned, or whether `MPI_Cancel` came in time.
    Choice,
    /// The order of one-sided accesses to one place.
    Access,
    /// The message that a receive got.
    Receive,
    /// What a thread sent, joined or accessed.
    Action,
    /// A thread did the same things, but took a message at another point.
    Order,
    /// The data of a message or a collective that is otherwise the same.
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Event,
    /// Only the other run has it.
    Absent,
    Request(u32),
    Cancel {
        is_in_time: bool,
    },
    /// A poll found the event.
    Found,
    /// A poll found something that is no event, as that a send was complete.
    Succeeded,
    /// A poll failed, and the event came next.
    Missed,
}

/// One run's side of a difference.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub subject: Subject,
    pub chain: u32,
    /// The event, or else the one that follows, or the chain's end.
    pub at: u32,
    /// That of a poll or a choice, or [`NONE`].
    pub call: u32,
}

impl Mark {
    pub fn of_event(graph: &EventGraph, at: u32) -> Self {
        Self { subject: Subject::Event, chain: graph.events[at as usize].chain, at, call: NONE }
    }

    pub fn of_call(graph: &EventGraph, subject: Subject, chain: u32, call: u32) -> Self {
        Self { subject, chain, at: graph.first_from(chain, call), call }
    }

    /// `next` is the event that follows what is absent.
    pub fn absent(graph: &EventGraph, chain: u32, next: Option<u32>) -> Self {
        let at = next.unwrap_or(graph.chains[chain as usize].end as u32);
        Self { subject: Subject::Absent, chain, at, call: NONE }
    }

    /// None at the end of the chain.
    pub fn nearest_event(self, graph: &EventGraph) -> Option<usize> {
        Some(self.at as usize).filter(|at| graph.chains[self.chain as usize].contains(at))
    }

    pub fn deciding_call(self, graph: &EventGraph) -> Option<usize> {
        match self.subject {
            Subject::Event => graph.deciding_call(&graph.events[self.at as usize]),
            _ => (self.call != NONE).then_some(self.call as usize),
        }
    }

    /// The send of the message that it took.
    pub fn send(self, graph: &EventGraph) -> Option<u32> {
        let event = matches!(self.subject, Subject::Event | Subject::Found)
            .then(|| graph.events[self.at as usize])?;
        (event.kind == Kind::Receive).then_some(event.partner)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Difference {
    pub stream: Stream,
    /// None in a run that lacks the thread.
    pub marks: [Option<Mark>; 2],
}

impl Difference {
    /// A run's mark, if something happened there.
    pub fn present(&self, side: usize) -> Option<Mark> {
        self.marks[side].filter(|mark| mark.subject != Subject::Absent)
    }

    pub fn sides(&self) -> impl Iterator<Item = (usize, Mark)> {
        (0..2).filter_map(|side| Some((side, self.present(side)?)))
    }

    /// Whether it lies within the phase that is asked about, in either run.
    pub fn is_in_phase(&self, graphs: [&EventGraph; 2]) -> bool {
        self.sides().any(|(side, mark)| {
            match (mark.deciding_call(graphs[side]), mark.nearest_event(graphs[side])) {
                (Some(call), _) => graphs[side].is_call_in_phase(mark.chain, call),
                (None, at) => at.is_none_or(|at| graphs[side].is_in_phase(&graphs[side].events[at])),
            }
        })
    }

    /// The side that names its site: for a poll that of the success, or else the first.
    pub fn leading(&self) -> (usize, Mark) {
        self.sides().min_by_key(|(_, mark)| mark.subject == Subject::Missed).expect("one run has it")
    }
}
