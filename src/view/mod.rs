//! The page: served on loopback, or written as one file.
//!
//! The page asks named questions, and [`answers`] answers them. The server does so on demand; a
//! report holds the answers that fit its budget.

mod answers;
mod page;
mod report;
mod server;

use std::sync::OnceLock;

pub(crate) use report::write_report;
pub(crate) use server::Server;

use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::summary::{Summary, summarize};
use crate::analysis::timeline::Timeline;
use crate::error::Result;
use crate::model::Run;

/// A run, and its analyses, each made when it is first needed.
pub(crate) struct Subject {
    pub name: String,
    pub run: Run,
    pub detection: Detection,
    summary: OnceLock<Summary>,
    timeline: OnceLock<Timeline>,
}

impl Subject {
    pub fn new(name: String, run: Run, settings: &Settings) -> Result<Self> {
        let detection = Detection::new(&run, settings)?;
        Ok(Self { name, run, detection, summary: OnceLock::new(), timeline: OnceLock::new() })
    }

    pub fn summary(&self) -> &Summary {
        self.summary.get_or_init(|| summarize(&self.run))
    }

    fn timeline(&self) -> &Timeline {
        self.timeline.get_or_init(|| Timeline::new(&self.run, &self.detection))
    }
}

/// All that one page shows.
pub(crate) struct Study {
    pub subjects: Vec<Subject>,
}
