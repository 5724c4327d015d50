//! The answer of `ranklens waits`, joined with the anomalies: these qualify its causes, and it explains them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::Serialize;

use super::caveats::caveats;
use super::culprits::{culprits, seat_in_words};
use super::finding::{Claim, Finding, NOTABLE, sort_by_time_at_stake};
use super::headline::Headline;
use super::holdups::Waited;
use super::patterns::meaning;
use super::phase::{About, EFFICIENCY_OF_RANKS};
use super::threads;
use super::victims::Victims;
use crate::analysis::anomalies::Detection;
use crate::analysis::anomalies::causes::Held;
use crate::analysis::bill::Window;
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sampled::Reason;
use crate::analysis::waits::causes::OutOfReach;
use crate::analysis::waits::efficiency::{Efficiency, Hybrid};
use crate::analysis::waits::report::{Account, Critical, WaitCause, Waiting};
use crate::model::{Place, Problem, ProblemKind, Run, TimeUnit};

/// Said of a rank that was late, but may be a victim.
pub(super) const MAY_HAVE_WAITED: &str = "may itself have waited, for a partner that the input does not show";

/// Introduces the calls that cannot be judged.
pub(crate) const WHY_UNJUDGED: &str = "These calls may have waited, but the input does not show for whom.";

/// A run's waiting. Times are summed over the ranks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// What the times count.
    pub time_unit: TimeUnit,
    /// The part of the run that it is about.
    #[serde(flatten)]
    pub(crate) about: About,
    /// How much was waited, and how much cannot be judged if that limits the answer, in one sentence.
    pub headline: String,
    /// All waiting.
    pub total: f64,
    /// The waiting of each pattern. `wrong_order` is a part of `late_sender`.
    pub patterns: BTreeMap<&'static str, f64>,
    /// What each pattern that occurred means, in words.
    pub meanings: BTreeMap<&'static str, &'static str>,
    /// The time in MPI calls that may have waited, for partners that the input does not show.
    pub unjudged: f64,
    /// That time by function, the most first.
    pub unjudged_calls: Vec<UnjudgedCalls>,
    /// The POP efficiencies.
    pub efficiency: Efficiency,
    /// Their parts, where threads share the work of a rank.
    pub hybrid: Option<Hybrid>,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// The waiting by call path, pattern and rank, the most first.
    pub waiting: Vec<Waiting>,
    /// The delays that caused it, the dearest first. Their costs add up to `total`.
    pub causes: Vec<WaitCause>,
    /// The time on the critical path by call path, the most first.
    pub critical_path: Vec<Critical>,
    /// What was repaired or lost while reading.
    pub problems: Vec<Problem>,
    /// Whether the headline tells of `unjudged`.
    #[serde(skip)]
    pub(crate) is_limited: bool,
    /// The critical path through the whole run.
    #[serde(skip)]
    pub(super) path: Vec<Window>,
    /// For the anomalies that waited, by number.
    #[serde(skip)]
    pub(crate) holds: HashMap<u64, Held>,
}

/// The calls of one function that cannot be judged.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnjudgedCalls {
    /// The MPI function.
    pub function: String,
    /// The time in them that may have been waiting.
    pub time: f64,
}

/// The place of a cause, for a table.
pub(crate) fn marked_place(cause: &WaitCause) -> String {
    format!("{}{}", cause.at.place, if cause.may_have_waited { " (?)" } else { "" })
}

/// What follows that place in a sampled run, such as `: nap (a.c:4), blocked`.
pub(crate) fn seat_and_reason(cause: &WaitCause) -> String {
    let function = cause.seat.as_ref().map(seat_in_words);
    let reason = cause.reason.filter(|&reason| reason != Reason::Work).map(|reason| reason.name().to_owned());
    let found = Vec::from_iter(function.into_iter().chain(reason)).join(", ");
    if found.is_empty() { found } else { format!(": {found}") }
}

pub(crate) fn described_place(cause: &WaitCause) -> String {
    marked_place(cause) + &seat_and_reason(cause)
}

/// Explains the mark, if one of these causes has it.
pub(crate) fn legend_of_causes(causes: &[WaitCause]) -> Option<String> {
    causes.iter().any(|cause| cause.may_have_waited).then(|| format!("(?): the rank {MAY_HAVE_WAITED}"))
}

/// All ranks' waiting of one pattern at one place.
pub(crate) struct WaitingPlace<'a> {
    pub time: f64,
    /// That of the rank which waited longest.
    pub most: &'a Waiting,
}

impl Waits {
    /// The most first.
    pub(crate) fn places(&self) -> Vec<WaitingPlace<'_>> {
        let mut places = IndexMap::new();
        for own in &self.waiting {
            let place = places.entry((own.pattern, &own.at.place));
            place.or_insert(WaitingPlace { time: 0.0, most: own }).time += own.time;
        }
        places.sort_by(|_, a, _, b| b.time.total_cmp(&a.time));
        places.into_values().collect()
    }

    /// `account` explains the calls of `victims`, and `spent` has the samples of the chosen ranks.
    pub(super) fn of(
        run: &Run,
        detection: &Detection,
        account: Account,
        victims: &Victims,
        spent: &SampleSums,
    ) -> Self {
        let unit = run.time_unit();
        let least = account.lifetimes * NOTABLE;
        let culprits = culprits(&account, least, run.scope());
        let told = HashSet::from_iter(
            culprits.iter().flat_map(|culprit| culprit.causes.iter().map(|own| own.index)),
        );
        let waited = account.holdups.iter().map(|holdup| Waited::at(holdup, &told, &account, detection, run));
        let waited = waited.filter(|waited| waited.time > least).map(Claim::Waiting);
        let culprits = culprits.into_iter().map(|culprit| Claim::Culprit(Box::new(culprit)));
        let claims = culprits.chain(waited).chain(caveats(run, &account).map(Claim::Caveat));
        let mut findings = Vec::from_iter(claims.map(|claim| Finding::of(claim, unit)));
        sort_by_time_at_stake(&mut findings);
        let unjudged = account.unjudged.iter().fold(0.0, |sum, (_, time)| sum + time);
        let unjudged_calls = Vec::from_iter(
            account.unjudged.iter().cloned().map(|(function, time)| UnjudgedCalls { function, time }),
        );
        let headline = Headline {
            who: run.scope().waiters("the ranks"),
            waited: account.total,
            unjudged,
            calls: &unjudged_calls,
            run: account.lifetimes,
        };
        let occurred = account.patterns.iter().filter(|&(_, &time)| time > 0.0);
        Self {
            headline: headline.text(unit),
            is_limited: headline.is_limited(),
            time_unit: unit,
            about: About::of(&[run]).noting(EFFICIENCY_OF_RANKS),
            findings: threads::among(findings, run, spent),
            holds: victims.holds(&account.blames),
            total: account.total,
            meanings: occurred.map(|(&pattern, _)| (pattern, meaning(pattern))).collect(),
            patterns: account.patterns,
            unjudged,
            unjudged_calls,
            efficiency: account.efficiency,
            hybrid: account.efficiency.hybrid,
            waiting: account.waiting,
            causes: account.causes,
            critical_path: account.critical_path,
            problems: problems(run, account.out_of_reach),
            path: account.path,
        }
    }

    /// The parts of the critical path that lie in the part that is asked about, as (container, start, end).
    pub(crate) fn stretches(&self, run: &Run) -> Vec<(u32, f64, f64)> {
        let in_part = |(container, time): &Window| {
            let container = *container;
            run.parts_in_phase(container, time.start, time.end)
                .map(move |(start, end)| (container.0, start, end))
        };
        self.path.iter().flat_map(in_part).collect()
    }
}

fn problems(run: &Run, OutOfReach { count, time, reach }: OutOfReach) -> Vec<Problem> {
    const FAR_CAUSE: &ProblemKind =
        &ProblemKind { name: "far-cause", action: "looked for their causes only among those" };
    let mut problems = run.problems.clone();
    if count > 0 {
        let time = run.time_unit().duration(time);
        problems.note_many(FAR_CAUSE, count, Place::End, || {
            format!("before waits of {time}, the ranks were not in step within their last {reach} activities")
        });
    }
    problems.to_list()
}
