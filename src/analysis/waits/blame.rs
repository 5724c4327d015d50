//! Why single calls waited.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Study;
use super::causes::{Charges, Delay, Origin};
use super::namer::Namer;
use crate::model::{ContainerId, PathId, Spans};

/// A call that is asked about.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct CallSpan {
    pub container: ContainerId,
    pub start: f64,
    pub duration: f64,
    /// Its track and its row among the states of the run that was judged.
    pub state: (usize, usize),
}

/// Why one call waited.
#[derive(Clone, Debug)]
pub(crate) struct Blame {
    pub waited: f64,
    /// The partner that came late.
    pub culprit: ContainerId,
    /// Whose delay it was: the culprit's own, or that of one who held it up.
    pub origin: ContainerId,
    /// Where the delay was.
    pub place: Arc<str>,
    /// The path of the calls that were late, unless the delay lay outside all.
    pub path: Option<PathId>,
    /// The delay lay within this time.
    pub during: Range<f64>,
}

/// A [`Blame`] before anything is named.
#[derive(Serialize, Deserialize)]
pub(super) struct Fault {
    waited: f64,
    culprit: u32,
    delay: Delay,
    during: Range<f64>,
}

/// For the calls that waited, each with the index that it came with.
pub(super) fn faults(study: &Study, charges: &Charges, asked: &[(usize, CallSpan)]) -> Vec<(usize, Fault)> {
    let fault = |(number, call): &(usize, CallSpan)| {
        let thread = study.calls.thread_of(call.container);
        let find = if study.calls.threads.get(thread)?.is_course() { waits_within } else { own_wait };
        let (index, waited) = find(study, thread, call)?;
        let Origin { delay, interval } = charges.origins[thread][index];
        let (interval, culprit) =
            (charges.intervals[interval as usize], study.found[thread].waits[index].culprit);
        Some((*number, Fault { waited, culprit, delay, during: interval.since..interval.until }))
    };
    asked.par_iter().filter_map(fault).collect()
}

pub(super) fn blames(faults: Vec<(usize, Fault)>, namer: &Namer) -> Vec<(usize, Blame)> {
    let mut places = HashMap::<_, Arc<str>>::default();
    let blame = |(number, Fault { waited, culprit, delay: (origin, activity), during })| {
        let place = places.entry(activity).or_insert_with(|| namer.place(activity).into()).clone();
        let (culprit, origin) = (namer.container(culprit), namer.container(origin));
        let path = (!activity.is_gap()).then(|| activity.path());
        (number, Blame { waited, culprit, origin, place, path, during })
    };
    faults.into_iter().map(blame).collect()
}

/// The index of an MPI call's wait, and its length.
fn own_wait(study: &Study, thread: usize, call: &CallSpan) -> Option<(usize, f64)> {
    /// The share of a call's length by which its end, which is a sum, may be off.
    const ROUNDING: f64 = 1e-9;
    let waits = &study.found[thread].waits;
    let index = waits.partition_point(|wait| wait.until <= call.start);
    let (until, end) = (waits.get(index)?.until, call.start + call.duration + call.duration * ROUNDING);
    (study.enter(thread, index) == call.start && until <= end).then_some((index, until - call.start))
}

/// In a course, any state may stand still while the rank waits. Gives the longest such wait, and the time of all.
fn waits_within(study: &Study, thread: usize, call: &CallSpan) -> Option<(usize, f64)> {
    let (waits, end) = (&study.found[thread].waits, call.start + call.duration);
    let first = waits.partition_point(|wait| wait.until <= call.start);
    let indices = (first..waits.len()).take_while(|&index| study.enter(thread, index) < end);
    indices.clone().next()?;
    let (states, row) = (&study.subject.narrowed.uncropped().tables.states[call.state.0], call.state.1);
    let inner = (row + 1..states.len()).take_while(|&inner| states.depth[inner] > states.depth[row]);
    let inner = Spans::from_iter(inner.map(|inner| (states.start[inner], states.end[inner])));
    let times = indices.map(|index| {
        let (from, to) = (study.enter(thread, index).max(call.start), waits[index].until.min(end));
        (index, to - from - inner.time_within(from, to))
    });
    let (longest, _) = times.clone().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((longest, times.map(|own| own.1).sum())).filter(|own| own.1 > 0.0)
}
