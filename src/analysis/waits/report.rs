//! What the stages found, summed up and named.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::activities::Activity;
use super::blame::{Blame, CallSpan, blames};
use super::causes::{Charges, Delay, OutOfReach};
use super::critical_path;
use super::doubts::{by_delay, doubts};
use super::efficiency::Efficiency;
use super::kind::Kind;
use super::namer::Namer;
use super::others::Others;
use super::unjudged::{by_function, unjudged};
use super::{Study, largest_first};
use crate::analysis::frames::{Frames, NamedTree};
use crate::analysis::sampled::{FunctionExcess, Reason, Seat};
use crate::model::{ContainerId, PathId, Scope};

/// A run's waiting. Times are summed over the ranks, and lists have the largest first.
pub(crate) struct Account {
    pub total: f64,
    /// The time of the run: that of all its threads together.
    pub lifetimes: f64,
    pub patterns: BTreeMap<&'static str, f64>,
    /// The time in calls that may have waited for partners which the input does not show, by function.
    pub unjudged: Vec<(String, f64)>,
    /// How far the waiting may be off, since the partners' clocks were aligned and not equal.
    pub clock_doubt: f64,
    /// The time outside MPI from one poll that found nothing to the next.
    pub between_polls: f64,
    /// How long the ranks that were not chosen waited for those that were.
    pub of_other_ranks: f64,
    pub out_of_reach: OutOfReach,
    pub efficiency: Efficiency,
    pub waiting: Vec<Waiting>,
    pub causes: Vec<WaitCause>,
    /// The few places at which most was waited.
    pub holdups: Vec<Holdup>,
    pub critical_path: Vec<Critical>,
    /// The critical path, as (container, start, end), in order of time.
    pub stretches: Vec<(u32, f64, f64)>,
    /// One for each call that was asked about; `None` if it did not wait.
    pub blames: Vec<Option<Blame>>,
}

/// All waiting at one place.
pub(crate) struct Holdup {
    pub place: String,
    pub time: f64,
    /// Indices of [`Account::causes`], each with the part of `time` that it caused.
    pub shares: Vec<(usize, f64)>,
}

/// A call path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Where {
    /// Its last call, with the source line if that is known, and the callers that tell it from others.
    pub place: String,
    /// Its functions. For time outside all states, those of the call that follows.
    pub frames: Frames,
}

impl Where {
    /// For a place of which a share lies outside the phase or the window.
    fn marked_outside(mut self, share: f64, scope: Scope) -> Self {
        self.place.extend(scope.outside(share).map(|words| format!(", {words}")));
        self
    }
}

/// A rank.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Who {
    /// The container's path.
    pub container: String,
    /// Its rank, if it has one.
    pub rank: Option<u32>,
}

/// One rank's waiting of one pattern on one call path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waiting {
    /// A key of [`Waits::patterns`].
    pub pattern: &'static str,
    /// Who waited.
    #[serde(flatten)]
    pub who: Who,
    /// Where.
    #[serde(flatten)]
    pub at: Where,
    /// How long.
    pub time: f64,
}

/// One rank's delays on one call path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WaitCause {
    /// Who was late.
    #[serde(flatten)]
    pub who: Who,
    /// Doing what.
    #[serde(flatten)]
    pub at: Where,
    /// All the waiting that it caused.
    pub cost: f64,
    /// The part of that which spread through other ranks' waiting.
    pub spread: f64,
    /// The part of `cost` for which it lay outside the phase or the window that was asked about.
    pub(crate) outside_phase: f64,
    /// The rank may itself have waited there, for a partner that the input does not show.
    pub may_have_waited: bool,
    /// The function that has most of the time by which it was later than those who waited, if samples decide.
    pub function: Option<String>,
    /// Why it took longer, if the figures decide.
    pub reason: Option<Reason>,
    /// That function and others that took longer. Their times are summed over the waits, so only ratios matter.
    pub functions: Vec<FunctionExcess>,
    #[serde(skip)]
    pub(crate) seat: Option<Seat>,
    #[serde(skip)]
    pub(crate) sharers: Vec<String>,
    /// The calls that were late. `None` for time outside all calls.
    #[serde(skip)]
    pub(crate) calls: Option<(ContainerId, PathId)>,
}

/// One call path's share of the critical path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Critical {
    /// The call path.
    #[serde(flatten)]
    pub at: Where,
    /// Its time on the path.
    pub time: f64,
    /// The excess of that over its mean time on all ranks.
    pub imbalance: f64,
}

pub(super) fn report(
    study: &Study,
    named: &Arc<NamedTree>,
    charges: Charges,
    efficiency: Efficiency,
    stretches: &[(usize, f64, f64)],
    asked: &[CallSpan],
) -> Account {
    let (waiting, by_place) = (waiting(study, &charges), &charges.by_place);
    let lives = study.activities.iter().map(|own| (own.edges[0], own.edges[own.edges.len() - 1]));
    let lifetimes: f64 =
        lives.enumerate().map(|(thread, (from, to))| study.time_in_phase(thread, from, to)).sum();
    let others = Others::of(study, &charges);
    let critical = critical_path::profile(study, stretches, [by_place, &others.by_place]).into_iter();
    let shown = by_place.keys().copied().chain(charges.costs.keys().map(|delay| delay.1));
    let namer = Namer::new(study, named, shown.chain(critical.clone().map(|share| share.0)));
    let causes = largest_first(charges.costs.iter().map(|(&delay, cost)| (delay, cost.direct + cost.spread)));
    let (unjudged, doubts) = (unjudged(study), doubts(study));
    let outside_mpi = doubts.between_polls.iter().chain(&doubts.joining).copied();
    let unclear = by_delay(unjudged.iter().map(|own| (own.at, own.time)).chain(outside_mpi));
    let may_have_waited = |delay: Delay| {
        let cost = &charges.costs[&delay];
        // It may have held up all others at once.
        let least_length = cost.largest.max(cost.direct / study.found.len() as f64);
        unclear.get(&delay).is_some_and(|&time| time >= least_length / 2.0)
    };
    let cause = |(delay, cost): (Delay, f64)| {
        let difference = charges.differences.get(&delay).cloned().unwrap_or_default();
        WaitCause {
            function: difference.seat.as_ref().map(|seat| seat.function.name.clone()),
            reason: difference.reason,
            functions: difference.functions,
            seat: difference.seat,
            sharers: difference.sharers,
            who: namer.who(delay.0),
            at: namer.at(delay.1).marked_outside(charges.costs[&delay].outside / cost, study.run.scope()),
            outside_phase: charges.costs[&delay].outside,
            cost,
            spread: charges.costs[&delay].spread,
            may_have_waited: may_have_waited(delay),
            calls: (!delay.1.is_gap()).then(|| (namer.container(delay.0), delay.1.path())),
        }
    };
    let holdup = |(worst, &(place, time)): (usize, &(Activity, f64))| {
        let shares = causes.iter().map(|(delay, _)| charges.costs[delay].at_worst[worst]).enumerate();
        Holdup {
            place: namer.place(place),
            time,
            shares: largest_first(shares.filter(|share| share.1 > 0.0)),
        }
    };
    Account {
        total: waiting.iter().fold(0.0, |sum, entry| sum + entry.1),
        lifetimes,
        patterns: patterns(&waiting),
        unjudged: (by_function(&unjudged).into_iter())
            .map(|(function, time)| (study.run.catalog.names.text(function).into(), time))
            .collect(),
        clock_doubt: doubts.by_clocks,
        between_polls: doubts.between_polls_in_phase,
        of_other_ranks: others.for_chosen,
        out_of_reach: charges.out_of_reach,
        efficiency,
        holdups: charges.worst_places.iter().enumerate().map(holdup).collect(),
        waiting: waiting
            .iter()
            .map(|&((place, kind, thread), time)| Waiting {
                pattern: kind.name(),
                who: namer.who(thread),
                at: namer.at(place),
                time,
            })
            .collect(),
        causes: causes.into_iter().map(cause).collect(),
        critical_path: critical
            .map(|(activity, time, imbalance)| Critical { at: namer.at(activity), time, imbalance })
            .collect(),
        stretches: stretches
            .iter()
            .flat_map(|&(thread, start, end)| {
                let container = namer.container(thread as u32);
                study
                    .run
                    .parts_in_phase(container, start, end)
                    .map(move |(start, end)| (container.0, start, end))
            })
            .collect(),
        blames: blames(study, &charges, &namer, asked),
    }
}

/// A place, a pattern and a thread.
type Waiter = (Activity, Kind, u32);

fn waiting(study: &Study, charges: &Charges) -> Vec<(Waiter, f64)> {
    let mut times = HashMap::<Waiter, f64>::default();
    for (thread, found) in study.found.iter().enumerate() {
        for (index, wait) in found.waits.iter().enumerate() {
            let (place, thread) = (charges.places[thread][index], thread as u32);
            let mut parts = found.parts(&study.calls, thread, *wait).peekable();
            while let Some(part) = parts.next() {
                let since = parts.peek().map_or(study.enter(thread as usize, index), |earlier| earlier.until);
                if study.run.meets_phase(study.calls.threads[thread as usize].container, since, part.until) {
                    *times.entry((place, part.kind, thread)).or_default() +=
                        study.time_in_phase(thread as usize, since, part.until);
                }
            }
        }
    }
    largest_first(times)
}

fn patterns(waiting: &[(Waiter, f64)]) -> BTreeMap<&'static str, f64> {
    let mut patterns = BTreeMap::from(Kind::NAMES.map(|name| (name, 0.0)));
    for &((_, kind, _), time) in waiting {
        *patterns.entry(kind.name()).or_default() += time;
        if kind == Kind::WrongOrder {
            *patterns.entry(Kind::LateSender.name()).or_default() += time;
        }
    }
    patterns
}
