//! The questions that the page can ask. Each module answers its own, and keeps some of the answers for a report.

mod anomalies;
mod bisection;
mod comparison;
mod diff;
mod evidence;
mod functions;
mod hang;
mod matrix;
mod overview;
mod scaling;
mod spots;
mod steps;
mod timeline;
mod waits;

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::Value;

use super::report::Store;
use super::{Study, Subject, page};
use crate::error::{Error, Result};

pub(super) type Params = BTreeMap<String, String>;

struct Asked<'a> {
    study: &'a Study,
    question: &'a str,
    params: &'a Params,
}

impl Asked<'_> {
    /// For a question about the one run that the parameter `run` names.
    fn of_run(&self, answer: impl FnOnce(&Subject, &Params) -> Result<Value>) -> Result<Value> {
        let subject = self.study.subjects.get(optional(self.params, "run")?.unwrap_or(0));
        answer(subject.ok_or_else(|| unknown("run"))?, self.params)
    }
}

pub(super) fn answer(study: &Study, question: &str, params: &Params) -> Result<Value> {
    let asked = &Asked { study, question, params };
    let modules = [
        answer_plain,
        anomalies::answer,
        comparison::answer,
        diff::answer,
        functions::answer,
        matrix::answer,
        scaling::answer,
        steps::answer,
        timeline::answer,
    ];
    modules.into_iter().find_map(|answer| answer(asked)).unwrap_or_else(|| Err(unknown("question")))
}

fn answer_plain(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "plotly" => Ok(page::plotly_js().into()),
        "study" => Ok(overview::study(asked.study)),
        "progress" => Ok(serde_json::json!(asked.study.progress)),
        "counters" => Ok(serde_json::json!(asked.study.applications)),
        "bisection" => Ok(bisection::bisection(asked.study)),
        "hang" => asked.of_run(|subject, _| Ok(hang::hang(&asked.study.sources, subject))),
        "overview" => asked.of_run(|subject, _| Ok(overview::overview(subject))),
        "findings" => {
            asked.of_run(|subject, _| Ok(evidence::with_evidence(subject, subject.inquiry.findings())))
        }
        "waits" => asked.of_run(|subject, _| waits::waits(subject)),
        _ => return None,
    })
}

pub(super) fn store_shared(store: &mut Store) {
    for question in ["study", "counters", "bisection"] {
        store.keep(question, Params::new());
    }
    diff::store(store);
    comparison::store(store);
    scaling::store(store);
}

pub(super) fn store_run(store: &mut Store, subject: &Subject) {
    for question in ["overview", "findings", "waits", "hang"] {
        store.keep(question, Params::new());
    }
    matrix::store(store, subject);
    anomalies::store(store, subject);
    steps::store(store, subject);
    let spots = evidence::spots(subject);
    functions::store(store, subject, &spots);
    timeline::store(store, subject, &spots);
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
