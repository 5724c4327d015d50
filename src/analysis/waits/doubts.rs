//! The time that may have been waiting, or not, although all partners are known.

use super::Study;
use crate::model::CallId;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Doubts {
    /// How far the waiting may be off, since the partners' clocks were aligned and not equal.
    pub by_clocks: f64,
    /// The time outside MPI from one poll that found nothing to the next. It may be work, or a pause.
    pub between_polls: f64,
}

pub(super) fn doubts(study: &Study) -> Doubts {
    Doubts { by_clocks: by_clocks(study), between_polls: between_polls(study) }
}

fn by_clocks(study: &Study) -> f64 {
    let (mpi, catalog) = (&study.calls, &study.run.catalog);
    if catalog.containers.iter().all(|container| container.clock.is_none()) {
        return 0.0;
    }
    let mut sum = 0.0;
    for (thread, found) in mpi.threads.iter().zip(&study.found) {
        let doubt =
            |partner: CallId| catalog[thread.container].clock_doubt(&catalog[mpi.thread(partner).container]);
        for needs in found.needs.list.chunk_by(|a, b| a.call == b.call) {
            let largest = needs.iter().filter_map(|need| doubt(need.partner)).fold(0.0, f64::max);
            let call = needs[0].call as usize;
            sum += largest.min(thread.leave(call) - thread.enter(call));
        }
    }
    sum
}

fn between_polls(study: &Study) -> f64 {
    let mpi = &study.calls;
    let polls = study.run.tables.polls.iter().zip(&mpi.ties.polls);
    let gaps = polls.filter_map(|(poll, spot)| {
        let call = spot.call()?;
        let before = call.number.checked_sub(1).map(|number| mpi.leave(CallId { number, ..call }));
        Some((mpi.enter(call) - before.unwrap_or(poll.since).max(poll.since)).max(0.0))
    });
    gaps.fold(0.0, |sum, gap| sum + gap)
}
