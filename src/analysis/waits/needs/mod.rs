//! For each call, the calls of other threads without which it could not end.

mod collectives;
mod locks;
mod messages;
mod polls;
mod signals;

use std::ops::RangeInclusive;

use rayon::prelude::*;

pub(super) use self::collectives::Meeting;
use super::kind::Kind;
use crate::model::{CallId, Role, Run};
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

struct Collector<'a> {
    run: &'a Run,
    mpi: &'a Mpi<'a>,
    threads: Vec<Needs>,
}

pub(super) fn find(run: &Run, mpi: &Mpi) -> Vec<Needs> {
    let mut collector = Collector { run, mpi, threads: Vec::new() };
    collector.begin_with_messages();
    collector.add_collectives();
    collector.add_signals();
    collector.add_locks();
    collector.doubt_unmatched();
    collector.sort();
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

    /// The call of a one-sided epoch that was under way when the partner began. MPI may block in any of them.
    fn blocked_in(&self, epoch: RangeInclusive<CallId>, partner: CallId) -> Option<CallId> {
        let (first, last) = epoch.into_inner();
        let (thread, time) = (self.mpi.thread(first), self.mpi.enter(partner));
        let number = thread.rows.partition_point(|&row| thread.states.end[row as usize] < time);
        let call = CallId { number: number as u32, ..first };
        let is_in_epoch = first.thread == last.thread && (first..=last).contains(&call);
        (is_in_epoch && self.mpi.role(call) == Role::Window && self.mpi.enter(call) < time).then_some(call)
    }
}

/// Whether the partner began while the call was under way. A call that need not wait is held only by such.
fn came_during(mpi: &Mpi, call: CallId, partner: CallId) -> bool {
    mpi.enter(call) < mpi.enter(partner) && mpi.enter(partner) < mpi.leave(call)
}

fn last_call(mpi: &Mpi, of: CallId) -> CallId {
    CallId { number: mpi.thread(of).rows.len() as u32 - 1, ..of }
}

/// The call that completed something, or else the one that began it, if the job ended within that.
fn ending_call(mpi: &Mpi, began: CallId, ended: Option<CallId>) -> Option<CallId> {
    ended.or((began == last_call(mpi, began)).then_some(began))
}
