//! How long a path's calls take on each thread, and after each other call. The sums merge exactly.

use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::levels::time_of;
use crate::analysis::total::add_maps;
use crate::model::{ContainerId, PathId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Circumstance {
    On(ContainerId),
    After(PathId),
}

impl Circumstance {
    /// So many calls make a habit.
    fn least_calls(self) -> u64 {
        match self {
            Self::On(_) => 8,
            Self::After(_) => 4,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sum {
    calls: u64,
    levels: u64,
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        (self.calls, self.levels) = (self.calls + other.calls, self.levels + other.levels);
    }
}

/// By path, thread, and the path of the innermost call that ended before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Habits(HashMap<(PathId, ContainerId, PathId), Sum>);

impl Habits {
    #[inline]
    pub fn add(&mut self, path: PathId, thread: ContainerId, previous: PathId, level: u16) {
        *self.0.entry((path, thread, previous)).or_default() += Sum { calls: 1, levels: level.into() };
    }

    pub fn merge(self, other: Self) -> Self {
        Self(add_maps(self.0, other.0))
    }

    pub fn renamed(self, paths: &[PathId]) -> Self {
        let rename = |path: PathId| paths[path.index()];
        Self(
            self.0
                .into_iter()
                .map(|((path, thread, previous), sum)| ((rename(path), thread, rename(previous)), sum))
                .collect(),
        )
    }

    /// Geometric means, of as many calls as make a habit.
    pub fn usual_times(&self) -> impl Iterator<Item = ((PathId, Circumstance), f64)> {
        let mut sums = HashMap::<_, Sum>::default();
        for (&(path, thread, previous), &sum) in &self.0 {
            *sums.entry((path, Circumstance::On(thread))).or_default() += sum;
            *sums.entry((path, Circumstance::After(previous))).or_default() += sum;
        }
        let habits =
            sums.into_iter().filter(|((_, circumstance), sum)| sum.calls >= circumstance.least_calls());
        habits.map(|(key, sum)| (key, time_of((sum.levels / sum.calls) as u16)))
    }
}
