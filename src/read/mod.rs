//! Readers: bytes in, model out. They know no analysis.

mod chimbuko;
mod chrome;
pub(crate) mod dashing;
mod format;
mod graphml;
mod input;
mod json;
mod lines;
mod otf2;
pub(crate) mod paje;
mod parquet;
pub(crate) mod recording;

use std::path::Path;

use format::Format;
pub(crate) use format::runs_in;
pub(crate) use input::Input;

use crate::error::{Error, Result};
use crate::model::{Manifest, ProblemKind, Run};

const UNREADABLE_FILE: &ProblemKind =
    &ProblemKind { name: "unreadable-file", action: "read the other files" };

/// Reads a run from a file or a folder, or from standard input if the path is `-`.
///
/// # Errors
/// If the input cannot be read or has no sensible meaning. Lesser damage is repaired, and listed
/// by [`Run::problems`].
pub fn open(path: impl AsRef<Path>) -> Result<Run> {
    let path = path.as_ref();
    if path.is_dir() { read_folder(path, false) } else { read(Input::open(path)?) }
}

pub(crate) fn read(mut input: Input) -> Result<Run> {
    match Format::of(input.peek()?) {
        Some(Format::Shard | Format::ChimbukoJson) => chimbuko::read(input),
        Some(Format::Recording) => {
            Err(Error::input(input.name, "this is one thread of a recording; name its folder"))
        }
        Some(Format::GraphMl) => graphml::read(input),
        Some(Format::Chrome) => chrome::read(input),
        Some(Format::Otf2) => otf2::read(Path::new(&input.name)),
        None => read_paje(input),
    }
}

/// Whether a file is a table of counters, and so no run.
pub(crate) fn holds_counters(path: &Path) -> bool {
    let is_table = |start: &[u8]| Format::of(start).is_none() && dashing::is_table(start);
    path.is_file() && Input::open(path).is_ok_and(|mut input| input.peek().is_ok_and(is_table))
}

/// Whether an input has the mark of no other format.
pub(crate) fn may_be_paje(input: &mut Input) -> Result<bool> {
    Ok(Format::of(input.peek()?).is_none())
}

fn read_paje(input: Input) -> Result<Run> {
    let name = input.name.clone();
    let options = paje::Options { user_fields: input.keeps_fields, ..paje::Options::default() };
    let run = paje::read(input, &options)?.run;
    if run.catalog.types.len() == 1 {
        let cause = "the input is empty, or has nothing but a header (a line must end in LF or CRLF, not in CR alone)";
        return Err(Error::input(name, cause));
    }
    Ok(run)
}

pub(crate) fn read_folder(folder: &Path, keeps_fields: bool) -> Result<Run> {
    if folder.join(Manifest::FILE).exists() {
        return parquet::read(folder);
    }
    let (format, paths, problems) = format::files_of_run(folder)?;
    match format {
        Format::Shard | Format::ChimbukoJson => chimbuko::read_all(&paths, problems),
        Format::Recording => recording::read(&paths, problems),
        Format::Chrome if keeps_fields => chrome::read_all::<true>(&paths, problems),
        Format::Chrome => chrome::read_all::<false>(&paths, problems),
        Format::GraphMl | Format::Otf2 => match &paths[..] {
            [only] => read(Input::open(only)?),
            _ => Err(Error::input(
                folder.display(),
                format_args!("it holds several runs; name one, such as {}", paths[0].display()),
            )),
        },
    }
}
