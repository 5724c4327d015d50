//! Call sites, as results name them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::causes::Cause;
use super::excerpt::Excerpt;
use crate::analysis::events::requests::Chosen;
use crate::analysis::events::{EventGraph, Kind};
use crate::analysis::frames::located;
use crate::analysis::places::SourceLine;
use crate::analysis::words::shorten;
use crate::model::{Frame, PathId};

/// A place in the program, the same in every run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The MPI function.
    pub call: String,
    /// The function that calls it, if known.
    pub function: Option<String>,
    /// The source file, or a module and an address, if known.
    pub file: Option<String>,
    /// The line, if known.
    pub line: Option<u32>,
}

impl Place {
    pub(super) fn of(graph: &EventGraph, site: Option<usize>) -> Self {
        let Some(site) = site.map(|site| graph.sites[site]) else {
            return Self { call: "a message".into(), ..Self::default() };
        };
        let text = |name| graph.run.catalog.names.text(name).into_owned();
        let SourceLine { file, line } = SourceLine::of(site.location, &graph.run.catalog.names);
        Self { call: text(site.call), function: site.function.map(text), file, line }
    }

    pub(super) fn of_call(graph: &EventGraph, chain: u32, call: Option<usize>) -> Self {
        Self::of(graph, call.map(|call| graph.site_of(chain, call)))
    }

    /// Such as `solver.c:212`.
    pub(crate) fn position(&self) -> Option<String> {
        SourceLine { file: self.file.clone(), line: self.line }.brief()
    }

    pub(crate) fn in_words(&self) -> String {
        let function = self.function.as_ref().map(|function| format!(" in {}", shorten(function)));
        format!(
            "{}{}{}",
            self.call,
            function.unwrap_or_default(),
            self.position().map_or(String::new(), |position| format!(" at {position}"))
        )
    }
}

/// A site at which runs differ, or could.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// That of its earliest cause, if it has one.
    pub kind: Cause,
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// How many differences it has, or how many of its receives, polls or accesses race.
    pub count: u64,
    /// The input does not show all that decides the kind, so that is inferred.
    pub inferred: bool,
    /// How many runs differ from the first here.
    pub runs: u64,
    /// Its first difference, in words.
    pub first: String,
    /// What the data that follows it shows, in words, if data is compared and shows anything.
    pub aftermath: Option<String>,
    /// The calls that were open then, from the outermost.
    pub call_stack: Vec<String>,
    /// For a race, each run's time in the calls that chose and completed its messages.
    pub times: Vec<f64>,
    /// For a race, where the data that follows it first differs.
    #[serde(skip)]
    pub(crate) first_data: Option<Place>,
    /// What races there, if anything does.
    pub(crate) racer: Option<Racer>,
    /// How many of its differences are those of runs with another number of ranks.
    #[serde(skip)]
    pub(crate) from_size: u64,
    #[serde(skip)]
    pub(crate) excerpt: Option<Excerpt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Racer {
    Receive,
    Poll,
    /// A call such as `MPI_Waitany`.
    Completion,
    /// Threads of one rank, which send or receive on one channel.
    Threads,
    /// A one-sided one.
    Access,
}

impl Site {
    /// The site of a call, of which nothing is said yet.
    pub(super) fn at(graph: &EventGraph, chain: u32, call: Option<usize>) -> Self {
        Self {
            kind: Cause::Unknown,
            place: Place::of_call(graph, chain, call),
            count: 0,
            inferred: false,
            runs: 1,
            first: String::new(),
            aftermath: None,
            call_stack: call_stack(graph, chain, call),
            times: Vec::new(),
            first_data: None,
            racer: None,
            from_size: 0,
            excerpt: None,
        }
    }
}

fn call_stack(graph: &EventGraph, chain: u32, call: Option<usize>) -> Vec<String> {
    let thread = &graph.calls.threads[chain as usize];
    let frame = |row: usize| Frame {
        caller: PathId::ROOT,
        name: thread.states.value[row],
        location: thread.states.location_of(row),
    };
    let rows = call.into_iter().flat_map(|call| thread.states.lineage(thread.rows[call] as usize));
    let mut stack = Vec::from_iter(rows.map(|row| located(&frame(row), &graph.run.catalog.names)));
    stack.reverse();
    stack
}

/// For each site, the time in the calls that chose or completed its receives, or made its choices.
pub(crate) type Times = Option<IndexMap<Place, f64>>;

/// None for a run in logical time.
pub(crate) fn times(graph: &EventGraph) -> Times {
    let receives = graph.events.iter().filter(|event| event.kind == Kind::Receive).filter_map(|event| {
        let chosen = graph.deciding_call(event)?;
        Some(
            [chosen, event.call as usize].map(|call| (event.chain, call, graph.site_of(event.chain, chosen))),
        )
    });
    let choices = (0..).zip(graph.chosen_requests()).flat_map(|(chain, own)| {
        own.into_iter()
            .map(move |Chosen { call, .. }| (chain, call as usize, graph.site_of(chain, call as usize)))
    });
    let mut calls = Vec::from_iter(
        receives
            .flatten()
            .chain(choices)
            .filter(|&(chain, call, _)| call < graph.calls.threads[chain as usize].rows.len()),
    );
    calls.sort();
    calls.dedup();
    let mut times = vec![0.0; graph.sites.len()];
    for (chain, call, site) in calls {
        let thread = &graph.calls.threads[chain as usize];
        times[site] += graph.run.time_in_phase(thread.container, thread.enter(call), thread.leave(call));
    }
    let places = (0..graph.sites.len()).map(|site| Place::of(graph, Some(site)));
    (!graph.run.time_unit().is_logical()).then(|| places.zip(times).collect())
}
