//! The folder of a recording. An earlier recording in it stays until the new one is whole.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::lock::{Lock, is_held};
use crate::error::{Error, Result};
use crate::folders::entries;
use crate::read::recording::MAGIC;
use crate::read::recording::folder::{
    CLAIMS, RUN_PREFIX, RUNS_TO_COME, SCRIPTS, STAGED, is_place, is_symbols_file, places, rank_of_file,
};
use crate::read::recording::jobs::{Job, is_whole, jobs_in};
use crate::write::FolderTarget;

/// Holds the recording that a failed command has replaced, until a command succeeds.
pub(crate) const SET_ASIDE: &str = ".ranklens-earlier";
/// Lies in a replacement once any `record` of the job has seen its command fail.
const FAILED: &str = ".ranklens-failed";
const START_OF_SYMBOLS: &[u8] = br#"[{"module":{"path":""#;

pub(crate) struct Destination {
    target: FolderTarget,
    lock: Lock,
    folder: PathBuf,
}

/// What became of a recording.
pub(crate) struct Closed {
    /// Their folders start with the name that the user gave.
    pub jobs: Vec<Job>,
    /// It was to replace an earlier one, which stays instead.
    pub is_withheld: bool,
}

impl Destination {
    /// `job` is the same text for all ranks that record themselves.
    pub fn open(name: &Path, force: bool, job: &str, rank: u32) -> Result<Self> {
        let target = FolderTarget::new(name, force, Vec::new())?;
        let locked = fs::create_dir_all(target.path())
            .map_err(Error::from)
            .and_then(|()| Lock::take(target.path(), job, rank, || prepare(&target)));
        let lock = locked.map_err(|error| error.naming(name))?.ok_or_else(|| occupied(name))?;
        let folder = Some(target.path().join(STAGED)).filter(|staged| staged.is_dir());
        Ok(Self { folder: folder.unwrap_or_else(|| target.path().into()), target, lock })
    }

    fn is_replacement(&self) -> bool {
        self.folder != self.target.path()
    }

    /// While more runs are to come, a replacement is not whole.
    pub fn expect_more_runs(&self, are_to_come: bool) -> io::Result<()> {
        let sign = self.folder.join(RUNS_TO_COME);
        match (self.is_replacement() && are_to_come, sign.exists()) {
            (true, false) => fs::write(sign, ""),
            (false, true) => fs::remove_file(sign),
            _ => Ok(()),
        }
    }

    /// Readies the place, relative to the folder, into which one command records its jobs.
    pub fn place(&self, relative: &Path) -> Result<PathBuf> {
        let place = self.folder.join(relative).components().collect::<PathBuf>();
        fs::create_dir_all(place.join(CLAIMS))
            .map_err(|error| Error::from(error).naming(self.target.name()))?;
        Ok(place)
    }

    /// None while other ranks of the job are still at work.
    pub fn close(self, has_succeeded: bool) -> Result<Option<Closed>> {
        let is_replacement = self.is_replacement();
        let Self { target, lock, folder } = self;
        if is_replacement && !has_succeeded {
            File::create(folder.join(FAILED)).map_err(|error| Error::from(error).naming(target.name()))?;
        }
        let finish = || {
            tidy_all(&folder)?;
            let is_withheld = is_replacement && !publish_if_whole(&target, true)?;
            let jobs = jobs_in(&if is_withheld { target.name().join(STAGED) } else { target.name().into() });
            Ok(Closed { jobs, is_withheld })
        };
        lock.release(finish).map_err(|error| error.naming(target.name()))
    }
}

fn occupied(folder: &Path) -> Error {
    Error::Usage(format!("another job is being recorded into {}; choose another folder", folder.display()))
}

fn is_named_as_ours(file: &Path) -> bool {
    rank_of_file(file).is_some() || is_symbols_file(file)
}

/// The files in and below a folder that have the names of ours.
fn named_as_ours(folder: &Path) -> Vec<PathBuf> {
    let files = places(folder).into_iter().flat_map(|place| entries(&place));
    files.filter(|file| is_named_as_ours(file)).collect()
}

fn is_ours(file: &PathBuf) -> bool {
    let mut start = Vec::new();
    let is_read = file.symlink_metadata().is_ok_and(|found| found.is_file())
        && File::open(file)
            .and_then(|file| file.take(START_OF_SYMBOLS.len() as u64).read_to_end(&mut start))
            .is_ok();
    let has_our_start = if is_symbols_file(file) {
        start.is_empty() || start == START_OF_SYMBOLS
    } else {
        // A rank that dies at once leaves nothing, or zeros.
        start.starts_with(MAGIC) || start.iter().all(|&byte| byte == 0)
    };
    is_read && has_our_start
}

pub(crate) fn our_files(folder: &Path) -> Vec<PathBuf> {
    named_as_ours(folder).into_iter().filter(is_ours).collect()
}

/// Refuses a folder that cannot be used, and ends the work of a `record` that was killed.
fn prepare(target: &FolderTarget) -> Result<()> {
    let (folder, staged) = (target.path(), target.path().join(STAGED));
    // The runs within a folder belong to it.
    let around = target.name().parent().filter(|_| is_place(folder)).map(Path::to_owned);
    let mut relatives = places(target.name()).into_iter().skip(1).chain(around);
    if let Some(relative) = relatives.find(|relative| is_held(relative)) {
        return Err(occupied(&relative));
    }
    let mut earlier = our_files(folder);
    if is_whole(&staged) {
        earlier.extend(our_files(&staged));
    }
    target.check(&earlier, &named_as_ours(folder))?;
    tidy_all(folder)?;
    let mut claims =
        places(folder).into_iter().map(|place| place.join(CLAIMS)).filter(|claims| claims.exists());
    claims.try_for_each(fs::remove_dir_all)?;
    if staged.exists() {
        tidy_all(&staged)?;
        if !publish_if_whole(target, false)? && staged.exists() {
            fs::remove_dir_all(&staged)?;
        }
    }
    if !earlier.is_empty() {
        fs::create_dir(staged)?;
    }
    Ok(())
}

/// A part of a recording stays where it is, to be looked at.
fn publish_if_whole(target: &FolderTarget, has_ended: bool) -> Result<bool> {
    let staged = target.path().join(STAGED);
    let has_succeeded = fs::remove_file(staged.join(FAILED)).is_err() && has_ended;
    let is_whole = is_whole(&staged);
    if is_whole {
        let (earlier, aside) = (our_files(target.path()), target.path().join(SET_ASIDE));
        if !has_succeeded && !aside.exists() {
            set_aside(target.path(), &earlier, &aside)?;
        }
        target.publish(&staged, &earlier)?;
        if has_succeeded && aside.exists() {
            fs::remove_dir_all(aside)?;
        }
    }
    if is_whole || jobs_in(&staged).is_empty() {
        fs::remove_dir_all(staged)?;
    }
    Ok(is_whole)
}

/// The user may be after the crash, or may have mistyped an argument, so both recordings are kept.
fn set_aside(folder: &Path, files: &[PathBuf], aside: &Path) -> io::Result<()> {
    files.iter().try_for_each(|file| {
        let copy = aside.join(file.strip_prefix(folder).expect("it lies below"));
        fs::create_dir_all(copy.parent().expect("it lies in a folder"))?;
        fs::hard_link(file, &copy).or_else(|_| fs::copy(file, &copy).map(drop))
    })
}

fn tidy_all(folder: &Path) -> io::Result<()> {
    places(folder).iter().try_for_each(|place| tidy(place))
}

/// Ends the recording of one command. If it ran several jobs, the first joins the others as `run-1`.
pub(crate) fn tidy(place: &Path) -> io::Result<()> {
    let claims = place.join(CLAIMS);
    if !claims.exists() {
        return Ok(());
    }
    fs::remove_dir_all(claims.join(SCRIPTS)).ok();
    // The claim is all that tells of a job that could write no file.
    let is_fulfilled = |claim: &PathBuf| !Job::of_claim(claim).is_some_and(|job| job.has_no_rank());
    entries(&claims).filter(is_fulfilled).try_for_each(fs::remove_file)?;
    fs::remove_dir(claims).ok();
    let [first, second] = [1, 2].map(|number| place.join(format!("{RUN_PREFIX}{number}")));
    if Job::in_folder(&second).is_some() {
        fs::create_dir_all(&first)?;
        for file in entries(place).filter(|file| is_named_as_ours(file)) {
            fs::rename(&file, first.join(file.file_name().expect("it is an entry")))?;
        }
    }
    Ok(())
}
