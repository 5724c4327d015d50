//! The folder of a search: a recording of each run, and a file that says what each was for.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Conclusion;
use super::output::{Criteria, ERRORS, own_files};
use crate::analysis::bisection::answers::Outcome;
use crate::analysis::bisection::{Aim, Sites};
use crate::error::{Error, Result};
use crate::folders::entries;
use crate::read::recording::folder::{RUN_PREFIX, is_place, places};
use crate::record;
use crate::write::{FileTarget, FolderTarget};

const NAME: &str = "bisect.json";
const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub aim: Aim,
    /// Sites that were left free all the same, since forcing them had stopped an earlier run.
    pub spared: Sites,
    /// None if it gave no answer.
    pub outcome: Option<Outcome>,
    /// Why it did not do as it was told.
    pub failure: Option<String>,
    /// The forced sites at which it was stuck.
    pub stuck_at: Sites,
    pub seconds: f64,
}

/// What must stay the same within a search.
#[derive(PartialEq, Serialize, Deserialize)]
struct Subject {
    command: Vec<String>,
    files: Vec<String>,
    judge: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    subject: Subject,
    runs: Vec<Entry>,
}

/// What to do about an earlier search in the folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Earlier {
    Refuse,
    Replace,
    Resume,
}

pub(super) struct Journal {
    folder: PathBuf,
    stored: Stored,
    _lock: File,
}

fn read(file: &Path) -> Result<Option<Stored>> {
    let Ok(bytes) = fs::read(file) else { return Ok(None) };
    let unreadable =
        |cause: &str| Error::input(file.display(), format_args!("{cause}; choose another folder"));
    let stored: Stored =
        serde_json::from_slice(&bytes).map_err(|_| unreadable("it is damaged, or of a later ranklens"))?;
    let refers_back = |(run, entry): (usize, &Entry)| match entry.aim {
        Aim::Cross { base, donor, .. } => base.max(donor) < run,
        ref other => other.base().is_none_or(|base| base < run),
    };
    match stored.version {
        VERSION if stored.runs.iter().enumerate().all(refers_back) => Ok(Some(stored)),
        VERSION => Err(unreadable("it is damaged")),
        _ => Err(unreadable("it needs a later ranklens")),
    }
}

impl Journal {
    pub fn open(folder: &Path, command: &[OsString], criteria: &Criteria, earlier: Earlier) -> Result<Self> {
        let target = FolderTarget::new(folder, false, Vec::new())?;
        let refuse = |cause: &str| Err(Error::Usage(format!("{} {cause}", folder.display())));
        let subject = Subject {
            command: command.iter().map(|word| word.to_string_lossy().into()).collect(),
            files: criteria.files.iter().map(|file| file.display().to_string()).collect(),
            judge: criteria.judge.clone(),
        };
        fs::create_dir_all(target.path()).map_err(|error| Error::from(error).naming(folder))?;
        let lock = File::open(target.path())?;
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return refuse("is in use by another search; choose another folder");
        }
        let runs = match (read(&folder.join(NAME))?, earlier) {
            (None, _) if entries(folder).any(|path| is_place(&path)) => {
                return refuse("holds runs that are not those of a search; choose another folder");
            }
            (Some(_), Earlier::Refuse) => {
                return refuse("holds an earlier search; pass --resume to go on, or --force to replace it");
            }
            (Some(stored), Earlier::Resume) if stored.subject != subject => {
                return refuse(
                    "holds a search with another command, --file or --judge; pass --force to replace it",
                );
            }
            (Some(stored), Earlier::Resume) => stored.runs,
            (Some(stored), Earlier::Replace) => {
                (0..=stored.runs.len()).try_for_each(|run| remove(&folder_of(folder, run)))?;
                Vec::new()
            }
            (None, _) => Vec::new(),
        };
        let journal =
            Self { folder: folder.into(), stored: Stored { version: VERSION, subject, runs }, _lock: lock };
        journal.drop_unfinished()?;
        Conclusion::withdraw(folder)?;
        journal.write().map(|()| journal)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.stored.runs
    }

    /// It starts with the name that the user gave.
    pub fn folder_of(&self, run: usize) -> PathBuf {
        folder_of(&self.folder, run)
    }

    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.stored.runs.push(entry);
        self.write()
    }

    /// Removes a run that was interrupted.
    pub fn drop_unfinished(&self) -> Result<()> {
        remove(&self.folder_of(self.stored.runs.len()))
    }

    fn write(&self) -> Result<()> {
        FileTarget::new(&self.folder.join(NAME), true, Vec::new())?
            .write(|out| Ok(serde_json::to_writer_pretty(out, &self.stored)?))
    }
}

pub(super) fn folder_of(folder: &Path, run: usize) -> PathBuf {
    folder.join(format!("{RUN_PREFIX}{}", run + 1))
}

/// Only of a run that a search has begun, and only what that has written.
fn remove(folder: &Path) -> Result<()> {
    if folder.join(ERRORS).exists() {
        let mut files = record::our_files(folder).into_iter().chain(own_files(folder));
        files.try_for_each(fs::remove_file).map_err(|error| Error::from(error).naming(folder))?;
        places(folder).iter().rev().for_each(|place| _ = fs::remove_dir(place));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_whole() {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/bisect-1.json");
        let stored: serde_json::Value = serde_json::from_slice(&fs::read(&sample).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(read(&sample).unwrap()).unwrap(), stored);
    }
}
