//! Tells whether a launcher started `record` once for each rank.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};

use super::library::is_launcher;

/// From here on, Slurm numbers the steps that are no tasks of srun's, such as the shell of salloc.
const FIRST_SPECIAL_STEP: u32 = 0xFFFF_FFF0;

fn number(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.parse().ok()
}

/// Such a shell has the variables of a rank, but whole jobs are started from it.
fn is_in_slurm_shell() -> bool {
    let has_terminal = env::var_os("SLURM_PTY_PORT").is_some() && io::stdin().is_terminal();
    number("SLURM_STEP_ID").is_some_and(|step| {
        step >= FIRST_SPECIAL_STEP || number("SLURM_STEP_NUM_TASKS") == Some(1) || has_terminal
    })
}

/// Our rank, if we are one of several that each record their own.
pub(crate) fn own_rank(command: &[OsString]) -> Option<u32> {
    if command.iter().any(|word| is_launcher(word)) {
        return None;
    }
    let of_mpi_launcher = number("OMPI_COMM_WORLD_RANK")
        .or_else(|| number("MPI_LOCALRANKID").and(number("PMI_RANK")))
        .or_else(|| number("PALS_RANKID"));
    // A batch script has SLURM_PROCID too, but no SLURM_STEP_ID.
    let of_slurm = || number("SLURM_STEP_ID").and(number("SLURM_PROCID"));
    let of_other = number("PMIX_RANK").or_else(|| number("PMI_RANK")).or_else(of_slurm);
    of_mpi_launcher.or(of_other.filter(|_| !is_in_slurm_shell()))
}
