//! What `ranklens record` wrote: a file of events per thread, and the symbols of their stacks.

mod builder;
mod clocks;
mod communicators;
pub(crate) mod folder;
mod follow;
mod format;
pub(crate) mod jobs;
mod layout;
mod log;
mod pieces;
mod remarks;
mod replay;
mod requests;
mod resolve;
mod stacks;
mod symbols;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use self::builder::{Builder, Communicators};
pub(super) use self::format::Recording;
use self::layout::Layout;
pub(crate) use self::log::{DEEPEST_STACK, Log, MAGIC, Tag};
use self::replay::Replay;
pub(crate) use self::symbols::Symbols;
use super::format::Unsettled;
use super::problems::UNREADABLE_FILE;
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems, Run, Tables, TrackKey};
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

/// The logs in order of rank and thread, with their files.
fn read_logs(
    paths: &[PathBuf],
    read: fn(&Path) -> Result<Log>,
    problems: &mut Problems,
) -> Result<(Vec<Log>, Vec<PathBuf>)> {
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
    let job_of = |log: &Log| (log.header.job, log.header.ranks);
    let sizes = logs.iter().map(|(log, _)| (job_of(log), log.header.rank)).unique().counts_by(|(job, _)| job);
    let Some(job) = logs.iter().rev().map(|(log, _)| job_of(log)).max_by_key(|job| sizes[job]) else {
        return Err(refusal.expect("there are files"));
    };
    for (other, path) in logs.extract_if(.., |(log, _)| job_of(log) != job) {
        let cause = || format!("it is from another job, whose ranks number {}", other.header.ranks);
        problems.note(OTHER_JOB, Place::file(&path), cause);
    }
    logs.iter_mut().for_each(|(log, _)| problems.merge(std::mem::take(&mut log.problems)));
    Ok(logs.into_iter().unzip())
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("."))
}

/// Each rank's replay, which uses up the facts of its logs.
fn replay_all(logs: &mut [Log]) -> Vec<Replay> {
    let ranks = logs.chunk_by(|a, b| a.header.rank == b.header.rank);
    let ranks =
        Vec::from_iter(ranks.scan(0, |next, own| Some((std::mem::replace(next, *next + own.len()), own))));
    let replays = ranks.into_par_iter().map(|(first, own)| replay::replay(own, first)).collect();
    logs.iter_mut().for_each(|log| log.facts = Vec::new());
    replays
}

/// The run without its rows and their times, and the track of each log.
fn outline(logs: &[Log], mut problems: Problems) -> (Run, Vec<TrackKey>) {
    let mut layout = Layout::default();
    let tracks = logs.iter().map(|log| layout.add(&log.header)).collect();
    layout.catalog.forget_span();
    remarks::note_missing_ranks(logs, &mut problems);
    let origin = logs.iter().filter_map(|log| Some(log.calls.first()?.enter)).min().unwrap_or(0);
    (Run { origin, ..Run::new("recording", layout.catalog, Tables::default(), problems) }, tracks)
}

fn read(paths: &[PathBuf], mut problems: Problems) -> Result<Unsettled> {
    let (mut logs, paths) = read_logs(paths, Log::read, &mut problems)?;
    let step = Step::counted("matching messages", 4);
    let symbols = step.part(Symbols::for_logs(&logs, folder_of(&paths[0]), &mut problems));
    let ranks = &step.part(replay_all(&mut logs));
    let epochs = clocks::epochs(&logs);
    clocks::shift(&mut logs, &epochs);

    let (mut run, tracks) = outline(&logs, problems);
    let (catalog, communicators) = (&mut run.catalog, &mut Communicators::default());
    let mut builder =
        Builder { logs: &logs, ranks, origin: run.origin, catalog, tracks: &tracks, communicators };
    let sites = builder.sites(&symbols);
    run.tables = step.part(builder.tables(&sites));
    run.recording = Some(remarks::remarks(&builder, &sites, &mut run.problems));
    run.catalog.settle_spans();
    Ok(Unsettled::then(run, move |run| {
        builder::prolong_unfinished(run, &logs, &tracks);
        remarks::note_unmatched(run, &logs);
        // Until here the user sees that messages are matched.
        drop(step);
    }))
}
