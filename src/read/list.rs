//! The list of formats, and the search for the one that a file or a folder has.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::format::{Claim, Format};
use super::input::{Files, Input};
use super::limits::DEEPEST_FOLDER;
use super::{chimbuko, chrome, dumpi, foreign, graphml, otf2, paje, paraver, parquet, recording, tau};
use crate::error::{Error, Result};
use crate::folders::{entries, is_unfinished_output};
use crate::model::{Place, ProblemKind, Problems};

/// An earlier one wins: for a file that several claim, and in a folder that has files of several.
pub(super) const FORMATS: &[&dyn Format] = &[
    &parquet::Parquet,
    &recording::Recording,
    &chimbuko::Chimbuko::Shards,
    &otf2::Otf2,
    &paraver::Paraver,
    &dumpi::Dumpi,
    &tau::Tau,
    &graphml::GraphMl,
    &foreign::Foreign,
    &chrome::Chrome,
    &chimbuko::Chimbuko::Json,
    &paje::Paje,
];

const IGNORED_FILE: &ProblemKind = &ProblemKind { name: "ignored-file", action: "did not read it" };

/// A place in [`FORMATS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(super) struct FormatId(usize);

impl FormatId {
    /// The last format has no mark, and gets the files that no other claims.
    pub const UNMARKED: Self = Self(FORMATS.len() - 1);
    /// The one before it gets all other JSON, so its claim says little.
    const ANY_JSON: Self = Self(FORMATS.len() - 2);

    fn all() -> impl Iterator<Item = Self> {
        (0..FORMATS.len()).map(Self)
    }

    /// None for an id of another version of the program.
    pub fn checked(self) -> Option<&'static dyn Format> {
        FORMATS.get(self.0).copied()
    }

    pub fn format(self) -> &'static dyn Format {
        FORMATS[self.0]
    }
}

/// The formats that claim one file.
#[derive(Default)]
struct Claims {
    sure: Option<FormatId>,
    /// Empty if one is sure.
    possible: Vec<FormatId>,
}

impl Claims {
    fn on(input: &mut Input) -> Result<Self> {
        let mut possible = Vec::new();
        for id in FormatId::all() {
            match id.format().claim(input)? {
                Claim::Surely => return Ok(Self { sure: Some(id), possible: Vec::new() }),
                Claim::Perhaps => possible.push(id),
                Claim::No => {}
            }
        }
        Ok(Self { sure: None, possible })
    }

    fn on_path(path: &Path) -> Self {
        let mut claims = Input::open(path).and_then(|mut input| Self::on(&mut input)).unwrap_or_default();
        claims.sure.take_if(|id| !id.format().is_read());
        if claims.best().is_none() {
            claims.sure = FormatId::all().find(|id| id.format().claims_name(path));
        }
        claims
    }

    fn best(&self) -> Option<FormatId> {
        self.sure.or(self.possible.first().copied())
    }

    fn include(&self, id: FormatId) -> bool {
        self.sure == Some(id) || self.possible.contains(&id)
    }
}

pub(super) fn format_of(input: &mut Input) -> Result<FormatId> {
    Ok(Claims::on(input)?.best().unwrap_or(FormatId::UNMARKED))
}

/// Whether an input has the mark of no other format.
pub(crate) fn may_be_paje(input: &mut Input) -> Result<bool> {
    Ok(format_of(input)? == FormatId::UNMARKED)
}

/// The files below a folder that make up one run, and their format.
pub(super) fn files_of_run(folder: &Path) -> Result<(FormatId, Files)> {
    let mut files = Files::none_of(folder);
    if let Some(id) = FormatId::all().find(|id| id.format().claims_folder(folder)) {
        return Ok((id, files));
    }
    let paths = search(folder, &mut files.problems)?;
    let claims: Vec<Claims> = paths.par_iter().map(|path| Claims::on_path(path)).collect();
    let surest = claims.iter().filter_map(|own| own.sure).min();
    let Some(id) = surest.or_else(|| claims.iter().filter_map(Claims::best).min()) else {
        let cause = "this folder holds no run; for a Paje trace, name the file";
        return Err(foreign_refusal(folder, paths).unwrap_or_else(|| Error::input(folder.display(), cause)));
    };
    let mut others = Vec::new();
    for (path, own) in paths.into_iter().zip(claims) {
        if own.include(id) {
            files.paths.push(path);
        } else {
            others.push((path, own));
        }
    }
    if id.format().minds_other_files() {
        note_ignored(&others, &mut files);
    }
    Ok((id, files))
}

/// A killed job may leave an empty or damaged file, which has only its name to show that it is one of the run's.
fn note_ignored(others: &[(PathBuf, Claims)], Files { paths, damaged, problems, .. }: &mut Files) {
    let without_digits =
        |path: &PathBuf| path.to_string_lossy().replace(|own: char| own.is_ascii_digit(), "");
    let patterns = HashSet::from_iter(paths.iter().map(without_digits));
    let endings = HashSet::from_iter(paths.iter().filter_map(|path| path.extension()));
    for (path, claims) in others {
        let is_named_alike = patterns.contains(&without_digits(path));
        damaged.extend(is_named_alike.then(|| path.clone()));
        let has_their_ending = path.extension().is_some_and(|ending| endings.contains(ending));
        let cause = if claims.best().is_some() {
            "its format differs from that of the run"
        } else if has_their_ending && path.metadata().is_ok_and(|file| file.len() == 0) {
            "it is empty"
        } else if is_named_alike {
            "it is named like the run's files, but lacks their format"
        } else {
            continue;
        };
        problems.note(IGNORED_FILE, Place::file(path), || cause.into());
    }
}

fn paje_traces(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut traces = FormatId::UNMARKED.format().runs_among(files);
    // An archive of a trace has its header too.
    traces.retain(|path| !foreign::is_foreign(path));
    traces
}

/// Names a foreign file among those of a folder, unless it may have been converted to Paje already.
fn foreign_refusal(folder: &Path, files: Vec<PathBuf>) -> Option<Error> {
    foreign::refusal_of_folder(folder, &files).filter(|_| paje_traces(files).is_empty())
}

/// Why a folder was refused. JSON that is no run may be a mere note beside another tool's files.
pub(super) fn explained(error: Error, id: FormatId, folder: &Path) -> Error {
    let files = || search(folder, &mut Problems::default()).ok();
    (id == FormatId::ANY_JSON).then(|| foreign_refusal(folder, files()?)).flatten().unwrap_or(error)
}

/// Whether a folder has files with the mark of a trace.
pub(super) fn holds_run(folder: &Path) -> bool {
    match files_of_run(folder) {
        Ok((id, _)) => id != FormatId::ANY_JSON,
        Err(_) => !paje_traces(files_in(folder)).is_empty(),
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    entries(folder).filter(|own| own.is_file()).collect()
}

/// The files below a folder that may be a run's, in order of their names.
fn search(folder: &Path, problems: &mut Problems) -> Result<Vec<PathBuf>> {
    let top = FORMATS.iter().find_map(|format| format.redirect(folder, problems)).unwrap_or(folder.into());
    let is_hidden = |entry: &DirEntry| {
        let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
        is_unfinished_output(path) || FORMATS.iter().any(|format| format.hides(path, is_folder))
    };
    let (walk, mut paths) = (WalkDir::new(top).max_depth(DEEPEST_FOLDER).sort_by_file_name(), Vec::new());
    for entry in walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
        let path = entry.map_err(|error| Error::input(folder.display(), error))?.into_path();
        paths.extend(path.is_file().then_some(path));
    }
    Ok(paths)
}

/// The runs that a path stands for: those in a folder of runs, or else itself.
pub(crate) fn runs_in(path: &Path) -> Vec<PathBuf> {
    let mut runs = match path.is_dir().then(|| files_of_run(path)) {
        Some(Ok((id, files))) => id.format().runs_among(files.paths),
        Some(Err(_)) => paje_traces(files_in(path)),
        None => Vec::new(),
    };
    // run-2 comes before run-10.
    runs.sort_by_key(|run| (run.as_os_str().len(), run.clone()));
    runs.dedup();
    if runs.is_empty() { vec![path.into()] } else { runs }
}

/// The files and folders that reading these paths may touch.
pub(crate) fn files_behind(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<PathBuf> {
    let mut behind = Vec::new();
    for path in paths {
        let path = path.as_ref();
        behind.push(if path == Path::new("-") { "/dev/stdin".into() } else { path.into() });
        behind.extend(FORMATS.iter().flat_map(|format| format.companions(path)));
    }
    behind
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_file_is_reported_if_it_has_the_ending_of_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for (name, text) in [("0.json", ""), ("1.json", r#"[{"ph": "i", "ts": 1}]"#), ("errors.txt", "")] {
            std::fs::write(path(name), text).unwrap();
        }
        let (_, files) = files_of_run(folder.path()).unwrap();
        assert_eq!(files.paths, [path("1.json")]);
        assert_eq!(files.problems.count(IGNORED_FILE), 1);
        assert_eq!(files.problems.first(|_| true).unwrap().place, Place::file(&path("0.json")));
    }
}
