//! The robust detector's two passes over a run: whole, in batches, or in pieces on several machines.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::anomaly_at;
use super::robust::{Baselines, History, Model};
use crate::model::{Anomaly, CallTree, Renaming, States, TrackKey};

#[derive(Default)]
pub(crate) struct Histories(HashMap<TrackKey, History>);

impl Histories {
    fn with<T>(&mut self, tracks: &[States], work: impl FnOnce(&mut [History]) -> T) -> T {
        let mut own =
            Vec::from_iter(tracks.iter().map(|track| self.0.remove(&track.key).unwrap_or_default()));
        let result = work(&mut own);
        self.0.extend(tracks.iter().map(|track| track.key).zip(own));
        result
    }
}

/// The first pass.
#[derive(Serialize, Deserialize)]
pub(crate) struct Learner {
    pub tree: CallTree,
    model: Model,
    /// The first and the last start of a call.
    span: (f64, f64),
    #[serde(skip)]
    histories: Histories,
}

impl Default for Learner {
    fn default() -> Self {
        let (tree, histories) = Default::default();
        Self { tree, model: Model::spanning(0.0), span: (f64::INFINITY, f64::NEG_INFINITY), histories }
    }
}

impl Learner {
    pub fn learn(&mut self, tracks: &[States]) {
        self.tree.absorb(&CallTree::of(tracks), |name| name);
        let starts = tracks.iter().flat_map(|track| [track.start.first(), track.start.last()]).flatten();
        self.span = starts.fold(self.span, |(first, last), &start| (first.min(start), last.max(start)));
        // Epochs that are too short for their times would overflow.
        let length = (self.span.1 - self.span.0).max(self.span.1.abs().min(f64::MAX) * 1e-12);
        let (tree, empty) =
            (&self.tree, || Model::spanning(if self.span.1.is_finite() { length } else { 0.0 }));
        let learn = |mut model: Model, (states, history): (&States, &mut History)| {
            model.learn(states, tree, history);
            model
        };
        let fresh = self.histories.with(tracks, |histories| {
            tracks.par_iter().zip(histories).fold(empty, learn).reduce(empty, Model::merge)
        });
        self.add(fresh);
    }

    fn add(&mut self, model: Model) {
        self.model = std::mem::replace(&mut self.model, Model::spanning(0.0)).merge(model);
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        let paths = self.tree.absorb(&other.tree, |name| renaming.name(name));
        self.add(other.model.renamed(&paths));
    }

    /// The limits that follow from what has been learnt of a run of this span.
    pub fn baselines(&mut self, (start, end): (f64, f64)) -> Baselines {
        self.add(Model::spanning(end - start));
        self.model.baselines(&self.tree)
    }
}

/// The second pass. Returns the anomalies of each track.
pub(crate) fn judge(
    tracks: &[States],
    tree: &CallTree,
    baselines: &Baselines,
    histories: &mut Histories,
) -> Vec<Vec<Anomaly>> {
    let of_track = |(track, history): (usize, &mut History)| {
        let mut found = Vec::new();
        let flag = |call, usual, score| found.push(anomaly_at(tracks, track, call, usual, score));
        baselines.judge(&tracks[track], tree, history, flag);
        found
    };
    histories.with(tracks, |histories| histories.par_iter_mut().enumerate().map(of_track).collect())
}
