//! What came of each poll. One that fails and is merely tried again until it succeeds is left out.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::chain::Rows;
use crate::analysis::frames::own_paths_of_rows;
use crate::model::{PathId, Poll, Quirk, Role, Run, TimeUnit};
use crate::settle::{Mpi, Thread};

/// In seconds. A loop that spends more of its own time on each turn, and more than on polling, works.
const WORK_PER_TURN: f64 = 10e-6;
/// In seconds. A pause after a success that is this much longer than two turns is work on what was found.
const WORK_ON_SUCCESS: f64 = 50e-6;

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
    /// It failed and another succeeded, but the thread only went on polling until it succeeded too.
    InTurn,
    /// It was tried until it succeeded, and the program worked between the tries.
    Worked,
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
    /// It succeeded, and another poll followed with no work between them.
    pub polls_on: bool,
}

/// In program order.
pub(super) fn attempts(run: &Run, calls: &Mpi, rows: &Rows) -> Vec<Attempt> {
    let thread = &calls.threads[rows.thread as usize];
    let with_call = |&index: &u32| {
        Some((calls.ties.polls[index as usize].call()?.number, &run.tables.polls[index as usize]))
    };
    let stacks = if rows.polls.is_empty() { Vec::new() } else { stacks(thread) };
    let seconds = run.time_unit().size_in(TimeUnit::Seconds);
    let polls = Polls { thread, rows: rows.polls.iter().filter_map(with_call).collect(), stacks, seconds };
    let mut attempts = own_attempts(&polls);
    if run.tables.polls.is_empty() {
        let failures =
            rows.choices.iter().filter(|&&index| run.tables.choices[index as usize].index.is_none());
        for call in failures.filter_map(|&index| Some(calls.ties.choices[index as usize].call()?.number)) {
            let outcome = if polls.is_poll(call) { Outcome::Unclear } else { Outcome::GaveUp { next: call } };
            attempts.push(Attempt { call, is_own_call: false, outcome, failures: 1, polls_on: false });
        }
    }
    attempts.sort_by_key(|attempt| (attempt.call, attempt.is_own_call));
    attempts
}

/// Those that have a call, the last first.
fn own_attempts(polls: &Polls) -> Vec<Attempt> {
    let (working, mut attempts) = (polls.working_loops(), Vec::new());
    // The next call that communicates, and the next that does so other than by failing.
    let (mut following, mut next) = (None, None);
    // The successes that the thread comes to by nothing but polling.
    let mut ahead = BTreeMap::new();
    // Whether it works between its polls before the next of them.
    let mut works = false;
    for call in (0..polls.thread.rows.len() as u32).rev().filter(|&call| !is_silent(polls.thread, call)) {
        let found =
            Attempt { call, is_own_call: true, outcome: Outcome::Found, failures: 0, polls_on: false };
        if let Some(failed) = polls.failed(call) {
            works |= working.contains_key(&call);
            let outcome = next.and_then(|next| polls.after_failure(call, failed, next));
            let is_in_turn = !works && polls.is_among(call, failed, &ahead);
            let (outcome, failures) = match (outcome, working.get(&call)) {
                (Some(Outcome::GaveUp { .. }), _) if is_in_turn => (Some(Outcome::InTurn), failed.failures),
                (None | Some(Outcome::Retried), Some(&turns)) => (Some(Outcome::Worked), turns),
                _ => (outcome, failed.failures),
            };
            attempts.extend(outcome.map(|outcome| Attempt { outcome, failures, ..found }));
        } else {
            let is_poll = polls.is_poll(call);
            let polls_on = is_poll && !works && following.is_some_and(|next| polls.polls_on(call, next));
            if !polls_on {
                ahead.clear();
            }
            if is_poll {
                polls.signs(call).into_iter().for_each(|sign| *ahead.entry(sign).or_default() += 1);
                attempts.push(Attempt { polls_on, ..found });
            }
            (next, works) = (Some(call), false);
        }
        following = Some(call);
    }
    attempts
}

/// For each call.
fn stacks(thread: &Thread) -> Vec<PathId> {
    let paths = own_paths_of_rows(thread.states);
    thread.rows.iter().map(|&row| paths[row as usize]).collect()
}

fn is_silent(thread: &Thread, call: u32) -> bool {
    let function = thread.function(call as usize);
    function.role == Role::Local && function.quirk == Quirk::None
}

/// What tells a success from others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    What(u64),
    At(Option<PathId>),
    /// The input does not tell what a poll found that followed no failure.
    UntoldAt(Option<PathId>),
}

struct Loop {
    /// The last that stands for failures at its busiest site.
    call: u32,
    turns: u64,
    works: bool,
}

struct Polls<'a> {
    thread: &'a Thread<'a>,
    /// By call.
    rows: HashMap<u32, &'a Poll>,
    /// For each call, if the thread has such rows.
    stacks: Vec<PathId>,
    /// The length of the run's unit of time.
    seconds: f64,
}

impl Polls<'_> {
    fn is_poll(&self, call: u32) -> bool {
        self.thread.function(call as usize).quirk == Quirk::Polls || self.rows.contains_key(&call)
    }

    fn stack(&self, call: u32) -> Option<PathId> {
        self.stacks.get(call as usize).copied()
    }

    fn failed(&self, call: u32) -> Option<&Poll> {
        self.rows.get(&call).copied().filter(|poll| !poll.has_succeeded)
    }

    /// When the first of the polls began that a call stands for.
    fn since(&self, call: u32) -> f64 {
        self.rows.get(&call).map_or(self.thread.enter(call as usize), |poll| poll.since)
    }

    /// Whether `next` is a poll, and the loop keeps its pace after a success.
    fn polls_on(&self, success: u32, next: u32) -> bool {
        /// The work on a success may come after the other polls of its turn.
        const WATCHED_CALLS: usize = 4;
        let turn = |call: u32| {
            let poll = self.rows.get(&call).filter(|poll| poll.failures > 0)?;
            Some((self.thread.leave(call as usize) - poll.since) / poll.failures as f64)
        };
        let turn = [success, success.saturating_sub(1), next].into_iter().find_map(turn).unwrap_or(0.0);
        let is_work = |pause: f64| (pause - 2.0 * turn) * self.seconds > WORK_ON_SUCCESS;
        let (ended, mut polling) = (self.thread.leave(success as usize), 0.0);
        for call in (next..self.thread.rows.len() as u32).take(WATCHED_CALLS) {
            polling += self.length(call);
            let own = self.thread.leave(call as usize) - ended - polling;
            if own > polling && is_work(own) {
                return false;
            }
            if self.failed(call).is_none() {
                break;
            }
        }
        self.is_poll(next) && !is_work(self.since(next) - ended)
    }

    fn length(&self, call: u32) -> f64 {
        self.thread.leave(call as usize) - self.thread.enter(call as usize)
    }

    fn signs(&self, success: u32) -> [Sign; 2] {
        let stack = self.stack(success);
        let what = self.rows.get(&success).map_or(Sign::UntoldAt(stack), |poll| Sign::What(poll.what));
        [what, Sign::At(stack)]
    }

    /// Whether these successes include all that a failed poll looked for.
    fn is_among(&self, call: u32, failed: &Poll, successes: &BTreeMap<Sign, u32>) -> bool {
        let count = |sign| successes.get(&sign).copied().unwrap_or(0);
        match failed.what {
            0 => count(Sign::At(self.stack(call))) > 1,
            what => count(Sign::What(what)) + count(Sign::UntoldAt(self.stack(call))) > 0,
        }
    }

    /// The polls that failed in a row, where one then succeeded.
    fn loops(&self) -> Vec<Loop> {
        let (mut loops, mut calls) = (Vec::new(), Vec::new());
        for call in (0..self.thread.rows.len() as u32).filter(|&call| !is_silent(self.thread, call)) {
            calls.push(call);
            if self.failed(call).is_none() {
                loops.extend(self.is_poll(call).then(|| self.as_loop(&calls)).flatten());
                calls.clear();
            }
        }
        loops
    }

    /// The last call is the success. None without two failures at one site.
    fn as_loop(&self, calls: &[u32]) -> Option<Loop> {
        let mut by_stack: BTreeMap<_, (u64, u32)> = BTreeMap::new();
        for (call, poll) in calls.iter().filter_map(|call| Some((*call, self.rows.get(call)?))) {
            if poll.failures > 0 {
                let own = by_stack.entry(self.stack(call)).or_default();
                *own = (own.0.saturating_add(poll.failures), call);
            }
        }
        let (turns, call) = by_stack.into_values().max().filter(|&(turns, _)| turns > 1)?;
        let polling: f64 = calls.iter().map(|&call| self.length(call)).sum();
        let own = self.thread.leave(*calls.last()? as usize) - self.since(calls[0]) - polling;
        // A recorder cannot tell whether the first gap was a nap.
        let is_mostly_own = own - own / turns as f64 > polling;
        Some(Loop { call, turns, works: is_mostly_own && own * self.seconds > WORK_PER_TURN * turns as f64 })
    }

    /// The turns of the loops that work, by their calls. A spin that loses its core looks the same, so
    /// most loops of the site must.
    fn working_loops(&self) -> HashMap<u32, u64> {
        let loops = if self.rows.is_empty() { Vec::new() } else { self.loops() };
        let mut votes: HashMap<_, i64> = HashMap::default();
        for own in &loops {
            *votes.entry(self.stack(own.call)).or_default() += if own.works { 1 } else { -1 };
        }
        let working = loops.iter().filter(|own| own.works && votes[&self.stack(own.call)] > 0);
        working.map(|own| (own.call, own.turns)).collect()
    }

    /// None for a spin on one thing.
    fn after_failure(&self, call: u32, failed: &Poll, next: u32) -> Option<Outcome> {
        let completes = |call: u32| self.thread.role(call as usize) == Role::Complete;
        match self.rows.get(&next) {
            Some(success) if success.what == failed.what && failed.what != 0 => {
                (self.stack(call) != self.stack(next)).then_some(Outcome::Retried)
            }
            Some(_) => Some(Outcome::GaveUp { next }),
            None if self.is_poll(next) => Some(Outcome::Unclear),
            None if completes(call) && completes(next) => Some(Outcome::Awaited),
            None => Some(Outcome::GaveUp { next }),
        }
    }
}
