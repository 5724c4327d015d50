//! The sampled functions of any time, ranks and threads.

use indexmap::IndexSet;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Asked, Params, optional, required, unknown};
use crate::analysis::contents::functions::functions as profile;
use crate::analysis::contents::setup::sampled_time;
use crate::analysis::contents::trees::{self, Merged};
use crate::analysis::ranks::Ranks;
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::words::short_name;
use crate::error::Result;
use crate::model::{ContainerId, ContainerPaths, Run, Sample, StackFrame};
use crate::view::Subject;

const MOST_NODES: usize = 2000;
const MOST_FUNCTIONS: usize = 500;
const MOST_ROWS: usize = 1000;
const COLUMNS: usize = 512;
const MOST_COLUMNS: usize = 4096;
/// Along a thread, a stack shows so many of its innermost frames.
const MOST_FRAMES: usize = 32;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "functions" => asked.of_run(functions),
        "function" => asked.of_run(function),
        "samples" => asked.of_run(samples),
        _ => return None,
    })
}

/// From `from` to `to`, where they are given.
fn range(params: &Params, (start, end): (f64, f64)) -> Result<(f64, f64)> {
    let (from, to): (f64, f64) =
        (optional(params, "from")?.unwrap_or(start), optional(params, "to")?.unwrap_or(end));
    (from.is_finite() && to.is_finite()).then(|| (from.min(to), from.max(to))).ok_or_else(|| unknown("time"))
}

/// The samples of a range, of `ranks`, and of the containers numbered `threads`. Both are lists such as `0,4-7`.
fn selected(run: &Run, params: &Params) -> Result<SampleSums> {
    let of_ranks = Ranks::choose(optional(params, "ranks")?.as_ref(), &run.catalog)?;
    let (threads, range) = (optional::<Ranks>(params, "threads")?, range(params, (f64::MIN, f64::MAX))?);
    let is_chosen = |id: &ContainerId| {
        of_ranks[id.index()] && threads.as_ref().is_none_or(|own| own.contains(Some(id.0)))
    };
    let chosen = Vec::from_iter(run.catalog.container_ids().filter(is_chosen));
    let sums =
        chosen.into_par_iter().map(|id| SampleSums::from_iter(trees::within(&run.tables.samples, id, range)));
    Ok(sums.reduce(SampleSums::default, SampleSums::join))
}

fn functions(Subject { run, .. }: &Subject, params: &Params) -> Result<Value> {
    let (catalog, spent) = (&run.catalog, selected(run, params)?);
    let teams = Teams::of_run(run, &spent);
    let flat = profile(catalog, &spent, &teams, &ContainerPaths::new(catalog));
    let merged = Merged::of(&catalog.stacks, &spent);
    let (top_down, bottom_up) = (merged.top_down(catalog, MOST_NODES), merged.bottom_up(catalog, MOST_NODES));
    let listed = &flat[..flat.len().min(MOST_FUNCTIONS)];
    let names =
        top_down.iter().chain(&bottom_up).map(|node| &node.name).chain(listed.iter().map(|own| &own.name));
    Ok(json!({
        "sampled": sampled_time(&spent, &teams),
        "function_count": flat.len(),
        "functions": listed,
        "top_down": top_down,
        "bottom_up": bottom_up,
        "short_names": Value::from_iter(names.map(|name| (name.as_str(), short_name(name)))),
    }))
}

/// The lines and the threads of the function `name`.
fn function(Subject { run, .. }: &Subject, params: &Params) -> Result<Value> {
    let (catalog, name) = (&run.catalog, required::<String>(params, "name")?);
    let function = catalog.names.find(name.as_bytes()).ok_or_else(|| unknown("function"))?;
    let (spent, paths) = (selected(run, params)?, ContainerPaths::new(catalog));
    let (lines, threads) =
        (trees::lines(catalog, &spent, function), trees::by_thread(&catalog.stacks, &spent, function));
    let describe = |&(id, own): &(ContainerId, f64)| json!({"container": id.0, "path": paths.of(id), "rank": catalog[id].rank, "own": own});
    Ok(json!({
        "line_count": lines.len(),
        "lines": lines[..lines.len().min(MOST_ROWS)],
        "thread_count": threads.len(),
        "threads": Value::from_iter(threads.iter().take(MOST_ROWS).map(describe)),
    }))
}

/// For each column of a range, null or what `thread` did there: its state, and indices of `frames` from the innermost.
fn samples(Subject { run, .. }: &Subject, params: &Params) -> Result<Value> {
    let (catalog, thread) = (&run.catalog, ContainerId(required(params, "thread")?));
    catalog.containers.get(thread.index()).ok_or_else(|| unknown("thread"))?;
    let columns = optional(params, "columns")?.unwrap_or(COLUMNS).clamp(1, MOST_COLUMNS);
    let mut frames = IndexSet::new();
    let mut describe = |sample: &Sample| {
        let index = |frame: &StackFrame| frames.insert_full((frame.function, frame.owner)).0;
        let stack = Vec::from_iter(catalog.stacks.frames(sample.stack).take(MOST_FRAMES).map(index));
        json!({"state": format!("{:?}", sample.state).to_lowercase(), "stack": stack})
    };
    let along = trees::along(&run.tables.samples, thread, range(params, run.span())?, columns);
    let columns = Vec::from_iter(along.into_iter().map(|sample| sample.map(&mut describe)));
    let frames = frames.into_iter().map(|(function, owner)| {
        let name = catalog.names.text(function);
        json!({"name": name, "short_name": short_name(&name), "owner": owner.name()})
    });
    Ok(json!({"columns": columns, "frames": Value::from_iter(frames)}))
}
