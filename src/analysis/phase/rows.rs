//! The rows of a run that lie within a phase. They keep their times.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::sampled::Sightings;
use crate::analysis::cut::ends_of;
use crate::model::{
    Catalog, ContainerId, Count, FoundPhase, Links, Phase, Presence, Run, Sample, Span, Spans, States,
    Stretch, Tables, ThreadState, Variables, number_instances,
};
use crate::settle::Mpi;

/// What a stretch used cannot be divided. It stays if this share of it lies in one span, as where a mark
/// directly follows an MPI call.
const NEARLY_ALL: f64 = 0.95;

/// A message belongs to the phase in which it was sent.
pub(super) fn within(run: &Run, focus: &Presence, sightings: Option<&Sightings>) -> Tables {
    let all = &run.tables;
    let has = |container, time| begins_in(focus.of(container), time);
    let states = all.states.par_iter().map(|own| states(own, focus.of(own.key.container)));
    let variables = all.variables.iter().map(|own| variables(own, focus.of(own.key.container)));
    let events = all.events.iter().map(|own| {
        own.select(&Vec::from_iter((0..own.len()).filter(|&row| has(own.key.container, own.time[row]))))
    });
    let links = all.links.par_iter().map(|own| some_of(own, |row| has(own.from[row], own.start[row])));
    let samples = samples(&all.samples, focus, sightings);
    let marks = all.phases.iter().flat_map(|&mark| {
        focus.of(mark.container).clipped(mark.start, mark.end).map(move |(start, end)| Phase {
            start,
            end,
            ..mark
        })
    });
    Tables {
        states: states.filter(|own| own.len() > 0).collect(),
        variables: variables.filter(|own| own.len() > 0).collect(),
        events: events.filter(|own| own.len() > 0).collect(),
        links: links.filter(|own| own.len() > 0).collect(),
        loose_ends: kept(&all.loose_ends, |end| has(end.container, end.time)),
        collectives: kept(&all.collectives, |part| has(part.container, part.start)),
        choices: kept(&all.choices, |choice| has(choice.container, choice.time)),
        polls: kept(&all.polls, |poll| has(poll.container, poll.time)),
        operations: kept(&all.operations, |own| has(own.container, own.start)),
        counts: counts(all, focus, &samples),
        stretches: all.stretches.iter().filter_map(|own| stretch(own, focus)).collect(),
        samples,
        phases: marks.collect(),
        ..Tables::default()
    }
}

/// Each container lasts from its first span to its last. One that has none takes no time.
pub(super) fn catalog_within(catalog: &Catalog, focus: &Presence) -> Catalog {
    let mut catalog = catalog.clone();
    let (first, _) = focus.of(ContainerId::ROOT).extent().unwrap_or_default();
    let first = first.max(catalog[ContainerId::ROOT].start);
    for (container, spans) in catalog.containers.iter_mut().zip(&focus.0) {
        let (from, to) = spans.extent().unwrap_or((first, first));
        (container.start, container.end) = (container.start.clamp(from, to), container.end.clamp(from, to));
    }
    // A thread may run a function that its rank's first thread does not.
    for id in catalog.preorder().into_iter().rev().filter(|&id| !focus.of(id).is_empty()) {
        if let Some(parent) = catalog[id].parent {
            catalog.widen(parent, (catalog[id].start, catalog[id].end));
        }
    }
    catalog
}

/// Makes a run that is narrowed to a phase alone fit to be written: no row leads to a call that it lacks, and the
/// phase is marked in it.
pub(crate) fn stand_alone(run: &mut Run) {
    let (Some(focus), Some((_, whole))) = (run.focus.clone(), run.narrowed_from.clone()) else { return };
    let Some(phase) = &focus.phase else { return };
    let focus = &phase.spans;
    let has = |container, time| begins_in(focus.of(container), time);
    let ranks = Vec::from_iter(run.catalog.containers.iter().map(|own| own.rank));
    run.tables.links.clear();
    for links in &whole.tables.links {
        let is_sent = |row: usize| has(links.from[row], links.start[row]);
        let is_received = |row: usize| ends_in(focus.of(links.to[row]), links.end[row]);
        let crossing = (0..links.len()).filter(|&row| is_sent(row) != is_received(row));
        let ends =
            crossing.filter_map(|row| Some(ends_of(links, row, &ranks)?[usize::from(is_received(row))]));
        run.tables.operations.extend(ends);
        let inner = some_of(links, |row| is_sent(row) && is_received(row));
        run.tables.links.extend((inner.len() > 0).then_some(inner));
    }
    // The copy could not infer collectives, since its ranks may begin at different calls.
    let parts = Mpi::of(&whole).ties.members.iter().map(|member| member.part);
    run.tables.collectives = parts.filter(|part| has(part.container, part.start)).collect();
    number_instances(&mut run.tables.collectives);
    mark(run, phase);
    run.settled = Default::default();
}

fn mark(run: &mut Run, phase: &FoundPhase) {
    let name = run.catalog.names.intern(phase.name.as_bytes());
    if run.tables.phases.iter().any(|mark| mark.name == name) {
        return;
    }
    let mut threads = Vec::from_iter(run.tables.states.iter().map(|states| states.key.container));
    threads.dedup();
    for container in threads {
        let spans = phase.spans.of(container).list().iter();
        run.tables.phases.extend(spans.map(|&(start, end)| Phase { start, end, container, name }));
    }
    run.tables.phases.sort_by(|a, b| a.container.cmp(&b.container).then(a.start.total_cmp(&b.start)));
}

/// What begins just as a span ends belongs to the call after it.
fn begins_in(spans: &Spans, time: f64) -> bool {
    spans.around(time).is_some_and(|(start, end)| time < end || start == end)
}

fn ends_in(spans: &Spans, time: f64) -> bool {
    spans.around(time).is_some_and(|(start, end)| time > start || start == end)
}

fn kept<T: Clone>(rows: &[T], is_kept: impl Fn(&T) -> bool) -> Vec<T> {
    rows.iter().filter(|row| is_kept(row)).cloned().collect()
}

/// A sample belongs to the phase of its instant, since it shows that. But one of idling may sum up many phases.
fn samples(all: &[Sample], focus: &Presence, sightings: Option<&Sightings>) -> Vec<Sample> {
    let mut within = Vec::new();
    for &sample in all {
        let spans = focus.of(sample.container);
        if sample.state == ThreadState::Idle && !sightings.is_some_and(|own| own.shows(sample.stack)) {
            let parts = spans.clipped(sample.time - sample.weight, sample.time);
            within.extend(parts.filter_map(|(from, to)| sample.within(from, to)));
        } else if sightings.map_or_else(|| ends_in(spans, sample.time), |own| own.holds(&sample, spans)) {
            within.push(sample);
        }
    }
    within
}

fn some_of(links: &Links, is_kept: impl Fn(usize) -> bool) -> Links {
    let mut some = links.blank();
    some.copy(links, (0..links.len()).filter(|&row| is_kept(row)));
    some
}

/// A state that reaches into several spans has a piece in each.
fn states(all: &States, spans: &Spans) -> States {
    let (mut rows, mut times) = (Vec::new(), Vec::new());
    // The last row that was passed and those around it, and how many of these have a piece in this span.
    let (mut open, mut next) = (Vec::new(), 0);
    for &(from, to) in spans.list() {
        let mut add = |row: usize| {
            rows.push(row);
            times.push((all.start[row].max(from), all.end[row].min(to)));
        };
        let mut with_piece = open.iter().take_while(|&&row| all.end[row] > from).map(|&row| add(row)).count();
        while next < all.len() && (all.start[next] < to || all.end[next] <= to) {
            let depth = all.depth[next] as usize;
            open.truncate(depth);
            open.push(next);
            with_piece = with_piece.min(depth);
            if with_piece == depth && (all.end[next] > from || all.start[next] >= from) {
                add(next);
                with_piece += 1;
            }
            next += 1;
        }
    }
    let (start, end) = times.into_iter().unzip();
    States { start, end, seam: Default::default(), ..all.select(&rows) }
}

fn variables(all: &Variables, spans: &Spans) -> Variables {
    let pieces = (0..all.len()).flat_map(|row| {
        let (start, end) = (all.start[row], all.end[row]);
        let instant = (start == end && spans.meet(start, end)).then_some((start, end));
        spans.clipped(start, end).chain(instant).map(move |piece| (row, piece))
    });
    let (rows, times): (Vec<_>, Vec<Span>) = pieces.unzip();
    let (start, end) = times.into_iter().unzip();
    Variables { start, end, ..all.select(&rows) }
}

fn stretch(whole: &Stretch, focus: &Presence) -> Option<Stretch> {
    let (from, to) = focus.of(whole.container).around(whole.start.midpoint(whole.end))?;
    let (start, end) = (whole.start.max(from), whole.end.min(to));
    (end - start >= NEARLY_ALL * (whole.end - whole.start)).then_some(Stretch { start, end, ..*whole })
}

/// Each stays with its sample or its stretch. One that has neither belongs to the time before its instant.
fn counts(all: &Tables, focus: &Presence, samples: &[Sample]) -> Vec<Count> {
    if all.counts.is_empty() {
        return Vec::new();
    }
    let sampled = HashSet::from_iter(samples.iter().map(|own| (own.container, own.time.to_bits())));
    let new_end =
        |own: &Stretch| ((own.container, own.end.to_bits()), stretch(own, focus).map(|kept| kept.end));
    let new_ends = HashMap::from_iter(all.stretches.iter().map(new_end));
    let moved = |&count: &Count| {
        let key = (count.container, count.time.to_bits());
        match (count.stack, new_ends.get(&key)) {
            (Some(_), _) => sampled.contains(&key).then_some(count),
            (None, Some(&end)) => Some(Count { time: end?, ..count }),
            (None, None) => ends_in(focus.of(count.container), count.time).then_some(count),
        }
    };
    all.counts.iter().filter_map(moved).collect()
}
