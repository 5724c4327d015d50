//! The phases that a program marks with `MPI_Pcontrol`.

use foldhash::{HashMap, HashSet};

use super::builder::{Builder, seconds};
use super::finalized_ranks;
use super::measures::Control;
use crate::model::Phase;

const BEGIN: i64 = 1;
const END: i64 = -1;

/// A phase that is never ended lasts until `MPI_Finalize`, or as long as its thread.
pub(super) fn phases(builder: &mut Builder) -> Vec<Phase> {
    let mut phases = Vec::new();
    let finished = finalized_ranks(builder.logs);
    for (log, track) in builder.logs.iter().zip(builder.tracks) {
        let (container, origin) = (track.container, builder.origin.wrapping_sub(log.measures.epoch));
        let finalized = log.calls.last().filter(|_| log.has_finalized());
        let was_killed = !finished.contains(&log.header.rank);
        let last =
            finalized.map_or(builder.catalog[container].end, |call| seconds(call.enter, builder.origin));
        for (name, start, end) in intervals(&log.measures.controls, was_killed) {
            let start = seconds(start, origin);
            let end = end.map_or(last, |end| seconds(end, origin)).max(start);
            phases.push(Phase { start, end, container, name: builder.catalog.names.intern(name.as_bytes()) });
        }
    }
    phases
}

/// In order of start. A text is a name if it comes both with a beginning and with an end, or if the job
/// was killed before the end could come and numbers no phases.
fn intervals(controls: &[Control], was_killed: bool) -> Vec<(String, i64, Option<i64>)> {
    let texts = |level| controls.iter().filter(move |own| own.level == level).map(|own| own.name.as_str());
    let begun = HashSet::from_iter(texts(BEGIN));
    let only_names = controls.iter().all(|own| matches!(own.level, BEGIN | END) && !own.name.is_empty());
    let ended = texts(END).chain(texts(BEGIN).filter(|_| was_killed && only_names));
    let names = HashSet::from_iter(ended.filter(|text| !text.is_empty() && begun.contains(text)));
    let mut intervals: Vec<(String, i64, Option<i64>)> = Vec::new();
    // The indices of those that are open. Numbered phases have no name, and do not nest.
    let mut open: HashMap<Option<&str>, Vec<usize>> = HashMap::default();
    for Control { time, level, name } in controls {
        let name = names.get(name.as_str()).copied();
        let alike = open.entry(name).or_default();
        if (name.is_none() || *level == END)
            && let Some(ended) = alike.pop()
        {
            let (_, _, end) = &mut intervals[ended];
            *end = Some(*time);
        }
        if *level > 0 {
            alike.push(intervals.len());
            intervals.push((name.map_or_else(|| level.to_string(), String::from), *time, None));
        }
    }
    intervals
}
