//! What is in a run, where its time went, and what to look at first.

use std::collections::BTreeMap;

use serde::Serialize;

use super::anomalies::{Detection, Settings};
use super::contents::Contents;
use super::digest::digest;
use super::messages::{MessagePair, message_pairs};
use super::profile::{Balance, StateProfile, profile};
use super::words::{capital, count, counted, percent, rank_list, shorten};
use crate::findings::Finding;
use crate::findings::waits::analyse;
use crate::model::{ContainerPaths, Problem, RecordingFacts, Run, TimeUnit};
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
    /// The states, the largest exclusive time first.
    pub profile: Vec<StateProfile>,
    /// How evenly the ranks work, if the run has MPI calls.
    pub balance: Option<Balance>,
    /// The links between each pair of containers, the most first.
    pub messages: Vec<MessagePair>,
    /// Every container but the root, each before its children.
    pub containers: Vec<ContainerSummary>,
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
    /// When it began.
    pub start: f64,
    /// When it ended.
    pub end: f64,
}

/// Describes a run, and opens with the findings of all analyses.
pub fn summarize(run: &Run) -> Summary {
    let analyses = || {
        Detection::new(run, &Settings::default()).map(|detection| (analyse(run, &detection).ok(), detection))
    };
    let (mut summary, analyses) = rayon::join(|| outline(run), analyses);
    if let Ok((waits, detection)) = analyses {
        summary.findings = digest(run, &summary.findings, &detection, waits.as_ref());
    }
    summary
}

/// The summary, with only the findings that follow from its own tables.
pub(crate) fn outline(run: &Run) -> Summary {
    let _step = Step::open_ended("summing up");
    let mut contents = Contents::default();
    contents.add(&run.tables);
    outline_of(run, contents)
}

/// For a run whose rows have gone into `contents`.
pub(crate) fn outline_of(run: &Run, Contents { tallies, traffic, events, variables }: Contents) -> Summary {
    let (catalog, paths) = (&run.catalog, ContainerPaths::new(&run.catalog));
    let (profile, messages) =
        rayon::join(|| profile(run, &tallies, &paths), || message_pairs(traffic, &paths));
    let describe = |id| {
        let container: &crate::model::Container = &catalog[id];
        let type_name = catalog.names.text(catalog[container.type_id].name).into();
        ContainerSummary {
            path: paths.of(id),
            type_name,
            rank: container.rank,
            start: container.start,
            end: container.end,
        }
    };
    let (start, end) = run.span();
    let mut summary = Summary {
        format: run.format,
        origin: (run.origin != 0).then_some(run.origin),
        time_unit: run.time_unit(),
        start,
        end,
        counts: Counts {
            containers: catalog.containers.len() as u64,
            states: tallies.states(),
            links: messages.iter().map(|pair| pair.count).sum(),
            events,
            variables,
        },
        problems: run.problems(),
        findings: Vec::new(),
        profile: profile.states,
        balance: profile.balance,
        messages,
        containers: catalog.preorder().into_iter().skip(1).map(describe).collect(),
        recording: run.recording.clone(),
        database: run.database.as_ref().map(|database| DatabaseSummary {
            records: database.collections.clone(),
            facts: database.facts.clone(),
        }),
    };
    // Ticks do not say where the time went.
    let is_timed = !run.time_unit().is_logical();
    let sentences = [
        ("unfinished", unfinished(&summary)),
        ("profile", most_time(&summary).filter(|_| is_timed)),
        ("balance", balance(&summary).filter(|_| is_timed)),
        ("messages", hot_pair(&summary)),
    ];
    summary.findings =
        sentences.into_iter().filter_map(|(topic, text)| Some(Finding::new(topic, text?))).collect();
    summary
}

/// Ranks that were in the same state are named together.
fn unfinished(summary: &Summary) -> Option<String> {
    const MOST: usize = 12;
    let mut states: indexmap::IndexMap<&str, Vec<u32>> = indexmap::IndexMap::new();
    summary
        .recording
        .as_ref()?
        .unfinished
        .iter()
        .for_each(|thread| states.entry(&thread.state).or_default().push(thread.rank));
    let describe = |(state, ranks): (&&str, &Vec<u32>)| {
        format!(" {} {} {state}.", capital(&rank_list(ranks)), if ranks.len() == 1 { "was" } else { "were" })
    };
    let more = if states.len() > MOST { " --json lists the others." } else { "" };
    (!states.is_empty()).then(|| {
        format!("The job did not finish.{}{more}", states.iter().take(MOST).map(describe).collect::<String>())
    })
}

fn most_time(summary: &Summary) -> Option<String> {
    let top = summary.profile.first().filter(|top| top.exclusive > 0.0)?;
    let (name, time, share) =
        (shorten(&top.name), summary.time_unit.duration(top.exclusive), percent(top.share));
    let mut sentence = format!(
        "{name} takes the most time: {time} over all containers, {share} of all states of the type {}.",
        shorten(&top.type_name)
    );
    if top.imbalance >= 1.5 {
        sentence += &format!(" {} has {:.1} times the mean.", shorten(&top.busiest), top.imbalance);
    }
    Some(sentence)
}

fn balance(summary: &Summary) -> Option<String> {
    let balance = summary.balance.as_ref()?;
    let mut sentence = format!(
        "MPI calls take {} of the time of {}.",
        percent(balance.mpi_share),
        counted(balance.ranks, "rank")
    );
    if balance.imbalance >= 1.1 {
        let (most, time) = (shorten(&balance.most.container), summary.time_unit.duration(balance.most.time));
        sentence += &format!(
            " The rest is uneven: {most} works for {time}, {:.1} times the mean.",
            balance.imbalance
        );
    }
    Some(sentence)
}

fn hot_pair(summary: &Summary) -> Option<String> {
    let (top, mean) =
        (summary.messages.first()?, summary.counts.links as f64 / summary.messages.len() as f64);
    (top.count as f64 >= 3.0 * mean).then(|| {
        let (from, to, times) = (shorten(&top.from), shorten(&top.to), top.count as f64 / mean);
        format!("{from} sends {to} {} messages, {times:.1} times the mean of all pairs.", count(top.count))
    })
}
