//! Follows each rank of one run, to learn what it had met whenever its data differs.
//!
//! A message with the same data tells its receiver nothing, so no news travels but in different data.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::super::causes::{Cause, Verdict};
use super::super::difference::Stream;
use super::likeness::{Comparer, Likeness, Restless, gives};
use super::moments::{Happening, Moment};
use super::{Aftermath, Reason, Spot};
use crate::analysis::events::{EventGraph, Kind};
use crate::model::CallId;

/// What one run shows.
#[derive(Default)]
pub(super) struct Walked {
    /// For the events of both runs whose data differs.
    pub reasons: HashMap<[u32; 2], Reason>,
    /// For each other verdict, the different data that its rank had got by then.
    pub heard: HashMap<usize, Heard>,
    /// The restless paths after which a rank went on with the same data.
    pub harmless: HashSet<u64>,
    pub ranks: HashMap<u32, Rank>,
    pub lacks_hashes: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Heard {
    /// Different data that is no timing.
    pub has_difference: bool,
    /// The first restless path, and where it brought different data.
    pub restless: Option<(u64, Spot)>,
}

/// Steps count the moments of the run, from 1.
#[derive(Default)]
pub(super) struct Rank {
    heard: Heard,
    /// It has gone another way, though not in a race.
    has_parted: bool,
    /// The last call that may have brought what has no hash.
    doubt: Option<Spot>,
    last_same_input: Option<Spot>,
    has_ignored_input: bool,
    /// The restless paths that it has heard from, since it last gave data on another.
    untested: HashSet<u64>,
    /// By the keys of their sites.
    races: HashMap<u64, Race>,
    /// For each path, the step at which it last gave the same data, and other data.
    last_same: HashMap<u64, usize>,
    last_different: HashMap<u64, usize>,
    /// The step at which it last did what cannot be compared.
    last_unknown: usize,
    /// The first different data on each path that came after races.
    onsets: Vec<Onset>,
}

#[derive(Clone, Copy)]
struct Race {
    first: usize,
    last: usize,
    spot: Spot,
}

struct Onset {
    path: u64,
    spot: Spot,
    /// The sites that raced since that path had the same data, or else all. The nearest comes first.
    races: Vec<u64>,
}

impl Rank {
    /// What follows each of its races. The data of `noise` would differ without them.
    pub fn aftermaths(&self, noise: &HashSet<u64>, harmless: &HashSet<u64>) -> Vec<(u64, Aftermath)> {
        let last = |is_noise: bool| {
            let steps = self.last_different.iter().filter(|(path, _)| noise.contains(path) == is_noise);
            steps.map(|(_, &step)| step).max().unwrap_or(0)
        };
        let (last_unlike, last_noise) = (last(false).max(self.last_unknown), last(true));
        let last_same = self.last_same.values().copied().max().unwrap_or(0);
        let plain = self.races.iter().map(|(&site, race)| {
            let stays_same = last_unlike < race.first && race.first < last_same;
            (
                site,
                if stays_same {
                    Aftermath::Same { but_for_noise: last_noise > race.first }
                } else {
                    Aftermath::Unseen
                },
            )
        });
        let leading = self.onsets.iter().filter(|onset| !noise.contains(&onset.path)).flat_map(|onset| {
            let may_be_noise = harmless.contains(&onset.path);
            (0..).zip(&onset.races).map(move |(races_between, &site)| {
                (site, Aftermath::Different { may_be_noise, races_between, at: onset.spot })
            })
        });
        plain.chain(leading).collect()
    }

    fn races_since(&self, step: usize) -> Vec<(u64, Race)> {
        let mut races = Vec::from_iter(self.races.iter().map(|(&site, &race)| (site, race)));
        if races.iter().any(|(_, race)| race.last > step) {
            races.retain(|(_, race)| race.last > step);
        }
        races.sort_by_key(|(_, race)| Reverse(race.last));
        races
    }

    /// Why it gave different data on a path.
    fn reason(&self, path: u64, has_given_difference: bool, is_all_seen: bool) -> Reason {
        let since = self.last_same_input;
        if self.heard.has_difference || has_given_difference {
            return Reason::Follows;
        }
        if let Some(race) = self.races.values().max_by_key(|race| race.last) {
            return Reason::AfterRace { nearest: race.spot, sites: self.races.len() };
        }
        match self.heard.restless {
            _ if self.has_parted => Reason::Follows,
            Some((heard, _)) if heard == path => Reason::Follows,
            Some((_, heard_at)) => Reason::AfterRestless { heard_at, since },
            None if self.doubt.is_some() || !is_all_seen => Reason::Doubtful { because_of: self.doubt },
            None => Reason::Computed { since, has_ignored_input: self.has_ignored_input },
        }
    }
}

/// A message by its send, or a collective by its instance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Carrier {
    Message(u32),
    Collective(u32),
}

impl Carrier {
    fn of(graph: &EventGraph, at: u32) -> Self {
        let event = &graph.events[at as usize];
        let send = if event.kind == Kind::Receive { event.partner } else { at };
        graph.part(event).map_or(Self::Message(send), |part| Self::Collective(part.instance))
    }
}

/// What was given to a carrier, unless that was all the same.
#[derive(Clone, Copy, Default)]
struct Load {
    likeness: Likeness,
    /// The path of its different data, while that may be no more than a timing.
    restless: Option<u64>,
}

pub(super) struct Walk<'w> {
    comparer: &'w Comparer<'w>,
    restless: &'w HashMap<u64, Restless>,
    side: usize,
    graph: &'w EventGraph<'w>,
    /// No input is missing from the run, and no race.
    is_all_seen: bool,
    loads: HashMap<Carrier, Load>,
    /// The threads that have given different data that is no timing.
    givers_of_difference: HashSet<u32>,
    step: usize,
    found: Walked,
}

impl<'w> Walk<'w> {
    pub fn new(comparer: &'w Comparer<'w>, restless: &'w HashMap<u64, Restless>, side: usize) -> Self {
        let (graph, mut loads) = (comparer.pair.graph(side), HashMap::<Carrier, Load>::default());
        for at in (0..).zip(&graph.events).filter(|(_, event)| gives(graph, event)).map(|(at, _)| at) {
            let likeness = comparer.given(side, at);
            if likeness > Likeness::Same {
                let path = (likeness == Likeness::Different).then(|| comparer.path(side, at));
                let own = Load { likeness, restless: path.filter(|path| restless.contains_key(path)) };
                let load = loads.entry(Carrier::of(graph, at)).or_insert(own);
                *load = std::cmp::max_by_key(*load, own, |load| (load.likeness, load.restless.is_none()));
            }
        }
        let is_all_seen = !graph.may_hide_races() && !graph.has_unfollowed_calls();
        let (givers_of_difference, found) = Default::default();
        Self { comparer, restless, side, graph, is_all_seen, loads, givers_of_difference, step: 0, found }
    }

    pub fn through(mut self, moments: &[Moment], verdicts: &[Verdict]) -> Walked {
        for &Moment { call, what, .. } in moments {
            let (home, spot) = (self.graph.home(call.thread), Spot { side: self.side, call });
            let mut rank = self.found.ranks.remove(&home).unwrap_or_default();
            self.step += 1;
            match what {
                Happening::Differs(index) => self.differs(&mut rank, index, &verdicts[index]),
                Happening::Hides => rank.doubt = Some(spot),
                Happening::Gives(at) => self.gives(&mut rank, at, spot),
                Happening::Takes(at) => self.takes(&mut rank, at, spot),
            }
            self.found.ranks.insert(home, rank);
        }
        self.found
    }

    fn differs(&mut self, rank: &mut Rank, index: usize, verdict: &Verdict) {
        self.found.heard.insert(index, rank.heard);
        if verdict.difference.stream == Stream::Action {
            rank.last_unknown = self.step;
        }
        match super::racing_site(self.comparer.pair, verdict).filter(|_| verdict.cause == Cause::Race) {
            Some((site, spot)) => {
                let race = rank.races.entry(site).or_insert(Race { first: self.step, last: 0, spot });
                race.last = self.step;
            }
            None => rank.has_parted = true,
        }
    }

    fn gives(&mut self, rank: &mut Rank, at: u32, spot: Spot) {
        let likeness = self.comparer.given(self.side, at);
        if matches!(likeness, Likeness::NotHashed | Likeness::Unpaired) {
            rank.last_unknown = self.step;
            self.found.lacks_hashes |= likeness == Likeness::NotHashed;
        }
        if !matches!(likeness, Likeness::Same | Likeness::Different) {
            return;
        }
        let path = self.comparer.path(self.side, at);
        if !self.restless.contains_key(&path) {
            let tested = rank.untested.drain();
            self.found.harmless.extend(tested.filter(|_| likeness == Likeness::Same));
        }
        if likeness == Likeness::Same {
            rank.last_same.insert(path, self.step);
        } else {
            self.gives_difference(rank, at, path, spot);
        }
    }

    fn gives_difference(&mut self, rank: &mut Rank, at: u32, path: u64, spot: Spot) {
        let reason =
            rank.reason(path, self.givers_of_difference.contains(&spot.call.thread), self.is_all_seen);
        self.found.reasons.insert(self.comparer.both(self.side, at), reason);
        let is_after_race = matches!(reason, Reason::AfterRace { .. });
        if rank.last_different.insert(path, self.step).is_none() && is_after_race {
            let races = rank.races_since(rank.last_same.get(&path).copied().unwrap_or(0));
            rank.onsets.push(Onset { path, spot, races: races.into_iter().map(|(site, _)| site).collect() });
        }
        // What one rank sends after its races is rather their result than a timing.
        let may_be_timing = self.restless.get(&path).is_some_and(|own| !(own.has_one_giver && is_after_race));
        if !may_be_timing {
            self.givers_of_difference.insert(spot.call.thread);
        }
        if !may_be_timing || rank.heard.has_difference {
            self.loads.entry(Carrier::of(self.graph, at)).and_modify(|load| load.restless = None);
        }
    }

    fn takes(&mut self, rank: &mut Rank, at: u32, spot: Spot) {
        let load = self.loads.get(&Carrier::of(self.graph, at)).copied().unwrap_or_default();
        let event = &self.graph.events[at as usize];
        let taken = match self.comparer.taken(self.side, at) {
            // The hash of its sender stands in for that of a message.
            Likeness::NoData if event.kind == Kind::Receive => self.comparer.given(self.side, event.partner),
            Likeness::NotHashed if load.likeness > Likeness::NotHashed => load.likeness,
            taken => taken,
        };
        match (taken, load.likeness) {
            (Likeness::NoData, _) => {}
            (Likeness::Same, _) => rank.last_same_input = Some(spot),
            (Likeness::NotHashed, _) => (rank.doubt, self.found.lacks_hashes) = (Some(spot), true),
            (Likeness::Ignored, _) | (_, Likeness::Ignored) => rank.has_ignored_input = true,
            (Likeness::Unpaired, _) | (_, Likeness::Unpaired) => rank.has_parted = true,
            (_, Likeness::Different) => match load.restless {
                Some(path) => {
                    let number = self.graph.deciding_call(event).map_or(event.call, |call| call as u32);
                    let began = Spot { side: self.side, call: CallId { thread: event.chain, number } };
                    rank.heard.restless.get_or_insert((path, began));
                    rank.untested.insert(path);
                }
                None => rank.heard.has_difference = true,
            },
            (_, given) => {
                let reason = match self.graph.part(event) {
                    _ if given == Likeness::NotHashed => Reason::FromUnhashed,
                    Some(part) if part.reduces => Reason::Reduced,
                    _ => Reason::ChangedOnTheWay,
                };
                let both = self.comparer.both(self.side, at);
                self.found.reasons.entry(both).or_insert(reason);
                rank.heard.has_difference = true;
            }
        }
    }
}
