//! Lists folders.

use std::path::{Path, PathBuf};

/// What a folder holds, in order of name. One that cannot be read holds nothing.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    itertools::sorted(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()))
}
