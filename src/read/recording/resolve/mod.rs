//! Finds the functions and source lines at the offsets of one program or library.

mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::{Object, ObjectSymbol, ReadCache};
use serde::{Deserialize, Serialize};

use self::names::readable;
use super::log::Module;

/// A function, and the place in it from which it calls on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: u32,
}

/// For each offset, the inlined functions there, the innermost first.
pub(super) type Addresses = BTreeMap<u64, Vec<SourceFrame>>;

pub(super) fn resolve(module: &Module, offsets: &BTreeSet<u64>) -> Option<Addresses> {
    fs::metadata(&module.path)
        .ok()
        .filter(|now| now.is_file() && (now.size() as i64, now.mtime()) == (module.size, module.modified))?;
    let cache = ReadCache::new(fs::File::open(&module.path).ok()?);
    let binary = object::File::parse(&cache).ok()?;
    let functions = binary
        .symbols()
        .chain(binary.dynamic_symbols())
        .filter(|symbol| symbol.kind() == object::SymbolKind::Text && symbol.size() > 0);
    let functions = BTreeMap::from_iter(functions.map(|symbol| (symbol.address(), symbol)));
    let separate = binary.build_id().ok().flatten().and_then(|id| {
        let hex: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        Some(format!("/usr/lib/debug/.build-id/{}/{}.debug", hex.get(..2)?, &hex[2..]))
            .filter(|path| Path::new(path).is_file())
    });
    let debug = addr2line::Loader::new(separate.as_ref().unwrap_or(&module.path)).ok();
    let of_offset = |&offset: &u64| {
        // A return address belongs to what follows the call.
        let address = offset.saturating_sub(1);
        let mut frames = debug.as_ref().map_or(Vec::new(), |debug| inlined_at(debug, address));
        frames.resize(frames.len().max(1), SourceFrame::default());
        let symbol = functions
            .range(..=address)
            .next_back()
            .filter(|(start, symbol)| address - **start < symbol.size());
        let outermost = &mut frames.last_mut().expect("there is one").function;
        *outermost = outermost.take().or_else(|| Some(readable(symbol?.1.name().ok()?)));
        (offset, frames)
    };
    Some(offsets.iter().map(of_offset).collect())
}

fn inlined_at(debug: &addr2line::Loader, address: u64) -> Vec<SourceFrame> {
    let (mut found, mut frames) = (debug.find_frames(address).ok(), Vec::new());
    while let Some(Ok(Some(frame))) = found.as_mut().map(|found| found.next()) {
        frames.push(SourceFrame {
            function: frame.function.and_then(|function| Some(readable(&function.raw_name().ok()?))),
            file: frame.location.as_ref().and_then(|location| location.file).map(String::from),
            line: frame.location.and_then(|location| location.line).unwrap_or(0),
        });
    }
    frames
}
