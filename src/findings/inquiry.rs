//! The analyses of one run, joined.

use std::ops::Deref;
use std::sync::OnceLock;

use super::anomalies::Anomalies;
use super::checks::Checks;
use super::finding::{Claim, Finding};
use super::phase::require_calls;
use super::retold::{stall, without_repeats};
use super::rhythm;
use super::stalls::stalls;
use super::summary::{Summary, outline};
use super::threads::{drop_effects_of_crowding, tells_the_same};
use super::waits::{Waits, analyse};
use crate::analysis::anomalies::causes::Diagnoses;
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::{Filter, Selection};
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::steps::Steps;
use crate::error::Result;
use crate::model::{PathId, Run};
use crate::settle::once;

/// How many findings with time at stake a summary opens with, unless more causes of slow steps are known.
const DIGESTED: usize = 5;

/// Describes a run, and opens with the findings of all analyses.
pub fn summarize(run: &Run) -> Summary {
    let inquire = || Inquiry::new(run, &Settings::default()).map(|inquiry| inquiry.ranked());
    let (summary, ranked) = rayon::join(|| outline(run), inquire);
    let (ranked, steps) = ranked.unwrap_or_default();
    Summary { findings: digest(&summary, ranked), steps, ..summary }
}

/// Finds a run's anomalies, or takes them from its database, and describes the selected ones.
///
/// # Errors
/// If a setting is out of range, or the selection names what the run does not have.
pub fn find_anomalies(run: &Run, settings: &Settings, selection: &Selection) -> Result<Anomalies> {
    Anomalies::of(&Inquiry::new(run, settings)?.describer(), selection)
}

/// Finds a run's wait states, their causes, its critical path and its efficiency.
///
/// # Errors
/// If the run has no MPI calls, or no real times.
pub fn find_waits(run: &Run) -> Result<Waits> {
    require_calls(run)?;
    analyse(run, &Detection::new(run, &Settings::default())?)
}

/// A run, borrowed or shared, with its anomalies. The other analyses are made when they are first needed.
pub(crate) struct Inquiry<R> {
    run: R,
    pub detection: Detection,
    diagnoses: OnceLock<Diagnoses>,
    outline: OnceLock<Summary>,
    waits: OnceLock<Option<Waits>>,
}

impl<R: Deref<Target = Run>> Inquiry<R> {
    pub fn new(run: R, settings: &Settings) -> Result<Self> {
        require_calls(&run)?;
        let detection = Detection::new(&run, settings)?;
        Ok(Self {
            run,
            detection,
            diagnoses: OnceLock::new(),
            outline: OnceLock::new(),
            waits: OnceLock::new(),
        })
    }

    /// The summary, with only the findings that follow from its own tables.
    pub fn outline(&self) -> &Summary {
        self.outline.get_or_init(|| outline(&self.run))
    }

    /// The findings of [`summarize`].
    pub fn findings(&self) -> Vec<Finding> {
        digest(self.outline(), self.ranked().0)
    }

    /// Whether the run has what [`Self::waits`] needs. This costs next to nothing.
    pub fn has_waits(&self) -> bool {
        self.run.has_all_calls() && !self.run.time_unit().is_logical() && self.mpi_paths().next().is_some()
    }

    pub fn waits(&self) -> Option<&Waits> {
        self.waits.get_or_init(|| analyse(&self.run, &self.detection).ok()).as_ref()
    }

    /// It says whom anomalies waited for, which takes the analysis of waits if an MPI call is among them.
    pub fn describer(&self) -> Describer<'_> {
        let is_needed =
            self.run.courses().is_some() || self.mpi_paths().any(|path| self.detection.path_number(path) > 0);
        let waits = if is_needed { self.waits() } else { None };
        self.plain_describer().explained_by(waits.map(|waits| &waits.holds))
    }

    /// It does not say whom anomalies waited for, and so has no causes for MPI calls.
    pub fn plain_describer(&self) -> Describer<'_> {
        let judged = self.run.uncropped();
        let diagnoses = once(&self.diagnoses, || Diagnoses::new(judged, &self.detection));
        Describer::new(judged, &self.detection).diagnosed_by(diagnoses)
    }

    fn mpi_paths(&self) -> impl Iterator<Item = PathId> {
        let (tree, functions) = (&self.detection.table.tree, self.run.uncropped().functions());
        tree.paths().filter(move |&path| functions.get(tree[path].name).is_some())
    }

    /// The findings with the most time at stake, the most first, and the main loop.
    fn ranked(&self) -> (Vec<Finding>, Option<Steps>) {
        let (run, unit) = (&*self.run, self.run.time_unit());
        if unit.is_logical() {
            return Default::default();
        }
        let (describer, all) = (self.describer(), Selection::default());
        let Some(filter) = Filter::new(run, &self.detection, &all)
            .ok()
            .filter(|_| run.has_all_calls() && self.detection.ranks_by_time_lost())
        else {
            return (Anomalies::of(&describer, &all).map(|found| found.findings).unwrap_or_default(), None);
        };
        let (stalls, steps) = rayon::join(|| stalls(&describer, &filter), || Steps::of(run));
        let stalls = stalls.filter(|stall| {
            !stall.is_jitter(unit) && steps.as_ref().is_none_or(|steps| !rhythm::is_routine(stall, steps))
        });
        let stalls = stalls.map(|stall| Finding::of(Claim::Stall(Box::new(stall)), unit)).collect();
        let waits = self.waits().map(|waits| waits.findings.clone()).unwrap_or_default();
        let findings = rhythm::among(without_repeats(stalls, waits, run), run, steps.as_ref());
        let mut ranked = Checks { run, waits: self.waits(), findings }.add_all(steps.as_ref());
        ranked.retain(|finding| !matches!(&finding.claim, Claim::Waiting(waited) if waited.is_jitter()));
        drop_effects_of_crowding(&mut ranked, run);
        ranked.sort_by(|a, b| b.time.unwrap_or(0.0).total_cmp(&a.time.unwrap_or(0.0)));
        ranked.truncate(DIGESTED.max(ranked.iter().filter_map(stall).count()));
        (ranked, steps)
    }
}

/// A job's failure comes before all, and what limits the answer last. A hang dwarfs all else, and distorts it.
fn digest(Summary { findings: own, is_dwarfed_by_hang, .. }: &Summary, ranked: Vec<Finding>) -> Vec<Finding> {
    let is_urgent = |finding: &Finding| matches!(finding.claim, Claim::Trouble(_));
    if *is_dwarfed_by_hang {
        return own.iter().filter(|finding| is_urgent(finding)).cloned().collect();
    }
    let is_new = |finding: &Finding| own.iter().all(|other| !finding.text.starts_with(&other.text));
    let untold = own.iter().filter(|other| !ranked.iter().any(|told| tells_the_same(told, other)));
    let mut all = Vec::from_iter(ranked.iter().filter(|finding| is_new(finding)).chain(untold).cloned());
    let weight =
        |finding: &Finding| if is_urgent(finding) { f64::INFINITY } else { finding.time.unwrap_or(0.0) };
    all.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    all
}
