//! A finding: a typed claim about a run, with its evidence and its words.

use serde::Serialize;

use super::evidence::Evidence;
use super::{
    bisection, bottlenecks, caveats, changes, checks, counters, culprits, divergence, hang, holdups, races,
    remarks, rhythm, stalls,
};
use crate::analysis::anomalies::leads::Lead;
use crate::analysis::contents::crowding::Crowding;
use crate::analysis::contents::idling::Idling;
use crate::model::TimeUnit;

/// Less than this share of a run is no finding.
pub(super) const NOTABLE: f64 = 0.01;

/// Something that stands out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// It, in a few sentences.
    pub text: String,
    /// What shows more: a command such as `waits`, or `profile`, `balance`, `threads`, `messages`, `polls`,
    /// `files`, `steps` or `unfinished`.
    pub topic: &'static str,
    /// The time at stake, summed over the ranks, if there is one.
    pub time: Option<f64>,
    /// The function that it is about, if any.
    pub function: Option<String>,
    /// What the other fields were made from.
    #[serde(skip)]
    pub(super) claim: Claim,
    #[serde(skip)]
    pub(crate) evidence: Evidence,
}

/// What stands out, with its evidence.
#[derive(Clone, Debug)]
pub(super) enum Claim {
    Waiting(holdups::Waited),
    Culprit(Box<culprits::Culprit>),
    Stall(Box<stalls::Stall>),
    Caveat(caveats::Caveat),
    Difference(divergence::Difference),
    Race(races::Race),
    Search(bisection::Said),
    Anomalies(Box<Lead>),
    Change(Box<changes::Change>),
    Bottleneck(Box<bottlenecks::Bottleneck>),
    Beat(rhythm::Beat),
    Check(Box<checks::Check>),
    Trouble(hang::Trouble),
    Idling(Idling),
    Crowding(Crowding),
    Loss(counters::Loss),
    Unjudged(counters::OfRuns),
    Remark(remarks::Remark),
}

/// How a claim is told. All of it follows from the claim's own evidence.
pub(super) trait Wording {
    fn topic(&self) -> &'static str;

    fn text(&self, unit: TimeUnit) -> String;

    fn time_at_stake(&self) -> Option<f64> {
        None
    }

    fn function(&self) -> Option<&str> {
        None
    }

    fn evidence(&self) -> Evidence {
        Evidence::default()
    }
}

impl Claim {
    fn wording(&self) -> &dyn Wording {
        match self {
            Self::Waiting(claim) => claim,
            Self::Culprit(claim) => &**claim,
            Self::Stall(claim) => &**claim,
            Self::Caveat(claim) => claim,
            Self::Search(claim) => claim,
            Self::Difference(claim) => claim,
            Self::Race(claim) => claim,
            Self::Anomalies(claim) => &**claim,
            Self::Change(claim) => &**claim,
            Self::Bottleneck(claim) => &**claim,
            Self::Beat(claim) => claim,
            Self::Check(claim) => &**claim,
            Self::Trouble(claim) => claim,
            Self::Idling(claim) => claim,
            Self::Crowding(claim) => claim,
            Self::Loss(claim) => claim,
            Self::Unjudged(claim) => claim,
            Self::Remark(claim) => claim,
        }
    }
}

impl Finding {
    pub(super) fn of(claim: Claim, unit: TimeUnit) -> Self {
        let wording = claim.wording();
        Self {
            text: wording.text(unit),
            topic: wording.topic(),
            time: wording.time_at_stake(),
            function: wording.function().map(String::from),
            evidence: wording.evidence(),
            claim,
        }
    }
}

pub(super) fn sort_by_time_at_stake(findings: &mut [Finding]) {
    findings.sort_by(|a, b| b.time.unwrap_or(0.0).total_cmp(&a.time.unwrap_or(0.0)));
}

/// Puts it before the first with less.
pub(super) fn insert_by_time_at_stake(findings: &mut Vec<Finding>, new: Finding) {
    let place = findings.iter().position(|other| other.time < new.time).unwrap_or(findings.len());
    findings.insert(place, new);
}
