//! Lists folders.

use std::path::{Path, PathBuf};

/// Starts the names of what is not yet output, or helps to make it.
pub(crate) const UNFINISHED_PREFIX: &str = ".ranklens-";

pub(crate) fn is_unfinished_output(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(UNFINISHED_PREFIX.as_bytes()))
}

/// What a folder holds, in order of name. One that cannot be read holds nothing.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    itertools::sorted(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()))
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
