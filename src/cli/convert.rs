//! `ranklens convert`

use clap::Args;

use super::cluster::{Cluster, Connect};
use super::source::{NoCrop, Source};
use super::terminal;
use crate::convert::Conversion;
use crate::error::Result;
use crate::read::{self, Input};

/// Write a run, or part of it, as tables or in another trace format
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens convert run.trace --to parquet -o tables\n  ranklens convert scorep-run --to chrome --rank 0-3 --start 10 --end 12 -o part.json\n  ranklens convert run --to folded -o - | flamegraph.pl --countname us >flames.svg"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source<NoCrop>,
    #[command(flatten)]
    cluster: Cluster,
    #[command(flatten)]
    conversion: Conversion,
}

pub(super) fn run(Arguments { source, cluster, conversion }: &Arguments, connect: Connect) -> Result<()> {
    let converter = conversion.checked(std::slice::from_ref(&source.run))?;
    let converted = match cluster.workers(connect)? {
        Some(mut workers) => {
            converter.on_cluster(&source.run, source.strict, source.unit.time_unit, &mut *workers)?
        }
        None if source.phase.name.is_some() => {
            let (name, mut run) = (Input::name_of(&source.run), read::open_with(&source.run, true, |_| {})?);
            run.name_time_unit(source.unit.time_unit, &name)?;
            converter.of_run(source.phase.narrow(run, &NoCrop.into(), &source.run)?, &name, source.strict)?
        }
        None => converter.here(&source.run, source.strict, source.unit.time_unit, terminal::tell)?,
    };
    terminal::warn_of(&converted.problems);
    converted.loss.into_iter().for_each(terminal::warn);
    Ok(())
}
