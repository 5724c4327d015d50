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
pub(crate) use report::{Guide, Stop, write_report, write_tour};
pub(crate) use server::Server;
pub(crate) use source::SourceFiles;

use crate::analysis::anomalies::Settings;
use crate::analysis::divergence::RankMatching;
use crate::analysis::scaling::Mode;
use crate::analysis::steps::Steps;
use crate::analysis::steps::map::Work;
use crate::analysis::timeline::Timeline;
use crate::bisect::Conclusion;
use crate::error::Result;
use crate::findings::counters::{Counters, compare_all};
use crate::findings::divergence::{Divergence, diff};
use crate::findings::inquiry::Inquiry;
use crate::findings::scaling::{Question, Scaling, scaling};
use crate::model::{ProblemKind, Run};
use crate::settle::once;

/// A run on the page.
pub(crate) struct Subject {
    pub name: String,
    pub run: Arc<Run>,
    pub inquiry: Inquiry<Arc<Run>>,
    timeline: OnceLock<Timeline>,
    steps: OnceLock<Option<Steps>>,
    work: OnceLock<Work>,
}

impl Subject {
    pub fn new(name: String, run: impl Into<Arc<Run>>, settings: &Settings) -> Result<Self> {
        let run = run.into();
        let inquiry = Inquiry::new(run.clone(), settings)?;
        Ok(Self {
            name,
            inquiry,
            run,
            timeline: OnceLock::new(),
            steps: OnceLock::new(),
            work: OnceLock::new(),
        })
    }

    fn steps(&self) -> Option<&Steps> {
        once(&self.steps, || self.inquiry.has_waits().then(|| Steps::of(&self.run))?).as_ref()
    }

    /// `steps` are its own.
    fn work(&self, steps: &Steps) -> &Work {
        once(&self.work, || Work::of(&self.run, steps))
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| Timeline::new(&self.run, self.inquiry.detection.table.clone()))
    }
}

/// All that one page shows.
pub(crate) struct Study {
    pub subjects: Vec<Subject>,
    /// Tables of counters, analysed.
    pub applications: Vec<Counters>,
    /// That of the search which made the runs.
    pub conclusion: Option<Conclusion>,
    pub sources: SourceFiles,
    /// For a job that is followed.
    progress: Option<live::Progress>,
    divergence: OnceLock<Result<Divergence>>,
}

impl Study {
    pub fn new(subjects: Vec<Subject>) -> Self {
        Self {
            subjects,
            applications: Vec::new(),
            conclusion: None,
            sources: SourceFiles::default(),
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

    /// Without a `mode`, it is guessed.
    pub fn scaling(&self, mode: Option<Mode>) -> Result<Scaling> {
        let runs = Vec::from_iter(self.subjects.iter().map(|own| (own.name.clone(), &*own.run)));
        scaling(&runs, Question { mode, at: None })
    }

    /// Whether some two of the runs can be compared in their communication.
    fn has_diff(&self) -> bool {
        let suits = |run: &Run| {
            !run.uncropped().tables.links.is_empty() && run.problems.first(ProblemKind::loses_calls).is_none()
        };
        self.subjects.iter().filter(|subject| suits(&subject.run)).count() > 1
    }

    /// That of all runs.
    pub fn divergence(&self) -> Option<&Divergence> {
        self.divergence_or_refusal().as_ref().ok()
    }

    fn divergence_or_refusal(&self) -> &Result<Divergence> {
        let runs = Vec::from_iter(self.subjects.iter().map(|subject| &*subject.run));
        self.divergence.get_or_init(|| diff(&runs, &RankMatching::default()))
    }
}
