//! Finds the wait states: the calls that could not end because another thread had not arrived.

use rayon::prelude::*;

use crate::analysis::link_index::links_by_container;
use crate::analysis::mpi_calls::{MpiCalls, Operation};
use crate::model::{Collective, Pattern, Run, Side};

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
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::LateSender,
        Self::WrongOrder,
        Self::LateReceiver,
        Self::Barrier,
        Self::AllToAll,
        Self::LateBroadcast,
        Self::EarlyReduce,
        Self::EarlyScan,
        Self::Finalize,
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
}

impl Found {
    fn offer(&mut self, calls: &MpiCalls, waiter: At, culprit: At, kind: Kind) {
        let thread = &calls.threads[waiter.thread as usize];
        let until = calls.threads[culprit.thread as usize]
            .enter(culprit.call as usize)
            .min(thread.leave(waiter.call as usize));
        if until > thread.enter(waiter.call as usize) && culprit.thread != waiter.thread {
            self.waits.push(Wait { until, call: waiter.call, culprit: culprit.thread, kind });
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
                let blocked = match operation(send) {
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
        found.waits.dedup_by_key(|wait| wait.call);
        found.needs.sort_by_key(|need| need.0);
    });
    all
}

fn in_collective(calls: &MpiCalls, parts: &[Collective], first: u32, all: &mut [Found]) {
    let mut members = Vec::from_iter(parts.iter().filter_map(|part| Some((part, entry_of(calls, part)?))));
    members.sort_by_key(|(part, _)| part.member);
    let enter = |at: At| calls.threads[at.thread as usize].enter(at.call as usize);
    let later = |a: Option<At>, b: At| a.filter(|&a| enter(a) >= enter(b)).or(Some(b));
    let (last, root) = (
        members.iter().fold(None, |last, member| later(last, member.1)),
        members.iter().find(|(part, _)| part.is_root).map(|member| member.1),
    );
    let mut last_below = None;
    for &(part, entry) in &members {
        let (culprit, kind) = match part.pattern {
            Pattern::Barrier => (last, Kind::Barrier),
            Pattern::AllToAll => (last, Kind::AllToAll),
            Pattern::Finalize => (last, Kind::Finalize),
            Pattern::OneToAll => (root, Kind::LateBroadcast),
            Pattern::AllToOne => (last.filter(|_| part.is_root), Kind::EarlyReduce),
            Pattern::Scan => (last_below, Kind::EarlyScan),
            Pattern::Init | Pattern::Loose => return,
        };
        last_below = later(last_below, entry);
        let is_blocking = calls.threads[entry.thread as usize].leave(entry.call as usize) >= part.end;
        let waiter = if is_blocking {
            Some(entry)
        } else {
            at(calls, entry.thread as usize, part.end, Operation::receives)
        };
        if let Some((waiter, culprit)) = waiter.zip(culprit) {
            let need = if matches!(kind, Kind::LateBroadcast | Kind::EarlyScan) {
                Need::Entry(culprit)
            } else {
                Need::Everybody(first)
            };
            all[waiter.thread as usize].offer(calls, waiter, culprit, kind);
            all[waiter.thread as usize].needs.push((waiter.call, need));
        }
    }
}
