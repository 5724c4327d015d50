//! The comparison of two runs.

use serde_json::{Value, json};

use super::{Asked, unknown};
use crate::error::Result;
use crate::findings::comparison::{UNCHANGED, compare};
use crate::view::Study;
use crate::view::report::Store;

const ROWS: usize = 100;
const THRESHOLD: f64 = 0.1;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "comparison").then(|| comparison(asked.study))
}

pub(super) fn store(store: &mut Store) {
    store.keep("comparison", super::Params::new());
}

fn rows<T>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
    items.into_iter().take(ROWS).map(row).collect()
}

fn comparison(study: &Study) -> Result<Value> {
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
