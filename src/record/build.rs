//! Builds the layer once for each MPI library, and keeps it in a cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::library::{Wanted, mpi_library};
use super::sources;
use crate::error::{Error, Result};
use crate::folders::entries;
use crate::progress::Step;
use crate::write::Scratch;

const GATE: &str = "gate";
const AGENT: &str = "agent";
/// Drops the libraries that mpicc adds, since nothing of them is used.
const WITHOUT_MPI: &str = "-Wl,--as-needed";

const PROBE: &str = "#include <mpi.h>\nint start(void) { return MPI_Init(0, 0); }\n";

fn cache_folder() -> Result<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = || named("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = named("RANKLENS_CACHE").or_else(|| Some(base()?.join("ranklens")));
    let folder = std::path::absolute(
        folder.ok_or_else(|| Error::Usage("there is no home folder; set RANKLENS_CACHE".into()))?,
    )?;
    if folder.to_string_lossy().contains([' ', ':', '$', '`', '"', '\\']) {
        return Err(Error::Usage(format!(
            "launchers cannot take the path {}; set RANKLENS_CACHE to one without spaces, colons or what a shell would expand",
            folder.display()
        )));
    }
    Ok(folder)
}

/// The path of the layer. Its gate and its agent lie beside it.
pub(crate) struct Recorder(PathBuf);

impl Recorder {
    pub fn for_command(command: &[OsString], mpicc: Option<&Path>) -> Result<Self> {
        let wanted = match Wanted::linked_by(command)? {
            Some(wanted) => wanted,
            // The user knows better than a guess.
            None if mpicc.is_some() => Wanted::Any,
            None => Wanted::guess(command),
        };
        layer_for(&wanted, mpicc).map(Self)
    }

    pub fn layer(&self) -> &Path {
        &self.0
    }

    /// A folder that every node sees.
    pub fn scratch(&self) -> Result<Scratch> {
        let cache = self.0.parent().expect("it lies in the cache");
        Scratch::inside(cache)
            .map_err(|error| Error::input(cache.display(), format_args!("{error}; name another with -o")))
    }

    pub(super) fn agent(&self) -> PathBuf {
        self.0.with_extension(AGENT)
    }

    pub(super) fn gate(&self) -> PathBuf {
        self.0.with_extension(GATE)
    }

    /// A text that all ranks of the launch that started us agree on.
    pub fn name_of_launch(&self) -> Result<String> {
        let agent = self.agent();
        let output = Command::new(&agent).output().map_err(|error| Error::input(agent.display(), error))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

struct Sources {
    layer: String,
    gate: String,
    agent: String,
    flags: String,
}

impl Sources {
    fn new() -> Self {
        Self {
            layer: sources::layer(),
            gate: sources::gate(),
            agent: sources::agent(),
            flags: env::var("RANKLENS_CFLAGS").unwrap_or_default(),
        }
    }

    fn hash(&self) -> u64 {
        xxh3_64([&*self.layer, &self.gate, &self.agent, &self.flags].concat().as_bytes())
    }

    /// Makes the layer at this path, and the other parts beside it.
    fn build(&self, compiler: &Path, wanted: &Wanted, layer: &Path) -> Result<(), String> {
        // Not every mpicc tells the loader where its library is.
        let folder = wanted.library().and_then(Path::parent);
        let search = folder.map(|folder| format!("-Wl,-rpath,{}", folder.display()));
        let shared = Vec::from_iter(["-fPIC", "-shared"].into_iter().chain(search.as_deref()));
        compile(compiler, PROBE, &shared, layer)?;
        match mpi_library(layer) {
            Some(library) if wanted.accepts(&library) => {}
            Some(library) => return Err(format!("it is for {}", library.display())),
            None => return Err("it links no shared MPI library".into()),
        }
        let flags = Vec::from_iter(shared.into_iter().chain(self.flags.split_whitespace()));
        let parts = [
            (&self.layer, &flags[..], layer.into()),
            (&self.gate, &["-fPIC", "-shared", WITHOUT_MPI], layer.with_extension(GATE)),
            (&self.agent, &[WITHOUT_MPI], layer.with_extension(AGENT)),
        ];
        parts.par_iter().try_for_each(|(source, flags, output)| compile(compiler, source, flags, output))
    }
}

/// The layers that were built from the same sources for this kind of processor.
struct Cache {
    folder: PathBuf,
    /// That of their names.
    prefix: String,
}

impl Cache {
    fn of(sources: &Sources) -> Result<Self> {
        Ok(Self {
            folder: cache_folder()?,
            prefix: format!("layer-{}-{:016x}", env::consts::ARCH, sources.hash()),
        })
    }

    /// A compiler's own name can be a link that comes to point elsewhere, so its target counts too.
    fn layer_of(&self, compiler: &Path) -> PathBuf {
        let path = which::which(compiler).unwrap_or(compiler.into());
        let hash = xxh3_64(format!("{path:?}{:?}", path.canonicalize().ok()).as_bytes());
        self.folder.join(format!("{}-{hash:016x}.so", self.prefix))
    }

    fn is_whole_layer(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(self.prefix.as_bytes()))
            && path.extension().is_some_and(|extension| extension == "so")
            && [GATE, AGENT].iter().all(|part| path.with_extension(part).exists())
    }

    fn find(&self, wanted: &Wanted, compilers: &[PathBuf]) -> Option<PathBuf> {
        // Where the library is unknown, only the compiler can choose it.
        let is_sure = matches!(wanted, Wanted::Library(_)) || compilers.is_empty();
        let eligible = if matches!(wanted, Wanted::Any) { 1 } else { compilers.len() };
        let is_chosen =
            |layer: &Path| compilers.iter().take(eligible).any(|compiler| layer == self.layer_of(compiler));
        let fits = |layer: &Path| mpi_library(layer).is_some_and(|library| wanted.accepts(&library));
        entries(&self.folder)
            .find(|path| self.is_whole_layer(path) && (is_sure || is_chosen(path)) && fits(path))
    }
}

fn layer_for(wanted: &Wanted, mpicc: Option<&Path>) -> Result<PathBuf> {
    let sources = Sources::new();
    let cache = Cache::of(&sources)?;
    let compilers = mpicc.map_or_else(|| compilers(wanted), |mpicc| vec![mpicc.into()]);
    if let Some(layer) = cache.find(wanted, &compilers) {
        return Ok(layer);
    }
    let fail = |error: io::Error| {
        Error::input(
            cache.folder.display(),
            format_args!("{error}; set RANKLENS_CACHE to a folder that can be written"),
        )
    };
    fs::create_dir_all(&cache.folder).map_err(fail)?;
    // The lock only spares work: the layer gets its name by a rename, so it is never seen half made.
    let lock = File::create(cache.folder.join("lock")).map_err(fail)?;
    lock.lock().ok();
    if let Some(layer) = cache.find(wanted, &compilers) {
        return Ok(layer);
    }
    let _step = Step::open_ended("building the recorder, once for this MPI");
    let (scratch, mut failures) = (Scratch::inside(&cache.folder).map_err(fail)?, Vec::new());
    for compiler in &compilers {
        let (built, layer) = (scratch.path("layer.so"), cache.layer_of(compiler));
        match sources.build(compiler, wanted, &built) {
            Ok(()) => {
                for part in [GATE, AGENT] {
                    fs::rename(built.with_extension(part), layer.with_extension(part)).map_err(fail)?;
                }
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

/// The compilers that may fit, the likeliest first.
fn compilers(wanted: &Wanted) -> Vec<PathBuf> {
    let beside = match wanted {
        Wanted::Library(library) => library.ancestors().nth(2).map(|prefix| prefix.join("bin/mpicc")),
        Wanted::Family { launcher, .. } => launcher.as_ref().map(|launcher| launcher.with_file_name("mpicc")),
        Wanted::Any => None,
    };
    let on_path = ["mpicc", "mpicc.openmpi", "mpicc.mpich", "mpiicx", "mpiicc"].map(PathBuf::from);
    let candidates = beside.into_iter().chain(on_path);
    Vec::from_iter(indexmap::IndexSet::<PathBuf>::from_iter(
        candidates.filter_map(|name| which::which(name).ok()),
    ))
}

fn compile(compiler: &Path, source: &str, flags: &[&str], output: &Path) -> Result<(), String> {
    let input = output.with_added_extension("c");
    fs::write(&input, source).map_err(|error| error.to_string())?;
    let mut command = Command::new(compiler);
    command.args(["-std=gnu11", "-O2"]).args(flags).arg(input).arg("-o").arg(output);
    let result = command.args(["-ldl", "-lpthread"]).output().map_err(|error| error.to_string())?;
    let log = String::from_utf8_lossy(&result.stderr);
    let cause = log
        .lines()
        .find(|line| line.contains("error"))
        .or_else(|| log.lines().find(|line| line.contains(char::is_alphabetic)));
    if result.status.success() { Ok(()) } else { Err(cause.unwrap_or("it failed").into()) }
}
