//! The statistics of a range of time, and the longest call of each name.

use std::cmp::Reverse;
use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::analysis::total::{Total, add_maps};
use crate::model::{NameId, Run, States};

#[derive(Serialize)]
pub(crate) struct Share {
    name: String,
    count: u64,
    /// Exclusive, and within the range.
    time: f64,
}

#[derive(Default)]
struct Sum(u64, Total);

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
        self.1 += other.1;
    }
}

/// The states of all containers that touch a range, the most time first.
pub(crate) fn statistics(run: &Run, from: f64, to: f64) -> Vec<Share> {
    let add = |mut sums: HashMap<NameId, Sum>, states: &States| {
        let (first, end) = (
            states.start.partition_point(|&start| start < from),
            states.start.partition_point(|&start| start <= to),
        );
        let mut around = Vec::from_iter(first.checked_sub(1).into_iter().flat_map(|row| states.lineage(row)));
        around.reverse();
        let mut open: Vec<NameId> = Vec::new();
        for row in around.into_iter().filter(|&row| states.end[row] >= from).chain(first..end) {
            let time = states.end[row].min(to) - states.start[row].max(from);
            open.truncate(states.depth[row] as usize);
            if let Some(&caller) = open.last() {
                *sums.entry(caller).or_default() += Sum(0, -Total::of(time));
            }
            *sums.entry(states.value[row]).or_default() += Sum(1, Total::of(time));
            open.push(states.value[row]);
        }
        sums
    };
    let mut sums = Vec::from_iter(
        run.tables.states.par_iter().fold(HashMap::default, add).reduce(HashMap::default, add_maps),
    );
    sums.sort_unstable_by_key(|(name, sum)| (Reverse(sum.1), *name));
    let describe = |(name, Sum(count, time))| Share {
        name: run.catalog.names.text(name).into(),
        count,
        time: time.time().max(0.0),
    };
    sums.into_iter().map(describe).collect()
}

#[derive(Serialize)]
pub(crate) struct Longest {
    name: String,
    container: u32,
    start: f64,
    end: f64,
}

/// The longest state of each name, the longest first.
pub(crate) fn longest(run: &Run) -> Vec<Longest> {
    let of_track = |states: &States| {
        let (mut rows, duration) = (HashMap::default(), |row: usize| states.end[row] - states.start[row]);
        for (row, &name) in states.value.iter().enumerate() {
            let longest = rows.entry(name).or_insert(row);
            if duration(row) > duration(*longest) {
                *longest = row;
            }
        }
        Vec::from_iter(
            rows.into_iter()
                .map(|(name, row)| (name, states.key.container.0, states.start[row], states.end[row])),
        )
    };
    let mut all: Vec<_> = run.tables.states.par_iter().flat_map_iter(of_track).collect();
    all.par_sort_by(|a, b| (b.3 - b.2).total_cmp(&(a.3 - a.2)).then(a.0.cmp(&b.0)));
    let mut seen = foldhash::HashSet::default();
    let describe = |(name, container, start, end)| Longest {
        name: run.catalog.names.text(name).into(),
        container,
        start,
        end,
    };
    all.into_iter().filter(|entry| seen.insert(entry.0)).map(describe).collect()
}
