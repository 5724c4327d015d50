//! Replays the run on an ideal network, where a call ends as soon as what it needs has begun.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use foldhash::HashMap;

use super::Study;
use super::needs::Need;
use crate::analysis::period::Caller;
use crate::analysis::total::ratio;
use crate::model::CallId;
use crate::settle::Thread;

/// A thread's next call. The one that really ended first is the greatest.
#[derive(PartialEq)]
struct Due {
    leave: f64,
    thread: usize,
}

impl Eq for Due {}

impl Ord for Due {
    fn cmp(&self, other: &Self) -> Ordering {
        other.leave.total_cmp(&self.leave).then(self.thread.cmp(&other.thread))
    }
}

impl PartialOrd for Due {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

struct Replay<'a> {
    study: &'a Study<'a>,
    /// For each thread and each of its calls up to the next: how much earlier that call begins.
    savings: Vec<Vec<f64>>,
    /// For each thread, the needs of the calls that are yet to be replayed.
    needs: Vec<&'a [Need]>,
    /// When the last member of a collective arrives, by the index of its first member.
    last_arrivals: HashMap<u32, f64>,
}

/// How much time each thread saves in its calls between `MPI_Init` and `MPI_Finalize`. A thread goes on until it needs a call that has
/// not been replayed. Of those that stand so, the one whose call really ended first goes on. It has all that it
/// needs, unless the clocks disagree; a partner then counts with what it has saved so far.
pub(super) fn savings(study: &Study) -> Vec<f64> {
    let in_slice = |(thread, Caller { part, .. }): (&Thread, &Caller)| {
        let own = |call: usize| {
            call.saturating_sub(study.slice.earlier_calls(thread.container)).min(thread.rows.len())
        };
        own(part.calls.start)..own(part.calls.end)
    };
    let calls = Vec::from_iter(study.calls.threads.iter().zip(study.subject.callers).map(in_slice));
    let none_so_far = |own: &Range<usize>| {
        let mut savings = Vec::with_capacity(own.end + 1);
        savings.resize(own.start + 1, 0.0);
        savings
    };
    let mut replay = Replay {
        study,
        savings: calls.iter().map(none_so_far).collect(),
        needs: study.found.iter().map(|found| &found.needs.list[..]).collect(),
        last_arrivals: HashMap::default(),
    };
    let mut queue = BinaryHeap::from_iter(
        (0..calls.len()).filter_map(|thread| replay.go_on(thread, calls[thread].end, false)),
    );
    while let Some(mut first) = queue.peek_mut() {
        match replay.go_on(first.thread, calls[first.thread].end, true) {
            Some(next) => *first = next,
            None => drop(PeekMut::pop(first)),
        }
    }
    replay
        .savings
        .iter()
        .zip(&study.calls.threads)
        .map(|(own, thread)| in_phase(study, thread, own))
        .collect()
}

/// What a thread gains or loses in the slice's own calls, without those outside the phase. A call that the edge of
/// a window cuts counts by its share.
fn in_phase(study: &Study, thread: &Thread, savings: &[f64]) -> f64 {
    let first = usize::from(study.slice.has_opening()).min(savings.len() - 1);
    let last = savings[savings.len() - 1] - savings[first];
    if study.run.focus.is_none() {
        return last;
    }
    let times = study.run.times_of(thread.container);
    let share_inside = |call: usize| {
        let (enter, leave) = (thread.enter(call), thread.leave(call));
        ratio(times.time_within(enter, leave), leave - enter, times.meet(enter, leave).into())
    };
    let calls = first..thread.rows.len().min(savings.len() - 1);
    calls.fold(last, |rest, call| rest - (1.0 - share_inside(call)) * (savings[call + 1] - savings[call]))
}

impl Replay<'_> {
    fn enter(&self, call: CallId) -> f64 {
        let known = &self.savings[call.thread as usize];
        self.study.calls.enter(call) - known[(call.number as usize).min(known.len() - 1)]
    }

    /// Replays a thread's calls before `end`, and returns the one at which it has to stand.
    fn go_on(&mut self, thread: usize, end: usize, is_due: bool) -> Option<Due> {
        let (own, first) = (&self.study.calls.threads[thread], self.savings[thread].len() - 1);
        for call in first..end {
            let all = self.needs[thread];
            let (needs, later) =
                all.split_at(all.iter().take_while(|need| need.call as usize <= call).count());
            if !(is_due && call == first || needs.iter().all(|need| self.knows(need))) {
                return Some(Due { leave: own.leave(call), thread });
            }
            self.needs[thread] = later;
            let enter = own.enter(call) - self.savings[thread][call];
            let ideal_leave = needs.iter().map(|need| self.arrival(need)).fold(enter, f64::max);
            self.savings[thread].push((own.leave(call) - ideal_leave).max(0.0));
        }
        None
    }

    #[inline]
    fn knows(&self, need: &Need) -> bool {
        match need.members {
            Some(first) => self.last_arrivals.contains_key(&first),
            None => (need.partner.number as usize) < self.savings[need.partner.thread as usize].len(),
        }
    }

    #[inline]
    fn arrival(&mut self, need: &Need) -> f64 {
        match need.members {
            Some(first) => self.last_arrival(first),
            None => self.enter(need.partner),
        }
    }

    fn last_arrival(&mut self, first: u32) -> f64 {
        if let Some(&known) = self.last_arrivals.get(&first) {
            return known;
        }
        let members = &self.study.calls.ties.members[first as usize..];
        let own = members.iter().take_while(|member| member.part.instance == members[0].part.instance);
        let arrivals = own.filter_map(|member| member.began.call()).map(|call| self.enter(call));
        let last = arrivals.fold(f64::NEG_INFINITY, f64::max);
        self.last_arrivals.insert(first, last);
        last
    }
}
