//! The time that may have been waiting, or not, although all partners are known.

use foldhash::HashMap;

use super::Study;
use super::causes::Delay;
use crate::model::{CallId, Span};

/// A thread may have waited for another of its rank, if it went on within this share of that one's last wait.
const JOINING: f64 = 0.1;

pub(super) struct Doubts {
    /// How far the waiting may be off, since the partners' clocks were aligned and not equal.
    pub by_clocks: f64,
    /// The time outside MPI from one poll that found nothing to the next. It may be work, or a pause.
    pub between_polls: Vec<(Delay, f64)>,
    /// All that time within the phase.
    pub between_polls_in_phase: f64,
    /// The time outside MPI that ended soon after a thread of the same rank, which had waited, did.
    pub joining: Vec<(Delay, f64)>,
}

pub(super) fn doubts(study: &Study) -> Doubts {
    let gaps = between_polls(study);
    let in_phase =
        gaps.iter().map(|&((thread, _), (from, to))| study.time_in_phase(thread as usize, from, to));
    Doubts {
        by_clocks: by_clocks(study),
        between_polls_in_phase: in_phase.fold(0.0, |sum, time| sum + time),
        between_polls: gaps.iter().map(|&(delay, (from, to))| (delay, to - from)).collect(),
        joining: (0..study.found.len()).filter_map(|thread| joining(study, thread)).collect(),
    }
}

/// For each activity of a thread, its time in any of these.
pub(super) fn by_delay(times: impl Iterator<Item = (Delay, f64)>) -> HashMap<Delay, f64> {
    let mut sums = HashMap::default();
    times.for_each(|(delay, time)| *sums.entry(delay).or_default() += time);
    sums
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
            sum += largest.min(study.run.time_in_phase(
                thread.container,
                thread.enter(call),
                thread.leave(call),
            ));
        }
    }
    sum
}

fn between_polls(study: &Study) -> Vec<(Delay, Span)> {
    let mpi = &study.calls;
    let polls = study.run.tables.polls.iter().zip(&mpi.ties.polls);
    let gaps = polls.filter_map(|(poll, spot)| {
        let call = spot.call()?;
        let before = call.number.checked_sub(1).map(|number| mpi.leave(CallId { number, ..call }));
        let gap = (before.unwrap_or(poll.since).max(poll.since), mpi.enter(call));
        let activities = &study.activities[call.thread as usize];
        (gap.0 < gap.1).then(|| ((call.thread, activities.get(activities.before(mpi.enter(call)))), gap))
    });
    gaps.collect()
}

fn joining(study: &Study, thread: usize) -> Option<(Delay, f64)> {
    let parent = study.forks[thread]?.parent;
    let last = study.found[thread].waits.len().checked_sub(1)?;
    let (until, end) = (study.found[thread].waits[last].until, *study.activities[thread].edges.last()?);
    let (activities, index) = (&study.activities[parent], study.activities[parent].before(end));
    let waited = until - study.enter(thread, last).max(activities.edges[index]);
    let pause = activities.edges.get(index + 1)? - end;
    let has_joined = study.is_computation(activities.get(index)) && (0.0..JOINING * waited).contains(&pause);
    has_joined.then_some(((parent as u32, activities.get(index)), waited))
}
