//! Who waited for whom.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::evidence::{address, with_evidence};
use super::unknown;
use crate::analysis::waits::instance::Instance;
use crate::analysis::waits::report::{Critical, WaitCause, Waiting};
use crate::error::Result;
use crate::findings::patterns::{label, legend};
use crate::findings::waits::{WHY_UNJUDGED, Waits, described_place, legend_of_causes};
use crate::model::Problem;
use crate::view::Subject;

const ROWS: usize = 100;

fn rows<T>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
    items.into_iter().take(ROWS).map(row).collect()
}

/// For each rank, its time in each pattern of waiting, and the waiting that it caused.
fn by_rank(waits: &Waits) -> Value {
    let mut ranks: BTreeMap<_, BTreeMap<&str, f64>> = BTreeMap::new();
    let waited = waits.waiting.iter().map(|own| (&own.who, own.pattern, own.time));
    for (who, kind, time) in waited.chain(waits.causes.iter().map(|own| (&own.who, "caused", own.cost))) {
        *ranks.entry((who.rank, &who.container)).or_default().entry(kind).or_default() += time;
    }
    ranks.iter().map(|((rank, name), times)| json!({"rank": rank, "name": name, "times": times})).collect()
}

pub(super) fn waits(subject: &Subject) -> Result<Value> {
    let waits = subject.inquiry.waits().ok_or_else(|| unknown("analysis of waits for this run"))?;
    let worst = |instance: Instance, place: &str| address(subject, &instance.into(), place);
    let cause = |own: &WaitCause| {
        let place = described_place(own);
        json!([own.who.container, place, own.cost, own.spread, worst(own.worst, &place)])
    };
    let waiting = |own: &Waiting| {
        json!([own.who.container, own.at.place, own.pattern, own.time, worst(own.worst, &own.at.place)])
    };
    let critical =
        |own: &Critical| json!([own.at.place, own.time, own.imbalance, worst(own.worst, &own.at.place)]);
    // The overview tells of those of the input.
    let of_input = subject.run.problems();
    let problems = waits.problems.iter().filter(|own| !of_input.contains(own));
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
        "findings": with_evidence(subject, &waits.findings),
        "counts": {
            "causes": waits.causes.len(),
            "waiting": waits.waiting.len(),
            "critical_path": waits.critical_path.len(),
            "unjudged": waits.unjudged_calls.len(),
        },
        "problems": Vec::from_iter(problems.map(Problem::to_string)),
        "ranks": by_rank(waits),
        "causes": rows(&waits.causes, cause),
        "legend_of_causes": Vec::from_iter(legend_of_causes(&waits.causes)),
        "waiting": rows(&waits.waiting, waiting),
        "critical_path": rows(&waits.critical_path, critical),
    }))
}
