//! Where the data of two runs differs, and what came before that.

mod likeness;
mod moments;
mod paths;
mod walk;
pub(super) mod words;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use self::likeness::Comparer;
pub(crate) use self::paths::check_ignored;
use self::walk::{Walk, Walked};
use super::align::Alignment;
use super::causes::{Cause, Verdict};
use super::difference::{Difference, Mark, Stream};
use super::pair::Pair;
use super::sequences::hash;
use crate::analysis::events::unseen::Unseen;
use crate::analysis::events::{Event, EventGraph};
use crate::model::{Act, CallId, Digests};

/// A call of one of the two runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    side: usize,
    call: CallId,
}

/// Why data differs. Where the two runs suggest different reasons, the later one here holds, which claims less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// The rank had got the same, last at `since`.
    Computed {
        since: Option<Spot>,
        has_ignored_input: bool,
    },
    /// The same data entered a reduction.
    Reduced,
    /// The same data was sent.
    ChangedOnTheWay,
    /// What was sent has no hash.
    FromUnhashed,
    /// The rank may have got something else unseen.
    Doubtful {
        because_of: Option<Spot>,
    },
    /// The rank had got different data, which may be mere timings.
    AfterRestless {
        heard_at: Spot,
        since: Option<Spot>,
    },
    /// So many sites of the rank had raced.
    AfterRace {
        nearest: Spot,
        sites: usize,
    },
    Follows,
}

/// What the ranks of a race gave afterwards. The least of a site stands for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aftermath {
    Different { may_be_noise: bool, races_between: u32, at: Spot },
    Unseen,
    Same { but_for_noise: bool },
}

/// What data says about a verdict.
#[derive(Clone, Copy, Default)]
pub(super) enum Remark {
    #[default]
    None,
    /// Its data differs. On a restless path it does so nearly every time, and on a harmless one the same data follows.
    Data {
        reason: Reason,
        is_restless: bool,
        is_harmless: bool,
    },
    Race(Aftermath),
    /// The program acted differently, after different data that looks harmless.
    AfterNoise,
}

impl Remark {
    pub fn is_inferred(self) -> bool {
        use Reason::{AfterRestless, Doubtful, FromUnhashed};
        matches!(
            self,
            Self::AfterNoise
                | Self::Data { reason: AfterRestless { .. } | Doubtful { .. } | FromUnhashed, .. }
        )
    }
}

#[derive(Default)]
pub(super) struct Outcome {
    pub is_compared: bool,
    pub unseen: Vec<Unseen>,
    /// Equal for later runs whose data differs from that of the first in the same way.
    pub fingerprint: u64,
}

fn digests(graph: &EventGraph, event: &Event) -> Digests {
    let of_message = || Some(graph.envelope(event)?.digests);
    let of_part = || Some(graph.part(event)?.digests);
    of_message().or_else(of_part).or_else(|| Some(graph.operation(event)?.digests)).unwrap_or_default()
}

/// Adds a verdict for each event whose data differs, and revises the others by what the data shows.
pub(super) fn judge(
    pair: &Pair,
    alignment: &Alignment,
    ignored: &[String],
    verdicts: &mut Vec<Verdict>,
) -> Outcome {
    let graphs = [0, 1].map(|side| pair.graph(side));
    let has_hashes =
        graphs.map(|graph| graph.events.iter().any(|event| digests(graph, event).are_recorded()));
    if has_hashes != [true; 2] {
        let unseen = Vec::from_iter(has_hashes.contains(&true).then_some(Unseen::DataOfSome));
        return Outcome { unseen, ..Outcome::default() };
    }
    let comparer = Comparer::new(pair, &alignment.counterparts, ignored);
    let restless = comparer.restless_paths();
    let walk = |side| {
        let moments = moments::moments(graphs[side], side, alignment, verdicts);
        Walk::new(&comparer, &restless, side).through(&moments, verdicts)
    };
    let walks: [Walked; 2] = rayon::join(|| walk(0), || walk(1)).into();
    let reasons = reasons(&walks, verdicts.is_empty());
    let harmless = HashSet::from_iter(walks.iter().flat_map(|walk| &walk.harmless).copied());
    let unprompted = reasons.iter().filter(|(_, own)| **own < Reason::Doubtful { because_of: None });
    let noise =
        unprompted.map(|(both, _)| comparer.path(0, both[0])).filter(|path| restless.contains_key(path));
    remark_on_races(pair, verdicts, &walks, &noise.collect(), &harmless);
    excuse_what_follows_data(verdicts, &walks, &harmless);
    verdicts.extend(reasons.iter().map(|(&both, &reason)| {
        let path = comparer.path(0, both[0]);
        let marks = [0, 1].map(|side| Some(Mark::of_event(graphs[side], both[side])));
        let cause = if reason == Reason::Follows { Cause::Consequence } else { Cause::Data };
        let remark = Remark::Data {
            reason,
            is_restless: restless.contains_key(&path),
            is_harmless: harmless.contains(&path),
        };
        Verdict { remark, ..Verdict::new(Difference { stream: Stream::Data, marks }, cause) }
    }));
    let lacks_hashes = walks.iter().any(|walk| walk.lacks_hashes) || graphs.into_iter().any(has_accesses);
    let of_event = |&[first, second]: &[u32; 2]| hash((first, digests(graphs[1], pair.event(1, second))));
    Outcome {
        is_compared: true,
        unseen: Vec::from_iter(lacks_hashes.then_some(Unseen::Unhashed)),
        fingerprint: reasons.keys().map(of_event).fold(0, u64::wrapping_add),
    }
}

fn has_accesses(graph: &EventGraph) -> bool {
    let moves_data =
        |act| matches!(act, Act::Put | Act::Get | Act::Accumulate | Act::Fetch | Act::Read | Act::Write);
    graph.run.tables.operations.iter().any(|operation| moves_data(operation.act))
}

/// What came first in only one run explains a difference too, unless that leaves all without a cause.
fn reasons(walks: &[Walked; 2], needs_cause: bool) -> BTreeMap<[u32; 2], Reason> {
    let first = || BTreeMap::from_iter(walks[0].reasons.iter().map(|(&both, &reason)| (both, reason)));
    let mut reasons = first();
    for (&both, &reason) in &walks[1].reasons {
        reasons.entry(both).and_modify(|known| *known = reason.max(*known)).or_insert(reason);
    }
    if needs_cause && reasons.values().all(|&reason| reason == Reason::Follows) { first() } else { reasons }
}

/// The key of the site that is named for a verdict, and its call.
fn racing_site(pair: &Pair, verdict: &Verdict) -> Option<(u64, Spot)> {
    let (side, mark) = verdict.difference.leading();
    let number = mark.deciding_call(pair.graph(side))? as u32;
    Some((
        pair.sides[side].site_key(mark.chain, number),
        Spot { side, call: CallId { thread: mark.chain, number } },
    ))
}

fn remark_on_races(
    pair: &Pair,
    verdicts: &mut [Verdict],
    walks: &[Walked; 2],
    noise: &HashSet<u64>,
    harmless: &HashSet<u64>,
) {
    let mut aftermaths = HashMap::<u64, Aftermath>::default();
    let ranks = walks.iter().flat_map(|walk| walk.ranks.values());
    for (site, own) in ranks.flat_map(|rank| rank.aftermaths(noise, harmless)) {
        aftermaths.entry(site).and_modify(|known| *known = own.min(*known)).or_insert(own);
    }
    for verdict in verdicts.iter_mut().filter(|verdict| verdict.cause == Cause::Race) {
        let known = racing_site(pair, verdict).and_then(|(site, _)| aftermaths.get(&site));
        verdict.remark = Remark::Race(known.copied().unwrap_or(Aftermath::Unseen));
    }
}

/// A rank that acts on different data has made no choice of its own.
fn excuse_what_follows_data(verdicts: &mut [Verdict], walks: &[Walked; 2], harmless: &HashSet<u64>) {
    let open = verdicts
        .iter_mut()
        .enumerate()
        .filter(|(_, own)| matches!(own.cause, Cause::Program | Cause::Unknown));
    for (index, verdict) in open {
        let heard = Vec::from_iter(walks.iter().filter_map(|walk| walk.heard.get(&index)));
        let explains = |heard: &&walk::Heard| {
            heard.has_difference || heard.restless.is_some_and(|(path, _)| !harmless.contains(&path))
        };
        if !heard.is_empty() && heard.iter().all(explains) {
            verdict.cause = Cause::Consequence;
        } else if heard.iter().any(|heard| heard.has_difference || heard.restless.is_some()) {
            verdict.remark = Remark::AfterNoise;
        }
    }
}
