//! Output is made in a hidden folder beside its place, so that it appears whole or not at all.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let (mut unfinished, target) = (unfinished(), std::path::absolute(target)?);
        let folder =
            tempfile::Builder::new().prefix(".ranklens-").tempdir_in(target.parent().unwrap_or(&target));
        let folder = folder.map_err(|error| {
            io::Error::new(error.kind(), format!("its folder cannot be written to: {}", error.kind()))
        })?;
        unfinished.push(folder.path().into());
        Ok(Self(folder.keep()))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Moves a file or a folder to its place. `obsolete` files are removed first.
    pub fn publish(self, name: &str, target: &Path, obsolete: &[PathBuf]) -> io::Result<()> {
        let _not_now = unfinished();
        obsolete.iter().try_for_each(fs::remove_file)?;
        fs::rename(self.path(name), target)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut unfinished = unfinished();
        unfinished.retain(|folder| *folder != self.0);
        fs::remove_dir_all(&self.0).ok();
    }
}

/// Removes all unfinished output, and then lets `end` end the process.
pub(crate) fn abandon_output(end: impl FnOnce()) {
    let unfinished = unfinished();
    for folder in unfinished.iter() {
        // Under another name, no thread can add to it.
        let doomed = folder.with_extension("old");
        fs::rename(folder, &doomed).and_then(|()| fs::remove_dir_all(doomed)).ok();
    }
    end();
}
