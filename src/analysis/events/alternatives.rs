//! Which receives could have got another sender's message, all before them being as it was.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rayon::prelude::*;

use super::clocks::{Batch, LANES};
use super::{EventGraph, Kind};

/// A communicator, and a tag or any.
type Class = (u32, Option<i32>);

/// A message, as its receiver might take it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    /// The receiver's first event that did not happen before the send.
    since: u32,
    sender: u32,
    send: u32,
}

/// What one chain was sent.
pub(super) struct Inbox {
    /// For each of its events that is a receive, [`Offer::since`].
    pub since: Vec<u32>,
    never_received: Vec<Offer>,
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

    /// The send of another sender that need not have waited for this receive.
    fn rival(&self, receive: u32, sender: u32) -> Option<u32> {
        let matched = self.first_completed.map_or(receive, |first| first.min(receive));
        let other = self.offers.iter().find(|offer| offer.sender != sender)?;
        (other.since <= matched).then_some(other.send)
    }
}

impl EventGraph<'_> {
    /// For each receive of these chains that is or may be a wildcard: the send of another
    /// message that it could have got.
    pub(crate) fn alternatives(&self, chains: &[u32]) -> HashMap<u32, u32> {
        let of_batch = |chains: &[u32]| {
            let inboxes = chains.iter().zip(self.inboxes(chains));
            Vec::from_iter(inboxes.flat_map(|(&chain, inbox)| self.rivals(chain as usize, &inbox)))
        };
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
                    since: clock[lane],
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
    fn unclaimed(&self, posted: &[u32], inbox: &Inbox) -> Vec<(usize, Offer)> {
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
        let mut offers = Vec::from_iter(inbox.never_received.iter().map(with_holder));
        offers.sort_unstable();
        offers
    }

    /// Goes backwards through a chain's receives.
    fn rivals(&self, chain: usize, inbox: &Inbox) -> Vec<(u32, u32)> {
        let (mut pending, mut found) = (HashMap::<Class, Pending>::default(), Vec::new());
        let posted = self.posted(chain);
        let mut unclaimed = self.unclaimed(&posted, inbox);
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
                since: inbox.since[receive as usize - self.chains[chain].start],
                sender: self.events[event.partner as usize].chain,
                send: event.partner,
            };
            let classes @ [of_tag, of_any] = self.classes(receive);
            let wildcard = self.envelope(event).and_then(|envelope| envelope.wildcard);
            if wildcard.is_none_or(|open| open.source) {
                let class = if wildcard.is_some_and(|open| open.tag) { of_any } else { of_tag };
                let rival = pending.get(&class).and_then(|later| later.rival(receive, offer.sender));
                found.extend(rival.map(|send| (receive, send)));
            }
            for class in classes {
                pending.entry(class).or_default().add(offer, Some(receive));
            }
        }
        found
    }
}
