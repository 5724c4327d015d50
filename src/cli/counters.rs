//! `ranklens counters`

use std::path::{Path, PathBuf};

use clap::Args;

use super::Out;
use super::terminal::{self, Page, Presentation};
use crate::analysis::counters::compatibility::Compatibility;
use crate::analysis::counters::{Fitting, RegionScaling};
use crate::analysis::words::{counted, percent};
use crate::error::Result;
use crate::findings::counters::{Counters, analyse, compare_all};
use crate::model::{Architecture, TimeUnit};
use crate::read::dashing::{read_architecture, read_table};

/// Tell which hardware resource explains a region's loss of efficiency
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens counters examples/counters.csv\n  ranklens counters a.csv --procs 1,2,4,8,16 --arch resources/haswell --against b.csv"
)]
pub(super) struct Arguments {
    /// CSV in DASHING's layout, or with the columns region, procs, counter and value
    file: PathBuf,
    /// Compare its regions with those of another application
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Compare only these two regions; may be repeated
    #[arg(long, num_args = 2, value_names = ["REGION", "OTHER"], requires = "against")]
    pair: Vec<String>,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    options: CounterOptions,
}

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Counters")]
pub(super) struct CounterOptions {
    /// The numbers of processes: of the values in DASHING's lists, or those to take from a long table
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    pub procs: Vec<u32>,
    /// A folder in DASHING's layout that groups counters into resources [default: built in]
    #[arg(long, value_name = "DIR")]
    pub arch: Option<PathBuf>,
    #[command(flatten)]
    pub fitting: Fitting,
}

impl CounterOptions {
    pub fn analyse(&self, name: &str, path: &Path, strict: bool) -> Result<Counters> {
        let architecture = self.arch.as_deref().map_or(Ok(Architecture::default()), read_architecture)?;
        let table = read_table(path, &self.procs)?;
        table.problems.refuse_if_strict(strict, name)?;
        terminal::warn_of(&table.problems.to_list());
        Ok(analyse(name, &table, &architecture, self.fitting))
    }
}

pub(super) fn run(
    Arguments { file, against, pair, strict, presentation, options }: &Arguments,
    out: Out,
) -> Result<()> {
    let analyse = |path: &Path| options.analyse(&path.display().to_string(), path, *strict);
    let mut counters = analyse(file)?;
    if let Some(other) = against {
        let pairs = Vec::from_iter(pair.chunks_exact(2).map(|pair| [pair[0].as_str(), &pair[1]]));
        counters.comparisons = compare_all([&counters, &analyse(other)?], &pairs)?;
    }
    presentation.show(out, &counters, |page| {
        describe(page, &counters, presentation.top);
        comparisons(page, &counters.comparisons, presentation.top);
    })
}

pub(super) fn describe(page: &mut Page, counters: &Counters, top: usize) {
    let Counters { name, regions, procs, ungrouped, .. } = counters;
    page.heading(&format!(
        "{name}: {} at {}",
        counted(regions.len() as u64, "region"),
        counted(procs.len() as u64, "configuration")
    ));
    counters.findings.iter().for_each(|finding| page.paragraph(&finding.text));
    page.heading(&format!("Regions at {} processes", procs[procs.len() - 1]));
    let row = |region: &RegionScaling| {
        let leaders = region.importance.iter().filter_map(|(resource, score)| {
            Some(format!("{resource} {:.2}", score.filter(|&score| score >= 0.005)?))
        });
        [
            region.name.clone(),
            TimeUnit::Seconds.duration(region.runtime[procs.len() - 1]),
            percent(region.efficiency_loss[procs.len() - 1]),
            Vec::from_iter(leaders.take(4)).join(", "),
        ]
    };
    page.table(["region", ">runtime", ">loss", "importance"], counters.scalings().take(top).map(row));
    page.more(regions.len(), top, "other region");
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
