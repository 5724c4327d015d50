//! What the Python package calls. This is no part of the Rust API, and changes with that package.
//!
//! Requests and answers are JSON, the answers being those of `--json`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::analysis::anomalies::selection::Selection;
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::counters::{Fitting, Solver};
use crate::analysis::cut::Cut;
use crate::analysis::phase::{self, Crop};
pub use crate::cli::run_with_cluster;
use crate::convert::{Conversion, Converted};
use crate::error::{Error, Result};
use crate::findings::comparison::{Rules, compare_repeats};
use crate::findings::counters::{Counters, analyse, analyse_runs, compare_all};
use crate::findings::inquiry::Inquiry;
use crate::findings::scaling::{Question, scaling};
pub use crate::interrupt::interruptible_pool;
pub use crate::memory::{Shortages, plan_for_python};
use crate::model::{Architecture, Problem, Run, TimeUnit};
use crate::pieces::{self, Job};
pub use crate::pieces::{Handle, Task, Workers, perform};
use crate::read::dashing::{read_architecture, read_table};
pub use crate::read::read_adios_with;
use crate::view::{Study, Subject, write_report};
use crate::write::tables::Tabulator;
use crate::write::{FileTarget, UserFields};
use crate::{RankMatching, read};

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Request {
    Problems,
    Summary,
    Anomalies(Settings, Selection),
    Anomaly(Settings, String),
    Waits,
    Races,
    /// With the number of runs that come before the change.
    Compare(Rules, usize),
    Scaling(Question),
    Diff(RankMatching),
    Counters(CounterRequest),
    Convert(Conversion),
    /// The page as text, or into a file.
    Page(Settings, Option<CounterRequest>, Option<ReportTarget>),
}

#[derive(Deserialize)]
struct ReportTarget {
    output: PathBuf,
    force: bool,
    /// Whether it may hold source text.
    source: bool,
}

#[derive(Deserialize)]
struct CounterRequest {
    /// An application, and maybe one to compare it with. Each is a table, or else runs or folders of runs.
    files: Vec<Vec<PathBuf>>,
    phase: Option<String>,
    procs: Vec<NonZeroU32>,
    arch: Option<PathBuf>,
    solver: Solver,
    trials: NonZeroU32,
    seed: u64,
}

impl CounterRequest {
    fn analyse(self) -> Result<Vec<Counters>> {
        let architecture = self.arch.as_deref().map_or(Ok(Architecture::default()), read_architecture)?;
        let procs = Vec::from_iter(self.procs.into_iter().map(u32::from));
        let fitting =
            Fitting { solver: self.solver, trials: self.trials.get(), seed: self.seed, rescale: true };
        let open = |path: PathBuf| {
            let run = Loaded::open(&path, false, None)?;
            self.phase.as_ref().map_or_else(|| Ok(run.clone()), |name| run.phase(name))
        };
        let of_file = |paths: &Vec<PathBuf>| {
            let name = Vec::from_iter(paths.iter().map(|path| path.display().to_string())).join(" ");
            match &paths[..] {
                [file] if read::may_be_table(file) && self.phase.is_none() => {
                    Ok(analyse(&name, &read_table(file, &procs)?, &architecture, fitting))
                }
                _ => {
                    let loaded: Vec<_> =
                        paths.iter().flat_map(|path| runs_in(path)).map(open).collect::<Result<_>>()?;
                    analyse_runs(&name, &named(&loaded), &procs, architecture.clone(), fitting)
                }
            }
        };
        self.files.iter().map(of_file).collect()
    }
}

fn parse<T: serde::de::DeserializeOwned>(request: &str) -> Result<T> {
    serde_json::from_str::<serde_json::Value>(request)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::Usage(error.to_string()))
}

fn unit_named(name: Option<&str>) -> Result<Option<TimeUnit>> {
    serde_json::from_value(name.into()).map_err(|error| Error::Usage(format!("time_unit: {error}")))
}

fn without_warnings(answer: impl Serialize) -> Result<String> {
    with_warnings(answer, &[])
}

/// An answer that goes with warnings, as the program prints them.
fn with_warnings(answer: impl Serialize, problems: &[Problem]) -> Result<String> {
    with_words(answer, problems.iter().map(Problem::to_string))
}

fn with_words(answer: impl Serialize, warnings: impl IntoIterator<Item = String>) -> Result<String> {
    Ok(serde_json::to_string(&(answer, Vec::from_iter(warnings))).expect("plain data"))
}

/// A run in memory.
#[derive(Clone)]
pub struct Loaded {
    path: Option<PathBuf>,
    name: String,
    run: Arc<Run>,
    /// What `run` was narrowed by.
    phase: Option<String>,
    crop: Crop,
}

impl Loaded {
    fn new(path: Option<PathBuf>, name: String, run: Run) -> Self {
        Self { path, name, run: Arc::new(run), phase: None, crop: Crop::default() }
    }

    pub fn open(path: &Path, strict: bool, unit: Option<&str>) -> Result<Self> {
        let unit = unit_named(unit)?;
        let (name, mut run) = (path.display().to_string(), read::open_with(path, true, |_| {})?);
        run.name_time_unit(unit, &name)?;
        run.problems.refuse_if_strict(strict, &name)?;
        Ok(Self::new(Some(std::path::absolute(path)?), name, run))
    }

    pub fn from_events(batches: &[RecordBatch]) -> Self {
        Self::new(None, "events".into(), read::frame::read_events(batches))
    }

    pub fn phase(&self, name: &str) -> Result<Self> {
        Self { phase: Some(name.into()), ..self.clone() }.narrowed()
    }

    /// What `crop` leaves open stays as it was.
    pub fn part(&self, crop: &str) -> Result<Self> {
        Self { crop: parse::<Crop>(crop)?.or(self.crop.clone()), ..self.clone() }.narrowed()
    }

    fn narrowed(self) -> Result<Self> {
        Ok(Self { run: Arc::new(self.narrowed_anew(&self.crop)?), ..self })
    }

    fn narrowed_anew(&self, crop: &Crop) -> Result<Run> {
        phase::narrow(Run { focus: None, ..self.run.whole().clone() }, self.phase.as_deref(), crop)
    }

    /// A copy is cut by the conversion itself, as on the command line.
    fn convert(&self, mut conversion: Conversion, sources: &[PathBuf]) -> Result<Converted> {
        let Cut { start, end, rank, types } = conversion.cut;
        let Crop { start, end, rank } = Crop { start, end, rank }.or(self.crop.clone());
        conversion.cut = Cut { start, end, rank, types };
        let converter = conversion.checked(sources)?;
        let run =
            if self.crop.keeps_all() { Run::clone(&self.run) } else { self.narrowed_anew(&Crop::default())? };
        converter.of_run(run, &self.name, false)
    }

    pub fn time_unit(&self) -> &'static str {
        self.run.time_unit().name()
    }

    /// At least one batch.
    pub fn table(&self, name: &str, settings: &str) -> Result<Vec<RecordBatch>> {
        let (mut fields, mut batches) = (UserFields::default(), Vec::new());
        fields.add(&self.run.tables);
        let (tabulator, sink) = (Tabulator::new(&self.run.catalog, &fields), &mut |batch| {
            batches.push(batch);
            Ok(())
        });
        if crate::write::tables::OF_ROWS.contains(&name) {
            tabulator.write_rows(name, &self.run.tables, sink)?;
        } else {
            let detection = Detection::new(&self.run, &parse(settings)?)?.cropped(&self.run);
            tabulator.write(name, &self.run.tables, &detection, sink)?;
        }
        Ok(batches)
    }
}

fn named(loaded: &[Loaded]) -> Vec<(String, &Run)> {
    loaded.iter().map(|own| (own.name.clone(), &*own.run)).collect()
}

pub fn runs_in(path: &Path) -> Vec<PathBuf> {
    read::runs_in(path)
}

/// Returns the answer and its warnings.
pub fn answer(request: &str, loaded: &[Loaded]) -> Result<String> {
    let runs = Vec::from_iter(loaded.iter().map(|own| &*own.run));
    let sources = Vec::from_iter(loaded.iter().filter_map(|own| own.path.clone()));
    match parse(request)? {
        Request::Problems => with_warnings(runs[0].problems(), &runs[0].problems()),
        Request::Summary => without_warnings(crate::summarize(runs[0])),
        Request::Anomalies(settings, selection) => {
            without_warnings(crate::find_anomalies(runs[0], &settings, &selection)?)
        }
        Request::Anomaly(settings, id) => {
            without_warnings(Inquiry::new(runs[0], &settings)?.describer().in_full(&id)?)
        }
        Request::Waits => without_warnings(crate::find_waits(runs[0])?),
        Request::Races => without_warnings(crate::find_races(runs[0])?),
        Request::Compare(rules, before) => {
            without_warnings(compare_repeats([&runs[..before], &runs[before..]], rules)?)
        }
        Request::Scaling(question) => without_warnings(scaling(&named(loaded), question)?),
        Request::Diff(matching) => without_warnings(crate::diff(&runs, &matching)?),
        Request::Counters(request) => {
            let mut applications = request.analyse()?;
            if let [first, second] = &mut applications[..] {
                first.comparisons = compare_all([first, second], &[])?;
            }
            let counters = applications.swap_remove(0);
            with_warnings(&counters, &counters.problems)
        }
        Request::Convert(conversion) => {
            // Its problems were told when it was opened.
            let Converted { loss, .. } = loaded[0].convert(conversion, &sources)?;
            with_words((), loss)
        }
        Request::Page(settings, counters, target) => {
            without_warnings(String::from_utf8_lossy(&page(loaded, &settings, counters, target, sources)?))
        }
    }
}

/// Empty if it goes to a `target`, which may be none of the runs' `inputs`.
fn page(
    loaded: &[Loaded],
    settings: &Settings,
    counters: Option<CounterRequest>,
    target: Option<ReportTarget>,
    mut inputs: Vec<PathBuf>,
) -> Result<Vec<u8>> {
    let subjects = loaded.iter().map(|own| Subject::new(own.name.clone(), own.run.clone(), settings));
    let (mut study, mut text) = (Study::new(subjects.collect::<Result<_>>()?), Vec::new());
    if let Some(request) = counters {
        inputs.extend(request.files.iter().flatten().chain(&request.arch).cloned());
        study.applications = request.analyse()?;
        study.compare_applications();
    }
    match target {
        Some(ReportTarget { output, force, source }) => {
            study.sources.are_withheld = !source;
            let file = FileTarget::new(&output, force, read::files_behind(&inputs))?;
            file.write(|out| write_report(out, &study))?;
        }
        None => write_report(&mut text, &study)?,
    }
    Ok(text)
}

/// As [`answer`], for runs that are not in memory.
pub fn answer_on_cluster(
    request: &str,
    paths: &[PathBuf],
    strict: bool,
    unit: Option<&str>,
    workers: &mut dyn Workers,
) -> Result<String> {
    let unit = unit_named(unit)?;
    match parse(request)? {
        Request::Summary => {
            let (summary, warning) = pieces::Request { path: &paths[0], strict, unit }.summary(workers)?;
            with_words(&summary, summary.problems.iter().map(Problem::to_string).chain(warning))
        }
        Request::Waits => {
            let (waits, warning) = pieces::Request { path: &paths[0], strict, unit }.waits(workers)?;
            with_words(&waits, waits.problems.iter().map(Problem::to_string).chain(warning))
        }
        Request::Anomalies(settings, selection) => {
            settings.require_robust("a cluster")?;
            let anomalies = Job::on_cluster(&paths[0], strict, unit, workers)?.anomalies(&selection)?;
            with_warnings(&anomalies, &anomalies.problems)
        }
        Request::Diff(matching) => {
            let (divergence, problems) = pieces::diff(paths, &matching, strict, unit, workers)?;
            with_warnings(divergence, &problems)
        }
        Request::Convert(conversion) => {
            let converter = conversion.checked(paths)?;
            let Converted { problems, loss } = converter.on_cluster(&paths[0], strict, unit, workers)?;
            with_words((), problems.iter().map(Problem::to_string).chain(loss))
        }
        _ => Err(Error::Usage("this needs the run in memory; open it without a client".into())),
    }
}
