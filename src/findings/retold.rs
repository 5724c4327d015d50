//! A slow step is both an anomaly and a cause of waiting. A summary tells it once.

use super::finding::{Claim, Finding};
use super::stalls::Stall;
use crate::analysis::sampled::Reason;
use crate::model::{ContainerId, PathId, Run};

/// A finding of `waits` goes if slow steps explain most of it. If not, those in its function are a part of it.
pub(super) fn without_repeats(anomalies: Vec<Finding>, waits: Vec<Finding>, run: &Run) -> Vec<Finding> {
    let unit = run.time_unit();
    let is_vague =
        |own: &Finding| stall(own).is_some_and(|own| waits.iter().any(|other| names_more(other, own)));
    let anomalies = Vec::from_iter(anomalies.into_iter().filter(|own| !is_vague(own)));
    let stalls = Vec::from_iter(anomalies.iter().filter_map(stall));
    let explained = |calls: &(ContainerId, PathId)| -> f64 {
        stalls.iter().filter_map(|stall| stall.episodes.waited_for.get(calls)).sum()
    };
    let rest = |finding: Finding| {
        let time: f64 = late_calls(&finding).iter().map(explained).sum();
        match &finding.claim {
            _ if finding.time.is_some_and(|whole| time > whole / 2.0) => None,
            Claim::Waiting(waited) => Some(Finding::of(Claim::Waiting(waited.without(explained)?), unit)),
            _ => Some(finding),
        }
    };
    let waits = Vec::from_iter(waits.into_iter().filter_map(rest));
    let is_part = |stall: &Stall| waits.iter().any(|finding| includes(finding, stall, run));
    let own = Vec::from_iter(anomalies.into_iter().filter(|finding| !stall(finding).is_some_and(is_part)));
    [own, waits].concat()
}

pub(super) fn stall(finding: &Finding) -> Option<&Stall> {
    if let Claim::Stall(stall) = &finding.claim { Some(stall) } else { None }
}

/// Calls that are each too short for samples to name their function may be long enough together.
fn names_more(finding: &Finding, Stall { episodes, .. }: &Stall) -> bool {
    let Claim::Culprit(culprit) = &finding.claim else { return false };
    episodes.seat.is_none()
        && finding.function.is_some()
        && culprit.reason == episodes.worst.cause
        && culprit.calls.contains(&episodes.worst_calls)
}

fn late_calls(finding: &Finding) -> &[(ContainerId, PathId)] {
    match &finding.claim {
        Claim::Waiting(waited) => &waited.calls,
        Claim::Culprit(culprit) => &culprit.calls,
        _ => &[],
    }
}

fn includes(finding: &Finding, Stall { episodes, .. }: &Stall, run: &Run) -> bool {
    match &finding.claim {
        // Long waits for no slow step are among those that `waits` explains.
        Claim::Waiting(_) | Claim::Culprit(_) if episodes.worst.cause == Some(Reason::Waiting) => true,
        Claim::Culprit(culprit) => {
            let is_alike = finding.function == episodes.worst.spent_in
                && (finding.function.is_some() || culprit.reason == episodes.worst.cause);
            is_alike && episodes.ranks.iter().any(|rank| culprit.ranks.contains(rank))
        }
        // Ranks that always wait show no anomalies for it.
        Claim::Waiting(waited) => run.courses().is_some() && waited.names(episodes.worst_calls),
        _ => false,
    }
}
