//! The anomaly views. Each takes the page's selection: `bins`, `bin`, `function`, `path`, `container`.

use std::cmp::Reverse;

use foldhash::HashSet;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Asked, Params, optional, params, required, unknown};
use crate::analysis::anomalies::provenance::Provenance;
use crate::analysis::anomalies::report::{Describer, FunctionAnomalies, PathAnomalies, PathShare};
use crate::analysis::anomalies::selection::{Bins, Filter, Selection, number_in};
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::frames::{Frames, fold};
use crate::analysis::words::count;
use crate::error::Result;
use crate::findings::anomalies::ranked_paths;
use crate::model::ContainerId;
use crate::view::Subject;
use crate::view::report::Store;

const FUNCTIONS_PER_BIN: usize = 24;
const PATHS_PER_FUNCTION: usize = 10;
const LISTED_FUNCTIONS: usize = 500;
const LISTED_PATHS: usize = 50;
const WORST: usize = 20;
const MOST_FOLDS: usize = 200;
const TIME_SLOTS: usize = 160;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "hierarchy" => asked.of_run(hierarchy),
        "spread" => asked.of_run(spread),
        "paths" => asked.of_run(paths),
        "anomaly" => asked.of_run(anomaly),
        _ => return None,
    })
}

fn select(describer: &Describer, params: &Params) -> Result<(Selection, Filter)> {
    let bins =
        if params.get("bins").is_some_and(|bins| bins == "decades") { Bins::Decades } else { Bins::Tenths };
    let selection = Selection {
        function: optional(params, "function")?,
        path: optional(params, "path")?,
        bins,
        ..Selection::default()
    };
    let mut filter = Filter::new(describer.run, describer.detection, &selection)?;
    if let Some(bin) = params.get("bin") {
        filter.keep_bin(bins, bin, describer.detection.extent);
    }
    if let Some(owner) = optional(params, "container")? {
        filter.keep_containers(|container| describer.owners[container.index()] == ContainerId(owner));
    }
    Ok((selection, filter))
}

/// The first few items, and the sums of the rest if there is one.
fn with_rest<T>(
    items: &[T],
    most: usize,
    sums: impl Fn(&T) -> Sums,
    describe: impl Fn(&T) -> Value,
) -> Value {
    let (shown, rest) = items.split_at(items.len().min(most));
    let rest = (!rest.is_empty()).then(|| {
        let (count, severity) =
            rest.iter().map(sums).fold((0, 0.0), |sum, one| (sum.0 + one.count, sum.1 + one.severity));
        json!({"others": rest.len(), "count": count, "severity": severity})
    });
    shown.iter().map(describe).chain(rest).collect()
}

fn with_sums(sums: Sums, mut object: Value) -> Value {
    [object["count"], object["severity"], object["time_lost"]] =
        [json!(sums.count), json!(sums.severity), json!(sums.time_lost)];
    object
}

fn hierarchy(subject: &Subject, params: &Params) -> Result<Value> {
    let describer = subject.inquiry.plain_describer();
    let (selection, filter) = select(&describer, params)?;
    let (sums, functions, bins) = describer.hierarchy(&filter, selection.bins);
    let function = |function: &FunctionAnomalies<PathShare>| {
        let paths = with_rest(
            &function.call_paths,
            PATHS_PER_FUNCTION,
            |path| path.sums,
            |path| with_sums(path.sums, json!({"name": path.id})),
        );
        with_sums(function.sums, json!({"name": function.name, "parts": paths}))
    };
    let bins = bins.iter().map(|bin| {
        let parts = with_rest(&bin.functions, FUNCTIONS_PER_BIN, |function| function.sums, function);
        with_sums(bin.sums, json!({"name": bin.label, "from": bin.from, "to": bin.to, "parts": parts}))
    });
    let listed = functions.iter().take(LISTED_FUNCTIONS);
    let listed = listed.map(|function| {
        with_sums(function.sums, json!({"name": function.name, "paths": function.call_paths.len()}))
    });
    let (parts, listed) = (Value::from_iter(bins), Value::from_iter(listed));
    Ok(with_sums(sums, json!({"parts": parts, "functions": listed, "function_count": functions.len()})))
}

/// Every rank that has calls, with the slots of time in which it has anomalies.
fn spread(subject: &Subject, params: &Params) -> Result<Value> {
    let (run, describer) = (&subject.run, subject.inquiry.plain_describer());
    let ((_, filter), (start, end)) = (select(&describer, params)?, run.span());
    let cells = describer.over_ranks_and_time(&filter, (start, end), TIME_SLOTS);
    let mut cells = Vec::from_iter(
        cells.iter().map(|(&(owner, slot), tally)| (owner, slot, tally.count, tally.severity.time() as f32)),
    );
    cells.sort_unstable_by_key(|&(owner, slot, ..)| (owner, slot));
    let ranked =
        run.catalog.container_ids().filter(|&id| run.catalog[id].rank.is_some() && run.is_chosen(id));
    let owners = ranked
        .chain(run.tables.states.iter().map(|states| states.key.container))
        .map(|id| describer.owners[id.index()]);
    let mut owners = Vec::from_iter(HashSet::from_iter(owners));
    owners.sort_unstable_by_key(|&owner| (run.catalog[owner].rank.is_none(), run.catalog[owner].rank, owner));
    let describe = |owner: ContainerId| {
        let own = &cells
            [cells.partition_point(|cell| cell.0 < owner)..cells.partition_point(|cell| cell.0 <= owner)];
        let slots =
            Vec::from_iter(own.iter().map(|&(_, slot, count, severity)| {
                (slot, count, format!("{severity:.2e}").parse::<f64>().ok())
            }));
        let (name, rank) = (describer.containers.of(owner), run.catalog[owner].rank);
        json!({"container": owner.0, "name": name, "rank": rank, "slots": slots})
    };
    let ranks = Value::from_iter(owners.into_iter().map(describe));
    Ok(json!({"start": start, "end": end, "slots": TIME_SLOTS, "ranks": ranks}))
}

fn folded(frames: &Frames) -> Value {
    let (location, frames) = (frames.location(), frames.to_vec());
    let mut folds = fold(&frames);
    let cut = folds
        .drain(..folds.len().saturating_sub(MOST_FOLDS))
        .map(|fold| fold.frames.len() * fold.repeats)
        .sum::<usize>();
    json!({"folds": folds, "depth": frames.len(), "cut": cut, "location": location})
}

/// The call paths and the worst anomalies of the selection.
fn paths(subject: &Subject, params: &Params) -> Result<Value> {
    let describer = subject.inquiry.plain_describer();
    let (selection, filter) = select(&describer, params)?;
    let (sums, functions, _) = describer.hierarchy(&filter, selection.bins);
    let paths = ranked_paths(&functions);
    let describe = |(function, path): &(&str, &PathAnomalies)| {
        with_sums(path.sums, json!({"id": path.id, "function": function, "frames": folded(&path.frames)}))
    };
    let worst = describer.worst(WORST, |anomaly| filter.keeps(anomaly));
    let listed = Value::from_iter(paths.iter().take(LISTED_PATHS).map(describe));
    Ok(with_sums(sums, json!({"paths": listed, "path_count": paths.len(), "worst": worst})))
}

fn in_full(subject: &Subject, mut provenance: Provenance) -> Value {
    let container = number_in(&provenance.anomaly.id, "A")
        .and_then(|number| subject.inquiry.detection.get(number))
        .map(|anomaly| anomaly.container.0);
    let (record, around) =
        (provenance.surroundings.record.take().unwrap_or_default(), &mut provenance.surroundings);
    around.call_stack.drain(..around.call_stack.len().saturating_sub(30));
    let statistics =
        [&record["algo_params"], &record["func_stats"]].into_iter().find(|model| model["mean"].is_number());
    let counters = record["counter_events"].as_array().into_iter().flatten().take(30);
    json!({
        "anomaly": provenance.anomaly,
        "container": container,
        "around": provenance.surroundings,
        "statistics": statistics,
        "counters": Value::from_iter(counters.map(|counter| json!([counter["counter_name"], counter["counter_value"]]))),
    })
}

fn anomaly(subject: &Subject, params: &Params) -> Result<Value> {
    let number = number_in(&required::<String>(params, "anomaly")?, "A");
    let found = subject.inquiry.describer().provenance(number.as_slice()).pop();
    Ok(in_full(subject, found.ok_or_else(|| unknown("anomaly"))?))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// The selections that slices stand for, each with its severity.
fn slices(parent: &Value, levels: &[&str], above: &Params, found: &mut Vec<(f64, Params)>) {
    let Some((level, deeper)) = levels.split_first() else { return };
    for (part, name) in list(&parent["parts"]).filter_map(|part| Some((part, part["name"].as_str()?))) {
        let mut selection = above.clone();
        selection.insert((*level).into(), name.into());
        found.push((part["severity"].as_f64().unwrap_or(0.0), selection.clone()));
        slices(part, deeper, &selection, found);
    }
}

pub(super) fn store(store: &mut Store, subject: &Subject) {
    let (detection, decades) = (&subject.inquiry.detection, params([("bins", &"decades")]));
    let (tenths, in_decades) =
        (store.keep("hierarchy", params([])), store.keep("hierarchy", decades.clone()));
    let total = tenths["count"].as_u64().unwrap_or(0) as usize;
    // Each answer takes a pass over the anomalies and the paths.
    let most = (400_000_000 / (total + 50 * detection.table.tree.len())).clamp(12, 3000);

    let mut selections = vec![(f64::MAX, params([]))];
    slices(&tenths, &["bin", "function", "path"], &params([]), &mut selections);
    slices(&in_decades, &["bin", "function", "path"], &decades, &mut selections);
    let describer = subject.inquiry.describer();
    let functions = select(&describer, &params([]))
        .map(|(_, all)| describer.hierarchy(&all, Bins::Tenths).1)
        .unwrap_or_default();
    for FunctionAnomalies { name, sums, call_paths } in &functions {
        selections.push((2.0 * sums.severity, params([("function", name)])));
        selections.extend(
            call_paths
                .iter()
                .take(LISTED_PATHS)
                .map(|path| (2.0 * path.sums.severity, params([("function", name), ("path", &path.id)]))),
        );
    }
    selections.sort_by_key(|(severity, _)| Reverse(severity.to_bits()));
    let (wanted, selections) =
        (selections.len(), Vec::from_iter(selections.into_iter().take(most).map(|(_, params)| params)));

    store.allow(0.12);
    let worst_listed = |answer: Value| {
        Vec::from_iter(list(&answer["worst"]).filter_map(|one| number_in(one["id"].as_str()?, "A")))
    };
    let paths = store.keep_many("paths", selections.clone(), worst_listed);
    store.allow(0.1);
    let spread = store.keep("spread", params([]));
    let detailed = paths.len().min(1 + store.keep_many("spread", selections[1..].to_vec(), drop).len());
    if detailed < wanted {
        store.note(format!(
            "Ranks and call graphs are given for the {} most severe selections of bin, function and path.",
            count(detailed as u64)
        ));
    }

    store.allow(0.06);
    let ranks = Vec::from_iter(
        list(&spread["ranks"])
            .filter(|rank| list(&rank["slots"]).next().is_some())
            .map(|rank| params([("container", &rank["container"])])),
    );
    let narrowed = store.keep_many("hierarchy", ranks.iter().take(most).cloned().collect(), drop).len();
    if narrowed < ranks.len() {
        store.note(format!(
            "The sunburst can be narrowed to the first {} ranks only.",
            count(narrowed as u64)
        ));
    }

    store.allow(0.12);
    let listed = paths.into_iter().flatten();
    let numbers = Vec::from_iter(
        IndexSet::<u64>::from_iter(listed.chain(detection.worst(3000, |_| true))).into_iter().take(3000),
    );
    let keep = |provenance: Provenance| {
        store.keep_made(
            "anomaly",
            params([("anomaly", &provenance.anomaly.id)]),
            &in_full(subject, provenance),
        )
    };
    let in_full = describer.provenance(&numbers).into_iter().map(keep).take_while(|&fits| fits).count();
    if in_full < total {
        store.note(format!(
            "{} of the {} anomalies are given in full; all are counted.",
            count(in_full as u64),
            count(total as u64)
        ));
    }
}
