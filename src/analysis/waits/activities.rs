//! What a thread was doing at each moment: the innermost call, or the gap before the next.

use serde::{Deserialize, Serialize};

use super::states::Wait;
use crate::analysis::frames::paths_of_rows;
use crate::model::{CallTree, Functions, PathId, Span};
use crate::settle::{Thread, partition_near};

/// A call path, or the time outside all states before it. The gap before the root is that at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Activity(pub u32);

impl Activity {
    fn new(path: PathId, is_gap: bool) -> Self {
        Self(2 * path.0 + u32::from(is_gap))
    }

    pub fn path(self) -> PathId {
        PathId(self.0 / 2)
    }

    pub fn is_gap(self) -> bool {
        self.0 % 2 == 1
    }

    pub fn is_mpi(self, tree: &CallTree, functions: &Functions) -> bool {
        !self.is_gap() && functions.get(tree[self.path()].name).is_some()
    }
}

pub(super) struct Activities {
    /// One more than there are activities: the last is the thread's end.
    pub edges: Vec<f64>,
    activities: Vec<Activity>,
}

impl Activities {
    /// Nothing after `limit` counts.
    pub fn new(
        thread: &Thread,
        waits: &[Wait],
        tree: &CallTree,
        (start, end): (f64, f64),
        limit: f64,
    ) -> Self {
        let (states, mut all) = (thread.states, Self { edges: vec![start], activities: Vec::new() });
        all.edges.reserve(states.len());
        all.activities.reserve(states.len());
        let mut paths = paths_of_rows(tree, states);
        // A wait lies in one activity, whatever a tracer shows within its call meanwhile.
        for wait in waits {
            let call = thread.rows[wait.call as usize] as usize;
            let inner = (call + 1..states.len()).take_while(|&row| states.start[row] < wait.until);
            inner.for_each(|row| paths[row] = paths[call]);
        }
        let mut until = |time: f64, activity| {
            let time = time.min(limit);
            if all.edges.last().is_some_and(|&last| time > last) {
                all.edges.push(time);
                all.activities.push(activity);
            }
        };
        let mut open: Vec<usize> = Vec::new();
        for row in 0..=states.len() {
            open.drain(states.depth.get(row).map_or(0, |&depth| depth as usize)..)
                .rev()
                .for_each(|row| until(states.end[row], Activity::new(paths[row], false)));
            let gap = Activity::new(paths.get(row).copied().unwrap_or_default(), true);
            until(
                states.start.get(row).copied().unwrap_or(end),
                open.last().map_or(gap, |&caller| Activity::new(paths[caller], false)),
            );
            open.push(row);
        }
        all
    }

    /// The index of the activity that ends at a time or goes on past it.
    pub fn before(&self, time: f64) -> usize {
        self.before_near(time, &mut 0)
    }

    /// The same, for a sweep through time: the search starts at `place`, and leaves its result there.
    #[inline]
    pub fn before_near(&self, time: f64, place: &mut usize) -> usize {
        *place = partition_near(&self.edges, *place, |&edge| edge < time);
        place.saturating_sub(1).min(self.activities.len().saturating_sub(1))
    }

    /// What a thread did before its first record, as far as a time goes back.
    pub fn before_start(&self, from: f64) -> Option<(Activity, f64)> {
        (from < self.edges[0]).then(|| (Activity::new(self.get(0).path(), true), self.edges[0] - from))
    }

    pub fn get(&self, index: usize) -> Activity {
        self.activities.get(index).copied().unwrap_or_default()
    }

    pub fn span(&self, index: usize) -> Span {
        (self.edges[index], self.edges[index + 1])
    }

    /// The indices of the activities within a window, backwards from `last`, and their times in it.
    #[inline]
    pub fn within(&self, from: f64, to: f64, last: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let indices =
            (0..self.activities.len().min(last + 1)).rev().take_while(move |&at| self.edges[at + 1] > from);
        indices.map(move |at| (at, (self.edges[at + 1].min(to) - self.edges[at].max(from)).max(0.0)))
    }
}
