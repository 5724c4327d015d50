//! The answer of `ranklens waits`, joined with the anomalies: these qualify its causes, and it explains them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::Serialize;

use super::caveats::caveats;
use super::culprits::{culprits, seat_in_words};
use super::evidence::{CauseShare, Evidence};
use super::finding::{Claim, Finding, NOTABLE, Wording};
use super::headline::Headline;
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
use crate::analysis::waits::report::{Account, Critical, Holdup, WaitCause, Waiting, Who};
use crate::analysis::words::{capital, percent, short_name, without_offsets};
use crate::model::{ContainerId, PathId, Place, Problem, ProblemKind, Run, Scope, TimeUnit};

/// A finding names this many delays at most, each with at least [`LEAST_SHARE`] of its waiting.
const NAMED_DELAYS: usize = 2;
const LEAST_SHARE: f64 = 0.1;

/// Said of a rank that was late, but may be a victim.
const MAY_HAVE_WAITED: &str = "may itself have waited, for a partner that the input does not show";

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
        findings.sort_by(|a, b| b.time.unwrap_or(0.0).total_cmp(&a.time.unwrap_or(0.0)));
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

/// Much was waited at one place.
#[derive(Clone, Debug)]
pub(super) struct Waited {
    pub place: String,
    time: f64,
    share_of_run: f64,
    /// What that share is of.
    scope: Scope,
    /// Whether other findings explain more of the waiting there.
    is_rest: bool,
    delays: Vec<Delay>,
    /// All that have a part in it.
    shares: Vec<CauseShare>,
    /// All that were late.
    pub calls: Vec<(ContainerId, PathId)>,
}

#[derive(Clone, Debug)]
struct Delay {
    /// None if it stands for several.
    cause: Option<usize>,
    who: Who,
    place: String,
    calls: Option<(ContainerId, PathId)>,
    /// Its part of the waiting.
    time: f64,
    /// The worst anomaly among its calls, as a multiple of the usual time.
    slowdown: Option<f64>,
    /// The functions that have most of it between them.
    sharers: Vec<String>,
    may_have_waited: bool,
}

impl Waited {
    /// The rank that caused most of it, if one did.
    pub fn main_rank(&self) -> Option<u32> {
        let rank = self.delays.first()?.who.rank;
        let own = self.delays.iter().filter(|delay| delay.who.rank == rank).map(|delay| delay.time);
        rank.filter(|_| own.sum::<f64>() > self.time / 2.0)
    }

    pub fn names(&self, calls: (ContainerId, PathId)) -> bool {
        self.delays.iter().any(|delay| delay.calls == Some(calls))
    }

    /// A little waiting that all ranks cause each other is the jitter of any machine.
    pub fn is_jitter(&self) -> bool {
        const JITTER: f64 = 0.05;
        const CLEAR: f64 = 0.75;
        self.share_of_run < JITTER && self.delays.first().is_none_or(|delay| delay.time < CLEAR * self.time)
    }

    /// Without the delays that are `explained` for the most part. None if no notable rest has a delay to name.
    pub fn without(&self, explained: impl Fn(&(ContainerId, PathId)) -> f64) -> Option<Self> {
        let is_told =
            |delay: &Delay| delay.calls.as_ref().is_some_and(|calls| explained(calls) > delay.time / 2.0);
        let (told, delays): (Vec<_>, Vec<_>) = self.delays.iter().cloned().partition(is_told);
        if told.is_empty() {
            return Some(self.clone());
        }
        let time = self.time - told.iter().map(|delay| delay.time).sum::<f64>();
        let share_of_run = self.share_of_run * time / self.time;
        (share_of_run > NOTABLE && !delays.is_empty()).then(|| Self {
            time,
            share_of_run,
            is_rest: true,
            delays,
            shares: self
                .shares
                .iter()
                .filter(|own| told.iter().all(|delay| delay.cause != Some(own.index)))
                .cloned()
                .collect(),
            ..self.clone()
        })
    }

    /// Without the part of the causes that are `told` elsewhere.
    fn at(
        holdup: &Holdup,
        told: &HashSet<usize>,
        account: &Account,
        detection: &Detection,
        run: &Run,
    ) -> Self {
        let (elsewhere, shares): (Vec<_>, Vec<_>) =
            holdup.shares.iter().partition(|share| told.contains(&share.0));
        let whole = holdup.time - elsewhere.iter().map(|(_, time)| time).sum::<f64>();
        let delay = |&(index, time): &(usize, f64)| {
            let cause = &account.causes[index];
            Delay {
                cause: Some(index),
                who: cause.who.clone(),
                place: cause.at.place.clone(),
                calls: cause.calls,
                sharers: cause.sharers.clone(),
                time,
                slowdown: slowdown(cause, detection),
                may_have_waited: cause.may_have_waited,
            }
        };
        let large = shares.iter().filter(|&&(_, time)| time >= whole * LEAST_SHARE);
        let mut delays = Vec::from_iter(large.take(NAMED_DELAYS).map(delay));
        // Among hundreds of operators, none may stand out.
        if run.courses().is_some() && delays.iter().map(|delay| delay.time).sum::<f64>() < whole / 2.0 {
            delays =
                spread_delay(&shares, account, whole, delays.is_empty()).map_or(delays, |delay| vec![delay]);
        }
        Self {
            place: holdup.place.clone(),
            time: whole,
            is_rest: !elsewhere.is_empty(),
            calls: shares.iter().filter_map(|&(cause, _)| account.causes[cause].calls).collect(),
            share_of_run: whole / account.lifetimes,
            scope: run.scope(),
            delays,
            shares: shares
                .iter()
                .map(|&(index, time)| CauseShare::new(index, &account.causes[index], time))
                .collect(),
        }
    }
}

/// The innermost function below which one rank caused most of the waiting.
fn spread_delay(shares: &[(usize, f64)], account: &Account, whole: f64, may_be_vague: bool) -> Option<Delay> {
    let mut times = IndexMap::<(Option<u32>, PathId), (f64, &WaitCause)>::new();
    for &(cause, time) in shares.iter().filter(|share| !account.causes[share.0].may_have_waited) {
        let cause = &account.causes[cause];
        for path in cause.at.frames.lineage().chain([PathId::ROOT]) {
            times.entry((cause.who.rank, path)).or_insert((0.0, cause)).0 += time;
        }
    }
    // A callee's id is above its caller's.
    let (&(_, path), &(time, cause)) =
        times.iter().filter(|(_, own)| own.0 > whole / 2.0).max_by_key(|(key, _)| key.1)?;
    let place = match path {
        PathId::ROOT => may_be_vague.then(|| "many operators".into())?,
        _ => format!("{} and what it calls", cause.at.frames.name_of(path)),
    };
    Some(Delay {
        cause: None,
        who: cause.who.clone(),
        place,
        calls: None,
        time,
        slowdown: None,
        sharers: Vec::new(),
        may_have_waited: false,
    })
}

fn slowdown(cause: &WaitCause, detection: &Detection) -> Option<f64> {
    let calls = cause.calls?;
    let worst =
        detection.get(detection.worst(1, |anomaly| (anomaly.container, anomaly.path) == calls).pop()?)?;
    (worst.usual > 0.0).then(|| worst.severity / f64::from(worst.usual))
}

impl Wording for Waited {
    fn topic(&self) -> &'static str {
        "waits"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let (time, share) = (unit.duration(self.time), percent(self.share_of_run));
        let rest = if self.is_rest { ", beyond what other findings explain" } else { "" };
        let who = capital(self.scope.waiters("ranks"));
        let mut text =
            format!("{who} waited {time} ({share} of the {}) in {}{rest}.", self.scope, self.place);
        for Delay { who, place, time, slowdown, sharers, may_have_waited, .. } in &self.delays {
            let share = time / self.time;
            if *may_have_waited {
                text += &format!(
                    " {} of it came through {}, in {place}, where it {MAY_HAVE_WAITED}.",
                    percent(share),
                    who.name()
                );
                continue;
            }
            text += &format!(" {} caused {} of it, in {place}", capital(&who.name()), percent(share));
            if let Some(slowdown) = slowdown {
                text += &format!(", up to {slowdown:.0} times slower than usual");
            }
            text += ".";
            if let [first @ .., last] = &Vec::from_iter(sharers.iter().map(|name| short_name(name)))[..] {
                text += &format!(" It spent most of that in {} and {last}.", first.join(", "));
            }
        }
        without_offsets(&text)
    }

    fn time_at_stake(&self) -> Option<f64> {
        Some(self.time)
    }

    fn evidence(&self) -> Evidence {
        Evidence::of_causes(&self.shares, Some(&self.place))
    }
}
