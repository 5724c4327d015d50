//! Tells a format by its content.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::recording::folder::{is_spawned, is_symbols_file, rank_of_file};
use super::recording::jobs::current;
use super::{Input, chimbuko, chrome, json, otf2, recording};
use crate::error::{Error, Result};
use crate::folders::{entries, is_unfinished_output};
use crate::model::{Place, ProblemKind, Problems};

const IGNORED_FILE: &ProblemKind = &ProblemKind { name: "ignored-file", action: "did not read it" };

/// The formats that have a mark; Paje has none. In a folder, an earlier one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Format {
    Recording,
    Shard,
    Otf2,
    GraphMl,
    Chrome,
    ChimbukoJson,
    /// Nothing but brackets. A killed profiler leaves that, and Chimbuko for a step without anomalies.
    EmptyJson,
}

impl Format {
    pub fn of(input: &mut Input) -> Result<Option<Self>> {
        let start = input.peek()?;
        let text = json::content(start);
        Ok(match text.first() {
            _ if start.starts_with(&chimbuko::MAGIC[..7]) => Some(Self::Shard),
            _ if start.starts_with(recording::MAGIC) => Some(Self::Recording),
            Some(b'<') if memchr::memmem::find(text, b"graphml").is_some() => Some(Self::GraphMl),
            _ if otf2::is_anchor(start) => Some(Self::Otf2),
            Some(b'[' | b'{') => Some(Self::of_json(input)?),
            _ => None,
        })
    }

    fn of_json(input: &mut Input) -> Result<Self> {
        Ok(match chrome::header_length(input)? {
            Some(_) => Self::Chrome,
            None if json::is_empty(input.peek()?) => Self::EmptyJson,
            None => Self::ChimbukoJson,
        })
    }

    fn includes(self, other: Self) -> bool {
        self == other || matches!((self, other), (Self::Chrome | Self::ChimbukoJson, Self::EmptyJson))
    }
}

/// The runs that a path stands for: those in a folder of runs, or else itself.
pub(crate) fn runs_in(path: &Path) -> Vec<PathBuf> {
    let mut runs = match (path.is_dir() && !path.join(crate::model::Manifest::FILE).exists())
        .then(|| files_of_run(path))
    {
        Some(Ok((Format::Recording, files, _))) => {
            files.iter().filter_map(|file| Some(file.parent()?.to_owned())).collect()
        }
        Some(Ok((Format::GraphMl | Format::Otf2, files, _))) => files,
        Some(Err(_)) => {
            let is_paje = |path: &PathBuf| {
                Input::open(path).is_ok_and(|mut input| {
                    input.peek().is_ok_and(|start| memchr::memmem::find(start, b"EventDef").is_some())
                })
            };
            entries(path).filter(|path| path.is_file()).filter(is_paje).collect()
        }
        _ => Vec::new(),
    };
    // run-2 comes before run-10.
    runs.sort_by_key(|run| (run.as_os_str().len(), run.clone()));
    runs.dedup();
    if runs.is_empty() { vec![path.into()] } else { runs }
}

/// The files below a folder that make up one run, and their format.
pub(super) fn files_of_run(folder: &Path) -> Result<(Format, Vec<PathBuf>, Problems)> {
    const DEEPEST: usize = 4;
    let (mut paths, mut problems) = (Vec::new(), Problems::default());
    let walk = WalkDir::new(current(folder, &mut problems)).max_depth(DEEPEST).sort_by_file_name();
    let is_apart = |path: &Path| is_spawned(path) || is_unfinished_output(path);
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_apart(entry.path())) {
        let path = entry.map_err(|error| Error::input(folder.display(), error))?.into_path();
        // An archive has two files for each of its many locations.
        let is_part = path.extension().is_some_and(|extension| extension == "evt" || extension == "def");
        paths.extend((!is_part && path.is_file() && !is_symbols_file(&path)).then_some(path));
    }
    let format_of = |path: &PathBuf| {
        let by_name = path.extension().filter(|extension| *extension == "unqlite").map(|_| Format::Shard);
        let by_name = by_name.or(rank_of_file(path).map(|_| Format::Recording));
        // A file that cannot be told by its content must still be reported as damaged.
        Input::open(path).ok().and_then(|mut input| Format::of(&mut input).ok()?).or(by_name)
    };
    let formats: Vec<Option<Format>> = paths.par_iter().map(format_of).collect();
    let Some(&format) = formats.iter().flatten().min() else {
        return Err(Error::input(
            folder.display(),
            "this folder holds no run; for a Paje trace, name the file",
        ));
    };
    let mut chosen = Vec::new();
    for (path, own) in paths.into_iter().zip(formats) {
        if own.is_some_and(|own| format.includes(own)) {
            chosen.push(path);
        } else if own.is_some() && format != Format::Recording {
            problems
                .note(IGNORED_FILE, Place::file(&path), || "its format differs from that of the run".into());
        }
    }
    Ok((format, chosen, problems))
}
