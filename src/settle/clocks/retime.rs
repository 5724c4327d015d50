//! Changes every time of a run.

use rayon::prelude::*;

use crate::model::{ContainerId, Links, Run, Tables, TimeUnit};

/// `corrected` must keep the order of each container's times.
pub(super) fn retime(run: &mut Run, corrected: impl Fn(ContainerId, f64) -> f64 + Sync) {
    retime_rows(&mut run.tables, &corrected);
    for id in run.catalog.container_ids() {
        let own = &mut run.catalog[id];
        (own.start, own.end) = (corrected(id, own.start), corrected(id, own.end));
    }
    run.settled = Default::default();
}

pub(super) fn retime_rows(tables: &mut Tables, corrected: &(impl Fn(ContainerId, f64) -> f64 + Sync)) {
    let correct = |container: ContainerId, times: &mut dyn Iterator<Item = &mut f64>| {
        times.filter(|time| !time.is_nan()).for_each(|time| *time = corrected(container, *time));
    };
    let one = |container, time: &mut f64| correct(container, &mut std::iter::once(time));
    tables.states.par_iter_mut().for_each(|own| {
        correct(own.key.container, &mut own.start.iter_mut().chain(&mut own.end));
    });
    tables.variables.par_iter_mut().for_each(|own| {
        correct(own.key.container, &mut own.start.iter_mut().chain(&mut own.end));
    });
    tables.events.par_iter_mut().for_each(|own| correct(own.key.container, &mut own.time.iter_mut()));
    tables.links.par_iter_mut().for_each(|links| retime_links(links, one));
    for part in &mut tables.collectives {
        one(part.container, &mut part.start);
        one(part.finisher, &mut part.end);
    }
    for operation in tables.operations.iter_mut().chain(tables.raw_operations.iter_mut().flatten()) {
        one(operation.container, &mut operation.start);
        one(operation.container, &mut operation.chosen);
        one(operation.finisher, &mut operation.end);
    }
    for poll in &mut tables.polls {
        one(poll.container, &mut poll.time);
        one(poll.container, &mut poll.since);
    }
    tables.choices.iter_mut().for_each(|choice| one(choice.container, &mut choice.time));
    tables.samples.par_iter_mut().for_each(|sample| one(sample.container, &mut sample.time));
    tables.counts.par_iter_mut().for_each(|count| one(count.container, &mut count.time));
    tables.stretches.par_iter_mut().for_each(|own| {
        correct(own.container, &mut [&mut own.start, &mut own.end].into_iter());
    });
    for phase in &mut tables.phases {
        correct(phase.container, &mut [&mut phase.start, &mut phase.end].into_iter());
    }
    tables.roots.iter_mut().for_each(|(container, time)| one(*container, time));
    tables.loose_ends.iter_mut().for_each(|end| one(end.container, &mut end.time));
}

fn retime_links(links: &mut Links, one: impl Fn(ContainerId, &mut f64)) {
    for row in 0..links.len() {
        let origin = links.envelopes.get(row).filter(|own| own.is_one_sided).map(|own| own.poster);
        one(origin.unwrap_or(links.from[row]), &mut links.start[row]);
        one(origin.unwrap_or(links.to[row]), &mut links.end[row]);
    }
    for envelope in &mut links.envelopes {
        one(envelope.poster, &mut envelope.posted);
        one(envelope.poster, &mut envelope.chosen);
        one(envelope.finisher, &mut envelope.send_done);
    }
}

/// Fits the containers above the ranks to those again, and lets the run begin at `start` as before. Returns by
/// how much that moves all times.
pub(super) fn fit_spans(run: &mut Run, start: f64) -> f64 {
    let catalog = &mut run.catalog;
    let mut is_only_a_parent = vec![false; catalog.containers.len()];
    for parent in catalog.containers.iter().filter_map(|own| own.parent) {
        is_only_a_parent[parent.index()] = catalog[parent].rank.is_none();
    }
    run.tables.states.iter().for_each(|own| is_only_a_parent[own.key.container.index()] = false);
    for id in catalog.container_ids().filter(|id| is_only_a_parent[id.index()]) {
        (catalog[id].start, catalog[id].end) = (f64::INFINITY, f64::NEG_INFINITY);
    }
    catalog.settle_spans();
    let shift = start - run.span().0;
    retime(run, |_, time| time + shift);
    if run.origin != 0 {
        run.origin =
            run.origin.saturating_sub((shift * run.time_unit().size_in(TimeUnit::Nanoseconds)) as i64);
    }
    shift
}
