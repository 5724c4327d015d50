//! Finds the functions and source lines at the offsets of one program or library.

mod declarations;
mod dwarf;
mod entries;
mod files;
mod names;
mod stubs;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use self::files::{Binary, DEBUG_ROOT};
use self::table::Table;
use super::log::Module;

/// A symbol of an unknown language, as its author wrote it.
pub(in crate::read) fn readable_name(symbol: &str) -> String {
    names::readable(symbol, names::Language::Unknown)
}

/// A function, and the place in it from which it calls on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: u32,
}

/// For each offset, the inlined functions there, the innermost first.
pub(super) type Addresses = BTreeMap<u64, Vec<SourceFrame>>;

/// The offsets are return addresses. None if the module is no longer as it was.
pub(super) fn resolve(module: &Module, offsets: &BTreeSet<u64>) -> Option<Addresses> {
    fs::metadata(&module.path)
        .ok()
        .filter(|now| (now.size() as i64, now.mtime()) == (module.size, module.modified))?;
    // A return address belongs to what follows the call.
    let addresses = Vec::from_iter(offsets.iter().map(|offset| offset.saturating_sub(1)));
    let frames = frames_in(Path::new(&module.path), &addresses)?;
    Some(offsets.iter().copied().zip(frames).collect())
}

/// For each address of a program, the inlined functions there, the innermost first.
pub(in crate::read) fn frames_in(path: &Path, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
    frames_at(path, Path::new(DEBUG_ROOT), addresses)
}

/// Each address gets at least one frame.
fn frames_at(path: &Path, debug_root: &Path, addresses: &[u64]) -> Option<Vec<Vec<SourceFrame>>> {
    let binary = Binary::open(path)?;
    let (separate, embedded) = (binary.debug_file(debug_root), binary.embedded_symbols());
    let table = Table::new(&binary, separate.as_ref(), embedded.as_deref())?;
    let mut all = dwarf::frames_at(&binary, separate.as_ref(), debug_root, &table, addresses)
        .unwrap_or_else(|| vec![Vec::new(); addresses.len()]);
    for (frames, &address) in all.iter_mut().zip(addresses) {
        frames.resize(frames.len().max(1), SourceFrame::default());
        let outermost = &mut frames.last_mut().expect("there is one").function;
        *outermost = outermost.take().or_else(|| table.function_at(address));
    }
    Some(all)
}
