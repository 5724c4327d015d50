//! The time in polls that found nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::length;
use crate::analysis::places::CallSite;
use crate::analysis::total::ratio;
use crate::model::{Location, NameId, Run};
use crate::settle::Mpi;

/// That of one site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Polling {
    pub site: CallSite,
    pub ranks: BTreeSet<u32>,
    pub failures: u64,
    pub time: f64,
}

/// By function and line.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Polls(BTreeMap<(NameId, Location), Polling>);

impl Polls {
    pub(super) fn of(run: &Run) -> Self {
        let (mpi, mut sites) = (Mpi::of(run), BTreeMap::new());
        for (poll, spot) in run.tables.polls.iter().zip(&mpi.ties.polls).filter(|(poll, _)| poll.failures > 0)
        {
            let Some(call) = spot.call() else { continue };
            let time = length(run, &mpi, call);
            if time == 0.0 && !run.meets_phase(poll.container, poll.time, poll.time) {
                continue;
            }
            // One call stands for a whole loop, which the edge of a part may cut.
            let failures =
                (poll.failures as f64 * ratio(time, mpi.leave(call) - mpi.enter(call), 1.0)).round() as u64;
            let own = sites.entry(mpi.site(call)).or_insert_with(|| Polling {
                site: CallSite::of(call, &mpi, &run.catalog.names),
                ranks: BTreeSet::new(),
                failures: 0,
                time: 0.0,
            });
            own.add(run.catalog[poll.container].rank, failures, time);
        }
        Self(sites)
    }

    pub fn dearest(&self) -> Option<Polling> {
        self.0.values().max_by(|a, b| a.time.total_cmp(&b.time)).cloned()
    }
}

impl Polling {
    fn add(&mut self, ranks: impl IntoIterator<Item = u32>, failures: u64, time: f64) {
        self.ranks.extend(ranks);
        (self.failures, self.time) = (self.failures.saturating_add(failures), self.time + time);
    }
}

impl AddAssign for Polls {
    fn add_assign(&mut self, later: Self) {
        for (site, more) in later.0 {
            match self.0.get_mut(&site) {
                Some(own) => own.add(more.ranks, more.failures, more.time),
                None => drop(self.0.insert(site, more)),
            }
        }
    }
}
