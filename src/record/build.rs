//! Builds the layer once for each MPI library, and keeps it in a cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use xxhash_rust::xxh3::xxh3_64;

use super::library::{Wanted, is_launcher, mpi_library};
use super::wrappers;
use crate::error::{Error, Result};
use crate::folders::entries;

fn cache() -> Result<PathBuf> {
    let base =
        || env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = env::var_os("RANKLENS_CACHE").map(PathBuf::from).or_else(|| Some(base()?.join("ranklens")));
    let folder = std::path::absolute(
        folder.ok_or_else(|| Error::Usage("there is no home folder; set RANKLENS_CACHE".into()))?,
    )?;
    if folder.to_string_lossy().contains([' ', ':']) {
        return Err(Error::Usage(format!(
            "LD_PRELOAD cannot take the path {}; set RANKLENS_CACHE to one without spaces or colons",
            folder.display()
        )));
    }
    Ok(folder)
}

/// The path of a layer for the MPI of a command.
pub(crate) fn layer_for(command: &[OsString], mpicc: Option<&Path>) -> Result<PathBuf> {
    let wanted = match Wanted::of(command)? {
        // The user knows better than a guess from the launcher.
        Wanted::Family { .. } if mpicc.is_some() => Wanted::Any,
        wanted => wanted,
    };
    let (cache, source, flags) =
        (cache()?, wrappers::source(), env::var("RANKLENS_CFLAGS").unwrap_or_default());
    let prefix =
        format!("layer-{}-{:016x}", env::consts::ARCH, xxh3_64(format!("{source}{flags}").as_bytes()));
    let fits = |layer: &Path| mpi_library(layer).is_some_and(|library| wanted.accepts(&library));
    let compilers = mpicc.map_or_else(|| compilers(command, &wanted), |mpicc| vec![mpicc.into()]);
    let cached = || {
        let mut layers = entries(&cache).filter(|path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        });
        // Where the library is unknown, only the compiler can choose it.
        let is_sure = matches!(wanted, Wanted::Library(_)) || compilers.is_empty();
        let eligible = if matches!(wanted, Wanted::Any) { 1 } else { compilers.len() };
        let is_chosen = |layer: &PathBuf| {
            compilers.iter().take(eligible).any(|compiler| *layer == name_of(&cache, &prefix, compiler))
        };
        layers.find(|layer| (is_sure || is_chosen(layer)) && fits(layer))
    };
    if let Some(layer) = cached() {
        return Ok(layer);
    }
    let fail = |error: io::Error| {
        Error::input(
            cache.display(),
            format_args!("{error}; set RANKLENS_CACHE to a folder that can be written"),
        )
    };
    fs::create_dir_all(&cache).map_err(fail)?;
    // The lock only spares work: the layer gets its name by a rename, so it is never seen half made.
    let lock = File::create(cache.join("lock")).map_err(fail)?;
    lock.lock().ok();
    if let Some(layer) = cached() {
        return Ok(layer);
    }
    let (scratch, mut failures) = (tempfile::tempdir_in(&cache).map_err(fail)?, Vec::new());
    for compiler in &compilers {
        let probe = compile(
            compiler,
            "#include <mpi.h>\nint start(void) { return MPI_Init(0, 0); }\n",
            "",
            scratch.path(),
        );
        let built = probe.and_then(|probe| match mpi_library(&probe) {
            Some(library) if wanted.accepts(&library) => compile(compiler, &source, &flags, scratch.path()),
            Some(library) => Err(format!("it is for {}", library.display())),
            None => Err("it links no shared MPI library".into()),
        });
        match built {
            Ok(built) => {
                let layer = name_of(&cache, &prefix, compiler);
                return fs::rename(built, &layer).map(|()| layer).map_err(fail);
            }
            Err(cause) => failures.push(format!("{}: {cause}", compiler.display())),
        }
    }
    let tried = if failures.is_empty() { "there is no mpicc on PATH".into() } else { failures.join("; ") };
    Err(Error::Input(format!(
        "cannot build the recorder for {wanted}: {tried}. Name the matching compiler with --mpicc, or run `ranklens record --build-only` where there is one"
    )))
}

/// A compiler's own name can be a link that comes to point elsewhere, so its target counts too.
fn name_of(cache: &Path, prefix: &str, compiler: &Path) -> PathBuf {
    let path = which::which(compiler).unwrap_or(compiler.into());
    cache.join(format!(
        "{prefix}-{:016x}.so",
        xxh3_64(format!("{path:?}{:?}", path.canonicalize().ok()).as_bytes())
    ))
}

/// The compilers that may fit, the likeliest first.
fn compilers(command: &[OsString], wanted: &Wanted) -> Vec<PathBuf> {
    let beside_library = if let Wanted::Library(library) = wanted {
        library.ancestors().nth(2).map(|prefix| prefix.join("bin/mpicc"))
    } else {
        None
    };
    let launcher = command.first().filter(|word| is_launcher(word)).and_then(|word| which::which(word).ok());
    let on_path = ["mpicc", "mpicc.openmpi", "mpicc.mpich", "mpiicx", "mpiicc"].map(PathBuf::from);
    let candidates = beside_library
        .into_iter()
        .chain(launcher.map(|launcher| launcher.with_file_name("mpicc")))
        .chain(on_path);
    Vec::from_iter(indexmap::IndexSet::<PathBuf>::from_iter(
        candidates.filter_map(|name| which::which(name).ok()),
    ))
}

fn compile(compiler: &Path, source: &str, flags: &str, scratch: &Path) -> Result<PathBuf, String> {
    let (input, output) = (scratch.join("layer.c"), scratch.join("layer.so"));
    fs::write(&input, source).map_err(|error| error.to_string())?;
    let mut command = Command::new(compiler);
    command
        .args(["-std=gnu11", "-O2", "-fPIC", "-shared"])
        .args(flags.split_whitespace())
        .arg(input)
        .arg("-o")
        .arg(&output);
    let result = command.args(["-ldl", "-lpthread"]).output().map_err(|error| error.to_string())?;
    let log = String::from_utf8_lossy(&result.stderr);
    let cause = log
        .lines()
        .find(|line| line.contains("error"))
        .or_else(|| log.lines().find(|line| line.contains(char::is_alphabetic)));
    if result.status.success() { Ok(output) } else { Err(cause.unwrap_or("it failed").into()) }
}
