//! The threads of one rank. Timing sets their numbers, and no input shows what orders them.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::difference::{Difference, Mark, Stream};
use super::pair::Pair;
use super::sequences::hash;
use crate::analysis::events::{Event, EventGraph, Kind, NONE};

/// The chains of a chain's rank.
pub(super) fn family(graph: &EventGraph, chain: u32) -> impl Iterator<Item = u32> {
    let home = graph.home(chain);
    (home..graph.chains.len() as u32).take_while(move |&other| graph.home(other) == home)
}

pub(super) fn has_siblings(graph: &EventGraph, chain: u32) -> bool {
    graph.home(chain) != chain || (chain as usize + 1 < graph.chains.len() && graph.home(chain + 1) == chain)
}

/// What two threads may have in common.
#[derive(Clone, Copy)]
enum Likeness {
    Everything,
    FirstEvent,
    CallsAndPeers,
    FirstSite,
    Nothing,
}

impl Likeness {
    const STRONGEST_FIRST: [Self; 5] =
        [Self::Everything, Self::FirstEvent, Self::CallsAndPeers, Self::FirstSite, Self::Nothing];

    fn of(self, graph: &EventGraph, chain: u32) -> u64 {
        let events = &graph.events[graph.chains[chain as usize].clone()];
        let peer =
            |event: &Event| graph.peer(event).or_else(|| graph.addressee(event)).map(|to| graph.rank(to));
        let site = |event: &Event| {
            let site = (event.call != NONE).then(|| graph.sites[graph.site_of(chain, event.call as usize)]);
            hash((graph.call_name(event), site.map(|site| site.location.line)))
        };
        let whole = |event: &Event| {
            let bytes = graph.peer(event).and_then(|_| event.link.get(graph.run).bytes);
            hash((site(event), peer(event), graph.tag(event), bytes))
        };
        match self {
            Self::Everything => events.iter().fold(0, |sum, own| hash((sum, whole(own)))),
            Self::FirstEvent => hash(events.first().map(whole)),
            Self::CallsAndPeers => {
                events.iter().fold(0, |sum, own| hash((sum, graph.call_name(own), peer(own))))
            }
            Self::FirstSite => hash(events.first().map(site)),
            Self::Nothing => 0,
        }
    }
}

/// Pairs the further threads of each pair of ranks anew, by what they do.
pub(super) fn match_by_deeds(graphs: [&EventGraph; 2], forth: &mut [Option<u32>]) {
    for home in (0..forth.len() as u32).filter(|&chain| graphs[0].home(chain) == chain) {
        let Some(other) = forth[home as usize].filter(|&other| graphs[1].home(other) == other) else {
            continue;
        };
        let mut free =
            [family(graphs[0], home), family(graphs[1], other)].map(|all| Vec::from_iter(all.skip(1)));
        if free.iter().all(|chains| chains.len() < 2) {
            continue;
        }
        for likeness in Likeness::STRONGEST_FIRST {
            let mut offers = HashMap::<u64, VecDeque<u32>>::default();
            for chain in free[1].drain(..) {
                offers.entry(likeness.of(graphs[1], chain)).or_default().push_back(chain);
            }
            free[0].retain(|&chain| {
                let partner = offers.get_mut(&likeness.of(graphs[0], chain)).and_then(VecDeque::pop_front);
                forth[chain as usize] = partner;
                partner.is_none()
            });
            free[1].extend(offers.into_values().flatten());
            free[1].sort_unstable();
        }
    }
}

/// Each thread's first receive from a channel that another thread of its rank receives from too. Which of
/// them got which message need not show, since they may be told apart only by that.
pub(super) fn shared_receives(pair: &Pair) -> Vec<Difference> {
    let mut found = Vec::new();
    for side in 0..2 {
        let graph = pair.graph(side);
        let mut firsts = HashMap::<_, Vec<Mark>>::default();
        for chain in (0..graph.chains.len() as u32).filter(|&chain| has_siblings(graph, chain)) {
            for at in graph.chains[chain as usize].clone() {
                let event = &graph.events[at];
                let Some(envelope) = graph.envelope(event).filter(|_| event.kind == Kind::Receive) else {
                    continue;
                };
                let open = envelope.wildcard.unwrap_or_default();
                let sender = graph.peer(event).filter(|_| !open.source).map(|peer| graph.home(peer));
                let channel =
                    (graph.home(chain), envelope.communicator, sender, (!open.tag).then_some(envelope.tag));
                let takers = firsts.entry(channel).or_default();
                if takers.last().is_none_or(|mark| mark.chain != chain) {
                    takers.push(Mark::of_event(graph, at as u32));
                }
            }
        }
        let mut marks = Vec::from_iter(firsts.into_values().filter(|takers| takers.len() > 1).flatten());
        marks.sort_unstable_by_key(|mark| mark.at);
        let suspect = |mark| Difference {
            stream: Stream::Receive,
            marks: [0, 1].map(|own| (own == side).then_some(mark)),
        };
        found.extend(marks.into_iter().map(suspect));
    }
    found
}

/// Whether a receive got the message of another thread of the same rank, though it asked for the same.
pub(super) fn has_other_sending_thread(pair: &Pair, difference: &Difference) -> bool {
    let describe = |side: usize| {
        let (graph, labels) = (pair.graph(side), &pair.sides[side].labels);
        let mark = difference.present(side).filter(|_| difference.stream == Stream::Receive)?;
        let (event, sender) = (pair.event(side, mark.at), pair.event(side, mark.send(graph)?).chain);
        let takes_any_tag = graph.envelope(event).and_then(|own| own.wildcard).is_none_or(|open| open.tag);
        let asked = (labels[graph.home(sender) as usize], graph.tag(event).filter(|_| !takes_any_tag));
        Some((asked, labels[sender as usize]))
    };
    describe(0).zip(describe(1)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
}
