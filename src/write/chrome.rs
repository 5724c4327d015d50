//! Chrome JSON, for Perfetto. Each track of states is a thread, so no slices overlap.

use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::{Value, json};

use crate::model::{ContainerId, ContainerPaths, Run, TimeUnit};

pub(crate) fn write_chrome(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let (catalog, tables, owners, paths) =
        (&run.catalog, &run.tables, run.catalog.owners(), ContainerPaths::new(&run.catalog));
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"baseTimeNanoseconds\":{},\"traceEvents\":[", run.origin)?;
    let mut separator = "";
    let mut put = |container: ContainerId, thread: usize, mut event: Value| {
        (event["pid"], event["tid"]) = ((owners[container.index()].0 + 1).into(), thread.into());
        write!(out, "{}\n{event}", std::mem::replace(&mut separator, ","))
    };
    let nanoseconds_per_unit = match run.time_unit() {
        TimeUnit::Logical => 1e3,
        unit => unit.size_in(TimeUnit::Nanoseconds),
    };
    // Durations come from rounded ends, so that what was nested stays so.
    let nanoseconds = |time: f64| (time * nanoseconds_per_unit).round();
    let (name, microseconds) = (|name| catalog.names.text(name), |time: f64| nanoseconds(time) / 1e3);
    let mut threads: HashMap<ContainerId, usize> = HashMap::default();
    (1..)
        .zip(&tables.states)
        .for_each(|(thread, states)| _ = threads.entry(states.key.container).or_insert(thread));
    let thread_of = |container: ContainerId| {
        threads.get(&container).copied().unwrap_or(tables.states.len() + 1 + container.index())
    };
    for id in catalog.container_ids().filter(|&id| owners[id.index()] == id) {
        put(id, 0, json!({"ph": "M", "name": "process_name", "args": {"name": paths.of(id)}}))?;
    }
    for (thread, states) in (1..).zip(&tables.states) {
        let (container, kind) = (states.key.container, name(catalog[states.key.type_id].name));
        put(
            container,
            thread,
            json!({"ph": "M", "name": "thread_name", "args": {"name": format!("{}: {kind}", name(catalog[container].name))}}),
        )?;
        for row in 0..states.len() {
            let duration = (nanoseconds(states.end[row]) - nanoseconds(states.start[row])) / 1e3;
            let mut slice = json!({"ph": "X", "name": name(states.value[row]), "cat": kind, "ts": microseconds(states.start[row]), "dur": duration});
            states.fields.of(row).for_each(|(field, value)| {
                slice["args"][&*name(field)] = String::from_utf8_lossy(value).into()
            });
            put(container, thread, slice)?;
        }
    }
    for (events, (&time, &value)) in tables
        .events
        .iter()
        .flat_map(|events| events.time.iter().zip(&events.value).map(move |event| (events, event)))
    {
        put(
            events.key.container,
            thread_of(events.key.container),
            json!({"ph": "i", "s": "t", "name": name(value), "ts": microseconds(time)}),
        )?;
    }
    for steps in &tables.variables {
        let title = format!("{}: {}", paths.of(steps.key.container), name(catalog[steps.key.type_id].name));
        for (&time, value) in steps.start.iter().zip(&steps.value) {
            put(
                steps.key.container,
                0,
                json!({"ph": "C", "name": title, "ts": microseconds(time), "args": {"value": value}}),
            )?;
        }
    }
    for (id, link) in tables.links.iter().flat_map(|links| links.iter()).enumerate() {
        for (phase, container, time) in [("s", link.from, link.start), ("f", link.to, link.end)] {
            put(
                container,
                thread_of(container),
                json!({"ph": phase, "bp": "e", "cat": "message", "name": name(link.value), "id": id, "ts": microseconds(time)}),
            )?;
        }
    }
    writeln!(out, "\n]}}")
}
