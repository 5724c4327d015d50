//! Finds out which MPI a command uses.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use itertools::Itertools;
use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, Object, ObjectSection, ReadCache, StringTable};

use super::shell::programs_named_by;
use crate::error::{Error, Result};

const LAUNCHERS: [&str; 9] =
    ["mpirun", "mpiexec", "orterun", "prterun", "srun", "jsrun", "aprun", "ibrun", "flux"];

/// What is known about the MPI of a command.
pub(super) enum Wanted {
    Library(PathBuf),
    /// For a script, whose launcher is all that can be seen.
    Family {
        is_open_mpi: bool,
        launcher: Option<PathBuf>,
    },
    Any,
}

impl fmt::Display for Wanted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Library(path) => write!(out, "{}", path.display()),
            Self::Family { is_open_mpi, .. } => {
                write!(out, "{}", if *is_open_mpi { "Open MPI" } else { "MPICH" })
            }
            Self::Any => write!(out, "MPI"),
        }
    }
}

impl Wanted {
    /// The library of a program that the command itself names.
    pub fn linked_by(command: &[OsString]) -> Result<Option<Self>> {
        let programs = programs_among(command);
        if let Some(library) =
            programs.iter().find_map(|program| mpi_library(program).or_else(|| library_of_mpi4py(program)))
        {
            return Ok(Some(Self::Library(library)));
        }
        if let Some(program) = programs.iter().find(|program| has_mpi_built_in(program)) {
            let cause = "it is linked statically, so its calls cannot be intercepted; link it with the shared MPI library";
            return Err(Error::input(program.display(), cause));
        }
        Ok(None)
    }

    /// From the programs and launchers that the command's scripts name, where they agree.
    pub fn guess(command: &[OsString]) -> Self {
        let named = programs_named_by(command);
        let libraries = programs_among(&named).into_iter().filter_map(|program| mpi_library(&program));
        if let Ok(library) = libraries.unique().exactly_one() {
            return Self::Library(library);
        }
        let family_of = |words: &[OsString]| {
            let launchers = words.iter().filter_map(|word| Some((launcher_is_open_mpi(word)?, word)));
            let (is_open_mpi, launcher) = launchers.unique_by(|launcher| launcher.0).exactly_one().ok()?;
            Some(Self::Family { is_open_mpi, launcher: which::which(launcher).ok() })
        };
        let from_environment = || {
            let marks =
                [("OMPI_COMM_WORLD_RANK", true), ("HYDI_CONTROL_FD", false), ("MPI_LOCALRANKID", false)];
            let (_, is_open_mpi) = marks.into_iter().find(|(name, _)| env::var_os(name).is_some())?;
            Some(Self::Family { is_open_mpi, launcher: None })
        };
        family_of(command).or_else(|| family_of(&named)).or_else(from_environment).unwrap_or(Self::Any)
    }

    pub fn library(&self) -> Option<&Path> {
        if let Self::Library(library) = self { Some(library) } else { None }
    }

    /// Whether a layer that is linked with this library will do.
    pub fn accepts(&self, library: &Path) -> bool {
        match self {
            Self::Library(wanted) => wanted == library,
            Self::Family { is_open_mpi, .. } => *is_open_mpi == defines(library, "ompi_mpi_comm_world"),
            Self::Any => true,
        }
    }
}

fn programs_among(words: &[OsString]) -> Vec<PathBuf> {
    words.iter().filter(|word| !is_launcher(word)).filter_map(|word| which::which(word).ok()).collect()
}

pub(crate) fn is_launcher(word: &OsStr) -> bool {
    Path::new(word).file_stem().is_some_and(|stem| LAUNCHERS.iter().any(|launcher| stem == *launcher))
}

/// None for a launcher that is neither Open MPI's nor MPICH's.
fn launcher_is_open_mpi(word: &OsStr) -> Option<bool> {
    let real = which::which(word).ok().filter(|_| is_launcher(word))?.canonicalize().ok()?;
    let is = |names: &[&str]| real.file_name().is_some_and(|file| names.iter().any(|name| file == *name));
    let has_ompi_info = real.with_file_name("ompi_info").exists() && is(&["mpirun"]);
    if is(&["mpiexec.hydra"]) {
        Some(false)
    } else {
        (is(&["orterun", "prterun", "prte"]) || has_ompi_info).then_some(true)
    }
}

/// The MPI library that the loader would give a program or a library.
pub(super) fn mpi_library(binary: &Path) -> Option<PathBuf> {
    let listing = Command::new("ldd").arg(binary).output().ok()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let paths = listing
        .lines()
        .filter(|line| line.trim().starts_with("libmpi"))
        .filter_map(|line| line.split_once("=> ")?.1.rsplit_once(" ("));
    paths.filter_map(|(path, _)| Path::new(path).canonicalize().ok()).find(|path| defines(path, "PMPI_Init"))
}

fn library_of_mpi4py(python: &Path) -> Option<PathBuf> {
    const FIND: &str =
        "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.__file__)";
    python.file_name()?.to_str().filter(|name| name.starts_with("python"))?;
    let module = Command::new(python).args(["-c", FIND]).output().ok()?.stdout;
    mpi_library(Path::new(str::from_utf8(&module).ok()?.trim()))
}

fn defines(path: &Path, name: &str) -> bool {
    let Ok(file) = fs::File::open(path).map(ReadCache::new) else { return false };
    let Ok(binary) = ElfFile64::<Endianness, _>::parse(&file) else { return false };
    let endian = binary.endian();
    [binary.elf_dynamic_symbol_table(), binary.elf_symbol_table()].into_iter().any(|symbols| {
        // One by one, the names would cost a system call each.
        let section = binary.section_by_index(symbols.string_section());
        let names = section.and_then(|section| section.data()).unwrap_or_default();
        let names = StringTable::new(names, 0, names.len() as u64);
        symbols.iter().any(|symbol| {
            symbol.name(endian, names) == Ok(name.as_bytes()) && symbol.is_definition(endian, names)
        })
    })
}

fn has_mpi_built_in(program: &Path) -> bool {
    defines(program, "PMPI_Init") || defines(program, "MPI_Init")
}
