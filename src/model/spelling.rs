//! The ways in which tracers write the name of one function.

use super::{COMPUTATION, Functions, NameId, Names};

/// A name without the source location that TAU appends.
pub(crate) fn bare(name: &str) -> &str {
    name.split_once(" [{").map_or(name, |(bare, _)| bare).trim_end()
}

impl Names {
    /// The same for all tracers, which write `MPI_Send`, `PMPI_Send`, `mpi_send_` or `MPI_Send() [{file}]`.
    pub fn common_spelling(&self, name: NameId, functions: &Functions) -> String {
        let text = self.text(name);
        let word = bare(&text).trim_end_matches("()");
        match word.split_once('_').filter(|_| functions.get(name).is_some_and(|own| !own.is_offloaded)) {
            Some((_, rest)) => {
                let (initial, rest) = rest.trim_end_matches('_').split_at(1);
                format!("MPI_{}{}", initial.to_ascii_uppercase(), rest.to_ascii_lowercase())
            }
            None if word == "computing" => COMPUTATION.into(),
            None => word.into(),
        }
    }
}
