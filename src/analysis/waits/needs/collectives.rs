//! Who needs whom in a collective.

use super::habits::Habit;
use super::latecomers::Timing;
use super::progress::Peer;
use super::{Collector, Need, ending_call, has_returned};
use crate::analysis::waits::kind::Kind;
use crate::model::{CallId, Collective, Member, NameId, Pattern, Quirk};
use crate::settle::Mpi;

/// A collective that no member left before all had come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::analysis::waits) struct Meeting {
    /// When the last came.
    pub time: f64,
    pub instance: u32,
}

#[derive(Clone, Copy)]
struct Arrival<'a> {
    part: &'a Collective,
    call: CallId,
    time: f64,
    waiter: Option<CallId>,
    /// Whoever came later than this was not waited for.
    deadline: f64,
}

/// If a member left a meeting before the last came by this share of the time between the first and the last, the
/// calls belong to different communicators, or the clocks are too far off.
const IMPOSSIBLE: f64 = 0.1;

struct Instance<'a> {
    /// The index of its first member among all.
    first: u32,
    function: NameId,
    /// None if its waiting is not judged here.
    kind: Option<Kind>,
    /// A member may leave without those that have nothing for it.
    may_skip_members: bool,
    /// In order of member.
    members: Vec<Arrival<'a>>,
    /// In order of time.
    arrivals: Vec<Arrival<'a>>,
}

fn kind_of(pattern: Pattern, quirk: Quirk) -> Option<Kind> {
    Some(match (pattern, quirk) {
        (Pattern::Barrier, _) => Kind::Barrier,
        (Pattern::AllToAll, _) => Kind::AllToAll,
        (Pattern::Finalize, _) => Kind::Finalize,
        (Pattern::OneToAll, _) => Kind::LateBroadcast,
        (Pattern::AllToOne, _) => Kind::EarlyReduce,
        (Pattern::Scan, _) => Kind::EarlyScan,
        (Pattern::Loose, Quirk::MakesCommunicator) => Kind::NewCommunicator,
        (Pattern::Loose, Quirk::CollectiveOnWindow) => Kind::Window,
        (Pattern::Loose, Quirk::CollectiveOnFile) => Kind::File,
        (Pattern::Init | Pattern::Loose, _) => return None,
    })
}

impl<'a> Arrival<'a> {
    fn new(mpi: &Mpi, Member { part, began, ended }: &'a Member) -> Option<Self> {
        let call = began.call()?;
        let waiter = ending_call(mpi, call, ended.and_then(|ended| ended.call()));
        let deadline = waiter.map_or(f64::INFINITY, |waiter| mpi.leave(waiter));
        Some(Self { part, call, time: mpi.enter(call), waiter, deadline })
    }

    /// Waits on for those that only seem to have come after its end.
    fn extend_deadline(&mut self, mpi: &Mpi, timing: Timing, arrivals: &[Self]) {
        let Some(waiter) = self.waiter else { return };
        let (early, late) = arrivals.split_at(arrivals.partition_point(|own| own.time <= self.deadline));
        let explained_until = early.last().map_or(self.time, |own| own.time).max(mpi.enter(waiter));
        let in_time = late.partition_point(|own| timing.is_in_time(waiter, own.call, explained_until));
        self.deadline = late[..in_time].last().map_or(self.deadline, |own| own.time);
    }

    fn gives_nothing(&self) -> bool {
        self.part.volume.is_some_and(|volume| volume.sent == 0)
    }

    fn is_empty(&self) -> bool {
        self.part.volume.is_some_and(|volume| volume.sent == 0 && volume.received == 0)
    }
}

impl<'a> Instance<'a> {
    fn new(mpi: &Mpi, timing: Timing, members: &'a [Member], first: u32) -> Option<Self> {
        let mut members = Vec::from_iter(members.iter().filter_map(|member| Arrival::new(mpi, member)));
        members.sort_by_key(|own| own.part.member);
        let leader = *members.first()?;
        let quirk = mpi.quirk(leader.call);
        // `MPI_Start` does not say what it starts.
        let is_persistent = mpi.role(leader.call).sends() && !mpi.function(leader.call).is_offloaded;
        let lacks_data = leader.part.pattern != Pattern::Barrier && members.iter().any(Arrival::is_empty);
        // Of those that came at once, the lowest member is the last.
        let mut arrivals = Vec::from_iter(members.iter().rev().copied());
        arrivals.sort_by(|a, b| a.time.total_cmp(&b.time));
        for member in members.iter_mut().filter(|own| own.deadline < arrivals[arrivals.len() - 1].time) {
            member.extend_deadline(mpi, timing, &arrivals);
        }
        Some(Self {
            first,
            function: mpi.thread(leader.call).name(leader.call.number as usize),
            kind: kind_of(leader.part.pattern, quirk),
            may_skip_members: quirk != Quirk::None || is_persistent || lacks_data,
            members,
            arrivals,
        })
    }

    fn last(&self) -> Arrival<'a> {
        self.arrivals[self.arrivals.len() - 1]
    }

    fn is_left_early(&self) -> bool {
        self.members.iter().any(|member| member.deadline < self.last().time)
    }

    fn is_meeting(&self) -> bool {
        let is_for_all = match self.kind {
            Some(Kind::LateBroadcast | Kind::EarlyReduce | Kind::EarlyScan | Kind::Finalize) => false,
            Some(_) => true,
            None => self.last().part.pattern == Pattern::Init,
        };
        is_for_all && !self.is_left_early()
    }

    /// The members that others may need, in order of time.
    fn givers(&self, skips_empty_members: bool) -> Vec<Arrival<'a>> {
        let gives = |own: &&Arrival| match self.kind {
            Some(Kind::LateBroadcast) => own.part.is_root,
            _ => !(skips_empty_members && own.gives_nothing()),
        };
        self.arrivals.iter().filter(gives).copied().collect()
    }
}

fn last_until<'a>(arrivals: &[Arrival<'a>], deadline: f64) -> Option<Arrival<'a>> {
    let very_last = arrivals.last().filter(|own| own.time <= deadline);
    very_last.or_else(|| arrivals[..arrivals.partition_point(|own| own.time <= deadline)].last()).copied()
}

fn instances<'a>(mpi: &'a Mpi, timing: Timing<'a>) -> impl Iterator<Item = Instance<'a>> {
    let numbered = mpi
        .instances()
        .scan(0, |next, members| Some((members, std::mem::replace(next, *next + members.len() as u32))));
    numbered.filter_map(move |(members, first)| Instance::new(mpi, timing, members, first))
}

impl Collector<'_> {
    pub(super) fn add_collectives(&mut self) {
        self.note_skipping();
        for instance in instances(self.mpi, self.timing) {
            if let Some(kind) = instance.kind.filter(|_| !self.is_impossible(&instance)) {
                let skips_empty_members = match kind {
                    Kind::AllToAll => {
                        self.habits.has(Habit::SkipsEmptyMembers(instance.function)) == Some(true)
                    }
                    Kind::LateBroadcast | Kind::EarlyReduce => instance.may_skip_members,
                    _ => false,
                };
                self.add_needs(&instance, kind, skips_empty_members);
                self.add_peers(&instance);
            }
            if instance.is_meeting() {
                let meeting = Meeting { time: instance.last().time, instance: instance.last().part.instance };
                for member in &instance.members {
                    self.threads[member.call.thread as usize].meetings.push(meeting);
                }
            }
        }
    }

    /// Libraries differ in whether an exchange of all with all waits for a member without data.
    fn note_skipping(&mut self) {
        let is_sparse = |part: &Collective| {
            part.pattern == Pattern::AllToAll && part.volume.is_some_and(|volume| volume.sent == 0)
        };
        let sparse =
            self.mpi.instances().filter(|members| members.iter().any(|member| is_sparse(&member.part)));
        for instance in sparse.filter_map(|members| Instance::new(self.mpi, self.timing, members, 0)) {
            self.habits.note(Habit::SkipsEmptyMembers(instance.function), instance.is_left_early());
        }
    }

    fn add_needs(&mut self, instance: &Instance, kind: Kind, skips_empty_members: bool) {
        let givers = instance.givers(skips_empty_members);
        let is_whole = self.has_all_members(instance);
        // Then the late one most likely had the data.
        let lacks_root = matches!(kind, Kind::LateBroadcast | Kind::EarlyReduce)
            && is_whole
            && !instance.members.iter().any(|own| own.part.is_root);
        let mut last_below: Option<Arrival> = None;
        for member in &instance.members {
            let deadline = if instance.may_skip_members { member.deadline } else { f64::INFINITY };
            let culprit = match kind {
                _ if skips_empty_members && member.is_empty() => None,
                Kind::EarlyScan => last_below.filter(|below| below.time <= deadline),
                Kind::EarlyReduce if !member.part.is_root => None,
                _ => last_until(&givers, deadline),
            };
            last_below = last_below.filter(|below| below.time >= member.time).or(Some(*member));
            let Some(waiter) = member.waiter else { continue };
            if let Some(culprit) = culprit {
                let needs_all = culprit.call == instance.last().call
                    && givers.len() == instance.members.len()
                    && kind != Kind::EarlyScan;
                let members = needs_all.then_some(instance.first);
                let need = Need { call: waiter.number, partner: culprit.call, kind, members };
                self.threads[waiter.thread as usize].list.push(need);
            }
            // The algorithm may make a member wait for one that its result does not need.
            let known_until = culprit.map_or(f64::MIN, |culprit| culprit.time).max(self.mpi.enter(waiter));
            let last_during = last_until(&instance.arrivals, self.mpi.leave(waiter));
            let unneeded = last_during.filter(|own| own.time > known_until);
            let relay = unneeded.filter(|own| self.has_held(own, waiter, known_until));
            if let Some(relay) = relay {
                self.add(waiter, relay.call, if lacks_root { kind } else { Kind::LateRelay });
            }
            self.set_judged(waiter, is_whole && (unneeded.is_none() || relay.is_some()));
        }
    }

    /// No input shows the algorithm. But a call that stood for longer before a member came than the collective
    /// then took, for either of them, has waited for that member.
    fn has_held(&self, late: &Arrival, waiter: CallId, known_until: f64) -> bool {
        let mpi = self.mpi;
        let own_part = late.waiter.map_or(0.0, |call| mpi.leave(call) - mpi.enter(call));
        has_returned(mpi, waiter)
            && self.timing.is_long(waiter, known_until)
            && late.time - known_until > own_part + mpi.leave(waiter) - late.time
    }

    /// In a non-blocking collective, a member may wait for the last that came back to complete it.
    fn add_peers(&mut self, instance: &Instance) {
        let mpi = self.mpi;
        let completions =
            instance.members.iter().filter_map(|own| own.waiter.filter(|&call| call != own.call));
        let mut completions = Vec::from_iter(completions);
        completions.sort_by(|&a, &b| mpi.enter(a).total_cmp(&mpi.enter(b)));
        for &waiter in completions.iter().filter(|&&call| self.timing.is_long(call, mpi.enter(call))) {
            let begun = completions.partition_point(|&other| mpi.enter(other) < mpi.leave(waiter));
            let peer = |&last: &CallId| Peer { waiter, thread: last.thread, done: mpi.leave(last) };
            self.peers.extend(completions[..begun].last().map(peer));
        }
    }

    fn is_impossible(&self, instance: &Instance) -> bool {
        let communicator = self.run.catalog.communicators.get(&instance.last().part.communicator);
        let (first, last) = (instance.arrivals[0].time, instance.last().time);
        matches!(instance.kind, Some(Kind::Barrier | Kind::AllToAll))
            && !instance.may_skip_members
            && instance.members.iter().any(|member| last - member.deadline > IMPOSSIBLE * (last - first))
            && communicator.is_none_or(|own| !own.is_between_groups)
    }

    fn has_all_members(&self, instance: &Instance) -> bool {
        let communicator = self.run.catalog.communicators.get(&instance.last().part.communicator);
        match communicator {
            Some(own) => own.is_between_groups || instance.members.len() >= own.size as usize,
            None => instance.members.len() > 1,
        }
    }
}
