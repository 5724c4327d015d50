//! The answer of `ranklens races`.

use serde::Serialize;

use super::finding::{Claim, Finding, Wording};
use crate::analysis::divergence::races::{Prediction, predict};
use crate::analysis::divergence::sites::Site;
use crate::analysis::words::counted;
use crate::error::Result;
use crate::model::{Problem, Run, TimeUnit};

/// How many sites get a finding. The table has all.
const WORDED_SITES: usize = 3;

/// The result of `ranklens races`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Races {
    /// How many receives take any sender, or `None` if the input does not tell.
    pub wildcard_receives: Option<u64>,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// The sites of the receives that had a choice, the most first.
    pub sites: Vec<Site>,
    /// What was repaired or lost while reading.
    pub problems: Vec<Problem>,
}

/// Predicts races from one run.
///
/// # Errors
/// If the run has no messages and no MPI calls.
pub fn find_races(run: &Run) -> Result<Races> {
    let Prediction { wildcard_receives, sites } = predict(run, run.format)?;
    let word = |site: &Site| Finding::of(Claim::Race(Race(Box::new(site.clone()))), run.time_unit());
    let findings = sites.iter().take(WORDED_SITES).map(word).collect();
    Ok(Races { wildcard_receives, findings, sites, problems: run.problems() })
}

#[derive(Clone, Debug)]
pub(super) struct Race(Box<Site>);

impl Wording for Race {
    fn topic(&self) -> &'static str {
        "races"
    }

    fn text(&self, _: TimeUnit) -> String {
        let Self(site) = self;
        let condition =
            if site.inferred { ", if they are wildcards, which this input does not tell" } else { "" };
        format!(
            "{}: {} could have got another message{condition}. {}.",
            site.place.in_words(),
            counted(site.count, "receive"),
            site.first
        )
    }
}
