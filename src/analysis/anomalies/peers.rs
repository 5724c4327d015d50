//! The calls that an anomaly was measured against. A histogram of any others would not have its usual time.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

use super::levels::{Cell, Levels, level_of};
use super::{Detection, Detector};
use crate::analysis::total::add_maps;
use crate::model::{Anomaly, NameId, PathId, States, TimeBin};

/// Which calls gave an anomaly its usual time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Peers {
    /// Those of its path.
    Path,
    /// Those of its path that were near in time, on its thread, or after the same call.
    PartOfPath,
    /// Those of its function, since its path has too few.
    Function,
    /// Each thread's first call of its function.
    FirstCalls,
    /// Those of its function, as far as Chimbuko's model had seen them.
    #[default]
    Model,
    /// The same, by their inclusive times.
    InclusiveModel,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Path(PathId),
    /// Without each thread's first call of the function.
    LaterOfPath(PathId),
    Function(NameId),
    FirstCalls(NameId),
}

/// The times of all calls of some anomalies' functions.
pub(super) struct PeerTimes<'a> {
    detection: &'a Detection,
    groups: HashMap<Group, Levels>,
    /// By track and row.
    first_calls: HashSet<(usize, usize)>,
}

/// What some tracks contribute.
#[derive(Default)]
struct Counted {
    /// By path, whether it is a first call, and level.
    cells: HashMap<(PathId, bool, u16), Cell>,
    first_calls: Vec<(usize, usize)>,
}

impl Counted {
    fn merge(mut self, other: Self) -> Self {
        self.first_calls.extend(other.first_calls);
        Self { cells: add_maps(self.cells, other.cells), first_calls: self.first_calls }
    }
}

impl<'a> PeerTimes<'a> {
    pub fn new(detection: &'a Detection, tracks: &[States], anomalies: &[&Anomaly]) -> Self {
        let tree = &detection.table.tree;
        let functions = HashSet::from_iter(anomalies.iter().map(|anomaly| tree[anomaly.path].name));
        let mut is_wanted = vec![false; tree.len()];
        tree.paths().for_each(|path| is_wanted[path.index()] = functions.contains(&tree[path].name));

        let count = |mut counted: Counted, (track, states): (usize, &States)| {
            let mut called = HashSet::default();
            tree.calls(states, |call| {
                if !is_wanted[call.path.index()] {
                    return;
                }
                let inclusive = states.end[call.row] - states.start[call.row];
                let time = if detection.judges_inclusive { inclusive } else { call.exclusive };
                let is_first = called.insert(states.value[call.row]);
                *counted.cells.entry((call.path, is_first, level_of(time))).or_default() += Cell::of(time);
                counted.first_calls.extend(is_first.then_some((track, call.row)));
            });
            counted
        };
        let of_tracks = tracks.par_iter().enumerate().fold(Counted::default, count);
        let counted = of_tracks.reduce(Counted::default, Counted::merge);

        let mut groups = HashMap::<Group, Levels>::default();
        for ((path, is_first, level), cell) in counted.cells {
            let function = tree[path].name;
            let by_turn = if is_first { Group::FirstCalls(function) } else { Group::LaterOfPath(path) };
            for group in [Group::Path(path), Group::Function(function), by_turn] {
                groups.entry(group).or_default().add(level, cell);
            }
        }
        Self { detection, groups, first_calls: HashSet::from_iter(counted.first_calls) }
    }

    /// An anomaly's peers, and a histogram that has them and itself.
    pub fn of(&self, anomaly: &Anomaly) -> (Peers, Vec<TimeBin>) {
        let (peers, function) = (self.peers(anomaly), self.detection.table.tree[anomaly.path].name);
        let group = match peers {
            Peers::Path | Peers::PartOfPath => Group::Path(anomaly.path),
            Peers::Function | Peers::Model | Peers::InclusiveModel => Group::Function(function),
            Peers::FirstCalls => Group::FirstCalls(function),
        };
        (peers, self.groups.get(&group).map(Levels::bins).unwrap_or_default())
    }

    /// An anomaly is too small to note which rule of the robust detector held, but its usual time tells.
    fn peers(&self, anomaly: &Anomaly) -> Peers {
        if self.detection.detector != Some(Detector::Robust) {
            return if self.detection.judges_inclusive { Peers::InclusiveModel } else { Peers::Model };
        }
        let has_usual = |levels: &Levels| levels.median() as f32 == anomaly.usual;
        let first_calls = self.groups.get(&Group::FirstCalls(self.detection.table.tree[anomaly.path].name));
        if self.first_calls.contains(&anomaly.state()) && first_calls.is_some_and(has_usual) {
            return Peers::FirstCalls;
        }
        match self.groups.get(&Group::LaterOfPath(anomaly.path)).filter(|later| later.count > 1) {
            Some(later) if has_usual(later) => Peers::Path,
            Some(_) => Peers::PartOfPath,
            None => Peers::Function,
        }
    }
}
