//! Puts what one thread communicated into program order.

use super::{Event, Kind, NONE};
use crate::model::{Act, CallId, LinkRef, Member, Pattern, Role, Run, Side, Spot, only_links};
use crate::settle::Mpi;

/// One thread's rows of the tables.
#[derive(Default)]
pub(super) struct Rows {
    pub thread: u32,
    sends: Vec<LinkRef>,
    receives: Vec<LinkRef>,
    members: Vec<u32>,
    operations: Vec<u32>,
    pub polls: Vec<u32>,
    pub choices: Vec<u32>,
}

impl Rows {
    pub fn of_threads(run: &Run, calls: &Mpi) -> Vec<Self> {
        let links = |side| only_links(calls.ends_by_thread(run, side, |_| ()));
        let (sends, receives) = rayon::join(|| links(Side::Start), || links(Side::End));
        let of_thread = |(thread, (sends, receives))| Self { thread, sends, receives, ..Self::default() };
        let mut all = Vec::from_iter((0..).zip(sends.into_iter().zip(receives)).map(of_thread));
        for (index, member) in (0..).zip(&calls.ties.members) {
            all[member.began.thread as usize].members.push(index);
        }
        for (index, operation) in (0..).zip(&calls.ties.operations) {
            all[operation.began.thread as usize].operations.push(index);
        }
        for (index, spot) in (0..).zip(&calls.ties.polls) {
            all[spot.thread as usize].polls.push(index);
        }
        for (index, spot) in (0..).zip(&calls.ties.choices) {
            all[spot.thread as usize].choices.push(index);
        }
        all
    }
}

pub(super) fn events(run: &Run, calls: &Mpi, rows: &Rows) -> Vec<Event> {
    let is_used = vec![false; calls.threads[rows.thread as usize].rows.len()];
    let mut chain = Chain { run, calls, rows, placed: Vec::new(), is_used };
    chain.add_messages();
    chain.add_collectives();
    chain.add_operations();
    chain.add_other_calls();
    chain.placed.sort_by(|a, b| {
        a.spot.cmp(&b.spot).then(a.time.total_cmp(&b.time)).then(a.event.kind.cmp(&b.event.kind))
    });
    chain.placed.into_iter().map(|placed| placed.event).collect()
}

struct Placed {
    spot: Spot,
    time: f64,
    event: Event,
}

struct Chain<'a> {
    run: &'a Run,
    calls: &'a Mpi<'a>,
    rows: &'a Rows,
    placed: Vec<Placed>,
    /// For each call, whether it has an event.
    is_used: Vec<bool>,
}

impl Chain<'_> {
    /// Returns the event, for what only its kind has.
    fn add(&mut self, kind: Kind, spot: Spot, time: f64) -> &mut Event {
        let call = spot.call().map_or(NONE, |call| call.number);
        if call != NONE {
            self.is_used[call as usize] = true;
        }
        let (chain, link) = (self.rows.thread, LinkRef::default());
        let event = Event { kind, completes: false, chain, call, partner: NONE, link, time: 0 };
        self.placed.push(Placed { spot, time, event });
        &mut self.placed.last_mut().expect("one was just added").event
    }

    fn add_messages(&mut self) {
        let Self { run, calls, rows, .. } = *self;
        for &link in rows.sends.iter().filter(|link| link.is_message(run)) {
            self.add(Kind::Send, calls.message(link).send, link.time(run, Side::Start)).link = link;
        }
        for &link in rows.receives.iter().filter(|link| link.is_message(run)) {
            self.add(Kind::Receive, calls.message(link).receive, link.time(run, Side::End)).link = link;
        }
    }

    fn add_collectives(&mut self) {
        let is_course = self.calls.threads[self.rows.thread as usize].is_course();
        for &index in &self.rows.members {
            let Member { part, began, ended } = self.calls.ties.members[index as usize];
            let beginning = self.add(Kind::Collective, began, part.start);
            beginning.partner = index;
            // Where a course waits is a matter of timing.
            let ended = ended.filter(|_| !is_course);
            beginning.completes = ended == Some(began);
            if let Some(ended) = ended.filter(|&ended| ended != began && ended.thread == began.thread) {
                let completion = self.add(Kind::Completion, ended, part.end);
                completion.partner = index;
                completion.completes = true;
            }
        }
    }

    /// What takes data stands where it ended, or else last. All else stands where it began.
    fn add_operations(&mut self) {
        let thread = self.rows.thread;
        let last = Spot::before(CallId { thread, number: self.is_used.len() as u32 });
        for &index in &self.rows.operations {
            let operation = &self.run.tables.operations[index as usize];
            let calls = self.calls.ties.operations[index as usize];
            // Its call is an event already, as a collective.
            if operation.act == Act::Expose {
                continue;
            }
            let (spot, time) = if matches!(operation.act, Act::Receive | Act::TakeFromNeighbour) {
                let ended = calls.ended.filter(|ended| ended.thread == thread);
                (ended.map_or(last, Spot::within), f64::INFINITY)
            } else {
                (calls.began, operation.start)
            };
            self.add(Kind::Operation, spot, time).partner = index;
        }
    }

    fn add_other_calls(&mut self) {
        let Self { run, calls, rows, .. } = *self;
        for &poll in rows.polls.iter().filter(|&&poll| !run.tables.polls[poll as usize].has_succeeded) {
            if let Some(call) = calls.ties.polls[poll as usize].call() {
                self.is_used[call.number as usize] = true;
            }
        }
        let thread = &calls.threads[rows.thread as usize];
        let has_sends = !rows.sends.is_empty()
            || rows.operations.iter().any(|&index| run.tables.operations[index as usize].act == Act::Send);
        // With calls of no length, it cannot be told which of them are still without a message.
        let communicates = |call: usize| match thread.role(call) {
            _ if thread.is_course() => false,
            Role::Collective(pattern) => pattern != Pattern::Loose,
            Role::Window | Role::File | Role::Unfollowed => true,
            role => run.time_unit().is_logical() || (role.sends() && !has_sends),
        };
        for call in 0..thread.rows.len() {
            if !self.is_used[call] && communicates(call) {
                let spot = Spot::within(CallId { thread: rows.thread, number: call as u32 });
                self.add(Kind::Call, spot, thread.enter(call));
            }
        }
    }
}
