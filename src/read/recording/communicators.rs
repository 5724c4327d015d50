//! Gives each communicator an identity on which all its members agree, without their ever having talked.
//!
//! Members make their communicators in the same order, so one is known by its parent, its members,
//! and how many such came before it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use foldhash::quality::FixedState;
use indexmap::IndexMap;

use super::log::{Fact, Log, Tag};
use super::members::Members;
use crate::model::{self, Group};

/// Those of a run by their identities, in order of first use, which gives their ids.
pub(super) type Communicators = IndexMap<u64, model::Communicator, RandomState>;

#[derive(Clone)]
pub(super) struct Communicator {
    pub identity: u64,
    /// Our own rank in it.
    pub member: u32,
    /// The world ranks of the peers, unless they are their own numbers.
    peers: Option<Arc<Members>>,
    /// In both groups, if there are two.
    size: u32,
    is_between_groups: bool,
    /// That of a file.
    pub name: Option<String>,
}

impl Communicator {
    pub fn world_rank(&self, peer: i64) -> Option<u32> {
        let rank = self.peers.as_ref().map_or(Some(peer), |peers| peers.get(u32::try_from(peer).ok()?));
        u32::try_from(rank?).ok()
    }

    /// None if it has two groups, of which a rank knows only the other.
    pub fn group(&self) -> Option<Group> {
        if self.is_between_groups {
            return None;
        }
        let ranks = (0..self.size).filter_map(|member| self.world_rank(member.into()));
        let ranks = Vec::from_iter(BTreeSet::from_iter(ranks));
        let runs = ranks.chunk_by(|a, b| b - a == 1).map(|run| run[0]..=run[run.len() - 1]);
        Some(runs.collect())
    }

    /// Its id in the run. The first use adds it to `all`.
    pub fn id_among(&self, all: &mut Communicators) -> u32 {
        let entry = all.entry(self.identity);
        let id = entry.index() as u32;
        entry.or_insert_with(|| model::Communicator {
            size: self.size,
            is_between_groups: self.is_between_groups,
            file: self.name.clone(),
        });
        id
    }

    /// The members of a window or a file, which the collective of this turn has opened.
    pub fn of_object(&self, turn: u32) -> Self {
        Self { identity: FixedState::with_seed(1).hash_one((self.identity, turn)), ..self.clone() }
    }
}

/// A communicator's parent, and its own and remote members, or none for a duplicate.
type Origin = (i64, Option<[Members; 2]>);

/// By the numbers that the rank gave them.
fn origins(logs: &[Log]) -> BTreeMap<i64, Origin> {
    let ranks = logs[0].header.ranks;
    let mut made: BTreeMap<i64, Origin> = BTreeMap::new();
    for log in logs {
        let mut latest = 0;
        for &fact in &log.facts {
            match fact {
                Fact(tag @ (Tag::Communicator | Tag::Duplicate), [number, parent, ..]) => {
                    latest = number;
                    made.insert(number, (parent, (tag == Tag::Communicator).then(Default::default)));
                }
                Fact(Tag::Members, [is_remote, first, stride, count]) => {
                    if let Some((_, Some(groups))) = made.get_mut(&latest) {
                        let group = &mut groups[usize::from(is_remote != 0)];
                        group.extend(first, stride, count.clamp(0, (ranks - group.len()).into()) as u32);
                    }
                }
                _ => {}
            }
        }
    }
    made
}

/// The communicators of the threads of one rank, by the numbers that it gave them.
pub(super) fn communicators(logs: &[Log]) -> HashMap<i64, Communicator> {
    let (rank, ranks) = (logs[0].header.rank, logs[0].header.ranks);
    let world = Communicator {
        identity: 0,
        member: rank,
        peers: None,
        size: ranks,
        is_between_groups: false,
        name: None,
    };
    let mut known = HashMap::from_iter([(0, world)]);
    let (mut counts, hasher) = (HashMap::<u64, u64>::default(), FixedState::with_seed(0));
    for (number, (parent, groups)) in origins(logs) {
        let parent = known.get(&parent);
        let kind = hasher.hash_one((
            parent.map(|parent| parent.identity),
            groups.as_ref().map(|[own, remote]| if own < remote { (own, remote) } else { (remote, own) }),
        ));
        let identity =
            hasher.hash_one((kind, *counts.entry(kind).and_modify(|count| *count += 1).or_insert(0)));
        let communicator = match (groups, parent) {
            (Some([own, remote]), _) => {
                let is_between_groups = remote.len() > 0;
                Communicator {
                    identity,
                    member: own.position(rank).unwrap_or(0),
                    size: own.len().saturating_add(remote.len()),
                    is_between_groups,
                    name: None,
                    peers: Some(if is_between_groups { remote } else { own }.into()),
                }
            }
            (None, Some(parent)) => Communicator { identity, ..parent.clone() },
            (None, None) => continue,
        };
        known.insert(number, communicator);
    }
    known
}
