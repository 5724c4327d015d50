//! Whose code a module holds, going by the name of its file.

use super::log::{Log, Module, Site};
use super::python;
use super::symbols::SourceFrame;

/// Stands for frames that could not be followed.
pub(crate) const UNKNOWN_FUNCTION: &str = "[unknown]";

/// How the names of MPI's own files begin. A program may have a `libmpi_utils.so` of its own.
const MPI: &str = "libmpi. libmpi- libmpi++ libmpich libmpicxx libmpifort libmpi_abi libmpi_cxx \
    libmpi_java libmpi_mpifh libmpi_usempi libmpi_f77 libmpi_f90 libmpi_cray libmpi_gnu libmpi_intel \
    libmpi_nvidia libmpi_aocc libmpi_ibm libmpi_mt. libmpi_ilp64 libfmpich libopen-pal";
/// It stands in for functions of the C library, and starts each thread.
const SANITIZER: &str = "libasan";
const START_UP: &str = "libc.so libc- libpthread";
/// With a hyphen in Python's wheels.
const OPEN_MP: &str = "libgomp. libgomp- libomp. libomp- libiomp5 libnvomp libcraymp libxlsmp";
const SYSTEM: &str = "libc.so libc- libpthread libm.so libm- libmvec libdl. libdl- librt. librt- ld-linux ld-2. ld64.so \
    libstdc++ libc++ libgcc_s libgfortran libquadmath libifcore libifport libimf libsvml libintlc libirc libflang \
    libFortranRuntime libasan libubsan libjemalloc libtcmalloc libmimalloc libucm";

/// How many of the outermost frames may belong to the start of a process or a thread.
pub(super) const START_UP_FRAMES: usize = 4;

pub(super) fn file_name(module: &Module) -> &str {
    module.path.rsplit('/').next().unwrap_or_default()
}

pub(super) fn function_name(frame: &SourceFrame, module: &Module) -> String {
    frame.function.clone().unwrap_or_else(|| format!("[{}]", file_name(module)))
}

fn is_among(module: &Module, prefixes: &str) -> bool {
    let name = file_name(module);
    module.function.is_none() && prefixes.split_ascii_whitespace().any(|prefix| name.starts_with(prefix))
}

pub(super) fn is_mpi(module: &Module) -> bool {
    is_among(module, MPI)
}

pub(super) fn is_open_mp(module: &Module) -> bool {
    is_among(module, OPEN_MP)
}

pub(super) fn is_system(module: &Module) -> bool {
    is_among(module, SYSTEM) || python::is_runtime(module)
}

pub(super) fn is_start_up(module: &Module) -> bool {
    is_among(module, START_UP)
}

/// Code that the kernel lends, and that has no file.
pub(super) fn is_virtual(module: &Module) -> bool {
    is_among(module, "linux-vdso linux-gate")
}

/// Whether the paths of calls leave it out.
pub(super) fn is_hidden(module: &Module) -> bool {
    is_mpi(module)
        || is_among(module, SANITIZER)
        || python::is_machinery(module)
        || python::only_passes_calls_on(module)
}

/// The frames that belong to the program: none of MPI's own, and none of the C library's start-up.
pub(super) fn own_frames<'a>(
    log: &'a Log,
    site: &'a Site,
) -> impl DoubleEndedIterator<Item = (&'a Module, u64)> {
    let frames = site.frames.iter().map(|&(module, offset)| (&log.modules[module], offset));
    let mut outermost = frames.clone().rev().take(START_UP_FRAMES);
    let start_up = outermost.rposition(|(module, _)| is_start_up(module)).map_or(0, |at| at + 1);
    frames.take(site.frames.len() - start_up).filter(|(module, _)| !is_hidden(module))
}
