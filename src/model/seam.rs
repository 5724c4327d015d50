//! A track of states that comes in batches. A state that is open at the end of one batch is also
//! a first row of the next, so each batch has the whole call path of all its rows.

use super::{Location, States};

/// How a batch joins those around it. A whole track has the default.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seam {
    /// The places of the first rows in the whole track. Those of the others count on from `next`.
    positions: Vec<u64>,
    next: u64,
    /// For each row that was open before, the time of its children so far.
    nested: Vec<f64>,
    /// The rows that have not ended, the outermost first.
    pub open: Vec<usize>,
}

impl Seam {
    pub fn position(&self, row: usize) -> u64 {
        self.positions.get(row).copied().unwrap_or_else(|| self.next + (row - self.positions.len()) as u64)
    }

    #[inline]
    pub(super) fn nested_before(&self, row: usize) -> f64 {
        self.nested.get(row).copied().unwrap_or(0.0)
    }

    pub(super) fn select(&self, rows: &[usize], length: usize) -> Self {
        let positions = rows.iter().map(|&row| self.position(row)).collect();
        Self { positions, next: self.position(length), ..Self::default() }
    }
}

impl States {
    /// Hands over all rows as a batch, and keeps the open ones, which become the first rows.
    pub fn take_batch(&mut self, open: &mut [usize]) -> Self {
        let nested = |(depth, &row): (usize, &usize)| {
            let below = row + 1..open.get(depth + 1).copied().unwrap_or(self.len());
            let children = below.filter(|&child| self.depth[child] as usize == depth + 1);
            children
                .fold(self.seam.nested_before(row), |sum, child| sum + (self.end[child] - self.start[child]))
        };
        let mut rest = self.select(open);
        rest.seam.nested = open.iter().enumerate().map(nested).collect();
        self.seam.open = open.to_vec();
        open.iter_mut().enumerate().for_each(|(depth, row)| *row = depth);
        std::mem::replace(self, rest)
    }

    /// Leaves only the rows that have ended, which then form no tree.
    pub fn drop_open(&mut self) {
        if !self.seam.open.is_empty() {
            let ended = (0..self.len()).filter(|&row| !self.is_open(row));
            *self = self.select(&Vec::from_iter(ended));
        }
    }

    #[inline]
    pub fn is_open(&self, row: usize) -> bool {
        self.seam.open.get(self.depth[row] as usize) == Some(&row)
    }

    /// Adds the track's next batch, without its user-defined fields.
    pub fn append(&mut self, batch: &Self) {
        let (carried, length) = (std::mem::take(&mut self.seam.open), self.len());
        carried.iter().zip(&batch.end).for_each(|(&row, &end)| self.end[row] = end);
        let fresh = carried.len()..batch.len();
        if !(self.location.is_empty() && batch.location.is_empty()) {
            self.location.resize(length, Location::default());
            self.location.extend(fresh.clone().map(|row| batch.location_of(row)));
        }
        fresh.for_each(|row| {
            _ = self.push(batch.start[row], batch.end[row], batch.value[row], batch.depth[row])
        });
        let moved = |&row: &usize| carried.get(row).copied().unwrap_or_else(|| length + row - carried.len());
        self.seam.open = batch.seam.open.iter().map(moved).collect();
    }

    /// Drops the rows that ended before a time.
    pub fn forget_before(&mut self, time: f64) {
        let kept = Vec::from_iter((0..self.len()).filter(|&row| self.end[row] >= time || self.is_open(row)));
        let open = self.seam.open.iter().map(|row| kept.partition_point(|other| other < row)).collect();
        *self = Self { seam: Seam { open, ..Seam::default() }, ..self.select(&kept) };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Cursor;

    use proptest::prelude::*;

    use crate::model::{CallTree, States, Tables, TrackKey};
    use crate::read::{Input, paje};

    type Calls = BTreeMap<(TrackKey, u64), (usize, f64, f64)>;

    /// Each call's depth, end and exclusive time, by its track and position.
    fn add_calls(calls: &mut Calls, tracks: &[States]) {
        let tree = CallTree::of(tracks);
        for states in tracks {
            let exclusive = states.exclusive();
            tree.calls(states, |call| {
                let facts = (tree.lineage(call.path).count(), states.end[call.row], call.exclusive);
                assert_eq!(exclusive[call.row], call.exclusive);
                assert_eq!(calls.insert((states.key, states.seam.position(call.row)), facts), None);
            });
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(48))]

        #[test]
        fn batches_hold_the_calls_of_the_whole_track(seed: u64, batch_size in 300..3000_usize) {
            let input = || Input::from_stream("", Box::new(Cursor::new(crate::traces::random(seed, 400)))).unwrap();
            let [mut expected, mut streamed, mut rejoined] = [(); 3].map(|()| Calls::new());
            add_calls(&mut expected, &paje::read(input(), &paje::Options::default()).unwrap().run.tables.states);

            let mut tracks = BTreeMap::new();
            let mut take = |tables: Tables| {
                add_calls(&mut streamed, &tables.states);
                for batch @ &States { key, .. } in &tables.states {
                    tracks.entry(key).or_insert(States { key, ..States::default() }).append(batch);
                }
                Ok(())
            };
            let options = paje::Options { batch_size, ..paje::Options::default() };
            let rest = paje::stream(input(), &options, &mut |_, tables| take(tables)).unwrap();
            take(rest.run.tables).unwrap();
            add_calls(&mut rejoined, &Vec::from_iter(tracks.into_values()));
            prop_assert!(expected.len() > 20 && streamed == expected && rejoined == expected);
        }
    }
}
