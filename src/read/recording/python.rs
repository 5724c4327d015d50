//! Whose code a part of a Python program is, going by its path.

use super::libraries::file_name;
use super::log::Module;

/// Where installed packages lie.
const PACKAGES: [&str; 3] = ["site-packages/", "dist-packages/", ".egg/"];
/// Files of mpi4py that are known anywhere. A user's own folder may bear its name too.
const OF_MPI4PY: [&str; 4] = ["MPI.", "__main__.py", "futures/", "util/"];
/// The interpreter has these built in, and gives them no path.
const FROZEN: &str = "<frozen ";
/// How the modules of the standard library begin that only start other code.
const STARTERS: [&str; 3] = ["importlib", "runpy", "zipimport"];
/// The file of the recorder's frame for the interpreter itself.
pub(crate) const INTERPRETER: &str = "<interpreter>";

/// Python calls the top level of every file `<module>`. Those of libraries would then count for the program's.
pub(super) fn distinct_name(function: String, path: &str) -> String {
    let installed = || PACKAGES.iter().find_map(|packages| Some(path.rsplit_once(packages)?.1));
    match within_standard_library(path).or_else(installed) {
        Some(file) if function == "<module>" => format!("<module {}>", file.trim_end_matches('>')),
        _ => function,
    }
}

/// No stack shows it.
pub(super) fn is_machinery(module: &Module) -> bool {
    let is_starter = |path: &str| STARTERS.iter().any(|starter| path.starts_with(starter));
    is_mpi4py(&module.path) || within_standard_library(&module.path).is_some_and(is_starter)
}

/// The paths of MPI calls leave it out, so that a call has the line of Python that made it.
pub(super) fn only_passes_calls_on(module: &Module) -> bool {
    let bridges = ["_ctypes.", "_cffi_backend.", "libffi"];
    module.path == INTERPRETER || bridges.iter().any(|bridge| file_name(module).starts_with(bridge))
}

/// The interpreter, and its standard library with the parts that are written in C.
pub(super) fn is_runtime(module: &Module) -> bool {
    let name = file_name(module).strip_prefix("lib").unwrap_or(file_name(module));
    let is_interpreter = module.function.is_none() && name.starts_with("python3");
    is_interpreter || only_passes_calls_on(module) || within_standard_library(&module.path).is_some()
}

fn is_mpi4py(path: &str) -> bool {
    path.rsplit_once("mpi4py/").is_some_and(|(folder, file)| {
        PACKAGES.iter().any(|packages| folder.ends_with(packages))
            || (folder.ends_with('/') && OF_MPI4PY.iter().any(|own| file.starts_with(own)))
    })
}

/// What follows a folder such as `lib/python3.12`, unless that is an installed package.
fn within_standard_library(path: &str) -> Option<&str> {
    path.strip_prefix(FROZEN).or_else(|| {
        let (_, rest) = path.rsplit_once("/lib/python3.").or_else(|| path.rsplit_once("/lib64/python3."))?;
        Some(rest.split_once('/')?.1)
            .filter(|file| !PACKAGES.iter().any(|packages| file.starts_with(packages)))
    })
}
