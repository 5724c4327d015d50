//! The time in polls that found nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::length;
use crate::analysis::places::CallSite;
use crate::analysis::total::ratio;
use crate::model::Run;
use crate::settle::Mpi;

/// That of one site.
#[derive(Clone, Debug)]
pub(crate) struct Polling {
    pub site: CallSite,
    pub ranks: BTreeSet<u32>,
    pub failures: u64,
    pub time: f64,
}

/// The dearest.
pub(crate) fn polling(run: &Run) -> Option<Polling> {
    let run = run.whole();
    let (mpi, mut sites) = (Mpi::of(run), BTreeMap::new());
    for (poll, spot) in run.tables.polls.iter().zip(&mpi.ties.polls).filter(|(poll, _)| poll.failures > 0) {
        let Some(call) = spot.call() else { continue };
        let time = length(run, &mpi, call);
        if time == 0.0 && !run.meets_phase(poll.container, poll.time, poll.time) {
            continue;
        }
        // One call stands for a whole loop, which the edge of a part may cut.
        let failures =
            (poll.failures as f64 * ratio(time, mpi.leave(call) - mpi.enter(call), 1.0)).round() as u64;
        let (states, row) = (mpi.thread(call).states, mpi.thread(call).rows[call.number as usize] as usize);
        let location = states.location_of(row);
        let own = sites.entry((states.value[row], location.file, location.line)).or_insert_with(|| Polling {
            site: CallSite::of(call, &mpi, &run.catalog.names),
            ranks: BTreeSet::new(),
            failures: 0,
            time: 0.0,
        });
        own.ranks.extend(run.catalog[poll.container].rank);
        (own.failures, own.time) = (own.failures.saturating_add(failures), own.time + time);
    }
    sites.into_values().max_by(|a, b| a.time.total_cmp(&b.time))
}
