//! The few sentences that matter most, across all analyses of a run.

use super::anomalies::Detection;
use super::anomalies::report::Describer;
use super::anomalies::selection::Selection;
use crate::findings::Finding;
use crate::findings::waits::Waits;
use crate::model::Run;

const MOST: usize = 4;

/// Those with time at stake, the most first. `own` are the summary's, of which a job's failure
/// comes before all, and the others last.
pub(crate) fn digest(
    run: &Run,
    own: &[Finding],
    detection: &Detection,
    waits: Option<&Waits>,
) -> Vec<Finding> {
    let anomalies = Describer::new(run, detection).explained_by(waits).report(&Selection::default());
    let mut ranked = Vec::from_iter(
        anomalies
            .into_iter()
            .flat_map(|found| found.findings)
            .chain(waits.into_iter().flat_map(|waits| waits.findings.clone())),
    );
    ranked.sort_by(|a, b| b.time.unwrap_or(0.0).total_cmp(&a.time.unwrap_or(0.0)));
    ranked.truncate(if run.time_unit().is_logical() { 0 } else { MOST });
    let (urgent, rest): (Vec<_>, Vec<_>) = own.iter().cloned().partition(|finding| finding.is_urgent());
    [urgent, ranked, rest].concat()
}
