//! Happened-before: an order of all events, and the spreading of any knowledge along it.

use foldhash::HashMap;

use super::{Event, EventGraph, Kind, NONE};
use crate::model::{Member, Pattern, Quirk};
use crate::settle::Mpi;

/// A collective takes two steps: a member arrives, and once all that it needs have, it goes on.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub event: u32,
    pub is_arrival: bool,
}

/// Whether a thread has yet to begin an event, or has got what the event brings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Before,
    After,
}

/// The members that take need all that give.
#[derive(Clone, Copy)]
struct Flow {
    gives: bool,
    takes: bool,
}

impl Flow {
    fn of(calls: &Mpi, Member { part, began, .. }: &Member) -> Self {
        let (gives, takes) = match part.pattern {
            Pattern::Barrier | Pattern::AllToAll => (true, true),
            Pattern::OneToAll => (part.is_root, true),
            Pattern::AllToOne => (true, part.is_root),
            Pattern::Loose => {
                let quirk = began.call().map(|call| calls.quirk(call));
                let meets = matches!(quirk, Some(Quirk::CollectiveOnWindow | Quirk::MakesCommunicator));
                (meets, meets)
            }
            Pattern::Scan | Pattern::Init | Pattern::Finalize => (false, false),
        };
        Self { gives, takes }
    }
}

/// What orders the events of different threads, beside messages.
pub(super) struct Dependencies {
    /// For each member of a collective.
    flows: Vec<Flow>,
    pub instances: usize,
    /// For an event that awaits a signal, or the member before it in a scan, the event that gives it.
    givers: HashMap<u32, u32>,
    /// The reverse.
    takers: HashMap<u32, u32>,
}

impl Dependencies {
    pub fn of(calls: &Mpi, events: &[Event]) -> Self {
        let members = &calls.ties.members;
        let takers = HashMap::from_iter(signals(calls, events).into_iter().chain(scans(calls, events)));
        Self {
            flows: members.iter().map(|member| Flow::of(calls, member)).collect(),
            instances: members.last().map_or(0, |member| member.part.instance as usize + 1),
            givers: takers.iter().map(|(&giver, &taker)| (taker, giver)).collect(),
            takers,
        }
    }
}

/// Each event that gives a signal, with the one that awaits it.
fn signals(calls: &Mpi, events: &[Event]) -> Vec<(u32, u32)> {
    let operations = &calls.ties.operations;
    let mut event_of = vec![NONE; operations.len()];
    for (at, event) in (0..).zip(events).filter(|(_, event)| event.kind == Kind::Operation) {
        event_of[event.partner as usize] = at;
    }
    let takers = operations.iter().zip(&event_of);
    takers.filter_map(|(own, &taker)| Some((event_of[own.signal? as usize], taker))).collect()
}

/// Each member of a scan hands on to the next what it has, and what it got if it blocks.
fn scans(calls: &Mpi, events: &[Event]) -> Vec<(u32, u32)> {
    let (mut beginnings, mut ends) = (Vec::new(), HashMap::default());
    for (at, event) in (0..).zip(events) {
        if !matches!(event.kind, Kind::Collective | Kind::Completion) {
            continue;
        }
        let part = &calls.ties.members[event.partner as usize].part;
        if part.pattern == Pattern::Scan && event.kind == Kind::Collective {
            beginnings.push(((part.instance, part.member), at));
        }
        if part.pattern == Pattern::Scan && event.completes {
            ends.insert((part.instance, part.member), at);
        }
    }
    let edge = |((instance, member), giver): ((u32, u32), u32)| {
        Some((giver, *ends.get(&(instance, member.checked_add(1)?))?))
    };
    beginnings.into_iter().filter_map(edge).collect()
}

impl EventGraph<'_> {
    /// The event before this one in its chain.
    #[inline]
    pub(super) fn previous(&self, at: u32) -> Option<u32> {
        (at as usize > self.chains[self.events[at as usize].chain as usize].start).then(|| at - 1)
    }

    /// The one event of another thread that this one needs.
    #[inline]
    pub(super) fn giver(&self, at: u32, event: &Event) -> Option<u32> {
        match event.kind {
            Kind::Receive => Some(event.partner),
            Kind::Send | Kind::Call => None,
            _ => self.dependencies.givers.get(&at).copied(),
        }
    }

    #[inline]
    fn taker(&self, at: u32, event: &Event) -> Option<u32> {
        match event.kind {
            Kind::Send => Some(event.partner),
            Kind::Receive | Kind::Call => None,
            _ => self.dependencies.takers.get(&at).copied(),
        }
    }

    /// The instance of the collective to which this event gives.
    #[inline]
    pub(super) fn gives_to(&self, event: &Event) -> Option<usize> {
        let gives = event.kind == Kind::Collective && self.dependencies.flows[event.partner as usize].gives;
        gives.then(|| self.calls.ties.members[event.partner as usize].part.instance as usize)
    }

    #[inline]
    pub(super) fn takes_from(&self, event: &Event) -> Option<usize> {
        let takes = event.completes && self.dependencies.flows[event.partner as usize].takes;
        takes.then(|| self.calls.ties.members[event.partner as usize].part.instance as usize)
    }

    /// Finds the steps and the logical times.
    pub(super) fn order(&mut self) {
        let Schedule { steps, times, has_cycle, .. } = Schedule::of(self);
        self.has_cycle = has_cycle;
        self.steps = steps;
        self.events.iter_mut().zip(times).for_each(|(event, time)| event.time = time);
    }

    /// Walks through all events. Each thread has some knowledge, which its messages and signals carry, and
    /// those collectives that `carry`. `hear` joins what is known with what arrives. `visit` sees what the
    /// thread knows in each phase of an event, and may add to it. Returns what each thread knows at its end.
    pub(crate) fn spread<K: Copy + Default>(
        &self,
        hear: impl Fn(K, K) -> K,
        carry: impl Fn(Pattern) -> bool,
        mut visit: impl FnMut(u32, Phase, &Event, &mut K),
    ) -> Vec<K> {
        let mut known = vec![K::default(); self.chains.len()];
        let mut pooled = vec![K::default(); self.dependencies.instances];
        let mut mail = Mail { slots: vec![NONE; self.events.len()], copies: Vec::new(), free: Vec::new() };
        for &Step { event: at, is_arrival } in &self.steps {
            let event = &self.events[at as usize];
            let own = &mut known[event.chain as usize];
            let is_carried = |_: &usize| self.part(event).is_some_and(|part| carry(part.pattern));
            if is_arrival || event.kind != Kind::Collective {
                visit(at, Phase::Before, event, own);
            }
            if is_arrival {
                if let Some(instance) = self.gives_to(event).filter(is_carried) {
                    pooled[instance] = hear(pooled[instance], *own);
                }
                continue;
            }
            if let Some(instance) = self.takes_from(event).filter(is_carried) {
                *own = hear(*own, pooled[instance]);
            }
            if let Some(arrived) = mail.collect(at) {
                *own = hear(*own, arrived);
            }
            visit(at, Phase::After, event, own);
            if let Some(taker) = self.taker(at, event) {
                mail.post(taker, *own);
            }
        }
        known
    }
}

/// The knowledge that is under way. Only that takes a copy.
struct Mail<K> {
    /// For each event, the index of the copy that awaits it.
    slots: Vec<u32>,
    copies: Vec<K>,
    free: Vec<u32>,
}

impl<K: Copy> Mail<K> {
    #[inline]
    fn post(&mut self, taker: u32, knowledge: K) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.copies.push(knowledge);
            self.copies.len() as u32 - 1
        });
        self.copies[slot as usize] = knowledge;
        self.slots[taker as usize] = slot;
    }

    #[inline]
    fn collect(&mut self, taker: u32) -> Option<K> {
        let slot = Some(self.slots[taker as usize]).filter(|&slot| slot != NONE)?;
        self.free.push(slot);
        Some(self.copies[slot as usize])
    }
}

/// Runs each chain until it needs another.
struct Schedule<'g> {
    graph: &'g EventGraph<'g>,
    steps: Vec<Step>,
    times: Vec<u32>,
    has_cycle: bool,
    /// For each chain, its next event, and whether it has arrived in that.
    next: Vec<usize>,
    has_arrived: Vec<bool>,
    /// The chains that may be able to go on.
    ready: Vec<usize>,
    /// For each collective, how many of those that give have yet to arrive, and the chains that wait for them.
    missing: Vec<u32>,
    waiting: Vec<Vec<usize>>,
}

impl<'g> Schedule<'g> {
    fn of(graph: &'g EventGraph<'g>) -> Self {
        let (chains, instances) = (&graph.chains, graph.dependencies.instances);
        let mut schedule = Self {
            graph,
            steps: Vec::with_capacity(graph.events.len()),
            times: vec![0; graph.events.len()],
            has_cycle: false,
            next: chains.iter().map(|chain| chain.start).collect(),
            has_arrived: vec![false; chains.len()],
            ready: (0..chains.len()).rev().collect(),
            missing: vec![0; instances],
            waiting: vec![Vec::new(); instances],
        };
        for instance in graph.events.iter().filter_map(|event| graph.gives_to(event)) {
            schedule.missing[instance] += 1;
        }
        for (unfinished, range) in chains.iter().enumerate() {
            schedule.run_ready();
            // A damaged trace, or a wrongly inferred collective, can make a cycle. One wait is then ignored.
            while schedule.next[unfinished] < range.end {
                schedule.has_cycle = true;
                schedule.pass(unfinished);
                schedule.ready.push(unfinished);
                schedule.run_ready();
            }
        }
        schedule
    }

    fn run_ready(&mut self) {
        while let Some(chain) = self.ready.pop() {
            while self.next[chain] < self.graph.chains[chain].end && self.arrive(chain) {
                self.pass(chain);
            }
        }
    }

    fn is_done(&self, at: u32) -> bool {
        self.next[self.graph.events[at as usize].chain as usize] > at as usize
    }

    /// Returns whether the chain's next event has all that it needs.
    fn arrive(&mut self, chain: usize) -> bool {
        let (at, event) = (self.next[chain] as u32, &self.graph.events[self.next[chain]]);
        if event.kind == Kind::Collective && !std::mem::replace(&mut self.has_arrived[chain], true) {
            self.steps.push(Step { event: at, is_arrival: true });
            if let Some(instance) = self.graph.gives_to(event) {
                self.missing[instance] -= 1;
                if self.missing[instance] == 0 {
                    self.ready.append(&mut self.waiting[instance]);
                }
            }
        }
        if let Some(instance) = self.graph.takes_from(event).filter(|&instance| self.missing[instance] > 0) {
            self.waiting[instance].push(chain);
            return false;
        }
        self.graph.giver(at, event).is_none_or(|giver| self.is_done(giver))
    }

    fn pass(&mut self, chain: usize) {
        let (at, event) = (self.next[chain], &self.graph.events[self.next[chain]]);
        let previous = self.graph.previous(at as u32).map(|previous| self.times[previous as usize]);
        let has_send = event.kind == Kind::Receive && self.is_done(event.partner);
        let send = has_send.then(|| self.times[event.partner as usize]);
        self.times[at] = previous.max(send).map_or(0, |time| time + 1);
        self.steps.push(Step { event: at as u32, is_arrival: false });
        self.next[chain] += 1;
        self.has_arrived[chain] = false;
        if let Some(taker) = self.graph.taker(at as u32, event) {
            let other = self.graph.events[taker as usize].chain as usize;
            self.ready.extend((self.next[other] == taker as usize).then_some(other));
        }
    }
}
