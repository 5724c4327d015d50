//! Deals the rows of a run, or of some of its ranks, out to the slices.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::Rows;
use super::edges::{Edges, Finder};
use super::junctions::{Cuts, Meetings};
use crate::analysis::sampled::LAG;
use crate::model::{Act, Collective, ContainerId, Links, Operation, Poll, Sample, States, Stretch};
use crate::settle::Thread;

/// A thread's call in a junction.
struct Mark {
    call: usize,
    /// The rows of the states that are open around it.
    around: Vec<usize>,
}

/// The rows of one slice that must be picked one by one.
#[derive(Clone, Default)]
struct Share<'a> {
    /// Each with its block.
    links: Vec<(usize, Range<usize>)>,
    raw_operations: Vec<&'a Operation>,
    operations: Vec<&'a Operation>,
    collectives: Vec<&'a Collective>,
    polls: Vec<&'a Poll>,
}

pub(crate) struct Cutter<'a> {
    meetings: Meetings<'a>,
    /// For each thread and each cut.
    marks: Vec<Vec<Mark>>,
    shares: Vec<Share<'a>>,
    /// Those of each container that has any, with the thread that makes the calls of its rank.
    samples: Vec<(usize, &'a [Sample])>,
    stretches: Vec<(usize, &'a [Stretch])>,
    /// How long after a time samples may still tell of it.
    lag: f64,
}

impl<'a> Cutter<'a> {
    pub fn new(meetings: Meetings<'a>, cuts: &Cuts) -> Self {
        let (run, threads) = (meetings.run, &meetings.calls.threads);
        let marks: Vec<_> = (threads.par_iter().zip(&meetings.stops))
            .map(|(thread, stops)| marks(thread, cuts.stops.iter().map(|&stop| stops[stop].call as usize)))
            .collect();
        let shares = shares(&meetings, &marks, &meetings.edges(cuts.stops.iter().copied()), cuts.slices());
        let owners = run.catalog.owners();
        let callers =
            HashMap::from_iter((0..).zip(threads).map(|(index, own)| (owners[own.container.index()], index)));
        let caller = |container: ContainerId| callers.get(&owners[container.index()]).copied();
        let samples = run.tables.samples.chunk_by(|a, b| a.container == b.container);
        let stretches = run.tables.stretches.chunk_by(|a, b| a.container == b.container);
        Self {
            samples: samples.filter_map(|own| Some((caller(own[0].container)?, own))).collect(),
            stretches: stretches.filter_map(|own| Some((caller(own[0].container)?, own))).collect(),
            lag: LAG * run.sample_traits().weights.period(),
            meetings,
            marks,
            shares,
        }
    }

    pub fn rows(&self, slice: usize) -> Rows {
        let (share, threads) = (&self.shares[slice], &self.meetings.calls.threads);
        let of_block = |ranges: &[(usize, Range<usize>)]| {
            let links = &self.meetings.run.tables.links[ranges[0].0];
            links.excerpt(&Vec::from_iter(ranges.iter().map(|(_, rows)| rows.clone())))
        };
        let earlier_calls = |thread: usize| {
            (threads[thread].container, self.ends(thread, slice)[0].map_or(0, |mark| mark.call))
        };
        Rows {
            states: (0..threads.len()).map(|thread| self.states(thread, slice)).collect(),
            links: share.links.chunk_by(|a, b| a.0 == b.0).map(of_block).collect(),
            raw_operations: copies(&share.raw_operations),
            operations: copies(&share.operations),
            collectives: copies(&share.collectives),
            polls: copies(&share.polls),
            samples: self.samples(slice),
            stretches: self.stretches(slice),
            earlier_calls: (0..threads.len()).map(earlier_calls).collect(),
        }
    }

    /// Its opening and its closing.
    fn ends(&self, thread: usize, slice: usize) -> [Option<&Mark>; 2] {
        [slice.checked_sub(1).map(|before| &self.marks[thread][before]), self.marks[thread].get(slice)]
    }

    fn states(&self, thread: usize, slice: usize) -> States {
        let (Thread { states, rows, .. }, [opening, closing]) =
            (&self.meetings.calls.threads[thread], self.ends(thread, slice));
        let after =
            |row: usize| (row + 1..states.len()).find(|&next| states.depth[next] <= states.depth[row]);
        let end = closing.and_then(|mark| after(rows[mark.call] as usize)).unwrap_or(states.len());
        match opening {
            Some(mark) => states.excerpt(&mark.around, rows[mark.call] as usize..end),
            None => states.excerpt(&[], 0..end),
        }
    }

    fn time(&self, thread: usize, slice: usize) -> Range<f64> {
        let (own, [opening, closing]) = (&self.meetings.calls.threads[thread], self.ends(thread, slice));
        opening.map_or(f64::NEG_INFINITY, |mark| own.enter(mark.call))
            ..closing.map_or(f64::INFINITY, |mark| own.leave(mark.call))
    }

    /// With all of a time in which the calling thread idles, since the other threads' samples then count for it.
    fn samples(&self, slice: usize) -> Vec<Sample> {
        let (threads, stacks) = (&self.meetings.calls.threads, &self.meetings.run.catalog.stacks);
        let mut times = Vec::from_iter((0..threads.len()).map(|thread| self.time(thread, slice)));
        times.iter_mut().for_each(|time| time.end += self.lag);
        for &(thread, all) in
            self.samples.iter().filter(|(thread, all)| all[0].container == threads[*thread].container)
        {
            let (inner, is_busy) = (within(all, &times[thread]), |sample: &&Sample| !sample.is_idle(stacks));
            let (before, after) =
                (all[..inner.start].iter().rfind(is_busy), all[inner.end..].iter().find(is_busy));
            times[thread] =
                before.map_or(f64::NEG_INFINITY, |own| own.time)..after.map_or(f64::INFINITY, |own| own.time);
        }
        self.samples.iter().flat_map(|&(thread, all)| &all[within(all, &times[thread])]).copied().collect()
    }

    fn stretches(&self, slice: usize) -> Vec<Stretch> {
        let of_container = |&(thread, all): &(usize, &'a [Stretch])| {
            let time = self.time(thread, slice);
            all[all.partition_point(|own| own.end < time.start)..]
                .iter()
                .take_while(move |own| own.start <= time.end)
        };
        self.stretches.iter().flat_map(of_container).copied().collect()
    }
}

fn within(samples: &[Sample], time: &Range<f64>) -> Range<usize> {
    let first = samples.partition_point(|own| own.time < time.start);
    first..samples.partition_point(|own| own.time <= time.end).max(first)
}

fn copies<T: Copy>(rows: &[&T]) -> Vec<T> {
    rows.iter().map(|&&row| row).collect()
}

fn marks(thread: &Thread, calls: impl Iterator<Item = usize>) -> Vec<Mark> {
    let (depths, mut open, mut seen) = (&thread.states.depth, Vec::new(), 0);
    let mark = |call: usize| {
        let row = thread.rows[call] as usize;
        // Backwards, the first row of each lesser depth is open. The outer ones may be those of the mark before.
        let (mut depth, mut fresh) = (depths[row], Vec::new());
        for earlier in (seen..row).rev() {
            if depth == 0 {
                break;
            } else if depths[earlier] < depth {
                depth = depths[earlier];
                fresh.push(earlier);
            }
        }
        open.truncate(depth as usize);
        open.extend(fresh.into_iter().rev());
        seen = row;
        Mark { call, around: open.clone() }
    };
    calls.map(mark).collect()
}

fn shares<'a>(meetings: &Meetings<'a>, marks: &[Vec<Mark>], edges: &Edges, slices: usize) -> Vec<Share<'a>> {
    let (tables, mut shares, mut finder) =
        (&meetings.run.tables, vec![Share::default(); slices], edges.finder());
    let of_blocks: Vec<_> = tables.links.par_iter().map_init(|| edges.finder(), ranges_of_links).collect();
    for (block, ranges) in of_blocks.into_iter().enumerate() {
        ranges.into_iter().for_each(|(slice, rows)| shares[slice].links.push((block, rows)));
    }
    let mut home = |own: &Operation| match own.act {
        Act::Receive => finder.passed(own.finisher, own.end),
        _ => finder.passed(own.container, own.start),
    };
    tables.raw_operations.iter().flatten().for_each(|own| shares[home(own)].raw_operations.push(own));
    tables.operations.iter().for_each(|own| shares[home(own)].operations.push(own));
    tables.polls.iter().for_each(|own| shares[finder.passed(own.container, own.time)].polls.push(own));
    for (part, call) in meetings.parts.iter().zip(&meetings.blocking_calls) {
        let slice = finder.passed(part.container, call.map_or(part.start, |call| meetings.calls.enter(call)));
        let closing = call.and_then(|call| marks[call.thread as usize].get(slice));
        let is_junction = closing.zip(*call).is_some_and(|(mark, call)| mark.call == call.number as usize);
        shares[slice..=slice + usize::from(is_junction)]
            .iter_mut()
            .for_each(|share| share.collectives.push(part));
    }
    shares
}

/// Each run of rows that belong to one slice, after that slice.
fn ranges_of_links(finder: &mut Finder, links: &Links) -> Vec<(usize, Range<usize>)> {
    let home = |row: usize| match links.envelopes.get(row).filter(|own| own.is_one_sided) {
        Some(access) => finder.passed(access.poster, links.start[row]),
        None => finder.passed(links.to[row], links.end[row]),
    };
    let place = |end: &mut usize, (count, slice)| {
        *end += count;
        Some((slice, *end - count..*end))
    };
    (0..links.len()).map(home).dedup_with_count().scan(0, place).collect()
}
