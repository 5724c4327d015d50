//! Turns the events of one thread into rows, whichever file they come from.

use foldhash::HashMap;

use super::definitions::Timer;
use super::messages::{End, Messages};
use crate::model::{Act, NameId, Operation, Place, ProblemKind, Problems, States, Variables};
use crate::read::limits::DEEPEST_CALL;
use crate::read::nesting::{BAD_NESTING, NEVER_LEFT, Nesting};

const UNSORTED: &ProblemKind =
    &ProblemKind { name: "unsorted", action: "gave it the time of the event before" };
const TOO_DEEP: &ProblemKind = &ProblemKind { name: "too-deep", action: "skipped the call" };
const FLUSHED: &ProblemKind = &ProblemKind {
    name: "buffer-flush",
    action: "gave that time a state of its own; a larger TAU_MAX_RECORDS avoids it",
};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct ThreadId {
    pub rank: u32,
    pub thread: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Enter(Timer),
    Leave(NameId),
    Message(End),
    Reading { counter: NameId, value: i64 },
}

#[derive(Clone, Copy)]
pub(super) struct Reading {
    time: f64,
    pub value: i64,
}

pub(super) struct Player {
    id: ThreadId,
    /// The microseconds at the run's time 0.
    origin: u64,
    /// Of all its events.
    span: (f64, f64),
    /// Of its calls and messages. Counters read the clock by themselves, and so may be a little out of step.
    latest: f64,
    nesting: Nesting,
    /// How many open calls are too deep.
    skipped: usize,
    messages: Messages,
    pub readings: HashMap<NameId, Vec<Reading>>,
    problems: Problems,
}

/// The rows of a thread, which has no container yet.
pub(super) struct Played {
    pub id: ThreadId,
    pub span: (f64, f64),
    pub states: States,
    pub variables: Vec<(NameId, Variables)>,
    pub operations: Vec<Operation>,
    pub calls_mpi: bool,
    pub problems: Problems,
}

impl Player {
    pub fn new(id: ThreadId, origin: u64) -> Self {
        let (nesting, messages, readings, problems) = Default::default();
        let (span, latest) = ((f64::INFINITY, f64::NEG_INFINITY), f64::NEG_INFINITY);
        Self { id, origin, span, latest, nesting, skipped: 0, messages, readings, problems }
    }

    pub fn awaits(&self, act: Act) -> bool {
        self.messages.awaits(act)
    }

    #[inline]
    pub fn play(&mut self, microseconds: u64, event: Event) {
        let mut time = microseconds.wrapping_sub(self.origin).cast_signed() as f64 / 1e6;
        self.span = (self.span.0.min(time), self.span.1.max(time));
        if !matches!(event, Event::Reading { .. }) {
            if time < self.latest {
                self.note(UNSORTED, time, "an event is earlier than the one before");
                time = self.latest;
            }
            self.latest = time;
        }
        match event {
            Event::Enter(timer) => self.enter(time, timer),
            Event::Leave(name) => self.leave(time, name),
            Event::Message(end) => self.messages.add(time, end),
            Event::Reading { counter, value } => {
                self.readings.entry(counter).or_default().push(Reading { time, value });
            }
        }
    }

    #[inline]
    fn enter(&mut self, time: f64, timer: Timer) {
        if self.nesting.depth() >= DEEPEST_CALL {
            self.skipped += 1;
            return self.note(TOO_DEEP, time, "calls are nested over 1,000,000 deep");
        }
        if timer.is_flush {
            self.note(FLUSHED, time, "TAU stopped the program to write its buffer");
        }
        self.messages.enter(timer, time, self.nesting.depth());
        self.nesting.enter(time, timer.name);
    }

    #[inline]
    fn leave(&mut self, time: f64, name: NameId) {
        if self.skipped > 0 {
            self.skipped -= 1;
        } else if !self.nesting.leave(time, name) {
            self.note(BAD_NESTING, time, "a call is left that is not the innermost");
        }
        self.messages.leave(time, self.nesting.depth());
    }

    #[cold]
    fn note(&mut self, kind: &ProblemKind, time: f64, cause: &str) {
        self.problems.note(kind, Place::Rank(self.id.rank), || format!("at {time} s, {cause}"));
    }

    pub fn finish(mut self) -> Played {
        let end = self.span.1;
        // Other threads may well outlive the measurement.
        match (self.nesting.depth(), self.id.thread) {
            (0, _) => {}
            (_, 0) => self.note(ProblemKind::CUT_OFF, end, "its trace ends within a call"),
            _ => self.note(NEVER_LEFT, end, "a thread's trace ends within a call"),
        }
        let mut variables =
            Vec::from_iter(self.readings.into_iter().map(|(name, readings)| (name, steps(&readings, end))));
        variables.sort_by_key(|(name, _)| *name);
        Played {
            id: self.id,
            span: self.span,
            states: self.nesting.finish(end),
            variables,
            operations: self.messages.operations,
            calls_mpi: self.messages.has_calls,
            problems: self.problems,
        }
    }
}

fn steps(readings: &[Reading], end: f64) -> Variables {
    let (mut steps, mut latest) = (Variables::default(), f64::NEG_INFINITY);
    for reading in readings {
        latest = latest.max(reading.time);
        steps.set(latest, reading.value as f64);
    }
    steps.close(end);
    steps
}
