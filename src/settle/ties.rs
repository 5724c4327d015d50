//! Ties each message, collective and operation to its calls. From here on, nothing is found by its time.

use std::ops::Deref;

use rayon::prelude::*;

use super::calls::Calls;
use super::locator::{Deed, Locator};
use super::matching::pair_in_order;
use crate::model::{
    Act, Collective, Envelope, LinkRef, Links, Member, Message, Operation, OperationCalls, Run, Spot, Stages,
    Ties,
};

/// A run's communication, as analyses read it.
pub(crate) struct Mpi<'a> {
    calls: Calls<'a>,
    pub ties: &'a Ties,
}

impl<'a> Deref for Mpi<'a> {
    type Target = Calls<'a>;

    fn deref(&self) -> &Calls<'a> {
        &self.calls
    }
}

impl<'a> Mpi<'a> {
    pub fn of(run: &'a Run) -> Self {
        let calls = Calls::of(run);
        let ties = super::once(&run.settled.ties, || tie(run, &calls));
        Self { calls, ties }
    }

    #[inline]
    pub fn message(&self, link: LinkRef) -> Message {
        self.ties.messages[link.block as usize][link.row as usize]
    }

    #[inline]
    pub fn stages(&self, link: LinkRef) -> Option<&'a Stages> {
        self.ties.stages[link.block as usize].get(link.row as usize)
    }

    /// The members of each collective.
    pub fn instances(&self) -> impl Iterator<Item = &'a [Member]> + use<'a> {
        self.ties.members.chunk_by(|a, b| a.part.instance == b.part.instance)
    }
}

/// For a question that needs no other ties.
pub(crate) fn members(parts: &[Collective], calls: &Calls) -> Vec<Member> {
    let locator = Locator::new(calls);
    parts.par_iter().map(|part| of_part(part, calls, &locator)).collect()
}

fn tie(run: &Run, calls: &Calls) -> Ties {
    let (tables, locator) = (&run.tables, &Locator::new(calls));
    let (messages, stages) = tables.links.par_iter().map(|links| of_links(links, locator)).unzip();
    let parts = tables.collectives.par_iter().chain(&calls.table.inferred);
    let mut operations: Vec<_> = tables.operations.par_iter().map(|own| of_operation(own, locator)).collect();
    for (giver, taker) in partners(run, Act::gives_signal, Act::awaits) {
        operations[taker].signal = Some(giver as u32);
    }
    for (send, receive) in
        partners(run, |act| act == Act::Send, |act| (act == Act::Receive).then_some(Act::Send))
    {
        operations[receive].taken = Some(send as u32);
    }
    let beginning = |container, time| locator.spot(container, time, Deed::Beginning);
    Ties {
        messages,
        stages,
        members: parts.map(|part| of_part(part, calls, locator)).collect(),
        operations,
        choices: tables.choices.iter().map(|own| beginning(own.container, own.time)).collect(),
        polls: tables.polls.iter().map(|own| beginning(own.container, own.time)).collect(),
    }
}

fn of_links(links: &Links, locator: &Locator) -> (Vec<Message>, Vec<Stages>) {
    let message = |row: usize| Message {
        send: locator.spot_of_link(links, links.from[row], links.start[row], Deed::Departure),
        receive: locator.spot_of_link(links, links.to[row], links.end[row], Deed::Completion),
    };
    let messages: Vec<_> = (0..links.len()).into_par_iter().map(message).collect();
    let stages = |(row, envelope): (usize, &Envelope)| {
        let Message { send, receive } = messages[row];
        // A blocking call may give one time for all its stages.
        let posted = if (envelope.poster, envelope.posted) == (links.to[row], links.end[row]) {
            receive
        } else {
            locator.spot(envelope.poster, envelope.posted, Deed::Posting)
        };
        let chosen = if envelope.chosen == envelope.posted {
            posted
        } else {
            locator.spot(envelope.poster, envelope.chosen, Deed::Posting)
        };
        let send_done = if envelope.send_done == links.start[row] {
            Some(send)
        } else {
            locator.spot_if_any(envelope.finisher, envelope.send_done, Deed::Completion)
        };
        Stages { posted, chosen, send_done: send_done.and_then(Spot::call) }
    };
    let stages = links.envelopes.par_iter().enumerate().map(stages).collect();
    (messages, stages)
}

fn of_part(part: &Collective, calls: &Calls, locator: &Locator) -> Member {
    let began = locator.spot(part.container, part.start, Deed::Joining(part.pattern));
    let is_blocking =
        part.finisher == part.container && began.call().is_none_or(|call| calls.leave(call) >= part.end);
    let ended = if is_blocking {
        Some(began)
    } else {
        locator.spot_if_any(part.finisher, part.end, Deed::Completion)
    };
    Member { part: *part, began, ended }
}

fn of_operation(operation: &Operation, locator: &Locator) -> OperationCalls {
    let deed = match operation.act {
        Act::Send => Deed::Departure,
        Act::Receive => Deed::Posting,
        _ => Deed::Beginning,
    };
    let began = locator.spot(operation.container, operation.start, deed);
    let ended = if operation.end == operation.start {
        Some(began)
    } else {
        locator.spot_if_any(operation.finisher, operation.end, Deed::Ending)
    };
    OperationCalls { began, ended: ended.and_then(Spot::call), signal: None, taken: None }
}

/// The indices of each operation that gives something, and of the one that awaits it.
fn partners(run: &Run, gives: fn(Act) -> bool, awaits: fn(Act) -> Option<Act>) -> Vec<(usize, usize)> {
    let operations = run.tables.operations.iter().enumerate();
    let rank = |own: &Operation| run.catalog[own.container].rank;
    let givers = operations.clone().filter(|(_, own)| gives(own.act) && own.peer.is_some());
    let givers =
        givers.map(|(index, own)| ((own.act, rank(own), own.peer, own.communicator, own.tag), index));
    let takers = operations.filter_map(|(index, own)| {
        Some(((awaits(own.act)?, own.peer, rank(own), own.communicator, own.tag), index))
    });
    pair_in_order(givers, takers).pairs
}
