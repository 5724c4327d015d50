//! What came of each poll. One that fails and is merely tried again until it succeeds is left out.

use foldhash::HashMap;

use super::chain::Rows;
use crate::model::{CallTree, Frame, PathId, Poll, Quirk, Role, Run};
use crate::settle::{Mpi, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Found,
    /// It failed, and the thread went on to this call, which communicates.
    GaveUp {
        next: u32,
    },
    /// A test failed and a wait followed, most likely for the same request.
    Awaited,
    /// It failed, and another part of the program then found the same thing.
    Retried,
    /// It failed and a poll then succeeded, of which the input does not tell if it looked for the same.
    Unclear,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempt {
    pub call: u32,
    /// If not, the input only tells that some polls failed just before the call.
    pub is_own_call: bool,
    pub outcome: Outcome,
    /// How many polls failed so.
    pub failures: u64,
}

/// In program order.
pub(super) fn attempts(run: &Run, calls: &Mpi, rows: &Rows) -> Vec<Attempt> {
    let thread = &calls.threads[rows.thread as usize];
    let with_call = |&index: &u32| {
        Some((calls.ties.polls[index as usize].call()?.number, &run.tables.polls[index as usize]))
    };
    let stacks = if rows.polls.is_empty() { Vec::new() } else { stacks(thread) };
    let polls = Polls { thread, rows: rows.polls.iter().filter_map(with_call).collect(), stacks };
    let mut attempts = Vec::new();
    // The next call that communicates, other than by failing.
    let mut next = None;
    for call in (0..thread.rows.len() as u32).rev() {
        let failed = polls.rows.get(&call).filter(|poll| !poll.has_succeeded);
        let outcome = match failed {
            Some(failed) => next.and_then(|next| polls.after_failure(call, failed, next)),
            None => {
                next = if is_silent(thread, call) { next } else { Some(call) };
                polls.is_poll(call).then_some(Outcome::Found)
            }
        };
        let failures = failed.map_or(0, |poll| poll.failures);
        attempts.extend(outcome.map(|outcome| Attempt { call, is_own_call: true, outcome, failures }));
    }
    if run.tables.polls.is_empty() {
        let failures =
            rows.choices.iter().filter(|&&index| run.tables.choices[index as usize].index.is_none());
        for call in failures.filter_map(|&index| Some(calls.ties.choices[index as usize].call()?.number)) {
            let outcome = if polls.is_poll(call) { Outcome::Unclear } else { Outcome::GaveUp { next: call } };
            attempts.push(Attempt { call, is_own_call: false, outcome, failures: 1 });
        }
    }
    attempts.sort_by_key(|attempt| (attempt.call, attempt.is_own_call));
    attempts
}

fn stacks(thread: &Thread) -> Vec<PathId> {
    let (states, mut tree, mut open) = (thread.states, CallTree::default(), Vec::new());
    let of_row = |row: usize| {
        open.truncate(states.depth[row] as usize);
        let caller = open.last().copied().unwrap_or(PathId::ROOT);
        let path = tree.intern(Frame { caller, name: states.value[row], location: states.location_of(row) });
        open.push(path);
        path
    };
    (0..states.len()).map(of_row).collect()
}

fn is_silent(thread: &Thread, call: u32) -> bool {
    let function = thread.function(call as usize);
    function.role == Role::Local && function.quirk == Quirk::None
}

struct Polls<'a> {
    thread: &'a Thread<'a>,
    /// By call.
    rows: HashMap<u32, &'a Poll>,
    /// For each row of the thread's states, if it has such polls.
    stacks: Vec<PathId>,
}

impl Polls<'_> {
    fn is_poll(&self, call: u32) -> bool {
        self.thread.function(call as usize).quirk == Quirk::Polls || self.rows.contains_key(&call)
    }

    /// None for a spin.
    fn after_failure(&self, call: u32, failed: &Poll, next: u32) -> Option<Outcome> {
        let completes = |call: u32| self.thread.role(call as usize) == Role::Complete;
        match self.rows.get(&next) {
            Some(success) if success.what == failed.what && failed.what != 0 => {
                let stack = |call: u32| self.stacks[self.thread.rows[call as usize] as usize];
                (stack(call) != stack(next)).then_some(Outcome::Retried)
            }
            Some(_) => Some(Outcome::GaveUp { next }),
            None if self.is_poll(next) => Some(Outcome::Unclear),
            None if completes(call) && completes(next) => Some(Outcome::Awaited),
            None => Some(Outcome::GaveUp { next }),
        }
    }
}
