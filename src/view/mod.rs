//! The page: served on loopback, or written as one file.
//!
//! The page asks named questions, and [`answers`] answers them. The server does so on demand; a
//! report holds the answers that fit its budget.

mod answers;
mod live;
mod page;
mod pairs;
mod report;
mod server;
mod source;

use std::sync::{Arc, OnceLock};

pub(crate) use live::Live;
pub(crate) use report::write_report;
pub(crate) use server::Server;
pub(crate) use source::source_lines;

use crate::analysis::anomalies::Settings;
use crate::analysis::divergence::RankMatching;
use crate::analysis::timeline::Timeline;
use crate::error::Result;
use crate::findings::counters::{Counters, compare_all};
use crate::findings::divergence::{Divergence, diff};
use crate::findings::inquiry::Inquiry;
use crate::model::{ProblemKind, Run};

/// A run on the page.
pub(crate) struct Subject {
    pub name: String,
    pub run: Arc<Run>,
    pub inquiry: Inquiry<Arc<Run>>,
    timeline: OnceLock<Timeline>,
}

impl Subject {
    pub fn new(name: String, run: impl Into<Arc<Run>>, settings: &Settings) -> Result<Self> {
        let run = run.into();
        Ok(Self { name, inquiry: Inquiry::new(run.clone(), settings)?, run, timeline: OnceLock::new() })
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| Timeline::new(&self.run, self.inquiry.detection.table.clone()))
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
    divergence: OnceLock<Result<Divergence>>,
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

    /// Two applications are compared. If they cannot be, the page shows each, and tells why.
    pub fn compare_applications(&mut self) {
        if let [first, second] = &mut self.applications[..] {
            match compare_all([first, second], &[]) {
                Ok(comparisons) => first.comparisons = comparisons,
                Err(refusal) => first.refusal = Some(refusal.to_string()),
            }
        }
    }

    /// Whether some two of the repeats can be compared in their communication.
    fn has_diff(&self) -> bool {
        let suits = |run: &Run| {
            !run.uncropped().tables.links.is_empty() && run.problems.first(ProblemKind::loses_calls).is_none()
        };
        self.subjects[self.repeats.clone()].iter().filter(|subject| suits(&subject.run)).count() > 1
    }

    /// That of all repeats.
    pub fn divergence(&self) -> Option<&Divergence> {
        self.divergence_or_refusal().as_ref().ok()
    }

    fn divergence_or_refusal(&self) -> &Result<Divergence> {
        let runs = Vec::from_iter(self.subjects[self.repeats.clone()].iter().map(|subject| &*subject.run));
        self.divergence.get_or_init(|| diff(&runs, &RankMatching::default()))
    }
}
