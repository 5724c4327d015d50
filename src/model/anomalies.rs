//! Calls that were judged abnormal, here or by Chimbuko, and what is known about each.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CallTree, ContainerId, NameId, PathId, Run};

/// One row of an [`AnomalyTable`]. Sixteen million must fit in memory, so it is kept small.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Anomaly {
    pub start: f64,
    pub duration: f64,
    /// The exclusive time.
    pub severity: f64,
    /// NaN if unknown.
    pub usual: f32,
    /// NaN if unknown.
    pub score: f32,
    pub path: PathId,
    pub container: ContainerId,
    /// Where the rest is: a track and a row of a trace, or what a [`RecordStore`] understands.
    pub place: u64,
}

impl Anomaly {
    /// For one that was detected in a trace, its track and its row there.
    pub fn state(&self) -> (usize, usize) {
        ((self.place >> 32) as usize, self.place as u32 as usize)
    }

    pub fn time_lost(&self) -> Option<f64> {
        (!self.usual.is_nan()).then(|| (self.severity - f64::from(self.usual)).max(0.0))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AnomalyTable {
    pub tree: CallTree,
    /// Blocks are built in parallel, and never joined: that would double the memory.
    pub blocks: Vec<Vec<Anomaly>>,
}

impl AnomalyTable {
    /// Anomalies are numbered from 1, block after block. These are the numbers of each block's first.
    pub fn first_numbers(&self) -> Vec<u64> {
        self.blocks
            .iter()
            .scan(1, |next, block| Some(std::mem::replace(next, *next + block.len() as u64)))
            .collect()
    }
}

impl Run {
    /// Whether its states are all its calls. If not, it has stored anomalies and totals in their place.
    pub(crate) fn has_all_calls(&self) -> bool {
        self.database.is_none()
    }

    /// The calls that were judged abnormal while the program ran.
    pub(crate) fn stored_anomalies(&self) -> Option<&Arc<AnomalyTable>> {
        self.database.as_ref().map(|database| &database.anomalies)
    }

    /// The times of functions whose calls are not among the states.
    pub(crate) fn stored_totals(&self) -> &[FunctionTotals] {
        self.database.as_ref().map_or(&[], |database| &database.functions)
    }

    /// What went on around stored anomalies, for each that can still be read.
    pub(crate) fn stored_surroundings(&self, anomalies: &[&Anomaly]) -> Vec<Option<Surroundings>> {
        let places = Vec::from_iter(anomalies.iter().map(|anomaly| anomaly.place));
        let store = self.database.as_ref().and_then(|database| database.store.as_ref());
        store.map_or(vec![None; places.len()], |store| store.fetch(&places))
    }
}

/// What a provenance database holds in place of a trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Database {
    pub anomalies: Arc<AnomalyTable>,
    /// How many records each collection has.
    pub collections: BTreeMap<String, u64>,
    /// Facts about the whole run, such as its command line.
    pub facts: BTreeMap<String, String>,
    pub functions: Vec<FunctionTotals>,
    #[serde(skip)]
    pub store: Option<Arc<dyn RecordStore>>,
}

/// All calls of a function, normal or not.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FunctionTotals {
    pub name: NameId,
    pub count: u64,
    pub exclusive: f64,
    pub inclusive: f64,
}

/// Gives back what was too large to keep in memory.
pub(crate) trait RecordStore: Debug + Send + Sync {
    /// The surroundings of the anomalies at these places, where they can still be read.
    fn fetch(&self, places: &[u64]) -> Vec<Option<Surroundings>>;
}

/// What went on around one call.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Surroundings {
    /// The calls that were open, from the outermost to this one.
    pub call_stack: Vec<TimedCall>,
    /// The calls just before and after it on its thread, in order of start.
    pub calls: Vec<TimedCall>,
    /// The messages of its thread during those calls.
    pub messages: Vec<TimedMessage>,
    /// How long the function's calls take, if known.
    pub usual_times: Vec<TimeBin>,
    /// Chimbuko's whole record, if it came from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<serde_json::Value>,
}

/// One call.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct TimedCall {
    /// The function.
    pub name: String,
    /// When it began.
    pub start: f64,
    /// When it ended, unless it was still running.
    pub end: Option<f64>,
    /// Whether it is the call that the others surround.
    pub is_subject: bool,
}

/// One end of a message.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct TimedMessage {
    /// `send` or `receive`.
    pub kind: &'static str,
    /// When that happened.
    pub time: f64,
    /// The container at the other end.
    pub peer: String,
    /// The size, if known.
    pub bytes: Option<u64>,
    /// The tag, if known.
    pub tag: Option<i64>,
}

/// A bar of a histogram of times.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct TimeBin {
    /// Its lower edge.
    pub from: f64,
    /// Its upper edge.
    pub to: f64,
    /// How many calls it holds.
    pub count: u64,
}
