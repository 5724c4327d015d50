//! The event graph: a chain of communication events per thread, joined by messages and collectives.

pub(crate) mod accesses;
mod alternatives;
mod chain;
mod clocks;
#[cfg(test)]
pub(crate) mod made_up;
mod order;
pub(crate) mod overlaps;
pub(crate) mod polls;
mod precedence;
mod probes;
pub(crate) mod requests;
pub(crate) mod unseen;

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;

pub(crate) use self::alternatives::Alternatives;
use self::chain::Rows;
use self::order::Dependencies;
pub(crate) use self::order::{Phase, Step};
use self::polls::Attempt;
use crate::error::{Error, Result};
use crate::model::{Act, Collective, Envelope, LinkRef, Location, NameId, Operation, Role, Run, Spot};
use crate::settle::{Mpi, Thread};

pub(crate) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Kind {
    Send,
    Collective,
    /// An access to a window or a file, a lock, a signal, or a send or a receive that never matched.
    Operation,
    Receive,
    /// The end of a non-blocking collective.
    Completion,
    /// Communication whose other side is unknown.
    Call,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub kind: Kind,
    /// A blocking collective also ends here.
    pub completes: bool,
    pub chain: u32,
    /// The index of its call in its thread, or [`NONE`].
    pub call: u32,
    /// The other end of a message, or the index of a collective's part or of an operation.
    pub partner: u32,
    pub link: LinkRef,
    /// ANACIN-X's logical time, which only messages advance across ranks.
    pub time: u32,
}

/// A place in the program from which MPI is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub call: NameId,
    pub function: Option<NameId>,
    pub location: Location,
}

pub(crate) struct EventGraph<'a> {
    pub run: &'a Run,
    pub calls: Mpi<'a>,
    /// Chain after chain, each in program order. A receive stands where it was completed.
    pub events: Vec<Event>,
    /// One for each thread.
    pub chains: Vec<Range<usize>>,
    /// An order in which all could have happened.
    pub steps: Vec<Step>,
    /// For each chain, its polls. They are no events, since their number is a matter of timing.
    pub attempts: Vec<Vec<Attempt>>,
    pub sites: Vec<Site>,
    /// For each call of each thread, the index of its site.
    call_sites: Vec<Vec<u32>>,
    /// The first chain of each rank.
    homes: HashMap<u32, u32>,
    dependencies: Dependencies,
    /// Whether `steps` had to ignore a wait.
    has_cycle: bool,
}

impl<'a> EventGraph<'a> {
    pub fn new(run: &'a Run, name: &str) -> Result<Self> {
        let calls = Mpi::of(run);
        if calls.threads.is_empty() {
            return Err(Error::input(
                name,
                "this run has no messages and no MPI calls; `ranklens record` captures them",
            ));
        }
        let rows = Rows::of_threads(run, &calls);
        let of_thread = |rows: &Rows| (chain::events(run, &calls, rows), polls::attempts(run, &calls, rows));
        let (lists, attempts): (Vec<_>, _) = rows.par_iter().map(of_thread).unzip();
        drop(rows);
        let (mut events, mut chains) = (Vec::with_capacity(lists.iter().map(Vec::len).sum()), Vec::new());
        for list in lists {
            chains.push(events.len()..events.len() + list.len());
            events.extend(list);
        }
        join_messages(run, &mut events);

        let mut sites: IndexSet<Site, RandomState> = IndexSet::default();
        let call_sites = calls
            .threads
            .iter()
            .map(|thread| sites_of(thread).map(|site| sites.insert_full(site).0 as u32).collect())
            .collect();
        let mut homes = HashMap::default();
        for (chain, thread) in (0..).zip(&calls.threads) {
            if let Some(rank) = run.catalog[thread.container].rank {
                homes.entry(rank).or_insert(chain);
            }
        }
        let mut graph = Self {
            dependencies: Dependencies::of(&calls, &events),
            run,
            calls,
            events,
            chains,
            steps: Vec::new(),
            attempts,
            sites: sites.into_iter().collect(),
            call_sites,
            homes,
            has_cycle: false,
        };
        graph.order();
        Ok(graph)
    }

    pub fn rank(&self, chain: u32) -> Option<u32> {
        self.run.catalog[self.calls.threads[chain as usize].container].rank
    }

    /// The first chain of a chain's rank, which stands for the rank.
    #[inline]
    pub fn home(&self, chain: u32) -> u32 {
        match self.rank(chain) {
            // Chains are in order of rank, and most ranks have only one.
            Some(rank) if chain > 0 && self.rank(chain - 1) == Some(rank) => self.homes[&rank],
            _ => chain,
        }
    }

    /// The home of an operation's peer, if it has one and that was recorded.
    pub fn target(&self, operation: &Operation) -> Option<u32> {
        self.homes.get(&operation.peer?).copied()
    }

    #[inline]
    pub fn operation(&self, event: &Event) -> Option<&'a Operation> {
        (event.kind == Kind::Operation).then(|| &self.run.tables.operations[event.partner as usize])
    }

    #[inline]
    pub fn act(&self, event: &Event) -> Option<Act> {
        match event.kind {
            Kind::Send => Some(Act::Send),
            Kind::Receive => Some(Act::Receive),
            _ => self.operation(event).map(|operation| operation.act),
        }
    }

    /// The home of the rank that a send goes to, whether it was received or not.
    #[inline]
    pub fn addressee(&self, event: &Event) -> Option<u32> {
        match event.kind {
            Kind::Send => Some(self.home(self.events[event.partner as usize].chain)),
            Kind::Operation => self.target(self.operation(event).filter(|own| own.act == Act::Send)?),
            _ => None,
        }
    }

    /// That of a message, matched or not, if the input tells.
    #[inline]
    pub fn tag(&self, event: &Event) -> Option<i32> {
        match self.operation(event) {
            Some(operation) => Some(operation.tag),
            None => Some(self.envelope(event)?.tag),
        }
    }

    /// The communicator, window or file of an event, if the input tells.
    pub fn communicator(&self, event: &Event) -> Option<u32> {
        let of_message = || Some(self.envelope(event)?.communicator);
        let of_part = || Some(self.part(event)?.communicator);
        of_message().or_else(of_part).or_else(|| Some(self.operation(event)?.communicator))
    }

    pub fn role(&self, event: &Event) -> Option<Role> {
        (event.call != NONE).then(|| self.calls.threads[event.chain as usize].role(event.call as usize))
    }

    pub fn envelope(&self, event: &Event) -> Option<&'a Envelope> {
        let is_message = matches!(event.kind, Kind::Send | Kind::Receive);
        is_message.then(|| {
            self.run.tables.links[event.link.block as usize].envelopes.get(event.link.row as usize)
        })?
    }

    pub fn part(&self, event: &Event) -> Option<&Collective> {
        matches!(event.kind, Kind::Collective | Kind::Completion)
            .then(|| &self.calls.ties.members[event.partner as usize].part)
    }

    /// The chain at the other end of a message.
    #[inline]
    pub fn peer(&self, event: &Event) -> Option<u32> {
        matches!(event.kind, Kind::Send | Kind::Receive).then(|| self.events[event.partner as usize].chain)
    }

    /// Whether a receive could take any sender's message. None if the input does not tell.
    pub fn is_wildcard(&self, event: &Event) -> Option<bool> {
        Some(self.envelope(event)?.wildcard?.source)
    }

    /// The call that decided an event. For a receive that is where it was posted or probed.
    pub fn deciding_call(&self, event: &Event) -> Option<usize> {
        let decided = match event.kind {
            Kind::Receive => self.calls.stages(event.link).map(|stages| stages.chosen),
            Kind::Operation => Some(self.calls.ties.operations[event.partner as usize].began),
            _ => None,
        };
        let decided = decided.and_then(Spot::call).filter(|call| call.thread == event.chain);
        decided.map(|call| call.number as usize).or((event.call != NONE).then_some(event.call as usize))
    }

    /// The call that posted a receive which got a message, if its own thread did.
    pub fn posting_call(&self, event: &Event) -> Option<u32> {
        let stages = (event.kind == Kind::Receive).then(|| self.calls.stages(event.link))??;
        stages.posted.call().filter(|call| call.thread == event.chain).map(|call| call.number)
    }

    /// The call in which the thread learnt of an event: a probe, or else the event's own.
    #[inline]
    pub fn learning_call(&self, event: &Event) -> u32 {
        let stages = (event.kind == Kind::Receive).then(|| self.calls.stages(event.link)).flatten();
        let probe =
            stages.filter(|stages| stages.chosen != stages.posted).and_then(|stages| stages.chosen.call());
        probe.filter(|call| call.thread == event.chain).map_or(event.call, |call| call.number)
    }

    /// A chain's first event in a call or after it, or else the chain's end.
    pub fn first_from(&self, chain: u32, call: u32) -> u32 {
        let range = self.chains[chain as usize].clone();
        (range.start + self.events[range].partition_point(|event| event.call < call)) as u32
    }

    /// Whether a call lies within the phase that is asked about.
    pub fn is_call_in_phase(&self, chain: u32, call: usize) -> bool {
        let thread = &self.calls.threads[chain as usize];
        self.run.meets_phase(thread.container, thread.enter(call), thread.leave(call))
    }

    /// An event belongs to the phase of the call that decided it.
    pub fn is_in_phase(&self, event: &Event) -> bool {
        let of_link = || {
            let link = self.peer(event).map(|_| event.link.get(self.run))?;
            let time = if event.kind == Kind::Send { link.start } else { link.end };
            Some(self.run.meets_phase(self.calls.threads[event.chain as usize].container, time, time))
        };
        let of_call = || Some(self.is_call_in_phase(event.chain, self.deciding_call(event)?));
        self.run.focus.is_none() || of_call().or_else(of_link).unwrap_or(false)
    }

    /// The highest logical time.
    pub fn last_time(&self) -> u32 {
        self.events.iter().map(|event| event.time).max().unwrap_or(0)
    }

    pub fn site_of(&self, chain: u32, call: usize) -> usize {
        self.call_sites[chain as usize][call] as usize
    }

    pub fn call_name(&self, event: &Event) -> &'a [u8] {
        let thread = &self.calls.threads[event.chain as usize];
        if event.call == NONE { b"" } else { &self.run.catalog.names[thread.name(event.call as usize)] }
    }

    /// A chain's receives, matched or not, in the order of posting, in which MPI matches them.
    pub fn posted(&self, chain: usize) -> Vec<u32> {
        let with_time = |at: usize| {
            let event = &self.events[at];
            let time = match self.operation(event) {
                Some(operation) => operation.start,
                None => self.envelope(event).map_or(0.0, |envelope| envelope.posted),
            };
            (time, at as u32)
        };
        let is_receive = |&at: &usize| self.act(&self.events[at]) == Some(Act::Receive);
        let mut receives = Vec::from_iter(self.chains[chain].clone().filter(is_receive).map(with_time));
        receives.sort_by(|a, b| a.0.total_cmp(&b.0));
        receives.into_iter().map(|(_, at)| at).collect()
    }
}

/// A value for each call of a thread. `extend` makes that of a row of its states from that of the row's parent.
pub(crate) fn fold_stacks<T: Copy>(
    thread: &Thread,
    mut extend: impl FnMut(Option<T>, usize) -> T,
) -> impl Iterator<Item = T> {
    let (mut open, mut next_row) = (Vec::new(), 0);
    thread.rows.iter().map(move |&call_row| {
        for row in next_row..=call_row as usize {
            open.truncate(thread.states.depth[row] as usize);
            open.push(extend(open.last().copied(), row));
        }
        next_row = call_row as usize + 1;
        *open.last().expect("the call itself is open")
    })
}

fn sites_of(thread: &Thread) -> impl Iterator<Item = Site> {
    fold_stacks(thread, |caller: Option<Site>, row| Site {
        call: thread.states.value[row],
        // What a course is doing as a transfer begins is a matter of timing.
        function: caller.map(|caller| caller.call).filter(|_| !thread.is_course()),
        location: thread.states.location_of(row),
    })
}

fn join_messages(run: &Run, events: &mut [Event]) {
    let mut other_end = Vec::from_iter(run.tables.links.iter().map(|links| vec![NONE; links.len()]));
    for at in 0..events.len() {
        let Event { kind: Kind::Send | Kind::Receive, link, .. } = events[at] else { continue };
        let first = std::mem::replace(&mut other_end[link.block as usize][link.row as usize], at as u32);
        if first != NONE {
            (events[at].partner, events[first as usize].partner) = (first, at as u32);
        }
    }
}
