//! Runs a command with the layer preloaded into its MPI ranks, and completes the recording.

mod build;
mod library;
mod wrappers;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::{env, thread};

pub(crate) use build::layer_for;
use rayon::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use crate::error::{Error, Result};
use crate::folders::entries;
use crate::read::recording::{Log, Symbols, is_symbols_file, rank_of_file};
use crate::write::FileTarget;

pub(crate) struct Job<'a> {
    pub command: &'a [OsString],
    pub layer: &'a Path,
    pub folder: &'a Path,
    pub stacks: bool,
    pub shake: Option<u64>,
}

/// Our rank, if a launcher started us once for each.
pub(crate) fn own_rank(command: &[OsString]) -> Option<u32> {
    // A batch script has SLURM_PROCID too, but only a step of srun's has SLURM_STEP_ID.
    let of_slurm = || env::var_os("SLURM_STEP_ID").and_then(|_| env::var("SLURM_PROCID").ok());
    let rank = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID"]
        .iter()
        .find_map(|name| env::var(name).ok());
    rank.or_else(of_slurm).filter(|_| !command.iter().any(|word| library::is_launcher(word)))?.parse().ok()
}

/// The event files of one rank or of all.
pub(crate) fn event_files(folder: &Path, rank: Option<u32>) -> Vec<PathBuf> {
    entries(folder)
        .filter(|path| rank_of_file(path).is_some_and(|own| rank.is_none_or(|rank| rank == own)))
        .collect()
}

/// Makes the folder, without an earlier recording of this rank or of any. Other files stay.
pub(crate) fn prepare(folder: &Path, rank: Option<u32>, force: bool) -> Result<()> {
    let mut earlier = event_files(folder, rank);
    if !earlier.is_empty() && !force {
        return Err(Error::Usage(format!(
            "{} holds a recording; pass --force to replace it",
            folder.display()
        )));
    }
    earlier.extend(entries(folder).filter(|path| rank.is_none() && is_symbols_file(path)));
    let prepared = earlier.iter().try_for_each(fs::remove_file).and_then(|()| fs::create_dir_all(folder));
    Ok(prepared.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", folder.display())))?)
}

/// Lets each run read standard input from where the first did. It fails for a pipe or a terminal.
fn rewind_input() -> io::Result<()> {
    static START: OnceLock<u64> = OnceLock::new();
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let position = input.stream_position()?;
    let start = *START.get_or_init(|| position);
    if start != position {
        input.seek(SeekFrom::Start(start))?;
    }
    Ok(())
}

impl Job<'_> {
    /// Outlives the command also when it is interrupted, so that its recording can be completed.
    pub fn run(&self) -> Result<(ExitStatus, bool)> {
        let mut preload = env::var_os("LD_PRELOAD").unwrap_or_default();
        preload.push(if preload.is_empty() { "" } else { ":" });
        preload.push(self.layer);
        let mut variables =
            vec![("LD_PRELOAD", preload), ("RANKLENS_RECORDING", std::path::absolute(self.folder)?.into())];
        variables.extend((!self.stacks).then(|| ("RANKLENS_NO_STACKS", "1".into())));
        variables.extend(self.shake.map(|seed| ("RANKLENS_SHAKE", seed.to_string().into())));

        let (program, arguments) = self.command.split_first().expect("clap requires a command");
        let mut command = Command::new(program);
        // Other launchers hand the whole environment to other nodes by themselves.
        if library::launcher_is_open_mpi(program) == Some(true)
            && env::var_os("OMPI_MCA_mca_base_env_list").is_none()
        {
            command.args(variables.iter().flat_map(|(name, _)| ["-x", name]));
        }
        rewind_input().ok();
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2])?;
        let mut child = command
            .args(arguments)
            .envs(variables)
            .spawn()
            .map_err(|error| Error::input(program.display(), error))?;
        let (handle, pid) = (signals.handle(), Pid::from_child(&child));
        let forwarder = thread::spawn(move || {
            signals.forever().fold(false, |is_stopped, signal| {
                // A terminal has sent Ctrl-C to the command already, and mpirun takes a second one badly.
                if let Some(signal) =
                    Signal::from_named_raw(signal).filter(|_| signal != SIGINT || !io::stdin().is_terminal())
                {
                    kill_process(pid, signal).ok();
                }
                is_stopped || ![SIGUSR1, SIGUSR2].contains(&signal)
            })
        });
        let status = child.wait()?;
        handle.close();
        Ok((status, forwarder.join().unwrap_or(true)))
    }
}

/// What a completed recording holds.
pub(crate) struct Outcome {
    pub ranks: usize,
    pub calls: usize,
}

/// Trims the event files of one rank or of all, and stores the symbols of their stacks.
pub(crate) fn complete(folder: &Path, rank: Option<u32>) -> Result<Outcome> {
    let trim = |path: &PathBuf| {
        let mut log = Log::read(path).ok()?;
        // A rank that is still running holds a lock, and would die if its file shrank.
        let file = File::options().write(true).open(path).ok()?;
        if !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            file.set_len(log.length).ok()?;
        }
        let calls = std::mem::take(&mut log.calls).len();
        log.facts = Vec::new();
        Some((log, calls))
    };
    let (logs, calls): (Vec<Log>, Vec<usize>) = event_files(folder, rank).par_iter().filter_map(trim).unzip();
    let fresh = Symbols::load(folder).missing(&logs);
    if !fresh.is_empty() {
        let name = rank.map_or("symbols.json".into(), |rank| format!("symbols-{rank}.json"));
        FileTarget::new(&folder.join(name), true, Vec::new())?
            .write(|out| Ok(serde_json::to_writer(out, &fresh)?))?;
    }
    Ok(Outcome { ranks: logs.iter().filter(|log| log.header.thread == 0).count(), calls: calls.iter().sum() })
}
