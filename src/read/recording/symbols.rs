//! Turns return addresses into functions and source lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::folder::{is_symbols_file, symbols_name};
use super::log::{Log, Module, Site};
pub(crate) use super::resolve::SourceFrame;
use super::resolve::{Addresses, resolve};
use crate::folders::entries;
use crate::model::{Place, ProblemKind, Problems};

const DAMAGED: &ProblemKind = &ProblemKind { name: "damaged-symbols", action: "did not read it" };
const RESTORED: &ProblemKind =
    &ProblemKind { name: "missing-symbols", action: "took them from that file, which is unchanged" };

/// How the names of MPI's own files begin. A program may have a `libmpi_utils.so` of its own.
const MPI_LIBRARIES: &str = "libmpi. libmpi- libmpi++ libmpich libmpicxx libmpifort libmpi_abi libmpi_cxx \
    libmpi_java libmpi_mpifh libmpi_usempi libmpi_f77 libmpi_f90 libmpi_cray libmpi_gnu libmpi_intel \
    libmpi_nvidia libmpi_aocc libmpi_ibm libmpi_mt. libmpi_ilp64 libfmpich libopen-pal libasan";

#[derive(Serialize, Deserialize)]
pub(crate) struct ModuleSymbols {
    module: Module,
    addresses: Addresses,
}

#[derive(Default)]
pub(crate) struct Symbols(BTreeMap<Module, Addresses>);

pub(super) fn file_name(module: &Module) -> &str {
    module.path.rsplit('/').next().unwrap_or_default()
}

/// The frames that belong to the program: none of MPI's own, and none of the C library's start-up.
pub(super) fn own_frames<'a>(
    log: &'a Log,
    site: &'a Site,
) -> impl DoubleEndedIterator<Item = (&'a Module, u64)> {
    let is_in = |frame: &(usize, u64), prefixes: &str| {
        prefixes.split(' ').any(|prefix| file_name(&log.modules[frame.0]).starts_with(prefix))
    };
    let is_start_up = |frame: &(usize, u64)| is_in(frame, "libc.so libc- libpthread");
    let outermost = site.frames.iter().rev().take(4).rposition(is_start_up).map_or(0, |at| at + 1);
    let frames = site.frames[..site.frames.len() - outermost].iter();
    frames
        .filter(move |frame| !is_in(frame, MPI_LIBRARIES))
        .map(|&(module, offset)| (&log.modules[module], offset))
}

impl Symbols {
    pub fn load(folder: &Path, problems: &mut Problems) -> Self {
        let mut symbols = Self::default();
        for path in entries(folder).filter(|path| is_symbols_file(path)) {
            match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
                Ok(stored) => symbols.add(stored),
                Err(error) => problems.note(DAMAGED, Place::file(&path), || error.to_string()),
            }
        }
        symbols
    }

    /// Those that the folder stores, and what can still be found of the rest.
    pub(super) fn for_logs(logs: &[Log], folder: &Path, problems: &mut Problems) -> Self {
        let mut symbols = Self::load(folder, problems);
        let place = || Place::file(&folder.join(symbols_name(None)));
        let restored = symbols.resolve_missing(logs);
        // A job stores its symbols only when it has ended.
        if logs.iter().any(Log::has_finalized) {
            for ModuleSymbols { module, .. } in &restored {
                problems
                    .note(RESTORED, place(), || format!("the functions of {} are not stored", module.path));
            }
        }
        symbols.add(restored);
        for module in symbols.missing(logs).into_keys() {
            problems.note(ProblemKind::LOST_SYMBOLS, place(), || {
                format!(
                    "the functions of {} are not stored, and it has changed or is out of reach",
                    module.path
                )
            });
        }
        symbols
    }

    pub fn add(&mut self, more: Vec<ModuleSymbols>) {
        more.into_iter().for_each(|found| self.0.entry(found.module).or_default().extend(found.addresses));
    }

    pub fn get(&self, module: &Module, offset: u64) -> Option<&[SourceFrame]> {
        Some(self.0.get(module)?.get(&offset)?)
    }

    pub fn missing<'a>(&self, logs: &'a [Log]) -> BTreeMap<&'a Module, BTreeSet<u64>> {
        let mut missing: BTreeMap<&Module, BTreeSet<u64>> = BTreeMap::new();
        let frames = logs.iter().flat_map(|log| log.sites.iter().flat_map(|site| own_frames(log, site)));
        for (module, offset) in frames.filter(|&(module, offset)| self.get(module, offset).is_none()) {
            missing.entry(module).or_default().insert(offset);
        }
        missing
    }

    /// Resolves what these logs need and we lack, from the modules that are still as they were.
    pub fn resolve_missing(&self, logs: &[Log]) -> Vec<ModuleSymbols> {
        self.missing(logs)
            .into_par_iter()
            .filter_map(|(module, offsets)| {
                Some(ModuleSymbols { module: module.clone(), addresses: resolve(module, &offsets)? })
            })
            .collect()
    }
}
