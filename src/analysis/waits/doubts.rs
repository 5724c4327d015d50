//! The time that may have been waiting, or not, although all partners are known.

use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Study;
use super::causes::Delay;
use super::unjudged::Unjudged;
use crate::analysis::total::add_into;
use crate::model::{CallId, Span};

/// A thread may have waited for another of its rank, if it went on within this share of that one's last wait.
const JOINING: f64 = 0.1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Doubts {
    /// How far the waiting may be off, since the partners' clocks were aligned and not equal.
    pub by_clocks: f64,
    /// The time within the phase from one poll that found nothing to the next. It may be work, or a pause.
    pub between_polls: f64,
    /// For each activity of a thread: its time that is not judged, that lies between polls, or that ended soon after
    /// a thread of the same rank, which had waited, did.
    pub unclear: HashMap<Delay, f64>,
}

impl Doubts {
    pub fn of(study: &Study, unjudged: &[Unjudged]) -> Self {
        let (gaps, mut unclear) = (between_polls(study), HashMap::default());
        add_into(&mut unclear, unjudged.iter().map(|own| (own.at, own.time)));
        add_into(&mut unclear, gaps.iter().map(|&(delay, (from, to))| (delay, to - from)));
        add_into(&mut unclear, (0..study.found.len()).filter_map(|thread| joining(study, thread)));
        let in_phase =
            gaps.iter().map(|&((thread, _), (from, to))| study.time_in_phase(thread as usize, from, to));
        Self {
            by_clocks: by_clocks(study),
            between_polls: in_phase.fold(0.0, |sum, time| sum + time),
            unclear,
        }
    }
}

impl AddAssign for Doubts {
    fn add_assign(&mut self, later: Self) {
        self.by_clocks += later.by_clocks;
        self.between_polls += later.between_polls;
        add_into(&mut self.unclear, later.unclear);
    }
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
        for needs in
            found.needs.list.chunk_by(|a, b| a.call == b.call).filter(|own| study.slice.owns(own[0].call))
        {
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
