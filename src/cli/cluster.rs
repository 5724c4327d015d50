//! `--scheduler`. The program of the Python package knows how to reach Dask.

use super::terminal;
use crate::error::{Error, Result};
use crate::pieces::Workers;

/// Makes workers of a scheduler's address.
pub type Connect<'a> = &'a (dyn Fn(&str) -> Result<Box<dyn Workers>> + Sync);

#[derive(clap::Args)]
pub(super) struct Cluster {
    /// Work on the Dask cluster with this address or scheduler file; its workers must see the same files
    #[arg(long, value_name = "ADDRESS", conflicts_with = "phase")]
    scheduler: Option<String>,
}

impl Cluster {
    pub fn workers(&self, connect: Connect) -> Result<Option<Box<dyn Workers>>> {
        self.scheduler.as_deref().map(connect).transpose()
    }
}

pub(super) fn warned<T>((answer, warning): (T, Option<String>)) -> T {
    warning.into_iter().for_each(terminal::warn);
    answer
}

/// For the commands that take a window and ranks only with the whole run in memory.
pub(super) fn without_crop(scheduler: clap::Arg) -> clap::Arg {
    let help = scheduler.get_help().map(|own| format!("{own}. Not with --start, --end, --rank or --phase"));
    scheduler.conflicts_with_all(["start", "end", "rank"]).help(help.unwrap_or_default())
}

pub(super) fn without_dask(_: &str) -> Result<Box<dyn Workers>> {
    let cause = "--scheduler needs the program of the Python package, and dask[distributed]; in a checkout of \
        ranklens, run pip install '.[dask]'";
    Err(Error::Usage(cause.into()))
}
