//! `ranklens record`

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use clap::Args;

use super::{Out, terminal};
use crate::analysis::words::counted;
use crate::error::{Error, Result};
use crate::record::{self, Job};

/// Record the MPI calls of an unmodified program
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens record -o run -- mpirun -np 8 ./app\n  ranklens record -o runs --runs 5 --shake -- mpirun -np 8 ./app\n  srun ranklens record -o run -- ./app"
)]
pub(super) struct Arguments {
    /// The folder for the recording
    #[arg(short, long, value_name = "DIR", required_unless_present = "build_only")]
    output: Option<PathBuf>,
    /// Run the command N times, into DIR/run-1 to DIR/run-N
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU32>,
    /// Record no call stacks, which is cheaper
    #[arg(long)]
    no_stacks: bool,
    /// Delay sends a little at random, so that races show
    #[arg(long)]
    shake: bool,
    /// The seed of those delays; each further run takes the next [default: a random one]
    #[arg(long, value_name = "N", requires = "shake")]
    seed: Option<u64>,
    /// The MPI compiler that builds the recorder [default: the one that fits the program]
    #[arg(long, value_name = "PATH")]
    mpicc: Option<PathBuf>,
    /// Only build the recorder and print its path, for nodes that have no compiler
    #[arg(long)]
    build_only: bool,
    /// Replace a recording that is in DIR
    #[arg(long)]
    force: bool,
    /// The launcher and the program, or under a launcher the program alone
    #[arg(trailing_var_arg = true, required_unless_present = "build_only")]
    command: Vec<OsString>,
}

/// Returns the command's exit status.
pub(super) fn run(arguments: &Arguments, out: Out) -> Result<u8> {
    let Arguments { command, runs, .. } = arguments;
    let layer = || record::layer_for(command, arguments.mpicc.as_deref());
    let Some(output) = arguments.output.as_ref().filter(|_| !arguments.build_only) else {
        writeln!(out, "{}", layer()?.display())?;
        return Ok(0);
    };
    which::which(&command[0]).map_err(|_| Error::input(command[0].display(), "there is no such program"))?;
    let rank = record::own_rank(command);
    let folders = match runs {
        Some(_) if rank.is_some() => {
            return Err(Error::Usage(
                "--runs needs the launcher inside: ranklens record --runs N -o DIR -- mpirun ...".into(),
            ));
        }
        Some(runs) => (1..=runs.get()).map(|run| output.join(format!("run-{run}"))).collect(),
        None => vec![output.clone()],
    };
    let (layer, seed) = (layer()?, arguments.seed.unwrap_or_else(|| getrandom::u64().unwrap_or(0)));
    if let Some(taken) = folders.iter().find(|folder| !record::event_files(folder, rank).is_empty()) {
        record::prepare(taken, rank, arguments.force)?;
    }
    for (folder, run) in folders.iter().zip(0..) {
        record::prepare(folder, rank, arguments.force)?;
        let job = Job {
            command,
            layer: &layer,
            folder,
            stacks: !arguments.no_stacks,
            shake: arguments.shake.then_some(seed.wrapping_add(run)),
        };
        let (status, is_stopped) = job.run()?;
        match record::complete(folder, rank) {
            Ok(outcome) if outcome.ranks == 0 => {
                let cause = "nothing was recorded: the program never got through MPI_Init, or is linked statically, or ran where this folder or the recorder is out of reach";
                terminal::report_error(&Error::input(folder.display(), cause));
                if status.success() {
                    return Ok(1);
                }
            }
            Ok(outcome) if rank.is_none() => {
                let (calls, ranks) =
                    (counted(outcome.calls as u64, "call"), counted(outcome.ranks as u64, "rank"));
                let next = match runs {
                    None => format!("; next: ranklens summary {}", folder.display()),
                    Some(_) if folders.len() > 1 && Some(folder) == folders.last() => {
                        format!("; next: ranklens diff {}", output.display())
                    }
                    Some(_) => String::new(),
                };
                terminal::tell(&format!("ranklens: recorded {calls} of {ranks}{next}"));
            }
            Ok(_) => {}
            Err(error) => terminal::report_error(&error),
        }
        if let Some(signal) = status.signal() {
            signal_hook::low_level::emulate_default_handler(signal)?;
        }
        if !status.success() || is_stopped {
            return Ok(status.code().unwrap_or(1) as u8);
        }
    }
    Ok(0)
}
