//! What is wrong in each knot of the graph.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Wait;
use super::collectives::Mismatch;
use super::graph::{Node, WaitGraph};
use super::messages::NearMiss;
use super::needs::{Need, Needs, Party, Waiter, Want};
use super::scene::{Scene, Stand, Whereabouts};
use crate::analysis::places::CallSite;

/// In the order in which they are told.
#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Collectives(Mismatch),
    Message(Link, NearMiss),
    /// In order of rank, and with the culprits among them.
    Deadlock(Vec<Wait>, Vec<u32>),
    /// The ranks have gone on to a collective or to the end without doing their part. The site is that of the first.
    Skipped {
        ranks: Vec<u32>,
        site: CallSite,
        link: Link,
    },
    /// The whereabouts are those of the first.
    Dead(Vec<u32>, Whereabouts),
    Silent(Vec<u32>, Whereabouts),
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
            Self::Skipped { .. } | Self::Dead(..) | Self::Silent(..) => "absent",
        }
    }

    pub fn culprits(&self) -> Vec<u32> {
        match self {
            Self::Collectives(mismatch) => mismatch.culprits(),
            Self::Message(link, send) => [link.rank, send.sender].into_iter().sorted().dedup().collect(),
            Self::Deadlock(_, ranks)
            | Self::Skipped { ranks, .. }
            | Self::Dead(ranks, _)
            | Self::Silent(ranks, _) => ranks.clone(),
        }
    }

    fn order(&self) -> (u8, Vec<u32>) {
        let place = match self {
            Self::Collectives(_) => 0,
            Self::Dead(..) => 1,
            Self::Message(..) => 2,
            Self::Deadlock(..) => 3,
            Self::Skipped { .. } => 4,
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
    knot.iter()
        .filter_map(|node| if let Node::Waiter(index) = node { Some(*index) } else { None })
        .sorted()
        .collect()
}

fn is_in_collective(waiter: &Waiter) -> bool {
    waiter.needs.iter().all(|need| need.want == Want::Collective)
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
    // What stays stuck even if all collectives end is a deadlock of messages.
    let beyond_collectives = graph
        .stuck_unless(|node| matches!(node, Node::Waiter(index) if is_in_collective(&needs.waiters[index])));
    let cycles = Vec::from_iter(
        graph
            .knots_among(&beyond_collectives)
            .iter()
            .map(|knot| waiters_of(knot))
            .filter(|own| !own.is_empty()),
    );
    let in_cycles = BTreeSet::from_iter(cycles.iter().flatten().copied());

    let mut causes = Vec::from_iter(mismatch.cloned().map(Cause::Collectives));
    causes.extend(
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
            Stand::Waiting if causes.is_empty() => {
                causes.push(Cause::Silent(listed, scene.whereabouts(first)))
            }
            _ => {}
        }
    }
    causes.sort_by_cached_key(Cause::order);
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
            .partition(|(_, need)| matches!(need.party, Party::AnyOf(_)));
        let found = if named.is_empty() { open } else { named };
        let &(waiter, need) = found.first()?;
        let first = lacks(need.party).next()?;
        let ranks = BTreeSet::from_iter(found.iter().flat_map(|(_, need)| lacks(need.party)));
        let last = self.scene.ranks[&first].threads.iter().max_by_key(|last| last.is_waiting)?;
        Some(Cause::Skipped {
            ranks: ranks.into_iter().collect(),
            site: self.scene.site(last.call),
            link: self.link(waiter, need),
        })
    }
}
