//! An epoch under a lock needs the end of the conflicting epoch before it. No input says when a lock was
//! granted, so epochs are taken to hold it in the order in which they ended.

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
}

/// What an epoch has held, as later ones look for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Held {
    Exclusively(Option<u32>),
    Shared(Option<u32>),
}

impl Epoch {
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

    /// In the order in which they ended.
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
            })
        });
        let mut epochs = Vec::from_iter(epochs);
        let end = |epoch: &Epoch| if epoch.has_ended { self.mpi.leave(epoch.unlock) } else { f64::INFINITY };
        epochs.sort_by(|a, b| end(a).total_cmp(&end(b)));
        epochs
    }
}
