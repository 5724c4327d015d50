//! Output files appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Refuses, before any work is done, to replace a file without `--force`, or an input at all.
pub(crate) fn check_target(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<()> {
    let Ok(target) = path.canonicalize() else { return Ok(()) };
    if inputs
        .iter()
        .filter_map(|input| input.canonicalize().ok())
        .any(|input| input.starts_with(&target) || target.starts_with(input))
    {
        Err(Error::Usage(format!("{} is an input, or part of one; choose another name", path.display())))
    } else if !force
        && (target.is_file() || target.read_dir().is_ok_and(|mut entries| entries.next().is_some()))
    {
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
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut builder = tempfile::Builder::new();
        let file =
            builder.prefix(".ranklens-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        fill(file.as_file())?;
        file.persist(path)?;
        Ok(())
    };
    written().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())).into())
}
