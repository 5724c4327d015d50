//! Reads a whole run into memory.

use std::path::Path;

use super::format::Unsettled;
use super::input::{Files, Input};
use super::list::{explained, files_of_run, format_of};
use super::problems::checked;
use crate::error::Result;
use crate::model::{Run, TimeUnit};
use crate::settle::settle;

/// Reads a run from a file or a folder, or from standard input if the path is `-`.
///
/// # Errors
/// If the input cannot be read or has no sensible meaning. Lesser damage is repaired, and listed
/// by [`Run::problems`].
pub fn open(path: impl AsRef<Path>) -> Result<Run> {
    open_with(path.as_ref(), false, |_| {})
}

/// See [`checked`].
pub(crate) fn open_checked(path: &Path, strict: bool, unit: Option<TimeUnit>) -> Result<Run> {
    checked(open(path)?, &Input::name_of(path), strict, unit)
}

/// `prepare` gets the input first, unless it is a folder.
pub(crate) fn open_with(path: &Path, keeps_fields: bool, prepare: impl FnOnce(&mut Input)) -> Result<Run> {
    if path.is_dir() {
        let (id, files) = files_of_run(path)?;
        let run = id.format().read_folder(Files { keeps_fields, ..files });
        return run.map(settled).map_err(|error| explained(error, id, path));
    }
    let mut input = Input::open(path)?;
    input.keeps_fields = keeps_fields;
    prepare(&mut input);
    read(input)
}

pub(crate) fn read(mut input: Input) -> Result<Run> {
    format_of(&mut input)?.format().read_file(input).map(settled)
}

/// Every whole run passes through here, once.
pub(super) fn settled(Unsettled { mut run, afterwards }: Unsettled) -> Run {
    settle(&mut run);
    afterwards(&mut run);
    run
}
