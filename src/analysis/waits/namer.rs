//! Threads and their activities, as results name them.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::Study;
use super::activities::Activity;
use super::causes::{Charges, Delay};
use super::report::{Where, Who};
use crate::analysis::anomalies::Detection;
use crate::analysis::frames::{bare, located};
use crate::analysis::words::shorten;
use crate::model::{Anomaly, COMPUTATION, ContainerId, ContainerPaths, PathId};

pub(super) struct Namer<'a> {
    study: &'a Study<'a>,
    detection: &'a Detection,
    paths: ContainerPaths<'a>,
    /// For activities that would read alike, the callers that tell them apart, the nearest first.
    callers: HashMap<Activity, Vec<PathId>>,
}

impl<'a> Namer<'a> {
    pub fn new(study: &'a Study, detection: &'a Detection, shown: impl Iterator<Item = Activity>) -> Self {
        // Recursion would otherwise take quadratic time.
        const FURTHEST_CALLER: usize = 12;
        let (tree, paths) = (study.tree, ContainerPaths::new(&study.run.catalog));
        let mut namer = Self { study, detection, paths, callers: HashMap::default() };
        let shown = shown.unique().map(|activity| (activity, activity.path()));
        let mut alike = Vec::from_iter(shown.into_group_map_by(|own| namer.place(own.0)).into_values());
        for _ in 0..FURTHEST_CALLER {
            for group in std::mem::take(&mut alike).into_iter().filter(|group| group.len() > 1) {
                let called = group.into_iter().filter(|&(_, path)| path != PathId::ROOT);
                let callers = called.map(|(activity, path)| (activity, tree[path].caller));
                let parts = callers.into_group_map_by(|&(_, path)| (tree[path].name, tree[path].location));
                for &(activity, caller) in parts.values().flatten() {
                    if parts.len() > 1 && caller != PathId::ROOT {
                        namer.callers.entry(activity).or_default().push(caller);
                    }
                }
                alike.extend(parts.into_values());
            }
        }
        namer
    }

    pub fn container(&self, thread: u32) -> ContainerId {
        self.study.calls.threads[thread as usize].container
    }

    pub fn who(&self, thread: u32) -> Who {
        Who {
            container: self.paths.of(self.container(thread)),
            rank: self.study.run.catalog[self.container(thread)].rank,
        }
    }

    pub fn name(&self, thread: u32) -> String {
        let Who { container, rank } = self.who(thread);
        rank.map_or(container, |rank| format!("rank {rank}"))
    }

    pub fn place(&self, activity: Activity) -> String {
        let (tree, names) = (self.study.tree, &self.study.run.catalog.names);
        let name = |path: PathId| shorten(bare(&names.text(tree[path].name))).into_owned();
        let position = |&path: &PathId| tree[path].location.brief(names).unwrap_or_else(|| name(path));
        let call = || {
            let frame = &tree[activity.path()];
            // Without a source line, its caller says where it is.
            let caller = (frame.location.line == 0 && frame.caller != PathId::ROOT)
                .then(|| name(frame.caller) + " > ");
            let via = self.callers.get(&activity).map(|callers| callers.iter().map(position).join(", "));
            let via = via.map(|callers| format!(" via {callers}"));
            caller.unwrap_or_default() + &shorten(bare(&located(frame, names))) + &via.unwrap_or_default()
        };
        match (activity.path(), activity.is_gap()) {
            (PathId::ROOT, _) => format!("{COMPUTATION} at the end"),
            (_, true) => format!("{COMPUTATION} before {}", call()),
            (_, false) => call(),
        }
    }

    pub fn at(&self, activity: Activity) -> Where {
        Where { place: self.place(activity), frames: self.detection.named.frames(activity.path()) }
    }

    /// Such as `in solve at a.c:7, up to 14 times slower than usual`.
    pub fn doing(&self, (thread, activity): Delay) -> String {
        let is_it = |anomaly: &Anomaly| {
            !activity.is_gap()
                && anomaly.path == activity.path()
                && anomaly.container == self.container(thread)
        };
        let worst = self
            .detection
            .worst(1, is_it)
            .pop()
            .and_then(|number| self.detection.get(number))
            .filter(|anomaly| anomaly.usual > 0.0);
        let slower = worst.map(|anomaly| {
            format!(", up to {:.0} times slower than usual", anomaly.severity / f64::from(anomaly.usual))
        });
        format!("in {}{}", self.place(activity), slower.unwrap_or_default())
    }

    pub fn explanations(&self, charges: &Charges) -> HashMap<u64, String> {
        const MOST: usize = 20_000;
        let threads: HashMap<ContainerId, usize> = self
            .study
            .calls
            .threads
            .iter()
            .enumerate()
            .map(|(index, thread)| (thread.container, index))
            .collect();
        let explain = |number: u64| {
            let anomaly = self.detection.get(number)?;
            let (thread, end) = (*threads.get(&anomaly.container)?, anomaly.start + anomaly.duration);
            let waits = &self.study.found[thread].waits;
            let index = Some(waits.partition_point(|wait| wait.until <= anomaly.start))
                .filter(|&index| index < waits.len() && self.study.enter(thread, index) == anomaly.start)?;
            let (wait, (origin, activity)) = (
                Some(waits[index]).filter(|wait| wait.until <= end + anomaly.duration * 1e-9)?,
                charges.origins[thread][index],
            );
            let through = if origin == wait.culprit {
                String::new()
            } else {
                format!(" held up by {}, which was", self.name(origin))
            };
            Some((
                number,
                format!(
                    "It waited {} for {}, which was{through} in {}.",
                    self.study.run.time_unit().duration(wait.until - anomaly.start),
                    self.name(wait.culprit),
                    self.place(activity)
                ),
            ))
        };
        self.detection.worst(MOST, |_| true).into_par_iter().filter_map(explain).collect()
    }
}
