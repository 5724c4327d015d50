//! What the runs prove of each site.

use std::collections::BTreeMap;

use super::leads::{Lead, Leads};
use super::plan::{EXPLORATIONS, explorations};
use super::{Aim, Sites, Trials};

/// Before the search has ended, a site is cleared by so many runs.
const LEAST_TRIES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// Two runs differ in the answer and at this site. They differ at no other, or only at harmless ones that followed it.
    Changes { runs: [usize; 2], has_followers: bool },
    /// It came out otherwise with no change in the answer, by chance in so many runs.
    Harmless { tries: usize },
    /// Moving it changed the answer, but so it did other sites, which may be to blame.
    Entangled,
    /// It never came out otherwise, or the runs ran out.
    Untried,
}

/// For each site that has any outcome.
pub(crate) fn verdicts(trials: &Trials, is_finished: bool) -> BTreeMap<usize, Verdict> {
    if trials.unrepeatable().is_some() {
        return trials.open.iter().map(|&site| (site, Verdict::Untried)).collect();
    }
    let leads = Leads::of(trials);
    let held = leads.held();
    let are_others_cleared = trials.open.is_subset(&held) || explorations(trials, &held) >= EXPLORATIONS;
    let in_doubt = leads.open.as_ref().map(|(lead, _)| &lead.moved | &lead.followers).unwrap_or_default();
    let changes = |lead: &Lead| {
        let is_confirmed = lead.runs.iter().all(|&run| trials.is_confirmed(run));
        let verdict = Verdict::Changes { runs: lead.runs, has_followers: !lead.followers.is_empty() };
        if is_confirmed { verdict } else { Verdict::Untried }
    };
    let verdict = |site: usize| match (leads.witnesses.get(&site), leads.suspects.get(&site)) {
        (Some(lead), _) => changes(lead),
        (_, Some(lead)) if !lead.followers.is_disjoint(&held) => Verdict::Entangled,
        (_, Some(lead)) if are_others_cleared && leads.open.is_none() => changes(lead),
        _ if leads.tangled.contains(&site) => Verdict::Entangled,
        _ if held.contains(&site) || in_doubt.contains(&site) => Verdict::Untried,
        _ => harmless(trials, site, &held, is_finished),
    };
    trials.open.iter().map(|&site| (site, verdict(site))).collect()
}

fn harmless(trials: &Trials, site: usize, held: &Sites, is_finished: bool) -> Verdict {
    let came_otherwise = |&run: &usize| {
        let trial = &trials.all[run];
        let first_alike = trials.answered().find(|&other| trials.all[other].answer == trial.answer);
        let other = trial.aim.base().filter(|&base| !trials.differ([base, run])).or(first_alike);
        other.is_some_and(|other| other != run && trials.conflicts(other, run).contains(&site))
    };
    let was_free = |&run: &usize| matches!(trials.all[run].aim, Aim::Shake | Aim::Explore { .. });
    let all = Sites::from_iter(trials.answered().filter(came_otherwise));
    let tries = all.iter().filter(|run| was_free(run)).count();
    // While a cause may still be at large, earlier runs may all have lacked what this site matters with.
    let is_latest = |&&run: &&usize| match &trials.all[run].aim {
        Aim::Explore { held: then, .. } => then == held,
        aim => *aim == Aim::Shake && trials.answer_count() < 2,
    };
    if all.iter().filter(is_latest).count() >= LEAST_TRIES || (is_finished && !all.is_empty()) {
        Verdict::Harmless { tries: tries.max(1) }
    } else {
        Verdict::Untried
    }
}
