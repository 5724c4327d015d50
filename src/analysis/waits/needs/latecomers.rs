//! A call that need not wait is held only by a partner that began while it was under way. Where the two read
//! different clocks, one that seems to have come just after its end may have come just before.

use super::{Collector, Need};
use crate::analysis::waits::kind::Kind;
use crate::model::{CallId, Run, TimeUnit};
use crate::settle::Mpi;

/// So many microseconds of a call need no explanation: a message may take that long.
const TRANSFER: f64 = 10.0;
/// Clocks that nothing contradicts may still be off. A partner may be late by this share of what it explains.
const LATENESS: f64 = 0.01;
/// In microseconds. Within less, a partner may well come by chance while a message is on its way.
const LONG: f64 = 100.0;

#[derive(Clone, Copy)]
pub(super) struct Timing<'a> {
    run: &'a Run,
    mpi: &'a Mpi<'a>,
    microsecond: f64,
}

impl<'a> Timing<'a> {
    pub fn new(run: &'a Run, mpi: &'a Mpi<'a>) -> Self {
        Self { run, mpi, microsecond: TimeUnit::Microseconds.size_in(run.time_unit()) }
    }

    /// Whether a partner came in time to hold a call, of which others explain the part up to some time.
    #[inline]
    pub fn is_in_time(&self, call: CallId, partner: CallId, explained_until: f64) -> bool {
        let leave = self.mpi.leave(call);
        let (lateness, unexplained) =
            (self.mpi.enter(partner) - leave, leave - explained_until - TRANSFER * self.microsecond);
        let is_in_doubt = || {
            let [own, other] = [call, partner].map(|call| &self.run.catalog[self.mpi.thread(call).container]);
            own.clock_doubt(other).is_some_and(|doubt| lateness <= doubt.max(LATENESS * unexplained))
        };
        lateness < 0.0 || (lateness < unexplained && is_in_doubt())
    }

    /// Whether a call went on for so long after some time that the library's own ways may be the reason.
    #[inline]
    pub fn is_long(&self, call: CallId, explained_until: f64) -> bool {
        self.mpi.leave(call) - explained_until > LONG * self.microsecond
    }

    /// Whether a partner may have begun while a call was under way.
    #[inline]
    pub fn may_hold(&self, call: CallId, partner: CallId) -> bool {
        let enter = self.mpi.enter(call);
        enter < self.mpi.enter(partner) && self.is_in_time(call, partner, enter)
    }
}

impl Collector<'_> {
    /// Adds a need of a call that its partner [may hold](Timing::may_hold).
    pub(super) fn add_holder(&mut self, waiter: CallId, partner: CallId, kind: Kind) {
        if self.mpi.enter(partner) < self.mpi.leave(waiter) {
            self.add(waiter, partner, kind);
        } else {
            self.latecomers.push((waiter, Need { call: waiter.number, partner, kind, members: None }));
        }
    }

    /// Admits those that explain what no other partner does. The needs must be sorted, and are so again afterwards.
    pub(super) fn admit_latecomers(&mut self) {
        let mut latecomers = std::mem::take(&mut self.latecomers);
        latecomers.retain(|&(waiter, late)| {
            self.timing.is_in_time(waiter, late.partner, self.explained_until(waiter))
        });
        self.add_sorted(latecomers);
    }
}
