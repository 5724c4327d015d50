//! Keeps two jobs from being recorded into one folder. The `record`s of one job's ranks share it.
//!
//! All hold a shared lock on a file that names their job. Whoever can lock it alone is the first
//! or the last, and the lock of one that was killed ends with it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use crate::error::Result;

pub(super) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// The first of a job runs `prepare`, while the others wait. None if another job has the lock.
    pub fn take(path: PathBuf, job: &str, prepare: impl Fn() -> Result<()>) -> Result<Option<Self>> {
        let job = format!("{job}\n");
        loop {
            let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            let lock = Self { file, path: path.clone() };
            if lock.is_alone() {
                let is_left_over = lock.file.metadata()?.len() > 0;
                prepare().inspect_err(|_| _ = (!is_left_over).then(|| fs::remove_file(&path)))?;
                lock.file.write_all_at(job.as_bytes(), 0)?;
                lock.file.set_len(job.len() as u64)?;
            }
            lock.file.lock_shared().ok();
            let holder = io::read_to_string(&lock.file)?;
            if lock.is_in_place() && !holder.is_empty() {
                return Ok((holder == job).then_some(lock));
            }
        }
    }

    /// The last of a job runs `finish`.
    pub fn release<T>(self, finish: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.file.unlock().ok();
        if !self.is_alone() {
            return Ok(None);
        }
        let finished = finish()?;
        fs::remove_file(&self.path)?;
        Ok(Some(finished))
    }

    /// On a file system without locks, everyone seems alone.
    fn is_alone(&self) -> bool {
        !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock)) && self.is_in_place()
    }

    /// Whoever had the lock before may have removed the file.
    fn is_in_place(&self) -> bool {
        matches!((self.file.metadata(), self.path.metadata()), (Ok(ours), Ok(found)) if ours.ino() == found.ino())
    }
}
