//! The public Rust names of the first release, with their types. If one is lost, this does not compile.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{Debug, Display};

use clap::{Args, Parser, ValueEnum};
use ranklens::details::*;
use ranklens::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::program::EXAMPLE;

macro_rules! fields {
    ($($name:ident { $($field:ident: $type:ty),+ })+) => {
        $(const _: fn($name) = |value| {
            $(let _: &$type = &value.$field;)+
            let _: (&dyn Debug, $name) = (&value, value.clone());
        };)+
    };
}

fields! {
    Anomalies { sums: Sums, detector: Option<Detector>, findings: Vec<Finding>,
        functions: Vec<FunctionAnomalies>, bins: Vec<SeverityBin>, start: f64, end: f64,
        ranks: Vec<RankAnomalies>, worst: Vec<OneAnomaly>, call_graph: Option<CallGraph>,
        problems: Vec<Problem> }
    Selection { function: Option<String>, path: Option<String>, rank: Option<Ranks>, start: Option<f64>,
        end: Option<f64>, min_severity: Option<f64>, bins: Bins }
    Settings { detector: Detector, sigma: f64, score_threshold: f64, max_bins: usize,
        global_threshold: bool, step: f64, inclusive: bool }
    Comparison { identical: bool, durations: [f64; 2], ranks: [u64; 2], anomalies: [Sums; 2],
        findings: Vec<Finding>, paths: Vec<PathChange> }
    Races { wildcard_receives: Option<u64>, findings: Vec<Finding>, sites: Vec<Site>,
        problems: Vec<Problem> }
    Divergence { differing_receives: u64, unpaired_messages: u64, findings: Vec<Finding>,
        sites: Vec<Site>, rank_map: Vec<Option<u32>>, rank_distances: Vec<Vec<Option<f64>>>,
        groups: Vec<Vec<usize>>, sliced_by: &'static str, slices: Vec<Slice> }
    RankMatching { match_ranks: bool, method: Method, score: Score, distance: Distance }
    Summary { format: &'static str, origin: Option<i64>, start: f64, end: f64, counts: Counts,
        problems: Vec<Problem>, findings: Vec<Finding>, profile: Vec<StateProfile>,
        balance: Option<Balance>, messages: Vec<MessagePair>, containers: Vec<ContainerSummary>,
        database: Option<DatabaseSummary>, recording: Option<RecordingFacts> }
    Waits { total: f64, patterns: BTreeMap<&'static str, f64>, efficiency: Efficiency,
        findings: Vec<Finding>, waiting: Vec<Waiting>, causes: Vec<WaitCause>,
        critical_path: Vec<Critical>, problems: Vec<Problem> }
    Problem { kind: &'static str, count: u64, place: String, cause: String, action: &'static str }
    CallGraph { function: String, calls: Vec<GraphCall> }
    GraphCall { caller: String, callee: String, count: u64, severity: f64 }
    FunctionAnomalies { name: String, sums: Sums, call_paths: Vec<PathAnomalies> }
    OneAnomaly { id: String, function: String, call_path: String, container: String, rank: Option<u32>,
        thread: Option<u32>, host: Option<String>, start: f64, duration: f64, severity: f64,
        usual: Option<f32>, time_lost: Option<f64>, score: Option<f32>, waited_for: Option<String> }
    PathAnomalies { id: String, frames: Frames, location: Option<String>, sums: Sums }
    PathShare { id: String, sums: Sums }
    RankAnomalies { container: String, rank: Option<u32>, sums: Sums, over_time: Vec<u64> }
    SeverityBin { label: String, from: f64, to: f64, sums: Sums,
        functions: Vec<FunctionAnomalies<PathShare>> }
    Sums { count: u64, severity: f64, time_lost: Option<f64> }
    PathChange { frames: Frames, verdict: &'static str, times: [f64; 2], scatter: f64, counts: [u64; 2],
        anomalies: [u64; 2] }
    Slice { weisfeiler_lehman: Vec<f64>, histogram: Vec<f64>, jumps: bool }
    Place { call: String, function: Option<String>, file: Option<String>, line: Option<u32> }
    Site { kind: Cause, place: Place, count: u64, inferred: bool, runs: u64, first: String,
        call_stack: Vec<String>, times: Vec<f64> }
    Finding { text: String, topic: &'static str, time: Option<f64>, function: Option<String> }
    MessagePair { from: String, to: String, count: u64, inferred: u64, bytes: Option<u64> }
    Balance { ranks: u64, mpi_share: f64, mean: f64, imbalance: f64, most: Load, least: Load }
    Load { container: String, time: f64 }
    StateProfile { name: String, type_name: String, count: u64, exclusive: f64, inclusive: f64,
        share: f64, imbalance: f64, busiest: String }
    ContainerSummary { path: String, type_name: String, rank: Option<u32>, start: f64, end: f64 }
    Counts { containers: u64, states: u64, links: u64, events: u64, variables: u64 }
    DatabaseSummary { records: BTreeMap<String, u64>, facts: BTreeMap<String, String> }
    Efficiency { parallel: f64, load_balance: f64, communication: f64, serialisation: f64, transfer: f64 }
    Critical { at: Where, time: f64, imbalance: f64 }
    WaitCause { who: Who, at: Where, cost: f64, spread: f64 }
    Waiting { pattern: &'static str, who: Who, at: Where, time: f64 }
    Where { place: String, frames: Frames }
    Who { container: String, rank: Option<u32> }
    RecordingFacts { failed_polls: u64, unfollowed: BTreeMap<String, u64>,
        unfinished: Vec<Unfinished>, without_lines: Vec<String> }
    Unfinished { rank: u32, call: Option<String>, state: String }
}

const _: fn(&Run) -> Summary = summarize;
const _: fn(&Run) -> Result<Waits, Error> = find_waits;
const _: fn(&Run) -> Result<Races, Error> = find_races;
const _: fn(&Run, &Settings, &Selection) -> Result<Anomalies, Error> = find_anomalies;
const _: fn([&Run; 2], f64) -> Result<Comparison, Error> = compare;
const _: fn(&[&Run], &RankMatching) -> Result<Divergence, Error> = diff;
const _: fn(Vec<OsString>) -> u8 = run_command_line;
const _: fn(&Run) -> Vec<Problem> = Run::problems;
const _: fn(&Frames) -> Vec<String> = Frames::to_vec;
const _: fn(&Frames) -> Option<String> = Frames::location;
const _: fn(&Problem) -> &dyn Display = |problem| problem;
const _: fn(&Allocator) -> &dyn std::alloc::GlobalAlloc = |allocator| allocator;
const _: [fn(String) -> Error; 2] = [Error::Input, Error::Usage];
const _: fn(std::io::Error) -> Error = Error::Output;
const _: [Cause; 4] = [Cause::Race, Cause::Program, Cause::Unknown, Cause::Consequence];

const fn is_result<T: Serialize + Send + Sync>() {}
const fn are_options<T: Args + Default + DeserializeOwned>() {}
const fn are_values<T: ValueEnum + Copy + Default + Eq + Serialize + DeserializeOwned>(_: &[T]) {}

const _: () = {
    is_result::<(Summary, Anomalies, Waits, Races, Comparison, Divergence, Selection, RankMatching)>();
    are_options::<Settings>();
    are_options::<Selection>();
    are_options::<RankMatching>();
    are_values(&[Detector::Robust, Detector::Sstd, Detector::Hbos, Detector::Copod]);
    are_values(&[Bins::Tenths, Bins::Decades]);
    are_values(&[Method::Peers, Method::MetaScore]);
    are_values(&[Score::Successors, Score::Predecessors]);
    are_values(&[Distance::Euclidean, Distance::Cosine]);
};

#[derive(Parser)]
struct OwnProgram {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    selection: Selection,
}

#[test]
fn another_program_can_take_our_options_as_its_flags() {
    let mut own = OwnProgram::parse_from(["own", "--rank", "2", "--detector", "sstd"]);
    own.update_from(["own", "--sigma", "3", "--detector", "sstd"]);
    assert_eq!(own.settings.sigma, 3.0);
    let found = find_anomalies(&open(EXAMPLE).unwrap(), &own.settings, &own.selection).unwrap();
    assert_eq!(found.detector, Some(Detector::Sstd));
    assert_eq!(Vec::from_iter(found.ranks.iter().map(|own| own.rank)), [Some(2)]);
    assert_eq!(String::from("0,4-7".parse::<Ranks>().unwrap()), "0-0,4-7");
}
