//! What lies where in the folder of a recording.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::log::Header;
use crate::folders::entries;
use crate::model::{Place, ProblemKind, Problems};

/// Holds a recording until it has replaced the one in the folder.
pub(crate) const STAGED: &str = ".ranklens-new";
/// Exists while `record` runs, and after it was killed.
pub(crate) const LOCK: &str = ".ranklens-lock";
/// Where the ranks of each job agree on its folder and its identity.
pub(crate) const CLAIMS: &str = ".ranklens-jobs";
pub(crate) const RUN_PREFIX: &str = "run-";
pub(crate) const SPAWNED_PREFIX: &str = "spawned-";

const OUTDATED: &ProblemKind = &ProblemKind { name: "being-replaced", action: "read the earlier recording" };

fn name_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

fn number_after(prefix: &str, text: &str) -> Option<u32> {
    text.strip_prefix(prefix)?.parse().ok()
}

/// The rank in a name such as `rank-3.0.events`.
pub(crate) fn rank_of_file(path: &Path) -> Option<u32> {
    let (rank, thread) = name_of(path)?.strip_suffix(".events")?.split_once('.')?;
    thread.parse::<u32>().ok().and(number_after("rank-", rank))
}

/// Each rank stores its own symbols where each has a `record` of its own.
pub(crate) fn symbols_name(rank: Option<u32>) -> String {
    rank.map_or("symbols.json".into(), |rank| format!("symbols-{rank}.json"))
}

pub(crate) fn is_symbols_file(path: &Path) -> bool {
    let stem = name_of(path).and_then(|name| name.strip_suffix(".json"));
    stem.is_some_and(|stem| stem == "symbols" || number_after("symbols-", stem).is_some())
}

/// Whether a folder holds processes that `MPI_Comm_spawn` started. They are no run of the program.
pub(crate) fn is_spawned(folder: &Path) -> bool {
    name_of(folder).and_then(|name| number_after(SPAWNED_PREFIX, name)).is_some()
}

pub(crate) fn event_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| rank_of_file(path).is_some())
}

/// The folder, and those below it in which `record` may have put a job. Links are not followed.
pub(crate) fn places(folder: &Path) -> Vec<PathBuf> {
    let is_run = |path: &Path| name_of(path).and_then(|name| number_after(RUN_PREFIX, name)).is_some();
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    let mut below =
        Vec::from_iter(entries(folder).filter(|path| (is_run(path) || is_spawned(path)) && is_folder(path)));
    // run-2 comes before run-10.
    below.sort_by_key(|path| path.as_os_str().len());
    std::iter::once(folder.into()).chain(below.iter().flat_map(|path| places(path))).collect()
}

/// Which ranks of a job have begun to record.
#[derive(PartialEq)]
pub(crate) struct Attendance {
    pub ranks: u32,
    pub missing: Vec<u32>,
}

impl Attendance {
    /// None if the folder holds no job.
    pub fn of(folder: &Path) -> Option<Self> {
        // A full disk leaves an empty file.
        let files = Vec::from_iter(
            event_files(folder).filter(|file| file.metadata().is_ok_and(|found| found.len() > 0)),
        );
        let ranks = files.iter().find_map(|file| Header::of_file(file))?.ranks;
        let present = BTreeSet::from_iter(files.iter().filter_map(|file| rank_of_file(file)));
        Some(Self { ranks, missing: (0..ranks).filter(|rank| !present.contains(rank)).collect() })
    }
}

/// Whether there is a job in or below the folder, and none lacks a rank.
pub(crate) fn is_whole(folder: &Path) -> bool {
    let jobs = Vec::from_iter(places(folder).iter().filter_map(|place| Attendance::of(place)));
    !jobs.is_empty() && jobs.iter().all(|job| job.missing.is_empty())
}

/// Where `record` writes a replacement, or did so until it was killed.
pub(crate) fn replacement(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(STAGED)).filter(|staged| staged.is_dir() && folder.join(LOCK).exists())
}

/// The folder to read: a replacement counts as soon as all its ranks have begun.
pub(crate) fn current(folder: &Path, problems: &mut Problems) -> PathBuf {
    match replacement(folder) {
        Some(staged) if is_whole(&staged) => return staged,
        Some(staged) => problems.note(OUTDATED, Place::file(&staged), || {
            "a new recording was begun here, and does not have all its ranks".into()
        }),
        None => {}
    }
    folder.into()
}
