//! The boxes of the differential flame graph.

use foldhash::HashMap;

use super::{Bar, PathChange};
use crate::model::{CallTree, Names, PathId};

/// More would make the page slow, and each is then under a hundredth of a percent of the time.
const MOST_BOXES: usize = 20_000;
/// Callees changed if those that surely did explain this share of the change of all.
const EXPLAINED: f64 = 0.5;

#[derive(Clone, Debug)]
pub(crate) struct Flames {
    /// The widest first.
    pub boxes: Vec<Flame>,
    /// How many there would be without [`MOST_BOXES`].
    pub count: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Flame {
    /// Its index.
    pub caller: Option<usize>,
    pub name: String,
    pub inclusive: [f64; 2],
    pub exclusive: [f64; 2],
    /// That of [`PathChange`].
    pub verdict: &'static str,
    /// Whether all that it calls, taken together, really takes another time.
    pub have_callees_changed: bool,
    pub is_mpi: bool,
}

/// Sums over all the paths below one.
#[derive(Clone, Copy, Default)]
struct Callees {
    times: [f64; 2],
    /// That of the difference of the times.
    variance: f64,
    /// The part of the difference that lies in paths which surely changed.
    sure_change: f64,
}

impl Callees {
    fn add(&mut self, path: &PathChange, below: Self) {
        for side in 0..2 {
            self.times[side] += path.times[side] + below.times[side];
        }
        self.variance += path.scatter.powi(2) + below.variance;
        self.sure_change += below.sure_change;
        if path.verdict != "same" {
            self.sure_change += path.times[1] - path.times[0];
        }
    }

    fn have_changed(&self, bar: Bar) -> bool {
        let change = self.times[1] - self.times[0];
        let is_explained = change.abs() > bar.notable && self.sure_change / change >= EXPLAINED;
        is_explained || bar.is_cleared(self.times, self.variance.sqrt())
    }
}

/// `paths` has every path of the tree, in its order. Each is told its box.
pub(super) fn flames(tree: &CallTree, names: &Names, paths: &mut [PathChange], bar: Bar) -> Flames {
    let mut callees = vec![Callees::default(); tree.len()];
    for path in (1..tree.len() as u32).rev().map(PathId) {
        let below = callees[path.index()];
        callees[tree[path].caller.index()].add(&paths[path.index() - 1], below);
    }
    let inclusive = |path: PathId| {
        [0, 1].map(|side| paths[path.index() - 1].times[side] + callees[path.index()].times[side])
    };
    let width = |&path: &PathId| inclusive(path).iter().sum::<f64>();
    let mut widest = Vec::from_iter(tree.paths());
    widest.sort_by(|a, b| width(b).total_cmp(&width(a)));
    widest.truncate(MOST_BOXES);
    let index: HashMap<PathId, usize> = widest.iter().copied().zip(0..).collect();
    let describe = |&path: &PathId| {
        let own = &paths[path.index() - 1];
        Flame {
            caller: index.get(&tree[path].caller).copied(),
            name: names.text(tree[path].name).into(),
            inclusive: inclusive(path),
            exclusive: own.times,
            verdict: own.verdict,
            have_callees_changed: callees[path.index()].have_changed(bar),
            is_mpi: own.is_mpi,
        }
    };
    let boxes = widest.iter().map(describe).collect();
    for (flame, path) in widest.iter().enumerate() {
        paths[path.index() - 1].flame = Some(flame);
    }
    Flames { boxes, count: paths.len() }
}
