//! The communication of distributed PyTorch, matched across the files of its ranks.

mod groups;
mod messages;
mod notes;
mod order;

use foldhash::HashMap;
use itertools::Itertools;

use self::groups::{Communicators, Party};
use self::notes::{Kind, Named, Source};
pub(super) use self::notes::{Note, World, integer};
use self::order::Turn;
use crate::model::{Catalog, Collective, ContainerId, NameId, Pattern, Tables, Volume};

/// A slice with its note.
#[derive(Clone, Debug)]
pub(super) struct Deed {
    pub note: Note,
    pub rank: u32,
    pub container: ContainerId,
    /// The number of its thread or stream.
    pub thread: Option<u32>,
    pub host: Option<NameId>,
    pub start: f64,
    pub end: f64,
}

pub(super) struct Rank {
    pub number: u32,
    pub world: World,
    pub deeds: Vec<Deed>,
}

pub(super) fn add_communication(mut ranks: Vec<Rank>, catalog: &mut Catalog, tables: &mut Tables) {
    ranks.iter_mut().for_each(Rank::absorb_launches);
    if ranks.iter().all(|rank| rank.deeds.is_empty()) {
        return;
    }
    let mut communicators = Communicators::new(&ranks);
    let (parties, strays) = groups::parties(&ranks, &mut communicators);
    let mut unmatched = Vec::from_iter(strays.into_iter().map(Turn::of));
    let (clocks, mut instances) = (order::Clocks::of(&parties), 0..);
    for party in &parties {
        let (matched, rest) = order::instances(party, &clocks);
        unmatched.extend(rest);
        for (members, instance) in matched.iter().zip(&mut instances) {
            tables
                .collectives
                .extend(members.iter().map(|&(member, turn)| part(party, member, turn, instance)));
        }
    }
    // Alone in a collective of unknown size, a rank may have waited for anyone.
    let nobody = communicators.unknown();
    tables.collectives.extend(
        unmatched
            .into_iter()
            .zip(instances)
            .map(|(turn, instance)| Collective { communicator: nobody, ..lone_part(turn, instance) }),
    );
    tables.raw_operations.push(messages::operations(&ranks, &mut communicators, &clocks));
    catalog.communicators = communicators.into_table();
}

impl Rank {
    /// Only the operator that starts a transfer names its root or its peer. Leaves the transfers, in order of start.
    fn absorb_launches(&mut self) {
        self.deeds.sort_by(|a, b| a.start.total_cmp(&b.start));
        let launches = self.deeds.extract_if(.., |deed| deed.note.source == Source::Launch);
        let launches = launches.into_group_map_by(|deed| deed.note.kind);
        let counts = self.deeds.iter().counts_by(|deed| deed.note.kind);
        let mut turns = HashMap::<Kind, usize>::default();
        for deed in
            self.deeds.iter_mut().filter(|deed| matches!(deed.note.rank, Named::Nobody | Named::Anyone))
        {
            let Some(launches) = launches.get(&deed.note.kind) else { continue };
            let turn = turns.entry(deed.note.kind).or_default();
            let latest = launches[..launches.partition_point(|own| own.start <= deed.start)].last();
            let around = latest.filter(|own| own.container == deed.container && deed.start <= own.end);
            let in_turn = launches.get(*turn).filter(|_| launches.len() == counts[&deed.note.kind]);
            if let Some(launch) = around.or(in_turn) {
                (deed.note.rank, deed.note.tag) = (launch.note.rank, launch.note.tag);
            }
            // Gloo has posted a send by the time that its slice begins.
            if let Some(launch) = around.filter(|_| deed.note.kind.is_message()) {
                deed.start = launch.start;
            }
            *turn += 1;
        }
    }
}

fn lone_part(Turn { first, last }: Turn, instance: u32) -> Collective {
    Collective {
        start: first.start,
        end: last.end,
        container: first.container,
        finisher: last.container,
        instance,
        communicator: 0,
        member: 0,
        pattern: Pattern::Loose,
        is_root: false,
        root: None,
        volume: None,
        digests: Default::default(),
        reduces: false,
    }
}

fn part(party: &Party, member: u32, turn @ Turn { first: deed, .. }: Turn, instance: u32) -> Collective {
    let root = if let Named::OfGroup(root) = deed.note.rank { Some(root) } else { None };
    // Of the others, the trace has only the input.
    let bytes = deed.note.bytes.filter(|_| deed.note.kind == Kind::AllReduce);
    Collective {
        communicator: party.communicator,
        member,
        pattern: deed.note.kind.pattern().unwrap_or(Pattern::Loose),
        is_root: root == Some(member),
        root: root.filter(|&root| root < party.team.size).and_then(|root| party.team.rank_of(root)),
        volume: bytes.map(|bytes| Volume { sent: bytes, received: bytes }),
        ..lone_part(turn, instance)
    }
}
