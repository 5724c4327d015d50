//! The anomaly views. Each takes the page's selection: `bins`, `bin`, `function`, `path`, `container`.

mod selections;
mod single;
mod stored;

use foldhash::HashSet;
use serde_json::{Value, json};

pub(super) use self::stored::store;
use super::{Asked, Params, optional};
use crate::analysis::anomalies::report::{Describer, FunctionAnomalies, PathAnomalies, PathShare};
use crate::analysis::anomalies::selection::{Bins, Filter, Selection};
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::frames::{Frames, fold};
use crate::error::Result;
use crate::findings::anomalies::ranked_paths;
use crate::model::ContainerId;
use crate::view::Subject;

// Each answer also says how many there are in all, for the page to tell.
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
        "anomaly" => asked.of_run(single::anomaly),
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
    Ok(with_functions(&functions, with_sums(sums, json!({"parts": Value::from_iter(bins)}))))
}

fn with_functions(functions: &[FunctionAnomalies], mut object: Value) -> Value {
    let describe = |function: &FunctionAnomalies| {
        with_sums(function.sums, json!({"name": function.name, "paths": function.call_paths.len()}))
    };
    object["functions"] = functions.iter().take(LISTED_FUNCTIONS).map(describe).collect();
    object["function_count"] = functions.len().into();
    object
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

fn call_path(id: &str, function: &str, frames: &Frames, sums: Sums) -> Value {
    with_sums(sums, json!({"id": id, "function": function, "frames": folded(frames)}))
}

/// The functions, the call paths and the worst anomalies of the selection.
fn paths(subject: &Subject, params: &Params) -> Result<Value> {
    let describer = subject.inquiry.plain_describer();
    let (selection, filter) = select(&describer, params)?;
    let (sums, functions, _) = describer.hierarchy(&filter, selection.bins);
    let paths = ranked_paths(&functions);
    let describe =
        |(function, path): &(&str, &PathAnomalies)| call_path(&path.id, function, &path.frames, path.sums);
    let worst = describer.worst(WORST, |anomaly| filter.keeps(anomaly));
    let listed = Value::from_iter(paths.iter().take(LISTED_PATHS).map(describe));
    let ranked_by = if describer.detection.ranks_by_time_lost() { "time lost" } else { "severity" };
    let answer = json!({"paths": listed, "path_count": paths.len(), "worst": worst, "ranked_by": ranked_by});
    Ok(with_functions(&functions, with_sums(sums, answer)))
}
