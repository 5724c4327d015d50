//! What a copy in Paje or Chrome JSON carries beside what the format shows.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::model::{
    Catalog, ContainerId, Fact, Getter, LinkRef, Manifest, Run, States, Stored, Tables, TrackKey, Variables,
};

/// Cells, by the names of the tables' columns.
#[derive(Default)]
pub(super) struct Extra(pub Map<String, Value>);

impl Extra {
    /// A row that the format does not show at all.
    fn hidden(table: &str) -> Self {
        Self::default().with("table", table)
    }

    /// None and NaN are left out.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() {
            self.0.insert(name.into(), value);
        }
        self
    }

    pub fn with_track(self, key: TrackKey) -> Self {
        self.with("container_id", key.container.0).with("type_id", key.type_id.0)
    }

    fn with_stored<T: Stored>(self, row: &T, catalog: &Catalog) -> Self {
        T::FIELDS.iter().fold(self, |extra, (name, getter)| match getter {
            Getter::Real(get) => extra.with(name, get(row)),
            Getter::Whole(get) => extra.with(name, get(row)),
            Getter::Flag(get) => extra.with(name, get(row)),
            Getter::Text(get) => extra.with(name, get(row, catalog)),
        })
    }

    fn with_members(mut self, object: &impl Serialize) -> Self {
        if let Ok(Value::Object(members)) = serde_json::to_value(object) {
            self.0.extend(members);
        }
        self
    }

    pub fn of_state(run: &Run, states: &States, row: usize) -> Self {
        Self::default().with_stored(&states.location_of(row), &run.catalog)
    }

    /// `position` counts the links of all blocks.
    pub fn of_link(run: &Run, at: LinkRef, position: usize) -> Self {
        let links = &run.tables.links[at.block as usize];
        let extra = Self::default()
            .with("position", position)
            .with("key", String::from_utf8_lossy(&links.keys[at.row as usize]))
            .with("inferred", links.inferred.then_some(true))
            .with("starts_state", links.starts_state.then_some(true));
        at.envelope(run).into_iter().fold(extra, |extra, envelope| extra.with_stored(envelope, &run.catalog))
    }

    pub fn of_step(run: &Run, steps: &Variables, row: usize) -> Self {
        let usual_end = steps.start.get(row + 1).copied().unwrap_or(run.catalog[steps.key.container].end);
        Self::default().with("end", Some(steps.end[row]).filter(|&end| end != usual_end))
    }
}

/// A viewer takes only finite values, and only the last of an instant.
pub(super) fn is_shown(steps: &Variables, row: usize) -> bool {
    steps.value[row].is_finite() && steps.start.get(row + 1) != Some(&steps.start[row])
}

/// The hidden rows that come before all else.
pub(super) fn outline(run: &Run) -> Vec<Extra> {
    let (catalog, mut rows) = (&run.catalog, Vec::new());
    for (id, own) in catalog.types.iter().enumerate() {
        rows.push(Extra::hidden("types").with("type_id", id).with_stored(own, catalog));
    }
    for id @ ContainerId(number) in catalog.container_ids() {
        let mut row =
            Extra::hidden("containers").with("container_id", number).with_stored(&catalog[id], catalog);
        row.0.shift_remove("type");
        rows.push(row);
    }
    for numbered in catalog.communicators.clone() {
        rows.push(Extra::hidden("communicators").with_stored(&numbered, catalog));
    }
    for id in catalog.stacks.ids() {
        rows.push(Extra::hidden("stacks").with("stack_id", id.0).with_stored(&catalog.stacks[id], catalog));
    }
    // A killed job may have more of these than one line of Paje can hold.
    let mut manifest = Manifest::of(run);
    for thread in manifest.recording.iter_mut().flat_map(|recording| recording.unfinished.drain(..)) {
        rows.push(Extra::hidden("unfinished").with_members(&thread));
    }
    rows.push(Extra::hidden("manifest").with_members(&manifest));
    rows
}

/// The hidden row that comes after all else.
pub(super) fn last_row(run: &Run) -> Extra {
    Extra::hidden("end").with("rows", run.tables.rows())
}

type Timed<'a> = Box<dyn Iterator<Item = (f64, Extra)> + 'a>;

/// The other hidden rows. They go among the shown ones by their times, so that a cut file has those of its part.
pub(super) fn facts(run: &Run) -> impl Iterator<Item = (f64, Extra)> {
    let Tables { collectives, choices, polls, operations, variables, .. } = &run.tables;
    let of_mpi =
        [by_time(collectives, run), by_time(choices, run), by_time(polls, run), by_time(operations, run)];
    let Tables { samples, stretches, counts, phases, .. } = &run.tables;
    let sampled =
        [by_time(samples, run), by_time(stretches, run), by_time(counts, run), by_time(phases, run)];
    let lists = of_mpi.into_iter().chain(sampled).chain(variables.iter().map(hidden_steps));
    let all = lists.kmerge_by(|a, b| a.0 < b.0);
    // In a window of time, a fact may have begun before the run.
    let (start, end) = run.span();
    all.map(move |(time, row)| (time.max(start).min(end), row))
}

fn by_time<'a, T: Fact>(rows: &'a [T], run: &'a Run) -> Timed<'a> {
    let sorted = rows.iter().enumerate().sorted_by(|a, b| a.1.time().total_cmp(&b.1.time()));
    Box::new(sorted.map(|(position, fact)| {
        let row = Extra::hidden(T::TABLE).with("position", position).with("container_id", fact.container().0);
        (fact.time(), row.with_stored(fact, &run.catalog))
    }))
}

fn hidden_steps(steps: &Variables) -> Timed<'_> {
    Box::new((0..steps.len()).filter(|&row| !is_shown(steps, row)).map(|row| {
        let step = Extra::hidden("variables").with_track(steps.key).with("value", steps.value[row]);
        (steps.start[row], step.with("start", steps.start[row]).with("end", steps.end[row]))
    }))
}
