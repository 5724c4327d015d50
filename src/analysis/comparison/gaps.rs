//! Gives computation the same place in two runs. It lies under the functions that samples show to stay on the stack,
//! so its depth may differ between two runs of one program, and from that in a run without samples.

use foldhash::HashMap;

use super::Calls;
use crate::model::{CallTree, PathId};

/// The paths of the MPI calls before and after some computation.
type Neighbours = [PathId; 2];

/// The computation of one run, by its neighbours and its own path.
pub(super) type Gaps = HashMap<(Neighbours, PathId), Calls>;

/// Takes the computation and the MPI calls of one track, in order.
#[derive(Default)]
pub(super) struct GapFinder {
    gaps: Gaps,
    last_call: PathId,
    open: Vec<(PathId, f64)>,
}

impl GapFinder {
    pub fn computation(&mut self, path: PathId, time: f64) {
        self.open.push((path, time));
    }

    pub fn call(&mut self, call: PathId) {
        let neighbours = [std::mem::replace(&mut self.last_call, call), call];
        for (path, time) in self.open.drain(..) {
            self.gaps.entry((neighbours, path)).or_default().add(Calls::of(time));
        }
    }

    pub fn finish(mut self) -> Gaps {
        self.call(PathId::ROOT);
        self.gaps
    }
}

/// Adds each run's gaps to its paths, at the outermost place that either run has for them, which is true of both.
pub(super) fn place(tree: &CallTree, gaps: [Gaps; 2], measured: &mut [HashMap<PathId, Calls>; 2]) {
    let mut outermost = HashMap::<Neighbours, (usize, PathId)>::default();
    for &(neighbours, path) in gaps.iter().flat_map(Gaps::keys) {
        let own = (tree.lineage(path).count(), path);
        outermost.entry(neighbours).and_modify(|known| *known = own.min(*known)).or_insert(own);
    }
    for (gaps, paths) in gaps.into_iter().zip(measured) {
        // A sum of floats depends on its order.
        let mut gaps = Vec::from_iter(gaps);
        gaps.sort_unstable_by_key(|&(key, _)| key);
        let mut moved = Vec::new();
        for ((neighbours, path), moments) in gaps {
            let target = outermost[&neighbours].1;
            paths.entry(target).or_default().add(moments);
            moved.push((path, target));
        }
        // The anomalies of a path that is left without calls go along.
        for (path, target) in moved {
            if paths.get(&path).is_some_and(|left| left.times.count == 0) {
                let left = paths.remove(&path).unwrap_or_default();
                paths.entry(target).or_default().add(left);
            }
        }
    }
}
