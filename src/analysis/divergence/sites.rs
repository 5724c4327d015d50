//! Call sites and single events, as results name them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::causes::Cause;
use super::excerpt::Excerpt;
use crate::analysis::events::{Event, EventGraph, Kind};
use crate::analysis::frames::located;
use crate::analysis::words::{bytes, shorten};
use crate::model::{Act, ContainerPaths, Frame, Operation, PathId};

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
        let (file, line) = (
            site.location.is_known().then(|| text(site.location.file)),
            Some(site.location.line).filter(|&line| line > 0),
        );
        Self { call: text(site.call), function: site.function.map(text), file, line }
    }

    /// Such as `solver.c:212`.
    pub(crate) fn position(&self) -> Option<String> {
        let file = self.file.as_ref()?.rsplit('/').next()?;
        Some(self.line.map_or(file.into(), |line| format!("{file}:{line}")))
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
            place: Place::of(graph, call.map(|call| graph.site_of(chain, call))),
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

pub(super) fn chain_name(graph: &EventGraph, chain: u32) -> String {
    let id = graph.calls.threads[chain as usize].container;
    rank_name(graph, chain).unwrap_or_else(|| ContainerPaths::new(&graph.run.catalog).of(id))
}

pub(super) fn chain_names(graph: &EventGraph) -> Vec<String> {
    let paths = ContainerPaths::new(&graph.run.catalog);
    let threads = (0..).zip(&graph.calls.threads);
    threads.map(|(chain, own)| rank_name(graph, chain).unwrap_or_else(|| paths.of(own.container))).collect()
}

fn rank_name(graph: &EventGraph, chain: u32) -> Option<String> {
    let (catalog, thread) = (&graph.run.catalog, &graph.calls.threads[chain as usize]);
    Some(match (catalog[thread.container].rank?, thread.number(catalog)) {
        (rank, 0) => format!("rank {rank}"),
        (rank, thread) => format!("rank {rank}, thread {thread}"),
    })
}

/// What a thread did, such as `sent 8 B with tag 3 to rank 2`.
pub(super) fn deed(graph: &EventGraph, event: &Event) -> String {
    if let Some(words) = graph.operation(event).and_then(operation_in_words) {
        return words;
    }
    let Some(peer) = graph.peer(event) else {
        let verb = if event.kind == Kind::Completion { "completed a collective in" } else { "called" };
        return format!("{verb} {}", String::from_utf8_lossy(graph.call_name(event)));
    };
    let tag = graph.envelope(event).map_or(String::new(), |envelope| format!(" with tag {}", envelope.tag));
    if event.kind == Kind::Send {
        return format!(
            "sent {}{tag} to {}",
            event.link.get(graph.run).bytes.map_or("a message".into(), bytes),
            chain_name(graph, peer)
        );
    }
    let earlier = &graph.events[graph.chains[peer as usize].start..=event.partner as usize];
    let number = earlier
        .iter()
        .filter(|send| send.kind == Kind::Send && graph.peer(send) == Some(event.chain))
        .count();
    format!("took message {number} of {}", chain_name(graph, peer))
}

/// None where the name of its call says more.
fn operation_in_words(operation: &Operation) -> Option<String> {
    let Operation { act, tag, displacement, .. } = *operation;
    let size = bytes(operation.bytes);
    let peer = |otherwise: &str| operation.peer.map_or(otherwise.into(), |rank| format!("rank {rank}"));
    let place = match displacement {
        Operation::UNKNOWN_PLACE => peer("a window"),
        _ => format!("displacement {displacement} of {}", peer("a window")),
    };
    Some(match act {
        Act::Send => format!("sent {size} with tag {tag} to {}, which nobody received", peer("a rank")),
        Act::Receive if operation.has_ended() => format!("took a message of {}", peer("some rank")),
        Act::Receive => format!("got no message from {}", peer("any rank")),
        Act::GiveToNeighbour => format!("gave {size} to {}", peer("a neighbour")),
        Act::Put => format!("put {size} at {place}"),
        Act::Get => format!("got {size} from {place}"),
        Act::Accumulate => format!("accumulated {size} at {place}"),
        Act::Fetch => format!("fetched atomically from {place}"),
        Act::Flush => format!("flushed {}", peer("all ranks")),
        Act::SharedLock => format!("took a shared lock on {}", peer("all ranks")),
        Act::ExclusiveLock => format!("took an exclusive lock on {}", peer("all ranks")),
        Act::Post => format!("opened its window to {}", peer("a rank")),
        Act::Start => format!("began an epoch at {}", peer("a rank")),
        Act::Read => format!("read {size} from a file"),
        Act::Write => format!("wrote {size} to a file"),
        Act::TakeFromNeighbour | Act::Complete | Act::Wait | Act::Expose => return None,
    })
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
        own.into_iter().map(move |(call, _)| (chain, call as usize, graph.site_of(chain, call as usize)))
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
