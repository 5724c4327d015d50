//! One anomaly in full, with its own call path.

use foldhash::HashSet;
use serde_json::{Value, json};

use super::call_path;
use crate::analysis::anomalies::provenance::{Annotated, Provenance};
use crate::analysis::anomalies::selection::number_in;
use crate::analysis::anomalies::tally::Sums;
use crate::analysis::timeline::details::StateRef;
use crate::error::Result;
use crate::findings::stalls::why;
use crate::model::{Anomaly, ContainerId, Poll, Run};
use crate::view::Subject;
use crate::view::answers::{Params, required, unknown};

const MOST_OPEN_CALLS: usize = 30;
const MOST_COUNTERS: usize = 30;

pub(super) fn anomaly(subject: &Subject, params: &Params) -> Result<Value> {
    let number = number_in(&required::<String>(params, "anomaly")?, "A");
    in_full(subject, number.as_slice()).next().ok_or_else(|| unknown("anomaly"))
}

/// Takes many numbers at once, since it makes passes over the run. Unknown ones are left out.
pub(super) fn in_full(subject: &Subject, numbers: &[u64]) -> impl Iterator<Item = Value> + use<> {
    let detection = &subject.inquiry.detection;
    let anomalies = Vec::from_iter(numbers.iter().filter_map(|&number| detection.get(number).copied()));
    let paths = HashSet::from_iter(anomalies.iter().map(|anomaly| anomaly.path));
    let of_paths = detection.tally_by(|anomaly| paths.get(&anomaly.path).copied());
    let described = subject.inquiry.describer().provenance(numbers);
    let polls = Vec::from_iter(anomalies.iter().map(|anomaly| polls_of(subject.run.uncropped(), anomaly)));
    itertools::izip!(described, anomalies, polls).map(move |(annotated, anomaly, polls)| {
        let of_path = of_paths.get(&anomaly.path).copied().unwrap_or_default();
        describe(annotated, anomaly.container, of_path.sums(), polls)
    })
}

fn polls_of(run: &Run, anomaly: &Anomaly) -> Option<Poll> {
    let (track, row) = anomaly.state();
    run.has_all_calls().then(|| StateRef { track, row }.polls(run))?
}

fn describe(annotated: Annotated, container: ContainerId, of_path: Sums, polls: Option<Poll>) -> Value {
    let Provenance { anomaly, frames, surroundings: mut around, time_unit, later_messages } =
        annotated.provenance;
    let record = around.record.take().unwrap_or_default();
    let outer_calls = around.call_stack.len().saturating_sub(MOST_OPEN_CALLS);
    around.call_stack.drain(..outer_calls);
    let models = [&record["algo_params"], &record["func_stats"]];
    let counters = record["counter_events"].as_array().map_or(&[][..], Vec::as_slice);
    let counter = |counter: &Value| json!([counter["counter_name"], counter["counter_value"]]);
    json!({
        "anomaly": anomaly,
        "container": container.0,
        "path": call_path(&anomaly.call_path, &anomaly.function, &frames, of_path),
        "why": why(&anomaly, time_unit),
        "polls": polls,
        "around": around,
        "usual_among": annotated.usual_among,
        "statistics": models.into_iter().find(|model| model["mean"].is_number()),
        "counters": Value::from_iter(counters.iter().take(MOST_COUNTERS).map(counter)),
        "left_out": {
            "calls": outer_calls,
            "messages": later_messages,
            "counters": counters.len().saturating_sub(MOST_COUNTERS),
        },
    })
}
