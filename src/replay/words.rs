//! What is said of a replay.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::analysis::divergence::sites::Place;
use crate::analysis::words::{counted, rank_list};
use crate::read::recording::course::{CallSite, Course, Unforced};
use crate::read::recording::{Deed, Departure};

/// So many places are named where ranks wait.
const MOST_PLACES: usize = 4;

pub(crate) fn place_of(CallSite { call, function, file, line }: CallSite) -> Place {
    Place { call, function, file, line }
}

fn in_words(Deed { site, envelope, .. }: &Deed) -> String {
    let envelope =
        if envelope.is_empty() { String::new() } else { format!(" ({})", envelope.join(", and ")) };
    place_of(site.clone()).in_words() + &envelope
}

pub(super) fn departure(Departure { made, expected }: &Departure) -> String {
    let (call, expected) = (in_words(made), expected.as_ref().map(in_words));
    let instead = match expected {
        Some(expected) if expected == call => "but with other requests than in the recording".into(),
        Some(expected) => format!("where the recording has {expected}"),
        None => "where the recording has no further call".into(),
    };
    format!(
        "rank {} left the recording: it called {call}, {instead}. A clock, a seed or another input may have led it there",
        made.rank
    )
}

pub(super) fn stall(waiting: &[Deed]) -> String {
    let mut places = BTreeMap::<String, Vec<u32>>::new();
    waiting
        .iter()
        .for_each(|deed| places.entry(place_of(deed.site.clone()).in_words()).or_default().push(deed.rank));
    let rarest = places.iter().sorted_by_key(|(_, ranks)| (ranks.len(), ranks[0])).take(MOST_PLACES);
    let listed = rarest.map(|(place, ranks)| format!("{} at {place}", rank_list(ranks))).join("; ");
    format!(
        "all ranks wait, where the recording went on, so some have other requests or communicators than then: {listed}"
    )
}

/// What a replay of a run cannot force, each in a sentence without its full stop.
pub(crate) fn caveats(course: &Course, has_all_ranks: bool) -> Vec<String> {
    let kinds =
        course.ranks.iter().flat_map(|rank| rank.unforced().into_iter().map(|kind| (kind, rank.rank)));
    let describe = |(kind, ranks): (Unforced, Vec<u32>)| {
        let what = match kind {
            Unforced::Threads => "the order of the threads that call MPI",
            Unforced::OneSided => "the order of one-sided locks and atomics",
            Unforced::SharedPointer => "the order at a file's shared pointer",
            Unforced::Unfollowed => "spawned jobs, connections and partitioned messages",
            Unforced::CancelledSend => "that a send is cancelled in time",
            Unforced::Unanswered => "the wildcard receives that were still open when the recording ended",
        };
        format!("a replay cannot force {what}, on {}", rank_list(&ranks))
    };
    let mut all = Vec::from_iter(kinds.into_group_map().into_iter().sorted().map(describe));
    let missing = course.size as usize - course.ranks.len();
    if has_all_ranks && missing > 0 {
        all.push(format!("the recording lacks {}, which will run freely", counted(missing as u64, "rank")));
    }
    all
}
