//! A run from a table of enter and leave events, as Python hands it over.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt32Type};
use rayon::prelude::*;

use super::limits::LATEST_PLAIN_TIME;
use super::nesting::{BAD_NESTING, NEVER_LEFT, Nesting};
use super::whole::settled;
use crate::model::{Catalog, ContainerId, Kind, NameId, Place, Problems, Run, States, Tables};

struct Event {
    nanoseconds: i64,
    enters: bool,
    name: NameId,
}

/// The columns are nanoseconds, whether the event enters, name, rank and thread, all without nulls.
pub(crate) fn read_events(batches: &[RecordBatch]) -> Run {
    let (mut catalog, mut threads) = (Catalog::default(), BTreeMap::<_, Vec<Event>>::new());
    for batch in batches {
        let times = batch.column(0).as_primitive::<Int64Type>();
        let enters = batch.column(1).as_boolean();
        let names = batch.column(2).as_string::<i64>();
        let [ranks, numbers] = [3, 4].map(|at| batch.column(at).as_primitive::<UInt32Type>());
        for row in 0..batch.num_rows() {
            let name = catalog.names.intern(names.value(row).as_bytes());
            let event = Event { nanoseconds: times.value(row), enters: enters.value(row), name };
            threads.entry((ranks.value(row), numbers.value(row))).or_default().push(event);
        }
    }
    // Times since 1970 would lose their nanoseconds in a float.
    let first = threads.values().flatten().map(|event| event.nanoseconds).min();
    let origin = first.filter(|&first| first > LATEST_PLAIN_TIME).unwrap_or(0);
    let nested: Vec<_> =
        threads.into_par_iter().map(|(key, events)| (key, nest(events, origin, key.0))).collect();
    let (mut tables, mut problems, mut ranks) = (Tables::default(), Problems::default(), BTreeMap::new());
    catalog.forget_span();
    for ((rank, thread), (states, found)) in nested {
        let parent = *ranks
            .entry(rank)
            .or_insert_with(|| catalog.add_typed_child(ContainerId::ROOT, "Rank", &format!("rank-{rank}")));
        catalog[parent].rank = Some(rank);
        let container = catalog.add_typed_child(parent, "Thread", &format!("thread-{thread}"));
        catalog[container].thread = Some(thread);
        let key = catalog.track(container, "Call", Kind::State);
        tables.states.extend((states.len() > 0).then_some(States { key, ..states }));
        problems.merge(found);
    }
    catalog.fit_to(&tables.states);
    catalog.settle_spans();
    settled(Run { origin, ..Run::new("events", catalog, tables, problems) }.into())
}

fn nest(mut events: Vec<Event>, origin: i64, rank: u32) -> (States, Problems) {
    events.sort_by_key(|event| event.nanoseconds);
    let (mut nesting, mut problems, mut time) = (Nesting::default(), Problems::default(), 0.0);
    for Event { nanoseconds, enters, name } in events {
        time = (nanoseconds - origin) as f64 / 1e9;
        if enters {
            nesting.enter(time, name);
        } else if !nesting.leave(time, name) {
            problems.note(BAD_NESTING, Place::Rank(rank), || {
                format!("at time {time}, a call is left that is not the innermost")
            });
        }
    }
    for _ in 0..nesting.depth() {
        problems.note(NEVER_LEFT, Place::Rank(rank), || "a call is entered and never left".into());
    }
    (nesting.finish(time), problems)
}
