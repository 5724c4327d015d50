//! Call paths, interned as one tree.

use std::iter::successors;
use std::ops::Index;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{NameId, Names, States};

/// The name of the states between MPI calls, where the input has no others.
pub(crate) const COMPUTATION: &str = "computation";

/// A place in the source. Without debug information, `file` is a module and an offset, and `line` is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Location {
    pub file: NameId,
    pub line: u32,
}

impl Location {
    pub fn is_known(self) -> bool {
        self != Self::default()
    }

    /// For another table of names.
    pub(super) fn renamed(self, rename: impl Fn(NameId) -> NameId) -> Self {
        if self.is_known() { Self { file: rename(self.file), ..self } } else { self }
    }

    /// Such as `solver.c:88`.
    pub fn brief(self, names: &Names) -> Option<String> {
        let path = self.is_known().then(|| names.text(self.file))?;
        let file = path.rsplit('/').next().unwrap_or_default();
        Some(if self.line == 0 { file.into() } else { format!("{file}:{}", self.line) })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PathId(pub u32);

impl PathId {
    /// The empty path.
    pub const ROOT: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The last call of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub caller: PathId,
    pub name: NameId,
    /// Where it was called from; for computation, the call that follows.
    pub location: Location,
}

/// A caller's id is always below those of its callees.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallTree(IndexSet<Frame, RandomState>);

impl Default for CallTree {
    fn default() -> Self {
        Self(IndexSet::from_iter([Frame {
            caller: PathId(u32::MAX),
            name: NameId::default(),
            location: Location::default(),
        }]))
    }
}

/// A state, as a walk leaves it.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub row: usize,
    pub path: PathId,
    pub exclusive: f64,
}

impl CallTree {
    /// The paths of all states. Their ids depend on the order of the tracks alone.
    pub fn of(tracks: &[States]) -> Self {
        let of_track = |states: &States| {
            let mut tree = Self::default();
            walk(states, |frame| tree.intern(frame), |_| {});
            tree
        };
        tracks.par_iter().map(of_track).reduce(Self::default, |mut tree, other| {
            tree.absorb(&other, |name| name);
            tree
        })
    }

    /// With the paths of further tracks.
    pub fn with(mut self, tracks: &[States]) -> Self {
        self.absorb(&Self::of(tracks), |name| name);
        self
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn intern(&mut self, frame: Frame) -> PathId {
        PathId(self.0.insert_full(frame).0 as u32)
    }

    /// Adds the paths of another tree, and returns the id here of each.
    pub fn absorb(&mut self, other: &Self, rename: impl Fn(NameId) -> NameId) -> Vec<PathId> {
        let mut ids = vec![PathId::ROOT];
        for &Frame { caller, name, location } in other.0.iter().skip(1) {
            let location = location.renamed(&rename);
            ids.push(self.intern(Frame { caller: ids[caller.index()], name: rename(name), location }));
        }
        ids
    }

    /// Every path but the empty one, each after its caller.
    pub fn paths(&self) -> impl Iterator<Item = PathId> + use<> {
        (1..self.len() as u32).map(PathId)
    }

    /// The path itself, then its callers up to the outermost.
    pub fn lineage(&self, path: PathId) -> impl Iterator<Item = PathId> {
        let real = |path: PathId| (path != PathId::ROOT).then_some(path);
        successors(real(path), move |&path| real(self[path].caller))
    }

    /// Visits the states of a track of this tree in the order in which they end, but no open ones.
    #[inline]
    pub fn calls(&self, states: &States, visit: impl FnMut(Call)) {
        let find = |frame| PathId(self.0.get_index_of(&frame).expect("the tree has every path") as u32);
        walk(states, find, visit);
    }
}

impl Index<PathId> for CallTree {
    type Output = Frame;

    #[inline]
    fn index(&self, path: PathId) -> &Frame {
        &self.0[path.index()]
    }
}

/// A state that a walk has entered and not left.
struct Open {
    row: usize,
    path: PathId,
    /// The time of its children so far.
    nested: f64,
}

#[inline]
fn walk(states: &States, mut path_of: impl FnMut(Frame) -> PathId, mut visit: impl FnMut(Call)) {
    // A loop makes the same few calls again and again, and this spares hashing them.
    const RECENT: usize = 256;
    let mut recent = [None::<(Frame, PathId)>; RECENT];
    let mut path_of = |frame: Frame| {
        let slot = frame
            .caller
            .0
            .wrapping_mul(31)
            .wrapping_add(frame.name.0)
            .wrapping_add(frame.location.line.wrapping_mul(7));
        match &mut recent[slot as usize % RECENT] {
            Some((known, path)) if *known == frame => *path,
            other => other.insert((frame, path_of(frame))).1,
        }
    };
    let mut open: Vec<Open> = Vec::new();
    for row in 0..=states.len() {
        let depth = states.depth.get(row).map_or(states.seam.open.len(), |&depth| depth as usize);
        while open.len() > depth {
            let Open { row, path, nested } = open.pop().expect("the stack is deeper than that");
            let duration = states.end[row] - states.start[row];
            open.last_mut().into_iter().for_each(|caller| caller.nested += duration);
            // Rounding must not leave a caller with less than nothing.
            visit(Call { row, path, exclusive: (duration - nested).max(0.0) });
        }
        if row == states.len() {
            break;
        }
        let caller = open.last().map_or(PathId::ROOT, |caller| caller.path);
        let path = path_of(Frame { caller, name: states.function(row), location: states.location_of(row) });
        open.push(Open { row, path, nested: states.seam.nested_before(row) });
    }
}
