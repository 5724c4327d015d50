//! How commands take a run: opening it, and reporting or refusing its problems.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::analysis::phase;
use crate::error::{Error, Result};
use crate::model::{Run, TimeUnit};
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
    pub fn narrow(&self, run: Run, path: &Path) -> Result<Run> {
        let Some(name) = &self.name else { return Ok(run) };
        phase::narrow(run, name).map_err(|error| match error {
            Error::Usage(cause) => Error::Usage(format!("{}: {cause}", Input::name_of(path))),
            other => other,
        })
    }
}

#[derive(clap::Args)]
pub(super) struct Source {
    /// A trace or a database: a file, which may be compressed, a folder, or - for standard input
    pub run: PathBuf,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub unit: NamedUnit,
    #[command(flatten)]
    pub phase: NamedPhase,
}

impl Source {
    pub fn read(&self) -> Result<Run> {
        let _step = read::progress_of(std::slice::from_ref(&self.run));
        self.phase.narrow(read_run(&self.run, self.strict, self.unit.time_unit)?, &self.run)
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
                let run = read_run(path, self.strict, self.unit.time_unit)?;
                Ok((path.display().to_string(), self.phase.narrow(run, path)?))
            })
            .collect();
        runs.into_iter().collect()
    }
}

fn read_run(path: &Path, strict: bool, unit: Option<TimeUnit>) -> Result<Run> {
    let mut run = read::open(path)?;
    run.name_time_unit(unit, &Input::name_of(path))?;
    run.problems.refuse_if_strict(strict, &Input::name_of(path))?;
    Ok(run)
}
