//! Plays the events of one location.

use std::collections::BTreeMap;

use super::codes::event::*;
use super::deeds::{Call, Decoder, Fact, Moment};
use super::definitions::{CONTEXTS, Local, METRICS, REGIONS, Series};
use super::records::Fields;
use super::samples::Sampler;
use super::{Archive, Thread};
use crate::model::{Events, NameId, Place, Poll, ProblemKind, Problems, Sample, States, Variables};
use crate::read::limits::{DEEPEST_CALL, MOST_LANES};
use crate::read::open_calls::{OpenCall, OpenCalls};

const UNKNOWN_RECORD: &ProblemKind = &ProblemKind { name: "unknown-record", action: "skipped it" };
const BAD_NESTING: &ProblemKind = &ProblemKind {
    name: "bad-nesting",
    action: "put the region on a further track, or ignored a leave without an enter",
};
const NEVER_LEFT: &ProblemKind = &ProblemKind { name: "never-left", action: "ended it with its location" };
const UNSORTED: &ProblemKind =
    &ProblemKind { name: "unsorted", action: "gave it the time of the event before" };
const FLUSHED: &ProblemKind = &ProblemKind {
    name: "buffer-flush",
    action: "gave that time a state of its own; a larger buffer, as with SCOREP_TOTAL_MEMORY, avoids it",
};
const TOO_DEEP: &ProblemKind = &ProblemKind { name: "too-deep", action: "skipped the region" };

/// The records that become point events, by their codes.
pub(super) const FAMILIES: [(std::ops::RangeInclusive<u8>, &str); 8] = [
    (11..=11, "measurement on or off"),
    (24..=30, "OpenMP"),
    (32..=34, "parameter"),
    (35..=52, "one-sided"),
    (53..=65, "thread"),
    (69..=82, "I/O"),
    (83..=84, "program"),
    (87..=88, "communicator"),
];

#[derive(Default)]
pub(super) struct Played {
    pub states: States,
    /// Tracks for the regions that overlap others.
    pub further: Vec<States>,
    pub events: Events,
    pub variables: BTreeMap<Series, Variables>,
    pub facts: Vec<Fact>,
    pub polls: Vec<Poll>,
    pub samples: Vec<Sample>,
    pub problems: Problems,
    pub span: Option<(f64, f64)>,
}

pub(super) struct Player<'a> {
    archive: &'a Archive,
    local: &'a Local,
    /// The names of the location's first region ids, to spare two lookups per call.
    names: Vec<Option<NameId>>,
    played: Played,
    open: OpenCalls,
    /// How many regions are open beyond the limit of depth.
    skipped: u64,
    /// For each region that was left out of turn: its row, and those entered while it was open.
    overlapping: Vec<std::ops::Range<usize>>,
    /// A flush that has begun at the latest time, which is when it gets its place among the states.
    flush: Option<std::ops::Range<f64>>,
    decoder: Decoder<'a>,
    sampler: Sampler<'a>,
}

impl<'a> Player<'a> {
    pub fn new(archive: &'a Archive, local: &'a Local, thread: &Thread) -> Self {
        /// Later ids are looked up, with the same result.
        const REMEMBERED_REGIONS: usize = 1024;
        let names = (0..archive.regions.len().min(REMEMBERED_REGIONS) as u64)
            .map(|own| archive.regions.get(&local.global(REGIONS, own)).copied())
            .collect();
        Self {
            archive,
            local,
            names,
            played: Played::default(),
            open: OpenCalls::default(),
            skipped: 0,
            overlapping: Vec::new(),
            flush: None,
            decoder: Decoder::new(archive, local, thread),
            sampler: Sampler::new(archive, local, thread.container),
        }
    }

    #[inline]
    fn region(&self, code: u8, own: u64) -> Option<NameId> {
        match self.names.get(own as usize) {
            _ if code >= CONTEXT_ENTER => self
                .archive
                .regions
                .get(&self.archive.definitions.contexts.get(&self.local.global(CONTEXTS, own))?.region)
                .copied(),
            Some(&name) => name,
            None => self.archive.regions.get(&self.local.global(REGIONS, own)).copied(),
        }
    }

    #[inline]
    fn seconds(&self, tick: u64) -> f64 {
        let definitions = &self.archive.definitions;
        self.local.corrected(tick).wrapping_sub(definitions.first_tick) as i64 as f64
            / definitions.ticks_per_second as f64
    }

    #[inline]
    pub fn take(&mut self, code: u8, tick: u64, mut fields: Fields) -> Option<()> {
        let time = self.seconds(tick);
        let span = self.played.span.get_or_insert((time, time));
        if time < span.1 {
            self.played.problems.note(UNSORTED, Place::End, || format!("time goes back to {time}"));
        }
        span.1 = span.1.max(time);
        let time = span.1;
        if let Some(flush) = self.flush.take_if(|flush| flush.start < time) {
            self.add_flush(flush.start, flush.end.min(time));
        }
        match code {
            ENTER | CONTEXT_ENTER if self.open.depth() >= DEEPEST_CALL => {
                self.skipped += 1;
                self.played
                    .problems
                    .note(TOO_DEEP, Place::End, || "calls are nested over 1,000,000 deep".into());
            }
            LEAVE | CONTEXT_LEAVE if self.skipped > 0 => self.skipped -= 1,
            ENTER | CONTEXT_ENTER => {
                let name = self.region(code, fields.number()?)?;
                let row = self.played.states.push(time, time, name, self.open.depth() as u32);
                self.open.enter(OpenCall { row, name });
            }
            LEAVE | CONTEXT_LEAVE => self.leave(self.region(code, fields.number()?)?, time),
            _ => return self.take_other(code, time, fields),
        }
        Some(())
    }

    #[inline]
    fn leave(&mut self, name: NameId, time: f64) {
        let is_in_turn = self.open.is_innermost(name);
        if !is_in_turn {
            self.played.problems.note(BAD_NESTING, Place::End, || {
                format!("at time {time}, a region is left that is not the innermost")
            });
        }
        let Some(row) = self.open.leave(name) else { return };
        self.played.states.end[row] = time;
        if !is_in_turn {
            self.overlapping.push(row..self.played.states.len());
        }
    }

    /// The event that filled the buffer follows the flush's record, and has the time before the flush. So
    /// the flush lies in the region that is open once time has moved on.
    #[cold]
    fn add_flush(&mut self, start: f64, end: f64) {
        self.played.states.push(start, end, self.archive.flush, self.open.depth() as u32);
        self.played.problems.note(FLUSHED, Place::End, || {
            format!(
                "at time {start}, the tracer stopped the program for {:.3} ms to write its buffer",
                (end - start) * 1e3
            )
        });
    }

    fn moment(&self, time: f64) -> Moment {
        let call = self.open.innermost().and_then(|OpenCall { row, name }| {
            let function = self.archive.functions.get(name)?;
            Some(Call { row, function, entered: self.played.states.start[row] })
        });
        Moment { time, call }
    }

    fn take_other(&mut self, code: u8, time: f64, mut fields: Fields) -> Option<()> {
        let (at, fields) = (self.moment(time), &mut fields);
        match code {
            ATTRIBUTES => Some(()),
            SEND..=REQUEST_CANCELLED | PROBE..=IMRECV => self.decoder.take_message(code, at, fields),
            COLLECTIVE_BEGIN | COLLECTIVE_END | COLLECTIVE_REQUEST | COLLECTIVE_COMPLETE => {
                self.decoder.take_collective(code, at, fields)
            }
            METRIC => self.take_metric(time, fields),
            CONTEXT_SAMPLE => self.sampler.take(time, fields, &mut self.played.problems),
            BUFFER_FLUSH => {
                let stop = self.seconds(fields.full()?);
                self.flush = (stop > time).then_some(time..stop);
                Some(())
            }
            _ => {
                self.add_point(code, time);
                match code {
                    RMA_COLLECTIVE_END
                    | RMA_GROUP_SYNC
                    | RMA_REQUEST_LOCK
                    | RMA_ACQUIRE_LOCK
                    | RMA_RELEASE_LOCK
                    | RMA_PUT..=RMA_ATOMIC => self.decoder.take_one_sided(code, at, fields),
                    IO_CREATE_HANDLE | IO_DESTROY_HANDLE | IO_BEGIN..=IO_CANCELLED => {
                        self.decoder.take_io(code, at, fields)
                    }
                    _ => Some(()),
                }
            }
        }
    }

    fn take_metric(&mut self, time: f64, fields: &mut Fields) -> Option<()> {
        // The types of values.
        const INT8: u8 = 5;
        const INT64: u8 = 8;
        const DOUBLE: u8 = 10;
        let members = self.archive.definitions.metrics.get(&self.local.global(METRICS, fields.number()?))?;
        for &member in members.iter().take(fields.byte()?.into()) {
            let value = match (fields.byte()?, fields.number()?) {
                (DOUBLE, bits) => f64::from_bits(bits),
                (INT8..=INT64, signed) => signed as i64 as f64,
                (_, unsigned) => unsigned as f64,
            };
            self.played.variables.entry(member).or_default().set(time, value);
        }
        Some(())
    }

    fn add_point(&mut self, code: u8, time: f64) {
        let Played { events, problems, .. } = &mut self.played;
        match FAMILIES.iter().position(|(codes, _)| codes.contains(&code)) {
            Some(family) => events.push(time, self.archive.families[family]),
            None => problems.note(UNKNOWN_RECORD, Place::End, || format!("an event has the code {code}")),
        }
    }

    fn set_overlaps_apart(&mut self) {
        let Played { states, further, problems, .. } = &mut self.played;
        let mut steps = vec![0_i32; states.len() + 1];
        self.overlapping.sort_by_key(|rows| rows.start);
        for &std::ops::Range { start: row, end } in &self.overlapping {
            (steps[row], steps[end]) = (steps[row] - 1, steps[end] + 1);
            let lane = further
                .iter()
                .position(|lane| lane.end.last() <= states.start.get(row))
                .unwrap_or(further.len());
            if lane >= MOST_LANES {
                problems
                    .note(TOO_DEEP, Place::End, || "more than 1,000 regions of a location overlap".into());
                continue;
            }
            further.resize_with(further.len().max(lane + 1), States::default);
            further[lane].push(states.start[row], states.end[row], states.value[row], 0);
        }
        let mut shift = 0;
        for (depth, step) in states.depth.iter_mut().zip(steps) {
            shift += step;
            *depth = depth.saturating_add_signed(shift);
        }
        states.remove(&Vec::from_iter(self.overlapping.iter().map(|rows| rows.start)));
    }

    pub fn finish(mut self) -> Played {
        let end = self.played.span.unwrap_or_default().1;
        self.open.rows().for_each(|row| self.played.states.end[row] = end);
        if let count @ 1.. = self.open.depth() as u64 {
            self.played
                .problems
                .note_many(NEVER_LEFT, count, Place::End, || "a region is entered and never left".into());
        }
        if !self.overlapping.is_empty() {
            self.set_overlaps_apart();
        }
        self.played.variables.values_mut().for_each(|steps| steps.close(end));
        let samples = self.sampler.finish(&mut self.played.problems);
        Played { facts: self.decoder.facts, polls: self.decoder.polls.finish(), samples, ..self.played }
    }
}
