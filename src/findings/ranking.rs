//! Joins the findings of all analyses into those that a summary opens with.

use super::checks::{Checked, Checks};
use super::finding::{Claim, Finding, sort_by_time_at_stake};
use super::gathering::RankSums;
use super::growth::{Teller, main_growth};
use super::retold::{stall, without_repeats};
use super::rhythm;
use super::stalls::{Stall, stalls};
use super::summary::Summary;
use super::threads::{drop_effects_of_crowding, tells_the_same};
use super::waits::Waits;
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::checks::Costs;
use crate::analysis::period::Caller;
use crate::analysis::steps::Steps;
use crate::error::Result;
use crate::model::Run;

/// How many findings with time at stake a summary opens with, unless more causes of slow steps are known.
const DIGESTED: usize = 5;

#[derive(Default)]
pub(crate) struct Ranked {
    /// Those with the most time at stake, the most first.
    findings: Vec<Finding>,
    steps: Option<Steps>,
}

/// What is known of a run that has all its calls.
pub(crate) struct Known<'a> {
    pub run: &'a Run,
    pub describer: &'a Describer<'a>,
    pub callers: &'a [Caller],
    /// None if it has no waits to find.
    pub waits: Option<&'a Waits>,
    pub costs: &'a Costs,
    pub of_ranks: RankSums,
}

impl Known<'_> {
    pub fn ranked(mut self, teller: Teller) -> Result<Ranked> {
        let (run, unit, steps) = (self.run, self.run.time_unit(), self.of_ranks.take_steps());
        let waits = self.waits;
        let mut growth = |times: Option<_>| match times.zip(waits) {
            Some((times, waits)) => main_growth(run, &waits.path, times, teller),
            None => Ok(None),
        };
        let on_beat =
            growth(steps.as_ref().filter(|own| rhythm::notable(run, own).is_some()).map(Steps::beats))?;
        let in_drift = growth(steps.as_ref().filter(|own| own.drift().is_some()).map(Steps::ends))?;

        let all = Selection::default();
        let stalls =
            Vec::from_iter(stalls(self.describer, &Filter::new(run, self.describer.detection, &all)?));
        let is_notable = |stall: &&Stall| {
            !stall.is_jitter(unit)
                && steps.as_ref().is_none_or(|steps| !rhythm::is_routine(stall, &stalls, steps))
        };
        let word = |stall: &Stall| Finding::of(Claim::Stall(Box::new(stall.clone())), unit);
        let stalls = stalls.iter().filter(is_notable).map(word).collect();
        let findings =
            without_repeats(stalls, waits.map(|own| own.findings.clone()).unwrap_or_default(), run);
        let findings = rhythm::among(findings, run, steps.as_ref(), |_| on_beat);
        let mut findings = Checks { run, waits, findings }
            .add_all(self.checked(in_drift.map(|own| own.label)), steps.as_ref());
        findings.retain(|finding| !matches!(&finding.claim, Claim::Waiting(waited) if waited.is_jitter()));
        drop_effects_of_crowding(&mut findings, run);
        sort_by_time_at_stake(&mut findings);
        findings.truncate(DIGESTED.max(findings.iter().filter_map(stall).count()));
        Ok(Ranked { findings, steps })
    }

    fn checked(self, growth: Option<String>) -> Checked {
        let mut files = self.costs.files.clone();
        files += self.of_ranks.files;
        Checked {
            laggards: self.of_ranks.work.laggards(self.run, self.callers),
            flood: self.costs.floods.dearest(self.run),
            polling: self.costs.polls.dearest(),
            io: files.io(),
            growth,
        }
    }
}

impl Ranked {
    /// For a run of which only anomalies are known.
    pub fn of(findings: Vec<Finding>) -> Self {
        Self { findings, steps: None }
    }

    /// Completes an outline.
    pub fn into_summary(self, outline: Summary) -> Summary {
        Summary { findings: self.digest(&outline), steps: self.steps, ..outline }
    }

    /// A job's failure comes before all, and what limits the answer last. A hang dwarfs all else, and distorts it.
    pub(super) fn digest(&self, Summary { findings: own, is_dwarfed_by_hang, .. }: &Summary) -> Vec<Finding> {
        let is_urgent = |finding: &Finding| matches!(finding.claim, Claim::Trouble(_));
        if *is_dwarfed_by_hang {
            return own.iter().filter(|finding| is_urgent(finding)).cloned().collect();
        }
        let is_new = |finding: &&Finding| own.iter().all(|other| !finding.text.starts_with(&other.text));
        let untold = own.iter().filter(|other| !self.findings.iter().any(|told| tells_the_same(told, other)));
        let mut all = Vec::from_iter(self.findings.iter().filter(is_new).chain(untold).cloned());
        let weight =
            |finding: &Finding| if is_urgent(finding) { f64::INFINITY } else { finding.time.unwrap_or(0.0) };
        all.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        all
    }
}
