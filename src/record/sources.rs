//! The C sources of the recorder's three parts. The agent starts a program with the gate
//! preloaded, and the gate loads the layer, which records.

use super::launch::{EXEC_AGENT, FORK_AGENT, SETTINGS};
use super::wrappers::{gates, wrappers};
use crate::read::recording::folder::{CLAIMS, EXCUSE, RUN_PREFIX, SPAWNED_PREFIX};
use crate::read::recording::{DEEPEST_STACK, Tag};

const ENVIRONMENT: &str = include_str!("layer/environment.h");
const LAUNCH: &str = include_str!("layer/launch.h");

/// What C must know of our names and numbers, followed by `parts`.
fn source(parts: &[&str]) -> String {
    let texts = [
        ("SETTINGS", SETTINGS),
        ("FORK_AGENT", FORK_AGENT),
        ("EXEC_AGENT", EXEC_AGENT),
        ("CLAIMS", CLAIMS),
        ("EXCUSE", EXCUSE),
        ("RUN_PREFIX", RUN_PREFIX),
        ("SPAWNED_PREFIX", SPAWNED_PREFIX),
    ];
    let definitions = texts.map(|(name, text)| format!("#define {name} \"{text}\"\n")).concat();
    let tags = Tag::ALL.map(|tag| format!("TAG_{} = {}", format!("{tag:?}").to_uppercase(), tag as u8));
    let constants = format!("enum {{ {}, DEEPEST_STACK = {DEEPEST_STACK} }};\n", tags.join(", "));
    ["#define _GNU_SOURCE\n", &definitions, &constants, include_str!("layer/settings.h"), &parts.concat()]
        .concat()
}

pub(super) fn agent() -> String {
    source(&[ENVIRONMENT, LAUNCH, include_str!("layer/agent.c")])
}

pub(super) fn gate() -> String {
    source(&[ENVIRONMENT, include_str!("layer/programs.h"), include_str!("layer/gate.h"), &gates()])
}

pub(super) fn layer() -> String {
    source(&[
        LAUNCH,
        include_str!("layer/stream.h"),
        include_str!("layer/job.h"),
        include_str!("layer/sites.h"),
        include_str!("layer/poll_sites.h"),
        include_str!("layer/streak.h"),
        include_str!("layer/calls.h"),
        include_str!("layer/polls.h"),
        include_str!("layer/marks.h"),
        include_str!("layer/facts.h"),
        include_str!("layer/accesses.h"),
        include_str!("layer/collectives.h"),
        include_str!("layer/neighbours.h"),
        include_str!("layer/lifetime.h"),
        &wrappers(),
    ])
}
