//! The command line: arguments in, text out.

mod anomalies;
mod bisect;
mod cluster;
mod compare;
mod convert;
mod counters;
mod demo;
mod diff;
mod dump;
mod follow;
mod manual;
mod memory;
mod options;
mod record;
mod replay;
mod sampled;
mod scaling;
mod source;
mod study;
mod summary;
mod terminal;
mod view;
mod waits;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroU16;
use std::os::fd::AsFd;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

pub use self::cluster::Connect;
use crate::error::{Error, Result};
use crate::{progress, signals};

/// What happened in a parallel run, what was slow, and why two runs differ
#[derive(Parser)]
#[command(name = "ranklens", version, max_term_width = 100)]
#[command(after_help = "Examples:\n  ranklens demo\n  ranklens summary run.trace")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Use at most N threads; results never depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", display_order = 900)]
    threads: Option<NonZeroU16>,
    #[command(flatten)]
    memory: memory::Arguments,
}

#[derive(Subcommand)]
enum Command {
    Summary(summary::Arguments),
    Anomalies(anomalies::Arguments),
    Waits(waits::Arguments),
    Compare(compare::Arguments),
    Scaling(scaling::Arguments),
    Diff(diff::DiffArguments),
    Races(diff::RacesArguments),
    Replay(replay::Arguments),
    Bisect(bisect::Arguments),
    Counters(counters::Arguments),
    Run(study::Arguments),
    View(view::ViewArguments),
    Report(view::ReportArguments),
    Record(record::Arguments),
    Convert(convert::Arguments),
    Dump(dump::Arguments),
    Demo(demo::Arguments),
    Completions(manual::CompletionsArguments),
    Manual(manual::ManualArguments),
}

/// The exit status when `--check` finds something.
const FOUND: u8 = 3;

/// Standard output, without a buffer.
type Out<'a> = &'a mut (dyn Write + Send);

/// Runs the program and returns its exit status. The first argument is the program's name.
pub fn run_command_line(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    run_with_cluster(arguments, &cluster::without_dask)
}

/// As [`run_command_line`], with a way to follow `--scheduler`.
pub fn run_with_cluster(arguments: impl IntoIterator<Item = OsString>, connect: Connect) -> u8 {
    let mut arguments: Vec<OsString> = arguments.into_iter().collect();
    let as_pj_dump = arguments.first().is_some_and(|name| Path::new(name).ends_with("pj_dump"));
    if as_pj_dump {
        arguments.splice(..1, ["ranklens".into(), "dump".into()]);
    }
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            // There is nowhere left to report a failure to print.
            error.print().ok();
            return error.exit_code() as u8;
        }
    };
    match execute(arguments, as_pj_dump, connect) {
        Ok(status) => status,
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            terminal::report_error(&error);
            if matches!(error, Error::Usage(_)) { 2 } else { 1 }
        }
    }
}

fn execute(arguments: Arguments, as_pj_dump: bool, connect: Connect) -> Result<u8> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = arguments.threads.map_or(cores, |threads| usize::from(threads.get()).min(cores.max(64)));
    // A process that embeds us may have made its pool already.
    if let Err(error) = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()
        && std::error::Error::source(&error).is_some()
    {
        return Err(Error::Usage(format!("cannot start {threads} threads ({error}); lower --threads")));
    }
    arguments.memory.apply()?;
    let out = &mut std::fs::File::from(io::stdout().as_fd().try_clone_to_owned()?);
    if matches!(
        arguments.command,
        Command::Convert(_)
            | Command::Report(_)
            | Command::Run(_)
            | Command::Demo(_)
            | Command::Dump(_)
            | Command::View(_)
    ) {
        signals::leave_nothing_behind()?;
    }
    if io::stderr().is_terminal() {
        progress::show();
    }
    // Inside the pool, a parallel step starts without waking a thread. A server must not hold one.
    match arguments.command {
        Command::Record(arguments) => return record::run(&arguments, out),
        Command::Replay(arguments) => return replay::run(&arguments),
        Command::Bisect(arguments) => return bisect::run(&arguments, out),
        Command::Diff(arguments) => return diff::run_diff(&arguments, connect, out),
        Command::Races(arguments) => return diff::run_races(&arguments, out),
        Command::Convert(arguments) => convert::run(&arguments, connect),
        Command::Compare(arguments) => return compare::run(&arguments, out),
        Command::Scaling(arguments) => scaling::run(&arguments, out),
        Command::Waits(arguments) => waits::run(&arguments, connect, out),
        Command::Counters(arguments) => counters::run(&arguments, out),
        Command::Run(arguments) => study::run(&arguments, out),
        Command::View(arguments) => view::view(&arguments, out),
        Command::Summary(arguments) => rayon::scope(|_| summary::run(&arguments, connect, out)),
        Command::Anomalies(arguments) => rayon::scope(|_| anomalies::run(&arguments, connect, out)),
        Command::Dump(arguments) => rayon::scope(|_| dump::run(&arguments, as_pj_dump, out)),
        Command::Report(arguments) => view::report(&arguments),
        Command::Demo(arguments) => demo::run(&arguments, out),
        Command::Completions(arguments) => manual::completions(&arguments, Arguments::command(), out),
        Command::Manual(_) => manual::manual(Arguments::command(), out),
    }?;
    Ok(0)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};
    use itertools::Itertools;

    use super::{Command, dump, view};

    fn parsed(line: &str) -> Command {
        super::Arguments::try_parse_from(line.split(' ')).unwrap().command
    }

    #[test]
    fn a_strict_dump_names_the_input_that_it_refuses() {
        let Command::Dump(arguments) = parsed("ranklens dump --strict examples/tour/mirror") else {
            panic!()
        };
        let refusal = dump::run(&arguments, false, &mut Vec::new()).unwrap_err().to_string();
        assert!(refusal.starts_with("examples/tour/mirror: rank "), "{refusal}");
    }

    #[test]
    fn a_report_refuses_a_phase_of_a_table() {
        let line = "ranklens report examples/counters.csv --phase solve -o -";
        let Command::Report(arguments) = parsed(line) else { panic!() };
        let refusal = view::report(&arguments).unwrap_err().to_string();
        assert_eq!(refusal, "a phase needs recordings; a table of counters has no phases");
    }

    /// `dump` has pj_dump's flags.
    #[test]
    fn a_flag_has_the_same_letter_and_type_of_value_in_every_command() {
        let program = super::Arguments::command();
        let commands = program.get_subcommands().filter(|command| command.get_name() != "dump");
        let flags = commands.flat_map(clap::Command::get_arguments).filter_map(|flag| {
            let value = format!("{:?} {:?}", flag.get_action(), flag.get_value_parser().type_id());
            Some((flag.get_long()?, (flag.get_short(), value)))
        });
        let mut shared = flags.into_group_map();
        shared.retain(|_, uses| uses.len() > 1);
        assert!(shared.len() > 15);
        shared.retain(|_, uses| !uses.iter().all_equal());
        assert!(shared.is_empty(), "{shared:?}");
    }
}
