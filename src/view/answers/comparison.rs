//! The comparison of the two runs that `pair` names, or else of the first two.

use serde_json::{Value, json};

use super::{Asked, optional};
use crate::analysis::comparison::PathChange;
use crate::analysis::comparison::account::Account;
use crate::analysis::comparison::flames::Flame;
use crate::analysis::comparison::functions::FunctionChange;
use crate::analysis::steps::Steps;
use crate::analysis::words::rank_list;
use crate::error::Result;
use crate::findings::comparison::{Comparison, Grounds, THRESHOLD, UNCHANGED, compare};
use crate::view::Subject;
use crate::view::pairs::{Opening, Pair, as_asked, keep_pairs};
use crate::view::report::Store;

/// The page tells where this acts.
const MOST_CHANGES: usize = 20_000;
/// How many functions of a path its row shows.
const FRAMES: usize = 4;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    (asked.question == "comparison").then(|| {
        let pair = optional(asked.params, "pair")?.unwrap_or(Pair::FIRST);
        as_asked(asked.params, of_pair(pair.subjects(asked.study)?))
    })
}

pub(super) fn store(store: &mut Store) {
    if let Ok(subjects) = Pair::FIRST.subjects(store.study) {
        let opening = Opening {
            answer: of_pair(subjects),
            pair: Some(Pair::FIRST),
            lists: &["/flames", "/changes", "/account/parts"],
        };
        keep_pairs(store, "comparison", opening, of_pair);
    }
}

fn of_pair(subjects: [&Subject; 2]) -> Result<Value> {
    let mut found = compare(subjects.map(|subject| &*subject.run), THRESHOLD)?;
    // The page lists the largest changes first, in either direction, and a report may cut the last.
    if let Some(account) = &mut found.account {
        account.parts.sort_by(|a, b| b.change().abs().total_cmp(&a.change().abs()));
    }
    Ok(describe(&found, subjects))
}

fn describe(found: &Comparison, subjects: [&Subject; 2]) -> Value {
    let on_ranks = found.about.text().filter(|_| found.about.scope.has_ranks);
    json!({
        "runs": subjects.map(|subject| &subject.name),
        "headline": found.headline,
        "findings": found.findings,
        "grounds": Vec::from_iter(found.findings.iter().map(|finding| found.grounds(finding).map(grounds))),
        "caveats": Vec::from_iter(on_ranks.into_iter().chain(found.caveats.iter().map(String::as_str))),
        "unchanged": UNCHANGED,
        "threshold": THRESHOLD,
        "identical": found.identical,
        "is_about_anomalies": found.is_about_anomalies,
        "time_unit": found.time_unit,
        "durations": found.durations,
        "anomalies": found.anomalies,
        "account": found.account.as_ref().map(account),
        "steps": found.steps.as_ref().map(|both| both.each_ref().map(steps)),
        "sampled": found.sampled,
        "functions": Value::from_iter(found.functions.iter().map(function)),
        "why_no_functions": found.why_no_functions(),
        "flames": Value::from_iter(found.flames.boxes.iter().map(flame)),
        "flame_count": found.flames.count,
        "changes": Value::from_iter(found.changes().take(MOST_CHANGES).map(change)),
        "change_count": found.changes().count(),
    })
}

fn grounds(grounds: Grounds) -> Value {
    match grounds {
        Grounds::Function { function: own, part } => json!({"function": function(own), "part": part}),
        Grounds::Part(part) => json!({"part": part}),
        Grounds::Path(path) => json!({"path": path}),
        Grounds::Whole => json!({"whole": true}),
        Grounds::StepCount => json!({"steps": ["count", "usual"]}),
        Grounds::Pace => json!({"steps": ["usual"]}),
        Grounds::Stalls => json!({"steps": ["slow", "time_lost"]}),
        Grounds::Unfinished => json!({"unfinished": true}),
    }
}

fn account(account: &Account) -> Value {
    let parts = account.parts.iter().map(|part| {
        json!({"label": part.label(), "name": part.item.name, "times": part.times, "scatter": part.scatter})
    });
    json!({
        "times": account.times,
        "scatter": account.scatter,
        "parts": Value::from_iter(parts),
        "part_count": account.parts.len(),
    })
}

fn steps(steps: &Steps) -> Value {
    json!({
        "call": steps.site.call,
        "count": steps.count,
        "usual": steps.usual,
        "slow": steps.slow.len(),
        "time_lost": steps.time_lost(),
    })
}

fn function(function: &FunctionChange) -> Value {
    let mut described = json!(function);
    described["on"] = json!((!function.ranks.is_empty()).then(|| rank_list(&function.ranks)));
    described["position"] = json!(function.at().brief());
    described
}

fn flame(flame: &Flame) -> Value {
    let Flame { caller, name, inclusive, exclusive, verdict, have_callees_changed, is_mpi } = flame;
    json!([caller, name, inclusive, exclusive, verdict, have_callees_changed, is_mpi])
}

fn change(path: &PathChange) -> Value {
    let PathChange { frames, verdict, times, scatter, counts, is_mpi, flame, .. } = path;
    json!([frames.brief(FRAMES), verdict, times, scatter, counts, is_mpi, flame])
}
