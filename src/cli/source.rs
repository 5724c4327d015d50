//! How commands take a run: opening it, and reporting or refusing its problems.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::terminal::warn_of;
use crate::analysis::phase::{self, Crop};
use crate::error::{Error, Result};
use crate::model::{Run, TimeUnit};
use crate::pieces::Request;
use crate::read::{self, Input};

#[derive(clap::Args, Clone, Copy)]
#[command(about = None, long_about = None)]
pub(super) struct NamedUnit {
    /// What the times of a Paje trace count [default: ms for StarPU's, else s]
    #[arg(long, value_enum, ignore_case = true, value_name = "UNIT")]
    pub time_unit: Option<TimeUnit>,
}

#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub(super) struct NamedPhase {
    /// Ask only about this phase that MPI_Pcontrol marked, or about the time within this function
    #[arg(long = "phase", id = "phase", value_name = "NAME")]
    pub name: Option<String>,
}

impl NamedPhase {
    pub fn narrow(&self, run: Run, crop: &Crop, path: &Path) -> Result<Run> {
        phase::narrow(run, self.name.as_deref(), crop).map_err(|error| match error {
            Error::Usage(cause) => Error::Usage(format!("{}: {cause}", Input::name_of(path))),
            other => other,
        })
    }

    pub fn refuse_for_table(&self) -> Result<()> {
        let refusal = || Error::Usage("a phase needs recordings; a table of counters has no phases".into());
        self.name.is_none().then_some(()).ok_or_else(refusal)
    }
}

/// For the commands that have their own `--start`, `--end` and `--rank`.
#[derive(clap::Args, Clone)]
#[command(about = None, long_about = None)]
pub(super) struct NoCrop;

impl From<NoCrop> for Crop {
    fn from(_: NoCrop) -> Self {
        Self::default()
    }
}

#[derive(clap::Args)]
pub(super) struct Source<C: clap::Args = Crop> {
    /// A trace or a database: a file, which may be compressed, a folder, or - for standard input
    pub run: PathBuf,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub unit: NamedUnit,
    #[command(flatten)]
    pub phase: NamedPhase,
    #[command(flatten)]
    pub crop: C,
}

impl<C: clap::Args + Clone + Into<Crop>> Source<C> {
    pub fn on_cluster(&self) -> Request<'_> {
        Request { path: &self.run, strict: self.strict, unit: self.unit.time_unit }
    }

    pub fn read(&self) -> Result<Run> {
        let _step = read::progress_of(std::slice::from_ref(&self.run));
        let run = read::open_checked(&self.run, self.strict, self.unit.time_unit)?;
        self.phase.narrow(run, &self.crop.clone().into(), &self.run)
    }

    /// Problems are told at once, since they may be why a question is then refused.
    pub fn read_and_warn(&self) -> Result<Run> {
        self.read().inspect(|run| warn_of(&run.problems()))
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
    #[command(flatten)]
    pub unit: NamedUnit,
    #[command(flatten)]
    pub phase: NamedPhase,
    #[command(flatten)]
    pub crop: Crop,
}

impl Sources {
    pub fn paths(&self) -> Vec<PathBuf> {
        self.runs.iter().flat_map(|path| read::runs_in(path)).collect()
    }

    /// Each run with its name.
    pub fn read(&self) -> Result<Vec<(String, Run)>> {
        let paths = self.paths();
        let _step = read::progress_of(&paths);
        let runs: Vec<_> = paths
            .par_iter()
            .map(|path| {
                let run = read::open_checked(path, self.strict, self.unit.time_unit)?;
                Ok((path.display().to_string(), self.phase.narrow(run, &self.crop, path)?))
            })
            .collect();
        let runs: Vec<_> = runs.into_iter().collect::<Result<_>>()?;
        if self.crop.has_window() && !runs.iter().map(|(_, run)| run.time_unit()).all_equal() {
            let cause = "the runs count time in different units, so --start and --end would mean another window in each";
            return Err(Error::Usage(cause.into()));
        }
        Ok(runs)
    }

    /// As [`Source::read_and_warn`].
    pub fn read_and_warn(&self) -> Result<Vec<(String, Run)>> {
        self.read().inspect(|runs| runs.iter().for_each(|(_, run)| warn_of(&run.problems())))
    }
}
