//! `ranklens counters`

use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;

use super::Out;
use super::source::{NamedPhase, NamedUnit, Sources};
use super::terminal::{self, Page, Presentation};
use crate::analysis::counters::compatibility::Compatibility;
use crate::analysis::counters::loads::{Load, RuntimeComparison};
use crate::analysis::counters::{Fitting, RegionScaling};
use crate::analysis::words::{counted, percent, shorten};
use crate::error::Result;
use crate::findings::counters::{Counters, analyse, analyse_runs, compare_all, compare_runtimes};
use crate::model::{Architecture, TimeUnit};
use crate::read::dashing::{read_architecture, read_table};
use crate::read::may_be_table;

/// Tell which hardware resource explains a region's loss of efficiency
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens counters examples/counters.csv\n  ranklens counters np1 np2 np4 np8 np16\n  ranklens counters a.csv --procs 1,2,4,8,16 --arch resources/haswell --against b.csv"
)]
pub(super) struct Arguments {
    /// Recordings of several sizes, or a folder of them; a folder of perf-dump's HDF5 files; or CSV in DASHING's layout, or with the columns region, procs, counter and value
    #[arg(value_name = "RUN|FILE", required = true)]
    inputs: Vec<PathBuf>,
    /// Compare its regions with those of another application: a table, or a folder of recordings
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Compare only these two regions; may be repeated
    #[arg(long, num_args = 2, value_names = ["REGION", "OTHER"], requires = "against")]
    pair: Vec<String>,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    phase: NamedPhase,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    options: CounterOptions,
}

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Counters")]
pub(super) struct CounterOptions {
    /// The numbers of processes: of the values in DASHING's lists, or those to take from a long table or from runs
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    pub procs: Vec<u32>,
    /// A folder in DASHING's layout that groups counters into resources [default: built in]
    #[arg(long, value_name = "DIR")]
    pub arch: Option<PathBuf>,
    #[command(flatten)]
    pub fitting: Fitting,
}

impl CounterOptions {
    fn architecture(&self) -> Result<Architecture> {
        self.arch.as_deref().map_or(Ok(Architecture::default()), read_architecture)
    }

    /// `paths` are one table, or else runs. Without a `name`, the result is called after them.
    pub fn analyse(
        &self,
        name: Option<&str>,
        paths: &[PathBuf],
        phase: &NamedPhase,
        strict: bool,
    ) -> Result<Counters> {
        let listed = paths.iter().map(|path| path.display()).join(" ");
        if let [file] = paths
            && may_be_table(file)
        {
            phase.refuse_for_table()?;
            return self.analyse_table(name.unwrap_or(&listed), file, strict);
        }
        let (runs, unit) = (paths.into(), NamedUnit { time_unit: None });
        let sources = Sources { runs, strict, unit, phase: phase.clone(), crop: Default::default() };
        self.analyse_runs(name.unwrap_or(&shorten(&listed)), &sources)
    }

    fn analyse_runs(&self, name: &str, sources: &Sources) -> Result<Counters> {
        let runs = sources.read()?;
        let runs = Vec::from_iter(runs.iter().map(|(name, run)| (name.clone(), run)));
        let counters = analyse_runs(name, &runs, &self.procs, self.architecture()?, self.fitting)?;
        terminal::warn_of(&counters.problems);
        Ok(counters)
    }

    pub fn analyse_table(&self, name: &str, path: &Path, strict: bool) -> Result<Counters> {
        let architecture = self.architecture()?;
        let table = read_table(path, &self.procs)?;
        table.problems.refuse_if_strict(strict, name)?;
        terminal::warn_of(&table.problems.to_list());
        Ok(analyse(name, &table, &architecture, self.fitting))
    }
}

pub(super) fn run(
    Arguments { inputs, against, pair, strict, phase, presentation, options }: &Arguments,
    out: Out,
) -> Result<()> {
    let analyse = |paths: &[PathBuf]| options.analyse(None, paths, phase, *strict);
    let mut counters = analyse(inputs)?;
    if let Some(other) = against {
        let pairs = Vec::from_iter(pair.chunks_exact(2).map(|pair| [pair[0].as_str(), &pair[1]]));
        let other = analyse(std::slice::from_ref(other))?;
        counters.comparisons = compare_all([&counters, &other], &pairs)?;
        counters.runtime_comparisons =
            pairs.iter().map(|&pair| compare_runtimes([&counters, &other], pair)).collect::<Result<_>>()?;
    }
    presentation.show(out, &counters, |page| {
        describe(page, &counters, presentation.top);
        load_imbalance(page, &counters, presentation.top);
        comparisons(page, &counters.comparisons, presentation.top);
        counters.runtime_comparisons.iter().for_each(|own| runtimes(page, own, &counters.workers));
    })
}

pub(super) fn describe(page: &mut Page, counters: &Counters, top: usize) {
    /// Less would be printed as 0.00.
    const LEAST_IMPORTANCE: f64 = 0.005;
    const NAMED_RESOURCES: usize = 4;
    let Counters { name, regions, procs, ungrouped, workers, of_runs, .. } = counters;
    of_runs.iter().for_each(|own| page.about(&own.about));
    page.heading(&format!(
        "{name}: {} at {}",
        counted(regions.len() as u64, "region"),
        counted(procs.len() as u64, "configuration")
    ));
    counters.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    page.heading(&format!("Regions at {} {workers}", procs[procs.len() - 1]));
    let row = |region: &RegionScaling| {
        let leaders = region.importance.iter().filter_map(|(resource, score)| {
            Some(format!("{resource} {:.2}", score.filter(|&score| score >= LEAST_IMPORTANCE)?))
        });
        [
            region.name.clone(),
            TimeUnit::Seconds.duration(region.runtime[procs.len() - 1]),
            percent(region.efficiency_loss[procs.len() - 1]),
            Vec::from_iter(leaders.take(NAMED_RESOURCES)).join(", "),
        ]
    };
    page.table(["region", ">runtime", ">loss", "importance"], counters.scalings().take(top).map(row));
    page.more(regions.len(), top, "other region");
    if let Some(absent) = of_runs.as_ref().map(|own| &own.absent).filter(|absent| !absent.is_empty()) {
        page.heading(&format!(
            "{} without samples at some size, and left out",
            counted(absent.len() as u64, "function")
        ));
        page.paragraph(&Vec::from_iter(absent.iter().map(|name| shorten(name))).join(", "));
    }
    if !ungrouped.is_empty() {
        page.heading(&format!("{} in no resource, and left out", counted(ungrouped.len() as u64, "counter")));
        page.paragraph(&Vec::from_iter(ungrouped.iter().map(String::as_str)).join(", "));
    }
}

pub(super) fn comparisons(page: &mut Page, pairs: &[Compatibility], top: usize) {
    for Compatibility { regions: [own, other], scores, importance } in pairs.iter().take(top) {
        page.heading(&format!("{own} against {other} (1 is alike)"));
        let row = |(resource, score): (&String, &Option<f64>)| {
            Some([
                resource.clone(),
                format!("{:.3}", (*score)?),
                format!("{:.2}", importance[resource].unwrap_or(0.0)),
            ])
        };
        page.table(["resource", ">score", ">importance"], scores.iter().filter_map(row).take(top));
    }
    page.more(pairs.len(), top, "other pair");
}

/// Of the `top` longest regions. It shows nothing of an input without the values of single processes.
pub(super) fn load_imbalance(page: &mut Page, counters: &Counters, top: usize) {
    let regions = Vec::from_iter(counters.load_imbalance.chunk_by(|a, b| a.region == b.region));
    if regions.is_empty() {
        return;
    }
    page.heading("Load of the processes, where it is least even");
    let row = |load: &Load| {
        let busiest = load.worst()?;
        Some([
            load.region.clone(),
            load.counter.clone(),
            counters.procs[busiest.configuration].to_string(),
            busiest.rank.to_string(),
            percent(busiest.share),
            format!("{:.2}", busiest.excess),
        ])
    };
    let titles = ["region", "counter", ">processes", ">top rank", ">its share", ">times the mean"];
    page.table(titles, regions.iter().take(top).copied().flatten().filter_map(row));
    page.more(regions.len(), top, "other region");
}

pub(super) fn runtimes(page: &mut Page, comparison: &RuntimeComparison, workers: &str) {
    let RuntimeComparison { applications, regions, procs, total_runtimes: [own, other] } = comparison;
    let [first, second] = [0, 1].map(|side| format!("{} of {}", regions[side], applications[side]));
    page.heading(&format!("Runtime times {workers}: {first} against {second}"));
    let row = |(procs, own, other): (&f64, &f64, &f64)| {
        let time = |&time| TimeUnit::Seconds.duration(time);
        [procs.to_string(), time(own), time(other), format!("{:.2}", other / own)]
    };
    page.table(
        [format!(">{workers}").as_str(), ">first", ">second", ">second / first"],
        itertools::izip!(procs, own, other).map(row),
    );
}
