//! The ways in which tracers write the name of one function.

use super::COMPUTATION;

/// A name without the source location that TAU appends.
pub(crate) fn bare(name: &str) -> &str {
    name.split_once(" [{").map_or(name, |(bare, _)| bare).trim_end()
}

/// Tracers spell one function as `MPI_Send`, `PMPI_Send` or `MPI_Send() [{file}]`.
pub(crate) fn common_name(name: &str) -> &str {
    let name = bare(name).trim_end_matches("()");
    if name == "computing" {
        COMPUTATION
    } else {
        name.strip_prefix('P').filter(|rest| rest.starts_with("MPI_")).unwrap_or(name)
    }
}
