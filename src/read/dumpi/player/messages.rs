//! Sends, receives, probes, and the requests that carry them.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{Call, Player};
use crate::model::{Act, Choice, Decision, Effect, MpiFunction, Operation, Poll, Role, Wildcard};
use crate::read::dumpi::groups::GroupId;
use crate::read::dumpi::layouts::{List, Number};
use crate::read::dumpi::records::Status;
use crate::read::recording::Requests;

/// For a source or a tag. MPICH's `MPI_PROC_NULL` is written as this too, so only a status tells them apart.
const ANY: i64 = -1;
const NULL_REQUEST: i32 = 1;
/// Stands for the operation of a request that has none.
const NO_OPERATION: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::read::dumpi) enum Fate {
    Happened,
    /// No status has told whether that succeeded.
    AskedToCancel,
    /// Its status is all zeros, as MPICH 4.0 leaves that of an `MPI_Irecv` from `MPI_PROC_NULL`.
    PerhapsFromNobody,
    Void,
}

/// A sender, a communicator and a tag.
type Channel = (Option<u32>, u32, i32);

#[derive(Default)]
pub(super) struct Mailbox {
    requests: Requests,
    /// What each start will post.
    persistent: HashMap<i32, Option<Operation>>,
    /// By communicator, the group whose ranks a status names.
    senders: HashMap<u32, GroupId>,
    /// The latest probe that found the next message of a channel.
    found: HashMap<Channel, Operation>,
}

fn channel(receive: &Operation) -> Channel {
    (receive.peer, receive.communicator, receive.tag)
}

impl Player<'_> {
    #[inline]
    pub(super) fn transfer(&mut self, call: &Call, function: MpiFunction) {
        let layout = call.record.layout;
        let send = layout.has(Number::To).then(|| self.send(call)).flatten();
        let receive = layout.has(Number::From).then(|| self.receive(call)).flatten();
        if function.role == Role::Local {
            let request = call.record.ints(List::Requests).map(|request| (request, send.or(receive)));
            self.mailbox.persistent.extend(request);
        } else if function.is_immediate {
            self.hand_out(call, send.or(receive));
        } else {
            send.into_iter().for_each(|send| _ = self.add(send));
            if let Some(receive) = receive {
                let index = self.post(receive);
                self.take_status(index, call.record.status(0));
            }
        }
    }

    #[inline]
    fn send(&mut self, call: &Call) -> Option<Operation> {
        let (_, view) = self.object(call)?;
        Some(Operation {
            peer: Some(self.peer(call, view, Number::To)?),
            tag: call.record[Number::Tag] as i32,
            bytes: self.bytes(call),
            ..call.operation(Act::Send, view)
        })
    }

    #[inline]
    fn receive(&mut self, call: &Call) -> Option<Operation> {
        let ((_, view), tag) = (self.object(call)?, call.record[Number::Wanted]);
        let wildcard = Wildcard { source: call.record[Number::From] == ANY, tag: tag == ANY };
        let peer = if wildcard.source {
            self.mailbox.senders.insert(view.id, view.peers());
            None
        } else {
            Some(self.peer(call, view, Number::From)?)
        };
        Some(Operation {
            peer,
            tag: tag as i32,
            wildcard: Some(wildcard),
            ..call.operation(Act::Receive, view)
        })
    }

    #[inline]
    fn post(&mut self, operation: Operation) -> usize {
        let index = self.add(operation);
        self.credit_probe(index);
        index
    }

    /// Gives an operation to the request that a call returns.
    #[inline]
    pub(super) fn hand_out(&mut self, call: &Call, operation: Option<Operation>) {
        call.record.ints(List::Requests).for_each(|request| self.begin(call, request, operation));
    }

    #[inline]
    fn begin(&mut self, call: &Call, request: i32, operation: Option<Operation>) {
        let (container, start) = (call.container, call.enter);
        let begun =
            |own| Operation { container, finisher: container, start, chosen: start, end: f64::NAN, ..own };
        let index = operation.map_or(NO_OPERATION, |operation| self.post(begun(operation)));
        self.mailbox.requests.add(request.into(), smallvec::smallvec![index], call.user);
    }

    pub(super) fn start(&mut self, call: &Call) {
        for request in call.record.ints(List::Requests) {
            // One of an untraced function is reported by the call that completes it.
            if let Some(&operation) = self.mailbox.persistent.get(&request) {
                self.begin(call, request, operation);
            }
        }
    }

    #[inline]
    pub(super) fn complete(&mut self, call: &Call, function: MpiFunction) {
        let record = call.record;
        if function.decision != Some(Decision::WhichComplete) {
            let requests = record.ints(List::Requests).enumerate();
            return requests.for_each(|(place, request)| _ = self.end(call, request, record.status(place)));
        }
        for (place, index) in record.ints(List::Indices).enumerate() {
            let request = usize::try_from(index).ok().and_then(|index| record.int(List::Requests, index));
            if let Some(request) = request {
                let index = Some(index as u32);
                self.played.choices.push(Choice { time: call.enter, container: call.container, index });
                self.end(call, request, record.status(place));
            }
        }
    }

    #[inline]
    fn end(&mut self, call: &Call, request: i32, status: Option<Status>) -> Option<()> {
        let find =
            if call.record.layout.effect == Effect::Inspect { Requests::peek } else { Requests::claim };
        let Some(&index) = find(&mut self.mailbox.requests, request.into(), call.user).first() else {
            if request != NULL_REQUEST && !self.mailbox.persistent.contains_key(&request) {
                let cause =
                    "completes a request of a function that DUMPI does not trace, such as MPI_Iallreduce";
                self.note_unfollowed(call, cause);
            }
            return None;
        };
        let operation = self.played.operations.get_mut(index)?;
        if !operation.has_ended() {
            (operation.end, operation.finisher) = (call.leave, call.container);
            if let Some(site) =
                self.setting.sites.awaiting(call.site).filter(|_| operation.act == Act::Receive)
            {
                self.setting.threads[0].place_posting(operation, site);
            }
        }
        self.take_status(index, status);
        Some(())
    }

    #[inline]
    fn take_status(&mut self, index: usize, status: Option<Status>) {
        let Some(status) = status else { return };
        let (mut operation, fate) = (self.played.operations[index], &mut self.played.fates[index]);
        if *fate == Fate::AskedToCancel {
            *fate = if status.is_cancelled { Fate::Void } else { Fate::Happened };
        }
        if *fate == Fate::Happened
            && operation.act == Act::Receive
            && (operation.peer.is_none() || operation.tag < 0)
        {
            let is_blank = operation.peer.is_none() && [status.bytes, status.source, status.tag] == [0; 3];
            self.played.fates[index] = match self.fill_in(&mut operation, status) {
                None => Fate::Void,
                Some(()) if is_blank && operation.tag != 0 => Fate::Void,
                Some(()) if is_blank => Fate::PerhapsFromNobody,
                Some(()) => Fate::Happened,
            };
            self.played.operations[index] = operation;
            self.credit_probe(index);
        }
    }

    /// Fills in what a receive left open. None if its source was `MPI_PROC_NULL`.
    fn fill_in(&self, receive: &mut Operation, status: Status) -> Option<()> {
        if receive.peer.is_none() {
            let senders = *self.mailbox.senders.get(&receive.communicator)?;
            receive.peer = Some(self.setting.groups.world_rank(senders, status.source.into())?);
        }
        receive.tag = if receive.tag < 0 { status.tag } else { receive.tag };
        Some(())
    }

    pub(super) fn probe(&mut self, call: &Call) -> Option<()> {
        let mut probe = self.receive(call)?;
        if let Some(status) = call.record.status(0) {
            self.fill_in(&mut probe, status)?;
        }
        if probe.peer.is_some() && probe.tag >= 0 {
            self.mailbox.found.insert(channel(&probe), probe);
        }
        Some(())
    }

    /// The next receive of a channel takes what a probe found there, and is as open as that probe.
    #[inline]
    fn credit_probe(&mut self, index: usize) {
        let (receive, found) = (&mut self.played.operations[index], &mut self.mailbox.found);
        if receive.act == Act::Receive
            && let Some(&probe) = found.get(&channel(receive)).filter(|probe| probe.start <= receive.start)
        {
            found.remove(&channel(receive));
            if receive.wildcard.is_none_or(|wildcard| !wildcard.source) {
                (receive.chosen, receive.wildcard) = (probe.start, probe.wildcard);
            }
        }
    }

    pub(super) fn cancel(&mut self, call: &Call) {
        for request in call.record.ints(List::Requests) {
            for index in self.mailbox.requests.peek(request.into(), call.user) {
                self.played.fates.get_mut(index).into_iter().for_each(|fate| *fate = Fate::AskedToCancel);
            }
        }
    }

    pub(super) fn free(&mut self, call: &Call) {
        for request in call.record.ints(List::Requests) {
            self.mailbox.requests.claim(request.into(), call.user);
            self.mailbox.persistent.remove(&request);
        }
    }

    pub(super) fn poll(&mut self, call: &Call) {
        /// The hash counts from 1, and must stay below the tag. See [`Poll::probed_tag`].
        const HASH_BITS: u32 = Poll::TAG_SHIFT - 1;
        const TAGS: i64 = 1 << 24;
        let record = call.record;
        let sought = (
            record.bytes(List::Requests),
            [Number::Object, Number::From, Number::Wanted].map(|own| record[own]),
        );
        let hash = (FixedState::with_seed(0).hash_one(sought) >> (u64::BITS - HASH_BITS)) + 1;
        let tag = Some(record[Number::Wanted])
            .filter(|tag| record.layout.has(Number::Wanted) && (0..TAGS).contains(tag));
        let what = tag.map_or(0, |tag| tag as u64 + 1) << Poll::TAG_SHIFT | hash;

        let (container, time, has_succeeded) = (call.container, call.enter, !record.has_failed());
        if !has_succeeded {
            self.missed.insert((container, what));
        } else if !self.missed.remove(&(container, what)) {
            return;
        }
        let failures = u64::from(!has_succeeded);
        self.played.polls.push(Poll { container, time, since: time, failures, what, has_succeeded });
    }
}
