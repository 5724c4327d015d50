//! Why each anomaly took so long, from its samples and those of the usual calls of its path.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Detection;
use super::levels::level_of;
use crate::analysis::sampled::{DECISIVE, Difference, Profile, Reason, Sampled, Spent, Usage};
use crate::model::{Anomaly, Call, ContainerId, PathId, Role, Run, States};

/// Samples belong to a call's exclusive time if that is this share of it.
const MOSTLY_ITSELF: f64 = 0.9;

/// What a thread's own figures say of one of its anomalies.
pub(crate) struct Diagnosis {
    pub figures: Option<Usage>,
    pub usual_figures: Option<Usage>,
    pub difference: Difference,
    /// Of an MPI call. It may have waited, which these figures do not show.
    pub(super) role: Option<Role>,
}

/// By number, for the anomalies that have a stretch or samples.
#[derive(Default)]
pub(crate) struct Diagnoses(HashMap<u64, Diagnosis>);

/// How an anomaly waited for another rank.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub waited: f64,
    /// The number of the anomaly that it waited for, maybe through other ranks.
    pub slow_step: Option<u64>,
    /// For whom, and what that rank was doing.
    pub words: Option<String>,
}

/// The anomalies of each thread and path, in order of time and with their numbers.
pub(crate) struct SlowSteps<'a>(HashMap<(ContainerId, PathId), Vec<(u64, &'a Anomaly)>>);

impl<'a> SlowSteps<'a> {
    pub fn new(detection: &'a Detection) -> Self {
        let mut steps = HashMap::<_, Vec<_>>::default();
        for (number, anomaly) in detection.numbered() {
            steps.entry((anomaly.container, anomaly.path)).or_default().push((number, anomaly));
        }
        steps.values_mut().for_each(|own| own.sort_by(|a, b| a.1.start.total_cmp(&b.1.start)));
        Self(steps)
    }

    /// The worst of some calls within a time, if it explains at least half of a delay.
    pub fn behind(&self, calls: (ContainerId, PathId), time: &Range<f64>, delay: f64) -> Option<u64> {
        let all = self.0.get(&calls)?;
        let earlier = all[..all.partition_point(|(_, own)| own.start < time.end)].iter().rev();
        let within = earlier.take_while(|(_, own)| own.start + own.duration > time.start);
        let losses = within.filter_map(|(number, own)| Some((*number, own.time_lost()?)));
        let (number, lost) = losses.max_by(|a, b| a.1.total_cmp(&b.1))?;
        (lost >= delay / 2.0).then_some(number)
    }
}

/// The calls of a path whose times lie in one half of an octave.
type Band = (PathId, u16);

fn band(path: PathId, time: f64) -> Band {
    (path, level_of(time) / 4)
}

impl Diagnoses {
    pub fn new(run: &Run, detection: &Detection) -> Self {
        let tree = &detection.table.tree;
        let Some(sampled) = Sampled::of(run, tree) else { return Self::default() };
        let is_judged = |anomaly: &Anomaly| {
            anomaly.time_lost() > Some(0.0) && anomaly.severity >= MOSTLY_ITSELF * anomaly.duration
        };
        let look_at = |(number, anomaly): (u64, &Anomaly)| {
            let mut spent = Spent::default();
            spent.add(&sampled, anomaly.container, anomaly.start..anomaly.start + anomaly.duration, 1.0);
            spent.is_seen().then_some((number, *anomaly, spent))
        };
        let judged =
            detection.blocks().flat_map_iter(|block| block.filter(|(_, anomaly)| is_judged(anomaly)));
        let seen: Vec<_> = judged.filter_map(look_at).collect();
        let usual_band = |anomaly: &Anomaly| band(anomaly.path, anomaly.usual.into());
        let bands = seen.iter().map(|(_, anomaly, _)| usual_band(anomaly)).collect();
        let (usual_calls, functions) = (usual_calls(run, detection, &sampled, &bands), run.functions());
        let diagnose = |(number, anomaly, spent): (u64, Anomaly, Spent)| {
            // The usual time of a rare path is that of its function.
            let (own, unseen) = (sampled.profile(&spent, 1.0), Profile::unseen(anomaly.usual.into()));
            let usual = usual_calls.get(&usual_band(&anomaly)).unwrap_or(&unseen);
            let contention = sampled.contention(anomaly.container, own.usage.as_ref());
            let diagnosis = Diagnosis {
                figures: own.usage,
                usual_figures: usual.usage,
                difference: sampled.difference(&own, usual, contention),
                role: functions.get(tree[anomaly.path].name).map(|function| function.role),
            };
            (number, diagnosis)
        };
        Self(seen.into_par_iter().map(diagnose).collect())
    }

    pub fn get(&self, number: u64) -> Option<&Diagnosis> {
        self.0.get(&number)
    }
}

/// For each band, the mean of the calls in it and in its two neighbours. It takes one pass over the states.
fn usual_calls(
    run: &Run,
    detection: &Detection,
    sampled: &Sampled,
    bands: &HashSet<Band>,
) -> HashMap<Band, Profile> {
    let around = |(path, level): Band| (level.saturating_sub(1)..=level + 1).map(move |near| (path, near));
    let wanted = HashSet::from_iter(bands.iter().copied().flat_map(around));
    let of_track = |states: &States| {
        let mut sums = HashMap::<Band, Spent>::default();
        detection.table.tree.calls(states, |Call { row, path, exclusive }| {
            let (window, own) = (states.start[row]..states.end[row], band(path, exclusive));
            if wanted.contains(&own) && exclusive >= MOSTLY_ITSELF * (window.end - window.start) {
                sums.entry(own).or_default().add(sampled, states.key.container, window, 1.0);
            }
        });
        sums
    };
    let mut sums = HashMap::<Band, Spent>::default();
    let tracks = if bands.is_empty() { &[] } else { &run.tables.states[..] };
    for (own, spent) in tracks.par_iter().map(of_track).collect::<Vec<_>>().into_iter().flatten() {
        sums.entry(own).or_default().merge(&spent);
    }
    let mean = |&own: &Band| {
        let mut all = Spent::default();
        around(own).filter_map(|near| sums.get(&near)).for_each(|spent| all.merge(spent));
        (all.windows() > 0.0).then(|| (own, sampled.profile(&all, 1.0 / all.windows())))
    };
    bands.par_iter().filter_map(mean).collect()
}

/// `waited` is None if nothing tells whether the call waited.
pub(super) fn cause(anomaly: &Anomaly, diagnosis: Option<&Diagnosis>, waited: Option<f64>) -> Option<Reason> {
    if anomaly.time_lost() > Some(0.0) && waited >= Some(DECISIVE * anomaly.severity) {
        return Some(Reason::Waiting);
    }
    let Diagnosis { difference, figures, role, .. } = diagnosis?;
    let Some(role) = role else { return difference.reason };
    // Within MPI, running and sleeping are also how a call waits. And a core that was lost meanwhile cost nothing.
    let time = match difference.reason? {
        Reason::Preempted => (*figures)?.queued,
        Reason::Blocked if *role == Role::File => (*figures)?.blocked,
        _ => return None,
    };
    difference.reason.filter(|_| waited.is_some_and(|waited| time - waited >= DECISIVE * anomaly.severity))
}
