//! Call paths in results. They share one tree, since spelled out they could be quadratic in size.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::words::shorten;
use crate::model::{COMPUTATION, CallTree, Frame, Names, PathId, States, bare};

/// Paths are told apart by so many callers. Recursion would otherwise take quadratic time.
pub(crate) const FURTHEST_CALLER: usize = 12;

/// A call tree with the text of its names.
pub(crate) struct NamedTree {
    tree: CallTree,
    names: Names,
}

impl NamedTree {
    pub fn new(tree: &CallTree, names: &Names) -> Arc<Self> {
        Arc::new(Self { tree: tree.clone(), names: names.clone() })
    }

    /// With the paths of further tracks. The others keep their ids.
    pub fn with(self: &Arc<Self>, tracks: &[States]) -> Arc<Self> {
        if tracks.is_empty() { self.clone() } else { Self::new(&self.tree.clone().with(tracks), &self.names) }
    }

    pub fn tree(&self) -> &CallTree {
        &self.tree
    }

    pub fn frames(self: &Arc<Self>, path: PathId) -> Frames {
        Frames { named: self.clone(), path }
    }
}

/// The functions on a call path.
#[derive(Clone)]
pub struct Frames {
    named: Arc<NamedTree>,
    path: PathId,
}

impl Frames {
    /// Their names, from the outermost to the innermost.
    pub fn to_vec(&self) -> Vec<String> {
        names_along(&self.named.tree, &self.named.names, self.path)
    }

    /// Where the innermost function was called, such as `solver.c:88`, if that is known.
    pub fn location(&self) -> Option<String> {
        self.named.tree[self.path].location.brief(&self.named.names)
    }

    /// Its own path, then those of its callers.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = PathId> {
        self.named.tree.lineage(self.path)
    }

    /// The short name of the last function of one of those.
    pub(crate) fn name_of(&self, path: PathId) -> String {
        shorten(bare(&self.named.names.text(self.named.tree[path].name))).into()
    }

    /// As [`Self::to_vec`], each with the place of its call.
    pub(crate) fn located(&self) -> Vec<String> {
        let NamedTree { tree, names } = &*self.named;
        let mut frames = Vec::from_iter(tree.lineage(self.path).map(|path| located(&tree[path], names)));
        frames.reverse();
        frames
    }

    /// The last few names, for a sentence or a table.
    pub(crate) fn brief(&self, most: usize) -> String {
        let NamedTree { tree, names } = &*self.named;
        let name = |path| {
            if path == self.path { located(&tree[path], names) } else { names.text(tree[path].name).into() }
        };
        let name = |path| shorten(bare(&name(path))).into_owned();
        let mut frames = Vec::from_iter(tree.lineage(self.path).take(most + 1).map(name));
        frames.iter_mut().skip(most).for_each(|outer| *outer = "…".into());
        frames.reverse();
        frames.join(" > ")
    }
}

/// For each state of a track that the tree has.
pub(crate) fn paths_of_rows(tree: &CallTree, states: &States) -> Vec<PathId> {
    let mut paths = vec![PathId::ROOT; states.len()];
    tree.calls(states, |call| paths[call.row] = call.path);
    paths
}

/// The same, with ids that only tell the paths of this track apart.
pub(crate) fn own_paths_of_rows(states: &States) -> Vec<PathId> {
    paths_of_rows(&CallTree::of(std::slice::from_ref(states)), states)
}

/// From the outermost to the innermost.
pub(crate) fn names_along(tree: &CallTree, names: &Names, path: PathId) -> Vec<String> {
    let mut frames = Vec::from_iter(tree.lineage(path).map(|path| names.text(tree[path].name).into_owned()));
    frames.reverse();
    frames
}

/// Such as `MPI_Wait at halo.c:40`, or `computation before halo.c:40`.
pub(crate) fn located(frame: &Frame, names: &Names) -> String {
    let name = names.text(frame.name);
    let word = if name == COMPUTATION { "before" } else { "at" };
    frame.location.brief(names).map_or(name.to_string(), |place| format!("{name} {word} {place}"))
}

impl fmt::Debug for Frames {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.to_vec().fmt(out)
    }
}

impl Serialize for Frames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_vec().serialize(serializer)
    }
}

/// A stretch of a call path that is repeated.
#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Fold<T> {
    pub frames: Vec<T>,
    pub repeats: usize,
}

/// Folds recursion, also through several functions.
pub(crate) fn fold<T: PartialEq + Clone>(mut frames: &[T]) -> Vec<Fold<T>> {
    const LONGEST_CYCLE: usize = 8;
    let mut folds = Vec::new();
    while !frames.is_empty() {
        let repeats =
            |length| frames.chunks_exact(length).take_while(|cycle| **cycle == frames[..length]).count();
        let cycles =
            (1..=LONGEST_CYCLE).map(|length| (length, repeats(length))).filter(|&(_, repeats)| repeats > 1);
        let (length, repeats) =
            cycles.rev().max_by_key(|(length, repeats)| length * repeats).unwrap_or((1, 1));
        folds.push(Fold { frames: frames[..length].to_vec(), repeats });
        frames = &frames[length * repeats..];
    }
    folds
}

#[cfg(test)]
mod tests {
    #[test]
    fn recursion_is_folded_to_its_shortest_cycle() {
        let folds = super::fold(b"maaaabcbcbcbx");
        let written =
            folds.iter().map(|fold| format!("{}{}", String::from_utf8_lossy(&fold.frames), fold.repeats));
        assert_eq!(written.collect::<String>(), "m1a4bc3b1x1");
    }
}
