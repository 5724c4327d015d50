//! For each call, the calls of other threads without which it could not end.

mod collectives;
mod habits;
mod latecomers;
mod locks;
mod messages;
mod polls;
mod progress;
mod signals;
mod unreceived;

use std::ops::RangeInclusive;

use rayon::prelude::*;

pub(super) use self::collectives::Meeting;
pub(super) use self::habits::Habits;
use self::latecomers::Timing;
use self::progress::Peer;
use super::kind::Kind;
use crate::model::{CallId, Quirk, Role, Run};
use crate::settle::Mpi;

/// A call cannot end before its partner has begun.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub call: u32,
    pub partner: CallId,
    pub kind: Kind,
    /// If the partner is only the last of all members of a collective, the index of the first member.
    pub members: Option<u32>,
}

/// Those of one thread.
#[derive(Default)]
pub(super) struct Needs {
    /// In order of call.
    pub list: Vec<Need>,
    /// For each call, whether the input shows all that it may have waited for.
    pub is_judged: Vec<bool>,
    /// In order of time.
    pub meetings: Vec<Meeting>,
}

impl Needs {
    pub fn of_call(&self, call: u32) -> &[Need] {
        let from_it = &self.list[self.list.partition_point(|need| need.call < call)..];
        &from_it[..from_it.iter().take_while(|need| need.call == call).count()]
    }
}

struct Collector<'a> {
    run: &'a Run,
    mpi: &'a Mpi<'a>,
    timing: Timing<'a>,
    habits: &'a mut Habits,
    threads: Vec<Needs>,
    /// The needs whose partners seem to have come just too late, with their calls.
    latecomers: Vec<(CallId, Need)>,
    peers: Vec<Peer>,
}

/// Adds to `habits` what these calls show.
pub(super) fn find(run: &Run, mpi: &Mpi, habits: &mut Habits) -> Vec<Needs> {
    let mut collector = Collector {
        run,
        mpi,
        timing: Timing::new(run, mpi),
        habits,
        threads: Vec::new(),
        latecomers: Vec::new(),
        peers: Vec::new(),
    };
    collector.begin_with_messages();
    collector.add_collectives();
    collector.add_signals();
    collector.add_locks();
    collector.add_unreceived();
    collector.add_peers_of_operations();
    collector.sort();
    collector.admit_latecomers();
    collector.add_progress();
    collector.add_spinning();
    collector.threads
}

impl Collector<'_> {
    fn add(&mut self, waiter: CallId, partner: CallId, kind: Kind) {
        self.threads[waiter.thread as usize].list.push(Need {
            call: waiter.number,
            partner,
            kind,
            members: None,
        });
    }

    fn set_judged(&mut self, call: CallId, is_judged: bool) {
        self.threads[call.thread as usize].is_judged[call.number as usize] = is_judged;
    }

    fn sort(&mut self) {
        self.threads.par_iter_mut().for_each(|needs| {
            needs.list.sort_by_key(|need| need.call);
            needs.meetings.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.instance.cmp(&b.instance)));
        });
    }

    /// The needs must be sorted.
    fn needs_of(&self, call: CallId) -> &[Need] {
        self.threads[call.thread as usize].of_call(call.number)
    }

    /// When the last partner came that is known so far, or else the call began.
    fn explained_until(&self, call: CallId) -> f64 {
        let arrivals = self.needs_of(call).iter().map(|need| self.mpi.enter(need.partner));
        arrivals.fold(self.mpi.enter(call), f64::max)
    }

    /// Adds needs that explain their calls to those that are sorted.
    fn add_sorted(&mut self, more: Vec<(CallId, Need)>) {
        for &(waiter, need) in &more {
            self.threads[waiter.thread as usize].list.push(Need { call: waiter.number, ..need });
            self.set_judged(waiter, true);
        }
        if !more.is_empty() {
            self.sort();
        }
    }

    /// The partner holds the call of a one-sided epoch that was under way when it began. MPI may block in any.
    fn add_to_epoch(&mut self, epoch: RangeInclusive<CallId>, partner: CallId, kind: Kind) {
        let (first, last) = epoch.into_inner();
        let (thread, time) = (self.mpi.thread(first), self.mpi.enter(partner));
        let ended = thread.rows.partition_point(|&row| thread.states.end[row as usize] < time) as u32;
        let around = (ended.saturating_sub(1)..=ended).map(|number| CallId { number, ..first });
        for call in around.filter(|call| first.thread == last.thread && (first..=last).contains(call)) {
            if self.mpi.role(call) == Role::Window && self.timing.may_hold(call, partner) {
                self.add_holder(call, partner, kind);
            }
        }
    }
}

fn is_probe(mpi: &Mpi, call: CallId) -> bool {
    match mpi.role(call) {
        Role::Local => mpi.quirk(call) == Quirk::Polls,
        role => role == Role::Probe,
    }
}

fn last_call(mpi: &Mpi, of: CallId) -> CallId {
    CallId { number: mpi.thread(of).rows.len() as u32 - 1, ..of }
}

/// The end of a call in which the job ended tells nothing.
fn has_returned(mpi: &Mpi, call: CallId) -> bool {
    call != last_call(mpi, call)
}

/// The call that completed something, or else the one that began it, if the job ended within that.
fn ending_call(mpi: &Mpi, began: CallId, ended: Option<CallId>) -> Option<CallId> {
    let is_stuck = !has_returned(mpi, began) && !mpi.function(began).is_immediate;
    ended.or(is_stuck.then_some(began))
}
