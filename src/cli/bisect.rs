//! `ranklens bisect`

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;
use regex::Regex;

use super::record::{check_command, random};
use super::terminal::{self, Page, Presentation};
use super::{FOUND, Out};
use crate::analysis::words::{count, counted};
use crate::bisect::{Criteria, Earlier, Request, Search};
use crate::error::{Error, Result};
use crate::findings::bisection::{Bisection, JudgedSite};
use crate::record::{Recorder, Relay, own_rank};

/// Find the race that changes a program's answer
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens bisect -o search -- mpirun -np 8 ./app\n  ranklens bisect -o search --file result.dat --tolerance 1e-12 -- mpirun -np 8 ./app\n  ranklens bisect -o search --judge 'grep -q PASSED' -- mpirun -np 8 ./app"
)]
pub(super) struct Arguments {
    /// The folder for the runs
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Run the command at most N times
    #[arg(long, value_name = "N", default_value = "100")]
    runs: NonZeroU32,
    /// Take the answer from this file, and not from standard output; may be repeated
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Count only the lines that match this regular expression; may be repeated
    #[arg(long, value_name = "PATTERN")]
    keep: Vec<String>,
    /// Leave out the lines that match this one; may be repeated
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// Take numbers as equal within this: relative above 1, and absolute below
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = not_negative)]
    tolerance: f64,
    /// Let a shell command judge each run, whose output it reads: status 0 is good, 125 unknown, and any lower one bad
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["file", "keep", "ignore", "tolerance"])]
    judge: Option<String>,
    /// End a run after so many seconds [default: 10, and ten times the longest so far]
    #[arg(long, value_name = "SECONDS", value_parser = not_negative)]
    timeout: Option<f64>,
    /// The seed of the first run's delays; each further run takes the next [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The MPI compiler that builds the recorder [default: the one that fits the program]
    #[arg(long, value_name = "PATH")]
    mpicc: Option<PathBuf>,
    /// Go on with the search in DIR; the program must not have changed
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Replace a search that is in DIR
    #[arg(long)]
    force: bool,
    /// Exit with status 3 if there are several answers
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    presentation: Presentation,
    /// The launcher and the program
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| *number >= 0.0 && number.is_finite())
        .ok_or("it must be a number, and not below 0")
}

fn patterns(texts: &[String]) -> Result<Vec<Regex>> {
    texts.iter().map(|text| Regex::new(text).map_err(|error| Error::Usage(error.to_string()))).collect()
}

impl Arguments {
    fn request(&self) -> Result<Request<'_>> {
        let Self { command, tolerance, .. } = self;
        check_command(command)?;
        if own_rank(command).is_some() {
            return Err(Error::Usage(
                "bisect needs the launcher inside: ranklens bisect -o DIR -- mpirun ...".into(),
            ));
        }
        let (keep, ignore) = (patterns(&self.keep)?, patterns(&self.ignore)?);
        Ok(Request {
            command,
            folder: &self.output,
            earlier: match (self.resume, self.force) {
                (true, _) => Earlier::Resume,
                (_, true) => Earlier::Replace,
                _ => Earlier::Refuse,
            },
            criteria: Criteria {
                files: self.file.clone(),
                keep,
                ignore,
                tolerance: *tolerance,
                judge: self.judge.clone(),
            },
            time_out: self.timeout,
            recorder: Recorder::for_command(command, self.mpicc.as_deref())?,
        })
    }
}

/// An interrupted search tells what it has learnt, and then ends by the signal.
pub(super) fn run(arguments: &Arguments, out: Out) -> Result<u8> {
    let mut relay = Relay::new()?;
    let (mut search, seed) = (Search::open(arguments.request()?)?, arguments.seed.unwrap_or_else(random));
    while search.run_count() < arguments.runs.get() as usize && relay.stopped_by().is_none() {
        let Some(progress) = search.step(&mut relay, seed.wrapping_add(search.run_count() as u64))? else {
            break;
        };
        if io::stderr().is_terminal() {
            terminal::tell(&progress);
        }
    }
    let found = search.report()?;
    let shown =
        arguments.presentation.show(out, &found, |page| describe(page, &found, arguments.presentation.top));
    // A closed pipe must not cost the folder its conclusion.
    search.conclude(&found)?;
    shown?;
    match relay.stopped_by() {
        Some(signal) => Ok(signal_hook::low_level::emulate_default_handler(signal).map(|()| 1)?),
        None => Ok(if arguments.check && found.answers > 1 { FOUND } else { 0 }),
    }
}

fn describe(page: &mut Page, found: &Bisection, top: usize) {
    page.heading(&found.headline);
    found.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    if !found.sites.is_empty() {
        page.heading("Races");
        let titles = ["changes it", ">count", "call", "function", "place", "<evidence"];
        page.table(titles, found.sites.iter().take(top).map(row));
        page.more(found.sites.len(), top, "other site");
    }
    if !found.masked.is_empty() {
        page.heading("Masked");
        found.masked.iter().take(top).for_each(|line| page.line(line));
        page.more(found.masked.len(), top, "other line");
    }
    page.heading(&format!(
        "{} in {}{}",
        counted(found.answers as u64, "answer"),
        counted(found.runs as u64, "run"),
        if found.is_repeatable { ", and how to repeat them" } else { ", which a replay need not repeat" }
    ));
    for seen in found.replays.iter().take(top) {
        page.line(&format!("{} ({})", seen.answer, counted(seen.runs.len() as u64, "run")));
        if found.is_repeatable {
            page.line(&format!("  {}", seen.replay));
        }
    }
    page.more(found.replays.len(), top, "other answer");
}

fn row(site: &JudgedSite) -> [String; 6] {
    [
        site.changes_answer.map_or("unknown", |changes| if changes { "yes" } else { "no" }).into(),
        count(site.count),
        site.place.call.clone(),
        site.place.function.clone().unwrap_or_default(),
        site.place.position().unwrap_or_default(),
        site.grounds(),
    ]
}
