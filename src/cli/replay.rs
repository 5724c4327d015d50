//! `ranklens replay`

use std::path::PathBuf;

use clap::Args;

use super::record::{Options, Replay, Series, conduct};
use super::terminal;
use crate::analysis::words::rank_list;
use crate::error::{Error, Result};
use crate::read::recording::course::Course;
use crate::record::own_rank;
use crate::record::script::Scripts;
use crate::replay::caveats;

/// Run a program again, with every race coming out as in a recording
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens replay runs/run-3 -- mpirun -np 8 ./app\n  ranklens replay runs/run-3 -- mpirun -np 8 gdb -batch -ex run -ex bt ./app"
)]
pub(super) struct Arguments {
    /// A folder that `ranklens record` or `ranklens bisect` wrote
    run: PathBuf,
    /// Record the replay into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// Returns the command's exit status, or 1 if it left the recording.
pub(super) fn run(Arguments { run, output, options }: &Arguments) -> Result<u8> {
    let is_input = |output: &PathBuf| {
        output
            .canonicalize()
            .ok()
            .zip(run.canonicalize().ok())
            .is_some_and(|(output, run)| run.starts_with(output))
    };
    if output.as_ref().is_some_and(is_input) {
        return Err(Error::Usage("-o would replace the run that is replayed; choose another folder".into()));
    }
    let rank = own_rank(&options.command);
    let course = Course::read(run, rank)?;
    terminal::warn_of(&course.problems.to_list());
    if rank.unwrap_or(0) == 0 {
        caveats(&course, rank.is_none()).iter().for_each(terminal::warn);
        let cut = Vec::from_iter(course.ranks.iter().filter(|rank| rank.is_cut).map(|rank| rank.rank));
        if !cut.is_empty() {
            terminal::tell(&format!(
                "ranklens: the recording of {} ends early; from there the program runs freely",
                rank_list(&cut)
            ));
        }
    }
    let replay = Replay { scripts: Scripts::strict(&course), course };
    conduct(options, output.as_deref(), Series::default(), Some(replay))
}
