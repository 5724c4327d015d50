//! The findings of `waits` for a sampled run: one for each function and reason, at however many places.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::evidence::{CauseShare, Evidence};
use super::finding::Wording;
use crate::analysis::sampled::{Reason, Seat};
use crate::analysis::waits::report::{Account, WaitCause};
use crate::analysis::words::{capital, percent, rank_list, short_name, without_offsets};
use crate::model::{ContainerId, PathId, Scope, Span, TimeUnit};

const MOST_FINDINGS: usize = 3;
/// A rank is named beside the worst one from this share of that one's cost.
const LEAST_OF_WORST: f64 = 0.1;
/// Above this share, a function is said to have all of the extra time.
const NEARLY_ALL: f64 = 0.85;

/// Some ranks were late for one reason, in one function.
#[derive(Clone, Debug)]
pub(super) struct Culprit {
    pub causes: Vec<CauseShare>,
    pub calls: Vec<(ContainerId, PathId)>,
    pub cost: f64,
    pub ranks: Vec<u32>,
    /// Whether a rank that is not among them waited.
    has_other_victims: bool,
    share_of_run: f64,
    /// What that share is of.
    scope: Scope,
    share_outside: f64,
    pub reason: Option<Reason>,
    /// That of the dearest cause, with the times of all.
    seat: Option<Seat>,
    place: String,
    /// The time of the longest wait for the dearest cause.
    pub worst: Span,
}

/// Those that cost more than `least`, the dearest first.
pub(super) fn culprits(account: &Account, least: f64, scope: Scope) -> Vec<Culprit> {
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for (index, cause) in account.causes.iter().enumerate() {
        let is_explained = cause.seat.is_some() || cause.reason.is_some_and(|reason| reason != Reason::Work);
        if is_explained && !cause.may_have_waited && cause.who.rank.is_some() {
            let is_anywhere = cause.seat.is_some() || cause.reason == Some(Reason::Preempted);
            let place = (!is_anywhere).then_some(&cause.at.place);
            groups.entry((cause.function.as_ref(), place)).or_default().push(index);
        }
    }
    let mut found = Vec::from_iter(groups.into_values().map(|causes| Culprit::of(account, causes, scope)));
    found.retain(|culprit| culprit.cost > least);
    found.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    found.truncate(MOST_FINDINGS);
    found
}

impl Culprit {
    /// `causes` has the dearest first.
    fn of(account: &Account, mut causes: Vec<usize>, scope: Scope) -> Self {
        let mut by_rank = BTreeMap::<_, f64>::new();
        for cause in causes.iter().map(|&index| &account.causes[index]) {
            *by_rank.entry(cause.who.rank).or_default() += cause.cost;
        }
        let least = LEAST_OF_WORST * by_rank.values().copied().fold(0.0, f64::max);
        causes.retain(|&index| by_rank[&account.causes[index].who.rank] >= least);
        let all = Vec::from_iter(causes.iter().map(|&index| &account.causes[index]));
        let ranks = BTreeSet::from_iter(all.iter().filter_map(|cause| cause.who.rank));
        let cost: f64 = all.iter().map(|cause| cause.cost).sum();
        let of_reason =
            |reason| all.iter().filter(|own| own.reason == reason).map(|own| own.cost).sum::<f64>();
        let mut victims = account.waiting.iter().filter_map(|own| own.who.rank);
        Self {
            calls: all.iter().filter_map(|cause| cause.calls).collect(),
            has_other_victims: victims.any(|rank| !ranks.contains(&rank)),
            ranks: ranks.into_iter().collect(),
            share_of_run: cost / account.lifetimes,
            reason: all[0].reason.filter(|_| of_reason(all[0].reason) > cost / 2.0),
            seat: joint_seat(&all, cost),
            place: all[0].at.place.clone(),
            worst: all[0].worst.span,
            share_outside: all.iter().map(|cause| cause.outside_phase).sum::<f64>() / cost,
            scope,
            cost,
            causes: causes
                .iter()
                .zip(all)
                .map(|(&index, own)| CauseShare::new(index, own, own.cost))
                .collect(),
        }
    }

    /// For a finding that has told the time already.
    pub fn cause_in_words(&self) -> String {
        format!(
            "The time is lost on {}, {}, while others wait.",
            rank_list(&self.ranks),
            self.how_and_where()
        )
    }

    fn how_and_where(&self) -> String {
        let how = match self.reason {
            Some(Reason::PageFaults) => Some("on page faults"),
            Some(Reason::Blocked) => Some("blocked"),
            Some(Reason::Preempted) => Some("ready to run, but without a core"),
            _ => None,
        };
        let at = match &self.seat {
            Some(seat) => Some(format!("in {}", seat_in_words(seat))),
            None if self.reason == Some(Reason::Preempted) => None,
            None => Some(format!("in {}", without_offsets(&self.place))),
        };
        how.into_iter().chain(at.as_deref()).join(" ")
    }
}

fn joint_seat(causes: &[&WaitCause], cost: f64) -> Option<Seat> {
    let seats = causes.iter().filter_map(|cause| Some((cause.seat.as_ref()?, cause.cost)));
    let mut joint = seats.clone().next()?.0.clone();
    joint.share = seats.clone().map(|(seat, own)| seat.share * own).sum::<f64>() / cost;
    joint.function.time = seats.clone().map(|(seat, _)| seat.function.time).sum();
    joint.function.usual = seats.map(|(seat, _)| seat.function.usual).sum();
    Some(joint)
}

/// Such as `refine (mesh.c:40)`.
pub(super) fn seat_in_words(Seat { function, under, .. }: &Seat) -> String {
    let mut text = short_name(&function.name).into_owned();
    text.extend(function.position().map(|position| format!(" ({position})")));
    text.extend(under.as_ref().map(|caller| format!(" under {}", short_name(caller))));
    text
}

/// How a function's time compares with that of `others`, who waited, if their samples tell.
fn against(others: &str, Seat { function, .. }: &Seat) -> String {
    /// Beyond this, a ratio rests on a sample or two.
    const HUGE: f64 = 20.0;
    /// Below this, a ratio is easier to read as a percentage.
    const SMALL: f64 = 1.5;
    match function.usual.map(|usual| function.time / usual) {
        Some(ratio) if ratio > HUGE => format!(", where {others} spent next to nothing meanwhile"),
        Some(ratio) if ratio < SMALL => format!(", {} longer than {others}", percent(ratio - 1.0)),
        Some(ratio) => format!(", {ratio:.1} times as long as {others}"),
        None => String::new(),
    }
}

impl Wording for Culprit {
    fn topic(&self) -> &'static str {
        "waits"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let is_one = self.ranks.len() == 1;
        let (victims, subject, others) = match (is_one, self.has_other_victims) {
            (true, _) => ("the others", "It", "the waiting ranks"),
            (false, true) => ("others", "They", "the waiting ranks"),
            (false, false) => ("each other", "Whichever was late", "those that waited"),
        };
        let (time, share) = (unit.duration(self.cost), percent(self.share_of_run));
        let is_all = self.seat.as_ref().is_some_and(|seat| seat.share >= NEARLY_ALL);
        let part = if is_all { "that" } else { "most of that" };
        let how =
            self.how_and_where() + &self.seat.as_ref().map_or_else(String::new, |seat| against(others, seat));
        let ranks = capital(&rank_list(&self.ranks));
        let (scope, victims) = (self.scope, self.scope.waiters(victims));
        let outside = scope.outside(self.share_outside).filter(|_| self.share_outside > 0.5);
        let outside = outside.map_or_else(String::new, |words| format!(" That was {words}."));
        format!(
            "{ranks} made {victims} wait {time} ({share} of the {scope}). {subject} spent {part} {how}.{outside}"
        )
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.cost)
    }

    fn function(&self) -> Option<&str> {
        self.seat.as_ref().map(|seat| seat.function.name.as_str())
    }

    fn evidence(&self) -> Evidence {
        Evidence::of_causes(&self.causes, None)
    }
}
