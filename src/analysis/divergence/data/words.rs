//! What data says about a site: in words, and for its place in the list.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::super::deeds::chain_name;
use super::super::difference::Difference;
use super::super::pair::Pair;
use super::super::sites::Place;
use super::{Aftermath, Reason, Remark, Spot};
use crate::analysis::words::capital;
use crate::model::CallId;

/// How likely a cause is to change the answer, the likeliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Standing {
    RaceBeforeData {
        races_between: u32,
    },
    /// Also that of every cause in runs without hashes.
    Plain,
    /// It may be a timing, or follow from something else.
    UnclearData,
    RaceBeforeNoise {
        races_between: u32,
    },
    OtherRace,
    Noise,
    RaceBeforeSameData,
}

impl Remark {
    pub fn standing(self) -> Standing {
        match self {
            Self::Race(Aftermath::Different { may_be_noise: false, races_between, .. }) => {
                Standing::RaceBeforeData { races_between }
            }
            Self::Race(Aftermath::Different { races_between, .. }) => {
                Standing::RaceBeforeNoise { races_between }
            }
            Self::Race(Aftermath::Unseen) => Standing::OtherRace,
            Self::Race(Aftermath::Same { .. }) => Standing::RaceBeforeSameData,
            Self::Data { reason: Reason::Follows, .. } => Standing::Plain,
            Self::Data { is_harmless: true, .. } => Standing::Noise,
            Self::Data { is_restless, .. } if is_restless || self.is_inferred() => Standing::UnclearData,
            _ => Standing::Plain,
        }
    }

    /// How much a site's differences in data claim. The one that claims most stands for it.
    pub fn vagueness(self) -> u8 {
        match self {
            Self::Data { reason: Reason::AfterRace { .. }, .. } => 2,
            Self::Data { .. } => u8::from(self.is_inferred()),
            _ => 0,
        }
    }

    /// Where the data that follows a race first differs.
    pub fn first_data(self, pair: &Pair) -> Option<Place> {
        let Self::Race(Aftermath::Different { at, .. }) = self else { return None };
        Some(place_of(pair, at))
    }

    /// A sentence on the data that follows a site.
    pub fn aftermath(self, pair: &Pair, site: &Place) -> Option<String> {
        Some(match self {
            Self::Race(Aftermath::Different { races_between, at, .. }) => {
                let between = if races_between == 0 { "with no other race" } else { "but with another race" };
                format!("Different data follows it in {}, {between} of that rank between", place(pair, at))
            }
            Self::Race(Aftermath::Same { but_for_noise }) => format!(
                "Its ranks sent the same data afterwards{}, so it may be harmless",
                if but_for_noise { ", apart from what differs like a timing" } else { "" }
            ),
            Self::Data { reason, is_restless: true, is_harmless } if reason < Reason::Follows => format!(
                "It differs nearly every time, as a timing would{}; if it is harmless, leave it out with --ignore {}",
                if is_harmless { ", and a rank that got it went on with the same data" } else { "" },
                site.position().unwrap_or(site.call.clone()),
            ),
            _ => return None,
        })
    }
}

fn place_of(pair: &Pair, Spot { side, call }: Spot) -> Place {
    Place::of_call(pair.graph(side), call.thread, Some(call.number as usize))
}

fn place(pair: &Pair, spot: Spot) -> String {
    place_of(pair, spot).in_words()
}

/// A sentence that needs no other. `run` counts from 0.
pub(in super::super) fn in_words(pair: &Pair, run: usize, difference: &Difference, reason: Reason) -> String {
    let (side, mark) = difference.leading();
    let (graph, event) = (pair.graph(side), pair.event(side, mark.at));
    let places = difference.sides().map(|(side, mark)| {
        let graph = pair.graph(side);
        Place::of_call(graph, mark.chain, mark.deciding_call(graph)).in_words()
    });
    let here = places.dedup().join(" and ");
    let (rank, runs) = (chain_name(graph, mark.chain), format!("in runs 1 and {}", run + 1));
    let gave = match graph.addressee(event) {
        Some(to) => {
            format!("{} sent different data to {} {runs}, by {here}", capital(&rank), chain_name(graph, to))
        }
        None => format!("{} gave different data {runs} to {here}", capital(&rank)),
    };
    let got = format!("{} got different data {runs} from {here}", capital(&rank));
    let between = |since: Option<Spot>| {
        let start = Spot { side, call: CallId { thread: graph.home(mark.chain), number: 0 } };
        format!(
            "between {} and this call, unless it kept that from earlier",
            place(pair, since.unwrap_or(start))
        )
    };
    match reason {
        Reason::Computed { since, has_ignored_input } => format!(
            "{gave}: it computed something else from the same input{}, {}",
            if has_ignored_input { " (apart from what is ignored)" } else { "" },
            between(since)
        ),
        Reason::Reduced => format!(
            "The same data entered {here} on all ranks {runs}, and different data left this reduction on {rank}"
        ),
        Reason::ChangedOnTheWay => {
            format!("{got}, though the same was sent: a buffer may have been written while MPI was using it")
        }
        Reason::FromUnhashed => format!("{got}, and what was sent there is not hashed"),
        Reason::Doubtful { because_of: Some(spot) } => format!(
            "{gave}: it computed something else, or else {} raced or brought data that is not hashed",
            place(pair, spot)
        ),
        Reason::Doubtful { because_of: None } => {
            format!("{gave}: it computed something else, or else got something that the input does not show")
        }
        Reason::AfterRestless { heard_at, since } => format!(
            "{gave}: that may follow from {}, which differs nearly every time, as a timing would; if not, it computed something else {}",
            place(pair, heard_at),
            between(since)
        ),
        Reason::AfterRace { nearest, sites: 1 } => {
            format!("{gave}, and a race came first: {}", place(pair, nearest))
        }
        Reason::AfterRace { nearest, sites } => {
            format!(
                "{gave}, and a race came first: of its {sites} racing sites, the last was {}",
                place(pair, nearest)
            )
        }
        Reason::Follows => format!("{gave}, after an earlier difference"),
    }
}
