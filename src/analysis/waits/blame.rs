//! Why single calls waited.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Study;
use super::causes::{Charges, Delay, Origin};
use super::namer::Namer;
use super::states::Wait;
use crate::model::{ContainerId, PathId, Run, Spans};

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

/// One wait.
struct Entry {
    enter: f64,
    until: f64,
    culprit: u32,
    delay: Delay,
    during: Range<f64>,
}

struct Thread {
    is_course: bool,
    /// In order of time.
    waits: Vec<Entry>,
}

/// All waits of a slice, which tell why any of its calls waited once the slice itself is gone.
pub(super) struct Ledger(HashMap<ContainerId, Thread>);

impl Ledger {
    pub fn of(study: &Study, charges: &Charges) -> Self {
        let of_thread = |thread: usize| {
            let entry = |(index, (wait, origin)): (usize, (&Wait, &Origin))| {
                let interval = charges.intervals[origin.interval as usize];
                Entry {
                    enter: study.enter(thread, index),
                    until: wait.until,
                    culprit: wait.culprit,
                    delay: origin.delay,
                    during: interval.since..interval.until,
                }
            };
            let waits = study.found[thread].waits.iter().zip(&charges.origins[thread]).enumerate();
            let own = &study.calls.threads[thread];
            (own.container, Thread { is_course: own.is_course(), waits: waits.map(entry).collect() })
        };
        Self((0..study.found.len()).map(of_thread).collect())
    }

    /// For the calls that waited, each with the index that it came with.
    pub fn faults(&self, judged: &Run, asked: &[(usize, CallSpan)]) -> Vec<(usize, Fault)> {
        let fault = |(number, call): &(usize, CallSpan)| {
            let Thread { is_course, waits } = self.0.get(&call.container)?;
            let later = &waits[waits.partition_point(|wait| wait.until <= call.start)..];
            let (Entry { culprit, delay, during, .. }, waited) =
                if *is_course { waits_within(judged, later, call)? } else { own_wait(later.first()?, call)? };
            Some((*number, Fault { waited, culprit: *culprit, delay: *delay, during: during.clone() }))
        };
        asked.par_iter().filter_map(fault).collect()
    }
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

/// The wait with its length, if it is that of this MPI call.
fn own_wait<'a>(wait: &'a Entry, call: &CallSpan) -> Option<(&'a Entry, f64)> {
    /// The share of a call's length by which its end, which is a sum, may be off.
    const ROUNDING: f64 = 1e-9;
    let end = call.start + call.duration + call.duration * ROUNDING;
    (wait.enter == call.start && wait.until <= end).then_some((wait, wait.until - call.start))
}

/// In a course, any state may stand still while the rank waits. Gives the longest such wait, and the time of all.
fn waits_within<'a>(judged: &Run, later: &'a [Entry], call: &CallSpan) -> Option<(&'a Entry, f64)> {
    let end = call.start + call.duration;
    let waits = later.iter().take_while(|wait| wait.enter < end);
    waits.clone().next()?;
    let (states, row) = (&judged.tables.states[call.state.0], call.state.1);
    let inner = (row + 1..states.len()).take_while(|&inner| states.depth[inner] > states.depth[row]);
    let inner = Spans::from_iter(inner.map(|inner| (states.start[inner], states.end[inner])));
    let times = waits.map(|wait| {
        let (from, to) = (wait.enter.max(call.start), wait.until.min(end));
        (wait, to - from - inner.time_within(from, to))
    });
    let (longest, _) = times.clone().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((longest, times.map(|own| own.1).sum())).filter(|own| own.1 > 0.0)
}
