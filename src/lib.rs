//! What happened in a parallel run, what was slow, and why two runs differ.
//!
//! ```
//! let run = ranklens::open("examples/runs/stencil.trace")?;
//! let summary = ranklens::summarize(&run);
//! assert_eq!(summary.counts.containers, 9);
//! # Ok::<(), ranklens::Error>(())
//! ```

mod analysis;
#[doc(hidden)]
pub mod binding;
mod bisect;
mod cli;
mod convert;
mod error;
mod findings;
mod folders;
mod interrupt;
mod memory;
mod model;
mod pieces;
mod progress;
mod read;
mod record;
mod replay;
mod settle;
mod signals;
mod view;
mod write;

pub use analysis::anomalies::selection::{Bins, Selection};
pub use analysis::anomalies::{Detector, Settings};
pub use analysis::divergence::meta_score::{Distance, Score};
pub use analysis::divergence::{Cause, Method, RankMatching};
pub use analysis::ranks::Ranks;
#[doc(hidden)]
pub use cli::run_command_line;
pub use error::Error;
pub use findings::anomalies::Anomalies;
pub use findings::comparison::{Comparison, compare};
pub use findings::divergence::{Divergence, diff};
pub use findings::inquiry::{find_anomalies, find_waits, summarize};
pub use findings::races::{Races, find_races};
pub use findings::summary::Summary;
pub use findings::waits::Waits;
#[doc(hidden)]
pub use memory::Allocator;
pub use model::{Problem, Run, TimeUnit};
pub use read::open;

/// What the results are made of.
pub mod details {
    pub use crate::analysis::anomalies::call_graph::{CallGraph, GraphCall};
    pub use crate::analysis::anomalies::report::{
        FunctionAnomalies, OneAnomaly, PathAnomalies, PathShare, RankAnomalies, SeverityBin,
    };
    pub use crate::analysis::anomalies::tally::Sums;
    pub use crate::analysis::comparison::PathChange;
    pub use crate::analysis::comparison::functions::FunctionChange;
    pub use crate::analysis::contents::functions::{FunctionProfile, HotLine, Spread};
    pub use crate::analysis::contents::messages::MessagePair;
    pub use crate::analysis::contents::profile::{Balance, Load, StateProfile};
    pub use crate::analysis::contents::setup::{RunSetup, SampledThread, SampledTime};
    pub use crate::analysis::divergence::kernels::Slice;
    pub use crate::analysis::divergence::sites::{Place, Site};
    pub use crate::analysis::frames::Frames;
    pub use crate::analysis::places::SourceLine;
    pub use crate::analysis::sampled::{FunctionExcess, Reason, Usage};
    pub use crate::analysis::waits::efficiency::{Efficiency, Factors, Hybrid};
    pub use crate::analysis::waits::report::{Critical, WaitCause, Waiting, Where, Who};
    pub use crate::findings::Finding;
    pub use crate::findings::summary::{ContainerSummary, Counts, DatabaseSummary};
    pub use crate::findings::waits::UnjudgedCalls;
    pub use crate::model::{RecordingFacts, Unfinished};
}

#[cfg(test)]
#[path = "../tests/cli/traces.rs"]
#[expect(dead_code, reason = "the tests of the program use the rest")]
mod traces;

/// The settings of every property test: the same cases on each run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
