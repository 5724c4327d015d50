//! The POP efficiencies, between `MPI_Init` and `MPI_Finalize`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use serde::Serialize;

use super::Study;
use super::states::{At, Need, entry_of};
use crate::analysis::mpi_calls::Thread;
use crate::analysis::total::ratio;
use crate::model::{Operation, Pattern};

/// Each from 0 to 1. POP accepts values above 0.8.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Efficiency {
    /// The mean time outside MPI over the run's time: `load_balance` times `communication`.
    pub parallel: f64,
    /// The mean time outside MPI over the largest.
    pub load_balance: f64,
    /// The largest over the run's time: `serialisation` times `transfer`.
    pub communication: f64,
    /// The largest over the run's time on an ideal network.
    pub serialisation: f64,
    /// The time on an ideal network over the real one.
    pub transfer: f64,
}

/// The calls that count, and the time around them.
struct Part {
    calls: std::ops::Range<usize>,
    start: f64,
    end: f64,
}

fn part(study: &Study, thread: &Thread) -> Part {
    let is = |call: usize, pattern| study.calls.operation(thread, call) == Operation::Collective(pattern);
    let init = (0..thread.rows.len()).take(16).find(|&call| is(call, Pattern::Init));
    let finalize = (init.map_or(0, |init| init + 1)..thread.rows.len())
        .rev()
        .take(16)
        .find(|&call| is(call, Pattern::Finalize));
    let container = &study.run.catalog[thread.container];
    Part {
        calls: init.map_or(0, |init| init + 1)..finalize.unwrap_or(thread.rows.len()),
        start: init.map_or(container.start, |init| thread.leave(init)),
        end: finalize.map_or(container.end, |finalize| thread.enter(finalize)),
    }
}

pub(super) fn efficiency(study: &Study) -> Efficiency {
    let threads = &study.calls.threads;
    let parts = Vec::from_iter(threads.iter().map(|thread| part(study, thread)));
    let useful = |(thread, part): (&Thread, &Part)| {
        (part.end
            - part.start
            - part.calls.clone().map(|call| thread.leave(call) - thread.enter(call)).sum::<f64>())
        .max(0.0)
    };
    let active = threads.iter().zip(&parts).filter(|(thread, _)| !thread.rows.is_empty());
    let (start, end) = active.clone().fold((f64::INFINITY, f64::NEG_INFINITY), |(start, end), (_, part)| {
        (start.min(part.start), end.max(part.end))
    });
    let useful = Vec::from_iter(active.map(useful));
    let (mean, most, real) = (
        useful.iter().sum::<f64>() / useful.len() as f64,
        useful.iter().copied().fold(0.0, f64::max),
        end - start,
    );
    let ideal = (ideal_end(study, &parts) - start).min(real).max(most);
    Efficiency {
        parallel: ratio(mean, real, 1.0),
        load_balance: ratio(mean, most, 1.0),
        communication: ratio(most, real, 1.0),
        serialisation: ratio(most, ideal, 1.0),
        transfer: ratio(ideal, real, 1.0),
    }
}

/// Replays the run with calls that end as soon as what they need has begun. Calls are taken in
/// the order in which they really ended, so what they need has been replayed.
fn ideal_end(study: &Study, parts: &[Part]) -> f64 {
    let threads = &study.calls.threads;
    // For each thread and each of its calls so far: how much earlier the next call begins.
    let mut savings = Vec::from_iter(parts.iter().map(|part| vec![0.0; part.calls.start + 1]));
    let key =
        |time: f64| Reverse(time.to_bits() as i64 ^ (((time.to_bits() as i64 >> 63) as u64) >> 1) as i64);
    let next = |thread: usize, call: usize| {
        parts[thread].calls.contains(&call).then(|| (key(threads[thread].leave(call)), thread))
    };
    let mut queue = BinaryHeap::from_iter(
        (0..threads.len()).filter_map(|thread| next(thread, parts[thread].calls.start)),
    );
    let (mut needs, mut meetings) =
        (Vec::from_iter(study.found.iter().map(|found| found.needs.iter().peekable())), HashMap::default());
    while let Some((_, thread)) = queue.pop() {
        let entry = |At { thread, call }: At| {
            let known = &savings[thread as usize];
            threads[thread as usize].enter(call as usize) - known[(call as usize).min(known.len() - 1)]
        };
        let call = savings[thread].len() - 1;
        let mut leave = entry(At { thread: thread as u32, call: call as u32 });
        while let Some(&(_, need)) = needs[thread].next_if(|need| need.0 as usize <= call) {
            leave = leave.max(match need {
                Need::Entry(other) => entry(other),
                Need::Everybody(first) => *meetings.entry(first).or_insert_with(|| {
                    let parts = study.calls.collectives[first as usize..]
                        .chunk_by(|a, b| a.instance == b.instance)
                        .next()
                        .unwrap_or_default();
                    parts
                        .iter()
                        .filter_map(|part| entry_of(&study.calls, part))
                        .map(entry)
                        .fold(f64::NEG_INFINITY, f64::max)
                }),
            });
        }
        savings[thread].push((threads[thread].leave(call) - leave).max(0.0));
        queue.extend(next(thread, call + 1));
    }
    let active = parts.iter().zip(&savings).zip(threads).filter(|(_, thread)| !thread.rows.is_empty());
    active.map(|((part, savings), _)| part.end - savings[savings.len() - 1]).fold(f64::NEG_INFINITY, f64::max)
}
