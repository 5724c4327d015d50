//! What is wrong in each knot of the graph.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Wait;
use super::collectives::Mismatch;
use super::graph::{Node, WaitGraph};
use super::messages::{NearMiss, one_behind};
use super::needs::{Need, Needs, Party, Waiter, Want};
use super::scene::{Scene, Stand, Whereabouts};
use crate::analysis::places::CallSite;

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Collectives(Mismatch),
    Message(Link, NearMiss),
    /// In order of rank, and with the culprits among them.
    Deadlock(Vec<Wait>, Vec<u32>),
    Skipped(Box<Omission>),
    /// The whereabouts are those of the first.
    Dead(Vec<u32>, Whereabouts),
    Silent(Vec<u32>, Whereabouts),
}

/// Ranks have gone on to a collective or to the end without doing their part.
#[derive(Clone, Debug)]
pub(crate) struct Omission {
    pub ranks: Vec<u32>,
    /// Where the first of them is.
    pub site: CallSite,
    /// From where it came there, if there are several ways.
    pub via: Option<String>,
    pub link: Link,
    /// They have sent a wildcard one message fewer than the others have.
    pub are_behind: bool,
    /// A message that would fit but for its sender.
    pub stray: Option<(u32, CallSite)>,
}

/// One thread's wait for one thing.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub rank: u32,
    pub site: CallSite,
    pub want: Want,
}

impl Cause {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Collectives(_) | Self::Message(..) => "mismatch",
            Self::Deadlock(..) => "deadlock",
            Self::Skipped(_) | Self::Dead(..) | Self::Silent(..) => "absent",
        }
    }

    pub fn culprits(&self) -> Vec<u32> {
        match self {
            Self::Collectives(mismatch) => mismatch.culprits(),
            Self::Message(link, send) => [link.rank, send.sender].into_iter().sorted().dedup().collect(),
            Self::Skipped(omission) => omission.ranks.clone(),
            Self::Deadlock(_, ranks) | Self::Dead(ranks, _) | Self::Silent(ranks, _) => ranks.clone(),
        }
    }

    /// That in which they are told.
    fn order(&self) -> (u8, Vec<u32>) {
        let place = match self {
            Self::Collectives(_) => 0,
            Self::Dead(..) => 1,
            Self::Message(..) => 2,
            Self::Deadlock(..) => 3,
            Self::Skipped(_) => 4,
            Self::Silent(..) => 5,
        };
        (place, self.culprits())
    }
}

struct Judge<'a> {
    scene: &'a Scene<'a>,
    needs: &'a Needs,
    /// The ranks that wait in collectives only, or have ended.
    gathered: BTreeSet<u32>,
}

fn waiters_of(knot: &[Node]) -> Vec<usize> {
    knot.iter().filter_map(|node| node.waiter()).sorted().collect()
}

fn is_in_collective(waiter: &Waiter) -> bool {
    waiter.needs.iter().all(|need| need.want == Want::Collective)
}

/// The waiters of each knot that stays stuck even if all collectives end.
fn cycles_of_messages(needs: &Needs, graph: &WaitGraph) -> Vec<Vec<usize>> {
    let is_freed = |node: Node| node.waiter().is_some_and(|index| is_in_collective(&needs.waiters[index]));
    let knots = graph.knots_among(&graph.stuck_unless(is_freed));
    knots.iter().map(|knot| waiters_of(knot)).filter(|waiters| !waiters.is_empty()).collect()
}

pub(super) fn find(
    scene: &Scene,
    needs: &Needs,
    graph: &WaitGraph,
    mismatch: Option<&Mismatch>,
) -> Vec<Cause> {
    let in_collectives =
        needs.waiters.iter().filter(|own| own.is_held && is_in_collective(own)).map(|own| own.rank);
    let ended = scene.ranks.iter().filter(|(_, own)| own.stand == Stand::Finalized).map(|(&rank, _)| rank);
    let judge = Judge { scene, needs, gathered: in_collectives.chain(ended).collect() };
    let cycles = cycles_of_messages(needs, graph);
    let in_cycles = BTreeSet::from_iter(cycles.iter().flatten().copied());

    let mut causes = Vec::from_iter(
        cycles.iter().map(|cycle| judge.near_miss(cycle, |_| true).unwrap_or_else(|| judge.deadlock(cycle))),
    );
    let mut ends = BTreeMap::<Stand, BTreeSet<u32>>::new();
    for knot in graph.knots() {
        let waiters = waiters_of(&knot);
        match knot[..] {
            [Node::Rank(rank)] => _ = ends.entry(scene.ranks[&rank].stand).or_default().insert(rank),
            _ if waiters.iter().any(|waiter| in_cycles.contains(waiter)) => {}
            _ if waiters.iter().all(|&waiter| is_in_collective(&needs.waiters[waiter])) => {
                causes.extend(mismatch.is_none().then(|| judge.deadlock(&waiters)));
            }
            _ => {
                let ranks = BTreeSet::from_iter(waiters.iter().map(|&waiter| needs.waiters[waiter].rank));
                causes.extend(judge.left_out(&waiters, &(&ranks & &judge.gathered)));
            }
        }
    }
    for (stand, ranks) in ends {
        let (first, listed) = (*ranks.first().expect("it has a rank"), Vec::from_iter(ranks.iter().copied()));
        match stand {
            Stand::Finalized if mismatch.is_none() => {
                causes.extend(judge.left_out(&Vec::from_iter(graph.stuck_waiters()), &ranks))
            }
            Stand::Dead => causes.push(Cause::Dead(listed, scene.whereabouts(first))),
            Stand::Away => causes.push(Cause::Silent(listed, scene.whereabouts(first))),
            // A call that has all it needs may lack the progress of a rank that has another cause.
            Stand::Waiting if causes.is_empty() && mismatch.is_none() => {
                causes.push(Cause::Silent(listed, scene.whereabouts(first)))
            }
            _ => {}
        }
    }
    causes.sort_by_cached_key(Cause::order);
    // A mismatch that all have left behind need not be why they are stuck.
    let is_disputed =
        [Party::Majority, Party::Dissenters].iter().any(|party| needs.parties.contains_key(party));
    let stands_alone = |cause: &&Cause| !is_disputed && !matches!(cause, Cause::Skipped(_));
    let place = causes.iter().take_while(stands_alone).count();
    causes.splice(place..place, mismatch.cloned().map(Cause::Collectives));
    causes
}

impl Judge<'_> {
    fn needs_of(&self, waiters: &[usize]) -> impl Iterator<Item = (&Waiter, &Need)> {
        waiters
            .iter()
            .map(|&index| &self.needs.waiters[index])
            .flat_map(|waiter| waiter.needs.iter().map(move |need| (waiter, need)))
    }

    fn link(&self, waiter: &Waiter, need: &Need) -> Link {
        Link { rank: waiter.rank, site: self.scene.site(waiter.call), want: need.want }
    }

    fn near_miss(&self, waiters: &[usize], is_suspect: impl Fn(u32) -> bool) -> Option<Cause> {
        self.needs_of(waiters).find_map(|(waiter, need)| {
            let Want::Message(wanted) = need.want else { return None };
            let send = self
                .needs
                .leftovers
                .near_miss(self.scene, waiter.rank, wanted, |rank| self.gathered.contains(&rank))?;
            is_suspect(send.sender).then(|| Cause::Message(self.link(waiter, need), send))
        })
    }

    /// Among collectives, the ranks in one that most have joined are not to blame.
    fn deadlock(&self, waiters: &[usize]) -> Cause {
        let all = waiters.iter().map(|&index| &self.needs.waiters[index]);
        let sizes = all.clone().filter(|own| is_in_collective(own)).counts_by(|own| own.needs[0].party);
        let majority = sizes.into_iter().find(|&(_, size)| 2 * size > waiters.len() && size < waiters.len());
        let culprits = all.filter(|own| majority.is_none_or(|(party, _)| own.needs[0].party != party));
        let waits = waiters.iter().map(|&index| self.needs.describe(self.scene, index));
        Cause::Deadlock(waits.collect(), culprits.map(|own| own.rank).dedup().collect())
    }

    /// Some waiters lack the part of ranks that have `gone` on.
    fn left_out(&self, waiters: &[usize], gone: &BTreeSet<u32>) -> Option<Cause> {
        if let Some(cause) = self.near_miss(waiters, |rank| gone.contains(&rank)) {
            return Some(cause);
        }
        let lacks =
            |party: Party| self.needs.parties[&party].iter().copied().filter(|rank| gone.contains(rank));
        // Those in a collective wait for each other only because somebody is missing there.
        let is_telling = |waiter: &Waiter| {
            !is_in_collective(waiter)
                || gone.iter().next().is_some_and(|rank| self.scene.ranks[rank].stand == Stand::Finalized)
        };
        let found =
            self.needs_of(waiters).filter(|(waiter, _)| is_telling(waiter)).unique_by(|(_, need)| need.party);
        let (open, named): (Vec<_>, Vec<_>) = found
            .filter(|(_, need)| lacks(need.party).next().is_some())
            .partition(|(_, need)| need.party.is_any());
        let found = if named.is_empty() { open } else { named };
        let &(waiter, need) = found.first()?;
        let wanted = if let Want::Message(wanted) = need.want { Some(wanted) } else { None };
        let suspects =
            Vec::from_iter(BTreeSet::from_iter(found.iter().flat_map(|(_, need)| lacks(need.party))));
        let behind = wanted
            .filter(|own| own.peer.is_none())
            .and_then(|own| one_behind(self.scene, waiter.rank, own, &suspects));
        let first =
            behind.as_ref().map_or_else(|| lacks(need.party).next(), |ranks| ranks.first().copied())?;
        let last = self.scene.ranks[&first]
            .threads
            .iter()
            .max_by_key(|last| self.scene.mpi.function(last.call).pattern.is_some())?;
        Some(Cause::Skipped(Box::new(Omission {
            are_behind: behind.is_some(),
            ranks: behind.unwrap_or(suspects),
            site: self.scene.site(last.call),
            via: self.scene.via(last.call),
            link: self.link(waiter, need),
            stray: wanted.and_then(|wanted| self.needs.leftovers.sole_stray(self.scene, waiter.rank, wanted)),
        })))
    }
}
