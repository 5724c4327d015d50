//! All that is known of one state or one link.

use serde::Serialize;

use super::arrows::{Arrow, ArrowKind};
use super::window::{Sequence, first};
use super::{Content, Level, Timeline};
use crate::model::{
    CallId, ContainerId, FieldColumn, LinkRef, NameId, Poll, Quirk, Run, Side, Span, States, Volume, Wildcard,
};
use crate::settle::Mpi;

const MOST_CALLERS: usize = 100;
const MOST_MESSAGES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StateRef {
    pub track: usize,
    pub row: usize,
}

#[derive(Serialize)]
pub(crate) struct Call {
    pub name: String,
    container: u32,
    start: f64,
    end: f64,
    depth: u32,
    /// Of its track.
    #[serde(rename = "type")]
    type_name: String,
    pub file: Option<String>,
    /// 0 if `file` is a module and an offset.
    pub line: u32,
}

#[derive(Serialize)]
pub(crate) struct CallDetails {
    pub call: Call,
    exclusive: f64,
    /// The nearest of its callers, the innermost first.
    callers: Vec<Call>,
    /// The first of those that it sends, receives, posts or completes.
    messages: Vec<MessageDetails>,
    message_count: usize,
    /// For a collective.
    volume: Option<Volume>,
    root: Option<u32>,
    /// Those that it stands for.
    polls: Option<Poll>,
    fields: Vec<(String, String)>,
}

#[derive(Serialize)]
pub(crate) struct MessageDetails {
    link: Arrow,
    name: String,
    /// The calls of its [`STAGES`].
    calls: [Option<Call>; STAGES],
    communicator: Option<u32>,
    wildcard: Option<Wildcard>,
    /// Its ends were paired by us, not by the input.
    is_inferred: bool,
    fields: Vec<(String, String)>,
}

/// The send, the end of the receive, the posting of the receive, and the end of the send.
const STAGES: usize = 4;

impl StateRef {
    pub fn states(self, run: &Run) -> &States {
        &run.tables.states[self.track]
    }

    pub fn span(self, run: &Run) -> Span {
        (self.states(run).start[self.row], self.states(run).end[self.row])
    }

    pub fn duration(self, run: &Run) -> f64 {
        self.span(run).1 - self.span(run).0
    }

    pub fn call(self, run: &Run) -> Call {
        let (states, names) = (self.states(run), &run.catalog.names);
        let ((start, end), location) = (self.span(run), states.location_of(self.row));
        Call {
            name: names.text(states.value[self.row]).into(),
            container: states.key.container.0,
            start,
            end,
            depth: states.depth[self.row],
            type_name: names.text(run.catalog[states.key.type_id].name).into(),
            file: location.is_known().then(|| names.text(location.file).into()),
            line: location.line,
        }
    }

    /// The same state in a run that has more rows, where it may last longer.
    pub fn within(self, run: &Run, wider: &Run) -> Option<Self> {
        if std::ptr::eq(run, wider) {
            return Some(self);
        }
        let (own, (start, end)) = (self.states(run), self.span(run));
        let track = track_of(wider, own)?;
        let states = &wider.tables.states[track];
        let begun = states.start.partition_point(|&other| other <= start);
        let row = (0..begun).rfind(|&row| {
            (states.depth[row], states.value[row]) == (own.depth[self.row], own.value[self.row])
                && states.end[row] >= end
        })?;
        Some(Self { track, row })
    }

    /// Those that it stands for.
    pub fn polls(self, run: &Run) -> Option<Poll> {
        let (states, (start, end)) = (self.states(run), self.span(run));
        let is_within = |poll: &&Poll| {
            poll.container == states.key.container
                && (poll.time == start || (start..end).contains(&poll.time))
        };
        is_poll(run, states.value[self.row]).then(|| run.tables.polls.iter().find(is_within).copied())?
    }

    fn exclusive(self, run: &Run) -> f64 {
        let (states, depth) = (self.states(run), self.states(run).depth[self.row]);
        let inner = (self.row + 1..states.len()).take_while(|&row| states.depth[row] > depth);
        let children = inner.filter(|&row| states.depth[row] == depth + 1);
        let nested: f64 = children.map(|row| states.end[row] - states.start[row]).sum();
        (self.duration(run) - nested).max(0.0)
    }
}

fn track_of(run: &Run, states: &States) -> Option<usize> {
    run.tables.states.binary_search_by_key(&states.key, |own| own.key).ok()
}

/// None for a call of a course, which is not among the run's states.
fn state_of(run: &Run, mpi: &Mpi, call: CallId) -> Option<StateRef> {
    let thread = Some(mpi.thread(call)).filter(|thread| !thread.is_course())?;
    Some(StateRef { track: track_of(run, thread.states)?, row: thread.rows[call.number as usize] as usize })
}

fn is_poll(run: &Run, name: NameId) -> bool {
    run.functions().get(name).is_some_and(|function| function.quirk == Quirk::Polls)
}

/// The names of the states that may stand for a loop of polls.
pub(crate) fn polling_names(run: &Run) -> Vec<String> {
    if run.tables.polls.is_empty() {
        return Vec::new();
    }
    let names = run.catalog.names.ids().filter(|&name| is_poll(run, name));
    names.map(|name| run.catalog.names.text(name).into()).collect()
}

fn fields(run: &Run, column: &FieldColumn, row: usize) -> Vec<(String, String)> {
    let describe =
        |(name, value)| (run.catalog.names.text(name).into(), String::from_utf8_lossy(value).into());
    column.of(row).map(describe).collect()
}

impl Timeline {
    fn levels_of<'a>(&'a self, run: &'a Run, container: ContainerId) -> impl Iterator<Item = Level<'a>> {
        self.lanes_of(container).iter().flat_map(|lane| lane.levels(run))
    }

    /// The innermost state that has these times, and this name if one is given.
    pub fn find(
        &self,
        run: &Run,
        container: ContainerId,
        span: Span,
        name: Option<&str>,
    ) -> Option<StateRef> {
        // An end may have been worked out from a duration.
        let slack = 1e-9 * (span.1 - span.0) + 4.0 * f64::EPSILON * span.1.abs();
        let in_track = |track: usize| {
            let states = &run.tables.states[track];
            let from = states.start.partition_point(|&start| start < span.0 - slack);
            let to = states.start.partition_point(|&start| start <= span.0 + slack);
            let is_named =
                |row: usize| name.is_none_or(|name| run.catalog.names.text(states.value[row]) == name);
            let row = (from..to).rfind(|&row| (states.end[row] - span.1).abs() <= slack && is_named(row))?;
            Some(StateRef { track, row })
        };
        self.lanes_of(container).iter().find_map(|lane| match lane.content {
            Content::States { track, .. } => in_track(track),
            _ => None,
        })
    }

    /// The drawn state of a name that is nearest to an instant.
    pub fn nearest(&self, run: &Run, container: ContainerId, time: f64, name: &str) -> Option<StateRef> {
        /// A sample's state is among so many on either side of where it is drawn.
        const REACH: usize = 100_000;
        let name = run.catalog.names.find(name.as_bytes())?;
        let around = |level: Level| {
            let at = first(0..level.count(), |at| level.span(at).1 >= time);
            let is_named = |&at: &usize| level.states.value[level.row(at)] == name;
            let earlier = (0..at).rev().take(REACH).find(is_named);
            let later = (at..level.count()).take(REACH).find(is_named);
            [earlier, later].map(|at| Some(StateRef { track: level.track, row: level.row(at?) }))
        };
        let distance = |state: &StateRef| (state.span(run).0 - time).max(time - state.span(run).1);
        let candidates = self.levels_of(run, container).flat_map(around).flatten();
        candidates.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The innermost drawn state around one end of a link. An arrival belongs to the state that it ends.
    fn around_end(&self, run: &Run, link: LinkRef, side: Side) -> Option<StateRef> {
        let (own, time) = (link.get(run), link.time(run, side));
        let is_arrival = side == Side::End && ArrowKind::of(run, link) != ArrowKind::Flow;
        let in_level = |level: Level| {
            let at = if is_arrival {
                first(0..level.count(), |at| level.span(at).1 >= time)
            } else {
                first(0..level.count(), |at| level.span(at).0 > time).checked_sub(1)?
            };
            let is_around = at < level.count() && (level.span(at).0..=level.span(at).1).contains(&time);
            is_around.then(|| StateRef { track: level.track, row: level.row(at) })
        };
        let lanes = self.lanes_of(if side == Side::Start { own.from } else { own.to });
        lanes.iter().find_map(|lane| lane.levels(run).map_while(in_level).last())
    }

    /// See [`STAGES`]. An end that is tied to no call of MPI is looked for by its time, if that is `wanted`.
    fn stages(&self, run: &Run, mpi: &Mpi, link: LinkRef, wanted: Span) -> [Option<StateRef>; STAGES] {
        let tied = |call: Option<CallId>| state_of(run, mpi, call?);
        let end = |call: Option<CallId>, side: Side| {
            let is_wanted = (wanted.0..=wanted.1).contains(&link.time(run, side));
            tied(call).or_else(|| is_wanted.then(|| self.around_end(run, link, side)).flatten())
        };
        let (message, stages) = (mpi.message(link), mpi.stages(link).filter(|_| link.is_message(run)));
        [
            end(message.send.call(), Side::Start),
            end(message.receive.call(), Side::End),
            stages.and_then(|stages| tied(stages.posted.call())),
            stages.and_then(|stages| tied(stages.send_done)),
        ]
    }

    pub fn message(&self, run: &Run, link: LinkRef) -> MessageDetails {
        let (links, envelope) = (&run.tables.links[link.block as usize], link.envelope(run));
        let stages = self.stages(run, &Mpi::of(run), link, (f64::NEG_INFINITY, f64::INFINITY));
        MessageDetails {
            link: Arrow::of(run, link),
            name: run.catalog.names.text(link.get(run).value).into(),
            calls: stages.map(|state| Some(state?.call(run))),
            communicator: envelope.map(|envelope| envelope.communicator),
            wildcard: envelope.and_then(|envelope| envelope.wildcard),
            is_inferred: links.inferred,
            fields: fields(run, &links.fields, link.row as usize),
        }
    }

    fn links_of(&self, run: &Run, state: StateRef) -> Vec<LinkRef> {
        let container = state.states(run).key.container;
        let (sends, receives) =
            (&self.sends[container.index()].links, &self.receives[container.index()].links);
        if sends.is_empty() && receives.is_empty() {
            return Vec::new();
        }
        let mpi = Mpi::of(run);
        let from_others = receives.iter().filter(|link| link.get(run).from != container);
        // Calls of one name that take no time at one instant cannot be told apart on the page.
        let looks = |own: StateRef| (own.span(run), own.states(run).value[own.row]);
        let is_own = |&link: &LinkRef| {
            let mut stages = self.stages(run, &mpi, link, state.span(run)).into_iter().flatten();
            stages.any(|own| own.track == state.track && looks(own) == looks(state))
        };
        sends.iter().chain(from_others).copied().filter(is_own).collect()
    }

    pub fn details(&self, run: &Run, state: StateRef) -> CallDetails {
        let (states, (start, end), links) = (state.states(run), state.span(run), self.links_of(run, state));
        let callers = states.lineage(state.row).skip(1).take(MOST_CALLERS);
        let is_mpi = run.functions().get(states.value[state.row]).is_some();
        let mut parts =
            run.tables.collectives.iter().filter(|part| is_mpi && part.container == states.key.container);
        let part = parts.find(|part| (start..end).contains(&part.start));
        CallDetails {
            call: state.call(run),
            exclusive: state.exclusive(run),
            callers: callers.map(|row| StateRef { row, ..state }.call(run)).collect(),
            messages: links.iter().take(MOST_MESSAGES).map(|&link| self.message(run, link)).collect(),
            message_count: links.len(),
            volume: part.and_then(|part| part.volume),
            root: part.and_then(|part| part.root),
            polls: state.polls(run),
            fields: fields(run, &states.fields, state.row),
        }
    }
}
