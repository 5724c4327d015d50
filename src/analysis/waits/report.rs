//! What the stages found, summed up and named.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::activities::Activity;
use super::blame::{Blame, CallSpan, blames};
use super::causes::{Delay, OutOfReach};
use super::critical_path::windows;
use super::efficiency::{Efficiency, efficiency};
use super::evidence::Contrast;
use super::instance::Instance;
use super::kind::Kind;
use super::namer::Namer;
use super::sums::{Ledgers, Sums, Waiter};
use super::{Subject, largest_first};
use crate::analysis::bill::Window;
use crate::analysis::frames::{Frames, NamedTree};
use crate::analysis::sample_sums::SampleSums;
use crate::analysis::sampled::{Difference, FunctionExcess, Reason, Sampled, Seat};
use crate::analysis::slices::Cuts;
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
    /// The critical path through the whole run, in order of time.
    pub path: Vec<Window>,
    /// For the calls that were asked about and waited, with their indices.
    pub blames: Vec<(usize, Blame)>,
    pub memory: Memory,
}

/// What it takes to explain further calls just as those were.
#[derive(Clone)]
pub(crate) struct Memory {
    ledgers: Arc<Ledgers>,
    /// The activities that results name.
    shown: Vec<Activity>,
}

impl Memory {
    /// For the calls that waited, with their indices.
    pub fn explain(
        &self,
        subject: &Subject,
        named: &Arc<NamedTree>,
        calls: &[CallSpan],
    ) -> Vec<(usize, Blame)> {
        let namer = Namer::new(subject, named, self.shown.iter().copied());
        blames(self.ledgers.faults(subject, calls), &namer)
    }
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

impl Who {
    /// For a sentence.
    pub(crate) fn name(&self) -> String {
        self.rank.map_or_else(|| self.container.clone(), |rank| format!("rank {rank}"))
    }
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
    /// The call that waited longest.
    #[serde(skip)]
    pub(crate) worst: Instance,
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
    /// Where it explains most of one wait.
    #[serde(skip)]
    pub(crate) worst: Instance,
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
    /// Its longest stretch on the path.
    #[serde(skip)]
    pub(crate) worst: Instance,
}

/// `named` has the subject's tree, and `spent` the samples of all ranks.
pub(crate) fn report(
    subject: &Subject,
    named: &Arc<NamedTree>,
    cuts: &Cuts,
    sums: Sums,
    spent: &SampleSums,
) -> Account {
    let (run, callers) = (subject.narrowed.whole(), subject.callers);
    let critical =
        sums.profile.shares(callers.iter().filter(|own| !run.times_of(own.container).is_empty()).count());
    let shown = sums.by_place.keys().copied().chain(sums.costs.keys().map(|delay| delay.1));
    let shown = Vec::from_iter(shown.chain(critical.iter().map(|share| share.0)).unique());
    let namer = Namer::new(subject, named, shown.iter().copied());
    let causes = largest_first(sums.costs.iter().map(|(&delay, cost)| (delay, cost.total())));
    let holdup = |(place, time): (Activity, f64)| {
        let share =
            |(index, &(delay, _)): (usize, &(Delay, f64))| Some((index, *sums.shares.get(&(place, delay))?));
        Holdup {
            place: namer.place(place),
            time,
            shares: largest_first(causes.iter().enumerate().filter_map(share)),
        }
    };
    let holdups = sums.worst_places().into_iter().map(holdup).collect();
    let mut differences = differences(subject, &sums.contrasts);
    let cause =
        |(delay, _)| cause(subject, &namer, &sums, delay, differences.remove(&delay).unwrap_or_default());
    let causes = causes.into_iter().map(cause).collect();
    let waiting = largest_first(sums.waiting.iter().map(|(&waiter, own)| (waiter, own.time)));
    let describe = |&((place, kind, thread), time): &(Waiter, f64)| Waiting {
        pattern: kind.name(),
        who: namer.who(thread),
        at: namer.at(place),
        time,
        worst: sums.waiting[&(place, kind, thread)].worst,
    };
    Account {
        total: waiting.iter().fold(0.0, |sum, entry| sum + entry.1),
        lifetimes: sums.lifetimes,
        patterns: patterns(&waiting),
        unjudged: (largest_first(sums.unjudged).into_iter())
            .map(|(function, time)| (run.catalog.names.text(function).into(), time))
            .collect(),
        clock_doubt: sums.doubts.by_clocks,
        between_polls: sums.doubts.between_polls,
        of_other_ranks: sums.of_other_ranks,
        out_of_reach: sums.out_of_reach,
        efficiency: efficiency(subject, &sums.course.savings, spent),
        holdups,
        waiting: waiting.iter().map(describe).collect(),
        causes,
        critical_path: (critical.into_iter())
            .map(|(activity, own, imbalance)| Critical {
                at: namer.at(activity),
                time: own.time,
                imbalance,
                worst: own.worst,
            })
            .collect(),
        path: windows(&sums.course.path, callers),
        blames: blames(sums.faults, &namer),
        memory: Memory { ledgers: Arc::new(Ledgers::new(cuts, sums.lessons)), shown },
    }
}

fn differences(subject: &Subject, contrasts: &HashMap<Delay, Contrast>) -> HashMap<Delay, Difference> {
    let (run, tree) = (subject.narrowed.whole(), subject.tree);
    let (Some(sampled), functions) = (Sampled::of(run, tree), run.functions()) else {
        return HashMap::default();
    };
    let difference = |(&(thread, activity), contrast): (&Delay, &Contrast)| {
        let (container, is_mpi) =
            (subject.callers[thread as usize].container, activity.is_mpi(tree, &functions));
        ((thread, activity), contrast.difference(&sampled, container, is_mpi))
    };
    contrasts.par_iter().map(difference).collect()
}

fn cause(subject: &Subject, namer: &Namer, sums: &Sums, delay: Delay, difference: Difference) -> WaitCause {
    let ((thread, activity), own) = (delay, sums.costs[&delay]);
    let cost = own.total();
    // It may have held up all others at once.
    let least_length = own.largest.size.max(own.direct / subject.callers.len() as f64);
    WaitCause {
        function: difference.seat.as_ref().map(|seat| seat.function.name.clone()),
        reason: difference.reason,
        functions: difference.functions,
        seat: difference.seat,
        sharers: difference.sharers,
        worst: own.largest,
        who: namer.who(thread),
        at: namer.at(activity).marked_outside(own.outside / cost, subject.narrowed.scope()),
        outside_phase: own.outside,
        cost,
        spread: own.spread,
        may_have_waited: sums.doubts.unclear.get(&delay).is_some_and(|&time| time >= least_length / 2.0),
        calls: (!activity.is_gap()).then(|| (namer.container(thread), activity.path())),
    }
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
