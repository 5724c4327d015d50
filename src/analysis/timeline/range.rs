//! The sums of each name over ranges of time.

use std::cmp::Reverse;
use std::ops::AddAssign;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::analysis::total::{Total, add_into, add_maps};
use crate::model::{NameId, Run, States};

/// The times are those within the range.
#[derive(Serialize)]
pub(crate) struct Share {
    pub name: String,
    pub count: u64,
    /// Exclusive.
    pub time: f64,
    /// A call within another of its name is not added again.
    pub inclusive: f64,
}

#[derive(Default)]
struct Sum {
    count: u64,
    exclusive: Total,
    inclusive: Total,
}

impl AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.exclusive += other.exclusive;
        self.inclusive += other.inclusive;
    }
}

type Sums = HashMap<NameId, Sum>;

/// For each range between two edges, the states of all containers, the most time first. A state is counted in the
/// first range that has it.
pub(crate) fn statistics(run: &Run, edges: &[f64]) -> Vec<Vec<Share>> {
    let blank = || Vec::from_iter(edges.iter().skip(1).map(|_| Sums::default()));
    let add = |mut sums: Vec<Sums>, states: &States| {
        add_track(&mut sums, states, edges, run.span().1);
        sums
    };
    let join = |some: Vec<Sums>, others| some.into_iter().zip(others).map(|(a, b)| add_maps(a, b)).collect();
    let sums = run.tables.states.par_iter().fold(blank, add).reduce(blank, join);
    sums.into_iter().map(|sums| shares(run, sums)).collect()
}

fn add_track(all: &mut [Sums], states: &States, edges: &[f64], end_of_run: f64) {
    let mut next = states.start.partition_point(|&start| start < edges[0]);
    let mut open = Vec::from_iter(next.checked_sub(1).into_iter().flat_map(|row| states.lineage(row)));
    open.reverse();
    // With each sum, the time up to which calls of its name have been added to the inclusive time.
    let mut own: HashMap<NameId, (Sum, f64)> = HashMap::default();
    for (range, sums) in all.iter_mut().enumerate() {
        let (from, to) = (edges[range], edges[range + 1]);
        let end = next + states.start[next..].partition_point(|&start| start < to || to >= end_of_run);
        let running = std::mem::take(&mut open).into_iter().filter(|&row| states.end[row] > from);
        for row in running.chain(next..end) {
            let (start, until) = (states.start[row].max(from), states.end[row].min(to));
            let time = Total::of(until - start);
            open.truncate(states.depth[row] as usize);
            if let Some((caller, _)) = open.last().and_then(|&caller| own.get_mut(&states.value[caller])) {
                caller.exclusive += -time;
            }
            let (sum, covered) = own.entry(states.value[row]).or_insert_with(|| (Sum::default(), from));
            let inclusive = Total::of((until - start.max(*covered)).max(0.0));
            *sum += Sum { count: u64::from(range == 0 || row >= next), exclusive: time, inclusive };
            *covered = covered.max(until);
            open.push(row);
        }
        add_into(sums, own.drain().map(|(name, (sum, _))| (name, sum)));
        next = end;
    }
}

fn shares(run: &Run, sums: Sums) -> Vec<Share> {
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by_key(|(name, sum)| (Reverse(sum.exclusive), *name));
    let describe = |(name, sum): (NameId, Sum)| Share {
        name: run.catalog.names.text(name).into(),
        count: sum.count,
        time: sum.exclusive.time().max(0.0),
        inclusive: sum.inclusive.time(),
    };
    sums.into_iter().map(describe).collect()
}
