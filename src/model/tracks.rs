//! The rows of a run. A track holds the rows of one type in one container, in order of start.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    Choice, Collective, ContainerId, Count, FieldColumn, Links, Location, LooseEnd, NameId, Operation, Phase,
    Poll, Sample, Seam, Stretch, TypeId,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TrackKey {
    pub container: ContainerId,
    pub type_id: TypeId,
}

/// All rows of a run, or one batch of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    pub states: Vec<States>,
    pub events: Vec<Events>,
    pub variables: Vec<Variables>,
    pub links: Vec<Links>,
    pub loose_ends: Vec<LooseEnd>,
    /// In order of instance.
    pub collectives: Vec<Collective>,
    pub choices: Vec<Choice>,
    pub polls: Vec<Poll>,
    /// All but the sends and receives that have become links.
    pub operations: Vec<Operation>,
    /// This table and the next three are in order of container, and then of time.
    pub samples: Vec<Sample>,
    pub stretches: Vec<Stretch>,
    pub counts: Vec<Count>,
    pub phases: Vec<Phase>,
    /// What a reader hands to `crate::settle`, in lists of any size. Nothing stays here.
    pub raw_operations: Vec<Vec<Operation>>,
    /// For an input without `collectives`: the starts of the calls that are known to be roots, in order.
    pub roots: Vec<(ContainerId, f64)>,
}

impl Tables {
    pub fn rows(&self) -> usize {
        let tracks = self.states.iter().map(States::len).chain(self.links.iter().map(Links::len));
        let points = self.events.iter().map(Events::len).chain(self.variables.iter().map(Variables::len));
        let facts = [self.collectives.len(), self.choices.len(), self.polls.len(), self.operations.len()];
        let sampled = [self.samples.len(), self.stretches.len(), self.counts.len(), self.phases.len()];
        tracks.chain(points).chain(facts).chain(sampled).sum()
    }

    /// For a run that is cut at a time: what would have been completed later never is.
    pub fn leave_open_after(&mut self, time: f64) {
        let sends =
            self.links.iter_mut().flat_map(|links| &mut links.envelopes).map(|own| &mut own.send_done);
        let parts = self.collectives.iter_mut().map(|part| &mut part.end);
        let operations = self.operations.iter_mut().map(|own| &mut own.end);
        sends.chain(parts).chain(operations).filter(|end| **end > time).for_each(|end| *end = f64::NAN);
    }

    /// The order of the tracks must not depend on how they were read.
    pub fn sort_tracks(&mut self) {
        self.states.sort_by_key(|track| track.key);
        self.events.sort_by_key(|track| track.key);
        self.variables.sort_by_key(|track| track.key);
    }
}

/// Nested states. Each follows its parent, so `depth` alone gives the tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct States {
    pub key: TrackKey,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    pub value: Vec<NameId>,
    pub depth: Vec<u32>,
    /// Empty if the input has none.
    pub location: Vec<Location>,
    /// The names on call paths. Empty where they are those of `value`.
    pub generic: Vec<NameId>,
    #[serde(skip)]
    pub fields: FieldColumn,
    #[serde(skip)]
    pub seam: Seam,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Events {
    pub key: TrackKey,
    pub time: Vec<f64>,
    pub value: Vec<NameId>,
    pub fields: FieldColumn,
}

/// The steps of a variable.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables {
    pub key: TrackKey,
    pub start: Vec<f64>,
    pub end: Vec<f64>,
    pub value: Vec<f64>,
    pub fields: FieldColumn,
}

pub(crate) fn select<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row]).collect()
}

fn remove<T: Copy>(column: &mut Vec<T>, rows: &[usize]) {
    for (gaps, &row) in rows.iter().enumerate() {
        let next = rows.get(gaps + 1).copied().unwrap_or(column.len());
        column.copy_within(row + 1..next, row - gaps);
    }
    column.truncate(column.len() - rows.len());
}

impl States {
    pub fn len(&self) -> usize {
        self.start.len()
    }

    pub fn reserve(&mut self, rows: usize) {
        self.start.reserve_exact(rows);
        self.end.reserve_exact(rows);
        self.value.reserve_exact(rows);
        self.depth.reserve_exact(rows);
    }

    /// Adds a state and returns its row.
    #[inline]
    pub fn push(&mut self, start: f64, end: f64, value: NameId, depth: u32) -> usize {
        self.start.push(start);
        self.end.push(end);
        self.value.push(value);
        self.depth.push(depth);
        self.len() - 1
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            key: self.key,
            start: select(&self.start, rows),
            end: select(&self.end, rows),
            value: select(&self.value, rows),
            depth: select(&self.depth, rows),
            location: rows.iter().filter_map(|&row| self.location.get(row)).copied().collect(),
            generic: rows.iter().filter_map(|&row| self.generic.get(row)).copied().collect(),
            fields: self.fields.select(rows),
            seam: self.seam.select(rows, self.len()),
        }
    }

    /// A range of rows after the states that are open around the first, without their fields.
    pub fn excerpt(&self, around: &[usize], rows: Range<usize>) -> Self {
        fn of<T: Copy>(column: &[T], around: &[usize], rows: &Range<usize>) -> Vec<T> {
            if column.is_empty() {
                Vec::new()
            } else {
                [&select(column, around), &column[rows.clone()]].concat()
            }
        }
        Self {
            key: self.key,
            start: of(&self.start, around, &rows),
            end: of(&self.end, around, &rows),
            value: of(&self.value, around, &rows),
            depth: of(&self.depth, around, &rows),
            location: of(&self.location, around, &rows),
            generic: of(&self.generic, around, &rows),
            ..Self::default()
        }
    }

    /// Takes out some rows, given in rising order.
    pub fn remove(&mut self, rows: &[usize]) {
        if !self.fields.is_empty() {
            let kept: Vec<usize> = (0..self.len()).filter(|row| rows.binary_search(row).is_err()).collect();
            self.fields = self.fields.select(&kept);
        }
        remove(&mut self.start, rows);
        remove(&mut self.end, rows);
        remove(&mut self.value, rows);
        remove(&mut self.depth, rows);
    }

    /// A state's name on call paths.
    #[inline]
    pub fn function(&self, row: usize) -> NameId {
        self.generic.get(row).copied().unwrap_or_else(|| self.value[row])
    }

    #[inline]
    pub fn location_of(&self, row: usize) -> Location {
        self.location.get(row).copied().unwrap_or_default()
    }

    /// A row, then the rows of the states around it, up to the outermost.
    pub fn lineage(&self, row: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(row), |&row| {
            let above = self.depth[row].checked_sub(1)?;
            self.depth[..row].iter().rposition(|&depth| depth == above)
        })
    }

    /// The time of each state without that of its children.
    pub fn exclusive(&self) -> Vec<f64> {
        let mut times = Vec::from_iter((0..self.len()).map(|row| self.seam.nested_before(row)));
        let (mut ancestors, duration) = (Vec::new(), |row: usize| self.end[row] - self.start[row]);
        for row in 0..self.len() {
            ancestors.truncate(self.depth[row] as usize);
            ancestors.last().into_iter().for_each(|&parent| times[parent] += duration(row));
            ancestors.push(row);
        }
        // Rounding must not leave a parent with less than nothing.
        times.iter_mut().enumerate().for_each(|(row, time)| *time = (duration(row) - *time).max(0.0));
        times
    }
}

impl Events {
    pub fn push(&mut self, time: f64, value: NameId) {
        self.time.push(time);
        self.value.push(value);
    }

    pub fn len(&self) -> usize {
        self.time.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (time, value) = (select(&self.time, rows), select(&self.value, rows));
        Self { key: self.key, time, value, fields: self.fields.select(rows) }
    }
}

impl Variables {
    /// Starts a step, and ends the one before.
    pub fn set(&mut self, time: f64, value: f64) {
        self.close(time);
        self.start.push(time);
        self.end.push(time);
        self.value.push(value);
    }

    pub fn close(&mut self, time: f64) {
        self.end.last_mut().into_iter().for_each(|end| *end = time);
    }

    pub fn len(&self) -> usize {
        self.start.len()
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            key: self.key,
            start: select(&self.start, rows),
            end: select(&self.end, rows),
            value: select(&self.value, rows),
            fields: self.fields.select(rows),
        }
    }
}
