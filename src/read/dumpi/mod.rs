//! DUMPI's traces, with CSMPI's call stacks where they lie beside them, as in ANACIN-X's folders.
//!
//! A record has a call's times and its arguments as the program gave them. So the records are read twice: [`survey`]
//! collects what [`communicators`] needs of all ranks, and [`player`] then makes the rows.

mod blind;
mod clocks;
mod communicators;
mod csmpi;
mod datatypes;
mod folder;
mod groups;
mod layouts;
mod player;
mod program;
mod records;
mod run;
mod sites;
mod survey;
mod trace;

use std::path::{Path, PathBuf};

use itertools::Itertools;

use self::folder::{Meta, RunFiles, run_of};
use super::format::{Claim, Format, Unsettled};
use super::input::{Files, Input};
use super::problems::note_unmatched;
use crate::error::{Error, Result};
use crate::folders::folder_of;
use crate::model::Problems;

pub(super) struct Dumpi;

impl Format for Dumpi {
    /// A `.meta` file is no sure sign, since ANACIN-X's graph may be all that is left beside it.
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        let start = input.peek()?;
        if start.starts_with(trace::MARK) {
            return Ok(Claim::Surely);
        }
        Ok(if Meta::parse(start).prefix.is_some() { Claim::Perhaps } else { Claim::No })
    }

    /// ANACIN-X keeps its graphs and settings there.
    fn minds_other_files(&self) -> bool {
        false
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        RunFiles::around(path).map_or(Vec::new(), RunFiles::into_paths)
    }

    fn runs_among(&self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        let runs = one_of_each_run(&files);
        let is_alone = |folder: &Path| runs.iter().filter(|run| run.starts_with(folder)).count() == 1;
        runs.iter().map(|&run| run.parent().filter(|folder| is_alone(folder)).unwrap_or(run).into()).collect()
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        read(Path::new(&input.name), Problems::default())
    }

    fn read_folder(&self, files: Files) -> Result<Unsettled> {
        match one_of_each_run(&files.paths)[..] {
            [first, _, ..] => {
                let advice = format_args!("it holds several runs; name one, such as {}", first.display());
                Err(Error::input(files.source.display(), advice))
            }
            [only] => read(only, files.problems),
            [] => read(&files.paths[0], files.problems),
        }
    }
}

/// A file of each run: its `.meta` file if there is one, which comes last by name.
fn one_of_each_run(files: &[PathBuf]) -> Vec<&Path> {
    let named = files.iter().rev().filter_map(|file| Some((file.as_path(), run_of(file)?)));
    let runs = Vec::from_iter(named.unique_by(|&(file, run)| (folder_of(file), run)));
    // A `.meta` file that was renamed is no further run.
    let is_renamed = |&(file, run): &(&Path, &str)| {
        let prefix = Meta::read(file).and_then(|meta| meta.prefix).filter(|prefix| prefix != run);
        prefix.is_some_and(|prefix| {
            runs.iter().any(|&(other, run)| run == prefix && folder_of(other) == folder_of(file))
        })
    };
    runs.iter().rev().filter(|run| !is_renamed(run)).map(|&(file, _)| file).collect()
}

fn read(file: &Path, problems: Problems) -> Result<Unsettled> {
    let files = RunFiles::around(file).ok_or_else(|| {
        let cause = "this is one file of a DUMPI run, whose files are known by their names: NAME.meta, \
            NAME-0000.bin, NAME-0001.bin, …; name one that is called so, or their folder";
        Error::input(file.display(), cause)
    })?;
    let run = run::read(&files, problems)?;
    Ok(Unsettled::then(run, |run| note_unmatched(&run.tables.operations, &mut run.problems)))
}
