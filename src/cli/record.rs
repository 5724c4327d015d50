//! `ranklens record`

mod words;

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Out, terminal};
use crate::analysis::words::rank_list;
use crate::error::{Error, Result};
use crate::read::recording::course::Course;
use crate::read::recording::folder::RUN_PREFIX;
use crate::read::recording::jobs::{have_all_ranks, jobs_in};
use crate::record::script::Scripts;
use crate::record::{self, Destination, Ending, Event, Launch, Recorder, Relay, Sampler};
use crate::replay;

const SUCCESS: Ending = Ending::Status(0);

/// Record the MPI calls of an unmodified program, and sample its computation
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens record -o run -- mpirun -np 8 ./app\n  ranklens record -o runs --runs 5 --shake -- mpirun -np 8 ./app\n  srun ranklens record -o run -- ./app"
)]
pub(super) struct Arguments {
    /// The folder for the recording
    #[arg(short, long, value_name = "DIR", required_unless_present = "build_only")]
    output: Option<PathBuf>,
    #[command(flatten)]
    series: Series,
    /// Only build the recorder and print its path, for nodes that have no compiler
    #[arg(long)]
    build_only: bool,
    #[command(flatten)]
    options: Options,
}

/// How the command is repeated and varied.
#[derive(Args, Clone, Copy, Default)]
pub(super) struct Series {
    /// Run the command N times, into DIR/run-1 to DIR/run-N
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU32>,
    /// Delay sends a little at random, so that races show
    #[arg(long)]
    shake: bool,
    /// The seed of those delays; each further run takes the next [default: a random one]
    #[arg(long, value_name = "N", requires = "shake")]
    seed: Option<u64>,
}

/// What is recorded, and of which command.
#[derive(Args)]
pub(super) struct Options {
    /// Record no call stacks and no samples, which is cheapest
    #[arg(long)]
    no_stacks: bool,
    /// Record only the MPI calls, with their stacks
    #[arg(long)]
    no_sampling: bool,
    /// How many samples to take in a second of a running thread
    #[arg(long, value_name = "HZ", default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    #[arg(conflicts_with_all = ["no_stacks", "no_sampling"])]
    sample_rate: u32,
    /// Count these besides cycles and instructions, named as by `perf list`, such as cache-misses,page-faults
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["no_stacks", "no_sampling"])]
    events: Vec<Event>,
    /// Keep a hash of all data that is sent and received, so that diff can tell where it first differs
    #[arg(long)]
    contents: bool,
    /// The MPI compiler that builds the recorder [default: the one that fits the program]
    #[arg(long, value_name = "PATH")]
    mpicc: Option<PathBuf>,
    /// Replace a recording that is in DIR
    #[arg(long)]
    force: bool,
    /// The launcher and the program, or under a launcher the program alone
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

pub(super) struct Replay {
    pub course: Course,
    pub scripts: Scripts,
}

pub(super) fn run(Arguments { output, series, build_only, options }: &Arguments, out: Out) -> Result<u8> {
    if *build_only {
        let recorder = Recorder::for_command(&options.command, options.mpicc.as_deref())?;
        writeln!(out, "{}", recorder.layer().display())?;
        return Ok(0);
    }
    conduct(options, output.as_deref(), *series, None)
}

pub(super) fn check_command(command: &[OsString]) -> Result<()> {
    let missing =
        || Error::Usage("the command is missing; it comes last, as in -- mpirun -np 8 ./app".into());
    let program = command.first().ok_or_else(missing)?;
    which::which(program).map(drop).map_err(|_| Error::input(program.display(), "there is no such program"))
}

/// Returns the command's exit status, or 1 if it succeeded and was not recorded whole. A replay is recorded even
/// without an `output`, since that tells where it fails.
pub(super) fn conduct(
    options: &Options,
    output: Option<&Path>,
    series: Series,
    replay: Option<Replay>,
) -> Result<u8> {
    let (command, mut relay) = (&options.command, Relay::new()?);
    check_command(command)?;
    let rank = record::own_rank(command);
    if series.runs.is_some() && rank.is_some() {
        return Err(Error::Usage(
            "--runs needs the launcher inside: ranklens record --runs N -o DIR -- mpirun ...".into(),
        ));
    }
    let sampler = Sampler { rate: options.sample_rate, events: Event::with_defaults(&options.events)? };
    let is_kept = output.is_some();
    let sampler = (!options.no_stacks && !options.no_sampling && is_kept).then_some(sampler);
    let recorder = Recorder::for_command(command, options.mpicc.as_deref())?;
    let scratch = (!is_kept).then(|| recorder.scratch()).transpose()?;
    let output = &output
        .map(Path::to_owned)
        .or(scratch.as_ref().map(|own| own.path("run")))
        .expect("it is one or the other");
    let job = if rank.is_some() { recorder.name_of_launch()? } else { format!("{:x}", random()) };
    let destination = Destination::open(output, options.force, &job, rank.unwrap_or(0))?;
    let mut session =
        Session { options, series, replay, output, is_kept, recorder, sampler, rank, calls: 0, excuse: None };
    let ending = session.record_all(&destination, &mut relay);
    let has_succeeded =
        matches!(ending, Ok(SUCCESS)) && session.excuse.is_none() && relay.stopped_by().is_none();
    let closed = destination.close(has_succeeded)?;
    session.excuse.iter().for_each(|cause| terminal::report_error(&Error::Input(cause.clone())));
    // A rank that replays by itself has a folder of its own.
    let closed = closed.filter(|_| is_kept || (rank.is_none() && session.excuse.is_none()));
    let is_whole = closed.is_none_or(|closed| session.report(&closed)) && session.excuse.is_none();
    drop(scratch);
    match ending? {
        SUCCESS if !is_whole => Ok(1),
        Ending::Status(status) => Ok(status),
        Ending::Signal(signal) => Ok(signal_hook::low_level::emulate_default_handler(signal).map(|()| 1)?),
    }
}

pub(super) fn random() -> u64 {
    getrandom::u64().unwrap_or(0)
}

struct Session<'a> {
    options: &'a Options,
    series: Series,
    replay: Option<Replay>,
    output: &'a Path,
    /// The user wants the recording.
    is_kept: bool,
    recorder: Recorder,
    sampler: Option<Sampler>,
    rank: Option<u32>,
    calls: usize,
    /// Why a process could not be recorded, or a replay failed.
    excuse: Option<String>,
}

impl Session<'_> {
    /// Stops at the first run that fails, or that is not recorded whole.
    fn record_all(&mut self, destination: &Destination, relay: &mut Relay) -> Result<Ending> {
        let Series { runs, shake, seed } = self.series;
        let seed = seed.unwrap_or_else(random);
        let count = runs.map_or(1, NonZeroU32::get);
        for run in 0..count {
            if let Some(signal) = relay.stopped_by() {
                return Ok(Ending::Signal(signal));
            }
            let name = runs.map_or(String::new(), |_| format!("{RUN_PREFIX}{}", run + 1));
            let place = &destination.place(name.as_ref())?;
            destination.expect_more_runs(run + 1 < count)?;
            let ending = self.record_one(place, shake.then_some(seed.wrapping_add(run.into())), relay)?;
            if runs.is_some() {
                record::tidy(place)?;
                let jobs = jobs_in(place);
                if jobs.is_empty() && run > 0 {
                    destination.expect_more_runs(true)?;
                    terminal::report_error(&Error::input(
                        self.output.join(name).display(),
                        self.why_nothing(),
                    ));
                }
                if !have_all_ranks(&jobs) && ending == SUCCESS {
                    return Ok(Ending::Status(1));
                }
            }
            if ending != SUCCESS || self.excuse.is_some() {
                return Ok(ending);
            }
        }
        Ok(SUCCESS)
    }

    fn record_one(&mut self, place: &Path, shake: Option<u64>, relay: &mut Relay) -> Result<Ending> {
        let launch = Launch {
            command: &self.options.command,
            recorder: &self.recorder,
            place,
            stacks: !self.options.no_stacks,
            contents: self.options.contents,
            shake,
            sampler: self.sampler.as_ref(),
            logs: None,
        };
        self.replay.iter().try_for_each(|replay| replay.scripts.write(place))?;
        let limits =
            self.replay.as_ref().filter(|_| self.rank.is_none()).map(|own| replay::limits(&own.course));
        let watched = || match self.rank {
            Some(rank) if rank > 0 || !self.is_kept => launch.run(relay),
            _ => record::while_watching(place, |job| self.warn_early(job), || launch.run(relay)),
        };
        let (ending, halt) = record::within_limits(place, limits.unwrap_or_default(), watched);
        let failure =
            self.replay.as_mut().map(|own| replay::failure(&mut own.course, place, halt, self.rank));
        let failure = failure.transpose()?.flatten();
        if self.is_kept {
            self.complete(place);
        }
        let ending = if failure.is_some() { Ending::Status(1) } else { ending? };
        self.excuse = record::take_excuse(place).or(failure);
        Ok(ending)
    }

    /// A failure here loses no events, so the command's status still counts.
    fn complete(&mut self, place: &Path) {
        match record::complete(place, self.rank) {
            Ok(totals) => {
                self.calls += totals.calls;
                if self.rank.is_none() && !totals.unfinished.is_empty() {
                    let ranks = rank_list(&Vec::from_iter(totals.unfinished));
                    terminal::warn(format_args!(
                        "the command ended before {ranks} came to MPI_Finalize; `ranklens summary` tells where they were"
                    ));
                }
                let is_named = |name: &&String| self.options.events.iter().any(|event| event.name == **name);
                for event in totals.uncounted.iter().filter(is_named).filter(|_| self.rank.unwrap_or(0) == 0)
                {
                    terminal::warn(format_args!(
                        "{event} was not counted: the machine has no such counter free, or does not allow it"
                    ));
                }
                for module in totals.unresolved {
                    terminal::warn(format_args!(
                        "{module} has changed or is out of reach, so its functions get no names"
                    ));
                }
            }
            Err(error) => terminal::report_error(&error),
        }
    }
}
