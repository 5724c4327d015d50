//! The sampled functions of any time, ranks and threads. The page makes its trees and tables from stacks, so that a
//! report can give them for any choice too.

use std::collections::BTreeSet;

use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::spots::Spot;
use super::{Asked, Params, optional, params, required, unknown};
use crate::analysis::contents::trees::{self, Spent, SpentInSteps, StackTree};
use crate::analysis::ranks::Ranks;
use crate::analysis::sample_sums::SampleSums;
use crate::error::Result;
use crate::model::{ContainerId, ContainerPaths, NameId, Run, Span};
use crate::view::report::Store;
use crate::view::{SourceFiles, Subject};

const MOST_STACKS: usize = 50_000;
/// A function is listed whole if its sampled lines span no more than this, and else around each of them.
const LONGEST_LISTING: u32 = 80;
const SOURCE_LINES: u32 = 2;

/// Shares of a report's budget.
const FOR_WHOLE: f64 = 0.04;
const FOR_SAMPLES: f64 = 0.06;
const FOR_SPOTS: f64 = 0.02;
const FOR_SOURCE: f64 = 0.01;
const STACKS_OF_SPOT: usize = 500;
const MOST_LISTINGS: usize = 300;
const MOST_ROWS: usize = 120_000;
const MOST_STEPS: usize = 1 << 16;
/// Kept times are whole parts of the run, which take fewer digits.
const PARTS_OF_RUN: f64 = 1e9;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "sampled_threads" => asked.of_run(|subject, _| Ok(threads(&subject.run))),
        "functions" => {
            asked.of_run(|Subject { run, .. }, params| Ok(stacks(run, &selected(run, params)?, MOST_STACKS)))
        }
        "function_threads" => asked.of_run(|Subject { run, .. }, params| {
            Ok(json!(trees::by_thread(&run.catalog.stacks, &selected(run, params)?, function(run, params)?)))
        }),
        "function_source" => asked.of_run(|Subject { run, .. }, params| {
            Ok(source(&asked.study.sources, run, function(run, params)?))
        }),
        _ => return None,
    })
}

fn function(run: &Run, params: &Params) -> Result<NameId> {
    run.catalog.names.find(required::<String>(params, "name")?.as_bytes()).ok_or_else(|| unknown("function"))
}

/// The samples from `from` to `to`, of the `ranks` and of the one `thread`, as far as those are given.
fn selected(run: &Run, params: &Params) -> Result<SampleSums> {
    let of_ranks = Ranks::choose(optional(params, "ranks")?.as_ref(), &run.catalog)?;
    let thread = optional(params, "thread")?.map(ContainerId);
    let span = (optional(params, "from")?.unwrap_or(f64::MIN), optional(params, "to")?.unwrap_or(f64::MAX));
    let is_chosen = |id: &ContainerId| of_ranks[id.index()] && thread.is_none_or(|own| own == *id);
    Ok(sums(run, run.catalog.container_ids().filter(is_chosen).collect(), span))
}

fn sums(run: &Run, threads: Vec<ContainerId>, span: Span) -> SampleSums {
    let of_thread = |thread| SampleSums::from_iter(trees::within(&run.tables.samples, thread, span));
    threads.into_par_iter().map(of_thread).reduce(SampleSums::default, SampleSums::join)
}

/// The container, the path and the rank of each.
fn threads(run: &Run) -> Value {
    let (paths, threads) =
        (ContainerPaths::new(&run.catalog), run.tables.samples.iter().map(|own| own.container));
    threads.dedup().map(|id| json!([id.0, paths.of(id), run.catalog[id].rank])).collect()
}

fn stacks(run: &Run, spent: &SampleSums, most: usize) -> Value {
    let by_stack = spent.by_stack(run.catalog.stacks.len());
    let tree = StackTree::of(&run.catalog, &by_stack, most);
    json!({"times": tree.times(&by_stack), "tree": tree})
}

fn source(sources: &SourceFiles, run: &Run, function: NameId) -> Value {
    let describe = |(file, lines): (NameId, BTreeSet<u32>)| {
        let (file, mut lines) = (run.catalog.names.text(file), Vec::from_iter(lines));
        if lines[lines.len() - 1] - lines[0] <= LONGEST_LISTING {
            lines = (lines[0]..=lines[lines.len() - 1]).collect();
        }
        json!({"source": sources.listing(Some(run), Some(&file), &lines, SOURCE_LINES), "file": file})
    };
    trees::lines(&run.catalog.stacks, function).into_iter().map(describe).collect()
}

pub(super) fn store(store: &mut Store, subject: &Subject, spots: &[Spot]) {
    let run = &*subject.run;
    if !run.has_profile() {
        return;
    }
    let spent = SampleSums::of(&run.tables);
    store.keep("sampled_threads", Params::new());
    store.keep_shrinking("functions", FOR_WHOLE, MOST_STACKS, |most| stacks(run, &spent, most));
    store.keep_shrinking("samples", FOR_SAMPLES, MOST_ROWS, |most| samples(run, &spent, most));

    let of_spot = |&(thread, span): &Spot| {
        json!([thread.0, span.0, span.1, stacks(run, &sums(run, vec![thread], span), STACKS_OF_SPOT)])
    };
    let described: Vec<Value> = spots.par_iter().map(of_spot).collect();
    store.keep_shrinking("sampled_spots", FOR_SPOTS, spots.len(), |most| json!(described[..most]));

    let listed = subject.inquiry.outline().functions.iter().filter(|own| own.at.line.is_some());
    let foremost = listed.clone().interleave(listed.sorted_by(|a, b| b.total.total_cmp(&a.total)));
    let names = foremost.map(|own| &own.name).unique().take(MOST_LISTINGS);
    store.allow(FOR_SOURCE);
    store.keep_many("function_source", names.map(|name| params([("name", name)])).collect(), drop);
}

/// All samples in about so many rows, for which neighbouring ones are summed. Null if the threads are too many.
fn samples(run: &Run, spent: &SampleSums, most: usize) -> Value {
    let (all, span @ (start, end)) = (&run.tables.samples, run.span());
    let steps = if all.len() <= most { MOST_STEPS } else { (most / spent.iter().count()).min(MOST_STEPS) };
    if steps == 0 {
        return Value::Null;
    }
    let tree = StackTree::of(&run.catalog, &spent.by_stack(run.catalog.stacks.len()), MOST_STACKS);
    let parts = |time: f64| (PARTS_OF_RUN * time / (end - start)).round() as u64;
    let row = |((first, last, frame), Spent(time, blocked, samples, variance))| {
        json!([first, last, frame, parts(time), parts(blocked), samples, parts(variance / time)])
    };
    let of_thread =
        |(thread, sums): (u32, SpentInSteps)| json!([thread, Value::from_iter(sums.into_iter().map(row))]);
    json!({
        "start": start,
        "end": end,
        "steps": steps,
        "unit": (end - start) / PARTS_OF_RUN,
        "threads": Value::from_iter(tree.in_steps(all, span, steps as u32).into_iter().map(of_thread)),
        "tree": tree,
    })
}
