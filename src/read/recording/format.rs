//! Recordings behind the reader interface.

use std::path::{Path, PathBuf};

use super::folder::{is_spawned, is_symbols_file, rank_of_file};
use super::follow::follow;
use super::jobs::current;
use super::pieces::ByRanks;
use super::{MAGIC, read};
use crate::error::{Error, Result};
use crate::model::{Catalog, Problems, Run, Tables};
use crate::read::Sink;
use crate::read::format::{Claim, Followed, Format, Unsettled};
use crate::read::input::{Files, Input};
use crate::read::plan::Planner;

pub(in crate::read) struct Recording;

impl Format for Recording {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        Ok(Claim::surely_if(input.peek()?.starts_with(MAGIC)))
    }

    fn claims_name(&self, file: &Path) -> bool {
        rank_of_file(file).is_some()
    }

    fn redirect(&self, folder: &Path, problems: &mut Problems) -> Option<PathBuf> {
        Some(current(folder, problems)).filter(|current| current != folder)
    }

    fn hides(&self, path: &Path, is_folder: bool) -> bool {
        is_spawned(path) || !is_folder && is_symbols_file(path)
    }

    /// The program may write its own output into the folder.
    fn minds_other_files(&self) -> bool {
        false
    }

    fn runs_among(&self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        files.iter().filter_map(|file| Some(file.parent()?.to_owned())).collect()
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        Err(Error::input(input.name, "this is one file of a recording; name its folder"))
    }

    fn read_folder(&self, files: Files) -> Result<Unsettled> {
        read(&files.paths, files.problems)
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::of::<ByRanks>())
    }

    fn follow(&self, &Followed { path, time_unit, stop }: &Followed, sink: Sink) -> Option<Result<Run>> {
        path.is_dir().then(|| {
            // A unit that does not suit a recording is refused now, and not when the job has ended.
            Run::new("recording", Catalog::default(), Tables::default(), Problems::default())
                .name_time_unit(time_unit, &path.display().to_string())?;
            follow(path, stop, sink)
        })
    }
}
