//! Finds the wait states: the calls that could not end because another thread had not arrived.

use rayon::prelude::*;

use crate::analysis::link_index::links_by_container;
use crate::analysis::mpi_calls::MpiCalls;
use crate::model::{Collective, Operation, Pattern, Quirk, Run, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Kind {
    LateSender,
    /// A late sender, while an earlier message lay waiting.
    WrongOrder,
    LateReceiver,
    Barrier,
    AllToAll,
    LateBroadcast,
    EarlyReduce,
    EarlyScan,
    Finalize,
    NewCommunicator,
    Window,
    File,
    /// What a late receiver adds to a call that has waited for a late sender too.
    ReceiverAfterSender,
}

impl Kind {
    pub const ALL: [Self; 13] = [
        Self::LateSender,
        Self::WrongOrder,
        Self::LateReceiver,
        Self::Barrier,
        Self::AllToAll,
        Self::LateBroadcast,
        Self::EarlyReduce,
        Self::EarlyScan,
        Self::Finalize,
        Self::NewCommunicator,
        Self::Window,
        Self::File,
        Self::ReceiverAfterSender,
    ];

    pub fn name(self) -> &'static str {
        [
            "late_sender",
            "wrong_order",
            "late_receiver",
            "wait_at_barrier",
            "wait_at_nxn",
            "late_broadcast",
            "early_reduce",
            "early_scan",
            "wait_at_finalize",
            "wait_at_new_communicator",
            "wait_at_window",
            "wait_at_file",
            "late_receiver_after_sender",
        ][self as usize]
    }
}

/// A call of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct At {
    pub thread: u32,
    pub call: u32,
}

/// A call waits from its start until then.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub until: f64,
    pub call: u32,
    /// The thread that came late.
    pub culprit: u32,
    pub kind: Kind,
    /// For [`Kind::ReceiverAfterSender`], the kind and the end of the first part.
    pub first_part: Option<(Kind, f64)>,
}

/// What a call cannot end without.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Entry(At),
    /// The entry of all members, whose parts start at this index.
    Everybody(u32),
}

#[derive(Default)]
pub(super) struct Found {
    /// In order of call, and the longest for each.
    pub waits: Vec<Wait>,
    /// In order of call.
    pub needs: Vec<(u32, Need)>,
    /// In order of time.
    pub meetings: Vec<Meeting>,
}

/// A collective that no member left before all had come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Meeting {
    /// When the last came.
    pub time: f64,
    pub instance: u32,
}

impl Found {
    fn offer(&mut self, calls: &MpiCalls, waiter: At, culprit: At, kind: Kind) {
        let thread = &calls.threads[waiter.thread as usize];
        let until = calls.threads[culprit.thread as usize]
            .enter(culprit.call as usize)
            .min(thread.leave(waiter.call as usize));
        if until > thread.enter(waiter.call as usize) && culprit.thread != waiter.thread {
            self.waits.push(Wait {
                until,
                call: waiter.call,
                culprit: culprit.thread,
                kind,
                first_part: None,
            });
        }
    }
}

pub(super) fn at(calls: &MpiCalls, thread: usize, time: f64, fits: impl Fn(Operation) -> bool) -> Option<At> {
    Some(At {
        thread: thread as u32,
        call: calls.call_at(thread, time, fits).ok().filter(|_| !time.is_nan())? as u32,
    })
}

pub(super) fn entry_of(calls: &MpiCalls, part: &Collective) -> Option<At> {
    at(calls, calls.thread_of(part.container), part.start, |operation| {
        operation == Operation::Collective(part.pattern)
    })
}

pub(super) fn find(run: &Run, calls: &MpiCalls) -> Vec<Found> {
    let receives = links_by_container(run, Side::End);
    let of_thread = |(index, thread): (usize, &crate::analysis::mpi_calls::Thread)| {
        let (mut found, mut late_receivers, mut earliest_later) =
            (Found::default(), Vec::new(), f64::INFINITY);
        let operation = |at: At| calls.operation(&calls.threads[at.thread as usize], at.call as usize);
        let quirk = |at: At| calls.quirk(&calls.threads[at.thread as usize], at.call as usize);
        // Backwards, to know whether a message that was sent earlier is received in a later call.
        for group in receives[thread.container.index()]
            .chunk_by(|a, b| a.time(run, Side::End) == b.time(run, Side::End))
            .rev()
        {
            let Some(receive) = at(calls, index, group[0].time(run, Side::End), Operation::receives) else {
                continue;
            };
            for &reference in group {
                let (link, envelope) = (
                    reference.get(run),
                    run.tables.links[reference.block as usize].envelopes.get(reference.row as usize),
                );
                let Some(send) = at(calls, calls.thread_of(link.from), link.start, Operation::sends) else {
                    continue;
                };
                let posted = envelope
                    .map_or(Some(receive).filter(|&at| operation(at) != Operation::Complete), |envelope| {
                        at(calls, index, envelope.posted, |_| true)
                    });
                let before =
                    posted.and_then(|posted| Some(At { call: posted.call.checked_sub(1)?, ..posted }));
                let probes =
                    [envelope.and_then(|envelope| at(calls, index, envelope.chosen, |_| true)), before]
                        .into_iter()
                        .flatten();
                for waiter in probes.filter(|&at| operation(at) == Operation::Probe).take(1).chain([receive])
                {
                    found.offer(
                        calls,
                        waiter,
                        send,
                        if earliest_later < link.start { Kind::WrongOrder } else { Kind::LateSender },
                    );
                    found.needs.push((waiter.call, Need::Entry(send)));
                }
                // A matched probe only reserves the message, which leaves when it is received.
                let posted = if operation(receive) == Operation::Receive { Some(receive) } else { posted };
                let blocked = match operation(send) {
                    _ if quirk(send) == Quirk::Buffers => posted
                        .and_then(|posted| {
                            at(calls, send.thread as usize, thread.enter(posted.call as usize), |_| true)
                        })
                        .filter(|&then| quirk(then) == Quirk::EmptiesBuffer),
                    Operation::Send { is_blocking: false } => envelope.and_then(|envelope| {
                        at(calls, send.thread as usize, envelope.send_done, Operation::receives)
                    }),
                    _ => Some(send),
                };
                let was_open = |&(sender, posted): &(At, At)| {
                    thread.enter(posted.call as usize)
                        < calls.threads[sender.thread as usize].leave(sender.call as usize)
                };
                let was_first = |&(sender, posted): &(At, At)| {
                    thread.enter(posted.call as usize)
                        > calls.threads[sender.thread as usize].enter(sender.call as usize)
                };
                late_receivers.extend(blocked.zip(posted).filter(was_open).filter(was_first));
            }
            earliest_later =
                group.iter().map(|link| link.time(run, Side::Start)).fold(earliest_later, f64::min);
        }
        found.needs.reverse();
        (found, late_receivers)
    };
    let (mut all, late_receivers): (Vec<Found>, Vec<Vec<(At, At)>>) =
        calls.threads.par_iter().enumerate().map(of_thread).unzip();
    for (sender, receiver) in late_receivers.into_iter().flatten() {
        all[sender.thread as usize].offer(calls, sender, receiver, Kind::LateReceiver);
        all[sender.thread as usize].needs.push((sender.call, Need::Entry(receiver)));
    }
    let mut first = 0;
    for parts in calls.collectives.chunk_by(|a, b| a.instance == b.instance) {
        in_collective(calls, parts, first, &mut all);
        first += parts.len() as u32;
    }
    all.par_iter_mut().for_each(|found| {
        found
            .waits
            .sort_by(|a, b| a.call.cmp(&b.call).then(b.until.total_cmp(&a.until)).then(a.kind.cmp(&b.kind)));
        found.waits.dedup_by(|shorter, longest| {
            let is_same_call = shorter.call == longest.call;
            if is_same_call
                && longest.kind == Kind::LateReceiver
                && matches!(shorter.kind, Kind::LateSender | Kind::WrongOrder)
            {
                (longest.kind, longest.first_part) =
                    (Kind::ReceiverAfterSender, Some((shorter.kind, shorter.until)));
            }
            is_same_call
        });
        found.needs.sort_by_key(|need| need.0);
        found.meetings.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.instance.cmp(&b.instance)));
    });
    all
}

/// A member that came this share of a call's length after its end may have come in time: clocks disagree.
const CLOCK_DOUBT: f64 = 0.01;

fn in_collective(calls: &MpiCalls, parts: &[Collective], first: u32, all: &mut [Found]) {
    let mut members = Vec::from_iter(parts.iter().filter_map(|part| Some((part, entry_of(calls, part)?))));
    members.sort_by_key(|(part, _)| part.member);
    let Some(&(leading, leader)) = members.first() else { return };
    let thread_of = |at: At| &calls.threads[at.thread as usize];
    let enter = |at: At| thread_of(at).enter(at.call as usize);
    let quirk = calls.quirk(thread_of(leader), leader.call as usize);
    let kind = match leading.pattern {
        Pattern::Barrier => Kind::Barrier,
        Pattern::AllToAll => Kind::AllToAll,
        Pattern::Finalize => Kind::Finalize,
        Pattern::OneToAll => Kind::LateBroadcast,
        Pattern::AllToOne => Kind::EarlyReduce,
        Pattern::Scan => Kind::EarlyScan,
        Pattern::Loose if quirk == Quirk::MakesCommunicator => Kind::NewCommunicator,
        Pattern::Loose if quirk == Quirk::CollectiveOnWindow => Kind::Window,
        Pattern::Loose if quirk == Quirk::CollectiveOnFile => Kind::File,
        Pattern::Init | Pattern::Loose => return,
    };
    // Of those that came at once, the lowest member is the last.
    let mut arrivals = Vec::from_iter(members.iter().rev().map(|&(_, entry)| entry));
    arrivals.sort_by(|&a, &b| enter(a).total_cmp(&enter(b)));
    let last = arrivals[arrivals.len() - 1];
    let root = members.iter().find(|(part, _)| part.is_root).map(|member| member.1);
    let mut last_below: Option<At> = None;
    let mut is_meeting =
        matches!(kind, Kind::Barrier | Kind::AllToAll | Kind::NewCommunicator | Kind::Window | Kind::File);
    for &(part, entry) in &members {
        let below = last_below;
        last_below = below.filter(|&below| enter(below) >= enter(entry)).or(Some(entry));
        let is_blocking = thread_of(entry).leave(entry.call as usize) >= part.end;
        let waiter = if is_blocking {
            Some(entry)
        } else {
            at(calls, entry.thread as usize, part.end, Operation::receives)
        };
        let Some(waiter) = waiter else { continue };
        let end = thread_of(waiter).leave(waiter.call as usize);
        let latest = end + CLOCK_DOUBT * (end - enter(waiter));
        is_meeting &= enter(last) <= latest;
        // Where members can be skipped, one that came after the call had ended was not waited for.
        let deadline = if quirk == Quirk::None { f64::INFINITY } else { latest };
        let in_time = &arrivals[..arrivals.partition_point(|&arrival| enter(arrival) <= deadline)];
        let culprit = match kind {
            Kind::LateBroadcast => root.filter(|&root| enter(root) <= deadline),
            Kind::EarlyScan => below,
            Kind::EarlyReduce if !part.is_root => None,
            _ => in_time.last().copied(),
        };
        let Some(culprit) = culprit else { continue };
        let needs_everybody = culprit == last && !matches!(kind, Kind::LateBroadcast | Kind::EarlyScan);
        let found = &mut all[waiter.thread as usize];
        found.offer(calls, waiter, culprit, kind);
        found
            .needs
            .push((waiter.call, if needs_everybody { Need::Everybody(first) } else { Need::Entry(culprit) }));
    }
    for entry in arrivals.iter().filter(|_| is_meeting) {
        all[entry.thread as usize].meetings.push(Meeting { time: enter(last), instance: leading.instance });
    }
}
