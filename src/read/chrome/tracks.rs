//! Turns one thread's events, which come in any order, into tracks.

use std::borrow::Cow;
use std::num::NonZeroU32;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::events::{CONSUMER, PRODUCER, Row, members};
use crate::model::{
    Catalog, ContainerId, Events, Kind, NameId, Place, ProblemKind, Problems, States, Tables, Texts,
    Variables,
};
use crate::read::limits::{DEEPEST_CALL, MOST_LANES};

const OVERLAP: &ProblemKind =
    &ProblemKind { name: "overlapping-slices", action: "put it on a further track" };
const UNPAIRED: &ProblemKind =
    &ProblemKind { name: "unpaired-slice", action: "ended it with its thread, or ignored the end" };
const TOO_DEEP: &ProblemKind = &ProblemKind { name: "too-deep", action: "skipped the slice" };

pub(super) struct Context<'a> {
    /// The run's name for each of the file's.
    pub names: &'a [NameId],
    pub arguments: &'a Texts,
    pub field: NameId,
    /// From the file's times to the run's.
    pub shift: i64,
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
    pub fn seconds(&self, time: i64) -> f64 {
        time.saturating_add(self.shift) as f64 / 1e9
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
        rows.sort_by_key(|row| row.time);
        let end_of = |row: &Row| row.time + if row.phase == b'X' { row.detail as i64 } else { 0 };
        let last = rows.iter().map(end_of).max().unwrap_or(0);
        let mut built = Built { span: (self.seconds(rows[0].time), self.seconds(last)), ..Built::default() };
        let (mut begun, is_asynchronous) =
            (HashMap::<u64, Vec<usize>>::default(), rows.iter().any(|row| row.phase == b'b'));
        // By the arguments of a slice's beginning, those of its end.
        let mut at_end = HashMap::default();
        for at in 0..rows.len() {
            let (row, name) = (rows[at], self.names[rows[at].name.0 as usize]);
            match row.phase {
                b'X' => {}
                b'B' | b'b' => begun.entry(row.detail).or_default().push(at),
                b'E' | b'e' => match begun.get_mut(&row.detail).and_then(Vec::pop) {
                    Some(begin) => {
                        (rows[begin].phase, rows[begin].detail) =
                            (b'X', (row.time - rows[begin].time) as u64);
                        match rows[begin].arguments {
                            Some(own) => at_end.extend(row.arguments.map(|end| (own, end))),
                            None => rows[begin].arguments = row.arguments,
                        }
                    }
                    None => {
                        built.problems.note(UNPAIRED, Place::End, || "a slice ends that never began".into())
                    }
                },
                b's' | b't' | b'f' | PRODUCER | CONSUMER => built.flows.push(row),
                b'C' => built
                    .variables
                    .entry(name)
                    .or_default()
                    .set(self.seconds(row.time), f64::from_bits(row.detail)),
                _ => built.events.push(self.seconds(row.time), name),
            }
        }
        for begin in begun.into_values().flatten() {
            built.problems.note(UNPAIRED, Place::End, || "a slice begins that never ends".into());
            (rows[begin].phase, rows[begin].detail) = (b'X', (last - rows[begin].time) as u64);
        }
        rows.retain(|row| row.phase == b'X');
        rows.sort_by_key(|row| (row.time, std::cmp::Reverse(row.detail)));

        // For each lane, the ends of its open slices.
        let mut open: Vec<Vec<i64>> = Vec::new();
        for row in &rows {
            let fits = |ends: &mut Vec<i64>| {
                while ends.pop_if(|end| *end <= row.time).is_some() {}
                ends.last().is_none_or(|&end| end >= end_of(row)) && ends.len() < DEEPEST_CALL
            };
            let lane = open.iter_mut().position(fits).unwrap_or(open.len());
            if lane >= MOST_LANES {
                built
                    .problems
                    .note(TOO_DEEP, Place::End, || "more than 1,000 slices of a thread overlap".into());
                continue;
            } else if lane > 0 && !is_asynchronous {
                built
                    .problems
                    .note(OVERLAP, Place::End, || "a slice partly overlaps another of its thread".into());
            }
            open.resize_with(open.len().max(lane + 1), Vec::new);
            built.lanes.resize_with(open.len(), States::default);
            let states = &mut built.lanes[lane];
            let added = states.push(
                self.seconds(row.time),
                self.seconds(end_of(row)),
                self.names[row.name.0 as usize],
                open[lane].len() as u32,
            );
            if let Some(own) = row.arguments {
                let arguments = self.arguments_of(own, at_end.get(&own));
                states.fields.add(added, [(self.field, &*arguments)]);
            }
            open[lane].push(end_of(row));
        }
        built
    }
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
