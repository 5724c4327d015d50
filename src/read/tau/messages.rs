//! The sends and receives of one thread.
//!
//! TAU records a send in the call that begins it, and a receive in the call that completes it. It records no
//! request. So where a non-blocking send ends stays unknown, and where a receive was posted is estimated.

use super::definitions::Timer;
use crate::model::{Act, ContainerId, Operation, Role};

/// One end of a message.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub act: Act,
    pub peer: u32,
    pub tag: i32,
    pub bytes: u64,
    pub communicator: u32,
}

/// The outermost MPI call that is open.
#[derive(Clone, Copy)]
struct Call {
    timer: Timer,
    start: f64,
    depth: usize,
    first_operation: usize,
}

impl Call {
    /// Gives its operations times by which they are found in it.
    fn hold(self, operations: &mut [Operation], end: f64) {
        let Some((role, last)) = self.timer.role.zip(operations.last()) else { return };
        // TAU lists the receives of a wait one by one when all are complete, so their times tell of no order. And where
        // calls touch, a receive would pass for that of the call before, and a send for the next one's.
        let arrival = if last.end > self.start { last.end } else { end };
        for own in operations {
            match own.act {
                Act::Receive if role == Role::Complete => own.end = arrival,
                Act::Receive if role.receives() && own.end == self.start => {
                    (own.start, own.chosen, own.end) = (end, end, end);
                }
                Act::Send if own.start == end => {
                    (own.start, own.chosen) = (self.start, self.start);
                    own.end = if own.has_ended() { self.start } else { f64::NAN };
                }
                _ => {}
            }
        }
    }
}

/// The calls that have posted receives since a wait or a test. Later receives take them in order, and the last one
/// when they run out. So no receive seems to overtake another, and one that stays open across a wait gets a later call.
#[derive(Default)]
struct Postings {
    times: Vec<f64>,
    taken: usize,
    is_closed: bool,
}

impl Postings {
    fn add(&mut self, time: f64) {
        if self.is_closed {
            self.times.clear();
            (self.taken, self.is_closed) = (0, false);
        }
        self.times.push(time);
    }

    fn take(&mut self) -> Option<f64> {
        self.taken += 1;
        self.times.get(self.taken - 1).or(self.times.last()).copied()
    }
}

#[derive(Default)]
pub(super) struct Messages {
    /// Their containers are yet to be set.
    pub operations: Vec<Operation>,
    pub has_calls: bool,
    call: Option<Call>,
    postings: Postings,
}

impl Messages {
    /// `depth` is that of the calls around it.
    #[inline]
    pub fn enter(&mut self, timer: Timer, start: f64, depth: usize) {
        if timer.role.is_some() && self.call.is_none() {
            self.call = Some(Call { timer, start, depth, first_operation: self.operations.len() });
            self.has_calls = true;
        }
    }

    /// `depth` is that of the calls which stay open.
    #[inline]
    pub fn leave(&mut self, end: f64, depth: usize) {
        let Some(call) = self.call.take_if(|call| depth <= call.depth) else { return };
        let own = &mut self.operations[call.first_operation..];
        if call.timer.may_post && own.is_empty() {
            self.postings.add(call.start);
        }
        self.postings.is_closed |= call.timer.role == Some(Role::Complete);
        call.hold(own, end);
    }

    fn role(&self) -> Option<Role> {
        self.call?.timer.role
    }

    /// Whether the open call may yet have such an end.
    pub fn awaits(&self, act: Act) -> bool {
        let Some((call, role)) = self.call.zip(self.role()) else { return false };
        let suits = if act == Act::Send { role.sends() } else { role.receives() };
        suits
            && (role == Role::Complete
                || self.operations[call.first_operation..].iter().rev().take(2).all(|own| own.act != act))
    }

    #[inline]
    pub fn add(&mut self, time: f64, End { act, peer, tag, bytes, communicator }: End) {
        let (start, end) = match (act, self.role()) {
            (Act::Send, Some(Role::Send { is_blocking: false })) => (time, f64::NAN),
            (Act::Receive, Some(Role::Complete)) => (self.postings.take().unwrap_or(time), time),
            _ => (time, time),
        };
        let begun = Operation::new(act, ContainerId::ROOT, start);
        self.operations.push(Operation { end, peer: Some(peer), tag, bytes, communicator, ..begun });
    }
}
