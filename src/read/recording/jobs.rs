//! Which jobs a folder holds, and whether they are whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::folder::{
    CLAIMS, LOCK, RUN_PREFIX, RUNS_TO_COME, STAGED, event_files, is_place, places, rank_of_file,
};
use super::header::{Header, MOST_RANKS};
use crate::folders::entries;
use crate::model::{Place, ProblemKind, Problems};

const OUTDATED: &ProblemKind = &ProblemKind { name: "being-replaced", action: "read the earlier recording" };

#[derive(PartialEq)]
pub(crate) struct Job {
    pub folder: PathBuf,
    pub ranks: u32,
    /// The ranks that have not begun to record.
    pub missing: Vec<u32>,
}

impl Job {
    /// None if the folder has no file of events.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        // A full disk leaves an empty file.
        let has_content = |file: &PathBuf| file.metadata().is_ok_and(|found| found.len() > 0);
        let files = Vec::from_iter(event_files(folder).filter(has_content));
        let ranks = files.iter().find_map(|file| Header::of_file(file))?.ranks;
        let present = BTreeSet::from_iter(files.iter().filter_map(|file| rank_of_file(file)));
        Some(Self {
            folder: folder.into(),
            ranks,
            missing: (0..ranks).filter(|rank| !present.contains(rank)).collect(),
        })
    }

    /// The job of a link in [`CLAIMS`], also if none of its ranks could write a file.
    pub fn of_claim(claim: &Path) -> Option<Self> {
        let (place, name) = (claim.parent()?.parent()?, claim.file_name()?);
        let folder = if *name == *format!("{RUN_PREFIX}1") { place.into() } else { place.join(name) };
        Self::in_folder(&folder).or_else(|| {
            let ranks = fs::read_link(claim).ok()?.to_str()?.rsplit_once(" of ")?.1.parse().ok()?;
            (ranks <= MOST_RANKS).then(|| Self { folder, ranks, missing: (0..ranks).collect() })
        })
    }

    pub fn has_no_rank(&self) -> bool {
        self.missing.len() == self.ranks as usize
    }

    /// The ranks whose recording stopped before they did.
    pub fn stopped(&self) -> Vec<u32> {
        let headers = event_files(&self.folder).filter_map(|file| Header::of_file(&file));
        Vec::from_iter(BTreeSet::from_iter(
            headers.filter(|header| header.failure != 0).map(|header| header.rank),
        ))
    }
}

/// Those in the folder and below it.
pub(crate) fn jobs_in(folder: &Path) -> Vec<Job> {
    let of_place = |place: PathBuf| {
        let claimed = entries(&place.join(CLAIMS)).filter_map(|claim| Job::of_claim(&claim));
        Job::in_folder(&place).into_iter().chain(claimed.filter(Job::has_no_rank))
    };
    places(folder).into_iter().flat_map(of_place).collect()
}

pub(crate) fn have_all_ranks(jobs: &[Job]) -> bool {
    !jobs.is_empty() && jobs.iter().all(|job| job.missing.is_empty())
}

/// Whether a recording may take the place of an earlier one. That of a program that crashed may.
pub(crate) fn is_whole(folder: &Path) -> bool {
    let jobs = jobs_in(folder);
    have_all_ranks(&jobs)
        && jobs.iter().all(|job| job.stopped().is_empty())
        && !folder.join(RUNS_TO_COME).exists()
}

/// Where `record` writes a replacement, or did so until it was killed.
pub(super) fn replacement(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(STAGED)).filter(|staged| staged.is_dir() && folder.join(LOCK).exists())
}

/// The folder to read: a replacement counts as soon as all its ranks have begun.
pub(crate) fn current(folder: &Path, problems: &mut Problems) -> PathBuf {
    if let Some(staged) = replacement(folder).filter(|staged| is_whole(staged)) {
        return staged;
    }
    let of_parent = || folder.parent().filter(|_| is_place(folder)).and_then(replacement);
    if let Some(staged) = replacement(folder).or_else(of_parent) {
        problems.note(OUTDATED, Place::file(&staged), || "a new recording was begun here".into());
    }
    folder.into()
}
