//! The chain of work that decides the run's length: back from the last thread, changing over at each wait.

use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Study;
use super::activities::Activity;
use super::causes::by_place;
use super::instance::Summed;
use crate::analysis::bill::Window;
use crate::analysis::period::Caller;
use crate::analysis::total::add_into;
use crate::settle::partition_near;

/// A thread, a start and an end.
pub(super) type Leg = (usize, f64, f64);

/// The thread on which the path ends.
fn last_thread(study: &Study) -> Option<usize> {
    let threads = &study.calls.threads;
    if let Some(closing) = study.closing {
        return threads.iter().position(|thread| thread.enter(thread.rows.len() - 1) == closing);
    }
    // Paje's containers often all end together, so the last call decides.
    let last_leave = |thread: usize| threads[thread].leave(threads[thread].rows.len() - 1);
    let by_end = |&a: &usize, &b: &usize| {
        end(study, a).total_cmp(&end(study, b)).then(last_leave(a).total_cmp(&last_leave(b)))
    };
    (0..threads.len()).filter(|&thread| !threads[thread].rows.is_empty()).max_by(by_end)
}

fn end(study: &Study, thread: usize) -> f64 {
    study.activities[thread].edges.last().copied().unwrap_or(0.0)
}

/// In order of time.
pub(super) fn legs(study: &Study) -> Vec<Leg> {
    let Some(mut thread) = last_thread(study) else { return Vec::new() };
    let (mut time, mut legs) = (end(study, thread), Vec::new());
    let mut unseen = Vec::from_iter(study.found.iter().map(|found| found.waits.len()));
    loop {
        let waits = &study.found[thread].waits[..unseen[thread]];
        let ended = partition_near(waits, waits.len(), |wait| wait.until <= time);
        let Some(latest) = ended.checked_sub(1) else { break };
        legs.push((thread, waits[latest].until, time));
        unseen[thread] = latest;
        (thread, time) = (waits[latest].culprit as usize, waits[latest].until);
    }
    legs.push((thread, study.activities[thread].edges[0].min(time), time));
    legs.reverse();
    legs
}

/// Appends the path through later slices. A thread that was last in the junction may go on.
pub(super) fn join(path: &mut Vec<Leg>, mut later: Vec<Leg>) {
    if let Some(first) = later.first_mut()
        && let Some(last) = path.pop_if(|last| last.0 == first.0)
    {
        first.1 = last.1;
    }
    path.append(&mut later);
}

pub(super) fn windows(path: &[Leg], callers: &[Caller]) -> Vec<Window> {
    path.iter().map(|&(thread, from, to)| (callers[thread].container, from..to)).collect()
}

/// The time of each activity, of all threads, chosen or not.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Profile {
    on_path: HashMap<Activity, Summed>,
    /// On or off it, and without the waiting.
    overall: HashMap<Activity, f64>,
}

impl Profile {
    /// `places` has the activity of each wait.
    pub fn of(study: &Study, path: &[Leg], places: &[Vec<Activity>]) -> Self {
        let always = (0..study.found.len()).map(|thread| (thread, f64::NEG_INFINITY, f64::INFINITY));
        let mut overall =
            HashMap::from_iter(times(study, always).map(|(activity, own)| (activity, own.time)));
        let waited = by_place(study, places, |thread, from, to| study.times_of(thread).time_within(from, to));
        add_into(&mut overall, waited.into_iter().map(|(place, time)| (place, -time)));
        Self { on_path: times(study, path.iter().copied()).collect(), overall }
    }

    /// Each activity with its time on the path, and the excess of that over its mean on so many threads.
    pub fn shares(&self, threads: usize) -> Vec<(Activity, Summed, f64)> {
        let mean = |activity| self.overall.get(&activity).map_or(0.0, |time| time / threads as f64);
        let longest = super::largest_first(self.on_path.iter().map(|(&activity, own)| (activity, own.time)));
        let share = |(activity, time): (Activity, f64)| {
            (activity, self.on_path[&activity], (time - mean(activity)).max(0.0))
        };
        longest.into_iter().map(share).collect()
    }
}

impl AddAssign for Profile {
    fn add_assign(&mut self, later: Self) {
        add_into(&mut self.on_path, later.on_path);
        add_into(&mut self.overall, later.overall);
    }
}

fn times(study: &Study, legs: impl Iterator<Item = Leg>) -> impl Iterator<Item = (Activity, Summed)> {
    let (mut times, mut near) = (vec![Summed::default(); 2 * study.tree.len()], vec![0; study.found.len()]);
    for (thread, from, to) in legs {
        let activities = &study.activities[thread];
        for (from, to) in study.times_of(thread).clipped(from, to) {
            for (index, time) in activities.within(from, to, activities.before_near(to, &mut near[thread])) {
                times[activities.get(index).0 as usize] +=
                    study.instance(thread, time, activities.span(index)).into();
            }
        }
    }
    (0..).map(Activity).zip(times).filter(|(_, own)| own.time > 0.0)
}
