//! `ranklens dump`, and the program under the name `pj_dump`.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{ArgAction, Args};

use super::{Out, terminal};
use crate::analysis::cut::Cut;
use crate::analysis::ranks::Ranks;
use crate::error::{Error, Result};
use crate::model::{Catalog, Run, Tables};
use crate::read;
use crate::read::paje::{self, Reading, Rules};
use crate::write::pj_dump::{self, RowOptions, RowWriter};
use crate::write::{FileTarget, for_screen};

/// As in C, a negative precision means this too.
const USUAL_DECIMALS: u8 = 6;

/// Print a Paje trace as PajeNG's pj_dump does, with its flags and rows
#[derive(Args)]
#[command(
    disable_help_flag = true,
    args_override_self = true,
    infer_long_args = true,
    allow_negative_numbers = true
)]
#[command(
    after_help = "Examples:\n  ranklens dump run.trace > run.csv\n  zcat run.trace.gz | ranklens dump -onu | grep ^State"
)]
pub(super) struct Arguments {
    /// A Paje trace, which may be compressed, or any other run [default: standard input]
    file: Option<PathBuf>,
    /// Stop the simulation at TIME
    #[arg(short = 'a', long, value_name = "TIME", value_parser = time)]
    stop_at: Option<f64>,
    /// Print the tree of containers instead of rows
    #[arg(short, long)]
    container: bool,
    /// Print the tree of types, for Graphviz, instead of rows
    #[arg(short, long)]
    dot: bool,
    /// Write the containers and their types to FILE, as CSV
    #[arg(long, value_name = "FILE")]
    entity_hierarchy: Option<PathBuf>,
    /// Print only rows that start at END or earlier
    #[arg(short, long, value_parser = time)]
    end: Option<f64>,
    /// Accepted for pj_dump's sake; changes nothing
    #[arg(short, long)]
    flex: bool,
    /// Print the names of the columns first
    #[arg(short, long)]
    header: bool,
    /// Cut a state at each push and pop within it
    #[arg(short = 'i', long)]
    no_imbrication: bool,
    /// Print this many decimals
    #[arg(short = 'l', long, value_name = "PRECISION", default_value_t = USUAL_DECIMALS.into())]
    float_precision: i16,
    /// Take old field names without a warning
    #[arg(short, long)]
    no_strict: bool,
    /// Print rows as they become complete, in little memory
    #[arg(short, long)]
    out_of_core: bool,
    /// Print the global states of the type TYPENAME instead of rows
    #[arg(short, long, value_name = "TYPENAME")]
    probabilistic: Option<OsString>,
    /// Simulate and check, but print no rows
    #[arg(short, long)]
    quiet: bool,
    /// Print only the rows of these ranks, such as 0,4-7, and the links among them
    #[arg(long, value_name = "RANKS", conflicts_with_all = ["out_of_core", "probabilistic"])]
    rank: Option<Ranks>,
    /// Print only rows that end at START or later
    #[arg(short, long, value_parser = time)]
    start: Option<f64>,
    /// Write the types and their values to FILE, as CSV
    #[arg(long, value_name = "FILE")]
    type_hierarchy: Option<PathBuf>,
    /// Print the seconds that the simulation took
    #[arg(short, long)]
    time: bool,
    /// Print user-defined fields too
    #[arg(short, long)]
    user_defined: bool,
    /// Say nothing of links that lack a start or an end
    #[arg(short = 'z', long)]
    ignore_incomplete_links: bool,
    /// Refuse input that has any problem, instead of repairing it
    #[arg(long)]
    strict: bool,
    /// Print help
    #[arg(short = '?', long, visible_alias = "usage", action = ArgAction::Help)]
    help: Option<bool>,
    /// Print the version
    #[arg(short, long)]
    version: bool,
}

fn time(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|time: &f64| !time.is_nan()).ok_or("expected a time, such as 1.5")
}

impl Arguments {
    fn row_options(&self) -> RowOptions {
        // To pj_dump, a time of -1 means none.
        let given = |time: Option<f64>| time.filter(|&time| time != -1.0);
        let (start, end) = (given(self.start), given(self.end));
        RowOptions {
            decimals: usize::try_from(self.float_precision).unwrap_or(USUAL_DECIMALS.into()),
            window: start.or(end).map(|_| (start.unwrap_or(f64::NEG_INFINITY), end.unwrap_or(f64::INFINITY))),
            header: self.header,
            stop_at: given(self.stop_at),
        }
    }

    fn read_options(&self, as_pj_dump: bool) -> paje::Options {
        paje::Options {
            rules: Rules::PjDump,
            keep_rows: !self.quiet || self.probabilistic.is_some(),
            user_fields: self.user_defined,
            expect_old_names: self.no_strict,
            // With `-p`, pj_dump forgets `-z`.
            expect_incomplete_links: self.ignore_incomplete_links
                && !(as_pj_dump && self.probabilistic.is_some()),
            note_limits_of_pj_dump: as_pj_dump,
            flatten: self.no_imbrication,
            stop_at: self.row_options().stop_at,
            instants: self.probabilistic.is_some(),
            ..if self.out_of_core { paje::Options::streaming() } else { paje::Options::default() }
        }
    }
}

/// The files of `--type-hierarchy` and `--entity-hierarchy`.
struct Hierarchies {
    types: Option<FileTarget>,
    entities: Option<FileTarget>,
}

impl Hierarchies {
    fn new(arguments: &Arguments, input: &Path) -> Result<Self> {
        // pj_dump has no --force: it replaces the files that it is told to write.
        let target = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| FileTarget::new(path, true, read::files_behind([input]))).transpose()
        };
        Ok(Self { types: target(&arguments.type_hierarchy)?, entities: target(&arguments.entity_hierarchy)? })
    }

    fn write(&self, catalog: &Catalog) -> Result<()> {
        if let Some(target) = &self.types {
            target.write(|file| pj_dump::write_type_hierarchy(file, catalog))?;
        }
        if let Some(target) = &self.entities {
            target.write(|file| pj_dump::write_entity_hierarchy(file, catalog))?;
        }
        Ok(())
    }
}

pub(super) fn run(arguments: &Arguments, as_pj_dump: bool, out: Out) -> Result<()> {
    if arguments.version {
        return Ok(writeln!(out, "ranklens {}", env!("CARGO_PKG_VERSION"))?);
    }
    let began = Instant::now();
    let path = arguments.file.as_deref().unwrap_or(Path::new("-"));
    if !path.is_dir() {
        // The rows must not be appended to their own trace.
        FileTarget::new(Path::new("-"), true, read::files_behind([path]))?;
    }
    let (hierarchies, out) = (&Hierarchies::new(arguments, path)?, &mut *for_screen(out, &io::stdout()));
    let step = read::progress_of(&[path.into()]);
    if path.is_dir() && !as_pj_dump {
        let run = read::open_with(path, arguments.user_defined, |_| {})?;
        drop(step);
        return dump_other(arguments, hierarchies, run, path, out);
    }
    let mut input = read::Input::open(path)?;
    input.keeps_fields = arguments.user_defined;
    if !as_pj_dump && !read::may_be_paje(&mut input)? {
        let run = read::read(input)?;
        drop(step);
        return dump_other(arguments, hierarchies, run, path, out);
    }
    let (name, options) = (input.name.clone(), arguments.read_options(as_pj_dump));
    let mut rows = RowWriter::new(out, arguments.row_options());
    let mut write_batch = |catalog: &Catalog, tables| {
        if arguments.quiet { Ok(()) } else { Ok(rows.write_batch(catalog, tables)?) }
    };
    let mut reading = if arguments.out_of_core {
        paje::stream(input, &options, &mut write_batch)?
    } else {
        paje::read(input, &options)?
    };
    drop(step);

    let problems = &reading.run.problems;
    problems.refuse_if_strict(arguments.strict, &name)?;
    let advice = "pj_dump refuses this, but `ranklens dump` reads it";
    problems.refuse(&name, |kind| as_pj_dump && paje::pj_dump_refuses(kind), advice)?;
    terminal::warn_of(&reading.run.problems());
    if !as_pj_dump {
        // No error, since pj_dump takes such input.
        read::refuse_if_empty(&reading.run, &name).unwrap_or_else(terminal::warn);
    }
    if arguments.out_of_core {
        if !arguments.quiet {
            rows.write_rest(&reading.run)?;
        }
        reading.run.tables = Tables::default();
    }
    if arguments.time {
        writeln!(out, "{:.6}", began.elapsed().as_secs_f64())?;
    }
    hierarchies.write(&reading.run.catalog)?;
    write_listings(arguments, &mut reading, out)?;
    // The process is about to end, and freeing the columns first would only delay that.
    std::mem::forget(reading);
    Ok(())
}

/// The flags that steer the simulation of a Paje trace have no meaning for other formats.
fn dump_other(
    arguments: &Arguments,
    hierarchies: &Hierarchies,
    run: Run,
    path: &Path,
    out: Out,
) -> Result<()> {
    if arguments.no_imbrication
        || arguments.out_of_core
        || arguments.stop_at.is_some()
        || arguments.probabilistic.is_some()
    {
        return Err(Error::Usage(
            "-a, -i, -o and -p need a Paje trace; `ranklens convert --to paje` makes one".into(),
        ));
    }
    run.problems.refuse_if_strict(arguments.strict, &read::Input::name_of(path))?;
    terminal::warn_of(&run.problems());
    hierarchies.write(&run.catalog)?;
    write_listings(arguments, &mut Reading { run, instants: Vec::new(), hidden: Vec::new() }, out)
}

fn write_listings(
    arguments: &Arguments,
    Reading { run, instants, .. }: &mut Reading,
    out: Out,
) -> Result<()> {
    if let Some(scissors) = (Cut { rank: arguments.rank.clone(), ..Cut::default() }).scissors(&run.catalog)? {
        scissors.cut_tables(&mut run.tables);
    }
    let (catalog, row_options) = (&run.catalog, arguments.row_options());
    let out = &mut BufWriter::new(out);
    if let Some(name) = &arguments.probabilistic {
        pj_dump::write_global_states(out, run, instants, name.as_encoded_bytes(), row_options.decimals)?;
    }
    if arguments.dot {
        pj_dump::write_type_graph(out, catalog)?;
    } else if arguments.container {
        pj_dump::write_container_tree(out, catalog, arguments.out_of_core)?;
    } else if !(arguments.quiet || arguments.out_of_core || arguments.probabilistic.is_some()) {
        RowWriter::new(out, row_options).write_run(run)?;
    }
    Ok(out.flush()?)
}
