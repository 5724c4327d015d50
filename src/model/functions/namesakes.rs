//! A program may call its own function `mpi_reduce`, and a tracer may so spell Fortran's `MPI_Reduce`.
//! What a state encloses tells them apart: a binding only passes its call on, once, to the same function.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Spelling;
use crate::model::{NameId, Names, States};

/// The names that spell MPI's functions, or none if no program could have chosen any of them.
pub(crate) struct Namesakes(HashMap<NameId, Spelling>);

impl Namesakes {
    pub fn among(names: &Names, ids: impl Iterator<Item = NameId>) -> Self {
        let mut spellings = HashMap::from_iter(ids.filter_map(|id| Some((id, Spelling::of(&names[id])?))));
        // A binding also converts its handles.
        spellings.retain(|_, own| !own.key.contains("2f") && !own.key.ends_with("2c"));
        if spellings.values().all(|own| own.is_reserved) {
            spellings.clear();
        }
        Self(spellings)
    }

    /// Those that a track shows to be the program's own.
    pub fn own_in(&self, states: &States) -> BTreeSet<NameId> {
        let mut own = BTreeSet::new();
        if self.0.is_empty() {
            return own;
        }
        // The open states that may yet be bindings, and the latest call while it is open, each with its depth.
        let mut bindings: Vec<(NameId, u32)> = Vec::new();
        let mut latest: Option<(&str, u32)> = None;
        for (&name, &depth) in states.value.iter().zip(&states.depth) {
            bindings.truncate(bindings.partition_point(|&(_, outer)| outer < depth));
            latest = latest.filter(|&(_, outer)| outer < depth);
            let Some(spelling) = self.0.get(&name) else { continue };
            if latest.is_none_or(|(key, _)| key != spelling.key) {
                own.extend(bindings.drain(..).map(|(name, _)| name));
            }
            bindings.extend((!spelling.is_reserved).then_some((name, depth)));
            latest = Some((spelling.key, depth));
        }
        own
    }
}
