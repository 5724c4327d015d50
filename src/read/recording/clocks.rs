//! Brings all ranks onto one clock, so that no message arrives before it was sent.
//!
//! The nodes' wall clocks are the first guess. Where messages or collectives contradict it, each
//! rank gets an offset from its tightest round trips. What drift then leaves is mended by moving
//! single receives, and what follows them, forwards.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::HashMap;
use rayon::prelude::*;

use super::log::{Call, Log};
use super::matching::Matches;
use super::replay::{CallRef, Role};
use crate::model::Pattern;

/// The second call ended after the first began.
type Order = (CallRef, CallRef);

fn call(logs: &[Log], at: CallRef) -> Call {
    logs[at.log as usize].calls[at.call as usize]
}

pub(super) fn shift(logs: &mut [Log], offsets: &[i64]) {
    logs.par_iter_mut().zip(offsets).for_each(|(log, &offset)| {
        log.calls.iter_mut().for_each(|call| {
            (call.enter, call.leave) = (call.enter.wrapping_add(offset), call.leave.wrapping_add(offset))
        });
    });
}

/// For each log, nanoseconds since 1970 when its clock was 0. The ranks of a host share a clock, and
/// their separate readings of its epoch would only add noise.
pub(super) fn epochs(logs: &[Log]) -> Vec<i64> {
    let mut of_hosts: HashMap<&str, i64> = HashMap::default();
    let of_log = |Log { header, .. }: &'_ Log, shared: i64| {
        if shared.abs_diff(header.epoch) < 1_000_000 { shared } else { header.epoch }
    };
    logs.iter()
        .map(|log| of_log(log, *of_hosts.entry(&log.header.host).or_insert(log.header.epoch)))
        .collect()
}

/// Makes all times nanoseconds since 1970. Returns the largest correction beyond the first guess.
pub(super) fn align(logs: &mut [Log], matches: &Matches) -> i64 {
    let epochs = epochs(logs);
    shift(logs, &epochs);
    let messages = || {
        matches
            .messages
            .iter()
            .flatten()
            .filter_map(|message| Some((message.send.began, message.receive.ended?)))
    };
    let meetings = matches.instances.iter().flat_map(|members| {
        // Only where all wait for all.
        let (first, name) =
            (members[0], logs[members[0].began.log as usize].name_of(members[0].began.call as usize));
        let is_meeting = matches!(first.role, Role::Collective { pattern: Pattern::Barrier, .. })
            || name == "MPI_Allreduce";
        let others = members[1..].iter().filter(move |_| is_meeting);
        others
            .flat_map(move |other| [(first, *other), (*other, first)])
            .filter_map(|(a, b)| Some((a.began, b.ended?)))
    });
    // A reduction of nothing or a barrier between two groups lets some leave early, which must not
    // cast doubt on a clock that two ranks share.
    let clock = |at: CallRef| (&logs[at.log as usize].header.host, epochs[at.log as usize]);
    let meetings = meetings.filter(|&(first, second)| clock(first) != clock(second));
    let offsets = offsets(logs, messages().chain(meetings));
    shift(logs, &Vec::from_iter(logs.iter().map(|log| offsets.get(&log.header.rank).copied().unwrap_or(0))));
    let is_early = |&(send, receive): &Order| call(logs, receive).leave <= call(logs, send).enter;
    let pushed = if messages().any(|order| is_early(&order)) { push_forwards(logs, messages()) } else { 0 };
    offsets.values().map(|offset| offset.saturating_abs()).max().unwrap_or(0).max(pushed)
}

/// For each rank, what to add to its times. Empty if nothing contradicts them.
fn offsets(logs: &[Log], orders: impl Iterator<Item = Order>) -> HashMap<u32, i64> {
    let mut shortest: HashMap<(u32, u32), i64> = HashMap::default();
    for (first, second) in orders {
        let ranks = (logs[first.log as usize].header.rank, logs[second.log as usize].header.rank);
        let time = call(logs, second).leave.wrapping_sub(call(logs, first).enter) / 2 * 2;
        shortest.entry(ranks).and_modify(|known| *known = time.min(*known)).or_insert(time);
    }
    if shortest.values().all(|&time| time >= 0) {
        return HashMap::default();
    }
    // For each rank: its neighbours, with the doubt about their offset from it, and that offset.
    let mut neighbours: BTreeMap<u32, Vec<(i64, u32, i64)>> = BTreeMap::new();
    for (&(from, to), &there) in &shortest {
        let (doubt, offset) = match shortest.get(&(to, from)) {
            Some(&back) => (there.saturating_add(back), back / 2 - there / 2),
            None => (i64::MAX - i64::from(there < 0), there.saturating_neg().max(0)),
        };
        neighbours.entry(from).or_default().push((doubt, to, offset));
        neighbours.entry(to).or_default().push((doubt, from, -offset));
    }
    // Prim's tree of the least doubtful pairs.
    let mut offsets = HashMap::default();
    for &root in neighbours.keys() {
        let mut frontier = BinaryHeap::from([Reverse((0, root, 0_i64))]);
        while let Some(Reverse((_, rank, offset))) = frontier.pop() {
            if let std::collections::hash_map::Entry::Vacant(entry) = offsets.entry(rank) {
                entry.insert(offset);
                frontier.extend(
                    neighbours[&rank]
                        .iter()
                        .map(|&(doubt, next, step)| Reverse((doubt, next, offset.wrapping_add(step)))),
                );
            }
        }
    }
    offsets
}

/// Replays all threads in an order that the messages allow. A delay fades by a sixteenth of the
/// time that passes. Returns the largest delay.
fn push_forwards(logs: &mut [Log], messages: impl Iterator<Item = Order>) -> i64 {
    let mut needs = vec![Vec::new(); logs.len()];
    messages.for_each(|(send, receive)| needs[receive.log as usize].push((receive.call, send)));
    needs.iter_mut().for_each(|needs| needs.sort_by_key(|&(call, _)| Reverse(call)));
    // For each thread: how many of its instants are settled, the last as it was, and its delay.
    let mut progress = vec![(0, i64::MIN, 0_i64); logs.len()];
    let mut waiting: HashMap<(u32, u32), Vec<usize>> = HashMap::default();
    let (mut ready, mut largest) = (Vec::from_iter(0..logs.len()), 0);
    while let Some(thread) = ready.pop() {
        'instants: while progress[thread].0 < 2 * logs[thread].calls.len() {
            let (instant, before, delay) = progress[thread];
            let (index, is_leave) = (instant / 2, instant % 2 == 1);
            let time =
                if is_leave { logs[thread].calls[index].leave } else { logs[thread].calls[index].enter };
            let mut delay = delay.saturating_sub(time.saturating_sub(before) / 16).max(0);
            let due =
                needs[thread].iter().rev().take_while(|need| is_leave && need.0 as usize == index).count();
            let kept = needs[thread].len() - due;
            for &(_, send) in &needs[thread][kept..] {
                if progress[send.log as usize].0 <= 2 * send.call as usize {
                    waiting.entry((send.log, send.call)).or_default().push(thread);
                    break 'instants;
                }
                delay = delay.max(call(logs, send).enter.saturating_sub(time).saturating_add(1));
            }
            needs[thread].truncate(kept);
            let call = &mut logs[thread].calls[index];
            *(if is_leave { &mut call.leave } else { &mut call.enter }) = time.saturating_add(delay);
            (progress[thread], largest) = ((instant + 1, time, delay), largest.max(delay));
            ready.extend(waiting.remove(&(thread as u32, index as u32)).into_iter().flatten());
        }
    }
    largest
}
