//! Turns return addresses into functions and source lines.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::folder::{is_symbols_file, symbols_name};
use super::libraries::{is_virtual, own_frames};
use super::log::{Log, Module};
pub(crate) use super::resolve::SourceFrame;
use super::resolve::{Addresses, resolve};
use crate::folders::entries;
use crate::model::{Place, ProblemKind, Problems};

const DAMAGED: &ProblemKind = &ProblemKind { name: "damaged-symbols", action: "did not read it" };
const RESTORED: &ProblemKind =
    &ProblemKind { name: "missing-symbols", action: "took them from that file, which is unchanged" };

#[derive(Serialize, Deserialize)]
pub(crate) struct ModuleSymbols {
    module: Module,
    addresses: Addresses,
}

#[derive(Default)]
pub(crate) struct Symbols(BTreeMap<Module, Addresses>);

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
    pub(super) fn for_logs(calls: &[Log], samples: &[Log], folder: &Path, problems: &mut Problems) -> Self {
        let logs = || calls.iter().chain(samples);
        let mut symbols = Self::load(folder, problems);
        let place = || Place::file(&folder.join(symbols_name(None)));
        let restored = symbols.resolve_missing(logs());
        // A job stores its symbols only when it has ended.
        if calls.iter().any(Log::has_finalized) {
            for ModuleSymbols { module, .. } in &restored {
                problems
                    .note(RESTORED, place(), || format!("the functions of {} are not stored", module.path));
            }
        }
        symbols.add(restored);
        for module in symbols.missing(logs()).into_keys() {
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

    fn get(&self, module: &Module, offset: u64) -> Option<&[SourceFrame]> {
        Some(self.0.get(module)?.get(&offset)?)
    }

    /// The functions at an offset, the innermost first. There is at least one.
    pub(super) fn frames(&self, module: &Module, offset: u64) -> Cow<'_, [SourceFrame]> {
        let named = || SourceFrame {
            function: module.function.clone(),
            file: Some(module.path.clone()).filter(|_| module.function.is_some()),
            line: if module.function.is_some() { offset as u32 } else { 0 },
        };
        let stored = self.get(module, offset).filter(|frames| !frames.is_empty());
        stored.map_or_else(|| vec![named()].into(), Cow::from)
    }

    pub fn missing<'a>(
        &self,
        logs: impl IntoIterator<Item = &'a Log>,
    ) -> BTreeMap<&'a Module, BTreeSet<u64>> {
        let mut missing: BTreeMap<&Module, BTreeSet<u64>> = BTreeMap::new();
        let frames = logs.into_iter().flat_map(|log| {
            let sampled = log.measures.nodes.iter().map(|node| (&log.modules[node.module], node.offset));
            log.sites.iter().flat_map(|site| own_frames(log, site)).chain(sampled)
        });
        let in_files = frames.filter(|(module, _)| module.function.is_none() && !is_virtual(module));
        for (module, offset) in in_files.filter(|&(module, offset)| self.get(module, offset).is_none()) {
            missing.entry(module).or_default().insert(offset);
        }
        missing
    }

    /// Resolves what these logs need and we lack, from the modules that are still as they were.
    pub fn resolve_missing<'a>(&self, logs: impl IntoIterator<Item = &'a Log>) -> Vec<ModuleSymbols> {
        self.missing(logs)
            .into_par_iter()
            .filter_map(|(module, offsets)| {
                Some(ModuleSymbols { module: module.clone(), addresses: resolve(module, &offsets)? })
            })
            .collect()
    }
}
