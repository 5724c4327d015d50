//! For each wait, the time in which its causes lie: since the two threads were last in step. That is when
//! one stopped waiting for the other, a collective of both, or when a third set both going.

use foldhash::HashMap;
use rayon::prelude::*;

use super::Study;
use super::ancestry::Ancestry;
use crate::settle::partition_near;

/// Threads that are seldom in step would cost quadratic time. So all waits together look back over this
/// many activities, and each over at least [`LEAST_REACH`].
const BUDGET: usize = 1 << 26;
const LEAST_REACH: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub since: f64,
    /// The end of the wait.
    pub until: f64,
    pub thread: u32,
    /// Among the waits of its thread.
    pub index: u32,
}

/// For a run that has so many waits.
pub(super) fn reach(waits: usize) -> usize {
    LEAST_REACH.max(BUDGET / waits.max(1))
}

/// In order of their ends.
pub(super) fn intervals(study: &Study) -> Vec<Interval> {
    let mut list = Vec::with_capacity(study.waits);
    for (thread, found) in (0..).zip(&study.found) {
        let waits = (0..).zip(&found.waits);
        list.extend(waits.map(|(index, wait)| Interval { since: 0.0, until: wait.until, thread, index }));
    }
    list.par_sort_unstable_by(|a, b| {
        a.until.total_cmp(&b.until).then((a.thread, a.index).cmp(&(b.thread, b.index)))
    });

    let (mut last_waits, mut ancestry) = (HashMap::default(), Ancestry::new(study));
    let mut meetings = Meetings { study, near: vec![0; study.found.len()] };
    for interval in &mut list {
        let (thread, until) = (interval.thread as usize, interval.until);
        let culprit = study.found[thread].waits[interval.index as usize].culprit as usize;
        let pair = [thread.min(culprit), thread.max(culprit)];
        let latest = last_drain(study, interval).map_or(until, f64::next_up);
        let waited = last_waits
            .get(&pair)
            .map(|last: &Interval| if last.until > latest { last.since } else { last.until });
        let in_step =
            [waited, ancestry.parting(study, pair)].into_iter().flatten().filter(|&time| time < latest);
        let since = in_step.fold(f64::NEG_INFINITY, f64::max);
        interval.since = meetings
            .last(pair, since..latest)
            .or_else(|| meetings.last_of_parents(pair, since))
            .unwrap_or(since);
        last_waits.insert(pair, *interval);
        ancestry.add_wait(study, [thread, culprit], until);
    }
    list
}

/// A course is in step with no other while it has collectives pending, whichever of them it meets meanwhile.
fn last_drain(study: &Study, &Interval { thread, index, .. }: &Interval) -> Option<f64> {
    let drains = &study.calls.threads[thread as usize].milestones?.drains;
    let before = drains.partition_point(|&time| time <= study.enter(thread as usize, index as usize));
    Some(*drains[..before].last().unwrap_or(&f64::NEG_INFINITY))
}

struct Meetings<'a> {
    study: &'a Study<'a>,
    /// For each thread, where its meetings were last searched.
    near: Vec<usize>,
}

impl Meetings<'_> {
    /// For threads of which one has appeared late.
    fn last_of_parents(&mut self, pair: [usize; 2], since: f64) -> Option<f64> {
        let forks = pair.map(|thread| self.study.forks[thread]);
        let first_fork = forks.iter().flatten().map(|fork| fork.time).reduce(f64::min)?;
        let parents = [0, 1].map(|side| forks[side].map_or(pair[side], |fork| fork.parent));
        self.last(parents, since..first_fork)
    }

    /// When two threads last met within a time. A meeting with others says nothing about these two.
    fn last(&mut self, pair: [usize; 2], within: std::ops::Range<f64>) -> Option<f64> {
        let [mut first, mut second] = pair.map(|thread| {
            let (all, near) = (&self.study.found[thread].needs.meetings, &mut self.near[thread]);
            *near = partition_near(all, *near, |meeting| meeting.time < within.end);
            &all[..*near]
        });
        // Each meeting is an activity, so one further back is out of reach.
        for _ in 0..2 * self.study.reach {
            let (own, other) = (first.last()?, second.last()?);
            if own.time.min(other.time) < within.start {
                return None;
            } else if own == other {
                return Some(own.time);
            }
            let later = if own > other { &mut first } else { &mut second };
            later.split_off_last();
        }
        None
    }
}
