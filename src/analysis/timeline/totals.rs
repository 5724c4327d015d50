//! What the lanes can be sorted by.

use rayon::prelude::*;
use serde::Serialize;

use super::{Marks, Timeline};
use crate::model::{Run, States};

/// Each list has a time for every container, without those within it.
#[derive(Serialize)]
pub(crate) struct Totals {
    /// In calls that communicate.
    communication: Vec<f64>,
    /// The severity of its anomalies.
    anomalies: Vec<f64>,
}

impl Timeline {
    pub fn totals(&self, run: &Run) -> Totals {
        let functions = run.functions();
        let of_track = |states: &States| {
            let (mut time, mut covered) = (0.0, f64::NEG_INFINITY);
            for row in (0..states.len()).filter(|&row| functions.get(states.value[row]).is_some()) {
                time += (states.end[row] - states.start[row].max(covered)).max(0.0);
                covered = covered.max(states.end[row]);
            }
            (states.key.container, time)
        };
        let mut communication = vec![0.0; run.catalog.containers.len()];
        for (container, time) in run.tables.states.par_iter().map(of_track).collect::<Vec<_>>() {
            communication[container.index()] += time;
        }
        let severity = |marks: &Marks| {
            marks.list.iter().fold(0.0, |sum, mark| sum + self.anomalies.get(mark.number).severity)
        };
        Totals { communication, anomalies: self.marks.par_iter().map(severity).collect() }
    }
}
