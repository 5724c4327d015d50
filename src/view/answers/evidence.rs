//! Findings with the addresses at which the page shows their evidence.

use std::cmp::Ordering;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::analysis::places::CallSite;
use crate::findings::Finding;
use crate::findings::evidence::{Evidence, Row, Sight};
use crate::model::{Act, CallId, ContainerId, ContainerPaths, Run, Sample, Span};
use crate::settle::Calls;

/// The rest are summed.
const MOST_ROWS: usize = 30;

/// A stretch of a container's time.
type Spot = (ContainerId, Span);

pub(super) fn with_evidence(run: &Run, findings: &[Finding]) -> Value {
    let describe = |finding: &Finding| {
        let mut described = json!(finding);
        described["evidence"] = evidence(run, &finding.evidence);
        described
    };
    findings.iter().map(describe).collect()
}

fn evidence(run: &Run, Evidence { sight, measure, rows, adds_up }: &Evidence) -> Value {
    let describe =
        |row: &Row| json!({"what": row.what, "time": row.time, "address": address(run, &row.sight)});
    json!({
        "address": address(run, sight),
        "measure": measure,
        "rows": Value::from_iter(rows.iter().take(MOST_ROWS).map(describe)),
        "row_count": rows.len(),
        "total": adds_up.then(|| rows.iter().map(|row| row.time).sum::<f64>()),
    })
}

/// The changes to the page's address. None if the run has nothing of the kind.
pub(super) fn address(run: &Run, sight: &Sight) -> Option<Value> {
    let run = run.whole();
    Some(match sight {
        Sight::Nothing => return None,
        Sight::Waits(causes, place) => {
            json!({"page": "waits", "causes": causes.iter().join(","), "place": place})
        }
        Sight::Anomaly(id, function) => json!({"page": "path", "anomaly": id, "function": function}),
        Sight::Named(name) => json!({"page": "timeline", "search": name}),
        Sight::Pair(from, to) => {
            json!({"page": "matrix", "sender": rank_at(run, from)?.0, "receiver": rank_at(run, to)?.0})
        }
        &Sight::Time(rank, (start, end)) => {
            let (from, to) = surroundings(run, (start, end));
            let lane = main_thread(run, rank).map(|(container, _)| container.0);
            json!({"page": "timeline", "from": from, "to": to, "lane": lane, "range": format!("{start},{end}")})
        }
        &Sight::Call(container, span) => marked(run, (container, span)),
        &Sight::End(rank) => marked(run, main_thread(run, rank)?),
        Sight::Site(site, ranks) => marked(run, longest_call(run, site, ranks)?),
        Sight::File(name) => marked(run, longest_access(run, name)?),
        Sight::State(state, ranks) => {
            marked(run, longest_sampled(run, ranks, |sample| sample.state == *state)?)
        }
        Sight::Function(name, ranks) => {
            let (function, stacks) = (run.catalog.names.find(name.as_bytes())?, &run.catalog.stacks);
            let is_within =
                |sample: &Sample| stacks.frames(sample.stack).any(|frame| frame.function == function);
            marked(run, longest_sampled(run, ranks, is_within)?)
        }
    })
}

fn marked(run: &Run, (container, (start, end)): Spot) -> Value {
    let (from, to) = surroundings(run, (start, end));
    let call = format!("{},{start},{end}", container.0);
    json!({"page": "timeline", "from": from, "to": to, "lane": container.0, "call": call})
}

fn surroundings(run: &Run, (start, end): Span) -> Span {
    /// For what takes no time.
    const SHARE_OF_RUN: f64 = 1e-4;
    let margin = if start < end { 2.0 * (end - start) } else { SHARE_OF_RUN * (run.span().1 - run.span().0) };
    (start - margin, end + margin)
}

fn rank_at(run: &Run, path: &str) -> Option<ContainerId> {
    let paths = ContainerPaths::new(&run.catalog);
    run.catalog.container_ids().find(|&id| paths.of(id) == path).map(|id| run.catalog.owners()[id.index()])
}

/// The first thread of a rank, or of the run, with its last call.
fn main_thread(run: &Run, rank: Option<u32>) -> Option<Spot> {
    let is_wanted = |container: ContainerId| rank.is_none() || run.catalog[container].rank == rank;
    let calls = Calls::of(run);
    let thread = calls.threads.iter().find(|own| !own.rows.is_empty() && is_wanted(own.container))?;
    Some((thread.container, (thread.enter(thread.rows.len() - 1), thread.leave(thread.rows.len() - 1))))
}

/// `ranks` are in order, and stand for all if there are none.
fn is_among(run: &Run, ranks: &[u32], container: ContainerId) -> bool {
    ranks.is_empty() || run.catalog[container].rank.is_some_and(|rank| ranks.binary_search(&rank).is_ok())
}

/// By their times within the part of the run that is asked about.
fn by_length(run: &Run) -> impl Fn(&Spot, &Spot) -> Ordering + Copy {
    let length = |&(container, (start, end)): &Spot| run.time_in_phase(container, start, end);
    move |a, b| length(a).total_cmp(&length(b)).then(b.0.cmp(&a.0))
}

fn longest_call(run: &Run, site: &CallSite, ranks: &[u32]) -> Option<Spot> {
    let calls = &Calls::of(run);
    let of_thread = |thread: usize| {
        let own = &calls.threads[thread];
        let ids = (0..own.rows.len() as u32).map(|number| CallId { thread: thread as u32, number });
        let sites = ids.clone().map(|call| calls.site(call)).unique();
        let there = HashSet::from_iter(sites.filter(|&own| CallSite::at(own, &run.catalog.names) == *site));
        let spots = ids.filter(|&call| there.contains(&calls.site(call)));
        spots.map(|call| (own.container, (calls.enter(call), calls.leave(call)))).max_by(by_length(run))
    };
    let threads = (0..calls.threads.len()).into_par_iter();
    threads
        .filter(|&own| is_among(run, ranks, calls.threads[own].container))
        .filter_map(of_thread)
        .max_by(by_length(run))
}

fn longest_access(run: &Run, file: &str) -> Option<Spot> {
    let is_the_file =
        |id| run.catalog.communicators.get(id).is_some_and(|own| own.file.as_deref() == Some(file));
    let accesses = run.tables.operations.iter().filter(|own| matches!(own.act, Act::Read | Act::Write));
    let spots = accesses.filter(|own| is_the_file(&own.communicator));
    spots.map(|own| (own.container, (own.start, own.end.max(own.start)))).max_by(by_length(run))
}

/// Of the stretches in which every sample of a thread is a wanted one.
fn longest_sampled(run: &Run, ranks: &[u32], is_wanted: impl Fn(&Sample) -> bool) -> Option<Spot> {
    let threads = run.tables.samples.chunk_by(|a, b| a.container == b.container);
    let chosen = threads.filter(|own| is_among(run, ranks, own[0].container));
    let streaks = chosen.flat_map(|own| own.split(|sample| !is_wanted(sample))).filter(|own| !own.is_empty());
    let spot = |own: &[Sample]| (own[0].container, (own[0].time - own[0].weight, own[own.len() - 1].time));
    streaks.map(spot).max_by(by_length(run))
}
