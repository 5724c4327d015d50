//! The event graph: a chain of communication events per thread, joined by messages and collectives.

pub(crate) mod alternatives;
mod order;

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;

pub(crate) use self::order::Step;
use crate::error::{Error, Result};
use crate::model::{
    CallId, Collective, Envelope, LinkRef, Location, Member, NameId, Pattern, Role, Run, Side, Spot,
    links_by_container,
};
use crate::settle::{Mpi, Thread};

pub(crate) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Kind {
    Send,
    Collective,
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
    /// The other end of a message, or the index of a collective's part.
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
    pub sites: Vec<Site>,
    /// For each call of each thread, the index of its site.
    call_sites: Vec<Vec<u32>>,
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
        let (sends, receives) =
            rayon::join(|| links_by_container(run, Side::Start), || links_by_container(run, Side::End));
        let mut parts = vec![Vec::new(); calls.threads.len()];
        (0..)
            .zip(&calls.ties.members)
            .for_each(|(index, member)| parts[member.began.thread as usize].push(index));
        let of_thread = |(index, thread): (usize, &Thread)| {
            chain(
                run,
                &calls,
                index,
                [&sends, &receives].map(|links| &links[thread.container.index()][..]),
                &parts[index],
            )
        };
        let (mut events, mut chains) = (Vec::new(), Vec::new());
        for chain in calls.threads.par_iter().enumerate().map(of_thread).collect::<Vec<_>>() {
            chains.push(events.len()..events.len() + chain.len());
            events.extend(chain);
        }
        join_messages(run, &mut events);
        let mut sites: IndexMap<Site, (), RandomState> = IndexMap::default();
        let call_sites = calls
            .threads
            .iter()
            .map(|thread| sites_of(thread).map(|site| sites.insert_full(site, ()).0 as u32).collect())
            .collect();
        let mut graph = Self {
            run,
            calls,
            events,
            chains,
            steps: Vec::new(),
            sites: sites.into_keys().collect(),
            call_sites,
        };
        graph.order();
        Ok(graph)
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
        let stages = (event.kind == Kind::Receive).then(|| self.calls.stages(event.link)).flatten();
        let chosen = stages.and_then(|stages| stages.chosen.call()).filter(|call| call.thread == event.chain);
        let chosen = chosen.map(|call| call.number as usize);
        chosen.or((event.call != NONE).then_some(event.call as usize))
    }

    pub fn site_of(&self, chain: u32, call: usize) -> usize {
        self.call_sites[chain as usize][call] as usize
    }

    pub fn call_name(&self, event: &Event) -> &'a [u8] {
        let thread = &self.calls.threads[event.chain as usize];
        if event.call == NONE { b"" } else { &self.run.catalog.names[thread.name(event.call as usize)] }
    }

    /// A chain's receives in the order of posting, which is the order in which MPI matches them.
    pub fn posted(&self, chain: usize) -> Vec<u32> {
        let mut receives = Vec::from_iter(
            self.chains[chain]
                .clone()
                .filter(|&at| self.events[at].kind == Kind::Receive)
                .map(|at| at as u32),
        );
        let posted =
            |at: u32| self.envelope(&self.events[at as usize]).map_or(0.0, |envelope| envelope.posted);
        receives.sort_by(|&a, &b| posted(a).total_cmp(&posted(b)));
        receives
    }
}

fn sites_of<'t>(thread: &'t Thread) -> impl Iterator<Item = Site> + 't {
    let (states, mut open, mut next) = (thread.states, Vec::new(), 0);
    thread.rows.iter().map(move |&row| {
        for row in std::mem::replace(&mut next, row as usize + 1)..=row as usize {
            open.truncate(states.depth[row] as usize);
            open.push(states.value[row]);
        }
        Site {
            call: states.value[row as usize],
            function: open.iter().nth_back(1).copied(),
            location: states.location_of(row as usize),
        }
    })
}

fn chain(
    run: &Run,
    calls: &Mpi,
    index: usize,
    [sends, receives]: [&[LinkRef]; 2],
    parts: &[u32],
) -> Vec<Event> {
    let (thread, mut placed) = (&calls.threads[index], Vec::new());
    let mut is_used = vec![false; thread.rows.len()];
    let blank = Event {
        kind: Kind::Call,
        completes: false,
        chain: index as u32,
        call: NONE,
        partner: NONE,
        link: LinkRef::default(),
        time: 0,
    };
    let mut add = |spot: Spot, time: f64, event: Event| {
        let call = spot.call().map_or(NONE, |call| call.number);
        if call != NONE {
            is_used[call as usize] = true;
        }
        placed.push((spot, time, Event { call, ..event }));
    };
    for &link in sends.iter().filter(|link| link.is_message(run)) {
        add(calls.message(link).send, link.time(run, Side::Start), Event { kind: Kind::Send, link, ..blank });
    }
    for &link in receives.iter().filter(|link| link.is_message(run)) {
        add(
            calls.message(link).receive,
            link.time(run, Side::End),
            Event { kind: Kind::Receive, link, ..blank },
        );
    }
    for &partner in parts {
        let Member { part, began, ended } = calls.ties.members[partner as usize];
        let completes = ended == Some(began);
        add(began, part.start, Event { kind: Kind::Collective, completes, partner, ..blank });
        if let Some(ended) = ended.filter(|ended| !completes && ended.thread == began.thread) {
            add(ended, part.end, Event { kind: Kind::Completion, completes: true, partner, ..blank });
        }
    }
    // With calls of no length, it cannot be told which of them are still without a message.
    let communicates = |call: usize| match thread.role(call) {
        Role::Collective(pattern) => pattern != Pattern::Loose,
        Role::Window | Role::File => true,
        role => run.time_unit().is_logical() || (role.sends() && sends.is_empty()),
    };
    for call in (0..thread.rows.len()).filter(|&call| !is_used[call] && communicates(call)) {
        let spot = Spot::within(CallId { thread: index as u32, number: call as u32 });
        placed.push((spot, thread.enter(call), Event { call: call as u32, ..blank }));
    }
    placed.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.kind.cmp(&b.2.kind)));
    placed.into_iter().map(|(_, _, event)| event).collect()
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
