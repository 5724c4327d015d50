//! What `ranklens record` wrote: a file of events per thread, and the symbols of their stacks.

mod builder;
mod clocks;
mod communicators;
mod follow;
mod layout;
mod log;
mod matching;
mod pieces;
mod remarks;
mod replay;
mod stacks;
mod symbols;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use self::builder::{Builder, Communicators};
pub(super) use self::follow::follow;
use self::layout::Layout;
pub(crate) use self::log::{Log, MAGIC, Tag};
pub(super) use self::pieces::Plan;
use self::replay::Replay;
pub(crate) use self::symbols::{Symbols, is_symbols_file};
use super::UNREADABLE_FILE;
use crate::error::{Error, Result};
use crate::model::{Place, Problems, Run, Tables, TrackKey, number_instances};

/// The rank in a name such as `rank-3.0.events`.
pub(crate) fn rank_of_file(path: &Path) -> Option<u32> {
    path.file_name()?
        .to_str()?
        .strip_prefix("rank-")?
        .strip_suffix(".events")?
        .split_once('.')?
        .0
        .parse()
        .ok()
}

/// The logs in order of rank and thread, with their files.
fn read_logs(
    paths: &[PathBuf],
    read: fn(&Path) -> Result<Log>,
    problems: &mut Problems,
) -> Result<(Vec<Log>, Vec<PathBuf>)> {
    let folder = folder_of(paths);
    if paths.iter().any(|path| path.parent() != Some(folder)) {
        let advice =
            format_args!("this is one of several recordings; name one, such as {}", folder.display());
        return Err(Error::input(folder.parent().unwrap_or(folder).display(), advice));
    }
    let (mut logs, mut refusal) = (Vec::new(), None);
    for (path, log) in paths.iter().zip(paths.par_iter().map(|path| read(path)).collect::<Vec<_>>()) {
        match log {
            Ok(log) => logs.push((log, path.clone())),
            Err(error) => {
                problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string());
                refusal.get_or_insert(error);
            }
        }
    }
    logs.sort_by_key(|(log, _)| (log.header.rank, log.header.thread));
    logs.iter_mut().for_each(|(log, _)| problems.merge(std::mem::take(&mut log.problems)));
    let Some(ranks) = logs.first().map(|(log, _)| log.header.ranks) else {
        return Err(refusal.expect("there are files"));
    };
    for (stale, _) in logs.extract_if(.., |(log, _)| log.header.ranks != ranks) {
        let cause =
            || format!("rank {} is left from a run of {} ranks", stale.header.rank, stale.header.ranks);
        problems.note(UNREADABLE_FILE, Place::End, cause);
    }
    Ok(logs.into_iter().unzip())
}

fn folder_of(paths: &[PathBuf]) -> &Path {
    paths[0].parent().unwrap_or(Path::new("."))
}

/// A job that was killed has not stored its symbols.
fn symbols_for(logs: &[Log], mut stored: Symbols) -> Symbols {
    stored.add(stored.missing(logs));
    stored
}

/// Each rank's number with its replay, which uses up the facts of its logs.
fn replay_all(logs: &mut [Log]) -> Vec<(u32, Replay)> {
    let ranks = logs.chunk_by(|a, b| a.header.rank == b.header.rank);
    let ranks =
        Vec::from_iter(ranks.scan(0, |next, own| Some((std::mem::replace(next, *next + own.len()), own))));
    let replays =
        ranks.into_par_iter().map(|(first, own)| (own[0].header.rank, replay::replay(own, first))).collect();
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

pub(super) fn read(paths: &[PathBuf], mut problems: Problems) -> Result<Run> {
    let (mut logs, _) = read_logs(paths, Log::read, &mut problems)?;
    let symbols = symbols_for(&logs, Symbols::load(folder_of(paths)));
    let ranks = &replay_all(&mut logs);
    let matches = matching::match_all(ranks);
    let correction = clocks::align(&mut logs, &matches);

    let (mut run, tracks) = outline(&logs, problems);
    let (catalog, communicators) = (&mut run.catalog, &mut Communicators::default());
    let mut builder =
        Builder { logs: &logs, ranks, origin: run.origin, catalog, tracks: &tracks, communicators };
    let sites = builder.sites(&symbols);
    run.tables = builder.tables(&sites);
    run.tables.links = builder.links(&matches);
    number_instances(&mut run.tables.collectives);
    run.recording = Some(remarks::remarks(&builder, &sites, &matches, correction, &mut run.problems));
    run.catalog.settle_spans();
    Ok(run)
}
