//! What a format cannot hold of a run. Only what the run has is listed.

use crate::model::{Envelope, FieldColumn, Links, Run, Setup, Tables};

type Losses = Vec<&'static str>;

fn those_present<const N: usize>(all: [(&'static str, bool); N]) -> Losses {
    all.into_iter().filter(|&(_, is_present)| is_present).map(|(words, _)| words).collect()
}

fn has_fields_beside_states(Run { catalog, tables, .. }: &Run) -> bool {
    let links = tables.links.iter().map(|own| &own.fields);
    let events = tables.events.iter().map(|own| &own.fields);
    let variables = tables.variables.iter().map(|own| &own.fields);
    !links.chain(events).chain(variables).chain([&catalog.container_fields]).all(FieldColumn::is_empty)
}

fn has_fields(run: &Run) -> bool {
    has_fields_beside_states(run) || run.tables.states.iter().any(|own| !own.fields.is_empty())
}

/// The run need not have its rows.
pub(crate) fn lost_in_parquet(run: &Run) -> Losses {
    those_present([("whole records of anomalies", run.database.is_some())])
}

/// The run need not have its rows.
pub(crate) fn lost_in_csv(run: &Run) -> Losses {
    let has_remarks =
        run.recording.as_ref().is_some_and(|own| !own.unfollowed.is_empty() || !own.unfinished.is_empty());
    those_present([
        ("date", run.origin != 0),
        ("setup", run.catalog.setup != Setup::default()),
        ("problems", !run.problems().is_empty()),
        ("unfollowed and unfinished calls", has_remarks),
        ("whole records of anomalies and totals of functions", run.database.is_some()),
    ])
}

pub(crate) fn lost_in_paje(run: &Run) -> Losses {
    those_present([("user-defined fields", has_fields(run))])
}

pub(crate) fn lost_in_chrome(run: &Run) -> Losses {
    those_present([("user-defined fields, except those of states", has_fields_beside_states(run))])
}

pub(crate) fn lost_in_graphml(run: &Run) -> Losses {
    let Tables { states, events, variables, links, collectives, choices, polls, operations, .. } =
        &run.tables;
    let functions = run.functions();
    let envelopes = || links.iter().flat_map(|own| &own.envelopes);
    let has_wildcard = |own: &Envelope| own.wildcard.is_some();
    those_present([
        ("durations", !run.time_unit().is_logical()),
        (
            "states outside MPI",
            states.iter().flat_map(|own| &own.value).any(|&name| functions.get(name).is_none()),
        ),
        ("call sites", states.iter().any(|own| !own.location.is_empty())),
        ("sizes", links.iter().flat_map(Links::iter).any(|link| link.bytes.is_some())),
        ("tags", envelopes().next().is_some()),
        ("communicators", envelopes().next().is_some() || !collectives.is_empty()),
        ("wildcards", envelopes().any(has_wildcard)),
        ("polls and choices", !(polls.is_empty() && choices.is_empty())),
        ("operations that are no messages", !operations.is_empty()),
        ("samples", !run.tables.samples.is_empty()),
        ("usage and counters", !(run.tables.stretches.is_empty() && run.tables.counts.is_empty())),
        ("phases", !run.tables.phases.is_empty()),
        ("events", !events.is_empty()),
        ("variables", !variables.is_empty()),
        ("user-defined fields", has_fields(run)),
        ("problems", !run.problems().is_empty()),
    ])
}
