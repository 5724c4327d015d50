//! The C sources of the recorder's three parts. The agent starts a program with the gate
//! preloaded, and the gate loads the layer, which records.

use std::fmt::Debug;

use itertools::Itertools;

use super::launch::{EXEC_AGENT, FORK_AGENT, SETTINGS};
use super::wrappers::{gates, wrappers};
use crate::read::recording::folder::{
    CLAIMS, EXCUSE, OUTPUT_SUFFIX, RUN_PREFIX, SAMPLES_SUFFIX, SCRIPTS, SPAWNED_PREFIX,
};
use crate::read::recording::{
    DEEPEST_STACK, INTERPRETER, MOST_EVENTS, RECORDED_STATES, SOURCES, SetupKey, Tag, UNKNOWN_FUNCTION,
};

const ENVIRONMENT: &str = include_str!("layer/environment.h");
const HOOKS: &str = include_str!("layer/hooks.h");
const LAUNCH: &str = include_str!("layer/launch.h");

/// The variant `PerfEvent` becomes `PREFIX_PERF_EVENT`.
fn enumeration(prefix: &str, first: usize, variants: &[impl Debug]) -> String {
    let constant = |(code, variant)| {
        let spell = |letter: char| {
            if letter.is_uppercase() { format!("_{letter}") } else { letter.to_uppercase().collect() }
        };
        format!("{prefix}{} = {code}", format!("{variant:?}").chars().map(spell).join(""))
    };
    format!("enum {{ {} }};\n", (first..).zip(variants).map(constant).join(", "))
}

/// What C must know of our names and numbers, followed by `parts`.
fn source(parts: &[&str]) -> String {
    let texts = [
        ("SETTINGS", SETTINGS),
        ("FORK_AGENT", FORK_AGENT),
        ("EXEC_AGENT", EXEC_AGENT),
        ("CLAIMS", CLAIMS),
        ("SCRIPTS", SCRIPTS),
        ("OUTPUT_SUFFIX", OUTPUT_SUFFIX),
        ("EXCUSE", EXCUSE),
        ("RUN_PREFIX", RUN_PREFIX),
        ("SPAWNED_PREFIX", SPAWNED_PREFIX),
        ("SAMPLES_SUFFIX", SAMPLES_SUFFIX),
        ("INTERPRETER_FILE", INTERPRETER),
        ("UNKNOWN_NAME", UNKNOWN_FUNCTION),
    ];
    let definitions = texts.map(|(name, text)| format!("#define {name} \"{text}\"\n")).concat();
    let states = RECORDED_STATES.len();
    let constants = [
        enumeration("TAG", 1, &Tag::ALL),
        super::script::constants(),
        enumeration("SETUP", 0, &SetupKey::ALL),
        enumeration("SOURCE", 0, &SOURCES),
        enumeration("STATE", 0, &RECORDED_STATES),
        format!(
            "enum {{ DEEPEST_STACK = {DEEPEST_STACK}, MOST_EVENTS = {MOST_EVENTS}, STATES = {states} }};\n"
        ),
    ]
    .concat();
    ["#define _GNU_SOURCE\n", &definitions, &constants, include_str!("layer/settings.h"), &parts.concat()]
        .concat()
}

pub(super) fn agent() -> String {
    source(&[ENVIRONMENT, LAUNCH, include_str!("layer/agent.c")])
}

pub(super) fn gate() -> String {
    source(&[
        ENVIRONMENT,
        HOOKS,
        include_str!("layer/originals.h"),
        include_str!("layer/programs.h"),
        include_str!("layer/lives.h"),
        include_str!("layer/signals.h"),
        include_str!("layer/gate.h"),
        &gates(),
    ])
}

pub(super) fn layer() -> String {
    source(&[
        LAUNCH,
        HOOKS,
        include_str!("layer/stream.h"),
        include_str!("layer/job.h"),
        include_str!("layer/setup.h"),
        include_str!("layer/modules.h"),
        include_str!("layer/processors.h"),
        include_str!("layer/frame_rules.h"),
        include_str!("layer/unwind.h"),
        include_str!("layer/python_layouts.h"),
        include_str!("layer/python_memory.h"),
        include_str!("layer/python_code.h"),
        include_str!("layer/python.h"),
        include_str!("layer/numbering.h"),
        include_str!("layer/sites.h"),
        include_str!("layer/places.h"),
        include_str!("layer/streak.h"),
        include_str!("layer/kernel_files.h"),
        include_str!("layer/counters.h"),
        include_str!("layer/stretches.h"),
        include_str!("layer/sampled.h"),
        include_str!("layer/sample_file.h"),
        include_str!("layer/watcher.h"),
        include_str!("layer/calls.h"),
        include_str!("layer/sampling.h"),
        include_str!("layer/polls.h"),
        include_str!("layer/control.h"),
        include_str!("layer/marks.h"),
        include_str!("layer/facts.h"),
        include_str!("layer/awaited.h"),
        include_str!("layer/accesses.h"),
        include_str!("layer/collectives.h"),
        include_str!("layer/neighbours.h"),
        include_str!("layer/hash.h"),
        include_str!("layer/devices.h"),
        include_str!("layer/layouts.h"),
        include_str!("layer/datatypes.h"),
        include_str!("layer/buffers.h"),
        include_str!("layer/contents.h"),
        include_str!("layer/shares.h"),
        include_str!("layer/library.h"),
        include_str!("layer/script.h"),
        include_str!("layer/stand_ins.h"),
        include_str!("layer/steering.h"),
        include_str!("layer/lifetime.h"),
        &wrappers(),
    ])
}
