//! What is in a run, where its time went, and what to look at first.

use std::collections::BTreeMap;

use serde::Serialize;

use super::finding::{Claim, Finding};
use super::phase::About;
use super::remarks::Remark;
use super::{hang, threads};
use crate::analysis::contents::Contents;
use crate::analysis::contents::functions::{FunctionProfile, functions};
use crate::analysis::contents::marks::MarkedPhase;
use crate::analysis::contents::messages::{MessagePair, message_pairs};
use crate::analysis::contents::profile::{Balance, StateProfile, profile};
use crate::analysis::contents::setup::{
    RunSetup, SampledThread, SampledTime, sampled_threads, sampled_time, setup,
};
use crate::analysis::hang::{Ending, Hang, ending};
use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::steps::Steps;
use crate::model::{COMPUTATION, ContainerPaths, Problem, RecordingFacts, Run, TimeUnit};
use crate::progress::Step;

/// The result of `ranklens summary`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The input's format, such as `paje`.
    pub format: &'static str,
    /// Nanoseconds since 1970 at time 0, if the input tells.
    pub origin: Option<i64>,
    /// What the times count.
    pub time_unit: TimeUnit,
    /// The part of the run that it is about.
    #[serde(flatten)]
    pub(crate) about: About,
    /// The phases that the program marked, the longest first.
    pub(crate) phases: Vec<MarkedPhase>,
    /// The first instant.
    pub start: f64,
    /// The last instant.
    pub end: f64,
    /// How many rows of each kind there are.
    pub counts: Counts,
    /// What was repaired or lost while reading.
    pub problems: Vec<Problem>,
    /// What stands out, in sentences.
    pub findings: Vec<Finding>,
    /// Where the time went, in sentences.
    pub remarks: Vec<Finding>,
    /// Why the job did not end, or its collectives that do not match.
    pub(crate) hang: Option<Hang>,
    /// The job is stuck, and no window leaves that out.
    #[serde(skip)]
    pub(crate) is_dwarfed_by_hang: bool,
    /// The main loop, if there is one.
    pub(crate) steps: Option<Steps>,
    /// The states, the largest exclusive time first.
    pub profile: Vec<StateProfile>,
    /// The sampled functions, the most self time first.
    pub functions: Vec<FunctionProfile>,
    /// The time of all samples, if there are any.
    pub sampled: Option<SampledTime>,
    /// That of each thread.
    pub threads: Vec<SampledThread>,
    /// How evenly the ranks work, if the run has MPI calls.
    pub balance: Option<Balance>,
    /// The links between each pair of containers, the most first.
    pub messages: Vec<MessagePair>,
    /// Every container but the root, each before its children.
    pub containers: Vec<ContainerSummary>,
    /// What identifies the run, if the input tells.
    pub setup: Option<RunSetup>,
    /// What a Chimbuko database holds in place of a trace.
    pub database: Option<DatabaseSummary>,
    /// What only a recording knows.
    pub recording: Option<RecordingFacts>,
}

/// The contents of a provenance database.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DatabaseSummary {
    /// How many records each collection has.
    pub records: BTreeMap<String, u64>,
    /// Facts about the run, such as its command line.
    pub facts: BTreeMap<String, String>,
}

/// How many rows of each kind a run has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Containers, with the root.
    pub containers: u64,
    /// States.
    pub states: u64,
    /// Links, with the inferred ones.
    pub links: u64,
    /// Point events.
    pub events: u64,
    /// Steps of variables.
    pub variables: u64,
}

/// One container.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ContainerSummary {
    /// Its unique path, such as `node-2/rank-5`.
    pub path: String,
    /// The name of its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The MPI rank that it is or belongs to.
    pub rank: Option<u32>,
    /// The host that it ran on.
    pub host: Option<String>,
    /// The cores there on which it might run, such as `0-3,8`.
    pub cores: Option<String>,
    /// When it began.
    pub start: f64,
    /// When it ended.
    pub end: f64,
}

/// The summary, with only the findings that follow from its own tables.
pub(super) fn outline(run: &Run) -> Summary {
    let _step = Step::open_ended("summing up");
    let mut contents = Contents::default();
    contents.add(&run.catalog.names, &run.tables);
    outline_of(run, contents, ending(run))
}

/// For a run whose rows have gone into `contents`.
pub(crate) fn outline_of(run: &Run, contents: Contents, ending: Ending) -> Summary {
    let Contents { tallies, traffic, marks, spent, counted, events, variables } = contents;
    let (catalog, paths) = (&run.catalog, ContainerPaths::new(&run.catalog));
    let teams = Teams::of(catalog, &spent, tallies.containers());
    let (profile, messages) =
        rayon::join(|| profile(run, &tallies, &teams, &paths), || message_pairs(traffic, &paths));
    let describe = |id| {
        let container: &crate::model::Container = &catalog[id];
        let type_name = catalog.names.text(catalog[container.type_id].name).into();
        ContainerSummary {
            path: paths.of(id),
            type_name,
            rank: container.rank,
            host: container.host.map(|host| catalog.names.text(host).into()),
            cores: container.cores.map(|cores| catalog.names.text(cores).into()),
            start: container.start,
            end: container.end,
        }
    };
    let (start, end) = run.span();
    let chosen = Vec::from_iter(catalog.preorder().into_iter().filter(|&id| run.is_chosen(id)));
    let mut summary = Summary {
        format: run.format,
        origin: (run.origin != 0).then_some(run.origin),
        time_unit: run.time_unit(),
        about: About::of(&[run]),
        phases: marks.list(catalog),
        start,
        end,
        counts: Counts {
            containers: chosen.len() as u64,
            states: tallies.states(),
            links: messages.iter().map(|pair| pair.count).sum(),
            events,
            variables,
        },
        problems: run.problems(),
        findings: [hang::findings(run, &ending), threads::findings(run, &spent, &teams)].concat(),
        remarks: Vec::new(),
        is_dwarfed_by_hang: ending.hang.as_ref().is_some_and(|hang| hang.is_stuck) && !run.ends_early(),
        hang: ending.hang,
        steps: None,
        profile: profile.states,
        functions: functions(catalog, &spent, &teams, &paths),
        sampled: sampled_time(&spent, &teams),
        threads: sampled_threads(&spent, &teams, &paths),
        setup: setup(catalog, &counted),
        balance: profile.balance,
        messages,
        containers: chosen.into_iter().skip(1).map(describe).collect(),
        recording: run.recording.clone(),
        database: run.database.as_ref().map(|database| DatabaseSummary {
            records: database.collections.clone(),
            facts: database.facts.clone(),
        }),
    };
    let word = |remark| Finding::of(Claim::Remark(remark), run.time_unit());
    summary.remarks = remarks(&summary, catalog.setup.samples_running()).into_iter().map(word).collect();
    summary.recording.iter_mut().for_each(RecordingFacts::forget_stances);
    summary
}

/// The program's function with the most time of its own, if it has enough to matter.
fn hottest(summary: &Summary) -> Option<Remark> {
    const NOTABLE: f64 = 0.01;
    let programs = summary.functions.iter().filter(|function| function.is_programs);
    let function = programs.rev().max_by(|a, b| a.counted.total_cmp(&b.counted))?;
    let whole = summary.sampled?.counted;
    let is_mostly_beside_the_work = function.counted < function.own / 2.0;
    let remark = || Remark::Hottest { function: Box::new(function.clone()), share: function.counted / whole };
    (function.counted > NOTABLE * whole && !is_mostly_beside_the_work).then(remark)
}

/// A state that is alone in its container is a label more than a cost, unless all are.
fn most_time(profile: &[StateProfile], knows_functions: bool) -> Option<Remark> {
    let place = profile.iter().position(|own| !own.is_alone && own.exclusive > 0.0).unwrap_or(0);
    let top = profile.get(place).filter(|top| top.exclusive > 0.0)?;
    let label = (place > 0).then(|| profile[0].name.clone());
    (!knows_functions || top.name != COMPUTATION).then(|| Remark::MostTime { top: top.clone(), label })
}

fn remarks(summary: &Summary, samples_running: bool) -> Vec<Remark> {
    /// A pair is remarked on from this many times the mean number of messages.
    const BUSY: f64 = 3.0;
    let mut remarks = Vec::new();
    // Ticks do not say where the time went.
    if !summary.time_unit.is_logical() {
        remarks.extend(hottest(summary).filter(|_| samples_running));
        remarks.extend(most_time(&summary.profile, !remarks.is_empty()));
        remarks.extend(summary.balance.clone().map(Remark::Balance));
    }
    if let Some(top) = summary.messages.first() {
        let mean = summary.counts.links as f64 / summary.messages.len() as f64;
        if top.count as f64 >= BUSY * mean {
            remarks.push(Remark::BusyPair { pair: top.clone(), mean });
        }
    }
    remarks
}
