//! Finds the MPI call that a thread makes once in each step.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;

use super::LEAST_STEPS;
use crate::analysis::frames::own_paths_of_rows;
use crate::model::{PathId, Quirk};
use crate::settle::Thread;

/// One MPI call, with the number of functions that have stayed on the stack since the call before.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub path: PathId,
    kept: u32,
}

/// The calls of a path that come from at least this far out. That leaves out the repeats of an inner loop.
pub(super) type Marker = (PathId, u32);

pub(super) fn visits(thread: &Thread) -> Vec<Visit> {
    let states = thread.states;
    let paths = own_paths_of_rows(states);
    let visit = |(previous, row): (usize, usize)| {
        let kept = states.depth[(previous + 1).min(row)..=row].iter().copied().min().unwrap_or(0);
        let is_repeat = paths[previous] == paths[row] && previous != row && kept == states.depth[row];
        Visit { path: paths[row], kept: kept + u32::from(is_repeat) }
    };
    let rows = thread.rows.iter().map(|&row| row as usize);
    rows.clone().take(1).chain(rows).tuple_windows().map(visit).collect()
}

/// Some calls, with their time and that of the computation before each.
#[derive(Clone, Copy)]
struct Calls {
    count: usize,
    time: f64,
    first: usize,
}

/// The markers that come equally often.
struct Group {
    time: f64,
    /// The one that comes first, and its first call.
    marker: Marker,
    first: usize,
}

/// The calls that have this marker.
pub(super) fn marks(visits: &[Visit], (path, kept): Marker) -> Vec<usize> {
    visits.iter().positions(|visit| visit.path == path && visit.kept <= kept).collect()
}

/// Most of the time lies before or in calls that each come once in a step, and so equally often. One of those comes
/// first. Stalls may give that time to occasional calls, so the runner-up follows. `expected` is the number of steps,
/// if another thread has shown it.
pub(super) fn markers(
    thread: &Thread,
    visits: &[Visit],
    calls: Range<usize>,
    expected: Option<usize>,
) -> Vec<Marker> {
    const TRIED: usize = 2;
    let mut seen = BTreeMap::<Marker, Calls>::new();
    // How often a poll is recorded is chance.
    for call in calls.filter(|&call| thread.function(call).quirk != Quirk::Polls) {
        let Visit { path, kept } = visits[call];
        let since = call.checked_sub(1).map_or(thread.enter(call), |before| thread.leave(before));
        let own = seen.entry((path, kept)).or_insert(Calls { count: 0, time: 0.0, first: call });
        own.count += 1;
        own.time += thread.leave(call) - since;
    }
    // A marker also has the calls of its path that come from further out, and those are seen first.
    let (mut by_count, mut by_path) = (BTreeMap::<usize, Group>::new(), HashMap::default());
    for (marker @ (path, _), own) in seen {
        let (count, first) = by_path.entry(path).or_insert((0, own.first));
        *count += own.count;
        *first = own.first.min(*first);
        let group = by_count.entry(*count).or_insert(Group { time: 0.0, marker, first: *first });
        group.time += own.time;
        if *first < group.first {
            (group.marker, group.first) = (marker, *first);
        }
    }
    let frequent = by_count.range(LEAST_STEPS..).map(|(_, group)| group);
    let longest = frequent.rev().sorted_by(|a, b| b.time.total_cmp(&a.time)).take(TRIED);
    let as_expected = expected.and_then(|count| by_count.get(&count));
    as_expected.into_iter().chain(longest).map(|group| group.marker).unique().collect()
}
