//! Who waited for whom.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::unknown;
use crate::error::Result;
use crate::findings::patterns::{label, legend};
use crate::findings::waits::{WHY_UNJUDGED, legend_of_causes, marked_place, seat_and_reason};
use crate::view::Subject;

const ROWS: usize = 100;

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
