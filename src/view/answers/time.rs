//! Waits, the critical path, and the comparison of two runs.

use serde_json::{Value, json};

use super::unknown;
use crate::analysis::comparison::compare;
use crate::error::Result;
use crate::view::{Study, Subject};

const ROWS: usize = 100;
const MOST_STRETCHES: usize = 20_000;
const THRESHOLD: f64 = 0.1;

pub(super) fn waits(subject: &Subject) -> Result<Value> {
    let waits = subject.waits().ok_or_else(|| unknown("analysis of waits for this run"))?;
    let mut ranks: std::collections::BTreeMap<_, std::collections::BTreeMap<&str, f64>> = Default::default();
    waits.waiting.iter().for_each(|own| {
        *ranks.entry((own.who.rank, &own.who.container)).or_default().entry(own.pattern).or_default() +=
            own.time
    });
    waits.causes.iter().for_each(|own| {
        *ranks.entry((own.who.rank, &own.who.container)).or_default().entry("caused").or_default() += own.cost
    });
    Ok(json!({
        "total": waits.total,
        "efficiency": waits.efficiency,
        "findings": waits.findings,
        "ranks": Value::from_iter(ranks.iter().map(|((rank, name), times)| json!({"rank": rank, "name": name, "times": times}))),
        "causes": Value::from_iter(waits.causes.iter().take(ROWS).map(|own| json!([own.who.container, own.at.place, own.cost, own.spread]))),
        "waiting": Value::from_iter(waits.waiting.iter().take(ROWS).map(|own| json!([own.who.container, own.at.place, own.pattern, own.time]))),
        "critical_path": Value::from_iter(waits.critical_path.iter().take(ROWS).map(|own| json!([own.at.place, own.time, own.imbalance]))),
    }))
}

/// Of a long path, the longest stretch of each equal part.
pub(super) fn critical_path(subject: &Subject) -> Value {
    let stretches = subject.waits().map_or(&[][..], |waits| &waits.stretches);
    let parts = stretches.chunks(stretches.len().div_ceil(MOST_STRETCHES).max(1));
    json!(Vec::from_iter(
        parts.filter_map(|part| part.iter().max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1))))
    ))
}

pub(super) fn comparison(study: &Study) -> Result<Value> {
    let [first, second, ..] = &study.subjects[study.repeats.clone()] else {
        return Err(unknown("second run"));
    };
    let found = compare([&first.run, &second.run], THRESHOLD)?;
    let changes = found.paths.iter().filter(|path| path.verdict != "same").take(ROWS);
    Ok(json!({
        "runs": [first.name, second.name],
        "identical": found.identical,
        "durations": found.durations,
        "anomalies": found.anomalies,
        "flames": found.flames,
        "changes": Value::from_iter(changes.map(|path| json!([path.frames.brief(4), path.verdict, path.times, path.scatter]))),
    }))
}
