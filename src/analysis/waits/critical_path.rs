//! The chain of work that decides the run's length: back from the last thread, changing over at each wait.

use foldhash::HashMap;

use super::Study;
use super::activities::Activity;
use crate::settle::partition_near;

/// Its stretches as (thread, start, end), in order of time.
pub(super) fn stretches(study: &Study) -> Vec<(usize, f64, f64)> {
    let end = |thread: usize| study.activities[thread].edges.last().copied().unwrap_or(0.0);
    // Paje's containers often all end together, so the last state decides.
    let key = |thread: usize| {
        (
            study.calls.threads[thread]
                .rows
                .len()
                .checked_sub(1)
                .map_or(f64::MIN, |last| study.calls.threads[thread].leave(last)),
            end(thread),
        )
    };
    let by_end = |a: &usize, b: &usize| key(*a).1.total_cmp(&key(*b).1).then(key(*a).0.total_cmp(&key(*b).0));
    let Some(mut thread) =
        (0..study.found.len()).filter(|&thread| !study.calls.threads[thread].rows.is_empty()).max_by(by_end)
    else {
        return Vec::new();
    };
    let (mut time, mut unseen, mut stretches) =
        (end(thread), Vec::from_iter(study.found.iter().map(|found| found.waits.len())), Vec::new());
    loop {
        let waits = &study.found[thread].waits[..unseen[thread]];
        let ended = partition_near(waits, waits.len(), |wait| wait.until <= time);
        let Some(latest) = ended.checked_sub(1) else { break };
        stretches.push((thread, waits[latest].until, time));
        unseen[thread] = latest;
        (thread, time) = (waits[latest].culprit as usize, waits[latest].until);
    }
    stretches.push((thread, study.activities[thread].edges[0].min(time), time));
    stretches.reverse();
    stretches
}

/// For each activity: its time on the path, and the excess of that over its mean on all threads, chosen or
/// not. `waited` has the waiting of those two kinds.
pub(super) fn profile(
    study: &Study,
    stretches: &[(usize, f64, f64)],
    waited: [&HashMap<Activity, f64>; 2],
) -> Vec<(Activity, f64, f64)> {
    let mut near = vec![0; study.found.len()];
    let mut add = |times: &mut Vec<f64>, thread: usize, from: f64, to: f64| {
        let activities = &study.activities[thread];
        for (from, to) in study.times_of(thread).clipped(from, to) {
            activities
                .within(from, to, activities.before_near(to, &mut near[thread]))
                .for_each(|(index, time)| times[activities.get(index).0 as usize] += time);
        }
    };
    let (mut on_path, mut overall) = (vec![0.0; 2 * study.tree.len()], vec![0.0; 2 * study.tree.len()]);
    stretches.iter().for_each(|&(thread, from, to)| add(&mut on_path, thread, from, to));
    (0..study.found.len()).for_each(|thread| add(&mut overall, thread, f64::NEG_INFINITY, f64::INFINITY));
    let threads = (0..study.found.len()).filter(|&thread| !study.times_of(thread).is_empty()).count();
    let mean = |activity: Activity| {
        let waited: f64 = waited.iter().filter_map(|own| own.get(&activity)).sum();
        (overall[activity.0 as usize] - waited) / threads as f64
    };
    let mut profile = Vec::from_iter(
        (0..)
            .map(Activity)
            .zip(on_path)
            .filter(|&(_, time)| time > 0.0)
            .map(|(activity, time)| (activity, time, (time - mean(activity)).max(0.0))),
    );
    profile.sort_by(|a, b| b.1.total_cmp(&a.1));
    profile
}
