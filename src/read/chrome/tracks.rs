//! Turns one thread's events, which come in any order, into tracks.

use std::borrow::Cow;
use std::num::NonZeroU32;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::events::{CONSUMER, PRODUCER, Row, members};
use super::lanes::Lanes;
use super::pairs::{self, Slice};
use crate::model::{
    Catalog, ContainerId, Events, Kind, NameId, Names, Place, ProblemKind, Problems, States, Tables, Texts,
    Variables, pytorch,
};

const OVERLAP: &ProblemKind =
    &ProblemKind { name: "overlapping-slices", action: "put it on a further track" };
const OVERSHOOT: &ProblemKind =
    &ProblemKind { name: "overshooting-slice", action: "ended it with its parent" };
const UNPAIRED: &ProblemKind =
    &ProblemKind { name: "unpaired-slice", action: "ended it with its thread, or ignored the end" };
const TOO_DEEP: &ProblemKind = &ProblemKind { name: "too-deep", action: "skipped the slice" };

/// By the arguments of a slice's beginning, those of its end.
type EndArguments = HashMap<NonZeroU32, NonZeroU32>;

pub(super) struct Context<'a> {
    /// The run's name for each of the file's.
    pub names: &'a [NameId],
    /// The file's names.
    pub texts: &'a Names,
    pub arguments: &'a Texts,
    pub field: NameId,
    /// From the file's times to the run's.
    pub shift: i64,
    pub nanoseconds_per_unit: f64,
}

#[derive(Default)]
pub(super) struct Built {
    lanes: Vec<States>,
    events: Events,
    variables: IndexMap<NameId, Variables>,
    pub flows: Vec<Row>,
    span: (f64, f64),
    problems: Problems,
}

impl Context<'_> {
    pub fn time(&self, time: i64) -> f64 {
        time.saturating_add(self.shift) as f64 / self.nanoseconds_per_unit
    }

    /// The arguments of a slice's beginning, and over them those of its end.
    fn arguments_of(&self, begin: NonZeroU32, end: Option<&NonZeroU32>) -> Cow<'_, [u8]> {
        let text = |index: NonZeroU32| &self.arguments[index.get() as usize - 1];
        let Some(&end) = end else { return text(begin).into() };
        let mut merged = members(text(begin));
        merged.extend(members(text(end)));
        serde_json::to_vec(&merged).expect("the keys are text").into()
    }

    pub fn build(&self, mut rows: Vec<Row>) -> Built {
        let first = rows.iter().map(|row| row.time).min().unwrap_or(0);
        let last = rows.iter().map(Row::end).max().unwrap_or(0);
        let mut built = Built { span: (self.time(first), self.time(last)), ..Built::default() };
        let are_calls = rows.iter().all(|row| row.phase != b'b');
        let at_end = join_halves(&mut rows, last, &mut built.problems);
        rows.sort_by_key(|row| row.time);
        for &row in &rows {
            let name = self.names[row.name.0 as usize];
            match row.phase {
                b'X' | b'E' | b'e' => {}
                b's' | b't' | b'f' | PRODUCER | CONSUMER => built.flows.push(row),
                b'C' => built
                    .variables
                    .entry(name)
                    .or_default()
                    .set(self.time(row.time), f64::from_bits(row.detail)),
                _ => built.events.push(self.time(row.time), name),
            }
        }
        rows.retain(|row| row.phase == b'X');
        rows.sort_by_key(|row| (row.time, std::cmp::Reverse(row.detail)));
        self.add_slices(&rows, are_calls, &at_end, &mut built);
        built
    }

    fn add_slices(&self, slices: &[Row], are_calls: bool, at_end: &EndArguments, built: &mut Built) {
        let mut lanes = Lanes::default();
        for slice in slices {
            let mut note = |kind, cause: &str| built.problems.note(kind, Place::End, || cause.into());
            let Some(seat) = lanes.place(slice, are_calls) else {
                note(TOO_DEEP, "more than 1,000 slices of a thread overlap");
                continue;
            };
            // Gloo's sends and receives begin within their operator, and last until they are waited for.
            if seat.lane > 0 && are_calls && !pytorch::is_offloaded(&self.texts[slice.name]) {
                note(OVERLAP, "a slice partly overlaps another of its thread");
            }
            if seat.end < slice.end() {
                note(OVERSHOOT, "a slice ends just after its parent");
            }
            built.lanes.resize_with(built.lanes.len().max(seat.lane + 1), States::default);
            let states = &mut built.lanes[seat.lane];
            let name = self.names[slice.name.0 as usize];
            let added = states.push(self.time(slice.time), self.time(seat.end), name, seat.depth);
            if let Some(own) = slice.arguments {
                let arguments = self.arguments_of(own, at_end.get(&own));
                states.fields.add(added, [(self.field, &*arguments)]);
            }
        }
    }
}

/// Turns each beginning into a whole slice. One without an end lasts until `last`.
fn join_halves(rows: &mut [Row], last: i64, problems: &mut Problems) -> EndArguments {
    let lasting = |begin: Row, end: i64| Row { phase: b'X', detail: (end - begin.time) as u64, ..begin };
    let pairs = pairs::pair(rows);
    let mut at_end = EndArguments::default();
    for Slice { begin, end } in pairs.slices {
        let end = rows[end];
        rows[begin] = lasting(rows[begin], end.time);
        match rows[begin].arguments {
            Some(own) => at_end.extend(end.arguments.map(|end| (own, end))),
            None => rows[begin].arguments = end.arguments,
        }
    }
    for _ in 0..pairs.stray_ends {
        problems.note(UNPAIRED, Place::End, || "a slice ends that never began".into());
    }
    for begin in pairs.unended {
        problems.note(UNPAIRED, Place::End, || "a slice begins that never ends".into());
        rows[begin] = lasting(rows[begin], last);
    }
    at_end
}

impl Built {
    pub fn add_to(
        self,
        container: ContainerId,
        catalog: &mut Catalog,
        tables: &mut Tables,
        problems: &mut Problems,
    ) {
        for (lane, states) in (1..).zip(self.lanes) {
            let name = if lane == 1 { "Slice".into() } else { format!("Slice {lane}") };
            tables.states.push(States { key: catalog.track(container, &name, Kind::State), ..states });
        }
        if self.events.len() > 0 {
            tables
                .events
                .push(Events { key: catalog.track(container, "Instant", Kind::Event), ..self.events });
        }
        for (name, steps) in self.variables {
            let name = catalog.names.text(name).into_owned();
            tables
                .variables
                .push(Variables { key: catalog.track(container, &name, Kind::Variable), ..steps });
        }
        catalog.widen(container, self.span);
        problems.merge(self.problems);
    }
}
