//! Other tools' formats, and archives. None is read: the refusal says what it is, and what to do instead.

mod advice;
mod marks;
mod protobuf;
mod sqlite;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Sink;
use super::format::{Claim, Followed, Format, Unsettled};
use super::input::Input;
use crate::error::{Error, Result};
use crate::model::Run;

pub(super) struct Foreign;

/// Of the files in a folder, that of the earliest kind says most about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    NsightSystems,
    NsightExport,
    NsightCompute,
    HpcToolkitDatabase,
    HpcToolkitMeasurement,
    Projections,
    Fxt,
    Slog2,
    Otf,
    Cube,
    Rocpd,
    Perfetto,
    XPlane,
    RocprofJson,
    PerfData,
    Darshan,
    Hdf5,
    Tar,
    Zip,
    Sqlite,
}

impl Format for Foreign {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        Ok(Claim::surely_if(marks::kind_of(input.peek()?).is_some()))
    }

    fn is_read(&self) -> bool {
        false
    }

    fn read_file(&self, mut input: Input) -> Result<Unsettled> {
        refuse(&mut input)?;
        Err(Error::input(&input.name, "its format is unknown"))
    }

    fn follow(&self, &Followed { path, .. }: &Followed, _: Sink) -> Option<Result<Run>> {
        refuse(&mut open_file(path)?).err().map(Err)
    }
}

/// A pipe is left alone, since it cannot be opened twice.
fn open_file(path: &Path) -> Option<Input> {
    path.is_file().then(|| Input::open(path).ok())?
}

/// It only peeks at an input that is not foreign.
fn identify(input: &mut Input) -> Result<Option<Kind>> {
    Ok(match marks::kind_of(input.peek()?) {
        Some(Kind::Sqlite) => Some(sqlite::kind_by_tables(input)?),
        other => other,
    })
}

/// Fails if the input is foreign, and otherwise leaves it unread.
pub(super) fn refuse(input: &mut Input) -> Result<()> {
    let Some(kind) = identify(input)? else { return Ok(()) };
    Err(Error::input(&input.name, format_args!("this is {}", advice::about(kind, input))))
}

pub(super) fn is_foreign(path: &Path) -> bool {
    open_file(path).is_some_and(|mut input| Foreign.claim(&mut input).is_ok_and(|own| own == Claim::Surely))
}

/// For a folder in which no run was found, if one of its files is foreign.
pub(super) fn refusal_of_folder(folder: &Path, files: &[PathBuf]) -> Option<Error> {
    let kinds = files.par_iter().filter_map(|path| Some((identify(&mut open_file(path)?).ok()??, path)));
    let (kind, path) = kinds.min()?;
    let (name, about) = (path.strip_prefix(folder).unwrap_or(path), advice::about(kind, &open_file(path)?));
    let cause = format_args!("this folder holds no run that ranklens reads. {} is {about}", name.display());
    Some(Error::input(folder.display(), cause))
}
