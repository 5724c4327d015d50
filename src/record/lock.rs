//! Keeps two jobs from being recorded into one folder. The `record`s of one job's ranks share it.
//!
//! Each `record` has a mark in a folder that is named after its job. Whoever makes that folder is
//! the first, and whoever can remove it is the last. That works on every file system, also where
//! locks are missing or hold within a node only. A lock just tells that another job is alive.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::folders::entries;
use crate::read::recording::folder::LOCK;

const MEMBERS_PREFIX: &str = ".ranklens-ranks-";
const PAUSE: Duration = Duration::from_millis(20);
/// For ranks that have just ended to let go.
const GRACE: Duration = Duration::from_millis(200);
/// For the first of a job to prepare the folder.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Lock {
    file: File,
    path: PathBuf,
    members: PathBuf,
    mark: PathBuf,
}

/// Whether a living `record` has the folder.
pub(super) fn is_held(folder: &Path) -> bool {
    let file = File::options().write(true).open(folder.join(LOCK));
    file.is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

impl Lock {
    /// The first of a job runs `prepare`, while the others wait. None if another job has the folder.
    pub fn take(
        folder: &Path,
        job: &str,
        rank: u32,
        prepare: impl Fn() -> Result<()>,
    ) -> Result<Option<Self>> {
        let members = folder.join(format!("{MEMBERS_PREFIX}{:016x}", xxh3_64(job.as_bytes())));
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            match fs::create_dir(&members) {
                Ok(()) => {
                    let lock = Self::lead(folder, &members, rank, &prepare);
                    if !matches!(lock, Ok(Some(_))) {
                        fs::remove_dir(&members).ok();
                    }
                    if !matches!(lock, Ok(None)) || began.elapsed() > GRACE {
                        return lock;
                    }
                }
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                // The first has prepared the folder once it has its mark.
                Err(_) if entries(&members).next().is_some() => {
                    match Self::open(folder, &members, rank)?.join() {
                        Ok(lock) => return Ok(Some(lock)),
                        Err(error) if error.kind() == ErrorKind::AlreadyExists => break,
                        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                        Err(_) => {}
                    }
                }
                Err(_) => {}
            }
            thread::sleep(PAUSE);
        }
        Err(Error::Usage(format!(
            "another job is being recorded into {}, or was killed there; choose another folder, or remove {}",
            folder.display(),
            members.display()
        )))
    }

    fn open(folder: &Path, members: &Path, rank: u32) -> io::Result<Self> {
        let path = folder.join(LOCK);
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        Ok(Self { file, path, members: members.into(), mark: members.join(rank.to_string()) })
    }

    fn lead(
        folder: &Path,
        members: &Path,
        rank: u32,
        prepare: impl Fn() -> Result<()>,
    ) -> Result<Option<Self>> {
        // Readers take a lock that is left over as the sign of a killed job.
        let is_left_over = folder.join(LOCK).exists();
        let lock = Self::open(folder, members, rank)?;
        // The last of another job may have removed the file since we opened it.
        if matches!(lock.file.try_lock(), Err(TryLockError::WouldBlock)) || !lock.path.exists() {
            return Ok(None);
        }
        if let Err(error) = prepare() {
            if !is_left_over {
                fs::remove_file(&lock.path).ok();
            }
            return Err(error);
        }
        let is_of_killed_job = |path: &PathBuf| {
            path != members
                && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(MEMBERS_PREFIX))
        };
        entries(folder).filter(is_of_killed_job).for_each(|stale| _ = fs::remove_dir_all(stale));
        Ok(Some(lock.join()?))
    }

    fn join(self) -> io::Result<Self> {
        self.file.lock_shared().ok();
        File::create_new(&self.mark).map(|_| self)
    }

    /// The last of a job runs `finish`.
    pub fn release<T>(self, finish: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        fs::remove_file(&self.mark)?;
        if fs::remove_dir(&self.members).is_err() {
            return Ok(None);
        }
        let finished = finish()?;
        fs::remove_file(&self.path)?;
        Ok(Some(finished))
    }
}
