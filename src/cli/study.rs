//! `ranklens run`

mod pairs;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;

use self::pairs::{Application, describe_compatibility, describe_runtimes};
use super::counters::{self, CounterOptions};
use super::options::{USUAL_SEED, USUAL_TRIALS};
use super::source::{NamedPhase, NamedUnit, NoCrop, Source};
use super::terminal::{self, Page};
use super::{Out, anomalies, diff, summary, waits};
use crate::analysis::anomalies::Settings;
use crate::analysis::anomalies::selection::Selection;
use crate::analysis::counters::{Fitting, Solver};
use crate::error::{Error, Result};
use crate::findings::anomalies::Anomalies;
use crate::findings::comparison::{THRESHOLD, compare};
use crate::findings::inquiry::{find_waits, summarize};
use crate::findings::races::find_races;
use crate::model::TimeUnit;
use crate::read::dashing::config::{Block, Config, Task, read_config};
use crate::read::{self, holds_counters};
use crate::view::{Study, Subject, write_report};
use crate::write::FileTarget;

const TOP: usize = 5;

/// Run the analyses that a DASHING-style configuration lists, and write one report
#[derive(Args)]
#[command(after_help = "Example:\n  ranklens run examples/study.yml -o study.html")]
pub(super) struct Arguments {
    /// A YAML file of named blocks
    config: PathBuf,
    /// The block to run
    #[arg(long, value_name = "NAME", default_value = "main")]
    block: String,
    /// The report to write [default: the configuration's name with .html, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the report if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    unit: NamedUnit,
}

fn architecture_folder(block: &Block) -> Result<Option<PathBuf>> {
    let folder = |name: &str| {
        let places = [block.path(name), block.path(format!("resources/{name}"))];
        places.into_iter().find(|path| path.is_dir())
    };
    let Some(name) = block.get::<String>("arch")? else { return Ok(folder("haswell")) };
    let advice = "drop the key to use the built-in groups";
    let cause = format!("arch: there is no folder {name} or resources/{name}; {advice}");
    folder(&name).map(Some).ok_or_else(|| Error::input(&block.id, cause))
}

fn counter_options(block: &Block) -> Result<CounterOptions> {
    let arch = architecture_folder(block)?;
    let fitting = Fitting {
        solver: if block.flag("rsm_use_nn_solver")? == Some(true) { Solver::Nnls } else { Solver::Lstsq },
        trials: block.get("rsm_iters")?.map_or(USUAL_TRIALS, NonZeroU32::get),
        seed: block.get("seed")?.unwrap_or(USUAL_SEED),
        rescale: block.flag("data_rescale")?.unwrap_or(true),
    };
    let procs = block.get::<Vec<NonZeroU32>>("procs")?.into_iter().flatten().map(u32::from).collect();
    Ok(CounterOptions { procs, arch, fitting })
}

fn warn_of_missing_loads(name: &str) {
    terminal::warn(format_args!(
        "load_imbalance is skipped for {name}: it needs the counters of single processes, as perf-dump's HDF5 files have them"
    ));
}

fn describe_run(page: &mut Page, subject: &Subject, task: Task) -> Result<()> {
    match task {
        Task::Summary => summary::describe(page, &summarize(&subject.run), TOP),
        Task::Waits => waits::describe(page, &find_waits(&subject.run)?, TOP),
        Task::Races => diff::describe_races(page, &find_races(&subject.run)?, TOP),
        Task::Anomalies => anomalies::overview(
            page,
            &Anomalies::of(&subject.inquiry.plain_describer(), &Selection::default())?,
            &Selection::default(),
            TOP,
        ),
        _ => {}
    }
    Ok(())
}

/// A block that has data.
struct DataSet<'a> {
    block: &'a Block,
    path: &'a Path,
    name: String,
    phase: NamedPhase,
    /// Its own, and then those of the main block.
    tasks: Vec<Task>,
}

impl<'a> DataSet<'a> {
    fn new(block: &'a Block, path: &'a Path, main: &Block) -> Result<Self> {
        Ok(Self {
            block,
            path,
            name: block.get("name")?.unwrap_or(block.id.clone()),
            phase: NamedPhase { name: block.get("phase")? },
            tasks: block.tasks.iter().chain(&main.tasks).copied().unique().collect(),
        })
    }

    fn is_about_counters(&self) -> bool {
        self.block.tasks.contains(&Task::Counters) || holds_counters(self.path)
    }

    fn describe_counters(&self, page: &mut Page) -> Result<Application> {
        let options = counter_options(self.block)?;
        let found = options.analyse(Some(&self.name), &[self.path.into()], &self.phase, false)?;
        counters::describe(page, &found, TOP);
        if self.tasks.contains(&Task::LoadImbalance) {
            if found.load_imbalance.is_empty() {
                warn_of_missing_loads(&self.name);
            }
            counters::load_imbalance(page, &found, TOP);
        }
        Ok(Application { id: self.block.id.clone(), counters: found })
    }

    /// The block's own unit of time comes before `unit`.
    fn describe_runs(&self, page: &mut Page, unit: Option<TimeUnit>) -> Result<Vec<Subject>> {
        let Self { block, name, phase, tasks, .. } = self;
        if tasks.contains(&Task::LoadImbalance) {
            warn_of_missing_loads(name);
        }
        let settings =
            Settings { detector: block.get("detector")?.unwrap_or_default(), ..Settings::default() };
        let unit = NamedUnit { time_unit: block.get("time_unit")?.or(unit) };
        let (paths, mut subjects) = (read::runs_in(self.path), Vec::new());
        for (number, path) in (1..).zip(&paths) {
            let source =
                Source { run: path.clone(), strict: false, unit, phase: phase.clone(), crop: NoCrop };
            let name = if paths.len() > 1 { format!("{name} {number}") } else { name.clone() };
            let subject = Subject::new(name, source.read_and_warn()?, &settings)?;
            page.heading(&format!("== {}", subject.name));
            tasks.iter().try_for_each(|&task| describe_run(page, &subject, task))?;
            subjects.push(subject);
        }
        Ok(subjects)
    }
}

pub(super) fn run(
    Arguments { config: path, block, output, force, unit }: &Arguments,
    out: Out,
) -> Result<()> {
    let config = read_config(path, block)?;
    let output = output
        .clone()
        .unwrap_or_else(|| PathBuf::from(path.file_name().unwrap_or_default()).with_extension("html"));
    let data_of = |block: &Block| {
        let missing = || Error::input(path.display(), format_args!("{} has no `data`", block.id));
        block.get::<PathBuf>("data")?.map(|data| block.path(data)).ok_or_else(missing)
    };
    let data: Vec<PathBuf> = config.data_sets.iter().map(data_of).collect::<Result<_>>()?;
    let architectures = config.data_sets.iter().filter_map(|block| architecture_folder(block).ok()?);
    let architectures = Vec::from_iter(architectures);
    let inputs = read::files_behind(data.iter().chain([path]).chain(&architectures));
    let target = FileTarget::new(&output, *force, inputs)?;
    if config.data_sets.is_empty() {
        return Err(Error::input(
            path.display(),
            format_args!("{} has no `data`, and its tasks name no block", config.main.id),
        ));
    } else if !config.idle.is_empty() {
        terminal::tell(&format!("These keys have no effect here: {}", config.idle.join(", ")));
    }

    let (mut page, mut applications, mut subjects) = (Page::default(), Vec::new(), Vec::new());
    for (block, data) in config.data_sets.iter().zip(&data) {
        let set = DataSet::new(block, data, &config.main)?;
        if set.is_about_counters() {
            applications.push(set.describe_counters(&mut page)?);
        } else {
            subjects.extend(set.describe_runs(&mut page, unit.time_unit)?);
        }
    }
    compare_applications(&mut page, &mut applications, &config, path)?;
    let mut study = Study::new(subjects);
    study.applications = applications.into_iter().map(|own| own.counters).collect();
    compare_runs(&mut page, &study, &config, path)?;

    target.write(|file| write_report(file, &study))?;
    if target.is_standard_output() {
        return Ok(());
    }
    page.heading(&format!("Wrote {}", output.display()));
    page.print(out)
}

fn has_task(config: &Config, task: Task) -> bool {
    config.data_sets.iter().chain([&config.main]).any(|block| block.tasks.contains(&task))
}

fn compare_applications(
    page: &mut Page,
    applications: &mut [Application],
    config: &Config,
    file: &Path,
) -> Result<()> {
    if has_task(config, Task::Compatibility) {
        let pairs = config.main.get::<Vec<String>>("compat_pairs")?.filter(|_| !applications.is_empty());
        let missing = || Error::input(file.display(), "the comparison needs counters, and `compat_pairs`");
        describe_compatibility(page, applications, &pairs.ok_or_else(missing)?)?;
    }
    if has_task(config, Task::RuntimeComparison) {
        describe_runtimes(page, applications, &config.main);
    }
    Ok(())
}

fn compare_runs(page: &mut Page, study: &Study, config: &Config, file: &Path) -> Result<()> {
    if has_task(config, Task::Diff) {
        let too_few = || Error::input(file.display(), "diff needs at least two runs with messages");
        diff::describe(page, study.divergence().ok_or_else(too_few)?, TOP);
    }
    if has_task(config, Task::Compare) {
        let [first, second, ..] = &study.subjects[..] else {
            return Err(Error::input(file.display(), "compare needs two runs"));
        };
        super::compare::describe(page, &compare([&first.run, &second.run], THRESHOLD)?, TOP);
    }
    Ok(())
}
