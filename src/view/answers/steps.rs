//! The steps of the main loop: the time of each, and each rank's work in them.

use itertools::Itertools;
use serde_json::{Value, json};

use super::evidence::address_of_time;
use super::spots::first_thread;
use super::{Asked, Params, params, required, unknown};
use crate::analysis::steps::map::Work;
use crate::analysis::steps::{SlowStep, Steps};
use crate::analysis::total::median;
use crate::error::Result;
use crate::view::Subject;
use crate::view::report::Store;

/// A map has so many steps, and the course of the whole loop so many points.
const STEPS_OF_PART: usize = 400;
const MOST_SLOW: usize = 100;
/// Of a report's budget.
const FOR_MAPS: f64 = 0.04;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "steps" => asked.of_run(|subject, _| Ok(json!(subject.steps().map(|own| steps(subject, own))))),
        "step_map" => asked.of_run(step_map),
        _ => return None,
    })
}

/// The parts with the slowest steps come first, and then the last, which a finding on growing steps leads to.
pub(super) fn store(store: &mut Store, subject: &Subject) {
    store.keep("steps", Params::new());
    let Some(steps) = subject.steps() else { return };
    // The subject would keep its own while the rest of the report is made.
    let (work, part_of) = (Work::of(&subject.run, steps), |step: usize| (step - 1) / STEPS_OF_PART);
    let worst = steps.slow.iter().map(|slow| slow.step).take(1).chain([steps.count]);
    let wanted = worst.chain(steps.slow.iter().map(|slow| slow.step)).map(part_of);
    store.allow(FOR_MAPS);
    for part in wanted.chain(0..=part_of(steps.count)).unique() {
        if !store.keep_made("step_map", params([("part", &part)]), &map_of(subject, steps, &work, part)) {
            break;
        }
    }
}

fn times(edges: &[f64]) -> Vec<f64> {
    edges.windows(2).map(|step| step[1] - step[0]).collect()
}

fn steps(subject: &Subject, steps: &Steps) -> Value {
    let run = subject.run.whole();
    let lane = first_thread(run, steps.rank);
    let slow = |own: &SlowStep| {
        let address = address_of_time(run, lane, (own.start, own.start + own.time));
        json!({"step": own.step, "time": own.time, "time_lost": own.time_lost, "address": address})
    };
    let (times, group) = (times(&steps.edges), steps.count.div_ceil(STEPS_OF_PART));
    let point = |own: &[f64]| [median(own.iter().copied()), own.iter().copied().fold(0.0, f64::max)];
    json!({
        "rank": steps.rank,
        "marker": steps.site.brief(),
        "count": steps.count,
        "usual": steps.usual,
        "start_up": steps.start_up,
        "shut_down": steps.shut_down,
        "has_all_ranks": !subject.run.scope().has_ranks,
        "slow": Value::from_iter(steps.slow.iter().take(MOST_SLOW).map(slow)),
        "slow_count": steps.slow.len(),
        "time_lost": steps.time_lost(),
        "steps_of_part": STEPS_OF_PART,
        "steps_of_point": group,
        "points": Vec::from_iter(times.chunks(group).map(point)),
    })
}

fn step_map(subject: &Subject, params: &Params) -> Result<Value> {
    let part: usize = required(params, "part")?;
    let steps = subject.steps().filter(|steps| part < steps.count.div_ceil(STEPS_OF_PART));
    let steps = steps.ok_or_else(|| unknown("part of the steps"))?;
    Ok(map_of(subject, steps, subject.work(steps), part))
}

fn map_of(subject: &Subject, steps: &Steps, work: &Work, part: usize) -> Value {
    let numbers = part * STEPS_OF_PART + 1..=steps.count.min((part + 1) * STEPS_OF_PART);
    let edges = &steps.edges[numbers.start() - 1..=*numbers.end()];
    let mut map = json!(work.map(&subject.run, steps, numbers.start() - 1..*numbers.end()));
    map["first"] = json!(numbers.start());
    map["edges"] = json!(edges);
    map["slow"] = steps.slow.iter().map(|own| own.step).filter(|step| numbers.contains(step)).collect();
    map
}
