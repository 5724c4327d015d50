//! Waits, the critical path, and the comparison of two runs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::unknown;
use crate::error::Result;
use crate::findings::comparison::{UNCHANGED, compare};
use crate::findings::patterns::{label, legend};
use crate::findings::waits::{WHY_UNJUDGED, legend_of_causes, marked_place, seat_and_reason};
use crate::view::{Study, Subject};

const ROWS: usize = 100;
const MOST_STRETCHES: usize = 20_000;
const THRESHOLD: f64 = 0.1;

fn rows<T>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
    items.into_iter().take(ROWS).map(row).collect()
}

pub(super) fn waits(subject: &Subject) -> Result<Value> {
    let waits = subject.inquiry.waits().ok_or_else(|| unknown("analysis of waits for this run"))?;
    let mut ranks: BTreeMap<_, BTreeMap<&str, f64>> = BTreeMap::new();
    let waited = waits.waiting.iter().map(|own| (&own.who, own.pattern, own.time));
    for (who, kind, time) in waited.chain(waits.causes.iter().map(|own| (&own.who, "caused", own.cost))) {
        *ranks.entry((who.rank, &who.container)).or_default().entry(kind).or_default() += time;
    }
    let ranks = ranks.iter().map(|((rank, name), times)| json!({"rank": rank, "name": name, "times": times}));
    Ok(json!({
        "headline": waits.headline,
        "total": waits.total,
        "unjudged": waits.is_limited.then(|| json!({
            "time": waits.unjudged,
            "reason": WHY_UNJUDGED,
            "calls": rows(&waits.unjudged_calls, |own| json!([own.function, own.time])),
        })),
        "labels": BTreeMap::from_iter(waits.patterns.keys().map(|pattern| (pattern, label(pattern)))),
        "legend": legend(waits.waiting.iter().map(|own| own.pattern)),
        "efficiency": waits.efficiency,
        "hybrid": waits.hybrid,
        "findings": waits.findings,
        "ranks": Value::from_iter(ranks),
        "causes": rows(&waits.causes, |own| json!([own.who.container, marked_place(own) + &seat_and_reason(own), own.cost, own.spread])),
        "legend_of_causes": Vec::from_iter(legend_of_causes(&waits.causes)),
        "waiting": rows(&waits.waiting, |own| json!([own.who.container, own.at.place, own.pattern, own.time])),
        "critical_path": rows(&waits.critical_path, |own| json!([own.at.place, own.time, own.imbalance])),
    }))
}

/// Of a long path, the longest stretch of each equal part.
pub(super) fn critical_path(subject: &Subject) -> Value {
    let stretches = &subject.inquiry.waits().map(|waits| waits.stretches(&subject.run)).unwrap_or_default();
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
    let on_ranks = found.about.text().filter(|_| found.about.scope.has_ranks);
    Ok(json!({
        "runs": [first.name, second.name],
        "headline": found.headline,
        "findings": found.findings,
        "caveats": Vec::from_iter(on_ranks.into_iter().chain(found.caveats.iter().map(String::as_str))),
        "unchanged": UNCHANGED,
        "identical": found.identical,
        "time_unit": found.time_unit,
        "durations": found.durations,
        "anomalies": found.anomalies,
        "functions": rows(&found.functions, |function| json!(function)),
        "flames": found.flames,
        "changes": rows(found.changes(), |path| json!([path.frames.brief(4), path.verdict, path.times, path.scatter])),
    }))
}
