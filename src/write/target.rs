//! The one rule for every output: an input is never a target, only what we provably wrote is
//! deleted, and the old output goes only once the new one is whole.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::scratch::{Scratch, without_interruption};
use super::screen::for_screen;
use crate::error::{Error, Result};

/// A file or a folder, by whichever name it is reached.
type Identity = (u64, u64);

fn identity(metadata: &Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

fn identity_of(path: &Path) -> Option<Identity> {
    Some(identity(&fs::metadata(path).ok()?))
}

enum Place {
    StandardOutput,
    /// A pipe, a device or an open descriptor. It is written to, and never replaced.
    Stream,
    /// Where the links end.
    Stored(PathBuf),
}

impl Place {
    fn of(name: &Path) -> io::Result<Self> {
        const MOST_LINKS: usize = 40;
        if name == Path::new("-") {
            return Ok(Self::StandardOutput);
        }
        let (mut path, descriptors) = (std::path::absolute(name)?, identity_of(Path::new("/dev/fd")));
        for _ in 0..MOST_LINKS {
            if descriptors.is_some() && path.parent().and_then(identity_of) == descriptors {
                return Ok(if path.ends_with("1") { Self::StandardOutput } else { Self::Stream });
            }
            let Ok(next) = fs::read_link(&path) else {
                let is_stream = path.exists() && !path.is_file() && !path.is_dir();
                return Ok(if is_stream { Self::Stream } else { Self::Stored(path) });
            };
            path.pop();
            path.push(next);
        }
        Err(rustix::io::Errno::LOOP.into())
    }
}

/// What every kind of target checks.
struct Guard {
    /// As the user typed it.
    name: PathBuf,
    force: bool,
    inputs: Vec<PathBuf>,
}

impl Guard {
    /// Refuses if any of these files or folders is an input, or lies in one.
    fn spare_inputs(&self, doomed: &BTreeSet<Identity>) -> Result<()> {
        let parts = self.inputs.iter().flat_map(WalkDir::new).flatten();
        let mut identities = parts.filter_map(|part| identity_of(part.path()));
        if !doomed.is_empty() && identities.any(|part| doomed.contains(&part)) {
            return Err(self.refuse("is an input, or part of one; choose another name"));
        }
        Ok(())
    }

    fn require_force(&self, cause: &str) -> Result<()> {
        if self.force { Ok(()) } else { Err(self.refuse(cause)) }
    }

    fn refuse(&self, cause: &str) -> Error {
        Error::Usage(format!("{} {cause}", self.name.display()))
    }

    fn naming(&self, error: io::Error) -> Error {
        Error::from(error).naming(&self.name)
    }
}

/// One file, a pipe or standard output.
pub(crate) struct FileTarget {
    guard: Guard,
    place: Place,
}

impl FileTarget {
    /// Refuses before any work is done.
    pub fn new(name: &Path, force: bool, inputs: Vec<PathBuf>) -> Result<Self> {
        let guard = Guard { name: name.into(), force, inputs };
        let target = Self { place: Place::of(name).map_err(|error| guard.naming(error))?, guard };
        target.check().map(|()| target)
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.place, Place::StandardOutput)
    }

    fn check(&self) -> Result<()> {
        let found = match self.place {
            Place::StandardOutput => standard_output()?.metadata(),
            _ => fs::metadata(&self.guard.name),
        };
        match found {
            Ok(found) if found.is_dir() => Err(self.guard.refuse("is a folder; name a file")),
            Ok(found) if found.is_file() => {
                self.guard.spare_inputs(&[identity(&found)].into())?;
                match self.place {
                    Place::Stored(_) => self.guard.require_force("exists; pass --force to replace it"),
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let naming = |error| self.guard.naming(error);
        let fill = |file: io::Result<File>| {
            let file = file?;
            let mut out = BufWriter::new(for_screen(&file, &file));
            write(&mut out)?;
            out.flush()
        };
        match &self.place {
            Place::StandardOutput => Ok(fill(standard_output())?),
            Place::Stream => fill(File::options().append(true).open(&self.guard.name)).map_err(naming),
            Place::Stored(path) => {
                let scratch = Scratch::inside(path.parent().unwrap_or(path)).map_err(naming)?;
                let made = scratch.path("file");
                fill(File::create(&made)).map_err(naming)?;
                // Another program may have taken the name meanwhile.
                self.check()?;
                succeed(&made, path).and_then(|()| fs::rename(&made, path)).map_err(naming)
            }
        }
    }
}

fn standard_output() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Readies a file to take the place of another, if there is one.
fn succeed(new: &Path, old: &Path) -> io::Result<()> {
    let Ok(old) = fs::metadata(old) else { return Ok(()) };
    // Some file systems report a full disk only now.
    File::open(new)?.sync_all()?;
    // Only root may give a file away, and some file systems have no permissions.
    chown(new, None, Some(old.gid())).and_then(|()| chown(new, Some(old.uid()), None)).ok();
    fs::set_permissions(new, old.permissions()).ok();
    Ok(())
}

/// A folder for several files of ours. It may hold others, which stay.
pub(crate) struct FolderTarget {
    guard: Guard,
    path: PathBuf,
}

impl FolderTarget {
    pub fn new(name: &Path, force: bool, inputs: Vec<PathBuf>) -> Result<Self> {
        let guard = Guard { name: name.into(), force, inputs };
        let path = match Place::of(name).map_err(|error| guard.naming(error))? {
            Place::Stored(path) => path,
            _ => return Err(guard.refuse("is a stream, but this output is a folder of files; name a folder")),
        };
        guard.spare_inputs(&identity_of(&path).into_iter().collect())?;
        if path.is_file() {
            return Err(guard.refuse("is a file, but this output is a folder; choose another name"));
        }
        Ok(Self { guard, path })
    }

    pub fn name(&self) -> &Path {
        &self.guard.name
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// On the target's own file system, which need not be that of its parent.
    pub fn scratch(&self) -> Result<Scratch> {
        let nearest = self.path.parent().filter(|_| !self.path.exists()).unwrap_or(&self.path);
        Scratch::inside(nearest).map_err(|error| self.guard.naming(error))
    }

    /// `earlier` are the files in the folder that we provably wrote. `planned` are those to be written.
    pub fn check(&self, earlier: &[PathBuf], planned: &[PathBuf]) -> Result<()> {
        let ours = BTreeSet::from_iter(earlier);
        if let Some(other) =
            planned.iter().find(|path| !ours.contains(path) && path.symlink_metadata().is_ok())
        {
            return Err(Error::Usage(format!(
                "{} is in the way, and ranklens did not write it; move it, or choose another folder",
                self.name().join(other.strip_prefix(&self.path).unwrap_or(other)).display()
            )));
        }
        self.guard.spare_inputs(&earlier.iter().filter_map(|path| identity_of(path)).collect())?;
        if earlier.is_empty() {
            return Ok(());
        }
        self.guard.require_force("holds earlier output; pass --force to replace it")
    }

    /// Moves all files below `made` to the same places below the target, and removes the rest of `earlier`.
    pub fn publish(&self, made: &Path, earlier: &[PathBuf]) -> Result<()> {
        let naming = |error| self.guard.naming(error);
        if !self.path.exists() {
            return fs::rename(made, &self.path).map_err(naming);
        }
        let (mut files, mut places) = (Vec::new(), Vec::new());
        for entry in WalkDir::new(made).sort_by_file_name() {
            let entry = entry.map_err(|error| naming(error.into()))?;
            if entry.file_type().is_file() {
                places.push(self.path.join(entry.path().strip_prefix(made).expect("it lies below")));
                files.push(entry.into_path());
            }
        }
        self.check(earlier, &places)?;
        for (file, place) in files.iter().zip(&places) {
            let folder = place.parent().expect("it lies in the target");
            fs::create_dir_all(folder).and_then(|()| succeed(file, place)).map_err(naming)?;
        }
        let replaced = BTreeSet::from_iter(&places);
        let swap = || {
            files.iter().zip(&places).try_for_each(|(file, place)| fs::rename(file, place))?;
            earlier.iter().filter(|path| !replaced.contains(path)).try_for_each(|path| self.remove(path))
        };
        without_interruption(swap).map_err(naming)
    }

    /// Removes a file, and the folders within the target that this leaves empty.
    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)?;
        let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != self.path);
        folders.try_for_each(fs::remove_dir).ok();
        Ok(())
    }
}
