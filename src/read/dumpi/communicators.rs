//! Works out the members of every communicator, which no record lists.
//!
//! Each rank takes its steps in order, and waits where the result depends on what other ranks gave. Members make
//! their communicators in the same order, so one is known by its parent, its turn there, and its colour.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::groups::{GroupId, Groups, Recipe};
use super::layouts::Making;
use super::survey::{Slot, Step, Survey, Told};
use crate::model::Communicator;

/// A communicator, a window or a file, as one member has it.
#[derive(Clone)]
pub(super) struct View {
    pub id: u32,
    pub own: GroupId,
    pub remote: Option<GroupId>,
    pub member: u32,
    /// The lengths of its grid.
    grid: Arc<[i32]>,
}

impl View {
    /// The group whose ranks its calls name.
    #[inline]
    pub fn peers(&self) -> GroupId {
        self.remote.unwrap_or(self.own)
    }
}

/// What a slot holds.
#[derive(Clone)]
pub(super) enum Object {
    Unknown,
    Group(GroupId),
    Communicator(View),
}

impl Object {
    #[inline]
    pub fn view(&self) -> Option<&View> {
        if let Self::Communicator(view) = self { Some(view) } else { None }
    }

    pub fn group(&self) -> Option<GroupId> {
        if let Self::Group(group) = self { Some(*group) } else { None }
    }
}

pub(super) struct Communicators {
    pub groups: Groups,
    /// For each trace, by slot.
    pub objects: Vec<Vec<Object>>,
    /// By id.
    pub described: Vec<Communicator>,
}

/// A parent's id, and how many communicators were made from it before.
type Turn = (u32, u32);

/// A rank that waits in a step.
struct Arrival<'a> {
    trace: usize,
    step: &'a Step,
    parent: View,
    told: Told,
    color: i64,
    /// Its order among those of its colour.
    order: (i64, Option<u32>, u32),
    grid: Arc<[i32]>,
}

/// The own leader, the remote one, and their tag.
type Leaders = (u32, u32, i64);

struct Resolver<'a> {
    made: Communicators,
    /// For each trace.
    ranks: &'a [u32],
    surveys: &'a [Survey],
    turns: HashMap<(usize, Slot), u32>,
    ids: HashMap<(Turn, i64), u32>,
    ready: Vec<usize>,
    meetings: BTreeMap<Turn, Vec<Arrival<'a>>>,
    /// Groups that wait for the other group of an intercommunicator.
    bridges: BTreeMap<Leaders, Vec<Arrival<'a>>>,
}

pub(super) fn resolve(world: u32, ranks: &[u32], surveys: &[Survey]) -> Communicators {
    let groups = Groups::new(surveys.iter().map(|survey| survey.steps.len()).sum());
    let mut resolver = Resolver {
        made: Communicators { groups, objects: Vec::new(), described: Vec::new() },
        ranks,
        surveys,
        turns: HashMap::default(),
        ids: HashMap::default(),
        ready: (0..ranks.len()).rev().collect(),
        meetings: BTreeMap::new(),
        bridges: BTreeMap::new(),
    };
    resolver.predefine(world);
    // If no rank can go on, some wait for one whose records are lost.
    loop {
        if let Some(trace) = resolver.ready.pop() {
            resolver.advance(trace);
        } else if let Some((turn, arrivals)) = resolver.meetings.pop_last() {
            resolver.conclude(turn, arrivals);
        } else if let Some((_, arrivals)) = resolver.bridges.pop_last() {
            resolver.release(&arrivals, None);
        } else {
            return resolver.made;
        }
    }
}

/// What all members of one side of a new communicator have in common.
#[derive(Clone, Copy)]
struct Side {
    id: u32,
    own: GroupId,
    remote: Option<GroupId>,
}

impl<'a> Resolver<'a> {
    fn predefine(&mut self, world: u32) {
        let (all, none) = (self.made.groups.add(0..world), self.made.groups.add([]));
        let world = self.describe(all, None);
        for (&rank, survey) in self.ranks.iter().zip(self.surveys) {
            let alone = survey.uses_self.then(|| self.made.groups.add([rank]));
            let alone = alone.map(|group| self.describe(group, None));
            let [world, alone] = [Some(world), alone].map(|side| self.object(side, rank, Arc::default()));
            self.made.objects.push(vec![world, alone, Object::Group(none)]);
        }
    }

    fn size(&self, own: GroupId, remote: Option<GroupId>) -> usize {
        [own].into_iter().chain(remote).map(|group| self.made.groups[group].len()).sum()
    }

    fn describe(&mut self, own: GroupId, remote: Option<GroupId>) -> Side {
        let size = self.size(own, remote) as u32;
        self.made.described.push(Communicator { size, is_between_groups: remote.is_some(), file: None });
        Side { id: self.made.described.len() as u32 - 1, own, remote }
    }

    fn identify(&mut self, turn: Turn, color: i64, own: GroupId, remote: Option<GroupId>) -> Side {
        let id = self.ids.get(&(turn, color)).copied().unwrap_or_else(|| self.describe(own, remote).id);
        self.ids.insert((turn, color), id);
        Side { id, own, remote }
    }

    fn object(&self, side: Option<Side>, rank: u32, grid: Arc<[i32]>) -> Object {
        let view = side.and_then(|Side { id, own, remote }| {
            Some(View { id, own, remote, member: self.made.groups[own].get_index_of(&rank)? as u32, grid })
        });
        view.map_or(Object::Unknown, Object::Communicator)
    }

    /// Takes the steps of a rank until it must wait.
    fn advance(&mut self, trace: usize) {
        while let Some(step) = self.surveys[trace].step(self.made.objects[trace].len()) {
            let Some(object) = self.take(trace, step) else { return };
            self.made.objects[trace].push(object);
        }
    }

    /// None if the result depends on other ranks.
    fn take(&mut self, trace: usize, step: &'a Step) -> Option<Object> {
        let objects = &self.made.objects[trace];
        let [group, other] = [step.group, step.other].map(|slot| objects[slot?].group());
        let parent = step.parent.and_then(|slot| Some((slot, objects[slot].view()?.clone())));
        let derived = match (step.making, parent) {
            (Making::OwnGroup, Some((_, parent))) => Some(parent.own),
            (Making::RemoteGroup, Some((_, parent))) => parent.remote,
            (_, Some((slot, parent))) => return self.take_collective(trace, step, slot, parent, group),
            (making, None) => group.and_then(|group| {
                self.made.groups.derive(Recipe { making, group, other, numbers: step.numbers.clone() })
            }),
        };
        Some(derived.map_or(Object::Unknown, Object::Group))
    }

    fn take_collective(
        &mut self,
        trace: usize,
        step: &'a Step,
        slot: Slot,
        parent: View,
        group: Option<GroupId>,
    ) -> Option<Object> {
        let turn = (parent.id, *self.turns.entry((trace, slot)).and_modify(|turn| *turn += 1).or_default());
        let (rank, groups) = (self.ranks[trace], &self.made.groups);
        let (mut color, mut key, mut first_of_side, mut grid) = (0, 0, None, Arc::default());
        match step.making {
            Making::Duplicate => {
                let side = self.identify(turn, 0, parent.own, parent.remote);
                self.made.described[side.id as usize].file.clone_from(&step.file);
                return Some(self.object(Some(side), rank, parent.grid));
            }
            Making::FromGroup if parent.remote.is_none() => {
                let first = group.filter(|_| !step.is_left_out).and_then(|group| groups.world_rank(group, 0));
                let side =
                    group.zip(first).map(|(group, first)| self.identify(turn, first.into(), group, None));
                return Some(self.object(side, rank, grid));
            }
            Making::FromGroup => {
                key = group.and_then(|group| groups[group].get_index_of(&rank)).unwrap_or(0) as i64;
            }
            Making::Split => (color, key) = (step.color, step.key),
            Making::Grid => grid = step.numbers[..].into(),
            Making::GridSlice => (color, grid) = slice_of(&parent, &step.numbers),
            Making::Merge => {
                (key, first_of_side) = (i64::from(step.key != 0), groups.world_rank(parent.own, 0))
            }
            _ => {}
        }
        let (size, told) =
            (self.size(parent.own, parent.remote), self.surveys[trace].told[self.made.objects[trace].len()]);
        let order = (key, first_of_side, parent.member);
        let arrivals = self.meetings.entry(turn).or_default();
        arrivals.push(Arrival { trace, step, parent, told, color, order, grid });
        if arrivals.len() == size {
            let arrivals = self.meetings.remove(&turn).unwrap_or_default();
            self.conclude(turn, arrivals);
        }
        None
    }

    fn release(&mut self, arrivals: &[Arrival], side: Option<Side>) {
        for Arrival { trace, grid, .. } in arrivals {
            let object = self.object(side, self.ranks[*trace], grid.clone());
            self.made.objects[*trace].push(object);
            self.ready.push(*trace);
        }
    }

    fn conclude(&mut self, turn: Turn, arrivals: Vec<Arrival<'a>>) {
        let (making, parent) = (arrivals[0].step.making, arrivals[0].parent.clone());
        if making == Making::Bridge {
            return self.bridge(arrivals);
        }
        let is_complete = arrivals.len() == self.size(parent.own, parent.remote);
        let (left_out, mut members): (Vec<_>, Vec<_>) =
            arrivals.into_iter().partition(|own| own.step.is_left_out);
        self.release(&left_out, None);

        let has_sides = parent.remote.is_some() && making != Making::Merge;
        let side_of = |own: &Arrival| has_sides.then_some(own.parent.own);
        members.sort_by_key(|own| (own.color, side_of(own), own.order));
        for part in members.chunk_by(|a, b| a.color == b.color) {
            let sides = Vec::from_iter(part.chunk_by(|a, b| side_of(a) == side_of(b)));
            let groups: Option<Vec<_>> = sides.iter().map(|side| self.group_of(side, is_complete)).collect();
            let groups = groups.filter(|groups| groups.len() == 1 + usize::from(has_sides));
            for (index, side) in sides.into_iter().enumerate() {
                let made = groups.as_ref().map(|groups| {
                    self.identify(turn, part[0].color, groups[index], has_sides.then(|| groups[1 - index]))
                });
                self.release(side, made);
            }
        }
    }

    /// MPI may order a grid or a merger as it likes, so what the members were told has the last word.
    fn group_of(&mut self, members: &[Arrival], has_everyone_come: bool) -> Option<GroupId> {
        let first = &members[0];
        let cells = first.grid.iter().fold(1_i32, |cells, &length| cells.saturating_mul(length));
        let agrees = |own: &Arrival, rank: i64| own.told.rank.is_none_or(|told| told == rank);
        if first.step.making == Making::Grid
            && members.iter().all(|own| agrees(own, own.parent.member.into()))
        {
            let (making, numbers) = (Making::Include { by_ranges: true }, vec![3, 0, cells.max(1) - 1, 1]);
            return self.made.groups.derive(Recipe { making, group: first.parent.own, other: None, numbers });
        }
        let size =
            members.iter().find_map(|own| own.told.size).or((!first.grid.is_empty()).then_some(cells.into()));
        let mut members = Vec::from_iter(members);
        if members.iter().all(|own| own.told.rank.is_some()) {
            members.sort_by_key(|own| own.told.rank);
        }
        let is_known = size.map_or(has_everyone_come, |size| size == members.len() as i64)
            && members.iter().zip(0..).all(|(own, rank)| agrees(own, rank));
        is_known.then(|| self.made.groups.add(members.iter().map(|own| self.ranks[own.trace])))
    }

    fn bridge(&mut self, arrivals: Vec<Arrival<'a>>) {
        let leaders = |leader: &Arrival| {
            let between = self.made.objects[leader.trace][leader.step.other?].view()?;
            let remote = self.made.groups.world_rank(between.peers(), leader.step.remote_leader)?;
            Some((self.ranks[leader.trace], remote, leader.step.tag))
        };
        let leader = arrivals.iter().find(|own| own.step.leader == i64::from(own.parent.member));
        let Some((own, remote, tag)) = leader.and_then(leaders) else { return self.release(&arrivals, None) };
        match self.bridges.remove(&(remote, own, tag)) {
            Some(others) => {
                let (own, remote) = (arrivals[0].parent.own, others[0].parent.own);
                let side = self.describe(own, Some(remote));
                self.release(&arrivals, Some(side));
                self.release(&others, Some(Side { own: remote, remote: Some(own), ..side }));
            }
            None => _ = self.bridges.insert((own, remote, tag), arrivals),
        }
    }
}

/// A number for a member's place along the dimensions that go, and the lengths of those that stay.
fn slice_of(parent: &View, stays: &[i32]) -> (i64, Arc<[i32]>) {
    let (mut rest, mut color) = (i64::from(parent.member), 0_i64);
    for (&length, &stays) in parent.grid.iter().zip(stays).rev() {
        let length = i64::from(length.max(1));
        if stays == 0 {
            color = color.wrapping_mul(length).wrapping_add(rest % length);
        }
        rest /= length;
    }
    let kept = parent.grid.iter().zip(stays).filter(|(_, stays)| **stays != 0);
    (color, kept.map(|(&length, _)| length).collect_vec().into())
}
