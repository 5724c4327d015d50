//! `convert`, for the command line and for Python: in pieces where that gives the same, and else whole.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::cut::Cut;
use crate::analysis::events::EventGraph;
use crate::analysis::phase::stand_alone;
use crate::error::{Error, Result};
use crate::findings::phase::About;
use crate::model::{Collective, Problem, Run, TimeUnit};
use crate::pieces::{Job, Local, Workers};
use crate::progress::Step;
use crate::read::{self, Input};
use crate::settle::Mpi;
use crate::write::{self, FileTarget, Folded, Folder, FolderTarget, UserFields, losses};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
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
    /// Stacks with their microseconds, for flame graph tools
    Folded,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Conversion {
    /// The format to write
    pub format: Format,
    /// The file or folder to write; - is standard output
    pub output: PathBuf,
    /// Replace it if it exists
    pub force: bool,
    pub cut: Cut,
}

impl Conversion {
    /// Refuses an unfit target before any work is done.
    pub fn checked(&self, sources: &[PathBuf]) -> Result<Converter<'_>> {
        let (inputs, as_parquet) = (read::files_behind(sources), self.format == Format::Parquet);
        let target = if as_parquet || self.format == Format::Csv {
            let target = FolderTarget::new(&self.output, self.force, inputs)?;
            Folder::check(&target, as_parquet)?;
            Target::Tables(target)
        } else {
            Target::Trace(FileTarget::new(&self.output, self.force, inputs)?)
        };
        Ok(Converter { format: self.format, cut: &self.cut, target })
    }
}

pub(crate) struct Converted {
    /// Those of the source.
    pub problems: Vec<Problem>,
    /// What the format could not hold, in a sentence.
    pub loss: Option<String>,
}

enum Target {
    Tables(FolderTarget),
    Trace(FileTarget),
}

pub(crate) struct Converter<'a> {
    format: Format,
    cut: &'a Cut,
    target: Target,
}

impl Converter<'_> {
    fn folder<'a>(&self, target: &'a FolderTarget) -> Result<Folder<'a>> {
        Folder::create(target, self.format == Format::Parquet)
    }

    pub fn on_cluster(
        &self,
        source: &Path,
        strict: bool,
        unit: Option<TimeUnit>,
        workers: &mut dyn Workers,
    ) -> Result<Converted> {
        let Target::Tables(target) = &self.target else {
            return Err(Error::Usage("a cluster converts only to parquet or csv".into()));
        };
        let (folder, _step) = (self.folder(target)?, Step::open_ended("converting"));
        Job::on_cluster(source, strict, unit, workers)?
            .convert(folder, self.cut, false)?
            .map(|run| self.converted(&run))
            .map_err(Error::Input)
    }

    /// `tell` hears why a run that could have been read in pieces is not.
    pub fn here(
        &self,
        source: &Path,
        strict: bool,
        unit: Option<TimeUnit>,
        tell: impl Fn(&str),
    ) -> Result<Converted> {
        let name = Input::name_of(source);
        let read_whole = |path: &Path| {
            let _step = read::progress_of(&[path.into()]);
            read::open_with(path, true, |input| input.name = name.clone())
        };
        let of_run = |mut run: Run| {
            run.name_time_unit(unit, &name)?;
            self.of_run(run, &name, strict)
        };
        let Target::Tables(target) = &self.target else {
            return of_run(read_whole(source)?);
        };
        let (mut path, mut _copy) = (source.to_owned(), None);
        if !(source.is_dir() || source.is_file()) {
            let _step = read::progress_of(&[source.into()]);
            let mut input = Input::open(source)?;
            if !read::may_be_paje(&mut input)? {
                input.keeps_fields = true;
                return of_run(read::read(input)?);
            }
            // A pipe cannot be read twice.
            path = _copy.insert(target.scratch()?).path("input");
            io::copy(&mut io::BufReader::with_capacity(1 << 20, &mut input), &mut File::create(&path)?)?;
            if input.damage.is_some() {
                let mut run = read_whole(&path)?;
                input.note_damage(&mut run.problems);
                return of_run(run);
            }
        }
        match self.in_pieces(&path, &name, strict, unit, target) {
            Ok(Some(Ok(run))) => return Ok(self.converted(&run)),
            Ok(Some(Err(cause))) => tell(&format!("The whole run is read into memory, since {cause}.")),
            // Reading it whole either copes, as with disorder, or gives the error again.
            Ok(None) | Err(Error::Input(_)) => {}
            Err(error) => return Err(error),
        }
        of_run(read_whole(&path)?)
    }

    /// None if the format has no pieces, and a cause if they would not give the same.
    fn in_pieces(
        &self,
        path: &Path,
        name: &str,
        strict: bool,
        unit: Option<TimeUnit>,
        target: &FolderTarget,
    ) -> Result<Option<Result<Run, String>>> {
        let _step = Step::open_ended("converting");
        // `/tmp` is often small, or is memory.
        let mut workers = Local::new(target.scratch()?)?;
        let job = Job::open(path, name, strict, unit, &mut workers)?;
        job.map(|job| job.convert(self.folder(target)?, self.cut, true)).transpose()
    }

    pub fn of_run(&self, mut run: Run, name: &str, strict: bool) -> Result<Converted> {
        run.problems.refuse_if_strict(strict, name)?;
        stand_alone(&mut run);
        match &self.target {
            Target::Tables(target) => self.write_tables(&mut run, target),
            Target::Trace(target) => self.write_trace(&mut run, name, target),
        }?;
        Ok(self.converted(&run))
    }

    fn converted(&self, run: &Run) -> Converted {
        let (name, lost) = match self.format {
            Format::Parquet => ("Parquet", losses::lost_in_parquet(run)),
            Format::Csv => ("CSV", losses::lost_in_csv(run)),
            Format::Paje => ("Paje", losses::lost_in_paje(run)),
            Format::Chrome => ("Chrome JSON", losses::lost_in_chrome(run)),
            Format::Graphml => ("GraphML", losses::lost_in_graphml(run)),
            Format::Folded => {
                let is_makeshift = run.tables.samples.is_empty() && self.cut.types.is_empty();
                let loss = is_makeshift
                    .then(|| "the run has no samples, so these are the stacks of its states.".into());
                return Converted { problems: run.problems(), loss };
            }
        };
        let loss =
            (!lost.is_empty()).then(|| format!("the copy in {name} lacks the run's {}.", lost.join("; ")));
        let phase = About::of(&[run]).text().map(|text| {
            format!("{text} Other commands need --phase for the copy too, or take its gaps for computation.")
        });
        Converted {
            problems: run.problems(),
            loss: loss.into_iter().chain(phase).reduce(|a, b| a + " " + &b),
        }
    }

    fn write_tables(&self, run: &mut Run, target: &FolderTarget) -> Result<()> {
        let (scissors, folder) = (self.cut.scissors(&run.catalog)?, self.folder(target)?);
        let (mut detection, mut fields) = (Detection::new(run, &Settings::default())?, UserFields::default());
        fields.add(&run.tables);
        if !run.tables.roots.is_empty() {
            state_collectives(run);
        }
        number_within_communicators(&mut run.tables.collectives);
        if let Some(scissors) = scissors {
            detection = detection.cut(run, &scissors);
            scissors.cut_tables(&mut run.tables);
            scissors.cut_catalog(&mut run.catalog);
        }
        folder.finish(run, &fields, &detection)
    }

    fn write_trace(&self, run: &mut Run, name: &str, target: &FileTarget) -> Result<()> {
        if run.database.is_some() {
            let cause = "a database holds anomalies and no trace; convert it to parquet or csv";
            return Err(Error::input(name, cause));
        }
        // Which of the two a file has must not depend on what a window or a phase leaves.
        let folds_samples = !run.whole().tables.samples.is_empty() && self.cut.types.is_empty();
        let scissors = self.cut.scissors(&run.catalog)?;
        if scissors.is_some() || !run.tables.roots.is_empty() {
            state_collectives(run);
        }
        scissors.iter().for_each(|scissors| scissors.cut_run(run));
        let _step = Step::open_ended("writing");
        match self.format {
            Format::Paje => target.write(|out| write::write_paje(out, run)),
            Format::Chrome => target.write(|out| write::write_chrome(out, run)),
            Format::Folded => {
                let folded = fold(run, folds_samples).map_err(|cause| Error::input(name, cause))?;
                target.write(|out| folded.write(out))
            }
            Format::Parquet | Format::Csv => unreachable!("tables go to a folder"),
            Format::Graphml => {
                let graph = EventGraph::new(run, name)?;
                target.write(|out| write::write_graphml(out, &graph))
            }
        }
    }
}

fn fold(run: &Run, folds_samples: bool) -> Result<Folded<'_>, &'static str> {
    if run.time_unit().is_logical() {
        return Err("folded stacks need durations, and its times are logical");
    }
    let folded = if folds_samples { Folded::of_samples(run) } else { Folded::of_states(run) };
    match (folded.is_empty(), folds_samples) {
        (false, _) => Ok(folded),
        (true, true) => Err("none of its sampled time lies in the chosen part"),
        (true, false) => {
            Err("folded stacks need samples, or states of a microsecond or more, and there are none")
        }
    }
}

/// Writes out the collectives that were inferred. A copy cannot infer them again without their roots, which no
/// format has alone, nor from a cut, whose ranks may begin at different calls.
fn state_collectives(run: &mut Run) {
    run.tables.collectives = Mpi::of(run).ties.members.iter().map(|member| member.part).collect();
    run.settled = Default::default();
}

/// Gives instances the numbers that they have in the pieces of a run, which know nothing of each other.
fn number_within_communicators(parts: &mut [Collective]) {
    let mut counts = foldhash::HashMap::<u32, u32>::default();
    for members in parts.chunk_by_mut(|a, b| a.instance == b.instance) {
        let count = counts.entry(members[0].communicator).or_default();
        members.iter_mut().for_each(|member| member.instance = *count);
        *count += 1;
    }
}
