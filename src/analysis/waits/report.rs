//! The answer of `ranklens waits`.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;

use super::activities::Activity;
use super::causes::{Charges, Delay};
use super::critical_path;
use super::efficiency::Efficiency;
use super::namer::Namer;
use super::states::Kind;
use super::{Study, largest_first};
use crate::analysis::anomalies::Detection;
use crate::analysis::finding::Finding;
use crate::analysis::frames::Frames;
use crate::analysis::words::{capital, counted, percent};
use crate::model::{Problem, ProblemKind, TimeUnit};

/// A run's waiting. Times are summed over the ranks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// What the times count.
    pub time_unit: TimeUnit,
    /// All waiting.
    pub total: f64,
    /// The waiting of each pattern. `wrong_order` is a part of `late_sender`.
    pub patterns: BTreeMap<&'static str, f64>,
    /// The POP efficiencies.
    pub efficiency: Efficiency,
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
    /// The critical path, as (container, start, end).
    #[serde(skip)]
    pub(crate) stretches: Vec<(u32, f64, f64)>,
    /// For the anomalies that waited, by number: for whom, in words.
    #[serde(skip)]
    pub(crate) explanations: HashMap<u64, String>,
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
    detection: &Detection,
    charges: Charges,
    efficiency: Efficiency,
    stretches: &[(usize, f64, f64)],
) -> Waits {
    let (mut waiting, mut by_place) = (HashMap::<_, f64>::default(), HashMap::<_, f64>::default());
    let mut patterns = BTreeMap::from(Kind::ALL.map(|kind| (kind.name(), 0.0)));
    for (thread, found) in study.found.iter().enumerate() {
        for (index, wait) in found.waits.iter().enumerate() {
            let place = charges.places[thread][index];
            let mut since = study.enter(thread, index);
            for (kind, until) in wait.first_part.into_iter().chain([(wait.kind, wait.until)]) {
                *waiting.entry((place, kind, thread as u32)).or_default() +=
                    until - std::mem::replace(&mut since, until);
            }
        }
    }
    let waiting = largest_first(waiting);
    for &((place, kind, _), time) in &waiting {
        *by_place.entry(place).or_default() += time;
        [kind]
            .into_iter()
            .chain((kind == Kind::WrongOrder).then_some(Kind::LateSender))
            .for_each(|kind| *patterns.entry(kind.name()).or_default() += time);
    }
    let lifetimes: f64 =
        study.activities.iter().map(|own| own.edges[own.edges.len() - 1] - own.edges[0]).sum();
    let critical = critical_path::profile(study, stretches, &by_place).into_iter();
    let shown = by_place.keys().copied().chain(charges.costs.keys().map(|delay| delay.1));
    let namer = Namer::new(study, detection, shown.chain(critical.clone().map(|share| share.0)));
    let sentence = |(worst, &(place, time)): (usize, &(Activity, f64))| {
        let mut text = format!(
            "Ranks waited {} ({} of the run) in {}.",
            study.run.time_unit().duration(time),
            percent(time / lifetimes),
            namer.place(place)
        );
        let shares = charges.costs.iter().map(|(&origin, cost)| (origin, cost.at_worst[worst]));
        for (origin, share) in
            largest_first(shares.filter(|&(_, share)| share >= time / 10.0)).into_iter().take(2)
        {
            text += &format!(
                " {} caused {} of it, {}.",
                capital(&namer.name(origin.0)),
                percent(share / time),
                namer.doing(origin)
            );
        }
        let missing = study.run.problems.count(ProblemKind::MISSING_RANK);
        if missing > 0 {
            text += &format!(" The run lacks {}, where the true cause may lie.", counted(missing, "rank"));
        }
        Finding { time: Some(time), ..Finding::new("waits", text) }
    };
    let causes = largest_first(charges.costs.iter().map(|(&delay, cost)| (delay, cost.direct + cost.spread)));
    let cause = |(delay, cost): (Delay, f64)| WaitCause {
        who: namer.who(delay.0),
        at: namer.at(delay.1),
        cost,
        spread: charges.costs[&delay].spread,
    };
    Waits {
        time_unit: study.run.time_unit(),
        total: waiting.iter().fold(0.0, |sum, entry| sum + entry.1),
        patterns,
        efficiency,
        findings: charges
            .worst_places
            .iter()
            .enumerate()
            .filter(|&(_, &(_, time))| time > lifetimes / 1000.0)
            .map(sentence)
            .collect(),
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
        problems: study.run.problems(),
        stretches: stretches
            .iter()
            .map(|&(thread, start, end)| (namer.container(thread as u32).0, start, end))
            .collect(),
        explanations: namer.explanations(&charges),
    }
}
