//! `ranklens convert`

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::source::Source;
use super::terminal;
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::cut::Cut;
use crate::analysis::events::EventGraph;
use crate::error::{Error, Result};
use crate::write::{self, check_target, write_file};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A folder of typed tables, which is itself a run
    Parquet,
    /// A folder of the same tables as text
    Csv,
    /// For pj_dump and ViTE
    Paje,
    /// For Perfetto
    Chrome,
    /// An event graph, for ANACIN-X
    Graphml,
}

/// Write a run, or part of it, as tables or in another trace format
#[derive(Args)]
#[command(
    after_help = "Examples:\n  ranklens convert run.trace --to parquet -o tables\n  ranklens convert scorep-run --to chrome --rank 0-3 --start 10 --end 12 -o part.json"
)]
pub(super) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// The format to write
    #[arg(long = "to", value_enum, ignore_case = true)]
    format: Format,
    /// The file or folder to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Replace it if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    cut: Cut,
}

pub(super) fn run(Arguments { source, format, output, force, cut }: &Arguments) -> Result<()> {
    check_target(output, *force, std::slice::from_ref(&source.run))?;
    let mut run = source.read_with_fields()?;
    terminal::warn_of(&run.problems());
    cut.apply(&mut run)?;
    match format {
        Format::Parquet | Format::Csv => write::write_tables(
            output,
            &run,
            &Detection::new(&run, &Settings::default())?,
            *format == Format::Parquet,
        ),
        _ if run.database.is_some() => Err(Error::input(
            source.run.display(),
            "a database holds anomalies and no trace; convert it to parquet or csv",
        )),
        Format::Paje => write_file(output, |out| write::write_paje(out, &run)),
        Format::Chrome => write_file(output, |out| write::write_chrome(out, &run)),
        Format::Graphml => {
            let graph = EventGraph::new(&run, &source.run.display().to_string())?;
            write_file(output, |out| write::write_graphml(out, &graph))
        }
    }
}
