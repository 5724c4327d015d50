//! Output is made in a hidden folder near its place, so that it appears whole or not at all.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, io};

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn inside(folder: &Path) -> io::Result<Self> {
        let mut unfinished = unfinished();
        let folder = tempfile::Builder::new().prefix(".ranklens-").tempdir_in(folder).map_err(|error| {
            io::Error::new(error.kind(), format!("its folder cannot be written to: {}", error.kind()))
        })?;
        unfinished.push(folder.path().into());
        Ok(Self(folder.keep()))
    }

    /// In `TMPDIR`, and for no other user to read.
    pub fn private() -> io::Result<Self> {
        let scratch = Self::inside(&env::temp_dir())?;
        fs::set_permissions(&scratch.0, fs::Permissions::from_mode(0o700))?;
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut unfinished = unfinished();
        unfinished.retain(|folder| *folder != self.0);
        fs::remove_dir_all(&self.0).ok();
    }
}

/// A signal that comes during `work` takes effect after it.
pub(super) fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    let _not_now = unfinished();
    work()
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
