//! Everything that is known about single anomalies.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::levels::{Cell, Levels, level_of};
use super::report::{Describer, OneAnomaly};
use super::selection::number_in;
use crate::analysis::frames::Frames;
use crate::analysis::total::add_maps;
use crate::error::{Error, Result};
use crate::model::{Anomaly, ContainerId, PathId, States, Surroundings, TimeUnit, TimedCall, TimedMessage};

/// How many calls before and after are shown, as by Chimbuko's launch script.
const WINDOW: usize = 5;
const MOST_MESSAGES: usize = 50;

/// One anomaly in full.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Provenance {
    #[serde(flatten)]
    pub anomaly: OneAnomaly,
    pub time_unit: TimeUnit,
    pub frames: Frames,
    /// Empty if its record came through a pipe.
    #[serde(flatten)]
    pub surroundings: Surroundings,
}

impl Describer<'_> {
    /// The anomaly with an id such as `A17`.
    pub(crate) fn in_full(&self, id: &str) -> Result<Provenance> {
        let found = number_in(id, "A").and_then(|number| self.provenance(&[number]).pop());
        found.ok_or_else(|| Error::Usage(format!("there is no anomaly '{id}'; --list gives the ids")))
    }

    /// Takes many numbers at once, since it makes a pass over the input. Unknown ones are left out.
    pub(crate) fn provenance(&self, numbers: &[u64]) -> Vec<Provenance> {
        let known =
            Vec::from_iter(numbers.iter().filter_map(|&number| Some((number, self.detection.get(number)?))));
        let anomalies = Vec::from_iter(known.iter().map(|&(_, anomaly)| anomaly));
        let surroundings = if self.run.has_all_calls() {
            self.in_trace(&anomalies).into_iter().map(Some).collect()
        } else {
            self.run.stored_surroundings(&anomalies)
        };
        let describe =
            |((number, anomaly), surroundings): ((u64, &Anomaly), Option<Surroundings>)| Provenance {
                anomaly: self.one(number, anomaly),
                time_unit: self.run.time_unit(),
                frames: self.named.frames(anomaly.path),
                surroundings: surroundings.unwrap_or_default(),
            };
        known.into_iter().zip(surroundings).map(describe).collect()
    }

    fn in_trace(&self, anomalies: &[&Anomaly]) -> Vec<Surroundings> {
        let usual_times = self.usual_times(anomalies);
        let mut all: Vec<Surroundings> =
            anomalies.par_iter().map(|anomaly| self.calls_around(anomaly)).collect();
        let mut windows: HashMap<ContainerId, Vec<(usize, f64, f64)>> = HashMap::default();
        for (at, (anomaly, around)) in anomalies.iter().zip(&mut all).enumerate() {
            let end = anomaly.start + anomaly.duration;
            let last_start = around.calls.last().map_or(end, |call| call.start);
            windows.entry(anomaly.container).or_default().push((
                at,
                around.calls[0].start,
                end.max(last_start),
            ));
            around.usual_times = usual_times[&anomaly.path].bins();
        }
        let ends = self.run.tables.links.par_iter().flat_map_iter(|links| {
            let ends = links.iter().flat_map(|link| {
                [
                    ("send", link.start, link.from, link.to, link.bytes),
                    ("receive", link.end, link.to, link.from, link.bytes),
                ]
            });
            ends.flat_map(|(kind, time, here, peer, bytes)| {
                let around = windows
                    .get(&here)
                    .into_iter()
                    .flatten()
                    .filter(move |&&(_, from, to)| (from..=to).contains(&time));
                around.map(move |&(at, _, _)| (at, kind, time, peer, bytes))
            })
        });
        let mut ends: Vec<_> = ends.collect();
        ends.sort_by(|a, b| a.2.total_cmp(&b.2));
        for (at, kind, time, peer, bytes) in ends {
            if all[at].messages.len() < MOST_MESSAGES {
                all[at].messages.push(TimedMessage {
                    kind,
                    time,
                    peer: self.containers.of(peer),
                    bytes,
                    tag: None,
                });
            }
        }
        all
    }

    fn calls_around(&self, anomaly: &Anomaly) -> Surroundings {
        let (track, subject) = anomaly.state();
        let states = &self.run.tables.states[track];
        let call = |row: usize| TimedCall {
            name: self.run.catalog.names.text(states.value[row]).into(),
            start: states.start[row],
            end: Some(states.end[row]),
            is_subject: row == subject,
        };
        let mut call_stack = Vec::from_iter(states.lineage(subject).map(call));
        call_stack.reverse();
        let calls =
            (subject.saturating_sub(WINDOW)..states.len().min(subject + WINDOW + 1)).map(call).collect();
        Surroundings { call_stack, calls, ..Surroundings::default() }
    }

    /// The exclusive times of all calls along the anomalies' paths.
    fn usual_times(&self, anomalies: &[&Anomaly]) -> HashMap<PathId, Levels> {
        let mut wanted = vec![false; self.detection.table.tree.len()];
        anomalies.iter().for_each(|anomaly| wanted[anomaly.path.index()] = true);
        let add = |mut cells: HashMap<(PathId, u16), Cell>, states: &States| {
            self.detection.table.tree.calls(states, |call| {
                if wanted[call.path.index()] {
                    *cells.entry((call.path, level_of(call.exclusive))).or_default() +=
                        Cell::of(call.exclusive);
                }
            });
            cells
        };
        let cells =
            self.run.tables.states.par_iter().fold(HashMap::default, add).reduce(HashMap::default, add_maps);
        let mut levels: HashMap<PathId, Levels> = HashMap::default();
        cells.into_iter().for_each(|((path, level), cell)| levels.entry(path).or_default().add(level, cell));
        levels
    }
}
