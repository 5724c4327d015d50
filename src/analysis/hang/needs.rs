//! What each waiting thread still lacks, and which ranks could give it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;

use super::collectives::Mismatch;
use super::messages::Leftovers;
use super::scene::{Last, Scene, Stand};
use super::{STILL, Wait};
use crate::model::{Awaited, CallId, Channel, Decision, Doing, Member, Pattern, Quirk};

/// No library sends this many bytes before the receive is posted.
const BEYOND_EAGER: u64 = 1 << 20;
/// A list of awaited ranks ends here, since many ranks may each wait for many.
const LISTED_RANKS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Want {
    Message(Channel),
    Receiver(Channel),
    Collective,
    Signal,
}

/// Ranks that many threads may wait for alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Party {
    One(u32),
    /// Any member of a communicator.
    AnyOf(u32),
    /// Those that have not come to an instance of a collective.
    Absent(u32),
    /// The largest side of the mismatch, and all the others.
    Majority,
    Dissenters,
    Unfinalized,
}

impl Party {
    /// Whether one of its ranks would do.
    pub fn is_any(self) -> bool {
        matches!(self, Self::AnyOf(_))
    }
}

pub(super) struct Need {
    pub want: Want,
    pub party: Party,
    /// MPI's rules alone say that the call cannot end without it.
    is_certain: bool,
}

pub(super) struct Waiter {
    pub rank: u32,
    pub call: CallId,
    pub needs: Vec<Need>,
    pub needs_all: bool,
    /// It cannot end unless its needs are met.
    pub is_held: bool,
}

pub(super) struct Needs {
    /// In order of rank.
    pub waiters: Vec<Waiter>,
    pub parties: IndexMap<Party, Vec<u32>>,
    pub leftovers: Leftovers,
}

/// A part that was never completed, with all members of its instance.
type OpenPart<'a> = (&'a Member, &'a [Member]);

struct Finder<'a> {
    scene: &'a Scene<'a>,
    mismatch: Option<&'a Mismatch>,
    /// By rank and communicator.
    open_parts: HashMap<(u32, u32), Vec<OpenPart<'a>>>,
    parties: IndexMap<Party, Vec<u32>>,
    leftovers: Leftovers,
}

impl Needs {
    pub fn of(scene: &Scene, mismatch: Option<&Mismatch>) -> Self {
        let mut open_parts = HashMap::<_, Vec<_>>::default();
        for members in scene.mpi.instances() {
            for member in members.iter().filter(|member| member.part.end.is_nan()) {
                let rank = scene.run.catalog[member.part.container].rank.unwrap_or(0);
                open_parts.entry((rank, member.part.communicator)).or_default().push((member, members));
            }
        }
        let mut finder =
            Finder { scene, mismatch, open_parts, parties: IndexMap::new(), leftovers: Leftovers::of(scene) };
        let ranks =
            scene.ranks.iter().filter(|(_, own)| matches!(own.stand, Stand::Waiting | Stand::Finalized));
        let threads = ranks.flat_map(|(&rank, own)| {
            own.threads.iter().filter(|last| last.is_waiting).map(move |last| (rank, last))
        });
        let all = Vec::from_iter(threads.map(|(rank, last)| finder.waiter(rank, last)));
        // A thread that listens for anybody is idle, as long as its rank waits for something else.
        let listens =
            |own: &Waiter| !own.needs.is_empty() && own.needs.iter().all(|need| need.party.is_any());
        let busy = HashSet::from_iter(all.iter().filter(|own| !listens(own)).map(|own| own.rank));
        let waiters = all.into_iter().filter(|own| !listens(own) || !busy.contains(&own.rank)).collect();
        Self { waiters, parties: finder.parties, leftovers: finder.leftovers }
    }

    pub fn describe(&self, scene: &Scene, waiter: usize) -> Wait {
        let Waiter { rank, call, needs, needs_all, .. } = &self.waiters[waiter];
        let parties = Vec::from_iter(
            needs.iter().map(|need| need.party).unique().map(|party| (party, &self.parties[&party])),
        );
        let listed = parties.iter().flat_map(|&(party, ranks)| {
            ranks.iter().filter(move |other| !party.is_any() || *other != rank).take(LISTED_RANKS)
        });
        let listed = BTreeSet::from_iter(listed.copied());
        let largest =
            parties.iter().map(|&(party, ranks)| ranks.len().saturating_sub(party.is_any().into())).max();
        let count = largest.unwrap_or(0).max(listed.len());
        let needs_one = !needs_all && needs.len() > 1;
        Wait {
            rank: *rank,
            awaited: listed.into_iter().take(LISTED_RANKS).collect(),
            others: count.saturating_sub(LISTED_RANKS),
            any_of: count > 1 && (needs_one || parties.iter().all(|(party, _)| party.is_any())),
            site: scene.site(*call),
        }
    }
}

impl Finder<'_> {
    fn waiter(&mut self, rank: u32, last: &Last) -> Waiter {
        let (own, function) = (&self.scene.ranks[&rank], self.scene.mpi.function(last.call));
        let polls = last.stance.is_some_and(|stance| stance.doing == Doing::Polls);
        let needs_all = !polls && function.decision != Some(Decision::WhichComplete);
        let awaits = last.stance.map_or(&[][..], |stance| &stance.awaits);
        // A collective among neighbours needs only those.
        let has_signals = awaits.iter().any(|own| matches!(own, Awaited::Signal(_)));
        let awaits = awaits.iter().filter(|own| !has_signals || !matches!(own, Awaited::Collective(_)));
        let found = Vec::from_iter(awaits.map(|&awaited| self.needs_of(rank, awaited, polls)));
        let may_end = !needs_all && !polls && found.iter().any(Vec::is_empty);
        let mut needs = Vec::from_iter(found.into_iter().flatten().filter(|_| !may_end));
        // A small send is complete long before its receive, which only a call that waits for nothing else belies.
        let is_doubtful = |need: &Need| matches!(need.want, Want::Receiver(_)) && !need.is_certain;
        if (needs_all || polls) && !needs.iter().all(is_doubtful) {
            needs.retain(|need| !is_doubtful(need));
        }
        let certain = needs.iter().filter(|need| need.is_certain).count();
        let is_proven = !polls && certain > 0 && (needs_all || certain == needs.len());
        // Another thread of the rank may yet help.
        let is_held = if own.threads.len() > 1 && own.stand == Stand::Waiting {
            self.scene.is_overdue(own)
        } else {
            is_proven || own.still >= STILL
        };
        if own.still < STILL {
            needs.retain(|need| need.is_certain);
        }
        Waiter { rank, call: last.call, is_held: is_held && !needs.is_empty(), needs, needs_all }
    }

    /// None are left of what has been met, or what the input does not show.
    fn needs_of(&mut self, rank: u32, awaited: Awaited, has_failed: bool) -> Vec<Need> {
        let party = |channel: Channel| channel.peer.map_or(Party::AnyOf(channel.communicator), Party::One);
        let need = |want, channel, is_certain| vec![Need { want, party: party(channel), is_certain }];
        let needs = match awaited {
            Awaited::Receive(wanted) if self.leftovers.starves(rank, wanted) => {
                need(Want::Message(wanted), wanted, true)
            }
            Awaited::Probe(wanted) if has_failed || !self.leftovers.has_message_for(rank, wanted) => {
                need(Want::Message(wanted), wanted, true)
            }
            Awaited::Send(sent) => {
                let bytes = self.leftovers.unreturned(rank, sent);
                bytes.map_or(Vec::new(), |bytes| need(Want::Receiver(sent), sent, bytes >= BEYOND_EAGER))
            }
            Awaited::Signal(wanted) if self.leftovers.lacks_signal(rank, wanted) => {
                need(Want::Signal, wanted, false)
            }
            Awaited::Collective(communicator) => {
                let parts = self.open_parts.get(&(rank, communicator)).cloned().unwrap_or_default();
                parts
                    .into_iter()
                    .filter_map(|(own, members)| self.in_collective(rank, own, members))
                    .collect()
            }
            _ => Vec::new(),
        };
        needs.into_iter().filter(|need| self.has_ranks(need.party, &[])).collect()
    }

    fn in_collective(
        &mut self,
        rank: u32,
        Member { part, began, .. }: &Member,
        members: &[Member],
    ) -> Option<Need> {
        let need = |party, is_certain| Some(Need { want: Want::Collective, party, is_certain });
        if part.pattern == Pattern::Finalize {
            return need(Party::Unfinalized, false);
        }
        if let Some(mismatch) = self.mismatch.filter(|mismatch| mismatch.instance == part.instance) {
            let is_with_most = mismatch.sides[0].ranks.binary_search(&rank).is_ok();
            return need(if is_with_most { Party::Dissenters } else { Party::Majority }, false);
        }
        let absent = Party::Absent(part.instance);
        if !self.has_ranks(absent, members) {
            return None;
        }
        let has_data = part.volume.is_some_and(|volume| volume.received > 0)
            && self.scene.mpi.quirk(began.call()?) == Quirk::None;
        match part.pattern {
            Pattern::OneToAll => {
                match part.root.filter(|root| self.parties[&absent].binary_search(root).is_ok()) {
                    Some(root) => need(Party::One(root), has_data),
                    None => need(absent, false),
                }
            }
            Pattern::AllToAll | Pattern::AllToOne => need(absent, has_data),
            pattern => need(absent, pattern == Pattern::Barrier),
        }
    }

    /// Lists a party's ranks once. `members` are those of its collective.
    fn has_ranks(&mut self, party: Party, members: &[Member]) -> bool {
        let Scene { run, ranks, .. } = self.scene;
        let group = |communicator| run.group_of(communicator).into_iter().flatten();
        let sides = self.mismatch.map_or(&[][..], |mismatch| &mismatch.sides);
        let list = || match party {
            Party::One(rank) => vec![rank],
            Party::AnyOf(communicator) => group(communicator).collect(),
            Party::Absent(_) => {
                let present = members.iter().filter(|own| own.part.pattern != Pattern::Finalize);
                let present =
                    HashSet::from_iter(present.filter_map(|own| run.catalog[own.part.container].rank));
                group(members[0].part.communicator).filter(|rank| !present.contains(rank)).collect()
            }
            Party::Majority => sides[0].ranks.clone(),
            Party::Dissenters => sides[1..].iter().flat_map(|side| &side.ranks).copied().sorted().collect(),
            Party::Unfinalized => {
                ranks.iter().filter(|(_, own)| own.stand != Stand::Finalized).map(|(&rank, _)| rank).collect()
            }
        };
        !self.parties.entry(party).or_insert_with(list).is_empty()
    }
}
