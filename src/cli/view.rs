//! `ranklens view` and `ranklens report`

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io};

use clap::Args;

use super::counters::CounterOptions;
use super::source::Sources;
use super::{Out, terminal};
use crate::analysis::anomalies::Settings;
use crate::bisect::Conclusion;
use crate::error::{Error, Result};
use crate::model::{Run, TimeUnit};
use crate::read::{self, Input, holds_counters};
use crate::view::{Live, Server, Study, Subject, write_report};
use crate::write::{FileTarget, Scratch};

/// Explore runs in a browser
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens view run.trace\n  ranklens view --no-open --port 8600 chimbuko/provdb"
)]
pub(super) struct ViewArguments {
    #[command(flatten)]
    sources: Sources,
    /// Listen on this port of 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Read a recording, a Paje file or a pipe while it is written, and keep the page current
    #[arg(long, conflicts_with_all = ["strict", "phase", "start", "end", "rank"])]
    follow: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    counters: CounterOptions,
}

/// Write the page of `view` as one HTML file that opens offline
#[derive(Args)]
#[command(after_help = "Example:\n  ranklens report run.trace -o run.html")]
pub(super) struct ReportArguments {
    #[command(flatten)]
    sources: Sources,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Leave all source text out; names of files and numbers of lines stay
    #[arg(long)]
    no_source: bool,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    counters: CounterOptions,
}

/// The folder of a search stands for the runs that show its conclusion. Other paths stay as they are.
pub(super) fn runs_to_show(paths: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Option<Conclusion>)> {
    if let [folder] = &paths[..]
        && let Some(conclusion) = Conclusion::read(folder)?
    {
        return Ok((conclusion.telling_runs(folder), Some(conclusion)));
    }
    Ok((paths, None))
}

fn study(sources: &Sources, settings: &Settings, counters: &CounterOptions) -> Result<Study> {
    settings.check()?;
    let subject = |(name, run): (String, Run)| Subject::new(name, run, settings);
    let (tables, runs): (Vec<_>, Vec<_>) =
        sources.runs.iter().cloned().partition(|path| holds_counters(path));
    if !tables.is_empty() {
        if !sources.crop.keeps_all() {
            return Err(Error::Usage(
                "--start, --end and --rank need runs, and not a table of counters".into(),
            ));
        }
        sources.phase.refuse_for_table()?;
    }
    let (runs, conclusion) = runs_to_show(runs)?;
    let runs = Sources { runs, phase: sources.phase.clone(), crop: sources.crop.clone(), ..*sources }
        .read_and_warn()?;
    let mut study = Study::new(runs.into_iter().map(subject).collect::<Result<_>>()?);
    for path in &tables {
        study.applications.push(counters.analyse_table(&path.display().to_string(), path, sources.strict)?);
    }
    study.compare_applications();
    study.conclusion = conclusion;
    Ok(study)
}

pub(super) fn view(arguments: &ViewArguments, out: Out) -> Result<()> {
    let port = arguments.port.unwrap_or(0);
    let server =
        Server::bind(port).map_err(|error| Error::Usage(format!("cannot listen on port {port}: {error}")))?;
    if !arguments.follow {
        let study = study(&arguments.sources, &arguments.settings, &arguments.counters)?;
        return serve(server, study, None, !arguments.no_open, out);
    }
    let [path] = &arguments.sources.runs[..] else {
        return Err(Error::Usage("--follow takes one run".into()));
    };
    let live = Live::new(Input::name_of(path), arguments.settings.clone());
    let study = live.fresh_study()?.expect("the first is news");
    follow_in_background(live.clone(), path.clone(), arguments.sources.unit.time_unit)?;
    serve(server, study, Some(live), !arguments.no_open, out)
}

fn follow_in_background(live: Arc<Live>, path: PathBuf, unit: Option<TimeUnit>) -> io::Result<()> {
    // Following waits most of the time, and must not keep a thread from the page.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(io::Error::other)?;
    pool.spawn(move || {
        let followed = read::follow(&path, unit, &Arc::default(), &mut |catalog, tables| {
            live.add(catalog, tables);
            Ok(())
        });
        followed.as_ref().err().into_iter().for_each(terminal::report_error);
        let can_be_reread = || path.is_dir() || path.is_file();
        live.finish(followed, || can_be_reread().then(|| read::open_checked(&path, false, unit).ok())?);
    });
    Ok(())
}

fn serve(server: Server, study: Study, live: Option<Arc<Live>>, open: bool, out: Out) -> Result<()> {
    let (address, port) = (server.address(), server.port);
    writeln!(out, "{address}")?;
    let is_remote = env::var_os("SSH_CONNECTION").is_some();
    if is_remote {
        let (user, host) =
            (env::var("USER").map_or(String::new(), |user| user + "@"), gethostname::gethostname());
        terminal::tell(&format!(
            "On your own computer, run this and then open the address:  ssh -N -L {port}:127.0.0.1:{port} {user}{}",
            host.display()
        ));
    }
    terminal::tell("Ctrl-C stops the server.");
    let _launcher = (open && !is_remote).then(|| open_in_browser(&address));
    Ok(server.serve(study, live)?)
}

/// The browser gets a private file that leads on, since others can read its command line. Returns that file's folder.
fn open_in_browser(address: &str) -> io::Result<Scratch> {
    let scratch = Scratch::private()?;
    let launcher = scratch.path("ranklens.html");
    std::fs::write(
        &launcher,
        format!(r#"<!doctype html><meta http-equiv="refresh" content="0;url={address}">"#),
    )?;
    open::that_detached(launcher)
        .inspect_err(|_| terminal::tell("No browser could be started; open the address yourself."))?;
    Ok(scratch)
}

pub(super) fn report(arguments: &ReportArguments) -> Result<()> {
    let inputs = arguments.sources.runs.iter().chain(&arguments.counters.arch);
    let target = FileTarget::new(&arguments.output, arguments.force, read::files_behind(inputs))?;
    let mut study = study(&arguments.sources, &arguments.settings, &arguments.counters)?;
    study.sources.are_withheld = arguments.no_source;
    target.write(|file| write_report(file, &study))?;
    if !target.is_standard_output() {
        terminal::tell(&format!("Wrote {}", arguments.output.display()));
    }
    Ok(())
}
