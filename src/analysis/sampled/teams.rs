//! A thread that idles, in the OpenMP runtime or joining its workers, is as late as the slow thread of its team, and for the same reason.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Thread, within};
use crate::model::{ContainerId, Run, Sample, SampleTraits, Stacks, ThreadState};

/// The slow thread is busy for at least this share of the time in which it is awaited.
const LEAST_BUSY: f64 = 0.5;

/// A thread that calls no MPI.
struct Worker<'a> {
    samples: &'a [Sample],
    /// It was seen in the runtime. The slowest of a team may never be.
    is_member: bool,
}

/// Gives each thread that has states the samples of those that it waited for.
pub(super) fn relieve(run: &Run, traits: &SampleTraits, threads: &mut HashMap<ContainerId, Thread>) {
    let (stacks, owners) = (&run.catalog.stacks, run.catalog.owners());
    let mut teams = HashMap::<ContainerId, Vec<Worker>>::default();
    for samples in run.tables.samples.chunk_by(|a, b| a.container == b.container) {
        let (container, own) = (samples[0].container, traits.threads[&samples[0].container]);
        if !own.has_states {
            teams
                .entry(owners[container.index()])
                .or_default()
                .push(Worker { samples, is_member: own.was_idle });
        }
    }
    let leaders =
        Vec::from_iter(threads.iter_mut().filter(|(container, _)| traits.threads[container].has_states));
    leaders.into_par_iter().for_each(|(container, thread)| {
        let Some(team) = teams.get(&owners[container.index()]) else { return };
        for window in idle_windows(stacks, thread.samples) {
            if let Some(slow) = slowest(stacks, team, &window) {
                thread.borrowed.extend(busy(stacks, slow, &window));
                thread.relieved.push(window);
            }
        }
    });
}

/// In order, and apart from each other.
fn idle_windows(stacks: &Stacks, samples: &[Sample]) -> Vec<Range<f64>> {
    let (mut windows, mut before) = (Vec::new(), f64::NEG_INFINITY);
    for alike in samples.chunk_by(|a, b| a.is_idle(stacks) == b.is_idle(stacks)) {
        let (first, last) = (alike[0], alike[alike.len() - 1]);
        if first.is_idle(stacks) {
            windows.push((first.time - first.weight).max(before)..last.time);
        }
        before = last.time;
    }
    windows
}

fn slowest<'a>(stacks: &Stacks, team: &'a [Worker], window: &Range<f64>) -> Option<&'a Worker<'a>> {
    let busy_time = |worker| busy(stacks, worker, window).map(|sample| sample.weight).sum::<f64>();
    let times = team.iter().map(|worker| (worker, busy_time(worker)));
    let long = times.filter(|&(_, time)| time >= LEAST_BUSY * (window.end - window.start));
    long.max_by(|a, b| a.0.is_member.cmp(&b.0.is_member).then(a.1.total_cmp(&b.1))).map(|(worker, _)| worker)
}

/// A blocked thread that may not be of the team is more likely a bystander.
fn busy<'a>(
    stacks: &'a Stacks,
    worker: &'a Worker,
    window: &Range<f64>,
) -> impl Iterator<Item = Sample> + use<'a> {
    let start = window.start;
    let counts = move |sample: &&Sample| {
        !sample.is_idle(stacks) && (worker.is_member || sample.state != ThreadState::Blocked)
    };
    // Only a sleep may have begun long before.
    let clipped = move |&sample: &Sample| match sample.state {
        ThreadState::Blocked | ThreadState::Queued => {
            Sample { weight: sample.weight.min(sample.time - start), ..sample }
        }
        _ => sample,
    };
    within(worker.samples, window).iter().filter(counts).map(clipped)
}
