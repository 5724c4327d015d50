//! The calls of two runs around one difference, to be drawn side by side.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use super::deeds::{chain_name, deed, outcome};
use super::difference::{Difference, Mark, Subject};
use super::pair::{Pair, Side};
use super::sites::Place;
use crate::analysis::events::{Event, EventGraph, NONE};
use crate::model::{Act, Quirk, Role};

/// How many rows are shown before the call of a site, and before the event that it decided.
const BEFORE: usize = 4;
/// And from each of them on.
const AFTER: usize = 6;
/// Their arrows point at the thread.
const INWARD: [Act; 4] = [Act::Receive, Act::TakeFromNeighbour, Act::Get, Act::Wait];

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Excerpt {
    pub run: usize,
    /// For each run, what the thread that differs did. Empty in a run that lacks the thread.
    sides: [Vec<Row>; 2],
    thread: String,
}

impl Excerpt {
    /// For each run, the place of the call that decided the difference.
    pub fn blamed(&self) -> [Option<&Place>; 2] {
        self.sides.each_ref().map(|rows| rows.iter().find(|row| row.is_blamed)?.place.as_ref())
    }
}

#[derive(Clone, Debug, Default, Serialize)]
struct Row {
    call: String,
    #[serde(skip)]
    place: Option<Place>,
    position: Option<String>,
    deed: String,
    /// The same number for counterparts, and the name.
    peer: Option<(u32, String)>,
    is_send: bool,
    /// It posted or probed for a message that a later row takes.
    is_pending: bool,
    differs: bool,
    /// The difference shows here.
    is_focus: bool,
    /// It is the call that decided the difference.
    is_blamed: bool,
    /// It stands for what only the other run has.
    is_absent: bool,
    /// How many rows before it are not shown.
    left_out: usize,
}

/// A row that is not yet put into words.
#[derive(Clone, Copy, PartialEq)]
enum Line {
    Event(usize),
    /// A call without an event, such as a poll or one that posts a receive.
    Call(u32),
    /// Polls that failed, of which the input has no call.
    UntoldPolls,
    Absent,
}

/// One run's side of a difference.
struct Half<'p> {
    side: &'p Side<'p>,
    graph: &'p EventGraph<'p>,
    mark: Mark,
    /// None in a run that has no part in the difference. Then the mark only tells where to look.
    subject: Option<Subject>,
    blamed_call: Option<u32>,
    /// The events around the blamed call and the mark, and all between them.
    events: Range<usize>,
    differing: &'p [bool],
}

/// `differing` marks all events that differ.
pub(super) fn excerpt(
    pair: &Pair,
    run: usize,
    difference: &Difference,
    differing: &[Vec<bool>; 2],
) -> Excerpt {
    let (known, leading) = difference.leading();
    let position = leading.at as usize - pair.graph(known).chains[leading.chain as usize].start;
    let chains = pair.threads[pair.sides[known].labels[leading.chain as usize] as usize];
    let rows = |side: usize| {
        let same_position = || {
            let (graph, chain) = (pair.graph(side), chains[side]?);
            let at = graph.chains[chain].clone().nth(position);
            Some(Mark::absent(graph, chain as u32, at.map(|at| at as u32)))
        };
        let mark = difference.marks[side].or_else(same_position)?;
        let subject = difference.marks[side].map(|mark| mark.subject);
        Some(Half::new(&pair.sides[side], mark, subject, &differing[side]).rows())
    };
    let sides = [0, 1].map(|side| rows(side).unwrap_or_default());
    Excerpt { run, sides, thread: chain_name(pair.graph(known), leading.chain) }
}

impl<'p> Half<'p> {
    fn new(side: &'p Side<'p>, mark: Mark, subject: Option<Subject>, differing: &'p [bool]) -> Self {
        let graph = side.graph;
        let blamed_call = mark.deciding_call(graph).map(|call| call as u32);
        let near_call = blamed_call.map_or(mark.at, |call| graph.first_from(mark.chain, call));
        let chain = &graph.chains[mark.chain as usize];
        let start = (mark.at.min(near_call) as usize).saturating_sub(BEFORE).max(chain.start);
        let end = (mark.at.max(near_call) as usize + AFTER).min(chain.end);
        Self { side, graph, mark, subject, blamed_call, events: start..end, differing }
    }

    fn rows(&self) -> Vec<Row> {
        let lines = self.lines();
        let index_of = |wanted: Line| lines.iter().position(|&line| line == wanted);
        let blamed = self.blamed_line().and_then(index_of);
        let marked = index_of(Line::Event(self.mark.at as usize));
        let focus = match self.subject {
            Some(Subject::Event | Subject::Found) => marked,
            Some(Subject::Absent) => index_of(Line::Absent),
            _ => blamed,
        };
        let middle = focus.or(marked).unwrap_or(lines.len());
        let around = |index: usize| index.saturating_sub(BEFORE)..(index + AFTER).min(lines.len());
        let shown = blamed.into_iter().chain([middle]).flat_map(around).sorted().dedup();

        let mut previous = None;
        let describe = |index: usize| {
            let left_out = previous.replace(index).map_or(0, |previous| index - previous - 1);
            let row = Row { left_out, is_focus: Some(index) == focus, ..self.row(lines[index]) };
            if Some(index) == blamed { self.blame(row) } else { row }
        };
        shown.map(describe).collect()
    }

    /// The events, and the calls between them, in program order.
    fn lines(&self) -> Vec<Line> {
        let (chain, events) = (&self.graph.chains[self.mark.chain as usize], &self.graph.events);
        let earlier = events[chain.start..self.events.start].iter().rfind(|event| event.call != NONE);
        let mut next_call = earlier.map_or(0, |event| event.call + 1);
        let mut lines = Vec::new();
        for at in self.events.clone() {
            let call = events[at].call;
            if call != NONE {
                lines.extend(self.calls_without_events(next_call..call));
                next_call = next_call.max(call + 1);
            }
            lines.push(Line::Event(at));
        }
        if self.events.end == chain.end {
            let calls = self.graph.calls.threads[self.mark.chain as usize].rows.len();
            lines.extend(self.calls_without_events(next_call..calls as u32));
        }

        let stand_in = match self.subject {
            Some(Subject::Absent) => Some((Line::Absent, Some(Line::Event(self.mark.at as usize)))),
            _ => self.has_untold_polls().then(|| (Line::UntoldPolls, self.line_of_blamed_call())),
        };
        if let Some((line, next)) = stand_in {
            lines.insert(lines.iter().position(|&own| Some(own) == next).unwrap_or(lines.len()), line);
        }
        lines
    }

    /// Of polls in a row from one site, the last stands for all.
    fn calls_without_events(&self, calls: Range<u32>) -> impl Iterator<Item = Line> {
        let (thread, end) = (&self.graph.calls.threads[self.mark.chain as usize], calls.end);
        let site = |call: u32| self.graph.site_of(self.mark.chain, call as usize);
        let is_repeated = move |call: u32| {
            call + 1 < end
                && site(call) == site(call + 1)
                && thread.function(call as usize).quirk == Quirk::Polls
        };
        calls.filter(move |&call| Some(call) == self.blamed_call || !is_repeated(call)).map(Line::Call)
    }

    /// Whether the input only tells that some polls failed before the marked call.
    fn has_untold_polls(&self) -> bool {
        let attempts = &self.graph.attempts[self.mark.chain as usize];
        self.subject == Some(Subject::Missed)
            && attempts.iter().any(|attempt| attempt.call == self.mark.call && !attempt.is_own_call)
    }

    fn blamed_line(&self) -> Option<Line> {
        if self.has_untold_polls() { Some(Line::UntoldPolls) } else { self.line_of_blamed_call() }
    }

    /// Of a call with several events, that of the marked one, or else of the first.
    fn line_of_blamed_call(&self) -> Option<Line> {
        let call = self.blamed_call?;
        let is_of_call = |&at: &usize| self.events.contains(&at) && self.graph.events[at].call == call;
        let event = [self.mark.at as usize].into_iter().chain(self.events.clone()).find(is_of_call);
        Some(event.map_or(Line::Call(call), Line::Event))
    }

    fn row(&self, line: Line) -> Row {
        match line {
            Line::Event(at) => self.of_event(at, self.graph.events[at].call),
            Line::Call(call) => self.call_without_event(call),
            Line::UntoldPolls => Row { call: "a poll".into(), ..Row::default() },
            Line::Absent => Row { is_absent: true, ..Row::default() },
        }
    }

    fn call_without_event(&self, call: u32) -> Row {
        let is_prepared = |&at: &usize| {
            let event = &self.graph.events[at];
            self.graph.deciding_call(event) == Some(call as usize)
                || self.graph.posting_call(event) == Some(call)
        };
        let marked = self.mark.nearest_event(self.graph);
        let chain = self.mark.chain as usize;
        // A receive may be completed long after all that is shown.
        let is_posting = self.graph.calls.threads[chain].role(call as usize) == Role::PostsReceive;
        let end = if is_posting { self.graph.chains[chain].end } else { self.events.end };
        let Some(at) = marked.into_iter().chain(self.events.start..end).find(is_prepared) else {
            return self.named(call);
        };
        let is_probe = self.graph.learning_call(&self.graph.events[at]) == call;
        let opening = if is_probe { "found a message, and then" } else { "made a request, which later" };
        let row = self.of_event(at, call);
        Row { deed: format!("{opening} {}", row.deed), is_pending: true, ..row }
    }

    fn of_event(&self, at: usize, call: u32) -> Row {
        let event = &self.graph.events[at];
        Row {
            deed: deed(self.graph, event),
            peer: self.peer(event),
            is_send: self.graph.act(event).is_some_and(|act| !INWARD.contains(&act)),
            differs: self.differing[at],
            ..self.named(call)
        }
    }

    /// Adds what the call of the site decided, where no event tells that.
    fn blame(&self, row: Row) -> Row {
        let decision = match self.mark.subject {
            Subject::Missed => Some("found nothing".into()),
            Subject::Event | Subject::Found | Subject::Absent => None,
            Subject::Request(_) | Subject::Cancel { .. } | Subject::Succeeded => {
                Some(outcome(self.graph, self.mark))
            }
        };
        let deed = decision.into_iter().chain([row.deed]).filter(|words| !words.is_empty()).join(": ");
        Row { deed, is_blamed: true, differs: true, ..row }
    }

    fn named(&self, call: u32) -> Row {
        let place = Place::of_call(self.graph, self.mark.chain, (call != NONE).then_some(call as usize));
        Row { call: place.call.clone(), position: place.position(), place: Some(place), ..Row::default() }
    }

    fn peer(&self, event: &Event) -> Option<(u32, String)> {
        let peer = self.graph.peer(event).or_else(|| self.graph.target(self.graph.operation(event)?))?;
        Some((self.side.labels[peer as usize], chain_name(self.graph, peer)))
    }
}
