//! The rows of samples, stretches and counts.

use std::cell::LazyCell;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::builder::{Builder, seconds};
use super::log::Log;
use super::measures::{RawSample, RawStretch};
use super::of_rank;
use super::sample_stacks::{Awaited, Sampled, stacks};
use super::symbols::Symbols;
use crate::model::{
    Catalog, ContainerId, Count, NameId, Owner, Sample, Spans, StackId, Stacks, Stretch, Tables, ThreadState,
};

/// A thread waits for others if they want the processor for this share of its sleep.
const LEAST_BUSY: f64 = 0.5;

/// A rank's file of samples.
pub(super) struct SampledRank {
    pub log: Log,
    /// For each of its threads. None for one that is left out.
    pub containers: Vec<Option<ContainerId>>,
}

impl SampledRank {
    pub fn container_of(&self, sample: &RawSample) -> Option<ContainerId> {
        *self.containers.get(sample.thread as usize)?
    }
}

pub(super) fn add(builder: &mut Builder, sampled: &[SampledRank], symbols: &Symbols, tables: &mut Tables) {
    let Builder { logs, tracks, origin, ref mut catalog, .. } = *builder;
    let clock = |log: &Log| origin.wrapping_sub(log.measures.epoch);
    for (log, track) in logs.iter().zip(tracks) {
        let first = tables.stretches.len();
        tables
            .stretches
            .extend(log.measures.stretches.iter().map(|raw| stretch(raw, track.container, clock(log))));
        let events = events_of(&logs[of_rank(logs, log.header.rank).start], catalog);
        let row = |row: usize| Some((tables.stretches.get(first + row)?.end, track.container, None));
        tables.counts.extend(counts(log, &events, row));
    }
    let callers = HashSet::from_iter(tracks.iter().map(|track| track.container));
    for rank in sampled {
        let first = of_rank(logs, rank.log.header.rank).start;
        let (nodes, origin) = (stacks(&rank.log, symbols, catalog), clock(&logs[first]));
        let sample = |raw: &RawSample| {
            let (container, node) = (rank.container_of(raw)?, nodes[raw.node as usize]);
            let state = state(raw.state, node, callers.contains(&container), &catalog.stacks);
            let (time, weight) = (seconds(raw.time, origin), seconds(raw.weight, 0));
            Some(Sample { time, weight, container, stack: node.stack, state })
        };
        let mut samples = Vec::from_iter(rank.log.measures.samples.iter().map(sample));
        let awaited = rank.log.measures.samples.iter().map(|raw| nodes[raw.node as usize].awaited);
        idle_while_workers_run(&mut samples, awaited, &callers);
        let row = |row: usize| (*samples.get(row)?).map(|own| (own.time, own.container, Some(own.stack)));
        tables.counts.extend(counts(&rank.log, &events_of(&logs[first], catalog), row));
        for sample in samples.into_iter().flatten() {
            // Of a rank that was killed, only the samples tell how long it went on.
            if sample.container == tracks[first].container || !callers.contains(&sample.container) {
                catalog.widen(sample.container, (sample.time, sample.time));
            }
            tables.samples.push(sample);
        }
        add_lifetimes(rank, &callers, origin, catalog);
    }
    tables.samples.par_sort_by(|a, b| a.container.cmp(&b.container).then(a.time.total_cmp(&b.time)));
    tables.counts.par_sort_by(|a, b| a.container.cmp(&b.container).then(a.time.total_cmp(&b.time)));
    tables.stretches.par_sort_by(|a, b| a.container.cmp(&b.container).then(a.start.total_cmp(&b.start)));
}

/// A thread that calls MPI lasts as long as its calls.
fn add_lifetimes(rank: &SampledRank, callers: &HashSet<ContainerId>, origin: i64, catalog: &mut Catalog) {
    for (thread, container) in rank.log.measures.threads.values().zip(&rank.containers) {
        if let Some(container) = container.filter(|container| !callers.contains(container)) {
            let born = seconds(thread.born, origin).max(0.0);
            catalog.widen(container, (born, thread.died.map_or(born, |died| seconds(died, origin))));
        }
    }
}

fn state(recorded: ThreadState, node: Sampled, calls_mpi: bool, stacks: &Stacks) -> ThreadState {
    let is_in_runtime = stacks.frames(node.stack).next().is_some_and(|frame| frame.owner == Owner::OpenMp);
    let waits_for_work = recorded == ThreadState::Blocked && node.awaited.is_some() && !calls_mpi;
    if recorded != ThreadState::Queued && (is_in_runtime || waits_for_work) {
        ThreadState::Idle
    } else {
        recorded
    }
}

/// A thread that calls MPI, and joins its workers or waits for their signal, is as idle as one in the OpenMP runtime.
fn idle_while_workers_run(
    samples: &mut [Option<Sample>],
    awaited: impl Iterator<Item = Option<Awaited>>,
    callers: &HashSet<ContainerId>,
) {
    let span = |sample: &Sample| (sample.time - sample.weight, sample.time);
    let is_busy_worker = |own: &&Sample| {
        !matches!(own.state, ThreadState::Blocked | ThreadState::Idle) && !callers.contains(&own.container)
    };
    let busy = LazyCell::new(|| Spans::from_iter(samples.iter().flatten().filter(is_busy_worker).map(span)));
    let waits_for_workers = |(sample, awaited): (&Option<Sample>, Option<Awaited>)| {
        let may_wait = awaited.is_some_and(|awaited| awaited != Awaited::Event);
        let sleep = sample.filter(|sample| may_wait && sample.state == ThreadState::Blocked);
        sleep
            .as_ref()
            .map(span)
            .is_some_and(|(from, to)| busy.time_within(from, to) >= LEAST_BUSY * (to - from))
    };
    let waiting = Vec::from_iter(samples.iter().zip(awaited).positions(waits_for_workers));
    for row in waiting {
        samples[row].iter_mut().for_each(|sample| sample.state = ThreadState::Idle);
    }
}

fn stretch(raw: &RawStretch, container: ContainerId, origin: i64) -> Stretch {
    let off_cpu = raw.off_cpu.clamp(0, raw.length);
    let [sleeps, preemptions, minor_faults, major_faults] = raw.occurrences;
    Stretch {
        start: seconds(raw.start, origin),
        end: seconds(raw.start + raw.length, origin),
        container,
        cpu: seconds(raw.length - off_cpu, 0),
        queued: if raw.queued < 0 { f64::NAN } else { seconds(raw.queued.min(off_cpu), 0) },
        sleeps,
        preemptions,
        minor_faults,
        major_faults,
        bytes_read: raw.bytes[0],
        bytes_written: raw.bytes[1],
    }
}

fn events_of(first_thread: &Log, catalog: &mut Catalog) -> Vec<NameId> {
    first_thread.measures.setup.events.iter().map(|name| catalog.names.intern(name.as_bytes())).collect()
}

fn counts(
    log: &Log,
    events: &[NameId],
    row: impl Fn(usize) -> Option<(f64, ContainerId, Option<StackId>)>,
) -> Vec<Count> {
    let counts = log.measures.counts.iter().filter_map(|raw| {
        let (time, container, stack) = row(raw.row as usize)?;
        Some(Count { time, container, event: *events.get(raw.event as usize)?, value: raw.value, stack })
    });
    counts.collect()
}
