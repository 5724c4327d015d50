//! Readers: bytes in, model out. They know no analysis.

mod chimbuko;
mod chrome;
pub(crate) mod dashing;
mod feed;
mod format;
pub(crate) mod frame;
mod graphml;
mod input;
mod json;
mod limits;
mod lines;
mod otf2;
pub(crate) mod paje;
mod parquet;
pub(crate) mod pieces;
pub(crate) mod recording;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use walkdir::WalkDir;

use format::Format;
pub(crate) use format::runs_in;
pub(crate) use input::Input;

use crate::error::{Error, Result};
use crate::model::{Act, Catalog, Manifest, Operation, Place, ProblemKind, Problems, Run, Tables, TimeUnit};
use crate::progress::Step;
use crate::settle::settle;

const UNREADABLE_FILE: &ProblemKind =
    &ProblemKind { name: "unreadable-file", action: "read the other files" };

const UNMATCHED: &ProblemKind =
    &ProblemKind { name: "unmatched-message", action: "kept the call, and no message" };

/// Takes rows batch by batch.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(&Catalog, Tables) -> Result<()> + Send);

/// Reads a run from a file or a folder, or from standard input if the path is `-`.
///
/// # Errors
/// If the input cannot be read or has no sensible meaning. Lesser damage is repaired, and listed
/// by [`Run::problems`].
pub fn open(path: impl AsRef<Path>) -> Result<Run> {
    open_with(path.as_ref(), false, |_| {})
}

/// `prepare` gets the input first, unless it is a folder.
pub(crate) fn open_with(path: &Path, keeps_fields: bool, prepare: impl FnOnce(&mut Input)) -> Result<Run> {
    if path.is_dir() {
        return read_folder(path, keeps_fields);
    }
    let mut input = Input::open(path)?;
    input.keeps_fields = keeps_fields;
    prepare(&mut input);
    read(input)
}

pub(crate) fn read(mut input: Input) -> Result<Run> {
    match Format::of(&mut input)? {
        Some(Format::Shard | Format::ChimbukoJson) => chimbuko::read(input),
        Some(Format::Recording) => {
            Err(Error::input(input.name, "this is one thread of a recording; name its folder"))
        }
        Some(Format::GraphMl) => graphml::read(input),
        Some(Format::Chrome | Format::EmptyJson) => chrome::read(input),
        Some(Format::Otf2) => otf2::read(Path::new(&input.name)),
        None => read_paje(input),
    }
}

/// The files and folders that reading these paths may touch.
pub(crate) fn files_behind(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<PathBuf> {
    let behind = |path: &Path| match path.extension() {
        _ if path == Path::new("-") => vec!["/dev/stdin".into()],
        Some(extension) if extension == "otf2" => {
            vec![path.into(), path.with_extension("def"), path.with_extension("")]
        }
        _ => vec![path.into()],
    };
    paths.into_iter().flat_map(|path| behind(path.as_ref())).collect()
}

/// The step of reading these paths.
pub(crate) fn progress_of(paths: &[PathBuf]) -> Step {
    let files = files_behind(paths).into_iter().flat_map(WalkDir::new).flatten();
    Step::reading(files.filter_map(|file| file.path().metadata().ok()).map(|file| file.len()).sum())
}

/// Whether a file is a table of counters, and so no run.
pub(crate) fn holds_counters(path: &Path) -> bool {
    let is_table = |mut input: Input| Ok(may_be_paje(&mut input)? && dashing::is_table(input.peek()?));
    path.is_file() && Input::open(path).and_then(is_table).unwrap_or(false)
}

/// Whether an input has the mark of no other format.
pub(crate) fn may_be_paje(input: &mut Input) -> Result<bool> {
    Ok(Format::of(input)?.is_none())
}

fn read_paje(input: Input) -> Result<Run> {
    let name = input.name.clone();
    let options = paje::Options { user_fields: input.keeps_fields, ..paje::Options::default() };
    let mut run = paje::read(input, &options)?.run;
    refuse_if_empty(&run, &name)?;
    settle(&mut run);
    Ok(run)
}

fn note_unmatched(operations: &[Operation], problems: &mut Problems) {
    let lacks_an_end = |own: &&Operation| own.act == Act::Send || own.act == Act::Receive && own.has_ended();
    if let count @ 1.. = operations.iter().filter(lacks_an_end).count() {
        problems.note_many(UNMATCHED, count as u64, Place::End, || {
            "a send or a receive has no record of its other end".into()
        });
    }
}

pub(crate) fn refuse_if_empty(run: &Run, name: &str) -> Result<()> {
    let cause =
        "the input is empty, or has nothing but a header (a line must end in LF or CRLF, not in CR alone)";
    if run.catalog.types.len() == 1 { Err(Error::input(name, cause)) } else { Ok(()) }
}

/// Reads a recording or a Paje trace while it is written, until it ends or `stop` is set. It need
/// not exist yet. `unit` is the one that the user has named. The run that is returned has no rows.
pub(crate) fn follow(path: &Path, unit: Option<TimeUnit>, stop: &Arc<AtomicBool>, sink: Sink) -> Result<Run> {
    while path != Path::new("-") && !path.exists() && !stop.load(Ordering::Relaxed) {
        std::thread::sleep(feed::PATIENCE);
    }
    let is_other = if path.is_dir() {
        path.join(Manifest::FILE).exists()
            || format::files_of_run(path).is_ok_and(|found| found.0 != Format::Recording)
    } else {
        path.is_file()
            && Input::open(path).and_then(|mut input| may_be_paje(&mut input)).is_ok_and(|may| !may)
    };
    let name = path.display().to_string();
    let mut run = if is_other {
        return Err(Error::input(path.display(), "--follow takes a recording or a Paje trace"));
    } else if path.is_dir() {
        // A unit that does not suit a recording is refused now, and not when the job has ended.
        Run::new("recording", Catalog::default(), Tables::default(), Problems::default())
            .name_time_unit(unit, &name)?;
        recording::follow(path, stop, sink)?
    } else {
        let options = paje::Options { time_unit: unit, ..paje::Options::streaming() };
        paje::stream(Input::follow(path, stop.clone()), &options, sink)?.run
    };
    refuse_if_empty(&run, &name)?;
    sink(&run.catalog, std::mem::take(&mut run.tables))?;
    Ok(run)
}

fn read_folder(folder: &Path, keeps_fields: bool) -> Result<Run> {
    if folder.join(Manifest::FILE).exists() {
        return parquet::read(folder);
    }
    let (format, paths, problems) = format::files_of_run(folder)?;
    match format {
        Format::Shard | Format::ChimbukoJson => chimbuko::read_all(&paths, problems),
        Format::Recording => recording::read(&paths, problems),
        Format::Chrome | Format::EmptyJson if keeps_fields => chrome::read_all::<true>(&paths, problems),
        Format::Chrome | Format::EmptyJson => chrome::read_all::<false>(&paths, problems),
        Format::GraphMl | Format::Otf2 => match &paths[..] {
            [only] => read(Input::open(only)?),
            _ => Err(Error::input(
                folder.display(),
                format_args!("it holds several runs; name one, such as {}", paths[0].display()),
            )),
        },
    }
}
