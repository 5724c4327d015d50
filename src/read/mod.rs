//! Readers: bytes in, model out. They know no analysis.

mod input;
mod lines;
pub(crate) mod paje;

use std::path::Path;

pub(crate) use input::Input;

use crate::error::{Error, Result};
use crate::model::Run;

/// Reads a run from a file, or from standard input if the path is `-`.
///
/// # Errors
/// If the input cannot be read or has no sensible meaning. Lesser damage is repaired, and listed
/// by [`Run::problems`].
pub fn open(path: impl AsRef<Path>) -> Result<Run> {
    read(Input::open(path.as_ref())?)
}

pub(crate) fn read(input: Input) -> Result<Run> {
    let name = input.name.clone();
    let run = paje::read(input, &paje::Options::default())?.run;
    if run.catalog.types.len() == 1 {
        return Err(Error::input(
            name,
            "the input is empty, or has nothing but a header (a line must end in LF or CRLF, not in CR alone)",
        ));
    }
    Ok(run)
}
