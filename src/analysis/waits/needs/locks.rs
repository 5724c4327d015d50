//! An epoch under a lock needs the end of the conflicting epoch before it. No input says when a lock was
//! granted, so epochs are taken to hold it in the order in which they let go of it.

use foldhash::HashMap;

use super::{Collector, last_call};
use crate::analysis::waits::kind::Kind;
use crate::model::{Act, CallId};

struct Epoch {
    window: u32,
    /// None for all.
    target: Option<u32>,
    is_exclusive: bool,
    lock: CallId,
    /// If the job ended before that, the last call of the thread.
    unlock: CallId,
    has_ended: bool,
    /// When it let go: at the end of its unlock, unless that is known to have been sooner.
    release: f64,
}

/// What an epoch has held, as later ones look for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Held {
    Exclusively(Option<u32>),
    Shared(Option<u32>),
}

impl Epoch {
    fn lock_id(&self) -> (u32, Option<u32>) {
        (self.window, self.target)
    }

    fn conflicts(&self) -> Vec<Held> {
        let shared =
            [Held::Shared(self.target), Held::Shared(None)].into_iter().filter(|_| self.is_exclusive);
        shared.chain([Held::Exclusively(self.target)]).collect()
    }

    /// An exclusive lock on any target keeps out those that lock all.
    fn holds(&self) -> Vec<Held> {
        if self.is_exclusive {
            vec![Held::Exclusively(self.target), Held::Exclusively(None)]
        } else {
            vec![Held::Shared(self.target)]
        }
    }
}

impl Collector<'_> {
    pub(super) fn add_locks(&mut self) {
        let mpi = self.mpi;
        let later = |a: CallId, b: CallId| if mpi.enter(b) > mpi.enter(a) { b } else { a };
        // The latest call that let go of each.
        let mut releases: HashMap<(u32, Held), CallId> = HashMap::default();
        for epoch in self.epochs() {
            let holders =
                epoch.conflicts().into_iter().filter_map(|held| releases.get(&(epoch.window, held)));
            let holder = holders.copied().reduce(later);
            if let Some(holder) = holder {
                self.add_to_epoch(epoch.lock..=epoch.unlock, holder, Kind::Lock);
            }
            // Where MPI takes a lock only within the unlock, an earlier holder may let go after that began.
            for held in epoch.holds().into_iter().filter(|_| epoch.has_ended) {
                let release = releases.entry((epoch.window, held)).or_insert(epoch.unlock);
                *release = later(later(epoch.unlock, *release), holder.unwrap_or(epoch.unlock));
            }
        }
    }

    /// In the order in which they let go.
    fn epochs(&self) -> Vec<Epoch> {
        let operations = self.run.tables.operations.iter().zip(&self.mpi.ties.operations);
        let epochs = operations.filter(|(own, _)| own.act.is_lock()).filter_map(|(own, calls)| {
            Some(Epoch {
                window: own.communicator,
                target: own.peer,
                is_exclusive: own.act == Act::ExclusiveLock,
                lock: calls.began.call()?,
                unlock: calls.ended.unwrap_or(last_call(self.mpi, calls.began.call()?)),
                has_ended: calls.ended.is_some(),
                release: calls.ended.map_or(f64::INFINITY, |unlock| self.mpi.leave(unlock)),
            })
        });
        let mut epochs = Vec::from_iter(epochs);
        let unlocking = |epoch: &Epoch| self.mpi.enter(epoch.unlock);
        epochs.sort_by(|a, b| a.lock_id().cmp(&b.lock_id()).then(unlocking(a).total_cmp(&unlocking(b))));
        for next in 1..epochs.len() {
            if self.has_let_in(&epochs[next - 1], &epochs[next]) {
                epochs[next - 1].release = unlocking(&epochs[next - 1]);
            }
        }
        epochs.sort_by(|a, b| a.release.total_cmp(&b.release));
        epochs
    }

    /// An unlock may return only after the next holder's, if it loses its core. That holder then stood in an
    /// earlier call when the unlock began, and for longer than the unlock could have waited for it.
    fn has_let_in(&self, holder: &Epoch, next: &Epoch) -> bool {
        let (mpi, unlocking) = (self.mpi, self.mpi.enter(holder.unlock));
        let lead = mpi.enter(next.unlock) - unlocking;
        let mut calls = (next.lock.number..next.unlock.number).map(|number| CallId { number, ..next.lock });
        holder.has_ended
            && holder.lock_id() == next.lock_id()
            && next.lock.thread == next.unlock.thread
            && calls.any(|call| unlocking - mpi.enter(call) > lead && unlocking < mpi.leave(call))
    }
}
