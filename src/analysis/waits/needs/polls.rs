//! Failed polls that spin until one succeeds wait for what that one needed.

use super::{Collector, Need};
use crate::model::{CallId, Quirk};

/// Polls spin if they take this share of the time. Otherwise the program works between them.
const SPINNING: f64 = 0.5;

/// A call that stands for failed polls, and when the first of them began.
struct Missed {
    call: CallId,
    since: f64,
}

impl Collector<'_> {
    /// The needs must be sorted, and are so again afterwards.
    pub(super) fn add_spinning(&mut self) {
        let polls =
            self.run.tables.polls.iter().zip(&self.mpi.ties.polls).filter(|(own, _)| !own.has_succeeded);
        let mut missed = Vec::from_iter(
            polls.filter_map(|(own, spot)| Some(Missed { call: spot.call()?, since: own.since })),
        );
        missed.sort_by_key(|own| own.call);
        let follows = |a: &Missed, b: &Missed| CallId { number: a.call.number + 1, ..a.call } == b.call;
        let inherited = Vec::from_iter(missed.chunk_by(follows).flat_map(|streak| self.inherit(streak)));
        self.add_sorted(inherited);
    }

    /// Each spinning call of a streak, with the last need of the poll that ends it.
    fn inherit(&self, streak: &[Missed]) -> Vec<(CallId, Need)> {
        let (mpi, last) = (self.mpi, streak[streak.len() - 1].call);
        let success = CallId { number: last.number + 1, ..last };
        let own = self.needs_of(success).iter();
        let latest = own.max_by(|a, b| mpi.enter(a.partner).total_cmp(&mpi.enter(b.partner)));
        let Some(&need) = latest.filter(|_| mpi.quirk(success) == Quirk::Polls) else { return Vec::new() };

        let (mut polling, mut spinning) = (0.0, 0);
        for (count, own) in (1..).zip(streak.iter().rev()) {
            polling += mpi.leave(own.call) - mpi.enter(own.call);
            if polling >= SPINNING * (mpi.enter(success) - own.since) {
                spinning = count;
            }
        }
        streak.iter().rev().take(spinning).map(|own| (own.call, need)).collect()
    }
}
