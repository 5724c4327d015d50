//! `convert`, for the command line and for Python: in pieces where that gives the same, and else whole.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::Deserialize;

use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::cut::Cut;
use crate::analysis::events::EventGraph;
use crate::analysis::mpi_calls::MpiCalls;
use crate::error::{Error, Result};
use crate::model::{Problems, Run, TimeUnit};
use crate::pieces::{Job, Local, Workers};
use crate::read::{self, Input};
use crate::write::{self, Folder, Scratch, UserFields, check_target, write_file};

#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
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

#[derive(Args, Deserialize)]
#[command(about = None, long_about = None)]
pub(crate) struct Conversion {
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

impl Conversion {
    pub fn check_target(&self, sources: &[PathBuf]) -> Result<()> {
        check_target(&self.output, self.force, sources)
    }

    /// None if the format is a trace.
    fn folder(&self) -> Result<Option<Folder>> {
        let as_parquet = self.format == Format::Parquet;
        (as_parquet || self.format == Format::Csv)
            .then(|| Folder::create(&self.output, as_parquet))
            .transpose()
    }

    pub fn on_cluster(
        &self,
        source: &Path,
        strict: bool,
        unit: Option<TimeUnit>,
        workers: &mut dyn Workers,
    ) -> Result<Problems> {
        let folder =
            self.folder()?.ok_or_else(|| Error::Usage("a cluster converts only to parquet or csv".into()))?;
        Job::on_cluster(source, strict, unit, workers)?
            .convert(folder, &self.cut, false)?
            .map_err(Error::Input)
    }

    /// `tell` hears why a run that could have been read in pieces is not.
    pub fn here(
        &self,
        source: &Path,
        strict: bool,
        unit: Option<TimeUnit>,
        tell: impl Fn(&str),
    ) -> Result<Problems> {
        let (name, folder) = (Input::name_of(source), self.folder()?);
        let read_whole = |path: &Path| read::open_with(path, true, |input| input.name = name.clone());
        let of_run = |mut run: Run| {
            run.name_time_unit(unit, &name)?;
            self.of_run(run, &name, strict)
        };
        let (mut path, mut _copy) = (source.to_owned(), None);
        if !(source.is_dir() || source.is_file()) {
            let mut input = Input::open(source)?;
            if folder.is_none() || !read::may_be_paje(&mut input)? {
                input.keeps_fields = true;
                return of_run(read::read(input)?);
            }
            // A pipe cannot be read twice.
            path = _copy.insert(Scratch::beside(&self.output)?).path("input");
            io::copy(&mut io::BufReader::with_capacity(1 << 20, &mut input), &mut File::create(&path)?)?;
            if input.damage.is_some() {
                let mut run = read_whole(&path)?;
                input.note_damage(&mut run.problems);
                return of_run(run);
            }
        }
        if let Some(folder) = folder {
            let mut workers = Local::beside(&self.output)?;
            let job = Job::open(&path, &name, strict, unit, &mut workers);
            match job.and_then(|job| job.map(|job| job.convert(folder, &self.cut, true)).transpose()) {
                Ok(Some(Ok(problems))) => return Ok(problems),
                Ok(Some(Err(cause))) => tell(&format!("The whole run is read into memory, since {cause}.")),
                // Reading it whole either copes, as with disorder, or gives the error again.
                Ok(None) | Err(Error::Input(_)) => {}
                Err(error) => return Err(error),
            }
        }
        of_run(read_whole(&path)?)
    }

    pub fn of_run(&self, mut run: Run, name: &str, strict: bool) -> Result<Problems> {
        run.problems.refuse_if_strict(strict, name)?;
        let scissors = self.cut.scissors(&run.catalog)?;
        if let Some(folder) = self.folder()? {
            let (mut detection, mut fields) =
                (Detection::new(&run, &Settings::default())?, UserFields::default());
            fields.add(&run.tables);
            if !run.tables.roots.is_empty() {
                // No table has the roots alone.
                run.tables.collectives = MpiCalls::new(&run).collectives.into_owned();
            }
            if let Some(scissors) = scissors {
                detection = scissors.cut_detection(&run, detection);
                scissors.cut_run(&mut run);
            }
            return folder.finish(&run, &fields, &detection).map(|()| run.problems);
        } else if run.database.is_some() {
            return Err(Error::input(
                name,
                "a database holds anomalies and no trace; convert it to parquet or csv",
            ));
        }
        scissors.iter().for_each(|scissors| scissors.cut_run(&mut run));
        match self.format {
            Format::Paje => write_file(&self.output, |out| write::write_paje(out, &run)),
            Format::Chrome => write_file(&self.output, |out| write::write_chrome(out, &run)),
            _ => {
                let graph = EventGraph::new(&run, name)?;
                write_file(&self.output, |out| write::write_graphml(out, &graph))
            }
        }?;
        Ok(run.problems)
    }
}
