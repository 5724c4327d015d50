//! Judges calls while their job runs, by what has been learnt so far.

use std::sync::Arc;

use serde::Serialize;

use super::passes::{Histories, Learner, judge};
use super::selection::Selection;
use super::{Detection, Detector};
use crate::analysis::frames::{located, names_along};
use crate::model::{
    Anomaly, AnomalyTable, Catalog, ContainerPaths, Place, ProblemKind, Run, States, TimeUnit,
};

const MOST_KEPT: usize = 1 << 20;
const FORGOTTEN: &ProblemKind =
    &ProblemKind { name: "forgotten-anomalies", action: "left the smallest out of the summary" };

#[derive(Default)]
pub(crate) struct Watch {
    learner: Learner,
    histories: Histories,
    kept: Vec<Anomaly>,
    forgotten: u64,
}

/// An anomaly as it happens. The fields are those of a report's, but ids are given only at the end.
#[derive(Serialize)]
pub(crate) struct Sighting {
    function: String,
    frames: Vec<String>,
    location: Option<String>,
    pub container: String,
    rank: Option<u32>,
    thread: Option<u32>,
    host: Option<String>,
    pub start: f64,
    duration: f64,
    pub severity: f64,
    pub usual: f32,
    time_lost: Option<f64>,
    score: f32,
    pub time_unit: TimeUnit,
    /// The function with its location.
    #[serde(skip)]
    pub place: String,
}

impl Watch {
    /// Learns a batch, and returns its anomalies that are selected, in order of their ends.
    pub fn take(&mut self, catalog: &Catalog, tracks: &[States], selection: &Selection) -> Vec<Sighting> {
        if tracks.is_empty() {
            return Vec::new();
        }
        self.learner.learn(tracks);
        let (baselines, tree, names) =
            (self.learner.baselines((0.0, 0.0)), &self.learner.tree, &catalog.names);
        let mut found = judge(tracks, tree, &baselines, &mut self.histories).concat();
        found.retain(|own| {
            selection.admits(own, catalog[own.container].rank, &names.text(tree[own.path].name))
        });
        found.sort_by(|a, b| (a.start + a.duration).total_cmp(&(b.start + b.duration)));
        let paths = ContainerPaths::new(catalog);
        let describe = |anomaly: &Anomaly| {
            let Anomaly { start, duration, severity, usual, score, path, container, .. } = *anomaly;
            Sighting {
                function: names.text(tree[path].name).into(),
                frames: names_along(tree, names, path),
                location: tree[path].location.brief(names),
                container: paths.of(container),
                rank: catalog[container].rank,
                thread: catalog[container].thread,
                host: catalog[container].host.map(|host| names.text(host).into()),
                start,
                duration,
                severity,
                usual,
                time_lost: anomaly.time_lost(),
                score,
                time_unit: catalog.time_unit,
                place: located(&tree[path], names),
            }
        };
        let sightings = found.iter().map(describe).collect();
        self.keep(found);
        sightings
    }

    fn keep(&mut self, found: Vec<Anomaly>) {
        self.kept.extend(found);
        if self.kept.len() > MOST_KEPT {
            let lost = |anomaly: &Anomaly| anomaly.time_lost().unwrap_or(0.0);
            self.kept.select_nth_unstable_by(MOST_KEPT / 2, |a, b| lost(b).total_cmp(&lost(a)));
            self.forgotten += self.kept.drain(MOST_KEPT / 2..).len() as u64;
        }
    }

    pub fn finish(self, run: &mut Run) -> Detection {
        if self.forgotten > 0 {
            run.problems
                .note_many(FORGOTTEN, self.forgotten, Place::End, || "there were over a million".into());
        }
        let table = AnomalyTable { tree: self.learner.tree, blocks: vec![self.kept] };
        Detection::of(run, Arc::new(table), Some(Detector::Robust))
    }
}
