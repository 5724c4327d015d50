//! Finds states by their names.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

use super::details::{Call, StateRef};
use crate::model::{NameId, Run, States};

#[derive(Serialize)]
pub(crate) struct Longest {
    #[serde(flatten)]
    pub call: Call,
    /// How many states have its name.
    count: u64,
    /// Of its name.
    pub id: NameId,
}

/// One of the states that were looked for.
#[derive(Serialize)]
pub(crate) struct Hit {
    call: Call,
    /// From 0, in order of start.
    number: usize,
    count: usize,
}

fn in_order(run: &Run, a: StateRef, b: StateRef) -> Ordering {
    a.span(run).0.total_cmp(&b.span(run).0).then(a.cmp(&b))
}

fn longest_first(run: &Run, a: StateRef, b: StateRef) -> Ordering {
    b.duration(run).total_cmp(&a.duration(run)).then_with(|| in_order(run, a, b))
}

pub(super) fn longest(run: &Run) -> Vec<Longest> {
    type Best = HashMap<NameId, (StateRef, u64)>;
    let add = |best: &mut Best, name: NameId, state: StateRef, count: u64| {
        let known = best.entry(name).or_insert((state, 0));
        *known = (std::cmp::min_by(known.0, state, |&a, &b| longest_first(run, a, b)), known.1 + count);
    };
    let add_track = |mut best: Best, (track, states): (usize, &States)| {
        states
            .value
            .iter()
            .enumerate()
            .for_each(|(row, &name)| add(&mut best, name, StateRef { track, row }, 1));
        best
    };
    let join = |mut best: Best, other: Best| {
        other.into_iter().for_each(|(name, (state, count))| add(&mut best, name, state, count));
        best
    };
    let best =
        run.tables.states.par_iter().enumerate().fold(Best::default, add_track).reduce(Best::default, join);
    let mut all = Vec::from_iter(best);
    all.sort_unstable_by(|(_, a), (_, b)| longest_first(run, a.0, b.0));
    all.into_iter().map(|(id, (state, count))| Longest { call: state.call(run), count, id }).collect()
}

/// Of the states that have one of these names, the one with a number, or else the longest.
pub(crate) fn hit(run: &Run, names: &HashSet<NameId>, number: Option<usize>) -> Option<Hit> {
    let of_track = |track: usize| {
        let rows = run.tables.states[track].value.iter().enumerate();
        rows.filter(|(_, name)| names.contains(name)).map(move |(row, _)| StateRef { track, row })
    };
    let mut all: Vec<StateRef> =
        (0..run.tables.states.len()).into_par_iter().flat_map_iter(of_track).collect();
    let count = all.len();
    let (state, number) = match number {
        Some(number) => {
            let number = number.checked_rem(count)?;
            (*all.select_nth_unstable_by(number, |&a, &b| in_order(run, a, b)).1, number)
        }
        None => {
            let longest = *all.par_iter().min_by(|&&a, &&b| longest_first(run, a, b))?;
            (longest, all.par_iter().filter(|&&other| in_order(run, other, longest).is_lt()).count())
        }
    };
    Some(Hit { call: state.call(run), number, count })
}
