//! What every format provides. To add one, implement [`Format`] in a folder, and name it in `list.rs`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::Sink;
use super::input::{Files, Input};
use super::plan::Planner;
use crate::error::{Error, Result};
use crate::model::{Problems, Run, TimeUnit};

pub(super) trait Format: Sync {
    /// Whether an input is of this format. It may only peek.
    fn claim(&self, input: &mut Input) -> Result<Claim>;

    /// False for a format that is only named in a refusal. Its files are no part of any folder's run.
    fn is_read(&self) -> bool {
        true
    }

    /// Whether a file that no format claims has the name of one of ours. It is then reported as damaged.
    fn claims_name(&self, _file: &Path) -> bool {
        false
    }

    /// Whether a folder is one run as it stands, so that its files need not be looked at.
    fn claims_folder(&self, _folder: &Path) -> bool {
        false
    }

    /// Where to search instead, if the run in a folder has been replaced.
    fn redirect(&self, _folder: &Path, _problems: &mut Problems) -> Option<PathBuf> {
        None
    }

    /// Whether a search for a run leaves this out: the reader finds it by itself, or it is no part of the run.
    fn hides(&self, _path: &Path, _is_folder: bool) -> bool {
        false
    }

    /// Whether files of other formats beside a run's own are worth a problem.
    fn minds_other_files(&self) -> bool {
        true
    }

    /// What reading a path may touch beside it.
    fn companions(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The runs that the files of a folder make. None are listed if they always make one.
    fn runs_among(&self, _files: Vec<PathBuf>) -> Vec<PathBuf> {
        Vec::new()
    }

    fn read_file(&self, input: Input) -> Result<Unsettled>;

    /// Unless a format says otherwise, each of its files is a run.
    fn read_folder(&self, files: Files) -> Result<Unsettled> {
        match &files.paths[..] {
            [only] => self.read_file(Input::open(only)?),
            several => Err(Error::input(
                files.source.display(),
                format_args!("it holds several runs; name one, such as {}", several[0].display()),
            )),
        }
    }

    /// None if it can only be read whole.
    fn planner(&self) -> Option<Planner> {
        None
    }

    /// Reads a run while it is written. The run that is returned has the rows that `sink` did not get.
    /// None, at once, if the format cannot be followed there.
    fn follow(&self, _followed: &Followed, _sink: Sink) -> Option<Result<Run>> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    No,
    /// It would do for several formats, as JSON with nothing but brackets does.
    Perhaps,
    Surely,
}

impl Claim {
    pub fn surely_if(has_mark: bool) -> Self {
        if has_mark { Self::Surely } else { Self::No }
    }
}

/// A whole run as a format has read it, before [`crate::settle`] has seen it.
pub(super) struct Unsettled {
    pub run: Run,
    /// What the format has left to do once messages are matched and the clocks agree.
    pub afterwards: Box<dyn FnOnce(&mut Run)>,
}

impl Unsettled {
    pub fn then(run: Run, afterwards: impl FnOnce(&mut Run) + 'static) -> Self {
        Self { run, afterwards: Box::new(afterwards) }
    }
}

impl From<Run> for Unsettled {
    fn from(run: Run) -> Self {
        Self::then(run, |_| {})
    }
}

/// A run that is still being written.
pub(super) struct Followed<'a> {
    pub path: &'a Path,
    /// The unit of time that the user has named.
    pub time_unit: Option<TimeUnit>,
    /// Following ends when this is set, at the latest.
    pub stop: &'a Arc<AtomicBool>,
}
