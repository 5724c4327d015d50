//! Sends and receives. Gloo's name their peer by its place in a group, but not the group.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use super::groups::{Communicators, Key};
use super::notes::{Kind, Named};
use super::order::{Clocks, Lanes, Turn};
use super::{Deed, Rank};
use crate::model::{Act, Operation, Wildcard};

/// A rank's sends or receives that name one peer, tag and group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Line<'a> {
    rank: u32,
    kind: Kind,
    named: Named,
    tag: i32,
    group: Option<&'a str>,
}

fn line(Deed { note, rank, .. }: &Deed) -> Line<'_> {
    Line { rank: *rank, kind: note.kind, named: note.rank, tag: note.tag, group: note.group.as_deref() }
}

fn ends(rank: &Rank) -> impl Iterator<Item = &Deed> {
    rank.deeds.iter().filter(|deed| deed.note.kind.is_message())
}

/// A communicator, a sender, a receiver and a tag.
type Channel = (u32, u32, u32, i32);

pub(super) fn operations(
    ranks: &[Rank],
    communicators: &mut Communicators,
    clocks: &Clocks,
) -> Vec<Operation> {
    let counts = ranks.iter().flat_map(ends).map(line).counts();
    let count = |line: Line| counts.get(&line).copied().unwrap_or(0);
    let (mut routes, mut channels) = (HashMap::default(), BTreeMap::<Channel, [Vec<Turn>; 2]>::new());
    let (nobody, mut operations) = (communicators.unknown(), Vec::new());
    for (rank, deed) in ranks.iter().flat_map(|rank| ends(rank).map(move |deed| (rank, deed))) {
        let known = routes.entry(line(deed)).or_insert_with(|| {
            let named = communicators.named(rank, deed);
            let groups = named.map_or_else(|| communicators.of_rank(rank, deed.note.source), |key| vec![key]);
            route(line(deed), groups, count).map(|(key, peer)| (communicators.id(key), peer))
        });
        match (*known, deed.note.kind) {
            (Some((id, peer)), Kind::Send) => {
                channels.entry((id, deed.rank, peer, deed.note.tag)).or_default()[0].push(Turn::of(deed))
            }
            (Some((id, peer)), _) => {
                channels.entry((id, peer, deed.rank, deed.note.tag)).or_default()[1].push(Turn::of(deed))
            }
            (None, _) => operations.push(operation(deed, nobody, None)),
        }
    }
    for ((communicator, sender, receiver, _), [sends, receives]) in channels {
        let has_both = !sends.is_empty() && !receives.is_empty();
        let shift = has_both.then(|| Lanes { leading: &sends, own: &receives }.shift(clocks)).flatten();
        // An end whose partner lies before the other rank's trace would put all later ones out of turn.
        for (deeds, peer, early) in
            [(&sends, receiver, shift), (&receives, sender, shift.map(|shift| -shift))]
        {
            let peer = |turn: isize| early.is_some_and(|early| turn >= early).then_some(peer);
            operations
                .extend((0..).zip(deeds).map(|(turn, own)| operation(own.first, communicator, peer(turn))));
        }
    }
    operations
}

fn operation(
    Deed { note, container, start, end, .. }: &Deed,
    communicator: u32,
    peer: Option<u32>,
) -> Operation {
    let is_send = note.kind == Kind::Send;
    Operation {
        peer,
        communicator,
        tag: note.tag,
        bytes: note.bytes.unwrap_or(0),
        end: *end,
        wildcard: (!is_send).then_some(Wildcard { source: note.rank == Named::Anyone, tag: false }),
        ..Operation::new(if is_send { Act::Send } else { Act::Receive }, *container, *start)
    }
}

/// The group and the peer of a line: where that peer has a line back. Of several, one must have as many ends.
fn route(line: Line, groups: Vec<Key>, count: impl Fn(Line) -> usize) -> Option<(Key, u32)> {
    let Line { rank, kind, named, .. } = line;
    let opposite = if kind == Kind::Send { Kind::Receive } else { Kind::Send };
    let is_only_group = groups.len() == 1;
    let candidate = |key: Key| {
        let member = key.team.member_of(rank)?;
        let (peer, back) = match named {
            Named::OfWorld(peer) => (peer, Named::OfWorld(rank)),
            Named::OfGroup(peer) => (key.team.rank_of(peer)?, Named::OfGroup(member)),
            Named::Somebody if key.team.size == 2 && is_only_group => {
                (key.team.rank_of(u32::from(member == 0))?, named)
            }
            Named::Nobody | Named::Somebody | Named::Anyone => return None,
        };
        // A receive from anyone takes a message out of the order, and the trace does not say which.
        let receiver = if kind == Kind::Send { peer } else { rank };
        let is_in_order =
            count(Line { rank: receiver, kind: Kind::Receive, named: Named::Anyone, ..line }) == 0;
        let is_even = count(Line { rank: peer, kind: opposite, named: back, ..line }) == count(line);
        (is_even || (is_only_group && is_in_order)).then_some((key, peer))
    };
    let candidates = groups.into_iter().filter_map(candidate).collect_vec();
    candidates.iter().map(|(_, peer)| peer).all_equal().then(|| candidates.into_iter().next())?
}
