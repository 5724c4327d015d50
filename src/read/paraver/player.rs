//! Turns records into rows. The numbers of the types of events are Extrae's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::alignment::align_cut_start;
use super::header::{Header, Thread};
use super::labels::{Labels, file_and_line, unshortened};
use super::records::{Communicators, Event, Message, State, Track};
use crate::model::{
    COMPUTATION, Catalog, Collective, Communicator, ContainerId, Count, Envelope, Events, Kind, Link, Links,
    Location, MpiFunction, NameId, Pattern, Place, ProblemKind, Problems, States, Tables, Variables, Volume,
};
use crate::read::limits::DEEPEST_CALL;
use crate::read::problems::UNMATCHED;
use crate::read::recording::readable_name;

const RUNNING: u64 = 1;
/// A value names the function that begins, and 0 ends it.
const MPI_CALLS: RangeInclusive<u64> = 50_000_001..=50_000_005;
const USER_FUNCTION: u64 = 60_000_019;
const USER_FUNCTION_LINE: u64 = 60_000_119;
const SENT: u64 = 50_100_001;
const RECEIVED: u64 = 50_100_002;
const IS_ROOT: u64 = 50_100_003;
const COMMUNICATOR: u64 = 50_100_004;
/// From the innermost on.
const CALLERS: RangeInclusive<u64> = 70_000_001..=70_000_100;
const CALLER_LINES: RangeInclusive<u64> = 80_000_001..=80_000_100;
/// Those that count from the reading before. The odd millions between them hold totals.
const COUNTERS: [RangeInclusive<u64>; 4] =
    [42_000_000..=42_999_999, 44_000_000..=44_999_999, 46_000_000..=46_999_999, 48_000_000..=48_999_999];
/// No trace names this communicator, which `MPI_Init` and `MPI_Finalize` get.
const WHOLE_JOB: u64 = 0;

const NEGATIVE: &ProblemKind = &ProblemKind { name: "negative-count", action: "skipped the reading" };
const UNBALANCED: &ProblemKind =
    &ProblemKind { name: "unbalanced-call", action: "ended it where the next began, or skipped its end" };

pub(super) struct Player<'a> {
    catalog: &'a mut Catalog,
    header: &'a Header,
    labels: &'a Labels,
    problems: &'a mut Problems,
    tables: Tables,
    names: HashMap<(u64, u64), NameId>,
    /// By application and communicator: its id, and the member that each task is.
    groups: HashMap<(u64, u64), (u32, HashMap<u64, u32>)>,
    /// How many collectives each task has joined in each.
    turns: HashMap<(u32, u64), u32>,
}

/// The calls of one thread so far.
#[derive(Default)]
struct Stack<'a> {
    states: States,
    /// The rows of the open functions of the program, and then those of the open MPI call and its callers.
    functions: Vec<usize>,
    call: Vec<usize>,
    /// The index of the open call's part in a collective.
    part: Option<usize>,
    /// The states of the trace that are yet to be added.
    recorded: &'a [State],
    filled_until: f64,
}

impl Stack<'_> {
    fn push(&mut self, start: f64, end: f64, name: NameId, location: Location) -> usize {
        self.states.location.push(location);
        self.states.push(start, end, name, (self.functions.len() + self.call.len()) as u32)
    }
}

fn value_of(record: &[Event], kind: u64) -> Option<u64> {
    record.iter().find(|event| event.kind == kind).map(|event| event.value)
}

impl<'a> Player<'a> {
    pub fn new(
        catalog: &'a mut Catalog,
        header: &'a Header,
        labels: &'a Labels,
        problems: &'a mut Problems,
    ) -> Self {
        let (tables, names, groups, turns) = Default::default();
        Self { catalog, header, labels, problems, tables, names, groups, turns }
    }

    pub fn play(mut self, tracks: Vec<Track>, messages: &[Message], communicators: Communicators) -> Tables {
        let header = self.header;
        let applications = header.threads.last().map_or(0, |thread| thread.application);
        let whole_jobs =
            (1..=applications).map(|own| ((own, WHOLE_JOB), Vec::from_iter(1..=header.ranks(own) as u64)));
        for (id, (key, tasks)) in (0..).zip(communicators.into_iter().chain(whole_jobs)) {
            self.catalog
                .communicators
                .insert(id, Communicator { size: tasks.len() as u32, ..Communicator::default() });
            self.groups.insert(key, (id, tasks.into_iter().zip(0..).collect()));
        }
        for (&thread, mut track) in header.threads.iter().zip(tracks) {
            track.states.sort_by_key(|state| state.start);
            track.events.sort_by_key(|event| event.time);
            self.add_calls(thread, &track);
            self.add_others(thread.container, &track);
        }
        self.add_messages(messages);
        align_cut_start(&mut self.tables.collectives, self.problems);
        self.tables
    }

    fn name(&mut self, kind: u64, value: u64) -> NameId {
        let Self { catalog, labels, .. } = self;
        let is_function = CALLERS.contains(&kind) || kind == USER_FUNCTION;
        let text = || match labels.value(kind, value) {
            Some(label) if is_function => readable_name(unshortened(label)),
            Some(label) => label.into(),
            None => value.to_string(),
        };
        *self.names.entry((kind, value)).or_insert_with(|| catalog.names.intern(text().as_bytes()))
    }

    fn location(&mut self, record: &[Event], kind: u64) -> Location {
        let place = value_of(record, kind).and_then(|value| file_and_line(self.labels.value(kind, value)?));
        place
            .map(|(file, line)| Location { file: self.catalog.names.intern(file.as_bytes()), line })
            .unwrap_or_default()
    }

    fn add_calls(&mut self, thread: Thread, Track { states, events }: &Track) {
        let (mut stack, header) = (Stack { recorded: states, ..Stack::default() }, self.header);
        for record in events.chunk_by(|_, next| !next.opens_record) {
            let time = header.seconds(record[0].time);
            for &Event { kind, value, .. } in record {
                match (MPI_CALLS.contains(&kind), value) {
                    (true, 0) => self.leave_call(&mut stack, time),
                    (true, _) => self.enter_call(&mut stack, thread, record, (kind, value), time),
                    _ if kind == USER_FUNCTION && stack.call.is_empty() => {
                        self.enter_or_leave(&mut stack, record, value, time)
                    }
                    _ => {}
                }
            }
        }
        if stack.call.is_empty() {
            self.add_states(&mut stack, header.seconds(header.end), Location::default());
        }
        for &row in stack.functions.iter().chain(&stack.call) {
            stack.states.end[row] = header.seconds(header.end);
        }
        let key = self.catalog.track(thread.container, "Call", Kind::State);
        self.tables.states.extend((stack.states.len() > 0).then_some(States { key, ..stack.states }));
    }

    fn unbalanced(&mut self, time: f64) {
        self.problems
            .note(UNBALANCED, Place::End, || format!("a call lacks its start or its end at {time} s"));
    }

    /// Those since the last call or function. Within an MPI call, the state only repeats what the call says.
    fn add_states(&mut self, stack: &mut Stack, until: f64, before: Location) {
        while let [state, later @ ..] = stack.recorded {
            let (start, end) =
                (self.header.seconds(state.start).max(stack.filled_until), self.header.seconds(state.end));
            if start < end.min(until) && (state.value != RUNNING || stack.functions.is_empty()) {
                let (name, location) = match (state.value, self.labels.states.get(&state.value)) {
                    (RUNNING, _) => (COMPUTATION.into(), before),
                    (value, label) => {
                        (label.cloned().unwrap_or_else(|| format!("state {value}")), Location::default())
                    }
                };
                stack.push(start, end.min(until), self.catalog.names.intern(name.as_bytes()), location);
                stack.filled_until = end.min(until);
            }
            if end > until {
                break;
            }
            stack.recorded = later;
        }
        stack.filled_until = until;
    }

    fn enter_or_leave(&mut self, stack: &mut Stack, record: &[Event], function: u64, time: f64) {
        if function == 0 {
            self.add_states(stack, time, Location::default());
            match stack.functions.pop() {
                Some(row) => stack.states.end[row] = time,
                None => self.unbalanced(time),
            }
        } else if stack.functions.len() < DEEPEST_CALL {
            let location = self.location(record, USER_FUNCTION_LINE);
            self.add_states(stack, time, location);
            let row = stack.push(time, time, self.name(USER_FUNCTION, function), location);
            stack.functions.push(row);
        }
    }

    fn enter_call(
        &mut self,
        stack: &mut Stack,
        thread: Thread,
        record: &[Event],
        (kind, value): (u64, u64),
        time: f64,
    ) {
        /// Extrae's values for a caller that it could not name.
        const UNKNOWN: RangeInclusive<u64> = 0..=2;
        if !stack.call.is_empty() {
            self.unbalanced(time);
            self.leave_call(stack, time);
        }
        // Each caller's line is that of the call which it makes. Traced functions say more than callers.
        let callers = CALLERS.zip(CALLER_LINES).map_while(|(name, line)| {
            Some((name, value_of(record, name).filter(|own| !UNKNOWN.contains(own))?, line))
        });
        let (mut levels, mut callee) = (Vec::new(), self.name(kind, value));
        for (name, caller, line) in callers.take(if stack.functions.is_empty() { usize::MAX } else { 0 }) {
            levels.push((callee, self.location(record, line)));
            callee = self.name(name, caller);
        }
        let own_line = if levels.is_empty() {
            self.location(record, *CALLER_LINES.start())
        } else {
            Location::default()
        };
        self.add_states(stack, time, levels.last().map_or(own_line, |level| level.1));
        for (name, location) in levels.into_iter().chain([(callee, own_line)]).rev() {
            let row = stack.push(time, time, name, location);
            stack.call.push(row);
        }
        let function = self.labels.value(kind, value).and_then(|name| MpiFunction::named(name.as_bytes()));
        stack.part = function.and_then(|function| self.join(thread, record, function, time));
    }

    fn leave_call(&mut self, stack: &mut Stack, time: f64) {
        if stack.call.is_empty() {
            return self.unbalanced(time);
        }
        stack.call.drain(..).for_each(|row| stack.states.end[row] = time);
        stack.part.take().into_iter().for_each(|part| self.tables.collectives[part].end = time);
        stack.filled_until = time;
    }

    /// Returns the index of the part, if it ends with its call. No record tells where a non-blocking one ends.
    fn join(&mut self, thread: Thread, record: &[Event], function: MpiFunction, start: f64) -> Option<usize> {
        let pattern = function.pattern?;
        let id = if matches!(pattern, Pattern::Init | Pattern::Finalize) {
            WHOLE_JOB
        } else {
            value_of(record, COMMUNICATOR)?
        };
        let (communicator, members) = self.groups.get(&(thread.application, id))?;
        let (communicator, member) = (*communicator, *members.get(&thread.task)?);
        let bytes = value_of(record, SENT).zip(value_of(record, RECEIVED));
        self.tables.collectives.push(Collective {
            start,
            end: f64::NAN,
            container: thread.container,
            finisher: thread.container,
            instance: *self
                .turns
                .entry((communicator, thread.task))
                .and_modify(|turn| *turn += 1)
                .or_default(),
            communicator,
            member,
            pattern,
            is_root: value_of(record, IS_ROOT) == Some(1),
            root: None,
            volume: bytes.map(|(sent, received)| Volume { sent, received }),
            digests: Default::default(),
            reduces: false,
        });
        (!function.is_immediate).then(|| self.tables.collectives.len() - 1)
    }

    /// Counters become variables, and what they counted while the thread ran becomes counts. The rest are point events.
    fn add_others(&mut self, container: ContainerId, Track { states, events }: &Track) {
        let header = self.header;
        let is_used = |kind: u64| {
            [MPI_CALLS, SENT..=COMMUNICATOR, CALLERS, CALLER_LINES].iter().any(|range| range.contains(&kind))
                || [USER_FUNCTION, USER_FUNCTION_LINE].contains(&kind)
        };
        let ran_until = |time: u64| {
            states[..states.partition_point(|own| own.start < time)]
                .last()
                .is_some_and(|own| own.value == RUNNING && own.end >= time)
        };
        let (mut points, mut counters) =
            (BTreeMap::<u64, Events>::new(), BTreeMap::<u64, (NameId, Variables)>::new());
        for &Event { time: ticks, kind, value, .. } in events.iter().filter(|event| !is_used(event.kind)) {
            let time = header.seconds(ticks);
            if !COUNTERS.iter().any(|range| range.contains(&kind)) {
                points.entry(kind).or_default().push(time, self.name(kind, value));
                continue;
            }
            if value.cast_signed() < 0 {
                self.problems
                    .note(NEGATIVE, Place::End, || format!("a counter reads less than 0 at {time} s"));
                continue;
            }
            let (event, steps) =
                counters.entry(kind).or_insert_with(|| (self.counter(kind), Variables::default()));
            steps.set(steps.end.last().copied().unwrap_or(time), value as f64);
            steps.close(time);
            if ran_until(ticks) {
                self.tables.counts.push(Count { time, container, event: *event, value, stack: None });
            }
        }
        for (kind, events) in points {
            self.tables.events.push(Events {
                key: self.catalog.track(container, &self.type_name(kind), Kind::Event),
                ..events
            });
        }
        for (kind, (_, steps)) in counters {
            self.tables.variables.push(Variables {
                key: self.catalog.track(container, &self.type_name(kind), Kind::Variable),
                ..steps
            });
        }
    }

    fn type_name(&self, kind: u64) -> String {
        self.labels.types.get(&kind).cloned().unwrap_or_else(|| format!("event {kind}"))
    }

    /// Its name among the run's events.
    fn counter(&mut self, kind: u64) -> NameId {
        let label = self.type_name(kind);
        let of_papi = label.split([' ', '(', ')']).find(|word| word.starts_with("PAPI_"));
        let name = match of_papi.or(label.split(' ').next()) {
            Some("PAPI_TOT_INS") => "instructions",
            Some("PAPI_TOT_CYC") => "cycles",
            Some(word) if word != "event" => word,
            _ => &label,
        };
        if !self.catalog.setup.events.iter().any(|known| known == name) {
            self.catalog.setup.events.push(name.into());
        }
        self.catalog.names.intern(name.as_bytes())
    }

    fn add_messages(&mut self, messages: &[Message]) {
        let header = self.header;
        let (track, value) = self.catalog.message_track();
        let mut links = Links::new(track);
        let (mut whole, late): (Vec<_>, Vec<_>) =
            messages.iter().partition(|own| own.receive.physical <= header.end);
        if !late.is_empty() {
            self.problems.note_many(UNMATCHED, late.len() as u64, Place::End, || {
                "a message arrives after the last state and event".into()
            });
        }
        whole.sort_by_key(|own| own.receive.physical);
        for &Message { send, receive, bytes, tag } in whole {
            let [from, to] = [send, receive].map(|end| header.threads[end.thread].container);
            let (start, end) = (header.seconds(send.logical), header.seconds(receive.physical));
            let posted = header.seconds(receive.logical.min(receive.physical));
            links.push(
                &Link { start, end, value, from, to, bytes: Some(bytes) },
                links.len().to_string().as_bytes(),
            );
            links.envelopes.push(Envelope {
                posted,
                chosen: posted,
                send_done: header.seconds(send.physical.max(send.logical)),
                poster: to,
                finisher: from,
                tag: tag as i32,
                communicator: 0,
                wildcard: None,
                is_one_sided: false,
                digests: Default::default(),
            });
        }
        self.tables.links.extend((links.len() > 0).then_some(links));
    }
}
