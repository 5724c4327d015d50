//! Makes one run of the files that have been read.

use foldhash::HashMap;
use rayon::prelude::*;

use super::events::{Events, Noted, ThreadKey};
use super::header::Facts;
use super::pytorch::{self, Deed};
use super::tracks::Context;
use super::{File, flows, timeless};
use crate::error::{Error, Result};
use crate::model::{Catalog, Container, ContainerId, Kind, Link, Links, Problems, Run, Tables, TimeUnit};
use crate::read::limits::LATEST_PLAIN_TIME;

pub(super) fn into_run<const FIELDS: bool>(mut files: Vec<File<FIELDS>>) -> Result<Run> {
    settle_events(&mut files);
    let firsts = files.iter().filter_map(|file| {
        Some(file.facts.base + file.events.threads.values().flatten().map(|row| row.time).min()?)
    });
    let origin = firsts.min().ok_or_else(|| lack_of_events(&files[0]))?;
    let mut assembly = Assembly::new(origin, files.iter().any(|file| file.facts.has_logical_time));
    files.into_iter().for_each(|file| assembly.add(file));
    Ok(assembly.finish())
}

/// Leaves only events that have a time, each in the process where its slice began.
fn settle_events<const FIELDS: bool>(files: &mut [File<FIELDS>]) {
    let rows = files
        .iter()
        .flat_map(|file| file.events.threads.values().flatten().map(|row| (row, file.facts.base)));
    let zeros_are_missing = timeless::zeros_are_missing(rows);
    files.par_iter_mut().for_each(|file| {
        if zeros_are_missing {
            timeless::remove_zeros(&mut file.events.threads, file.facts.base, &mut file.problems);
        }
        flows::reunite(&mut file.events.threads);
    });
}

fn lack_of_events<const FIELDS: bool>(file: &File<FIELDS>) -> Error {
    let cause = match file.problems.first(|_| true) {
        Some(first) => format!("the trace has no events that can be used ({}: {})", first.place, first.cause),
        None => "the trace has no events; check that the profiler was started and stopped".into(),
    };
    Error::input(&file.name, cause)
}

struct Assembly {
    /// The time of the first event, in nanoseconds.
    origin: i64,
    catalog: Catalog,
    tables: Tables,
    problems: Problems,
    links: Links,
    ranks: Vec<pytorch::Rank>,
}

impl Assembly {
    fn new(origin: i64, has_logical_time: bool) -> Self {
        let mut catalog = Catalog::default();
        catalog.forget_span();
        if has_logical_time {
            catalog.time_unit = TimeUnit::Logical;
        }
        let mut links = Links::new(catalog.track(ContainerId::ROOT, "Flow", Kind::Link));
        links.starts_state = true;
        let (tables, problems, ranks) = Default::default();
        Self { origin, catalog, tables, problems, links, ranks }
    }

    fn add<const FIELDS: bool>(&mut self, file: File<FIELDS>) {
        let Self { origin, catalog, tables, problems, links, ranks } = self;
        let File { events, facts: Facts { rank, base, world, host, .. }, problems: found, .. } = file;
        problems.merge(found);
        let top = rank.map_or(ContainerId::ROOT, |rank| add_rank(rank, host, catalog));
        let names = catalog.names.absorb(&events.names);
        let containers = add_threads(&events, top, catalog);
        let context = Context {
            names: &names,
            texts: &events.names,
            arguments: &events.arguments,
            field: catalog.names.intern(b"args"),
            shift: base.wrapping_sub(*origin),
            nanoseconds_per_unit: if catalog.time_unit.is_logical() { 1e3 } else { 1e9 },
        };

        if let Some(rank) = rank {
            let deed = |Noted { thread, start, end, note }| {
                let container = *containers.get(&thread)?;
                let Container { thread, host, .. } = catalog[container];
                Some(Deed {
                    note,
                    rank,
                    container,
                    thread,
                    host,
                    start: context.time(start),
                    end: context.time(end),
                })
            };
            let deeds = events.notes.into_iter().filter_map(deed).collect();
            ranks.push(pytorch::Rank { number: rank, world, deeds });
        }

        let threads = Vec::from_iter(events.threads).into_par_iter();
        let threads: Vec<_> = threads.map(|(key, rows)| (containers[&key], context.build(rows))).collect();
        let mut flow_ends = Vec::new();
        for (container, mut built) in threads {
            flow_ends.extend(std::mem::take(&mut built.flows).into_iter().map(|row| (row, container)));
            built.add_to(container, catalog, tables, problems);
        }
        // Ids are apart per file, since each rank counts its own.
        for [(first, from), (last, to)] in flows::arrows(flow_ends, problems) {
            let (start, end) = (context.time(first.time), context.time(last.time));
            let link = Link { start, end, value: names[last.name.0 as usize], from, to, bytes: None };
            links.push(&link, links.len().to_string().as_bytes());
        }
    }

    fn finish(self) -> Run {
        let Self { origin, mut catalog, mut tables, problems, links, ranks } = self;
        catalog.settle_spans();
        pytorch::add_communication(ranks, &mut catalog, &mut tables);
        tables.links.extend((links.len() > 0).then_some(links));
        tables.variables.iter_mut().for_each(|steps| steps.close(catalog[steps.key.container].end));
        let origin = if origin > LATEST_PLAIN_TIME { origin } else { 0 };
        Run { origin, ..Run::new("chrome", catalog, tables, problems) }
    }
}

fn add_rank(rank: u32, host: Option<String>, catalog: &mut Catalog) -> ContainerId {
    let container = catalog.add_typed_child(ContainerId::ROOT, "Rank", &format!("rank-{rank}"));
    catalog[container].rank = Some(rank);
    catalog[container].host = host.map(|name| catalog.names.intern(name.as_bytes()));
    container
}

/// Adds the processes and threads of a file below `top`.
fn add_threads<const FIELDS: bool>(
    events: &Events<FIELDS>,
    top: ContainerId,
    catalog: &mut Catalog,
) -> HashMap<ThreadKey, ContainerId> {
    let labels = HashMap::from_iter(events.labels.iter().cloned());
    let process_labels = HashMap::from_iter(events.process_labels.iter().cloned());
    let name_of = |key @ (process, thread): ThreadKey, noun: &str| {
        let id = events.names.text(thread.unwrap_or(process));
        match labels.get(&key) {
            Some(label) if label.contains(&*id) => label.clone(),
            Some(label) => format!("{label} {id}"),
            None => format!("{noun} {id}"),
        }
    };
    let (mut processes, mut containers) = (HashMap::default(), HashMap::default());
    for &key @ (process, thread) in events.threads.keys() {
        let own = *processes.entry(process).or_insert_with(|| {
            let own = catalog.add_typed_child(top, "Process", &name_of((process, None), "process"));
            let label = process_labels.get(&process).filter(|label| !label.is_empty());
            catalog[own].label = label.map(|label| catalog.names.intern(label.as_bytes()));
            own
        });
        let container =
            thread.map_or(own, |_| catalog.add_typed_child(own, "Thread", &name_of(key, "thread")));
        catalog[container].thread = thread.and_then(|thread| events.names.text(thread).parse().ok());
        containers.insert(key, container);
    }
    containers
}
