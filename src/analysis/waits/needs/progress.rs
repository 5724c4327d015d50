//! Most libraries move a request on only while its rank is within MPI. So a call may stand until a partner,
//! which has begun its part long before, comes back from its computation.

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Collector, Need, has_returned};
use crate::analysis::waits::kind::Kind;
use crate::model::{Act, CallId, Role};

/// The call must end within this share of its unexplained time after the partner is back. A long transfer
/// that goes on by itself seldom does.
const LAST_SHARE: f64 = 0.25;

/// A thread whose absence may hold a call.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub waiter: CallId,
    pub thread: u32,
    /// When its own part was complete.
    pub done: f64,
}

impl Collector<'_> {
    /// The targets of one-sided calls, and neighbours.
    pub(super) fn add_peers_of_operations(&mut self) {
        let (run, mpi) = (self.run, self.mpi);
        let ranks = mpi.threads.iter().enumerate().rev();
        let main_threads = HashMap::from_iter(
            ranks.filter_map(|(index, own)| Some((run.catalog[own.container].rank?, index as u32))),
        );
        for (operation, calls) in run.tables.operations.iter().zip(&mpi.ties.operations) {
            let target = operation.peer.filter(|_| !matches!(operation.act, Act::Send | Act::Receive));
            let Some(&thread) = target.and_then(|rank| main_threads.get(&rank)) else { continue };
            for waiter in calls.began.call().into_iter().chain(calls.ended) {
                if self.timing.is_long(waiter, mpi.enter(waiter)) {
                    self.peers.push(Peer { waiter, thread, done: f64::INFINITY });
                }
            }
        }
    }

    /// The needs must be sorted, and are so again afterwards.
    pub(super) fn add_progress(&mut self) {
        let mut peers = std::mem::take(&mut self.peers);
        peers.par_sort_unstable_by_key(|peer| (peer.waiter, peer.thread));
        // Offloaded transfers go on by themselves.
        peers.retain(|peer| !self.mpi.thread(peer.waiter).is_course());
        let collector = &*self;
        let by_call = peers.par_chunk_by(|a, b| a.waiter == b.waiter).flat_map_iter(|own| {
            let (waiter, since) = (own[0].waiter, collector.explained_until(own[0].waiter));
            let comebacks = own.iter().filter_map(move |peer| collector.comeback(peer, since));
            comebacks.map(move |partner| {
                (waiter, Need { call: waiter.number, partner, kind: Kind::LateProgress, members: None })
            })
        });
        self.add_sorted(by_call.collect());
    }

    /// The call with which a peer came back, after it was away for most of the time since the last known partner came.
    fn comeback(&self, &Peer { waiter, thread, done }: &Peer, since: f64) -> Option<CallId> {
        let (mpi, peer) = (self.mpi, &self.mpi.threads[thread as usize]);
        // Otherwise a partner that the input does not show may be the reason.
        let has_all_partners = self.threads[waiter.thread as usize].is_judged[waiter.number as usize]
            || mpi.role(waiter) == Role::Window;
        let leave = mpi.leave(waiter);
        if !(has_all_partners && has_returned(mpi, waiter) && self.timing.is_long(waiter, since)) {
            return None;
        }
        let last_part = leave - LAST_SHARE * (leave - since);
        let number = peer.rows.partition_point(|&row| peer.states.end[row as usize] < last_part);
        let left = peer.leave(number.checked_sub(1)?);
        let back = (number < peer.rows.len()).then(|| peer.enter(number))?;
        let was_away = back - left.max(since) > (leave - since) / 2.0;
        let call = CallId { thread, number: number as u32 };
        (was_away && last_part <= back && back <= done && self.timing.is_in_time(waiter, call, since))
            .then_some(call)
    }
}
