//! The analyses of one run, joined.

use std::ops::Deref;
use std::sync::OnceLock;

use super::anomalies::Anomalies;
use super::finding::Finding;
use super::gathering::{Inputs, RankSums, Studied};
use super::growth::tallies;
use super::phase::require_calls;
use super::ranking::{Known, Ranked};
use super::summary::{Summary, outline};
use super::waits::Waits;
use crate::analysis::anomalies::causes::Diagnoses;
use crate::analysis::anomalies::report::Describer;
use crate::analysis::anomalies::selection::Selection;
use crate::analysis::anomalies::{Detection, Settings};
use crate::analysis::checks::Costs;
use crate::analysis::period::{Caller, callers};
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::slices::{Slice, Slices};
use crate::analysis::waits::blame::{Blame, CallSpan};
use crate::error::Result;
use crate::model::{PathId, Run};
use crate::settle::once;

/// Describes a run, and opens with the findings of all analyses.
pub fn summarize(run: &Run) -> Summary {
    let inquire = || Inquiry::new(run, &Settings::default()).map(|inquiry| inquiry.ranked());
    let (summary, ranked) = rayon::join(|| outline(run), inquire);
    ranked.unwrap_or_default().into_summary(summary)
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
    Ok(Inquiry::new(run, &Settings::default())?.study()?.waits)
}

/// A run, borrowed or shared, with its anomalies. The other analyses are made when they are first needed.
pub(crate) struct Inquiry<R> {
    run: R,
    pub detection: Detection,
    diagnoses: OnceLock<Diagnoses>,
    outline: OnceLock<Summary>,
    callers: OnceLock<Vec<Caller>>,
    studied: OnceLock<Option<Studied>>,
    findings: OnceLock<Vec<Finding>>,
}

impl<R: Deref<Target = Run> + Sync> Inquiry<R> {
    pub fn new(run: R, settings: &Settings) -> Result<Self> {
        require_calls(&run)?;
        let detection = Detection::new(&run, settings)?;
        Ok(Self {
            run,
            detection,
            diagnoses: OnceLock::new(),
            outline: OnceLock::new(),
            callers: OnceLock::new(),
            studied: OnceLock::new(),
            findings: OnceLock::new(),
        })
    }

    /// The summary, with only the findings that follow from its own tables.
    pub fn outline(&self) -> &Summary {
        self.outline.get_or_init(|| outline(&self.run))
    }

    /// The findings of [`summarize`].
    pub fn findings(&self) -> &[Finding] {
        once(&self.findings, || self.ranked().digest(self.outline())).as_slice()
    }

    /// Whether the run has what [`Self::waits`] needs. This costs next to nothing.
    pub fn has_waits(&self) -> bool {
        self.run.has_all_calls() && !self.run.time_unit().is_logical() && self.mpi_paths().next().is_some()
    }

    pub fn waits(&self) -> Option<&Waits> {
        self.studied().map(|own| &own.waits)
    }

    /// Why those of these calls waited that did, each with its index. The first question about a slice studies it again.
    pub fn explain(&self, calls: &[CallSpan]) -> Vec<(usize, Blame)> {
        let explain =
            |studied: &Studied| studied.explain(&self.run, &self.detection, self.callers(), calls).ok();
        self.studied().and_then(explain).unwrap_or_default()
    }

    fn studied(&self) -> Option<&Studied> {
        self.studied.get_or_init(|| self.study().ok()).as_ref()
    }

    fn study(&self) -> Result<Studied> {
        let (run, of_chosen) = (&*self.run, SampleSums::of(&self.run.tables));
        let of_all = run.scope().has_ranks.then(|| SampleSums::of(&run.with_all_ranks().tables));
        let spent = [&of_chosen, of_all.as_ref().unwrap_or(&of_chosen)];
        Inputs { run, detection: &self.detection, callers: self.callers(), spent }
            .study_here(&Slices::of(run))
    }

    fn callers(&self) -> &[Caller] {
        once(&self.callers, || callers(&self.run)).as_slice()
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

    fn ranked(&self) -> Ranked {
        let run = &*self.run;
        if run.time_unit().is_logical() {
            return Ranked::default();
        } else if !run.has_all_calls() || !self.detection.ranks_by_time_lost() {
            let found = Anomalies::of(&self.describer(), &Selection::default());
            return Ranked::of(found.map(|found| found.findings).unwrap_or_default());
        }
        let callers = self.callers();
        let (studied, of_ranks) = here_and_in_pool(|| self.studied(), || RankSums::of(run, callers));
        let costs = match studied {
            Some(studied) => &studied.costs,
            None => &Costs::of(&Slice::whole(run.whole())),
        };
        let known =
            Known { run, describer: &self.describer(), callers, waits: self.waits(), costs, of_ranks };
        known.ranked(&mut |windows| Ok(tallies(run, windows))).unwrap_or_default()
    }
}

/// As `rayon::join`, but the first stays on the calling thread. So it may wait for an analysis that another of the
/// page's questions is making. A worker that waited for that would be missing from the work that it waits for.
fn here_and_in_pool<A, B: Send>(here: impl FnOnce() -> A, in_pool: impl FnOnce() -> B + Send) -> (A, B) {
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        scope.spawn(|_| second = Some(in_pool()));
        here()
    });
    (first, second.expect("a scope ends after its work"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_worker_does_what_may_wait_for_another_question() {
        let is_worker = || rayon::current_thread_index().is_some();
        assert_eq!(super::here_and_in_pool(is_worker, is_worker), (false, true));
    }
}
