//! Everything that is known about single anomalies.

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::peers::{PeerTimes, Peers};
use super::report::{Describer, OneAnomaly};
use super::selection::number_in;
use crate::analysis::frames::Frames;
use crate::error::{Error, Result};
use crate::model::{Anomaly, ContainerId, Surroundings, TimeUnit, TimedCall, TimedMessage};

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
    /// How many more messages follow those that are given.
    #[serde(skip)]
    pub later_messages: usize,
}

/// With what a picture of it must say.
pub(crate) struct Annotated {
    pub provenance: Provenance,
    /// The calls that `usual` is of, and that `usual_times` has.
    pub usual_among: Peers,
}

impl Describer<'_> {
    /// The anomaly with an id such as `A17`.
    pub(crate) fn in_full(&self, id: &str) -> Result<Provenance> {
        let found = number_in(id, "A").and_then(|number| Some(self.provenance(&[number]).pop()?.provenance));
        found.ok_or_else(|| Error::Usage(format!("there is no anomaly '{id}'; --list gives the ids")))
    }

    /// Takes many numbers at once, since it makes a pass over the input. Unknown ones are left out.
    pub(crate) fn provenance(&self, numbers: &[u64]) -> Vec<Annotated> {
        let known =
            Vec::from_iter(numbers.iter().filter_map(|&number| Some((number, self.detection.get(number)?))));
        let anomalies = Vec::from_iter(known.iter().map(|&(_, anomaly)| anomaly));
        let describe = |&(number, anomaly): &(u64, &Anomaly), surroundings| Annotated {
            provenance: Provenance {
                anomaly: self.one(number, anomaly),
                time_unit: self.run.time_unit(),
                frames: self.named.frames(anomaly.path),
                surroundings,
                later_messages: 0,
            },
            usual_among: Peers::default(),
        };
        if !self.run.has_all_calls() {
            let stored = known.iter().zip(self.run.stored_surroundings(&anomalies));
            return stored.map(|(own, around)| describe(own, around.unwrap_or_default())).collect();
        }
        let peer_times = PeerTimes::new(self.detection, &self.run.tables.states, &anomalies);
        let in_trace = |own @ (_, anomaly): &(u64, &Anomaly)| {
            let (usual_among, usual_times) = peer_times.of(anomaly);
            let surroundings = Surroundings { usual_times, ..self.calls_around(anomaly) };
            Annotated { usual_among, ..describe(own, surroundings) }
        };
        let mut all: Vec<Annotated> = known.par_iter().map(in_trace).collect();
        self.add_messages(&anomalies, &mut all);
        all
    }

    fn add_messages(&self, anomalies: &[&Anomaly], all: &mut [Annotated]) {
        let mut windows: HashMap<ContainerId, Vec<(usize, f64, f64)>> = HashMap::default();
        for (at, (anomaly, Annotated { provenance, .. })) in anomalies.iter().zip(&*all).enumerate() {
            let (calls, end) = (&provenance.surroundings.calls, anomaly.start + anomaly.duration);
            let last_start = calls.last().map_or(end, |call| call.start);
            windows.entry(anomaly.container).or_default().push((at, calls[0].start, end.max(last_start)));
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
            let messages = &mut all[at].provenance.surroundings.messages;
            if messages.len() < MOST_MESSAGES {
                messages.push(TimedMessage { kind, time, peer: self.containers.of(peer), bytes, tag: None });
            } else {
                all[at].provenance.later_messages += 1;
            }
        }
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
}
