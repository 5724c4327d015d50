//! Output files appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::Scratch;
use crate::error::{Error, Result};
use crate::folders::entries;

/// Refuses, before any work is done, to replace a file without `--force`, or an input at all.
pub(crate) fn check_target(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<()> {
    let Ok(target) = path.canonicalize() else { return Ok(()) };
    if inputs
        .iter()
        .filter_map(|input| input.canonicalize().ok())
        .any(|input| input.starts_with(&target) || target.starts_with(input))
    {
        Err(Error::Usage(format!("{} is an input, or part of one; choose another name", path.display())))
    } else if !force && (target.is_file() || entries(&target).next().is_some()) {
        Err(Error::Usage(format!("{} exists; pass --force to replace it", path.display())))
    } else {
        Ok(())
    }
}

/// Writes under a temporary name and renames, replacing any file of that name.
pub(crate) fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let written = || {
        // A link, a device or a pipe is written through, not replaced.
        if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            return fill(&File::create(path)?);
        }
        let scratch = Scratch::beside(path)?;
        fill(&File::create(scratch.path("file"))?)?;
        scratch.publish("file", path, &[])
    };
    written().map_err(|error| naming(path, &error).into())
}

/// The error with the path that it is about.
pub(crate) fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
