//! Plays the events of one location.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Archive;
use super::codes::event::*;
use super::definitions::{COMMUNICATORS, CONTEXTS, Local, METRICS, REGIONS, Series};
use super::records::Fields;
use crate::model::{Events, NameId, Pattern, Place, ProblemKind, Problems, States, Variables};
use crate::read::limits::{DEEPEST_CALL, MOST_LANES};

const UNKNOWN_RECORD: &ProblemKind = &ProblemKind { name: "unknown-record", action: "skipped it" };
const BAD_NESTING: &ProblemKind = &ProblemKind {
    name: "bad-nesting",
    action: "put the region on a further track, or ignored a leave without an enter",
};
const NEVER_LEFT: &ProblemKind = &ProblemKind { name: "never-left", action: "ended it with its location" };
const UNSORTED: &ProblemKind =
    &ProblemKind { name: "unsorted", action: "gave it the time of the event before" };

const UNPROBED: &ProblemKind =
    &ProblemKind { name: "unprobed-message", action: "kept the call, and no message" };
const TOO_DEEP: &ProblemKind = &ProblemKind { name: "too-deep", action: "skipped the region" };

/// The records that become point events, by their codes.
pub(super) const FAMILIES: [(std::ops::RangeInclusive<u8>, &str); 10] = [
    (10..=10, "buffer flush"),
    (11..=11, "measurement on or off"),
    (24..=30, "OpenMP"),
    (32..=34, "parameter"),
    (35..=52, "one-sided"),
    (53..=65, "thread"),
    (68..=68, "sample"),
    (69..=82, "I/O"),
    (83..=84, "program"),
    (87..=88, "communicator"),
];

/// One end of a message. `peer` is a rank of the communicator.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub posted: f64,
    /// NaN until it is complete.
    pub done: f64,
    pub bytes: u64,
    pub peer: u32,
    pub communicator: u32,
    pub tag: i32,
    pub is_cancelled: bool,
}

pub(super) struct Part {
    pub start: f64,
    pub end: f64,
    pub pattern: Pattern,
    pub communicator: u64,
    pub root: u64,
}

#[derive(Default)]
pub(super) struct Played {
    pub states: States,
    /// Tracks for the regions that overlap others.
    pub further: Vec<States>,
    pub events: Events,
    pub variables: BTreeMap<Series, Variables>,
    pub sends: Vec<End>,
    pub receives: Vec<End>,
    pub parts: Vec<Part>,
    pub problems: Problems,
    pub span: Option<(f64, f64)>,
}

pub(super) struct Player<'a> {
    archive: &'a Archive,
    local: Local,
    /// The names of the location's first region ids, to spare two lookups per call.
    names: Vec<Option<NameId>>,
    played: Played,
    open: Vec<usize>,
    /// How many regions are open beyond the limit of depth.
    skipped: u64,
    /// For each region that was left out of turn: its row, and those entered while it was open.
    overlapping: Vec<std::ops::Range<usize>>,
    pending_sends: HashMap<u64, usize>,
    /// When each request was made.
    requested: HashMap<u64, f64>,
    /// What matched probes have found, by message, and by the request that is to receive it.
    probed: HashMap<u64, End>,
    receiving: HashMap<u64, End>,
    collective_start: f64,
}

fn pattern_of(operation: u8) -> Pattern {
    match operation {
        0 => Pattern::Barrier,
        1 | 4 | 5 => Pattern::OneToAll,
        2 | 3 | 12 => Pattern::AllToOne,
        6..=11 | 13 | 16 => Pattern::AllToAll,
        14 | 15 => Pattern::Scan,
        _ => Pattern::Loose,
    }
}

impl<'a> Player<'a> {
    pub fn new(archive: &'a Archive, local: Local) -> Self {
        let names = (0..archive.regions.len().min(1024) as u64)
            .map(|own| archive.regions.get(&local.global(REGIONS, own)).copied())
            .collect();
        let (played, open, pending_sends, requested) = Default::default();
        Self {
            archive,
            local,
            names,
            played,
            open,
            skipped: 0,
            overlapping: Vec::new(),
            pending_sends,
            requested,
            probed: HashMap::default(),
            receiving: HashMap::default(),
            collective_start: 0.0,
        }
    }

    #[inline]
    fn region(&self, code: u8, own: u64) -> Option<NameId> {
        match self.names.get(own as usize) {
            _ if code >= CONTEXT_ENTER => self
                .archive
                .regions
                .get(self.archive.definitions.regions_of_contexts.get(&self.local.global(CONTEXTS, own))?)
                .copied(),
            Some(&name) => name,
            None => self.archive.regions.get(&self.local.global(REGIONS, own)).copied(),
        }
    }

    fn end(&self, fields: &mut Fields, time: f64) -> Option<End> {
        let (peer, communicator) =
            (fields.number()? as u32, self.local.global(COMMUNICATORS, fields.number()?) as u32);
        Some(End {
            posted: time,
            done: time,
            peer,
            communicator,
            tag: fields.number()? as i32,
            bytes: fields.number()?,
            is_cancelled: false,
        })
    }

    #[inline]
    pub fn take(&mut self, code: u8, tick: u64, mut fields: Fields) -> Option<()> {
        let definitions = &self.archive.definitions;
        let time = self.local.corrected(tick).wrapping_sub(definitions.first_tick) as i64 as f64
            / definitions.ticks_per_second as f64;
        let span = self.played.span.get_or_insert((time, time));
        if time < span.1 {
            self.played.problems.note(UNSORTED, Place::End, || format!("time goes back to {time}"));
        }
        span.1 = span.1.max(time);
        let time = span.1;
        match code {
            ENTER | CONTEXT_ENTER if self.open.len() >= DEEPEST_CALL => {
                self.skipped += 1;
                self.played
                    .problems
                    .note(TOO_DEEP, Place::End, || "calls are nested over 1,000,000 deep".into());
            }
            LEAVE | CONTEXT_LEAVE if self.skipped > 0 => self.skipped -= 1,
            ENTER | CONTEXT_ENTER => {
                let name = self.region(code, fields.number()?)?;
                self.open.push(self.played.states.push(time, time, name, self.open.len() as u32));
            }
            LEAVE | CONTEXT_LEAVE => {
                let (name, states) = (self.region(code, fields.number()?)?, &mut self.played.states);
                let within = self.open.iter().rev().take(64).position(|&row| states.value[row] == name);
                if within != Some(0) {
                    self.played.problems.note(BAD_NESTING, Place::End, || {
                        format!("at time {time}, a region is left that is not the innermost")
                    });
                }
                if let Some(within) = within {
                    let row = self.open.remove(self.open.len() - 1 - within);
                    states.end[row] = time;
                    self.overlapping.extend((within > 0).then_some(row..states.len()));
                }
            }
            _ => return self.take_other(code, time, fields),
        }
        Some(())
    }

    fn take_other(&mut self, code: u8, time: f64, mut fields: Fields) -> Option<()> {
        match code {
            ATTRIBUTES | REQUEST_TEST => {}
            SEND | ISEND => {
                let send = self.end(&mut fields, time)?;
                if code == ISEND {
                    self.pending_sends.insert(fields.number()?, self.played.sends.len());
                }
                self.played.sends.push(End { done: if code == SEND { time } else { f64::NAN }, ..send });
            }
            ISEND_COMPLETE | REQUEST_CANCELLED => {
                if let Some(send) = self.pending_sends.remove(&fields.number()?) {
                    (self.played.sends[send].done, self.played.sends[send].is_cancelled) =
                        (time, code == REQUEST_CANCELLED);
                }
            }
            IRECV_REQUEST | COLLECTIVE_REQUEST => _ = self.requested.insert(fields.number()?, time),
            RECV | IRECV => {
                let receive = self.end(&mut fields, time)?;
                let posted = if code == IRECV { self.requested.remove(&fields.number()?) } else { None };
                self.played.receives.push(End { posted: posted.unwrap_or(time), ..receive });
            }
            PROBE => {
                // The message's id stands where other records have its size.
                let found = self.end(&mut fields, time)?;
                self.probed.insert(found.bytes, found);
            }
            IMRECV_REQUEST => {
                let [message, request] = fields.array()?;
                self.receiving.extend(self.probed.remove(&message).map(|found| (request, found)));
            }
            MRECV | IMRECV => {
                let [id, bytes] = fields.array()?;
                match if code == MRECV { self.probed.remove(&id) } else { self.receiving.remove(&id) } {
                    Some(found) => self.played.receives.push(End { done: time, bytes, ..found }),
                    None => self.played.problems.note(UNPROBED, Place::End, || {
                        format!("at time {time}, a message is received that this location has not probed")
                    }),
                }
            }
            COLLECTIVE_BEGIN => self.collective_start = time,
            COLLECTIVE_END | COLLECTIVE_COMPLETE => {
                let (pattern, communicator, root) = (
                    pattern_of(fields.byte()?),
                    self.local.global(COMMUNICATORS, fields.number()?),
                    fields.number()?,
                );
                // There a member needs only the other group, which no pattern says.
                let is_between = self.archive.definitions.is_inter_communicator(communicator);
                let pattern = if is_between { Pattern::Loose } else { pattern };
                let request = (code == COLLECTIVE_COMPLETE)
                    .then(|| fields.number().and(fields.number()).and(fields.number()))
                    .flatten();
                let start = request
                    .map_or(self.collective_start, |request| self.requested.remove(&request).unwrap_or(time));
                self.played.parts.push(Part { start, end: time, pattern, communicator, root });
            }
            METRIC => {
                let members =
                    self.archive.definitions.metrics.get(&self.local.global(METRICS, fields.number()?))?;
                for &member in members.iter().take(fields.byte()?.into()) {
                    let value = match (fields.byte()?, fields.number()?) {
                        (10, bits) => f64::from_bits(bits),
                        (5..=8, signed) => signed as i64 as f64,
                        (_, unsigned) => unsigned as f64,
                    };
                    self.played.variables.entry(member).or_default().set(time, value);
                }
            }
            _ => match FAMILIES.iter().position(|(codes, _)| codes.contains(&code)) {
                Some(family) => self.played.events.push(time, self.archive.families[family]),
                None => self
                    .played
                    .problems
                    .note(UNKNOWN_RECORD, Place::End, || format!("an event has the code {code}")),
            },
        }
        Some(())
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
        self.open.iter().for_each(|&row| self.played.states.end[row] = end);
        if let count @ 1.. = self.open.len() as u64 {
            self.played
                .problems
                .note_many(NEVER_LEFT, count, Place::End, || "a region is entered and never left".into());
        }
        if !self.overlapping.is_empty() {
            self.set_overlaps_apart();
        }
        self.played.variables.values_mut().for_each(|steps| steps.close(end));
        self.played
    }
}
