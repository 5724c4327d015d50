//! The call path of each MPI call, and whether the user has asked to ignore its data.

use foldhash::HashMap;
use itertools::Itertools;

use super::super::sequences::hash;
use super::super::sites::Place;
use super::digests;
use crate::analysis::events::{Event, EventGraph, fold_stacks};
use crate::error::{Error, Result};
use crate::model::{Location, NameId, Names};
use crate::settle::Thread;

/// How many sites a refusal offers.
const OFFERED_SITES: usize = 20;

/// A wrapper around MPI has one line, and carries timings on one path and results on another.
#[derive(Clone, Copy, Default)]
pub(super) struct Path {
    /// It holds within one run.
    pub key: u64,
    pub is_ignored: bool,
}

/// For each call of each thread.
pub(super) struct Paths(Vec<Vec<Path>>);

impl Paths {
    pub fn new(graph: &EventGraph, ignored: &[String]) -> Self {
        let mut known = HashMap::default();
        let mut is_ignored = |frame| {
            let is_named = || ignored.iter().any(|name| names_frame(name, frame, &graph.run.catalog.names));
            !ignored.is_empty() && *known.entry(frame).or_insert_with(is_named)
        };
        Self(graph.calls.threads.iter().map(|thread| of_thread(thread, &mut is_ignored)).collect())
    }

    pub fn of(&self, graph: &EventGraph, event: &Event) -> Path {
        graph.deciding_call(event).map_or_else(Path::default, |call| self.0[event.chain as usize][call])
    }
}

fn of_thread(thread: &Thread, is_ignored: &mut impl FnMut((NameId, Location)) -> bool) -> Vec<Path> {
    let extend = |caller: Option<Path>, row: usize| {
        let caller = caller.unwrap_or_default();
        let frame = (thread.states.value[row], thread.states.location_of(row));
        Path { key: hash((caller.key, frame)), is_ignored: caller.is_ignored || is_ignored(frame) }
    };
    fold_stacks(thread, extend).collect()
}

/// Whether the user's word is a function's name, or the end of the place from which it was called.
fn names_frame(word: &str, (function, location): (NameId, Location), names: &Names) -> bool {
    let (function, file) = (names.text(function), names.text(location.file));
    let place = if location.line > 0 { format!("{file}:{}", location.line) } else { file.into_owned() };
    let is_place = place.strip_suffix(word).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'));
    let is_function =
        function.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '<']));
    !word.is_empty() && (is_function || is_place)
}

/// Refuses a name that would ignore nothing in the first run.
pub(crate) fn check_ignored(graph: &EventGraph, ignored: &[String]) -> Result<()> {
    let carriers = || graph.events.iter().filter(|event| digests(graph, event).are_recorded());
    for word in ignored {
        let paths = Paths::new(graph, std::slice::from_ref(word));
        if carriers().any(|event| paths.of(graph, event).is_ignored) {
            continue;
        }
        let sites =
            carriers().filter_map(|event| Some(graph.site_of(event.chain, graph.deciding_call(event)?)));
        let mut places = Vec::from_iter(sites.unique().map(|site| Place::of(graph, Some(site))));
        let likeness = |place: &Place| {
            let spellings = place.position().into_iter().chain(place.function.clone());
            spellings.map(|own| strsim::levenshtein(&own, word)).min()
        };
        places.sort_by_cached_key(|place| (likeness(place), place.clone()));
        let offered = places.iter().take(OFFERED_SITES).map(Place::in_words).join("; ");
        return Err(Error::Usage(if places.is_empty() {
            format!("cannot ignore {word}: run 1 has no hashes of its data; record it with --contents")
        } else {
            format!(
                "cannot ignore {word}: no data passes there in run 1. Name a FILE:LINE or a function, as of {offered}"
            )
        }));
    }
    Ok(())
}
