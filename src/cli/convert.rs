//! `ranklens convert`

use clap::Args;

use super::cluster::{Cluster, Connect};
use super::source::{self, Source};
use super::terminal;
use crate::convert::Conversion;
use crate::error::Result;

/// Write a run, or part of it, as tables or in another trace format
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens convert run.trace --to parquet -o tables\n  ranklens convert scorep-run --to chrome --rank 0-3 --start 10 --end 12 -o part.json"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    conversion: Conversion,
}

pub(super) fn run(Arguments { source, cluster, conversion }: &Arguments, connect: Connect) -> Result<()> {
    conversion.check_target(std::slice::from_ref(&source.run))?;
    let spinner = source::show_activity("converting");
    let problems = match cluster.workers(connect)? {
        Some(mut workers) => {
            conversion.on_cluster(&source.run, source.strict, source.unit.time_unit, &mut *workers)?
        }
        None => conversion.here(&source.run, source.strict, source.unit.time_unit, |text| {
            spinner.suspend(|| terminal::tell(text))
        })?,
    };
    drop(spinner);
    terminal::warn_of(&problems.to_list());
    Ok(())
}
