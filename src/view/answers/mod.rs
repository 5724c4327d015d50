//! The questions that the page can ask. A new page adds its own to [`answer`] and [`store_run`].

mod anomalies;
mod diff;
mod functions;
mod matrix;
mod overview;
mod time;
mod timeline;

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::Value;

use super::report::Store;
use super::{Study, Subject, page};
use crate::error::{Error, Result};

pub(super) type Params = BTreeMap<String, String>;

pub(super) fn answer(study: &Study, question: &str, params: &Params) -> Result<Value> {
    let subject = || study.subjects.get(optional(params, "run")?.unwrap_or(0)).ok_or_else(|| unknown("run"));
    match question {
        "plotly" => Ok(page::plotly_js().into()),
        "study" => Ok(overview::study(study)),
        "progress" => Ok(serde_json::json!(study.progress)),
        "diff" => diff::diff(study),
        "findings" => Ok(serde_json::json!(subject()?.inquiry.findings())),
        "waits" => time::waits(subject()?),
        "critical_path" => Ok(time::critical_path(subject()?)),
        "comparison" => time::comparison(study),
        "counters" => Ok(serde_json::json!(study.applications)),
        "overview" => Ok(overview::overview(subject()?)),
        "hierarchy" => anomalies::hierarchy(subject()?, params),
        "spread" => anomalies::spread(subject()?, params),
        "paths" => anomalies::paths(subject()?, params),
        "anomaly" => anomalies::anomaly(subject()?, params),
        "lanes" => Ok(timeline::lanes(subject()?)),
        "tile" => timeline::tile(subject()?, params),
        "range" => timeline::range(subject()?, params),
        "longest" => Ok(timeline::longest(subject()?)),
        "functions" => functions::functions(subject()?, params),
        "function" => functions::function(subject()?, params),
        "samples" => functions::samples(subject()?, params),
        "matrix" => matrix::matrix(subject()?, params),
        _ => Err(unknown("question")),
    }
}

pub(super) fn store_shared(store: &mut Store) {
    for question in ["plotly", "study", "diff", "comparison", "counters"] {
        store.keep(question, Params::new());
    }
}

pub(super) fn store_run(store: &mut Store, subject: &Subject) {
    for question in ["overview", "findings", "waits", "critical_path"] {
        store.keep(question, Params::new());
    }
    matrix::store(store);
    anomalies::store(store, subject);
    timeline::store(store, subject);
}

fn unknown(what: &str) -> Error {
    Error::Usage(format!("There is no such {what}."))
}

fn optional<T: FromStr>(params: &Params, name: &str) -> Result<Option<T>> {
    params.get(name).map(|text| text.parse().map_err(|_| unknown(name))).transpose()
}

fn required<T: FromStr>(params: &Params, name: &str) -> Result<T> {
    optional(params, name)?.ok_or_else(|| unknown(name))
}

fn params<const N: usize>(pairs: [(&str, &dyn ToString); N]) -> Params {
    pairs.into_iter().map(|(name, value)| (name.into(), value.to_string())).collect()
}
