//! Pairs sends with receives. MPI keeps the order of the messages from one sender with one tag in
//! one communicator.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;

use foldhash::HashMap;
use rayon::prelude::*;
use smallvec::SmallVec;

use crate::model::{Act, Catalog, ContainerId, Digests, Envelope, Link, Links, NameId, Operation, TrackKey};

pub(crate) struct Pairing<T> {
    /// Each send with its receive, in the order of the receives.
    pub pairs: Vec<(T, T)>,
    /// In no particular order.
    pub lone_sends: Vec<T>,
    pub lone_receives: Vec<T>,
}

/// The n-th receive of a channel gets its n-th send.
pub(crate) fn pair_in_order<Channel: Hash + Eq, T>(
    sends: impl Iterator<Item = (Channel, T)>,
    receives: impl Iterator<Item = (Channel, T)>,
) -> Pairing<T> {
    let mut queues: HashMap<Channel, VecDeque<T>> = HashMap::default();
    for (channel, send) in sends {
        queues.entry(channel).or_default().push_back(send);
    }
    let (mut pairs, mut lone_receives) = (Vec::new(), Vec::new());
    for (channel, receive) in receives {
        match queues.get_mut(&channel).and_then(VecDeque::pop_front) {
            Some(send) => pairs.push((send, receive)),
            None => lone_receives.push(receive),
        }
    }
    Pairing { pairs, lone_sends: queues.into_values().flatten().collect(), lone_receives }
}

/// The rank with whose operations this one is settled: a send's receiver, or else its own.
pub(crate) fn settling_rank(operation: &Operation, catalog: &Catalog) -> Option<u32> {
    if operation.act == Act::Send { operation.peer } else { catalog[operation.container].rank }
}

#[derive(Default)]
pub(crate) struct Matched {
    /// A block for each rank.
    pub links: Vec<Links>,
    /// All but the sends and receives that have become links.
    pub operations: Vec<Operation>,
}

/// Takes all operations of some [settling ranks](settling_rank).
pub(crate) fn match_operations(raw: &[Vec<Operation>], catalog: &mut Catalog) -> Matched {
    let matcher = Matcher::new(catalog);
    let of_lists: Vec<_> = raw.par_iter().map(|list| by_settling_rank(list, matcher.catalog)).collect();
    let mut by_rank: BTreeMap<Option<u32>, Vec<Vec<&Operation>>> = BTreeMap::new();
    for (rank, own) in of_lists.into_iter().flatten() {
        by_rank.entry(rank).or_default().push(own);
    }
    let of_ranks: Vec<_> =
        by_rank.into_par_iter().map(|(rank, own)| matcher.of_rank(rank, own.concat())).collect();
    let mut matched = Matched::default();
    for (links, operations) in of_ranks {
        matched.links.extend((links.len() > 0).then_some(links));
        matched.operations.extend(operations);
    }
    matched
}

fn by_settling_rank<'a>(
    list: &'a [Operation],
    catalog: &Catalog,
) -> HashMap<Option<u32>, Vec<&'a Operation>> {
    let mut by_rank = HashMap::<_, Vec<_>>::default();
    for operation in list {
        by_rank.entry(settling_rank(operation, catalog)).or_default().push(operation);
    }
    by_rank
}

struct Matcher<'a> {
    catalog: &'a Catalog,
    track: TrackKey,
    message: NameId,
    /// The first thread of each rank, which stands for its windows.
    main_threads: HashMap<u32, ContainerId>,
}

impl<'a> Matcher<'a> {
    fn new(catalog: &'a mut Catalog) -> Self {
        let (track, message) = catalog.message_track();
        let mut main_threads = HashMap::default();
        for id in catalog.container_ids().filter(|&id| catalog[id].thread == Some(0)) {
            if let Some(rank) = catalog[id].rank {
                main_threads.entry(rank).or_insert(id);
            }
        }
        Self { catalog, track, message, main_threads }
    }

    fn of_rank(&self, rank: Option<u32>, mut all: Vec<&Operation>) -> (Links, Vec<Operation>) {
        // MPI matches in the order of posting.
        all.sort_by(|a, b| a.start.total_cmp(&b.start));
        let of_act =
            |act| all.iter().enumerate().filter(move |(_, own)| own.act == act && own.peer.is_some());
        let sends = of_act(Act::Send)
            .map(|(index, own)| ((self.catalog[own.container].rank, own.communicator, own.tag), index));
        let receives =
            of_act(Act::Receive).map(|(index, own)| ((own.peer, own.communicator, own.tag), index));

        let (mut links, mut is_linked) = (Links::new(self.track), vec![false; all.len()]);
        let pairs = pair_in_order(sends, receives).pairs;
        links.reserve_messages(pairs.len());
        for (send, receive) in pairs {
            // A receive that nobody waited for has taken its message all the same, but has no end to draw.
            if all[receive].has_ended() {
                self.add_message(&mut links, rank, all[send], all[receive]);
                (is_linked[send], is_linked[receive]) = (true, true);
            }
        }
        let rest = all.iter().zip(is_linked).filter(|(_, is_linked)| !is_linked);
        let mut rest = Vec::from_iter(rest.map(|(&&operation, _)| operation));
        number_signals(&mut rest);
        rest.iter().for_each(|operation| self.add_transfer(&mut links, rank, operation));
        (links, rest)
    }

    fn add_message(&self, links: &mut Links, rank: Option<u32>, send: &Operation, receive: &Operation) {
        let link = Link {
            start: send.start,
            end: receive.end,
            value: self.message,
            from: send.container,
            to: receive.finisher,
            bytes: Some(send.bytes),
        };
        let digests = Digests { sent: send.digests.sent, received: receive.digests.received };
        let envelope =
            Envelope { send_done: send.end, finisher: send.finisher, digests, ..envelope_of(receive) };
        add_link(links, rank, &link, envelope);
    }

    /// Draws the data of a one-sided access, if that is what the operation is.
    fn add_transfer(&self, links: &mut Links, rank: Option<u32>, access: &Operation) {
        let Some(&target) = access.peer.and_then(|peer| self.main_threads.get(&peer)) else { return };
        let (from, to) = match access.act {
            Act::Put | Act::Accumulate | Act::Fetch => (access.container, target),
            Act::Get => (target, access.container),
            _ => return,
        };
        let (start, end) = (access.start, access.end.max(access.start));
        let link = Link { start, end, value: self.message, from, to, bytes: Some(access.bytes) };
        add_link(links, rank, &link, Envelope { is_one_sided: true, ..envelope_of(access) });
    }
}

fn envelope_of(operation: &Operation) -> Envelope {
    Envelope {
        posted: operation.start,
        chosen: operation.chosen,
        send_done: f64::NAN,
        poster: operation.container,
        finisher: operation.container,
        tag: operation.tag,
        communicator: operation.communicator,
        wildcard: operation.wildcard,
        is_one_sided: false,
        digests: operation.digests,
    }
}

fn add_link(links: &mut Links, rank: Option<u32>, link: &Link, envelope: Envelope) {
    // `format!` would take longer than the matching.
    let mut key = SmallVec::<[u8; 32]>::from_slice(itoa::Buffer::new().format(rank.unwrap_or(0)).as_bytes());
    key.push(b'_');
    key.extend_from_slice(itoa::Buffer::new().format(links.len()).as_bytes());
    links.push(link, &key);
    links.envelopes.push(envelope);
}

/// With their numbers, one rank's signals find their partners also after a part of the run is cut away.
fn number_signals(operations: &mut [Operation]) {
    let mut counts = HashMap::<_, i32>::default();
    for own in operations.iter_mut().filter(|own| own.act.gives_signal() || own.act.awaits().is_some()) {
        let count = counts.entry((own.act, own.peer, own.communicator)).or_default();
        own.tag = *count;
        *count = count.wrapping_add(1);
    }
}
