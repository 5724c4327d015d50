//! Who needs whom in a collective.

use super::{Collector, Need};
use crate::analysis::waits::kind::Kind;
use crate::model::{CallId, Collective, Member, Pattern, Quirk};
use crate::settle::Mpi;

/// A member that came this share of a call's length after its end may have come in time: clocks disagree.
const CLOCK_DOUBT: f64 = 0.01;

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
    /// The call that completed its part, or in which it was when the job ended.
    waiter: Option<CallId>,
}

struct Instance<'a> {
    kind: Kind,
    /// A member may leave without those that have nothing for it.
    may_skip_members: bool,
    /// In order of member.
    members: Vec<Arrival<'a>>,
    /// In order of time.
    arrivals: Vec<Arrival<'a>>,
    /// Those of them that others may need: in a rooted collective, the root or the ones with data for it.
    givers: Vec<Arrival<'a>>,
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

impl<'a> Instance<'a> {
    fn new(mpi: &Mpi, members: &'a [Member]) -> Option<Self> {
        let arrival = |Member { part, began, ended }: &'a Member| {
            let call = began.call()?;
            let is_stuck = ended.is_none() && call.number as usize + 1 == mpi.thread(call).rows.len();
            let waiter = if is_stuck { Some(call) } else { ended.and_then(|ended| ended.call()) };
            Some(Arrival { part, call, time: mpi.enter(call), waiter })
        };
        let mut members = Vec::from_iter(members.iter().filter_map(arrival));
        members.sort_by_key(|own| own.part.member);
        let leader = members.first()?;
        let quirk = mpi.quirk(leader.call);
        let kind = kind_of(leader.part.pattern, quirk)?;
        let is_empty =
            |own: &Arrival| own.part.volume.is_some_and(|volume| volume.sent + volume.received == 0);
        // `MPI_Start` does not say what it starts.
        let may_skip_members =
            quirk != Quirk::None || mpi.role(leader.call).sends() || members.iter().any(is_empty);
        // Of those that came at once, the lowest member is the last.
        let mut arrivals = Vec::from_iter(members.iter().rev().copied());
        arrivals.sort_by(|a, b| a.time.total_cmp(&b.time));
        let gives = |own: &&Arrival| match kind {
            Kind::LateBroadcast => own.part.is_root,
            Kind::EarlyReduce => {
                quirk != Quirk::MaySkipMembers || own.part.volume.is_none_or(|own| own.sent > 0)
            }
            _ => true,
        };
        let givers = arrivals.iter().filter(gives).copied().collect();
        Some(Self { kind, may_skip_members, members, arrivals, givers })
    }

    /// `last_below` is the last to come of the members below this one.
    fn culprit(&self, member: &Arrival, last_below: Option<Arrival<'a>>, latest: f64) -> Option<Arrival<'a>> {
        // Where members can be skipped, one that came after the call had ended was not waited for.
        let deadline = if self.may_skip_members { latest } else { f64::INFINITY };
        match self.kind {
            Kind::EarlyScan => last_below.filter(|below| below.time <= deadline),
            Kind::EarlyReduce if !member.part.is_root => None,
            _ => last_until(&self.givers, deadline),
        }
    }

    fn is_for_all(&self) -> bool {
        matches!(
            self.kind,
            Kind::Barrier | Kind::AllToAll | Kind::NewCommunicator | Kind::Window | Kind::File
        )
    }
}

fn last_until<'a>(arrivals: &[Arrival<'a>], deadline: f64) -> Option<Arrival<'a>> {
    arrivals[..arrivals.partition_point(|own| own.time <= deadline)].last().copied()
}

impl Collector<'_> {
    pub(super) fn add_collectives(&mut self) {
        let mut first = 0;
        for members in self.mpi.instances() {
            if let Some(instance) = Instance::new(self.mpi, members) {
                self.add_instance(&instance, first);
            }
            first += members.len() as u32;
        }
    }

    fn add_instance(&mut self, instance: &Instance, first: u32) {
        let last = instance.arrivals[instance.arrivals.len() - 1];
        let communicator = self.run.catalog.communicators.get(&last.part.communicator);
        let is_whole = communicator
            .is_none_or(|own| own.is_between_groups || instance.members.len() >= own.size as usize);
        let (mut last_below, mut is_meeting) = (None::<Arrival>, instance.is_for_all());
        for member in &instance.members {
            let below = last_below;
            last_below = below.filter(|below| below.time >= member.time).or(Some(*member));
            let Some(waiter) = member.waiter else { continue };
            let (enter, leave) = (self.mpi.enter(waiter), self.mpi.leave(waiter));
            let latest = leave + CLOCK_DOUBT * (leave - enter);
            is_meeting &= last.time <= latest;
            let culprit = instance.culprit(member, below, latest);
            if let Some(culprit) = culprit {
                let needs_all = culprit.call == last.call
                    && instance.givers.len() == instance.members.len()
                    && instance.kind != Kind::EarlyScan;
                let need = Need {
                    call: waiter.number,
                    partner: culprit.call,
                    kind: instance.kind,
                    members: needs_all.then_some(first),
                };
                self.threads[waiter.thread as usize].list.push(need);
            }
            // The algorithm may make a member wait for one that its result does not need.
            let known_until = culprit.map_or(enter, |culprit| culprit.time.max(enter));
            let is_explained =
                last_until(&instance.arrivals, leave).is_none_or(|own| own.time <= known_until);
            self.set_judged(waiter, is_whole && is_explained);
        }
        for member in instance.members.iter().filter(|_| is_meeting) {
            let meeting = Meeting { time: last.time, instance: last.part.instance };
            self.threads[member.call.thread as usize].meetings.push(meeting);
        }
    }
}
