//! Pairs the events that belong together although they lie in different threads or processes.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::events::{CONSUMER, PRODUCER, Row, Threads};
use crate::model::{ContainerId, Place, ProblemKind, Problems};

const LOOSE_FLOW: &ProblemKind = &ProblemKind { name: "unmatched-flow", action: "left it out" };
/// How many waiting starts of one id are searched for a step's own name.
const REACH: usize = 64;

pub(super) type End = (Row, ContainerId);

/// The arrows among one file's flow events.
pub(super) fn arrows(mut ends: Vec<End>, problems: &mut Problems) -> Vec<[End; 2]> {
    // Starts come first, since the clocks of a host and its device may disagree.
    ends.sort_by_key(|(row, _)| (row.detail, row.phase != b's', row.time));
    let mut arrows = Vec::new();
    for flow in ends.chunk_by(|a, b| a.0.detail == b.0.detail) {
        let (mut waiting, mut producer) = (VecDeque::<End>::new(), None);
        let count = |phase| flow.iter().filter(|(row, _)| row.phase == phase).count();
        let starts = count(b's');
        // One launch of a graph starts many kernels, each with an end of the same flow.
        let fans_out = count(b'f') > starts;
        let mut latest_source = None;
        for &end @ (row, _) in flow {
            let start = match row.phase {
                b's' | PRODUCER => {
                    producer = Some(end);
                    waiting.push_back(end);
                    continue;
                }
                // A producer may have many consumers.
                CONSUMER => waiting.pop_back().or(producer),
                _ => {
                    let namesake = waiting.iter().take(REACH).position(|(start, _)| start.name == row.name);
                    let next = namesake.unwrap_or(0);
                    // Where an id is used again, a start is kept for the ends that come after it.
                    let is_too_late = |(start, _): &End| starts > 1 && start.time > row.time;
                    if !fans_out {
                        waiting.remove(next)
                    } else {
                        if waiting.get(next).is_some_and(|start| !is_too_late(start)) {
                            latest_source = waiting.remove(next);
                        }
                        latest_source
                    }
                }
            };
            match start {
                Some(start) => arrows.push([start, end]),
                None => problems.note(LOOSE_FLOW, Place::End, || "a flow has no start".into()),
            }
            if row.phase == b't' {
                waiting.push_front(end);
            }
        }
        for _ in waiting.iter().filter(|(row, _)| row.phase != b't') {
            problems.note(LOOSE_FLOW, Place::End, || "a flow has no end".into());
        }
    }
    arrows
}

/// An asynchronous slice may end in another process. Moves such ends to their beginnings.
pub(super) fn reunite(threads: &mut Threads) {
    let (mut unended, mut strays) = (HashMap::<u64, Vec<usize>>::default(), Vec::new());
    for (process, (_, rows)) in threads.iter_mut().enumerate().filter(|(_, (key, _))| key.1.is_none()) {
        let mut open = HashMap::<u64, usize>::default();
        // The rows keep the file's order, which tells how those of one instant pair.
        let mut by_time = Vec::from_iter(0..rows.len());
        by_time.sort_by_key(|&index| (rows[index].time, rows[index].is_end()));
        let mut is_stray = vec![false; rows.len()];
        for index in by_time {
            let row = rows[index];
            match (row.phase, open.get_mut(&row.detail)) {
                (b'b', _) => *open.entry(row.detail).or_default() += 1,
                (b'e', Some(count @ 1..)) => *count -= 1,
                (phase, _) => is_stray[index] = phase == b'e',
            }
        }
        let mut is_stray = is_stray.into_iter();
        strays.extend(rows.extract_if(.., |_| is_stray.next() == Some(true)).map(|row| (process, row)));
        for (id, count) in open.into_iter().filter(|&(_, count)| count > 0) {
            unended.entry(id).or_default().extend(std::iter::repeat_n(process, count));
        }
    }
    strays.sort_by_key(|(process, row)| (*process, row.time));
    for (process, row) in strays {
        threads[unended.get_mut(&row.detail).and_then(Vec::pop).unwrap_or(process)].push(row);
    }
    threads.retain(|_, rows| !rows.is_empty());
}
