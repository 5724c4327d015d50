//! A receive needs its send. A send needs its receive only if it was still under way then.

use rayon::prelude::*;

use super::habits::Habit;
use super::latecomers::Timing;
use super::progress::Peer;
use super::{Collector, Need, Needs, is_probe};
use crate::analysis::waits::kind::Kind;
use crate::model::{CallId, LinkEnd, LinkRef, Message, Quirk, Role, Run, Side};
use crate::settle::{Mpi, Thread};

/// A call that could not end before a message's receive was posted.
struct LateReceiver {
    sender: CallId,
    posted: CallId,
}

/// What a receiver needs of the other end of a link.
#[derive(Clone, Copy, Default)]
struct Origin {
    sent: f64,
    message: Message,
}

/// Goes through the messages of one receiving thread.
struct Receiver<'a> {
    run: &'a Run,
    mpi: &'a Mpi<'a>,
    timing: Timing<'a>,
    /// For each thread, the calls that empty its buffer.
    emptying: &'a [Vec<CallId>],
    needs: Needs,
    late_receivers: Vec<LateReceiver>,
    peers: Vec<Peer>,
}

impl Collector<'_> {
    pub(super) fn begin_with_messages(&mut self) {
        let (run, mpi, timing) = (self.run, self.mpi, self.timing);
        let origin = |link: LinkRef| Origin { sent: link.time(run, Side::Start), message: mpi.message(link) };
        let receives = mpi.ends_by_thread(run, Side::End, origin);
        let emptying: &Vec<_> = &mpi.threads.par_iter().enumerate().map(emptying_calls).collect();
        let of_thread = |(thread, receives): (&Thread, Vec<LinkEnd<Origin>>)| {
            let needs = Needs { is_judged: vec![false; thread.rows.len()], ..Needs::default() };
            let mut receiver =
                Receiver { run, mpi, timing, emptying, needs, late_receivers: Vec::new(), peers: Vec::new() };
            receiver.take_all(&receives);
            (receiver.needs, (receiver.late_receivers, receiver.peers))
        };
        let (late_receivers, peers): (Vec<_>, Vec<_>);
        (self.threads, (late_receivers, peers)) = mpi.threads.par_iter().zip(receives).map(of_thread).unzip();
        self.peers = peers.concat();
        for LateReceiver { sender, posted } in late_receivers.into_iter().flatten() {
            self.add_holder(sender, posted, Kind::LateReceiver);
            self.set_judged(sender, true);
        }
        let sends = mpi.ties.messages.iter().flatten().filter_map(|message| message.send.call());
        let completions = mpi.ties.stages.iter().flatten().filter_map(|stages| stages.send_done);
        // The ends of a one-sided transfer may fall into any call.
        let is_part = |&call: &CallId| mpi.role(call).sends() || mpi.role(call) == Role::Complete;
        for call in sends.filter(|&call| mpi.role(call).sends()).chain(completions.filter(is_part)) {
            self.set_judged(call, true);
        }
        self.doubt_completions();
    }

    /// Where an input has a thread's non-blocking sends but never their completion, any wait may have stood for them.
    fn doubt_completions(&mut self) {
        let (mpi, mut has_completions) = (self.mpi, vec![None; self.threads.len()]);
        let blocks = mpi.ties.messages.iter().zip(&mpi.ties.stages);
        for (message, stages) in blocks.flat_map(|(messages, stages)| messages.iter().zip(stages)) {
            if let Some(send) =
                message.send.call().filter(|&call| mpi.role(call) == Role::Send { is_blocking: false })
            {
                *has_completions[send.thread as usize].get_or_insert(false) |= stages.send_done.is_some();
            }
        }
        for (index, thread) in mpi.threads.iter().enumerate() {
            let habit = Habit::ShowsCompletions(index as u32);
            has_completions[index].into_iter().for_each(|has_shown| self.habits.note(habit, has_shown));
            if self.habits.has(habit) != Some(false) {
                continue;
            }
            let judged = self.threads[index].is_judged.iter_mut().enumerate();
            judged.for_each(|(call, is_judged)| *is_judged &= thread.role(call) != Role::Complete);
        }
    }
}

fn emptying_calls((index, thread): (usize, &Thread)) -> Vec<CallId> {
    let numbers = (0..thread.rows.len()).filter(|&call| thread.function(call).quirk == Quirk::EmptiesBuffer);
    numbers.map(|number| CallId { thread: index as u32, number: number as u32 }).collect()
}

/// Some tracers draw links between the members of a collective.
fn joins_members(mpi: &Mpi, message: Message) -> bool {
    let ends = [message.receive, message.send];
    ends.iter().all(|end| end.call().is_some_and(|call| matches!(mpi.role(call), Role::Collective(_))))
}

impl Receiver<'_> {
    /// Goes backwards, to know whether a message that was sent earlier is received later.
    fn take_all(&mut self, arrivals: &[LinkEnd<Origin>]) {
        let (run, mpi) = (self.run, self.mpi);
        self.needs.list.reserve(arrivals.len());
        let mut earliest_of_later = f64::INFINITY;
        for together in arrivals.chunk_by(|a, b| a.time == b.time).rev() {
            let mut earliest = earliest_of_later;
            for &LinkEnd { link, facts: Origin { sent, message }, .. } in together {
                if link.is_message(run) && !joins_members(mpi, message) {
                    self.take(
                        link,
                        message,
                        if earliest_of_later < sent { Kind::WrongOrder } else { Kind::LateSender },
                    );
                    earliest = earliest.min(sent);
                }
            }
            earliest_of_later = earliest;
        }
        self.needs.list.reverse();
    }

    fn take(&mut self, link: LinkRef, message: Message, kind: Kind) -> Option<()> {
        let (mpi, stages) = (self.mpi, self.mpi.stages(link));
        let (send, receive) = (message.send.call()?, message.receive.call()?);
        let posted = match stages {
            Some(stages) => stages.posted.call(),
            None => (mpi.role(receive) != Role::Complete).then_some(receive),
        };
        let chosen = stages.and_then(|stages| stages.chosen.call());
        let probe = self.probe(chosen, posted, send).filter(|probe| probe.thread == receive.thread);
        for waiter in [Some(receive), probe].into_iter().flatten() {
            self.needs.list.push(Need { call: waiter.number, partner: send, kind, members: None });
            self.needs.is_judged[waiter.number as usize] = true;
        }
        if let Some(stages) = stages {
            self.add_peers(send, receive, stages.send_done);
        }
        // A matched probe only reserves the message, which leaves when it is received.
        let posted = if mpi.role(receive) == Role::Receive { receive } else { posted? };
        let sender = match mpi.role(send) {
            _ if mpi.quirk(send) == Quirk::Buffers => self.emptying_after(send, posted)?,
            _ if mpi.function(send).is_offloaded => stages?.send_done?,
            Role::Send { is_blocking: false } => stages?.send_done.filter(|&done| done != send)?,
            _ => send,
        };
        self.late_receivers
            .extend(self.timing.may_hold(sender, posted).then_some(LateReceiver { sender, posted }));
        Some(())
    }

    /// Either side may stand while the other is away.
    fn add_peers(&mut self, send: CallId, receive: CallId, send_done: Option<CallId>) {
        let mpi = self.mpi;
        if self.timing.is_long(receive, mpi.enter(receive).max(mpi.enter(send))) {
            let completion = send_done.filter(|_| mpi.quirk(send) != Quirk::Buffers);
            let done = completion.map_or(f64::INFINITY, |call| mpi.leave(call));
            self.peers.push(Peer { waiter: receive, thread: send.thread, done });
        }
        if let Some(waiter) = send_done.filter(|&call| self.timing.is_long(call, mpi.enter(call))) {
            self.peers.push(Peer { waiter, thread: receive.thread, done: mpi.leave(receive) });
        }
    }

    /// The probe that found a message. Where the input does not name it, it is the call before the receive.
    fn probe(&self, chosen: Option<CallId>, posted: Option<CallId>, send: CallId) -> Option<CallId> {
        let mpi = self.mpi;
        let is_probe = |&call: &CallId| is_probe(mpi, call);
        chosen.filter(is_probe).or_else(|| {
            let posted = posted?;
            let mut earlier = (0..posted.number).rev().map(|number| CallId { number, ..posted });
            let before = earlier.find(|call| is_probe(call) || mpi.role(*call) != Role::Local)?;
            (is_probe(&before) && mpi.enter(send) <= mpi.leave(before)).then_some(before)
        })
    }

    /// The sender's call that was emptying its buffer at the time of the posting.
    fn emptying_after(&self, send: CallId, posted: CallId) -> Option<CallId> {
        let calls = &self.emptying[send.thread as usize];
        let ended = calls.partition_point(|&call| self.mpi.leave(call) < self.mpi.enter(posted));
        let around = calls.iter().skip(ended.saturating_sub(1)).take(2);
        around.copied().find(|&call| call > send && self.timing.may_hold(call, posted))
    }
}
