//! What each thread that did not reach the end was waiting for.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use itertools::Itertools;

use super::communicators::Communicators;
use super::folder::is_being_written;
use super::header::Header;
use super::ledger::{CallRef, Ledger, Posting, Purpose};
use super::log::{Log, Tag};
use crate::model::{Awaited, Channel, Doing, Group, Role, Stance};

/// What has become of a thread since its file was read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Life {
    Over,
    Unchanged,
    MovedOn,
}

/// Samples that were read later than the calls would else pass for a standstill.
pub(super) fn life(log: &Log, path: &Path) -> Life {
    let Some(file) = File::open(path).ok().filter(|_| !log.header.has_ended()) else { return Life::Over };
    if !is_being_written(&file) {
        return Life::Over;
    }
    let mut next = [0];
    let has_grown = file.read_exact_at(&mut next, log.length).is_ok() && next != [0];
    // Failed polls have records too.
    let polls_on =
        Header::of_file(path).is_some_and(|now| !now.polling.is_empty() && now.polling == log.header.polling);
    if has_grown && !polls_on { Life::MovedOn } else { Life::Unchanged }
}

fn doing(log: &Log) -> Doing {
    /// Times are moved by a few nanoseconds, so that they rise.
    const NUDGE: u64 = 1000;
    let entered = log.calls.last().map_or(0, |call| call.enter.wrapping_sub(log.measures.epoch));
    let since = log.header.waits_since;
    let is_later_call = since != 0 && (!log.is_inside || since.abs_diff(entered.cast_unsigned()) > NUDGE);
    match (log.is_inside, log.header.polling.is_empty()) {
        _ if is_later_call || log.life == Life::MovedOn => Doing::Unknown,
        (true, _) => Doing::Call,
        (false, false) => Doing::Polls,
        (false, true) => Doing::Computation,
    }
}

/// What a thread's open call or its polls wait for, in the order of posting. None stands for a request whose
/// operation is not recorded.
pub(super) fn awaited(log: &Log, ledger: &Ledger, last: CallRef) -> Vec<Option<Posting>> {
    let sought = &log.header.awaited;
    let completes = log.site_of(last.call as usize).function.is_some_and(|own| own.role == Role::Complete);
    let is_polling = !log.is_inside && !log.header.polling.is_empty();
    let probed = sought.probed.filter(|_| is_polling);
    let has_requests = if is_polling {
        sought.tells_requests() || probed.is_none() && completes
    } else {
        log.is_inside && completes
    };
    // Without the filter, any request may be meant.
    let requests = ledger
        .requests
        .pending()
        .filter(|&(handle, _)| has_requests && (!sought.tells_requests() || sought.may_have(handle)));
    let (followed, unknown): (Vec<_>, Vec<_>) =
        requests.map(|(_, postings)| postings).partition(|own| !own.is_empty());
    let indices = followed.into_iter().chain(ledger.held.get(&last.log)).flatten().sorted();
    let pending = indices.map(|&index| ledger.postings[index]).filter(|own| own.ended.is_none());
    let probe = probed.and_then(|[communicator, source, tag]| {
        ledger.message(Tag::Receive, [communicator, source, tag, 0], last)
    });
    let probe = probe.or(ledger.open_probes.get(&last.log).copied());
    let probe = probe.map(|own| Posting { purpose: Purpose::Probe, ..own });
    pending.chain(probe).map(Some).chain(unknown.first().map(|_| None)).collect()
}

/// Adds the groups that the thread waits on to `groups`.
pub(super) fn stance(
    log: &Log,
    ledger: &Ledger,
    awaited: &[Option<Posting>],
    ids: &mut Communicators,
    groups: &mut BTreeMap<u32, Group>,
) -> Stance {
    let mut describe = |Posting { purpose, communicator, peer, tag, .. }| {
        let own = ledger.communicators.get(&communicator)?;
        // A probe may be the first use of a communicator.
        let communicator = own.id_among(ids);
        if !groups.contains_key(&communicator) {
            groups.extend(own.group().map(|group| (communicator, group)));
        }
        let channel = Channel { peer, communicator, tag };
        match purpose {
            Purpose::Send { .. } => Some(Awaited::Send(channel)),
            Purpose::Receive { .. } => Some(Awaited::Receive(channel)),
            Purpose::Probe => Some(Awaited::Probe(channel)),
            Purpose::Collective { .. } => Some(Awaited::Collective(communicator)),
            Purpose::Access { act, .. } => act.awaits().map(|_| Awaited::Signal(channel)),
            Purpose::Cancelled => None,
        }
    };
    let awaits = awaited.iter().map(|own| own.and_then(&mut describe).unwrap_or(Awaited::Other));
    Stance {
        thread: log.header.thread,
        calls: log.calls.len(),
        doing: doing(log),
        is_alive: log.life != Life::Over,
        awaits: awaits.unique().collect(),
    }
}
