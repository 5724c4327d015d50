//! Chrome's trace events, as PyTorch, rocprof and DFTracer write them.

mod events;
mod flows;
mod tracks;

use std::path::PathBuf;

use foldhash::HashMap;
use memchr::memmem;
use rayon::prelude::*;
use serde_json::Value;

use self::events::Events;
use super::{Input, json};
use crate::error::{Error, Result};
use crate::model::{Catalog, ContainerId, Kind, Link, Links, NameId, Problems, Run, Tables};

const LONGEST_PREAMBLE: usize = 256 << 20;

pub(super) fn is_chrome(start: &[u8]) -> bool {
    [r#""traceEvents""#, r#""ph""#, r#""schemaVersion""#, r#""displayTimeUnit""#, r#""otherData""#]
        .iter()
        .any(|key| memmem::find(start, key.as_bytes()).is_some())
}

struct File<const FIELDS: bool> {
    name: String,
    events: Events<FIELDS>,
    rank: Option<u32>,
    /// What its times count from, in nanoseconds since 1970.
    base: i64,
    problems: Problems,
}

fn read_file<const FIELDS: bool>(mut input: Input) -> Result<File<FIELDS>> {
    let list = |text: &[u8]| {
        memmem::find(text, br#""traceEvents""#)
            .and_then(|key| Some(key + memchr::memchr(b'[', &text[key..])? + 1))
    };
    let (start, mut text) = (input.peek()?, Vec::new());
    let is_object = list(start).is_some() || memmem::find(start, br#""ph""#).is_none();
    while is_object && list(&text).is_none() {
        let more = text.len().max(4096);
        if (input.read_into(&mut text, more)? || text.len() > LONGEST_PREAMBLE) && list(&text).is_none() {
            return Err(Error::input(&input.name, "this JSON has no `traceEvents`"));
        }
    }
    let rest = text.split_off(list(&text).unwrap_or(0));
    let (mut events, mut problems) = (Events::default(), Problems::default());
    let trailer = json::read_records(&mut input, rest, &mut problems, |part| events.merge(part))?;
    flows::reunite(&mut events.threads);
    let around = |closing: &[u8]| {
        serde_json::from_slice::<Value>(
            &[text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text), closing, &trailer].concat(),
        )
    };
    let facts = around(b"],").or_else(|_| around(b"]")).or_else(|_| around(b"]}")).unwrap_or_default();
    let rank = facts["distributedInfo"]["rank"].as_u64().map(|rank| rank as u32);
    let base = &facts["baseTimeNanoseconds"];
    let base = base.as_i64().or(base.as_f64().map(|base| base as i64)).unwrap_or(0);
    Ok(File { name: input.name, events, rank, base: base.clamp(0, 1 << 61), problems })
}

pub(super) fn read(input: Input) -> Result<Run> {
    if input.keeps_fields {
        into_run(vec![read_file::<true>(input)?])
    } else {
        into_run(vec![read_file::<false>(input)?])
    }
}

/// Reads the files of the ranks of one run.
pub(super) fn read_all<const FIELDS: bool>(paths: &[PathBuf], problems: Problems) -> Result<Run> {
    let read = |path: &PathBuf| {
        read_file::<FIELDS>(Input::open(path)?)
            .map(|file| File { problems: file.problems.in_file(path), ..file })
    };
    let mut files: Vec<File<FIELDS>> = paths.par_iter().map(read).collect::<Result<_>>()?;
    if files.iter().any(|file| file.rank.is_none()) {
        files.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
        (0..).zip(&mut files).for_each(|(rank, file)| file.rank = Some(rank));
    }
    files.sort_by_key(|file| file.rank);
    files[0].problems.merge(problems);
    into_run(files)
}

fn into_run<const FIELDS: bool>(files: Vec<File<FIELDS>>) -> Result<Run> {
    let firsts = files.iter().filter_map(|file| {
        Some(file.base + file.events.threads.values().flatten().map(|row| row.time).min()?)
    });
    let Some(origin) = firsts.min() else {
        let cause = files[0]
            .problems
            .first(|_| true)
            .map_or(String::new(), |first| format!(" ({}: {})", first.place, first.cause));
        return Err(Error::input(&files[0].name, format_args!("it holds no usable trace event{cause}")));
    };
    let (mut catalog, mut tables, mut problems) =
        (Catalog::default(), Tables::default(), Problems::default());
    catalog.forget_span();
    let mut links = Links::new(catalog.track(ContainerId::ROOT, "Flow", Kind::Link));
    for File { events, rank, base, problems: found, .. } in files {
        problems.merge(found);
        let top = rank.map_or(ContainerId::ROOT, |rank| {
            catalog.add_typed_child(ContainerId::ROOT, "Rank", &format!("rank-{rank}"))
        });
        catalog[top].rank = rank;
        let (names, labels) = (catalog.names.absorb(&events.names), HashMap::from_iter(events.labels));
        let label = |key: (NameId, Option<NameId>), noun: &str| {
            let id = events.names.text(key.1.unwrap_or(key.0));
            labels.get(&key).map_or_else(
                || format!("{noun} {id}"),
                |label: &String| if label.contains(&*id) { label.clone() } else { format!("{label} {id}") },
            )
        };
        let (mut processes, mut work) = (HashMap::default(), Vec::new());
        for ((process, thread), rows) in events.threads {
            let own = *processes.entry(process).or_insert_with(|| {
                catalog.add_typed_child(top, "Process", &label((process, None), "process"))
            });
            let container = thread
                .map_or(own, |_| catalog.add_typed_child(own, "Thread", &label((process, thread), "thread")));
            catalog[container].thread = thread.and_then(|thread| events.names.text(thread).parse().ok());
            work.push((container, rows));
        }
        let field = catalog.names.intern(b"args");
        let context = tracks::Context {
            names: &names,
            arguments: &events.arguments,
            field,
            shift: base.wrapping_sub(origin),
        };
        let mut flows = Vec::new();
        for (container, mut built) in
            work.into_par_iter().map(|(container, rows)| (container, context.build(rows))).collect::<Vec<_>>()
        {
            flows.extend(std::mem::take(&mut built.flows).into_iter().map(|row| (row, container)));
            built.add_to(container, &mut catalog, &mut tables, &mut problems);
        }
        // Ids are apart per file, since each rank counts its own.
        for [(first, from), (last, to)] in flows::arrows(flows, &mut problems) {
            let (start, end) = (context.seconds(first.time), context.seconds(last.time));
            let link = Link { start, end, value: names[last.name.0 as usize], from, to, bytes: None };
            links.push(&link, links.len().to_string().as_bytes());
        }
    }
    catalog.settle_spans();
    tables.links.extend((links.len() > 0).then_some(links));
    tables.variables.iter_mut().for_each(|steps| steps.close(catalog[steps.key.container].end));
    Ok(Run {
        origin: if origin > 1 << 59 { origin } else { 0 },
        ..Run::new("chrome", catalog, tables, problems)
    })
}
