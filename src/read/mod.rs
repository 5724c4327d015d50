//! Readers: bytes in, model out. They know no analysis.
//!
//! Each format implements [`format::Format`], and has a line in [`list`]. [`whole`], [`pieces`] and
//! [`mod@follow`] are the drivers over them.

mod chimbuko;
mod chrome;
pub(crate) mod dashing;
mod doubts;
mod dumpi;
mod feed;
mod follow;
mod foreign;
mod format;
pub(crate) mod frame;
mod graphml;
mod input;
mod json;
mod limits;
mod lines;
mod list;
mod nesting;
mod open_calls;
mod otf2;
pub(crate) mod paje;
mod paraver;
mod parquet;
pub(crate) mod pieces;
mod plan;
mod problems;
pub(crate) mod recording;
mod stored;
mod tau;
mod whole;

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub(crate) use self::follow::follow;
pub(crate) use self::input::Input;
pub(crate) use self::list::{files_behind, may_be_paje, runs_in};
pub(crate) use self::parquet::Shelf;
pub(crate) use self::problems::refuse_if_empty;
pub use self::tau::read_adios_with;
pub use self::whole::open;
pub(crate) use self::whole::{open_checked, open_with, read};
use crate::error::Result;
use crate::model::{Catalog, Tables};
use crate::progress::Step;

/// Takes rows batch by batch.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(&Catalog, Tables) -> Result<()> + Send);

/// The step of reading these paths.
pub(crate) fn progress_of(paths: &[PathBuf]) -> Step {
    let files = files_behind(paths).into_iter().flat_map(WalkDir::new).flatten();
    Step::reading(files.filter_map(|file| file.path().metadata().ok()).map(|file| file.len()).sum())
}

/// Whether a file or a folder is a table of counters, and so no run.
pub(crate) fn holds_counters(path: &Path) -> bool {
    if path.is_dir() {
        return !list::holds_run(path) && !dashing::dumps_in(path).is_empty();
    }
    let is_table = |mut input: Input| Ok(may_be_paje(&mut input)? && dashing::is_table(input.peek()?));
    path.is_file() && Input::open(path).and_then(is_table).unwrap_or(false)
}

/// Where counters are asked for: whether a path is to be read as a table, and not as a folder of runs.
pub(crate) fn may_be_table(path: &Path) -> bool {
    !path.is_dir() || holds_counters(path)
}
