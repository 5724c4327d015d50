//! Which run to make next.

use super::leads::{Leads, was_tried};
use super::{Aim, Sites, Trials};

/// So many runs with all other sites free must keep the answer, before no further site is looked for. A site that matters
/// only together with another can show in just half of them.
pub(super) const EXPLORATIONS: usize = 12;
/// So many runs free each tangled site by itself.
const SOLOS: usize = 3;
/// A program in which nothing races gets so many runs to show a second answer, or something that varies.
const RUNS_WITHOUT_RACES: usize = 8;

/// None once there is nothing more to learn. `has_noise` is whether anything varies between full replays.
pub(crate) fn next_aim(trials: &Trials, has_noise: bool) -> Option<Aim> {
    let Some(first) = trials.answered().next() else { return Some(Aim::Shake) };
    if trials.unrepeatable().is_some() {
        return None;
    } else if !trials.is_confirmed(first) {
        return Some(Aim::Replay { of: first });
    } else if trials.answer_count() < 2 {
        return may_have_other_answer(trials, has_noise).then_some(Aim::Shake);
    }
    let leads = Leads::of(trials);
    let confirmation = leads.cited_runs().find(|&run| !trials.is_confirmed(run)).map(|of| Aim::Replay { of });
    let narrowing = leads.open.as_ref().map(|(_, aim)| aim.clone());
    // Narrowing comes first, since its runs may serve as witnesses too.
    narrowing
        .or_else(|| solo(trials, &leads))
        .or_else(|| swap(trials, &leads.held()))
        .or(confirmation)
        .or_else(|| exploration(trials, &leads))
}

fn may_have_other_answer(trials: &Trials, has_noise: bool) -> bool {
    let has_raced = trials.has_predicted_race
        || trials.pairs().any(|[one, other]| !trials.conflicts(one, other).is_empty());
    has_raced || (trials.all.len() < RUNS_WITHOUT_RACES && !(has_noise && trials.open.is_empty()))
}

/// Sites that halving cannot tell apart are freed one at a time.
fn solo(trials: &Trials, leads: &Leads) -> Option<Aim> {
    let base = trials.answered().min_by_key(|&run| trials.all[run].is_cut)?;
    let all_but = |&site: &usize| &trials.open - &Sites::from([site]);
    let tried = |held: &Sites| {
        trials.all.iter().filter(|trial| trial.aim == Aim::Explore { base, held: held.clone() }).count()
    };
    let held = leads.tangled.iter().map(all_but).min_by_key(tried)?;
    (tried(&held) < SOLOS).then_some(Aim::Explore { base, held })
}

/// The first two answers differ in the first site that is held, and in others. If it does not explain all of it, as where
/// two sites matter only together, one of these runs shows that.
fn swap(trials: &Trials, held: &Sites) -> Option<Aim> {
    let [one, other] = trials.pairs().find(|&pair| trials.differ(pair))?;
    let conflicts = trials.conflicts(one, other);
    let taken = Some(conflicts & held).filter(|taken| taken.len() == 1)?;
    let is_made = |base: usize, donor: usize| {
        let is_it = |run: usize| {
            let differing =
                |from: usize| if run == from { Sites::new() } else { trials.conflicts(run, from).clone() };
            differing(base).is_subset(held) && differing(donor).is_disjoint(held)
        };
        trials.answered().any(is_it)
    };
    let missing = [[one, other], [other, one]].into_iter().filter(|&[base, donor]| !is_made(base, donor));
    let mut aims = missing.map(|[base, donor]| Aim::Cross { base, donor, taken: taken.clone() });
    aims.find(|aim| !was_tried(trials, aim))
}

/// How many runs held just these sites, and had an answer.
pub(super) fn explorations(trials: &Trials, sites: &Sites) -> usize {
    trials
        .answered()
        .filter(|&run| matches!(&trials.all[run].aim, Aim::Explore { held, .. } if held == sites))
        .count()
}

/// A site may matter under only one of the answers, so the runs take turns.
fn exploration(trials: &Trials, leads: &Leads) -> Option<Aim> {
    let held = leads.held();
    let tried = trials.all.iter().filter(|trial| matches!(trial.aim, Aim::Explore { .. })).count();
    let mut bases = Vec::from_iter(leads.cited_runs());
    if held == leads.tangled {
        bases.extend(trials.answered().next());
    }
    // With no site left to free, the runs still tell a convicted site from an answer that varies by itself.
    let has_purpose = !trials.open.is_subset(&held) || held != leads.tangled;
    let is_needed = has_purpose && explorations(trials, &held) < EXPLORATIONS;
    is_needed.then(|| Aim::Explore { base: bases[tried % bases.len()], held })
}
