//! The page: served on loopback, or written as one file.
//!
//! The page asks named questions, and [`answers`] answers them. The server does so on demand; a
//! report holds the answers that fit its budget.

mod answers;
mod live;
mod page;
mod report;
mod server;
mod source;

use std::sync::{Arc, OnceLock};

pub(crate) use live::Live;
pub(crate) use report::write_report;
pub(crate) use server::Server;
pub(crate) use source::source_lines;

use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::counters::Counters;
use crate::analysis::digest::digest;
use crate::analysis::divergence::RankMatching;
use crate::analysis::summary::{Summary, outline};
use crate::analysis::timeline::Timeline;
use crate::error::Result;
use crate::findings::Finding;
use crate::findings::divergence::{Divergence, diff};
use crate::findings::waits::{Waits, analyse};
use crate::model::{ProblemKind, Run};

/// A run, and its analyses, each made when it is first needed.
pub(crate) struct Subject {
    pub name: String,
    pub run: Arc<Run>,
    pub detection: Detection,
    summary: OnceLock<Summary>,
    timeline: OnceLock<Timeline>,
    waits: OnceLock<Option<Waits>>,
}

impl Subject {
    pub fn new(name: String, run: impl Into<Arc<Run>>, settings: &Settings) -> Result<Self> {
        let run = run.into();
        let detection = Detection::new(&run, settings)?;
        Ok(Self {
            name,
            run,
            detection,
            summary: OnceLock::new(),
            timeline: OnceLock::new(),
            waits: OnceLock::new(),
        })
    }

    pub fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| outline(&self.run))
    }

    fn waits(&self) -> Option<&Waits> {
        self.waits.get_or_init(|| analyse(&self.run, &self.detection).ok()).as_ref()
    }

    pub fn findings(&self) -> Vec<Finding> {
        digest(&self.run, &self.summary().findings, &self.detection, self.waits())
    }

    /// It says whom anomalies waited for.
    fn describer(&self) -> Describer<'_> {
        Describer::new(&self.run, &self.detection).explained_by(self.waits())
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| Timeline::new(&self.run, &self.detection))
    }
}

/// All that one page shows.
pub(crate) struct Study {
    pub subjects: Vec<Subject>,
    /// The subjects that are runs of one program, and are compared with each other.
    pub repeats: std::ops::Range<usize>,
    /// Tables of counters, analysed.
    pub applications: Vec<Counters>,
    /// For a job that is followed.
    progress: Option<live::Progress>,
    divergence: OnceLock<Option<Divergence>>,
}

impl Study {
    pub fn new(subjects: Vec<Subject>) -> Self {
        Self {
            repeats: 0..subjects.len(),
            subjects,
            applications: Vec::new(),
            progress: None,
            divergence: OnceLock::new(),
        }
    }

    fn has_diff(&self) -> bool {
        let suits = |run: &Run| {
            !run.tables.links.is_empty() && run.problems.first(ProblemKind::loses_calls).is_none()
        };
        self.repeats.len() > 1
            && self.subjects[self.repeats.clone()].iter().all(|subject| suits(&subject.run))
    }

    pub fn divergence(&self) -> Option<&Divergence> {
        let runs = Vec::from_iter(self.subjects[self.repeats.clone()].iter().map(|subject| &*subject.run));
        self.divergence.get_or_init(|| diff(&runs, &RankMatching::default()).ok()).as_ref()
    }
}
