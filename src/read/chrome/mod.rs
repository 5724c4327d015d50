//! Chrome's trace events, as PyTorch, rocprof and DFTracer write them.

mod assembly;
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

use std::cmp::Ordering;
use std::path::PathBuf;

use foldhash::HashSet;
use rayon::prelude::*;

use self::assembly::into_run;
use self::events::Events;
use self::header::{Facts, header_length};
use super::format::{Claim, Format, Unsettled};
use super::input::Files;
use super::stored::{has_mark, note_lost_facts};
use super::{Input, json};
use crate::error::Result;
use crate::model::{Place, ProblemKind, Problems, Run};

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
        read(files).map(Unsettled::from)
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
fn read_all<const FIELDS: bool>(Files { paths, damaged, problems, .. }: Files) -> Result<Run> {
    let read = |path: &PathBuf| {
        read_file::<FIELDS>(Input::open(path)?)
            .map(|file| File { problems: file.problems.in_file(path), ..file })
    };
    let mut files: Vec<File<FIELDS>> = paths.par_iter().map(read).collect::<Result<_>>()?;
    number_ranks(&mut files, &damaged);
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

/// Sorts the files by rank and name. Those that name none get the free ranks, in the order of their names.
/// A damaged file uses up its rank, so that the later ones keep theirs.
fn number_ranks<const FIELDS: bool>(files: &mut [File<FIELDS>], damaged: &[PathBuf]) {
    let taken: HashSet<u32> = files.iter().filter_map(|file| file.facts.rank).collect();
    let free = (0..).filter(|rank| !taken.contains(rank));
    let rankless = files.iter_mut().filter(|file| file.facts.rank.is_none());
    let mut by_name = Vec::from_iter(rankless.map(|file| (file.name.clone(), Some(file))));
    by_name.extend(damaged.iter().map(|path| (Input::name_of(path), None)));
    by_name.sort_by(|(a, _), (b, _)| compare_names(a, b));
    for ((_, file), rank) in by_name.into_iter().zip(free) {
        let Some(file) = file else { continue };
        file.facts.rank = Some(rank);
        if !taken.is_empty() {
            let place = Place::File(file.name.clone(), None);
            file.problems.note(UNKNOWN_RANK, place, || "it names no rank, as other files do".into());
        }
    }
    files.sort_by(|a, b| a.facts.rank.cmp(&b.facts.rank).then_with(|| compare_names(&a.name, &b.name)));
}

/// `2.json` comes before `10.json`.
fn compare_names(a: &str, b: &str) -> Ordering {
    (a.len(), a).cmp(&(b.len(), b))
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
