//! Which files make a run. Any one of them stands for all.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::adios;
use super::player::ThreadId;
use crate::error::{Error, Result};
use crate::folders::{entries, folder_of};
use crate::read::input::{Input, unpacked_name};

pub(super) const NO_TRACE: &str =
    "there are TAU's definitions (.edf), but no trace (.trc) for them; put the two into one folder";
/// What `tau_merge` calls the definitions, whatever the name of the trace.
const MERGED_DEFINITIONS: &str = "tau.edf";
/// Each folder of BP4 or BP5 has this file.
const ADIOS_INDEX: &str = "md.idx";

/// Neither list is empty.
pub(super) enum Source {
    Traces(Vec<Trace>),
    /// Files of BP3, or folders of BP4 and BP5.
    Adios(Vec<PathBuf>),
}

pub(super) struct Trace {
    pub path: PathBuf,
    /// Where they are, or else should be.
    pub definitions: PathBuf,
    /// None for a merged trace.
    pub thread: Option<ThreadId>,
}

impl Source {
    pub fn of(path: &Path) -> Result<Self> {
        if let Some(output) = adios_output(path) {
            if path.is_file() && Input::open(path).is_ok_and(|input| input.compressed) {
                let cause =
                    "this is TAU's ADIOS2 output, which its library cannot read compressed; unpack it first";
                return Err(Error::input(path.display(), cause));
            }
            return Ok(Self::Adios(family(&output)));
        }
        let traces = if path.is_dir() { thread_traces(path) } else { traces_with(path) };
        if traces.is_empty() { Err(Error::input(path.display(), NO_TRACE)) } else { Ok(Self::Traces(traces)) }
    }
}

/// The thread of `tautrace.NODE.CONTEXT.THREAD.trc`.
pub(super) fn thread_in_name(path: &Path) -> Option<ThreadId> {
    let numbers = unpacked_name(path)?.strip_prefix("tautrace.")?.strip_suffix(".trc")?.split('.');
    let numbers: Vec<u32> = numbers.map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let [rank, _context, thread] = numbers[..] else { return None };
    Some(ThreadId { rank, thread })
}

/// The rank of `events.NODE.edf`.
fn rank_in_name(path: &Path) -> Option<u32> {
    unpacked_name(path)?.strip_prefix("events.")?.strip_suffix(".edf")?.parse().ok()
}

fn has_ending(path: &Path, ending: &str) -> bool {
    unpacked_name(path).is_some_and(|name| name.ends_with(ending))
}

fn thread_traces(folder: &Path) -> Vec<Trace> {
    let files = Vec::from_iter(entries(folder));
    let of_ranks = BTreeMap::from_iter(files.iter().filter_map(|path| Some((rank_in_name(path)?, path))));
    let trace = |path: &PathBuf| {
        let thread = thread_in_name(path)?;
        let usual = || folder.join(format!("events.{}.edf", thread.rank));
        let definitions = of_ranks.get(&thread.rank).map_or_else(usual, |&found| found.clone());
        Some(Trace { path: path.clone(), definitions, thread: Some(thread) })
    };
    let mut traces = Vec::from_iter(files.iter().filter_map(trace));
    traces.sort_by_key(|trace| trace.thread);
    traces
}

fn merged_trace(path: &Path) -> Trace {
    let name = unpacked_name(path).unwrap_or_default();
    let own = format!("{}.edf", name.strip_suffix(".trc").unwrap_or(name));
    let find = |name: &str| entries(folder_of(path)).find(|other| unpacked_name(other) == Some(name));
    let found = find(&own).or_else(|| find(MERGED_DEFINITIONS));
    let definitions = found.unwrap_or_else(|| path.with_file_name(MERGED_DEFINITIONS));
    Trace { path: path.into(), definitions, thread: None }
}

/// The traces of the run that a trace or a file of definitions is part of.
fn traces_with(file: &Path) -> Vec<Trace> {
    if thread_in_name(file).is_some() || rank_in_name(file).is_some() {
        return thread_traces(folder_of(file));
    }
    if !has_ending(file, ".edf") {
        return vec![merged_trace(file)];
    }
    let merged =
        entries(folder_of(file)).filter(|path| has_ending(path, ".trc") && thread_in_name(path).is_none());
    let users = merged.map(|path| merged_trace(&path));
    Vec::from_iter(users.filter(|trace| trace.definitions.file_name() == file.file_name()).take(1))
}

/// What the ADIOS2 library opens, if a path is that or a file in it.
fn adios_output(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return path.join(ADIOS_INDEX).is_file().then(|| path.into());
    }
    adios::has_mark(Input::open(path).ok()?.peek().ok()?)
        .then(|| adios_output(folder_of(path)).unwrap_or(path.into()))
}

/// The program and the rank of `PROGRAM-RANK.bp`.
fn program_and_rank(output: &Path) -> Option<(&str, u32)> {
    let (program, rank) = output.file_name()?.to_str()?.strip_suffix(".bp")?.rsplit_once('-')?;
    Some((program, rank.parse().ok()?))
}

/// The outputs of all ranks of a program, in order.
fn family(output: &Path) -> Vec<PathBuf> {
    let Some((program, _)) = program_and_rank(output) else { return vec![output.into()] };
    let rank = |path: &Path| program_and_rank(path).filter(|own| own.0 == program).map(|own| own.1);
    let mut outputs = Vec::from_iter(entries(folder_of(output)).filter(|path| rank(path).is_some()));
    outputs.sort_by_key(|path| rank(path));
    if outputs.is_empty() { vec![output.into()] } else { outputs }
}

/// Where the data of a file of BP3 is.
fn data_folder(output: &Path) -> PathBuf {
    output.with_added_extension("dir")
}

pub(super) fn companions(path: &Path) -> Vec<PathBuf> {
    let output = [path, folder_of(path)].into_iter().find(|own| has_ending(own, ".bp"));
    let all = match output {
        Some(output) => Vec::from_iter(family(output).into_iter().flat_map(|own| [data_folder(&own), own])),
        None if has_ending(path, ".trc") || has_ending(path, ".edf") => {
            Vec::from_iter(traces_with(path).into_iter().flat_map(|trace| [trace.path, trace.definitions]))
        }
        None => Vec::new(),
    };
    Vec::from_iter(all.into_iter().filter(|own| own.exists() && own.file_name() != path.file_name()))
}

/// The forms in which one folder may hold runs. It often holds the same in several, so only the first counts.
#[derive(Default)]
struct Forms {
    has_thread_traces: bool,
    merged: Vec<PathBuf>,
    /// An output of each program.
    adios: BTreeMap<PathBuf, PathBuf>,
}

/// A path for each run.
pub(super) fn runs_among(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut folders = BTreeMap::<PathBuf, Forms>::new();
    for file in files.into_iter().filter(|file| !has_ending(file, ".edf")) {
        if thread_in_name(&file).is_some() {
            folders.entry(folder_of(&file).into()).or_default().has_thread_traces = true;
        } else if let Some(output) = adios_output(&file) {
            let program = program_and_rank(&output).map_or(output.clone(), |(program, _)| program.into());
            folders.entry(folder_of(&output).into()).or_default().adios.entry(program).or_insert(output);
        } else {
            folders.entry(folder_of(&file).into()).or_default().merged.push(file);
        }
    }
    let runs = |(folder, forms): (PathBuf, Forms)| match forms {
        Forms { has_thread_traces: true, .. } => vec![folder],
        Forms { merged, .. } if !merged.is_empty() => merged,
        Forms { adios, .. } => adios.into_values().collect(),
    };
    folders.into_iter().flat_map(runs).collect()
}
