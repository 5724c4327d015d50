//! Which receives could have got another sender's message, all before them being as it was.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rayon::iter::Either;
use rayon::prelude::*;

use super::clocks::{Batch, LANES};
use super::precedence::Precedence;
use super::{EventGraph, Kind};

/// A communicator, and a tag or any.
type Class = (u32, Option<i32>);

/// A message, as its receiver might take it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    /// The lower, the more likely it was sent in time for a receive.
    lateness: u32,
    sender: u32,
    send: u32,
}

/// What one chain was sent.
pub(super) struct Inbox {
    /// For each of its events that is a receive, its first event that did not happen before the send.
    pub since: Vec<u32>,
    /// Their lateness is such an event too.
    never_received: Vec<Offer>,
}

/// How it is told whether a message was sent in consequence of an event of its receiver.
trait Judge {
    /// That of the message which a receive got.
    fn lateness(&self, receive: u32, send: u32) -> u32;
    /// None if it gives up.
    fn follows(&mut self, offer: Offer, event: u32) -> Option<bool>;
}

struct ByClocks<'i> {
    inbox: &'i Inbox,
    first_event: usize,
}

impl Judge for ByClocks<'_> {
    fn lateness(&self, receive: u32, _: u32) -> u32 {
        self.inbox.since[receive as usize - self.first_event]
    }

    fn follows(&mut self, offer: Offer, event: u32) -> Option<bool> {
        Some(offer.lateness > event)
    }
}

struct BySearch<'p> {
    precedence: &'p Precedence<'p>,
    steps_left: usize,
}

impl Judge for BySearch<'_> {
    fn lateness(&self, _: u32, send: u32) -> u32 {
        self.precedence.level(send)
    }

    fn follows(&mut self, offer: Offer, event: u32) -> Option<bool> {
        self.precedence.precedes(event, offer.send, &mut self.steps_left)
    }
}

/// The receives that could have got another message.
#[derive(Default)]
pub(crate) struct Alternatives {
    /// Each with the send of the rival that could have come first.
    named: HashMap<u32, u32>,
    /// Those that a search has found, which stops at any rival.
    unnamed: HashSet<u32>,
}

impl Alternatives {
    pub fn contains(&self, receive: u32) -> bool {
        self.named.contains_key(&receive) || self.unnamed.contains(&receive)
    }

    pub fn receives(&self) -> impl Iterator<Item = u32> {
        self.named.keys().chain(&self.unnamed).copied()
    }

    /// For at least these receives, the send of the rival that could have come first.
    pub fn into_rivals(
        mut self,
        graph: &EventGraph,
        receives: impl Iterator<Item = u32>,
    ) -> HashMap<u32, u32> {
        let unnamed = receives.filter(|receive| self.unnamed.contains(receive));
        let chains = BTreeSet::from_iter(unnamed.map(|receive| graph.events[receive as usize].chain));
        self.named.extend(graph.rivals_by_clocks(&Vec::from_iter(chains)));
        self.named
    }
}

/// The messages of one class that are still to be taken.
#[derive(Default)]
struct Pending {
    /// Only a sender's earliest can be.
    by_sender: HashMap<u32, Offer>,
    offers: BTreeSet<Offer>,
    /// A receive is matched before any later one completes whose message it could have taken.
    first_completed: Option<u32>,
}

impl Pending {
    fn add(&mut self, offer: Offer, receive: Option<u32>) {
        self.first_completed = self.first_completed.into_iter().chain(receive).min();
        let earliest = self.by_sender.entry(offer.sender).or_insert(offer);
        if offer.send <= earliest.send {
            self.offers.remove(earliest);
            *earliest = offer;
            self.offers.insert(offer);
        }
    }

    /// The first offer of another sender.
    fn rival(&self, sender: u32) -> Option<Offer> {
        self.offers.iter().find(|offer| offer.sender != sender).copied()
    }
}

impl EventGraph<'_> {
    /// Those among the receives of these chains that are or may be wildcards.
    pub(crate) fn alternatives(&self, chains: &[u32]) -> Alternatives {
        // One pass of the clocks serves a few chains. With more, a search may cost each its share of a pass.
        let precedence = (chains.len() > LANES).then(|| Precedence::of(self)).flatten();
        let Some(precedence) = precedence else {
            return Alternatives { named: self.rivals_by_clocks(chains), ..Alternatives::default() };
        };
        let mut never_received = HashMap::<u32, Vec<Offer>>::default();
        for (send, event) in (0..).zip(&self.events).filter(|(_, event)| event.kind != Kind::Send) {
            if let Some(to) = self.addressee(event) {
                let offer = Offer { lateness: precedence.level(send), sender: event.chain, send };
                never_received.entry(to).or_default().push(offer);
            }
        }
        let search = |&chain: &u32| {
            let judge = BySearch { precedence: &precedence, steps_left: self.events.len() / LANES };
            let found = self.rivals(chain, never_received.get(&chain).map_or(&[], Vec::as_slice), judge);
            found.map_or(Either::Right(chain), Either::Left)
        };
        let (found, given_up): (Vec<_>, Vec<_>) = chains.par_iter().partition_map(search);
        Alternatives {
            named: self.rivals_by_clocks(&given_up),
            unnamed: found.into_iter().flatten().map(|(receive, _)| receive).collect(),
        }
    }

    fn rivals_by_clocks(&self, chains: &[u32]) -> HashMap<u32, u32> {
        let of_chain = |(&chain, inbox): (&u32, Inbox)| {
            let judge = ByClocks { inbox: &inbox, first_event: self.chains[chain as usize].start };
            self.rivals(chain, &inbox.never_received, judge).expect("clocks never give up")
        };
        let of_batch =
            |chains: &[u32]| Vec::from_iter(chains.iter().zip(self.inboxes(chains)).flat_map(of_chain));
        chains.par_chunks(LANES).flat_map_iter(of_batch).collect()
    }

    pub(super) fn inboxes(&self, chains: &[u32]) -> Vec<Inbox> {
        let empty = |&chain: &u32| Inbox {
            since: vec![0; self.chains[chain as usize].len()],
            never_received: Vec::new(),
        };
        let (batch, mut inboxes) = (Batch::new(self, chains), Vec::from_iter(chains.iter().map(empty)));
        batch.sweep(self, |at, event, clock| {
            if event.kind == Kind::Send {
                let receiver = self.events[event.partner as usize].chain;
                if let Some(lane) = batch.lane(receiver) {
                    let position = event.partner as usize - self.chains[receiver as usize].start;
                    inboxes[lane].since[position] = clock[lane];
                }
            } else if let Some(lane) = self.addressee(event).and_then(|to| batch.lane(to)) {
                inboxes[lane].never_received.push(Offer {
                    lateness: clock[lane],
                    sender: event.chain,
                    send: at,
                });
            }
        });
        inboxes
    }

    /// The two classes that a message is in: that of its tag, and that of any.
    fn classes(&self, send: u32) -> [Class; 2] {
        let event = &self.events[send as usize];
        let communicator = self.communicator(event).unwrap_or(0);
        [(communicator, self.tag(event).or(Some(0))), (communicator, None)]
    }

    /// The messages that nobody received, each with the position in `posted` of the first receive that never
    /// ended and may hold it, or else the end. Only earlier receives could have got it. They are in that order.
    fn unclaimed(&self, posted: &[u32], never_received: &[Offer]) -> Vec<(usize, Offer)> {
        let mut holders = HashMap::default();
        for (position, &at) in posted.iter().enumerate() {
            if let Some(own) = self.operation(&self.events[at as usize]) {
                let class = (own.communicator, Some(own.tag).filter(|&tag| tag >= 0));
                holders.entry((class, own.peer)).or_insert(position);
            }
        }
        let with_holder = |&offer: &Offer| {
            let senders = [self.rank(offer.sender), None];
            let fitting =
                self.classes(offer.send).into_iter().flat_map(|class| senders.map(|own| (class, own)));
            (fitting.filter_map(|key| holders.get(&key).copied()).min().unwrap_or(posted.len()), offer)
        };
        let mut offers = Vec::from_iter(never_received.iter().map(with_holder));
        offers.sort_unstable();
        offers
    }

    /// Goes backwards through a chain's receives. Returns each that has a rival, with its send.
    fn rivals(&self, chain: u32, never_received: &[Offer], mut judge: impl Judge) -> Option<Vec<(u32, u32)>> {
        let (mut pending, mut found) = (HashMap::<Class, Pending>::default(), Vec::new());
        let posted = self.posted(chain as usize);
        let mut unclaimed = self.unclaimed(&posted, never_received);
        for (position, &receive) in posted.iter().enumerate().rev() {
            while let Some((_, offer)) = unclaimed.pop_if(|(holder, _)| *holder > position) {
                for class in self.classes(offer.send) {
                    pending.entry(class).or_default().add(offer, None);
                }
            }
            let event = &self.events[receive as usize];
            if event.kind != Kind::Receive {
                continue;
            }
            let offer = Offer {
                lateness: judge.lateness(receive, event.partner),
                sender: self.events[event.partner as usize].chain,
                send: event.partner,
            };
            let classes @ [of_tag, of_any] = self.classes(receive);
            let wildcard = self.envelope(event).and_then(|envelope| envelope.wildcard);
            if wildcard.is_none_or(|open| open.source) {
                let class = if wildcard.is_some_and(|open| open.tag) { of_any } else { of_tag };
                let later = pending.entry(class).or_default();
                let matched = later.first_completed.map_or(receive, |first| first.min(receive));
                while let Some(rival) = later.rival(offer.sender) {
                    if !judge.follows(rival, matched)? {
                        found.push((receive, rival.send));
                        break;
                    }
                    // It follows the earlier receives too, so no message is found too late twice.
                    later.offers.remove(&rival);
                }
            }
            for class in classes {
                pending.entry(class).or_default().add(offer, Some(receive));
            }
        }
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::events::made_up::MadeUp;

    #[test]
    fn many_chains_have_the_races_and_the_rivals_that_clocks_give() {
        let (mut searched, mut given_up) = (0, 0);
        for seed in 0..60 {
            let run = MadeUp::at_random(&mut fastrand::Rng::with_seed(seed), LANES + 8, 400).run();
            let graph = EventGraph::new(&run, "").unwrap();
            let chains = Vec::from_iter(0..graph.chains.len() as u32);
            let (found, expected) = (graph.alternatives(&chains), graph.rivals_by_clocks(&chains));
            assert_eq!(HashSet::from_iter(found.receives()), expected.keys().copied().collect(), "{seed}");
            searched += found.unnamed.len();
            given_up += found.named.len();
            assert_eq!(found.into_rivals(&graph, expected.keys().copied()), expected, "{seed}");
        }
        assert!(searched > 100 && given_up > 100, "the cases are one-sided: {searched}, {given_up}");
    }
}
