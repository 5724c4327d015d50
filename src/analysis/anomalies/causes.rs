//! Why each anomaly took so long, from its samples and those of the usual calls of its path.

use std::ops::{AddAssign, Range};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Detection;
use super::levels::level_of;
use crate::analysis::sampled::{DECISIVE, Difference, Profile, Reason, Sampled, Spent, Usage};
use crate::analysis::total::add_into;
use crate::model::{Anomaly, Call, CallTree, ContainerId, PathId, Role, Run, States};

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

fn usual_band(anomaly: &Anomaly) -> Band {
    band(anomaly.path, anomaly.usual.into())
}

fn with_neighbours((path, level): Band) -> impl Iterator<Item = Band> {
    (level.saturating_sub(1)..=level + 1).map(move |near| (path, near))
}

/// What samples are asked about.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Suspects {
    /// With their numbers.
    pub anomalies: Vec<(u64, Anomaly)>,
    /// Those of their usual calls.
    pub bands: HashSet<Band>,
}

impl Suspects {
    pub fn of(run: &Run, detection: &Detection) -> Self {
        if run.sample_traits().threads.is_empty() {
            return Self::default();
        }
        let is_judged = |anomaly: &Anomaly| {
            anomaly.time_lost() > Some(0.0) && anomaly.severity >= MOSTLY_ITSELF * anomaly.duration
        };
        let judged = detection.blocks().flat_map_iter(|block| block.filter(|(_, own)| is_judged(own)));
        let anomalies: Vec<_> = judged.map(|(number, own)| (number, *own)).collect();
        let bands =
            anomalies.iter().map(|(_, own)| usual_band(own)).unique().flat_map(with_neighbours).collect();
        Self { anomalies, bands }
    }
}

/// What the samples of a run, or of some of its ranks, say of the suspects.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sightings {
    /// By number, the anomalies that have a stretch or samples.
    seen: Vec<(u64, Spent)>,
    usual_calls: HashMap<Band, Spent>,
}

impl Sightings {
    pub fn of(run: &Run, tree: &CallTree, Suspects { anomalies, bands }: &Suspects) -> Self {
        let Some(sampled) = (!bands.is_empty()).then(|| Sampled::of(run, tree)).flatten() else {
            return Self::default();
        };
        let look_at = |(number, anomaly): &(u64, Anomaly)| {
            let mut spent = Spent::default();
            spent.add(&sampled, anomaly.container, anomaly.start..anomaly.start + anomaly.duration, 1.0);
            spent.is_seen().then_some((*number, spent))
        };
        let of_track = |states: &States| {
            let mut sums = HashMap::<Band, Spent>::default();
            tree.calls(states, |Call { row, path, exclusive }| {
                let (window, own) = (states.start[row]..states.end[row], band(path, exclusive));
                if bands.contains(&own) && exclusive >= MOSTLY_ITSELF * (window.end - window.start) {
                    sums.entry(own).or_default().add(&sampled, states.key.container, window, 1.0);
                }
            });
            sums
        };
        let (mut usual_calls, of_tracks) = (HashMap::default(), run.tables.states.par_iter().map(of_track));
        add_into(&mut usual_calls, of_tracks.collect::<Vec<_>>().into_iter().flatten());
        Self { seen: anomalies.par_iter().filter_map(look_at).collect(), usual_calls }
    }

    /// The mean of the calls in a band and in its two neighbours.
    fn usual_call(&self, band: Band, sampled: &Sampled) -> Option<Profile> {
        let mut all = Spent::default();
        with_neighbours(band)
            .filter_map(|near| self.usual_calls.get(&near))
            .for_each(|spent| all.merge(spent));
        (all.windows() > 0.0).then(|| sampled.profile(&all, 1.0 / all.windows()))
    }
}

impl AddAssign for Sightings {
    fn add_assign(&mut self, other: Self) {
        self.seen.extend(other.seen);
        add_into(&mut self.usual_calls, other.usual_calls);
    }
}

impl Diagnoses {
    pub fn new(run: &Run, detection: &Detection) -> Self {
        Self::of(run, detection, &Sightings::of(run, &detection.table.tree, &Suspects::of(run, detection)))
    }

    pub fn of(run: &Run, detection: &Detection, sightings: &Sightings) -> Self {
        let tree = &detection.table.tree;
        let Some(sampled) = Sampled::of(run, tree) else { return Self::default() };
        let bands = sightings.seen.iter().filter_map(|(number, _)| detection.get(*number)).map(usual_band);
        let usual_call = |band: Band| Some((band, sightings.usual_call(band, &sampled)?));
        let usual_calls: HashMap<_, _> =
            HashSet::from_iter(bands).into_par_iter().filter_map(usual_call).collect();
        let functions = run.functions();
        let diagnose = |(number, spent): &(u64, Spent)| {
            let anomaly = detection.get(*number)?;
            // The usual time of a rare path is that of its function.
            let (own, unseen) = (sampled.profile(spent, 1.0), Profile::unseen(anomaly.usual.into()));
            let usual = usual_calls.get(&usual_band(anomaly)).unwrap_or(&unseen);
            let contention = sampled.contention(anomaly.container, own.usage.as_ref());
            let diagnosis = Diagnosis {
                figures: own.usage,
                usual_figures: usual.usage,
                difference: sampled.difference(&own, usual, contention),
                role: functions.get(tree[anomaly.path].name).map(|function| function.role),
            };
            Some((*number, diagnosis))
        };
        Self(sightings.seen.par_iter().filter_map(diagnose).collect())
    }

    pub fn get(&self, number: u64) -> Option<&Diagnosis> {
        self.0.get(&number)
    }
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
