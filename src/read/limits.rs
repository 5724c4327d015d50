//! The limits that several readers share. `docs/limits.md` lists all.

/// Of calls within calls.
pub(super) const DEEPEST_CALL: usize = 1_000_000;
/// Of containers within containers.
pub(super) const DEEPEST_TREE: usize = 1000;
/// Of the folders in which the files of a run are looked for.
pub(super) const DEEPEST_FOLDER: usize = 4;
/// Of JSON and XML.
pub(super) const DEEPEST_MARKUP: usize = 128;
/// Tracks for the calls of one thread that overlap.
pub(super) const MOST_LANES: usize = 1000;
/// In nanoseconds. A later time is taken for a date, and becomes the origin of its run.
pub(super) const LATEST_PLAIN_TIME: i64 = 1 << 59;
