//! What `ranklens record` wrote: a file of events per thread, one of samples per rank, and the symbols of their stacks.

mod builder;
mod clocks;
mod communicators;
pub(crate) mod course;
mod departure;
pub(crate) mod folder;
mod follow;
mod format;
mod header;
pub(crate) mod jobs;
mod layout;
mod ledger;
mod libraries;
mod log;
mod measures;
mod members;
mod persistence;
mod phases;
mod pieces;
mod python;
mod remarks;
mod requests;
mod resolve;
mod sample_stacks;
mod samples;
mod setup;
mod stacks;
mod stances;
mod symbols;
pub(crate) mod turns;

use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use self::builder::Builder;
use self::communicators::Communicators;
pub(crate) use self::departure::{Deed, Departure, has_departed};
pub(super) use self::format::Recording;
pub(crate) use self::header::{Header, MAGIC};
use self::layout::Layout;
use self::ledger::Ledger;
pub(crate) use self::libraries::UNKNOWN_FUNCTION;
pub(crate) use self::log::{DEEPEST_STACK, Log, Tag};
pub(crate) use self::measures::{MOST_EVENTS, RECORDED_STATES};
pub(super) use self::persistence::Persistence;
pub(crate) use self::python::INTERPRETER;
pub(super) use self::requests::{Requests, User};
pub(super) use self::resolve::{SourceFrame, frames_in, readable_name};
use self::samples::SampledRank;
pub(crate) use self::setup::{SOURCES, SetupKey};
pub(super) use self::stacks::{Level, Nester};
pub(crate) use self::symbols::Symbols;
use super::format::Unsettled;
use super::problems::UNREADABLE_FILE;
use crate::error::{Error, Result};
use crate::folders::folder_of;
use crate::model::{ContainerId, Place, ProblemKind, Problems, Run, Tables, TrackKey};
use crate::progress::Step;

const OTHER_JOB: &ProblemKind =
    &ProblemKind { name: "other-job", action: "read the job that has the most ranks here" };

const FURTHER_RUN: &ProblemKind = &ProblemKind { name: "further-run", action: "did not read it" };

/// The files of the recording that has any others in its folder.
fn outermost<'a>(paths: &'a [PathBuf], problems: &mut Problems) -> Result<Vec<&'a PathBuf>> {
    let folders = paths.iter().map(|path| folder_of(path));
    let folder = folders.min_by_key(|folder| folder.components().count()).expect("there are files");
    if !paths.iter().all(|path| path.starts_with(folder)) {
        let advice = format_args!("it holds several recordings; name one, such as {}", folder.display());
        return Err(Error::input(folder.parent().unwrap_or(folder).display(), advice));
    }
    let (own, below): (Vec<_>, Vec<_>) = paths.iter().partition(|path| folder_of(path) == folder);
    for other in below.into_iter().map(|path| folder_of(path)).dedup() {
        problems.note(FURTHER_RUN, Place::file(other), || "it holds another recording".into());
    }
    Ok(own)
}

/// Logs in order of rank and thread, with their files.
#[derive(Default)]
struct Logs {
    calls: Vec<Log>,
    call_paths: Vec<PathBuf>,
    samples: Vec<Log>,
    sample_paths: Vec<PathBuf>,
}

/// A job's identity and its number of ranks, which is all that tells jobs apart in version 1.
type JobKey = (u64, u32);

fn job_of(log: &Log) -> JobKey {
    (log.header.job, log.header.ranks)
}

/// The first of those that have the calls of the most ranks here.
fn largest_job(logs: &[(Log, PathBuf)]) -> Option<JobKey> {
    let of_calls = || logs.iter().map(|(log, _)| log).filter(|log| !log.header.holds_samples);
    let sizes = of_calls().map(|log| (job_of(log), log.header.rank)).unique().counts_by(|(job, _)| job);
    of_calls().rev().map(job_of).max_by_key(|job| sizes[job])
}

fn read_logs(paths: &[PathBuf], read: fn(&Path) -> Result<Log>, problems: &mut Problems) -> Result<Logs> {
    let paths = outermost(paths, problems)?;
    let (mut logs, mut refusal) = (Vec::new(), None);
    for (path, log) in paths.iter().zip(paths.par_iter().map(|path| read(path)).collect::<Vec<_>>()) {
        match log {
            Ok(log) => logs.push((log, path.to_path_buf())),
            Err(error) => {
                problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string());
                refusal.get_or_insert(error);
            }
        }
    }
    logs.sort_by_key(|(log, _)| (log.header.rank, log.header.thread));
    let Some(job) = largest_job(&logs) else {
        let only_samples = || Error::input(folder_of(paths[0]).display(), "its files of events are gone");
        return Err(refusal.unwrap_or_else(only_samples));
    };
    for (other, path) in logs.extract_if(.., |(log, _)| job_of(log) != job) {
        let cause = || format!("it is from another job, whose ranks number {}", other.header.ranks);
        problems.note(OTHER_JOB, Place::file(&path), cause);
    }
    logs.iter_mut().for_each(|(log, _)| problems.merge(std::mem::take(&mut log.problems)));
    let (mut samples, calls): (Vec<_>, Vec<_>) =
        logs.into_iter().partition(|(log, _)| log.header.holds_samples);
    let (calls, call_paths): (Vec<Log>, _) = calls.into_iter().unzip();
    samples.retain(|(log, _)| !of_rank(&calls, log.header.rank).is_empty());
    samples.dedup_by_key(|(log, _)| log.header.rank);
    let (samples, sample_paths) = samples.into_iter().unzip();
    Ok(Logs { calls, call_paths, samples, sample_paths })
}

/// The indices of a rank's logs.
fn of_rank(logs: &[Log], rank: u32) -> Range<usize> {
    logs.partition_point(|log| log.header.rank < rank)..logs.partition_point(|log| log.header.rank <= rank)
}

fn finalized_ranks(logs: &[Log]) -> HashSet<u32> {
    logs.iter().filter(|log| log.has_finalized()).map(|log| log.header.rank).collect()
}

/// Each rank's ledger, which uses up the facts of its logs.
fn ledgers(logs: &mut [Log]) -> Vec<Ledger> {
    let ranks = logs.chunk_by(|a, b| a.header.rank == b.header.rank);
    let ranks =
        Vec::from_iter(ranks.scan(0, |next, own| Some((std::mem::replace(next, *next + own.len()), own))));
    let ledgers = ranks.into_par_iter().map(|(first, own)| ledger::ledger(own, first)).collect();
    logs.iter_mut().for_each(|log| log.facts = Vec::new());
    ledgers
}

/// A run without its rows and their times.
struct Outline {
    run: Run,
    /// For each log of calls.
    tracks: Vec<TrackKey>,
    /// For each thread of each log of samples.
    sampled: Vec<Vec<Option<ContainerId>>>,
}

fn outline(logs: &[Log], samples: &[Log], mut problems: Problems) -> Outline {
    let mut layout = Layout::default();
    let tracks = layout.add_all(logs);
    let add_sampled = |samples: &Log| {
        let own = of_rank(logs, samples.header.rank);
        layout.add_sampled(samples, &logs[own.clone()], &tracks[own])
    };
    let sampled = samples.iter().map(add_sampled).collect();
    layout.catalog.forget_span();
    layout.catalog.setup = setup::of_run(logs);
    remarks::note_missing_ranks(logs, &mut problems);
    remarks::note_missing_samples(logs, samples, &mut problems);
    let origin = logs.iter().filter_map(|log| Some(log.calls.first()?.enter)).min().unwrap_or(0);
    let run = Run { origin, ..Run::new("recording", layout.catalog, Tables::default(), problems) };
    Outline { run, tracks, sampled }
}

fn read(paths: &[PathBuf], mut problems: Problems) -> Result<Unsettled> {
    let Logs { calls: mut logs, call_paths, samples, .. } = read_logs(paths, Log::read, &mut problems)?;
    logs.par_iter_mut().zip(&call_paths).for_each(|(log, path)| log.life = stances::life(log, path));
    let step = Step::counted("matching messages", 4);
    let symbols = step.part(Symbols::for_logs(&logs, &samples, folder_of(&call_paths[0]), &mut problems));
    let ranks = &step.part(ledgers(&mut logs));
    let epochs = clocks::epochs(&logs);
    clocks::shift(&mut logs, &epochs);

    let Outline { mut run, tracks, sampled } = outline(&logs, &samples, problems);
    let sampled = Vec::from_iter(
        samples.into_iter().zip(sampled).map(|(log, containers)| SampledRank { log, containers }),
    );
    let (catalog, communicators) = (&mut run.catalog, &mut Communicators::default());
    let mut builder =
        Builder { logs: &logs, ranks, origin: run.origin, catalog, tracks: &tracks, communicators };
    let sites;
    (run.tables, sites) = step.part(builder.build(&sampled, &symbols));
    run.recording = Some(remarks::remarks(&mut builder, &sites, &mut run.problems));
    run.catalog.settle_spans();
    Ok(Unsettled::then(run, move |run| {
        builder::prolong_unfinished(run, &logs, &tracks);
        remarks::note_unmatched(run, &logs);
        // Until here the user sees that messages are matched.
        drop(step);
    }))
}
