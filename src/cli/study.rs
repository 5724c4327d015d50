//! `ranklens run`

use std::path::{Path, PathBuf};

use clap::Args;

use super::counters::{self, CounterOptions};
use super::source::{NamedPhase, NamedUnit, NoCrop, Source, Sources};
use super::terminal::{self, Page};
use super::{Out, anomalies, diff, summary, waits};
use crate::analysis::anomalies::Settings;
use crate::analysis::anomalies::selection::Selection;
use crate::analysis::counters::{Fitting, Solver};
use crate::error::{Error, Result};
use crate::findings::anomalies::Anomalies;
use crate::findings::comparison::compare;
use crate::findings::counters::{Counters, compare_all, compare_runtimes};
use crate::findings::inquiry::{find_waits, summarize};
use crate::findings::races::find_races;
use crate::read::dashing::config::{Block, Task, read_config};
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

fn counter_options(block: &Block) -> Result<CounterOptions> {
    let folder = |name: &String| {
        [name.clone(), format!("resources/{name}")]
            .map(|path| block.path(path))
            .into_iter()
            .find(|path| path.is_dir())
    };
    let arch = match block.get::<String>("arch")? {
        Some(name) => Some(folder(&name).ok_or_else(|| Error::Input(format!("{}: arch: there is no folder {name} or resources/{name}; drop the key to use the built-in groups", block.id)))?),
        None => folder(&"haswell".into()),
    };
    let fitting = Fitting {
        solver: if block.flag("rsm_use_nn_solver")? == Some(true) { Solver::Nnls } else { Solver::Lstsq },
        trials: block.get::<std::num::NonZeroU32>("rsm_iters")?.map_or(2500, |trials| trials.get()),
        seed: block.get("seed")?.unwrap_or(1),
        rescale: block.flag("data_rescale")?.unwrap_or(true),
    };
    let procs =
        block.get::<Vec<std::num::NonZeroU32>>("procs")?.into_iter().flatten().map(u32::from).collect();
    Ok(CounterOptions { procs, arch, fitting })
}

fn analyse_counters(block: &Block, name: &str, data: &Path, phase: NamedPhase) -> Result<Counters> {
    if read::may_be_table(data) {
        phase.refuse_for_table()?;
        return counter_options(block)?.analyse(name, data, false);
    }
    let sources = Sources {
        runs: vec![data.into()],
        strict: false,
        unit: NamedUnit { time_unit: None },
        phase,
        crop: Default::default(),
    };
    counter_options(block)?.analyse_runs(name, &sources)
}

/// Two regions, each of the application with that index.
struct Pair {
    applications: [usize; 2],
    regions: [String; 2],
}

impl Pair {
    /// Gives what `compare` makes of it, and the first application, which keeps that.
    fn compared<'a, T>(
        &self,
        applications: &'a mut [(String, Counters)],
        compare: impl FnOnce([&Counters; 2], [&str; 2]) -> Result<T>,
    ) -> Result<(T, &'a mut Counters)> {
        let sides = self.applications.map(|index| &applications[index].1);
        Ok((
            compare(sides, self.regions.each_ref().map(String::as_str))?,
            &mut applications[self.applications[0]].1,
        ))
    }
}

/// A pair is `app:region,app:region`, or two regions of the first two applications. `key` lists it.
fn parse_pair(applications: &[(String, Counters)], key: &str, pair: &str) -> Result<Pair> {
    let find = |text: &'_ str, default: usize| {
        let named = applications.iter().enumerate().find_map(|(index, (id, own))| {
            let region = [id, &own.name].iter().find_map(|name| {
                text.trim()
                    .strip_prefix(name.as_str())?
                    .strip_prefix(':')
                    .filter(|rest| !rest.starts_with(':'))
            })?;
            Some((index, region.to_owned()))
        });
        named.unwrap_or((default.min(applications.len() - 1), text.trim().into()))
    };
    // A region's name may have commas too.
    let splits = Vec::from_iter(
        pair.match_indices(',').map(|(at, _)| [find(&pair[..at], 0), find(&pair[at + 1..], 1)]),
    );
    let exists = |split: &&[(usize, String); 2]| {
        split.iter().all(|(index, region)| applications[*index].1.region(region).is_ok())
    };
    let malformed = || Error::Input(format!("{key}: '{pair}' should be like appA:regionA,appB:regionB"));
    let [(a, own), (b, other)] =
        splits.iter().find(exists).or(splits.first()).cloned().ok_or_else(malformed)?;
    Ok(Pair { applications: [a, b], regions: [own, other] })
}

fn add_compatibility(applications: &mut [(String, Counters)], pair: &str) -> Result<()> {
    let pair = parse_pair(applications, "compat_pairs", pair)?;
    let (compared, keeper) = pair.compared(applications, |sides, regions| compare_all(sides, &[regions]))?;
    keeper.comparisons.extend(compared);
    Ok(())
}

fn add_runtimes(page: &mut Page, applications: &mut [(String, Counters)], pair: &str) -> Result<()> {
    let pair = parse_pair(applications, "runtime_pairs", pair)?;
    let (compared, keeper) = pair.compared(applications, compare_runtimes)?;
    counters::runtimes(page, &compared, &keeper.workers);
    keeper.runtime_comparisons.push(compared);
    Ok(())
}

/// What cannot be compared is skipped, since the other tasks do not depend on it.
fn describe_runtimes(page: &mut Page, applications: &mut [(String, Counters)], main: &Block) {
    match main.get::<Vec<String>>("runtime_pairs") {
        Ok(Some(pairs)) if !applications.is_empty() => {
            for pair in pairs {
                add_runtimes(page, applications, &pair).unwrap_or_else(|error| {
                    terminal::warn(format_args!("runtime_compare skips '{pair}': {error}"))
                });
            }
        }
        Ok(_) => terminal::warn(format_args!(
            "runtime_compare is skipped: it needs counters, and `runtime_pairs` in {}",
            main.id
        )),
        Err(error) => terminal::warn(format_args!("runtime_compare is skipped: {error}")),
    }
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

pub(super) fn run(
    Arguments { config: path, block, output, force, unit }: &Arguments,
    out: Out,
) -> Result<()> {
    let config = read_config(path, block)?;
    let output = output
        .clone()
        .unwrap_or_else(|| PathBuf::from(path.file_name().unwrap_or_default()).with_extension("html"));
    let data_of = |block: &Block| {
        block
            .get::<PathBuf>("data")?
            .map(|data| block.path(data))
            .ok_or_else(|| Error::input(path.display(), format_args!("{} has no `data`", block.id)))
    };
    let inputs: Vec<PathBuf> =
        config.data_sets.iter().map(data_of).chain([Ok(path.clone())]).collect::<Result<_>>()?;
    let architectures = config.data_sets.iter().filter_map(|block| counter_options(block).ok()?.arch);
    let architectures = Vec::from_iter(architectures);
    let target = FileTarget::new(&output, *force, read::files_behind(inputs.iter().chain(&architectures)))?;
    if config.data_sets.is_empty() {
        return Err(Error::input(
            path.display(),
            format_args!("{} has no `data`, and its tasks name no block", config.main.id),
        ));
    } else if !config.idle.is_empty() {
        terminal::tell(&format!("These keys have no effect here: {}", config.idle.join(", ")));
    }
    let has = |task| config.data_sets.iter().chain([&config.main]).any(|block| block.tasks.contains(&task));
    let (mut page, mut applications, mut subjects) = (Page::default(), Vec::new(), Vec::new());
    for (block, data) in config.data_sets.iter().zip(&inputs) {
        let name = block.get("name")?.unwrap_or(block.id.clone());
        let phase = NamedPhase { name: block.get("phase")? };
        let wants_loads = [block, &config.main].iter().any(|own| own.tasks.contains(&Task::LoadImbalance));
        if block.tasks.contains(&Task::Counters) || holds_counters(data) {
            let found = analyse_counters(block, &name, data, phase)?;
            counters::describe(&mut page, &found, TOP);
            if wants_loads && found.load_imbalance.is_empty() {
                warn_of_missing_loads(&name);
            } else if wants_loads {
                counters::load_imbalance(&mut page, &found, TOP);
            }
            applications.push((block.id.clone(), found));
            continue;
        } else if wants_loads {
            warn_of_missing_loads(&name);
        }
        let (paths, settings) = (
            read::runs_in(data),
            Settings { detector: block.get("detector")?.unwrap_or_default(), ..Settings::default() },
        );
        let time_unit = block.get("time_unit")?.or(unit.time_unit);
        for (number, path) in (1..).zip(&paths) {
            let run = Source {
                run: path.clone(),
                strict: false,
                unit: NamedUnit { time_unit },
                phase: phase.clone(),
                crop: NoCrop,
            }
            .read()?;
            let subject = Subject::new(
                if paths.len() > 1 { format!("{name} {number}") } else { name.clone() },
                run,
                &settings,
            )?;
            terminal::warn_of(&subject.run.problems());
            page.heading(&format!("== {}", subject.name));
            indexmap::IndexSet::<Task>::from_iter(block.tasks.iter().chain(&config.main.tasks).copied())
                .iter()
                .try_for_each(|&task| describe_run(&mut page, &subject, task))?;
            subjects.push(subject);
        }
    }
    if has(Task::Compatibility) {
        let pairs: Vec<String> =
            config.main.get("compat_pairs")?.filter(|_| !applications.is_empty()).ok_or_else(|| {
                Error::input(path.display(), "the comparison needs counters, and `compat_pairs`")
            })?;
        pairs.iter().try_for_each(|pair| add_compatibility(&mut applications, pair))?;
        applications
            .iter()
            .for_each(|(_, own)| counters::comparisons(&mut page, &own.comparisons, usize::MAX));
    }
    if has(Task::RuntimeComparison) {
        describe_runtimes(&mut page, &mut applications, &config.main);
    }
    let mut study = Study::new(subjects);
    study.applications = applications.into_iter().map(|(_, own)| own).collect();
    if has(Task::Diff) {
        diff::describe(
            &mut page,
            study
                .divergence()
                .ok_or_else(|| Error::input(path.display(), "diff needs at least two runs with messages"))?,
            TOP,
        );
    }
    if has(Task::Compare) {
        let [first, second, ..] = &study.subjects[..] else {
            return Err(Error::input(path.display(), "compare needs two runs"));
        };
        super::compare::describe(&mut page, &compare([&first.run, &second.run], 0.1)?, TOP);
    }
    target.write(|file| write_report(file, &study))?;
    if target.is_standard_output() {
        return Ok(());
    }
    page.heading(&format!("Wrote {}", output.display()));
    page.print(out)
}
