//! What lies where in the folder of a recording.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::folders::entries;

/// Holds a recording until it has replaced the one in the folder.
pub(crate) const STAGED: &str = ".ranklens-new";
/// Lies in a replacement until `--runs` has begun its last run.
pub(crate) const RUNS_TO_COME: &str = ".ranklens-runs-to-come";
/// Exists while `record` runs, and after it was killed.
pub(crate) const LOCK: &str = ".ranklens-lock";
/// Where the ranks of each job agree on its folder and its identity.
pub(crate) const CLAIMS: &str = ".ranklens-jobs";
/// Within that, a folder with what each rank is to replay.
pub(crate) const SCRIPTS: &str = "scripts";
/// That of the file with a rank's standard output, where `bisect` keeps it apart.
pub(crate) const OUTPUT_SUFFIX: &str = ".out";
/// A link whose text says why a process could not be recorded.
pub(crate) const EXCUSE: &str = ".ranklens-excuse";
pub(crate) const RUN_PREFIX: &str = "run-";
pub(crate) const SPAWNED_PREFIX: &str = "spawned-";
pub(crate) const SAMPLES_SUFFIX: &str = ".samples";

fn name_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

fn number_after(prefix: &str, text: &str) -> Option<u32> {
    text.strip_prefix(prefix)?.parse().ok()
}

/// The rank in a name such as `rank-3.0.events`.
fn rank_of_events(path: &Path) -> Option<u32> {
    let (rank, thread) = name_of(path)?.strip_suffix(".events")?.split_once('.')?;
    thread.parse::<u32>().ok().and(number_after("rank-", rank))
}

/// For a file of events or of samples.
pub(crate) fn rank_of_file(path: &Path) -> Option<u32> {
    rank_of_events(path).or_else(|| number_after("rank-", name_of(path)?.strip_suffix(SAMPLES_SUFFIX)?))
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

/// Whether a folder has a name that `record` gives to those within its own.
pub(crate) fn is_place(folder: &Path) -> bool {
    is_spawned(folder) || name_of(folder).and_then(|name| number_after(RUN_PREFIX, name)).is_some()
}

/// A thread holds a lock on its file while it lives.
pub(super) fn is_being_written(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

pub(crate) fn event_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| rank_of_events(path).is_some())
}

/// The folder, and those below it in which `record` may have put a job. Links are not followed.
pub(crate) fn places(folder: &Path) -> Vec<PathBuf> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    let mut below = Vec::from_iter(entries(folder).filter(|path| is_place(path) && is_folder(path)));
    // run-2 comes before run-10.
    below.sort_by_key(|path| path.as_os_str().len());
    std::iter::once(folder.into()).chain(below.iter().flat_map(|path| places(path))).collect()
}
