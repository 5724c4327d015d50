//! Sends and receives. Gloo's name their peer by its place in a group, but not the group.

use foldhash::HashMap;
use itertools::Itertools;

use super::groups::{Communicators, Key};
use super::notes::{Kind, Named};
use super::{Deed, Rank};
use crate::model::{Operation, Wildcard};

/// A rank's sends or receives that name one peer, tag and group.
type Line<'a> = (u32, Kind, Named, i32, Option<&'a str>);

fn line<'a>(rank: &Rank, Deed { note, .. }: &'a Deed) -> Line<'a> {
    (rank.number, note.kind, note.rank, note.tag, note.group.as_deref())
}

fn ends(rank: &Rank) -> impl Iterator<Item = &Deed> {
    rank.deeds.iter().filter(|deed| deed.note.kind.act().is_some())
}

pub(super) fn operations(ranks: &[Rank], communicators: &mut Communicators) -> Vec<Operation> {
    let counts = ranks.iter().flat_map(|rank| ends(rank).map(|deed| line(rank, deed))).counts();
    let count = |line: Line| counts.get(&line).copied().unwrap_or(0);
    let (mut routes, mut operations) = (HashMap::default(), Vec::new());
    for (rank, deed) in ranks.iter().flat_map(|rank| ends(rank).map(move |deed| (rank, deed))) {
        let &mut (communicator, peer) = routes.entry(line(rank, deed)).or_insert_with(|| {
            let named = communicators.named(rank, deed);
            let groups = named.map_or_else(|| communicators.of_rank(rank, deed.note.source), |key| vec![key]);
            match route(line(rank, deed), groups, count) {
                Some((key, peer)) => (communicators.id(key), Some(peer)),
                None => (communicators.unknown(), None),
            }
        });
        operations.extend(deed.note.kind.act().map(|act| {
            Operation {
                peer,
                communicator,
                tag: deed.note.tag,
                bytes: deed.note.bytes.unwrap_or(0),
                end: deed.end,
                wildcard: (deed.note.kind == Kind::Receive)
                    .then_some(Wildcard { source: deed.note.rank == Named::Anyone, tag: false }),
                ..Operation::new(act, deed.container, deed.start)
            }
        }));
    }
    operations
}

/// The group and the peer of a line: where that peer has a line back. Of several, one must have as many ends.
fn route(line: Line, groups: Vec<Key>, count: impl Fn(Line) -> usize) -> Option<(Key, u32)> {
    let (rank, kind, named, tag, group) = line;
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
        let is_in_order = count((receiver, Kind::Receive, Named::Anyone, tag, group)) == 0;
        let is_even = count((peer, opposite, back, tag, group)) == count(line);
        (is_even || (is_only_group && is_in_order)).then_some((key, peer))
    };
    let candidates = groups.into_iter().filter_map(candidate).collect_vec();
    candidates.iter().map(|(_, peer)| peer).all_equal().then(|| candidates.into_iter().next())?
}
