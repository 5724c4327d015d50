//! Groups the differences of two runs by call site, and describes the earliest of each.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::causes::{Cause, Verdict};
use super::data::words::Standing;
use super::data::{self, Remark};
use super::deeds::{chain_name, outcome};
use super::difference::{Mark, Stream};
use super::excerpt::excerpt;
use super::pair::Pair;
use super::sites::{Place, Racer, Site};
use super::threads::has_other_sending_thread;
use crate::analysis::words::capital;

/// How early a difference is. The least of a site stands for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Precedence {
    pub is_consequence: bool,
    pub standing: Standing,
    /// See [`Remark::vagueness`].
    pub vagueness: u8,
    /// See [`Verdict::preceded`].
    pub preceded: u8,
    pub cause: Cause,
    /// The logical time, in the run where that is less.
    pub time: u32,
}

impl Precedence {
    fn of(pair: &Pair, &Verdict { difference, cause, preceded, remark, .. }: &Verdict) -> Self {
        let time_of = |(side, mark): (usize, Mark)| {
            mark.nearest_event(pair.graph(side)).map(|at| pair.graph(side).events[at].time)
        };
        Self {
            is_consequence: cause == Cause::Consequence,
            standing: remark.standing(),
            vagueness: remark.vagueness(),
            preceded,
            cause,
            time: difference.sides().filter_map(time_of).min().unwrap_or(u32::MAX),
        }
    }
}

/// The differences of a site.
#[derive(Clone, Copy)]
struct Tally {
    count: u64,
    /// The precedence and the index of the earliest.
    first: (Precedence, usize),
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.min(other.first);
    }
}

/// `differing` marks all events that differ.
pub(super) fn sites(
    pair: &Pair,
    run: usize,
    verdicts: &[Verdict],
    differing: &[Vec<bool>; 2],
) -> Vec<(Precedence, Site)> {
    let mut by_site: HashMap<(usize, Option<usize>), Tally> = HashMap::default();
    for (index, verdict) in verdicts.iter().enumerate() {
        let (side, mark) = verdict.difference.leading();
        let graph = pair.graph(side);
        let own = Tally { count: 1, first: (Precedence::of(pair, verdict), index) };
        let site = mark.deciding_call(graph).map(|call| graph.site_of(mark.chain, call));
        by_site.entry((side, site)).and_modify(|tally| tally.add(own)).or_insert(own);
    }
    let mut by_place: BTreeMap<Place, Tally> = BTreeMap::new();
    for ((side, site), own) in by_site {
        by_place.entry(Place::of(pair.graph(side), site)).and_modify(|tally| tally.add(own)).or_insert(own);
    }
    let may_hide_races = pair.sides.iter().any(|side| side.graph.may_hide_races());
    let describe = |Tally { count, first: (precedence, index) }| {
        let Verdict { difference, cause, is_suspected, remark, .. } = verdicts[index];
        let (side, mark) = difference.leading();
        let graph = pair.graph(side);
        let is_of_threads = cause == Cause::Race
            && difference.stream == Stream::Receive
            && (is_suspected || has_other_sending_thread(pair, &difference));
        let racer = if is_of_threads { Some(Racer::Threads) } else { racer(difference.stream) };
        let site = Site::at(graph, mark.chain, mark.deciding_call(graph));
        let site = Site {
            kind: cause,
            count,
            inferred: is_suspected || is_of_threads || may_hide_races || remark.is_inferred(),
            aftermath: remark.aftermath(pair, &site.place),
            first_data: remark.first_data(pair),
            racer: racer.filter(|_| cause == Cause::Race),
            first: in_words(pair, run, &verdicts[index]),
            excerpt: Some(excerpt(pair, run, &difference, differing)),
            ..site
        };
        (precedence, site)
    };
    by_place.into_values().map(describe).collect()
}

fn racer(stream: Stream) -> Option<Racer> {
    match stream {
        Stream::Receive => Some(Racer::Receive),
        Stream::Poll => Some(Racer::Poll),
        Stream::Choice => Some(Racer::Completion),
        Stream::Access => Some(Racer::Access),
        Stream::Action | Stream::Order | Stream::Data => None,
    }
}

fn in_words(pair: &Pair, run: usize, Verdict { difference, is_suspected, remark, .. }: &Verdict) -> String {
    if let Remark::Data { reason, .. } = *remark {
        return data::words::in_words(pair, run, difference, reason);
    }
    let (side, mark) = difference.leading();
    let (who, later) = (capital(&chain_name(pair.graph(side), mark.chain)), run + 1);
    let own = outcome(pair.graph(side), mark);
    match (difference.stream, difference.marks) {
        (Stream::Access, _) if *is_suspected => {
            format!(
                "{who} {own}, in no fixed order with another rank's write, and the runs differ after that"
            )
        }
        (Stream::Receive, _) if *is_suspected => {
            format!("{who} {own}, as another thread of its rank could have, and the runs differ after that")
        }
        (Stream::Poll, _) if *is_suspected => {
            let [sooner, other] = if side == 0 { [1, later] } else { [later, 1] };
            format!("{who} {own} sooner in run {sooner} than in run {other}, and the runs differ after that")
        }
        (Stream::Access, _) => {
            format!(
                "{who} {own}, on one side of another rank's write in run 1, and on the other in run {later}"
            )
        }
        _ => match [0, 1].map(|side| difference.present(side).map(|mark| outcome(pair.graph(side), mark))) {
            [Some(a), Some(b)] if a == b => {
                format!("{who} {a} in runs 1 and {later}, but with another communicator, root or size")
            }
            [Some(a), Some(b)] => format!("{who} {a} in run 1, and {b} in run {later}"),
            _ => format!("{who} {own} only in run {}", [1, later][side]),
        },
    }
}
