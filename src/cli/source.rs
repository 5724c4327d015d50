//! How commands take a run: opening it, and reporting or refusing its problems.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::model::{ProblemKind, Problems, Run};
use crate::read::{self, Input};

#[derive(clap::Args)]
pub(super) struct Source {
    /// A trace or a database: a file, which may be compressed, a folder, or - for standard input
    pub run: PathBuf,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    strict: bool,
}

impl Source {
    pub fn read(&self) -> Result<Run> {
        read_run(&self.run, self.strict, false)
    }

    pub fn read_with_fields(&self) -> Result<Run> {
        read_run(&self.run, self.strict, true)
    }
}

#[derive(clap::Args)]
pub(super) struct Sources {
    /// Runs, or a folder of runs
    #[arg(value_name = "RUN", required = true)]
    pub runs: Vec<PathBuf>,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    pub strict: bool,
}

impl Sources {
    /// Each run with its name.
    pub fn read(&self) -> Result<Vec<(String, Run)>> {
        let paths = Vec::from_iter(self.runs.iter().flat_map(|path| read::runs_in(path)));
        let runs: Vec<_> = paths
            .par_iter()
            .map(|path| Ok((path.display().to_string(), read_run(path, self.strict, false)?)))
            .collect();
        runs.into_iter().collect()
    }
}

fn read_run(path: &Path, strict: bool, keeps_fields: bool) -> Result<Run> {
    let run = if path.is_dir() {
        read::read_folder(path, keeps_fields)?
    } else {
        let mut input = open(path)?;
        input.keeps_fields = keeps_fields;
        read::read(input)?
    };
    refuse_if_strict(strict, &path.display().to_string(), &run.problems)?;
    Ok(run)
}

/// Opens an input that shows its progress on a terminal, if reading takes a while.
pub(super) fn open(path: &Path) -> Result<Input> {
    let mut input = Input::open(path)?;
    let template = if input.size().is_some() {
        "reading {wide_bar} {bytes} of {total_bytes}"
    } else {
        "reading {bytes}"
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar =
        ProgressBar::new(input.size().unwrap_or(0)).with_style(style).with_finish(ProgressFinish::AndClear);
    input.progress = Some(Arc::new(move |done| {
        if bar.elapsed() > Duration::from_millis(500) {
            bar.set_position(done);
        }
    }));
    Ok(input)
}

pub(super) fn refuse_if_strict(strict: bool, name: &str, problems: &Problems) -> Result<()> {
    refuse(name, problems, |_| strict, "drop --strict to read it all the same")
}

/// Turns the first problem among the chosen kinds into an error.
pub(super) fn refuse(
    name: &str,
    problems: &Problems,
    chosen: impl Fn(&ProblemKind) -> bool,
    advice: &str,
) -> Result<()> {
    problems.first(chosen).map_or(Ok(()), |first| {
        Err(Error::input(
            name,
            format_args!("{}: {} ({}); {advice}", first.place, first.cause, first.kind.name),
        ))
    })
}

/// Whether further analyses would make a command noticeably slower, and so wait for `--all`.
pub(super) fn is_large(run: &Run) -> bool {
    run.tables.states.iter().map(|states| states.len()).sum::<usize>() > 5_000_000
}
