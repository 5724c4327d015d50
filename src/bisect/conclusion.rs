//! What a search has found, as it is kept in its folder for the page.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Search;
use super::journal::folder_of;
use crate::analysis::divergence::sites::Place;
use crate::error::{Error, Result};
use crate::findings::bisection::{AnswerSeen, Bisection, JudgedSite};
use crate::write::FileTarget;

const NAME: &str = "conclusion.json";
const VERSION: u32 = 1;
/// Of so many sites that change the answer, the runs that show it are compared.
const COMPARED_SITES: usize = 3;
/// So many answers have a run on the page.
const SHOWN_ANSWERS: usize = 2;

/// Runs count from 1.
#[derive(Serialize, Deserialize)]
pub(crate) struct Conclusion {
    version: u32,
    pub headline: String,
    pub findings: Vec<String>,
    pub sites: Vec<Verdict>,
    runs: Vec<Attempt>,
    answers: Vec<AnswerSeen>,
    is_repeatable: bool,
    masked: Vec<String>,
    pub data: Vec<FirstData>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub place: Place,
    count: u64,
    changes_answer: Option<bool>,
    grounds: String,
    shown_by: Option<[usize; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    aim: String,
    /// For each site, the run that it was made to follow.
    followed: Vec<Option<usize>>,
}

/// Where data first differs between two runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct FirstData {
    /// The index of the site that those runs convict. None for full replays of each other.
    site: Option<usize>,
    /// None if the ranks gave no different data afterwards, or nothing tells.
    pub place: Option<Place>,
    sentences: Vec<String>,
}

impl Conclusion {
    /// None for a folder that holds no search, or one that has not ended.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join(NAME);
        let Ok(bytes) = fs::read(&file) else { return Ok(None) };
        let found = serde_json::from_slice(&bytes).ok().filter(|own: &Self| own.version == VERSION);
        let cause = "it is damaged, or of a later ranklens; `ranklens bisect --resume` writes it again";
        found.ok_or_else(|| Error::input(file.display(), cause)).map(Some)
    }

    /// A search that goes on may come to another.
    pub(super) fn withdraw(folder: &Path) -> Result<()> {
        match fs::remove_file(folder.join(NAME)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::from(error).naming(folder))
            }
            _ => Ok(()),
        }
    }

    /// The runs that convict a site, or else those of the first answers, as far as they are still there.
    pub fn telling_runs(&self, folder: &Path) -> Vec<PathBuf> {
        let convicting = self.sites.iter().filter_map(|site| site.shown_by).take(COMPARED_SITES).flatten();
        let firsts = self.answers.iter().filter_map(|seen| seen.runs.first().copied()).take(SHOWN_ANSWERS);
        let mut numbers = Vec::from_iter(convicting.unique());
        if numbers.is_empty() {
            numbers.extend(firsts);
        }
        let runs = numbers.into_iter().filter_map(|number| Some(folder_of(folder, number.checked_sub(1)?)));
        runs.filter(|run| run.is_dir()).collect()
    }
}

impl Search<'_> {
    pub fn conclude(&self, found: &Bisection) -> Result<()> {
        let verdict = |site: &JudgedSite| Verdict {
            place: site.place.clone(),
            count: site.count,
            changes_answer: site.changes_answer,
            grounds: site.grounds(),
            shown_by: site.shown_by,
        };
        let conclusion = Conclusion {
            version: VERSION,
            headline: found.headline.clone(),
            findings: found.findings.iter().map(|finding| finding.text.clone()).collect(),
            sites: found.sites.iter().map(verdict).collect(),
            runs: (0..self.run_count()).map(|run| self.attempt(run, &found.sites)).collect(),
            answers: found.replays.clone(),
            is_repeatable: found.is_repeatable,
            masked: found.masked.clone(),
            data: self.first_data(found),
        };
        FileTarget::new(&self.request.folder.join(NAME), true, Vec::new())?
            .write(|out| Ok(serde_json::to_writer_pretty(out, &conclusion)?))
    }

    fn attempt(&self, run: usize, sites: &[JudgedSite]) -> Attempt {
        let entry = &self.journal.entries()[run];
        let followed = |site: &JudgedSite| {
            let index =
                self.evidence.places.get_index_of(&site.place).filter(|own| !entry.spared.contains(own));
            Some(entry.aim.source_of(index?)? + 1)
        };
        Attempt { aim: self.aim_in_words(run), followed: sites.iter().map(followed).collect() }
    }

    fn first_data(&self, found: &Bisection) -> Vec<FirstData> {
        let mut all = Vec::new();
        for (index, site) in found.sites.iter().enumerate().take(COMPARED_SITES) {
            let Some(runs) = site.shown_by else { continue };
            // Runs that `diff` refuses, as one whose recording is damaged, still convict the site.
            let differences = self.differences(runs.map(|run| run - 1)).unwrap_or_default();
            let race = differences.into_iter().find(|own| own.place == site.place);
            all.extend(race.map(|race| FirstData {
                site: Some(index),
                // Without different data, `diff` would say that the race may be harmless.
                sentences: race.aftermath.filter(|_| race.first_data.is_some()).into_iter().collect(),
                place: race.first_data,
            }));
        }
        all.extend(found.data.iter().map(|site| FirstData {
            site: None,
            place: Some(site.place.clone()),
            sentences: [site.first.clone()].into_iter().chain(site.aftermath.clone()).collect(),
        }));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_whole() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/conclusion-1");
        let stored: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.join(NAME)).unwrap()).unwrap();
        assert_eq!(serde_json::to_value(Conclusion::read(&folder).unwrap()).unwrap(), stored);
    }
}
