//! Chrome's trace events, as PyTorch, rocprof and DFTracer write them.

mod copy;
mod event;
mod events;
mod flows;
mod header;
mod lanes;
mod pairs;
mod pytorch;
mod timeless;
mod tracks;

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::events::{Events, Noted};
use self::header::{Facts, header_length};
use self::pytorch::Deed;
use super::format::{Claim, Format, Unsettled};
use super::input::Files;
use super::stored::{has_mark, note_lost_facts};
use super::{Input, json};
use crate::error::{Error, Result};
use crate::model::{
    Catalog, Container, ContainerId, Kind, Link, Links, NameId, Place, ProblemKind, Problems, Run, Tables,
    TimeUnit,
};

const EMPTY_FILE: &ProblemKind = &ProblemKind { name: "empty-file", action: "kept its rank, without events" };
const UNKNOWN_RANK: &ProblemKind =
    &ProblemKind { name: "unknown-rank", action: "gave it the lowest free rank" };

pub(super) struct Chrome;

impl Format for Chrome {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        Ok(if !json::has_opening(input.peek()?) {
            Claim::No
        } else if header_length(input)?.is_some() {
            Claim::Surely
        } else if json::is_empty(input.peek()?) {
            // That is what a killed profiler leaves.
            Claim::Perhaps
        } else {
            Claim::No
        })
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        read(input).map(Unsettled::from)
    }

    fn read_folder(&self, files: Files) -> Result<Unsettled> {
        if let [only] = &files.paths[..]
            && let mut input = Input::open(only)?
            && has_mark(input.peek()?)
        {
            let mut run = read_copy(input)?;
            run.problems.merge(files.problems);
            return Ok(run.into());
        }
        let read = if files.keeps_fields { read_all::<true> } else { read_all::<false> };
        read(&files.paths, files.problems).map(Unsettled::from)
    }
}

struct File<const FIELDS: bool> {
    name: String,
    events: Events<FIELDS>,
    facts: Facts,
    problems: Problems,
}

fn read_file<const FIELDS: bool>(mut input: Input) -> Result<File<FIELDS>> {
    let length = header_length(&mut input)?.unwrap_or(0);
    let mut header = Vec::new();
    input.read_into(&mut header, length)?;
    let mut events = Events::default();
    let mut problems = Problems::default();
    let trailer = json::read_records(&mut input, &mut problems, |part| events.merge(part))?;
    let facts = Facts::read(&header, &trailer, &mut problems);
    Ok(File { name: input.name, events, facts, problems })
}

fn read_copy(input: Input) -> Result<Run> {
    let mut file = read_file(input)?;
    copy::restore(&file).or_else(|misfit| {
        note_lost_facts(misfit, &mut file.problems);
        into_run(vec![file])
    })
}

fn read(mut input: Input) -> Result<Run> {
    if has_mark(input.peek()?) {
        read_copy(input)
    } else if input.keeps_fields {
        into_run(vec![read_file::<true>(input)?])
    } else {
        into_run(vec![read_file::<false>(input)?])
    }
}

/// Reads the files of the ranks of one run.
fn read_all<const FIELDS: bool>(paths: &[PathBuf], problems: Problems) -> Result<Run> {
    let read = |path: &PathBuf| {
        read_file::<FIELDS>(Input::open(path)?)
            .map(|file| File { problems: file.problems.in_file(path), ..file })
    };
    let mut files: Vec<File<FIELDS>> = paths.par_iter().map(read).collect::<Result<_>>()?;
    number_ranks(&mut files);
    // The ranks of one run have the same base.
    let base = files.iter().map(|file| file.facts.base).max().unwrap_or(0);
    files.iter_mut().filter(|file| file.facts.has_lost_base).for_each(|file| file.facts.base = base);
    join_cycles(&mut files);
    if files.iter().any(|file| !file.events.threads.is_empty()) {
        for file in files.iter_mut().filter(|file| file.events.threads.is_empty()) {
            file.problems
                .note(EMPTY_FILE, Place::File(file.name.clone(), None), || "it has no events".into());
        }
    }
    files[0].problems.merge(problems);
    into_run(files)
}

/// Sorts the files by rank. Those that name none get the free ranks, in the order of their names.
fn number_ranks<const FIELDS: bool>(files: &mut [File<FIELDS>]) {
    let taken: HashSet<u32> = files.iter().filter_map(|file| file.facts.rank).collect();
    let free = (0..).filter(|rank| !taken.contains(rank));
    files.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    for (file, rank) in files.iter_mut().filter(|file| file.facts.rank.is_none()).zip(free) {
        file.facts.rank = Some(rank);
        if !taken.is_empty() {
            let place = Place::File(file.name.clone(), None);
            file.problems.note(UNKNOWN_RANK, place, || "it names no rank, as other files do".into());
        }
    }
    files.sort_by_key(|file| file.facts.rank);
}

/// A profiler with a schedule writes a file for each cycle. The files are in order of rank.
fn join_cycles<const FIELDS: bool>(files: &mut Vec<File<FIELDS>>) {
    files.dedup_by(|later, first| {
        let is_same = later.facts.rank == first.facts.rank;
        if is_same {
            later.events.delay(later.facts.base - first.facts.base);
            first.events.merge(std::mem::take(&mut later.events));
            first.problems.merge(std::mem::take(&mut later.problems));
        }
        is_same
    });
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

fn into_run<const FIELDS: bool>(mut files: Vec<File<FIELDS>>) -> Result<Run> {
    settle_events(&mut files);
    let firsts = files.iter().filter_map(|file| {
        Some(file.facts.base + file.events.threads.values().flatten().map(|row| row.time).min()?)
    });
    let Some(origin) = firsts.min() else {
        let cause = match files[0].problems.first(|_| true) {
            Some(first) => {
                format!("the trace has no events that can be used ({}: {})", first.place, first.cause)
            }
            None => "the trace has no events; check that the profiler was started and stopped".into(),
        };
        return Err(Error::input(&files[0].name, cause));
    };
    let (mut catalog, mut tables, mut problems) =
        (Catalog::default(), Tables::default(), Problems::default());
    catalog.forget_span();
    if files.iter().any(|file| file.facts.has_logical_time) {
        catalog.time_unit = TimeUnit::Logical;
    }
    let mut links = Links::new(catalog.track(ContainerId::ROOT, "Flow", Kind::Link));
    links.starts_state = true;
    let mut ranks = Vec::new();
    for File { events, facts: Facts { rank, base, world, host, .. }, problems: found, .. } in files {
        problems.merge(found);
        let top = rank.map_or(ContainerId::ROOT, |rank| {
            catalog.add_typed_child(ContainerId::ROOT, "Rank", &format!("rank-{rank}"))
        });
        catalog[top].rank = rank;
        catalog[top].host = host.filter(|_| rank.is_some()).map(|name| catalog.names.intern(name.as_bytes()));
        let (names, labels) = (catalog.names.absorb(&events.names), HashMap::from_iter(events.labels));
        let label = |key: (NameId, Option<NameId>), noun: &str| {
            let id = events.names.text(key.1.unwrap_or(key.0));
            labels.get(&key).map_or_else(
                || format!("{noun} {id}"),
                |label: &String| if label.contains(&*id) { label.clone() } else { format!("{label} {id}") },
            )
        };
        let process_labels = HashMap::from_iter(events.process_labels);
        let (mut processes, mut work) = (HashMap::default(), Vec::new());
        let mut containers = HashMap::default();
        for ((process, thread), rows) in events.threads {
            let own = *processes.entry(process).or_insert_with(|| {
                let own = catalog.add_typed_child(top, "Process", &label((process, None), "process"));
                let label = process_labels.get(&process).filter(|label| !label.is_empty());
                catalog[own].label = label.map(|label| catalog.names.intern(label.as_bytes()));
                own
            });
            let container = thread
                .map_or(own, |_| catalog.add_typed_child(own, "Thread", &label((process, thread), "thread")));
            catalog[container].thread = thread.and_then(|thread| events.names.text(thread).parse().ok());
            containers.insert((process, thread), container);
            work.push((container, rows));
        }
        let field = catalog.names.intern(b"args");
        let context = tracks::Context {
            names: &names,
            texts: &events.names,
            arguments: &events.arguments,
            field,
            shift: base.wrapping_sub(origin),
            nanoseconds_per_unit: if catalog.time_unit.is_logical() { 1e3 } else { 1e9 },
        };
        let deed = |Noted { thread, start, end, note }| {
            let container = *containers.get(&thread)?;
            let Container { thread, host, .. } = catalog[container];
            Some(Deed {
                note,
                rank: rank?,
                container,
                thread,
                host,
                start: context.time(start),
                end: context.time(end),
            })
        };
        let deeds = events.notes.into_iter().filter_map(deed).collect();
        ranks.extend(rank.map(|number| pytorch::Rank { number, world, deeds }));
        let mut flows = Vec::new();
        for (container, mut built) in
            work.into_par_iter().map(|(container, rows)| (container, context.build(rows))).collect::<Vec<_>>()
        {
            flows.extend(std::mem::take(&mut built.flows).into_iter().map(|row| (row, container)));
            built.add_to(container, &mut catalog, &mut tables, &mut problems);
        }
        // Ids are apart per file, since each rank counts its own.
        for [(first, from), (last, to)] in flows::arrows(flows, &mut problems) {
            let (start, end) = (context.time(first.time), context.time(last.time));
            let link = Link { start, end, value: names[last.name.0 as usize], from, to, bytes: None };
            links.push(&link, links.len().to_string().as_bytes());
        }
    }
    catalog.settle_spans();
    pytorch::add_communication(ranks, &mut catalog, &mut tables);
    tables.links.extend((links.len() > 0).then_some(links));
    tables.variables.iter_mut().for_each(|steps| steps.close(catalog[steps.key.container].end));
    Ok(Run {
        origin: if origin > 1 << 59 { origin } else { 0 },
        ..Run::new("chrome", catalog, tables, problems)
    })
}
