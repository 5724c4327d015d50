//! Runs the command once, and passes signals on to it.

use std::env;
use std::ffi::{OsStr, OsString, c_int};
use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use super::build::Recorder;
use super::events::Event;
use crate::error::{Error, Result};
use crate::signals::catch_ending;

/// The variable in which the agent leaves its settings. A user opts out by emptying it, and Open MPI
/// tells other nodes so because of its prefix.
pub(super) const SETTINGS: &str = "OMPI_RANKLENS";
/// The program through which Open MPI 4 starts each rank.
pub(super) const FORK_AGENT: &str = "OMPI_MCA_orte_fork_agent";
/// The same for Open MPI 5.
pub(super) const EXEC_AGENT: &str = "PRTE_MCA_odls_base_exec_agent";

/// How `record` is to end.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Status(u8),
    Signal(c_int),
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or(Self::Status(status.code().unwrap_or(1) as u8), Self::Signal)
    }
}

/// Lets `record` outlive a command that is interrupted, so that its recording can be completed.
pub(crate) struct Relay {
    signals: Signals,
    stopped_by: Option<c_int>,
}

impl Relay {
    pub fn new() -> io::Result<Self> {
        let signals = catch_ending()?;
        signals.add_signal(SIGCHLD)?;
        Ok(Self { signals, stopped_by: None })
    }

    fn note(&mut self, signal: c_int) {
        // Batch systems use these to warn a job, which then goes on.
        if ![SIGCHLD, SIGUSR1, SIGUSR2].contains(&signal) {
            self.stopped_by.get_or_insert(signal);
        }
    }

    /// The signal that has told us to stop, if one has.
    pub fn stopped_by(&mut self) -> Option<c_int> {
        self.signals.pending().for_each(|signal| self.note(signal));
        self.stopped_by
    }

    fn wait_for(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for signal in self.signals.wait().filter(|&signal| signal != SIGCHLD) {
                self.note(signal);
                // A terminal has sent these to the command already, and mpirun takes a second one badly.
                let is_delivered = [SIGINT, SIGQUIT].contains(&signal) && io::stdin().is_terminal();
                if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !is_delivered) {
                    kill_process(Pid::from_child(child), signal).ok();
                }
            }
        }
    }
}

pub(crate) struct Sampler {
    /// Samples in a second of a running thread.
    pub rate: u32,
    pub events: Vec<Event>,
}

pub(crate) struct Launch<'a> {
    pub command: &'a [OsString],
    pub recorder: &'a Recorder,
    /// An absolute path.
    pub place: &'a Path,
    pub stacks: bool,
    pub contents: bool,
    pub shake: Option<u64>,
    pub sampler: Option<&'a Sampler>,
    /// For its standard output and error, if they are not to be ours.
    pub logs: Option<&'a [File; 2]>,
}

impl Launch<'_> {
    /// `GATE:EXTRAS:SEED:RATE:EVENTS:FOLDER`. The folder is in hexadecimal, since Open MPI hands this to a shell.
    fn settings(&self) -> OsString {
        let extras = [(self.stacks, "stacks"), (self.contents, "contents")];
        let extras = extras.iter().filter(|(is_on, _)| *is_on).map(|(_, word)| word).join(",");
        let seed = self.shake.map(|seed| seed.to_string()).unwrap_or_default();
        let rate = self.sampler.map_or(0, |sampler| sampler.rate);
        let events = self.sampler.iter().flat_map(|sampler| &sampler.events).map(Event::setting).join(",");
        let folder = self.place.as_os_str().as_encoded_bytes().iter().map(|byte| format!("{byte:02x}"));
        let mut settings = self.recorder.gate().into_os_string();
        settings.push(format!(":{extras}:{seed}:{rate}:{events}:{}", String::from_iter(folder)));
        settings
    }

    pub fn run(&self, relay: &mut Relay) -> Result<Ending> {
        let (agent, settings) = (self.recorder.agent(), self.settings());
        let ours = [agent.clone().into_os_string(), settings.clone()];
        // An agent of the user's own comes after ours.
        let agents = [FORK_AGENT, EXEC_AGENT].map(|name| {
            let words = Vec::from_iter(ours.iter().cloned().chain(env::var_os(name)));
            (name, words.join(OsStr::new(" ")))
        });
        rewind_input().ok();
        let mut command = Command::new(&agent);
        command.arg(&settings).args(self.command).env(SETTINGS, &settings).envs(agents);
        if let Some([output, errors]) = self.logs {
            command.stdout(output.try_clone()?).stderr(errors.try_clone()?);
        }
        let mut child = command.spawn().map_err(|error| Error::input(agent.display(), error))?;
        Ok(relay.wait_for(&mut child)?.into())
    }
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
