//! How the program scales over the runs of a study.

use itertools::Itertools;
use serde_json::{Value, json};

use super::evidence::with_evidence;
use super::overview::rank_count;
use super::{Asked, Params, params, unknown};
use crate::analysis::scaling::Mode;
use crate::analysis::scaling::model::LEAST_SIZES;
use crate::error::Result;
use crate::findings::scaling::{Function, Scaling, Table, TableRow, label};
use crate::view::report::Store;
use crate::view::{Study, Subject};

/// Models are drawn up to this many times the largest size, with so many points.
const REACH: f64 = 8.0;
const POINTS: i32 = 32;

/// Whether the runs differ in their ranks, or in their working threads.
pub(super) fn has_sizes(study: &Study) -> bool {
    let timed = || study.subjects.iter().filter(|subject| subject.inquiry.has_waits());
    let workers = |own: &Subject| own.inquiry.outline().threads.iter().filter(|own| own.is_working).count();
    let sampled = Vec::from_iter(timed().filter(|subject| subject.run.has_profile()));
    !timed().map(|subject| rank_count(subject.run.with_all_ranks())).all_equal()
        || (sampled.len() > 1 && !sampled.into_iter().map(workers).all_equal())
}

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "scaling").then(|| {
        let mode = asked.params.get("mode").map(|mode| serde_json::from_value(json!(mode)));
        Ok(of_study(asked.study, mode.transpose().map_err(|_| unknown("mode"))?))
    })
}

pub(super) fn store(store: &mut Store) {
    if has_sizes(store.study) {
        let guessed = store.keep("scaling", Params::new());
        let other = if guessed["mode"] == "weak" { "strong" } else { "weak" };
        store.keep("scaling", params([("mode", &other)]));
    }
}

fn of_study(study: &Study, mode: Option<Mode>) -> Value {
    match study.scaling(mode) {
        Ok(found) => describe(&found, &study.subjects[0]),
        Err(refusal) => json!({"refusal": refusal.to_string(), "findings": []}),
    }
}

fn describe(found: &Scaling, first: &Subject) -> Value {
    let (smallest, largest) = (&found.runs[0], &found.runs[found.runs.len() - 1]);
    let (from, to) = (smallest.workers as f64, REACH * largest.workers as f64);
    let sizes =
        Vec::from_iter((0..=POINTS).map(|at| from * (to / from).powf(f64::from(at) / f64::from(POINTS))));
    let part = |Function { item, at, times, model, fit, .. }: &Function| {
        let curve = fit.as_ref().map(|fit| Vec::from_iter(sizes.iter().map(|&size| fit.at(size))));
        json!({"name": item.name, "label": label(item, at), "times": times, "model": model, "curve": curve})
    };
    let efficiency = |TableRow { key, name, depth, of }: TableRow| {
        let shares: Vec<f64> = found.runs.iter().map(|size| of(&size.efficiency)).collect::<Option<_>>()?;
        Some(json!({"key": key, "name": name, "depth": depth, "shares": shares}))
    };
    json!({
        "headline": found.headline,
        "about": found.about.text(),
        "mode": found.mode,
        "is_mode_guessed": found.is_mode_guessed,
        "time_unit": found.time_unit,
        "noun": largest.noun(),
        "findings": with_evidence(first, &found.findings),
        "sizes": found.runs,
        "efficiencies": Value::from_iter(Table::ROWS.into_iter().filter_map(efficiency)),
        "parts": Value::from_iter(found.functions.iter().map(part)),
        "curve_sizes": sizes,
        "least_sizes": LEAST_SIZES,
    })
}
