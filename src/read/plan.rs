//! What a format provides if its runs can be read in pieces.

use std::any::Any;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Sink;
use super::input::Files;
use super::problems::note_unmatched;
use crate::error::Result;
use crate::model::{Operation, Problems, Renaming, Run, Tables};

/// The stored size of a piece, unless one rank or file is larger.
const LARGEST: u64 = 16 << 20;

/// How a run falls into pieces. It travels between processes with the outline: the run without its rows.
pub(super) trait Plan: Portable + Send + Sync {
    /// A plan of at least `least` pieces if the run allows, and the first outline. None if these files
    /// can only be read whole.
    fn new(files: Files, least: usize) -> Result<Option<(Self, Run)>>
    where
        Self: Sized;

    fn count(&self) -> usize;

    /// Whether a piece has all rows of some ranks, gives none to its sink, and leaves their messages unmatched.
    fn holds_whole_ranks(&self) -> bool {
        false
    }

    /// Returns the rows that `sink` did not get, and adds to the outline what it learns.
    fn read(&mut self, piece: Piece, outline: &mut Run, sink: Sink) -> Result<Tables>;

    /// Takes what came of later pieces. `later` has the type of `self`: see [`same`].
    fn merge(&mut self, _later: Box<dyn Plan>, outline: &mut Run, later_outline: Run) -> Renaming {
        merge_outlines(outline, later_outline)
    }

    /// What all pieces call a communicator to which this one has given an id in its first pass.
    fn identity_of(&self, communicator: u32) -> u64 {
        communicator.into()
    }

    /// Completes the outline once that of every piece is in it.
    fn complete(&self, _outline: &mut Run, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Takes the operations that matching has left over.
    fn note_unmatched(&self, operations: &[Operation], problems: &mut Problems) {
        note_unmatched(operations, problems);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub number: usize,
    /// What messages call the run.
    pub name: &'a str,
    /// User-defined fields are wanted.
    pub keeps_fields: bool,
}

pub(super) trait Portable: Any {
    fn encode(&self) -> Vec<u8>;
}

impl<T: Serialize + Any> Portable for T {
    fn encode(&self) -> Vec<u8> {
        rmp_serde::to_vec(self).expect("plain data")
    }
}

type Outlined = (Box<dyn Plan>, Run);

/// The ways to get a plan of one type.
pub(super) struct Planner {
    pub plan: fn(Files, usize) -> Result<Option<Outlined>>,
    pub decode: fn(&[u8]) -> Option<Box<dyn Plan>>,
}

impl Planner {
    pub fn of<P: Plan + DeserializeOwned>() -> Self {
        Self {
            plan: |files, least| Ok(P::new(files, least)?.map(|(plan, run)| (Box::new(plan) as _, run))),
            decode: |bytes| Some(Box::new(rmp_serde::from_slice::<P>(bytes).ok()?)),
        }
    }
}

/// The plan that [`Plan::merge`] gets, in its own type.
pub(super) fn same<P: Plan>(later: Box<dyn Plan>) -> P {
    *(later as Box<dyn Any>).downcast().expect("the pieces of a run have one format")
}

pub(super) fn merge_outlines(outline: &mut Run, later: Run) -> Renaming {
    outline.problems.merge(later.problems);
    outline.catalog.absorb(&later.catalog)
}

pub(super) fn size_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| found.len())
}

/// Joins neighbouring units into pieces, of which there are at least `least` if the units allow.
pub(super) fn group<'a, T: Clone + 'a>(
    units: impl Iterator<Item = &'a [T]>,
    size_of: impl Fn(&T) -> u64,
    least: usize,
) -> Vec<Vec<T>> {
    let units = Vec::from_iter(units.map(|unit| (unit, unit.iter().map(&size_of).sum::<u64>())));
    let largest = LARGEST.min(units.iter().map(|(_, size)| size).sum::<u64>() / least as u64);
    let mut groups: Vec<(Vec<T>, u64)> = Vec::new();
    for (unit, size) in units {
        match groups.last_mut().filter(|(_, filled)| filled + size <= largest) {
            Some((group, filled)) => {
                group.extend_from_slice(unit);
                *filled += size;
            }
            None => groups.push((unit.to_vec(), size)),
        }
    }
    groups.into_iter().map(|(group, _)| group).collect()
}
