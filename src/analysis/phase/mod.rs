//! Narrows a run to a phase, which the program marked or which is a function, and to a window and some ranks.

mod crop;
mod naming;
mod rows;
mod sampled;

use std::sync::Arc;

use rayon::prelude::*;

pub(crate) use self::crop::Crop;
use self::naming::Subject;
pub(crate) use self::rows::stand_alone;
use self::sampled::{Sightings, long_gap};
use crate::error::{Error, Result};
use crate::model::{
    Bounds, COMPUTATION, Catalog, ContainerId, Focus, FoundPhase, NameId, Narrowing, Presence, Run, Span,
    Spans, States,
};
use crate::progress::Step;
use crate::settle::Calls;

/// The run with only the rows of a part. It keeps the whole run for the analyses that follow causes.
pub(crate) fn narrow(mut run: Run, phase: Option<&str>, crop: &Crop) -> Result<Run> {
    if phase.is_none() && crop.keeps_all() {
        return Ok(run);
    }
    let _step = Step::open_ended("narrowing the run");
    if !run.has_all_calls() {
        let cause = match phase {
            Some(_) => "--phase needs a trace; a database holds only some of the calls",
            None => {
                "a database holds only some of the calls, so only `anomalies` and `convert` take --start, --end \
                 and --rank for it"
            }
        };
        return Err(Error::Input(cause.into()));
    }
    let (phase, sightings) = phase.map(|wanted| find(&run, wanted)).transpose()?.unzip();
    let focus = Arc::new(crop.focus(&run, phase)?);
    run.focus = Some(focus.clone());
    Ok(in_steps(run, &focus, sightings.flatten().as_ref()))
}

fn in_steps(mut run: Run, focus: &Focus, sightings: Option<&Sightings>) -> Run {
    // A step takes rows by its own spans alone, since samples of a function may lie outside its estimated ones.
    let step = |run: Run, step, own: &Presence, so_far: &Presence, sightings| {
        let (catalog, tables) =
            (rows::catalog_within(&run.catalog, so_far), rows::within(&run, own, sightings));
        run.narrowed_to(step, catalog, tables)
    };
    if let Some(phase) = &focus.phase {
        run = step(run, Narrowing::Phase, &phase.spans, &phase.spans, sightings);
    }
    if let Some(window) = focus.window {
        let own = Presence(vec![crop::spans_of(window, run.whole()); run.catalog.containers.len()]);
        run = step(run, Narrowing::Window, &own, &focus.times, None);
    }
    if let Some(ranks) = &focus.ranks {
        run = step(run, Narrowing::Ranks, &ranks.containers, &focus.spans, None);
    }
    run
}

fn find(run: &Run, wanted: &str) -> Result<(FoundPhase, Option<Sightings>)> {
    let (name, bounds, mut spans, sightings) = match naming::find(run, wanted)? {
        Subject::Marked(name) => (name, Bounds::Marks, marked(run, name), None),
        Subject::Function(name) => {
            let sightings = Sightings::new(run, name, states_named(run, name));
            let (bounds, spans) = of_function(run, name, &sightings);
            (name, bounds, spans, Some(sightings))
        }
    };
    give_groups_their_spans(run, &mut spans);
    let is_estimated = matches!(bounds, Bounds::MpiCallsAndSamples | Bounds::Samples);
    let blur = if is_estimated { long_gap(&run.tables.samples) } else { 0.0 };
    Ok((
        FoundPhase { name: run.catalog.names.text(name).into(), bounds, spans: Presence(spans), blur },
        sightings,
    ))
}

/// For each container, its spans among these.
fn by_container(catalog: &Catalog, all: impl Iterator<Item = (ContainerId, Span)>) -> Vec<Arc<Spans>> {
    let mut lists = vec![Vec::new(); catalog.containers.len()];
    all.for_each(|(container, span)| lists[container.index()].push(span));
    lists.into_par_iter().map(|list| Arc::new(Spans::from_iter(list))).collect()
}

/// A thread that marks nothing by itself follows the marks of its rank.
fn marked(run: &Run, name: NameId) -> Vec<Arc<Spans>> {
    let (owners, marks) = (run.catalog.owners(), run.tables.phases.iter().filter(|mark| mark.name == name));
    let own = by_container(&run.catalog, marks.clone().map(|own| (own.container, (own.start, own.end))));
    let of_rank = marks.map(|own| (owners[own.container.index()], (own.start, own.end)));
    let of_rank = by_container(&run.catalog, of_rank);
    let mut spans = Vec::from_iter(owners.iter().map(|owner| of_rank[owner.index()].clone()));
    for index in run.tables.phases.iter().map(|mark| mark.container.index()) {
        spans[index] = own[index].clone();
    }
    spans
}

fn states_named(run: &Run, name: NameId) -> Vec<Arc<Spans>> {
    let spans = run.tables.states.iter().flat_map(|states| {
        let rows = (0..states.len()).filter(move |&row| states.value[row] == name);
        rows.map(|row| (states.key.container, (states.start[row], states.end[row])))
    });
    by_container(&run.catalog, spans)
}

/// A thread with calls of the function has its own spans. Any other follows the first thread of its rank,
/// unless it alone runs the function.
fn of_function(run: &Run, name: NameId, sightings: &Sightings) -> (Bounds, Vec<Arc<Spans>>) {
    let (bounds, calls) = (bounds_of(run, name, sightings), Calls::of(run));
    let own_spans = |container: ContainerId| match bounds {
        Bounds::MpiCallsAndSamples | Bounds::Samples => Arc::new(sightings.spans(run, &calls, container)),
        _ => sightings.calls[container.index()].clone(),
    };
    let own: Vec<_> = Vec::from_iter(run.catalog.container_ids()).into_par_iter().map(own_spans).collect();
    let spans = leaders(run).into_iter().enumerate().map(|(index, leader)| {
        let follows = sightings.calls[index].is_empty() && !own[leader.index()].is_empty();
        own[if follows { leader.index() } else { index }].clone()
    });
    (bounds, spans.collect())
}

fn bounds_of(run: &Run, name: NameId, sightings: &Sightings) -> Bounds {
    if sightings.calls.iter().all(|spans| spans.is_empty()) {
        return Bounds::Samples;
    }
    // Where all time between MPI calls is mere computation, functions are known only from those calls' stacks.
    let computation = run.catalog.names.find(COMPUTATION.as_bytes());
    let is_from_stacks = |states: &States| {
        let has_callees =
            |row: usize| states.depth.get(row + 1).is_some_and(|&next| next > states.depth[row]);
        computation.is_some_and(|computation| states.value.contains(&computation))
            && !states.location.is_empty()
            && (0..states.len()).any(|row| states.value[row] == name && has_callees(row))
    };
    match run.tables.states.iter().any(is_from_stacks) {
        false => Bounds::Calls,
        true if run.tables.samples.is_empty() => Bounds::MpiCalls,
        true => Bounds::MpiCallsAndSamples,
    }
}

/// For each container, whether it has states or samples.
fn threads(run: &Run) -> Vec<bool> {
    let mut is_thread = vec![false; run.catalog.containers.len()];
    let with_states = run.tables.states.iter().map(|states| states.key.container);
    let with_samples = run.tables.samples.iter().map(|sample| sample.container);
    with_states.chain(with_samples).for_each(|container| is_thread[container.index()] = true);
    is_thread
}

/// For each container, the first thread of its rank.
fn leaders(run: &Run) -> Vec<ContainerId> {
    let (owners, is_thread) = (run.catalog.owners(), threads(run));
    let mut firsts = vec![None; owners.len()];
    for thread in run.catalog.preorder().into_iter().filter(|own| is_thread[own.index()]) {
        firsts[owners[thread.index()].index()].get_or_insert(thread);
    }
    owners.into_iter().map(|owner| firsts[owner.index()].unwrap_or(owner)).collect()
}

/// A container that only groups others, as the root does, is in the phase while any of them is.
fn give_groups_their_spans(run: &Run, spans: &mut [Arc<Spans>]) {
    let (children, is_thread) = (run.catalog.children(), threads(run));
    let mut below = spans.to_vec();
    for index in run.catalog.preorder().into_iter().rev().map(ContainerId::index) {
        if !children[index].is_empty() {
            let members = children[index].iter().map(|child| child.index()).chain([index]);
            below[index] = Arc::new(members.flat_map(|own| below[own].list()).copied().collect());
        }
        if !is_thread[index] || index == ContainerId::ROOT.index() {
            spans[index] = below[index].clone();
        }
    }
}
