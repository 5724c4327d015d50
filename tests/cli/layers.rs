//! What each module must not know. The rules are checked on the real imports and paths of the sources.

use std::collections::{BTreeMap, BTreeSet};

use crate::imports::{Crate, Files, Path};

/// Every top-level module has a place here, and may use those in its own and in earlier places.
const ORDER: [&[&str]; 16] = [
    &["error", "folders", "interrupt", "memory", "progress"],
    &["model"],
    &["settle"],
    &["read"],
    &["analysis"],
    &["findings"],
    &["write"],
    &["signals"],
    &["record"],
    &["replay"],
    &["bisect"],
    &["pieces"],
    &["convert"],
    &["view"],
    &["cli"],
    &["binding", "details"],
];

/// Paths that some layers may not use, though the order would let them.
const BANS: [(&str, &[&str]); 4] = [
    ("crate::read", &["analysis", "findings", "write"]),
    ("std::fs", &["model", "settle", "analysis", "findings"]),
    ("std::io", &["settle", "analysis", "findings"]),
    // What a call does is in the model's tables.
    ("crate::model::MpiFunction::named", &["analysis", "findings", "view", "cli"]),
];

/// The fields of a run that tell where it came from, which no analysis may ask.
const ORIGIN: [&str; 3] = ["recording", "database", "format"];

/// The modules of `analysis` that any analysis may use. Each of the others is an analysis.
const HELPERS: [&str; 12] = [
    "bill",
    "cut",
    "events",
    "frames",
    "period",
    "places",
    "ranks",
    "sample_sums",
    "sampled",
    "slices",
    "total",
    "words",
];

/// The modules directly in each of these must form no cycle.
const ACYCLIC: [&str; 3] = ["crate", "crate::analysis", "crate::read"];

fn place(layer: &str) -> Option<usize> {
    ORDER.iter().position(|layers| layers.contains(&layer))
}

/// The module directly in `parent` that a path lies in.
fn child_of<'a>(code: &Crate, parent: &str, path: &'a [String]) -> Option<&'a str> {
    let depth = parent.split("::").count();
    let module = path.get(..=depth).filter(|module| code.modules.contains_key(*module))?;
    module[..depth].iter().eq(parent.split("::")).then(|| module[depth].as_str())
}

/// Why a module must not mention a path, if so.
fn objection(code: &Crate, module: &Path, path: &Path) -> Option<String> {
    let (layer, spelled) = (module.get(1)?.as_str(), path.join("::"));
    let is_within = |prefix: &str| format!("{spelled}::").starts_with(&format!("{prefix}::"));
    if let Some(used) = child_of(code, "crate", path).filter(|&used| place(used) > place(layer)) {
        return Some(format!("uses the later layer {used}"));
    }
    if let Some((ban, _)) = BANS.iter().find(|(ban, layers)| layers.contains(&layer) && is_within(ban)) {
        return Some(format!("uses {ban}"));
    }
    if is_within("clap") && layer != "cli" {
        return Some("uses clap".into());
    }
    if ACYCLIC.iter().any(|parent| spelled == format!("{parent}::*")) {
        return Some(format!("imports {spelled}, which hides what it uses"));
    }
    let (own, used) = (child_of(code, "crate::analysis", module)?, child_of(code, "crate::analysis", path)?);
    (own != used && !HELPERS.contains(&used)).then(|| format!("uses the analysis {used}"))
}

/// Each group of modules directly in `parent` that all reach each other.
fn cycles(code: &Crate, parent: &str) -> BTreeSet<Vec<String>> {
    let mut reaches: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for module in code.modules.keys() {
        let Some(own) = child_of(code, parent, module) else { continue };
        let mentions = code.mentions(module);
        let used =
            mentions.iter().filter_map(|path| child_of(code, parent, path)).filter(|&used| used != own);
        reaches.entry(own.into()).or_default().extend(used.map(String::from));
    }
    // Warshall's transitive closure.
    for via in Vec::from_iter(reaches.keys().cloned()) {
        let onward = reaches[&via].clone();
        reaches.values_mut().filter(|own| own.contains(&via)).for_each(|own| own.extend(onward.clone()));
    }
    let group = |(own, reached): (&String, &BTreeSet<String>)| {
        Vec::from_iter(reached.iter().filter(|&other| reaches[other].contains(own)).cloned())
    };
    reaches.iter().map(group).filter(|group| !group.is_empty()).collect()
}

/// Whether a literal is, or begins, the name of an MPI function. A sentence that mentions one is not.
fn spells_mpi(literal: &str) -> bool {
    let text = literal.trim_start_matches(['b', 'r', '#']).trim_matches(['"', '#']).to_lowercase();
    let is_word = text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_word && (text.starts_with("mpi") || text.starts_with("pmpi"))
}

fn violations(files: Files) -> Vec<String> {
    let (code, mut found) = (Crate::read(files), BTreeSet::new());
    for (module, content) in code.modules.iter().filter(|(module, _)| module.len() > 1) {
        let mut faults =
            Vec::from_iter(code.mentions(module).iter().filter_map(|path| objection(&code, module, path)));
        if module.len() == 2 && place(&module[1]).is_none() {
            faults = vec!["has no place in the order".into()];
        }
        if module[1] == "analysis" {
            let asked = ORIGIN.iter().filter(|field| content.fields.contains(**field));
            faults.extend(asked.map(|field| format!("looks at .{field}")));
            let names = content.literals.iter().filter(|literal| spells_mpi(literal));
            faults.extend(names.map(|name| format!("knows the name {name}")));
        }
        found.extend(faults.iter().map(|fault| format!("{} {fault}", module[1..].join("::"))));
    }
    for parent in ACYCLIC {
        found.extend(
            cycles(&code, parent).iter().map(|group| format!("a cycle in {parent}: {}", group.join(", "))),
        );
    }
    found.into_iter().collect()
}

#[test]
fn the_sources_keep_the_rules() {
    let found = violations(&|file| std::fs::read_to_string(format!("src/{file}")).ok());
    assert!(found.is_empty(), "{found:#?}");
}

/// The violations of a small, sound crate to whose files some code is added.
fn with_added(additions: &[(&str, &str)]) -> Vec<String> {
    let mut files = BTreeMap::from([
        ("lib.rs", "mod model; mod settle; mod read; mod analysis; mod findings; mod cli; pub use findings::Waits;"),
        ("model.rs", "mod functions { pub struct MpiFunction; } pub use functions::MpiFunction;"),
        ("settle.rs", "use crate::model::Run;"),
        ("read/mod.rs", "mod paje; mod otf2; mod input; pub use input::Input;"),
        ("read/paje.rs", "use super::Input;"),
        ("read/otf2.rs", "use crate::settle;"),
        ("read/input.rs", "use std::{fs, io};"),
        ("analysis/mod.rs", "mod waits; mod anomalies; mod words; mod frames;"),
        ("analysis/waits.rs", "use super::words;"),
        ("analysis/anomalies.rs", "use super::{frames, words::count};"),
        ("analysis/words.rs", ""),
        ("analysis/frames.rs", "use super::words;"),
        ("findings.rs", "use crate::analysis::{anomalies, waits}; pub struct Waits;"),
        ("cli.rs", "use clap::Args; fn f() { run.format; crate::read::open(); }"),
    ].map(|(file, text)| (file, text.to_owned())));
    additions.iter().for_each(|(file, text)| files.entry(file).or_default().push_str(text));
    violations(&|file| files.get(file).cloned())
}

#[test]
fn a_breach_is_found_however_it_is_spelled() {
    let cases = [
        ("use super::anomalies::Detection;", "uses the analysis anomalies"),
        ("use crate::{model::Run, analysis::{anomalies::{self as a}}};", "uses the analysis anomalies"),
        ("mod inner { fn f(_: Vec<super::super::anomalies::A>) {} } ", "uses the analysis anomalies"),
        ("use crate::analysis as all; fn f() { all::anomalies::find(); }", "uses the analysis anomalies"),
        ("fn f() { format!(\"{}\", (1, crate::read::open())); }", "uses crate::read"),
        ("use std::{fmt, fs::File};", "uses std::fs"),
        ("use super::*;", "imports crate::analysis::*, which hides what it uses"),
        ("#[derive(Clone, clap::Args)] struct Options;", "uses clap"),
        (
            "use crate::model::MpiFunction as F; fn f() { names.map(F::named); }",
            "uses crate::model::MpiFunction::named",
        ),
        (r#"fn f() { name.starts_with(b"MPI_"); }"#, r#"knows the name b"MPI_""#),
        (r#"fn f() { matches!(name, "pmpi_test"); }"#, r#"knows the name "pmpi_test""#),
        (r#"const POLL: &str = "MPI_Test";"#, r#"knows the name "MPI_Test""#),
        ("fn f() { graph.run.recording.is_some(); }", "looks at .recording"),
        ("fn f(Run { database, .. }: &Run) {}", "looks at .database"),
        ("fn f() { assert!(runs[0].format == \"paje\"); }", "looks at .format"),
    ];
    for (code, fault) in cases {
        let found = with_added(&[("analysis/waits.rs", code)]);
        assert!(
            matches!(&found[..], [only] if only.starts_with("analysis::waits") && only.ends_with(fault)),
            "{code}: {found:?}"
        );
    }
}

#[test]
fn the_order_holds_also_through_a_name_that_the_root_exports() {
    assert_eq!(
        with_added(&[("analysis/words.rs", "fn f() -> crate::Waits {}")]),
        ["a cycle in crate: analysis, findings", "analysis::words uses the later layer findings"]
    );
    assert_eq!(
        with_added(&[("settle.rs", "use super::analysis;")]),
        ["settle uses the later layer analysis"]
    );
    assert_eq!(with_added(&[("lib.rs", "mod extra {}")]), ["extra has no place in the order"]);
}

#[test]
fn a_cycle_is_found_through_several_modules_and_a_reexport() {
    assert_eq!(
        with_added(&[
            ("read/input.rs", "fn f() { super::otf2::open() }"),
            ("read/otf2.rs", "use super::paje;")
        ]),
        ["a cycle in crate::read: input, otf2, paje"]
    );
    assert_eq!(
        with_added(&[("analysis/words.rs", "use super::frames;")]),
        ["a cycle in crate::analysis: frames, words"]
    );
}

#[test]
fn comments_strings_and_unit_tests_are_no_imports() {
    let code = r#"
        ///MPI_Send
        /// As [`crate::cli::run`] shows it.
        pub(in crate::analysis) fn f(format: &str) -> String { format!("MPI_Send, crate::read and run.recording") }
        #[cfg(test)]
        mod tests { use crate::read::open; }"#;
    assert_eq!(with_added(&[("analysis/waits.rs", code)]), [""; 0]);
}
