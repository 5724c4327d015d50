//! Where the time went, by state, and how evenly over the containers.

use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::sample_sums::teams::{Team, Teams};
use crate::analysis::total::ratio;
use crate::model::{
    ContainerId, ContainerPaths, Functions, NameId, Names, Namesakes, Renaming, Run, States, TrackKey, TypeId,
};
use crate::settle::Calls;

/// The time of all states of one type and value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StateProfile {
    /// The value, such as a function's name.
    pub name: String,
    /// The name of the state type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// How many states there are.
    pub count: u64,
    /// Their time without that of nested states.
    pub exclusive: f64,
    /// Their time with that of nested states. Recursion counts once.
    pub inclusive: f64,
    /// `exclusive` as a share of all time in states of this type.
    pub share: f64,
    /// The largest exclusive time of one rank, or else container, over the mean; 1 is even.
    pub imbalance: f64,
    /// The path of that rank or container; empty for a database, which does not tell.
    pub busiest: String,
    /// Wherever it occurs it is the only state, as is the span that a profiler draws over all that it recorded.
    #[serde(skip)]
    pub(crate) is_alone: bool,
}

/// How evenly the ranks share the time outside MPI.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Balance {
    /// How many containers call MPI.
    pub ranks: u64,
    /// The share of their lifetime that they spend in MPI.
    pub mpi_share: f64,
    /// The mean time outside MPI.
    pub mean: f64,
    /// The largest time outside MPI over the mean; 1 is even.
    pub imbalance: f64,
    /// The rank with the most time outside MPI.
    pub most: Load,
    /// The rank with the least.
    pub least: Load,
    /// Where threads share a rank's work: the share of their time outside MPI in which they have none.
    pub idle_threads: Option<f64>,
}

/// One container's time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Load {
    /// The container's path.
    pub container: String,
    /// Its time.
    pub time: f64,
}

pub(crate) struct Profile {
    /// The largest exclusive time first.
    pub states: Vec<StateProfile>,
    pub balance: Option<Balance>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    count: u64,
    exclusive: f64,
    inclusive: f64,
    /// It is named after one of MPI's functions, and is the program's own.
    is_namesake: bool,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.exclusive += other.exclusive;
        self.inclusive += other.inclusive;
        self.is_namesake |= other.is_namesake;
    }

    /// For a sum over so many ranks, of which one has the `largest` exclusive time.
    fn imbalance(&self, largest: f64, ranks: usize) -> f64 {
        /// Less of its inclusive time is what rounding leaves to a state that its callees fill.
        const ROUNDING: f64 = 1e-9;
        if self.exclusive > ROUNDING * self.inclusive {
            ratio(largest * ranks as f64, self.exclusive, 1.0)
        } else {
            1.0
        }
    }
}

/// For each track, its values in order of first use.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tallies(BTreeMap<TrackKey, IndexMap<NameId, Tally, RandomState>>);

impl Tallies {
    pub fn add(&mut self, names: &Names, tracks: &[States]) {
        let fresh: Vec<_> = tracks.par_iter().with_max_len(1).map(|states| tally(names, states)).collect();
        tracks.iter().zip(fresh).for_each(|(track, values)| self.add_track(track.key, values));
    }

    fn add_track(&mut self, key: TrackKey, values: impl IntoIterator<Item = (NameId, Tally)>) {
        let known = self.0.entry(key).or_default();
        values.into_iter().for_each(|(value, tally)| known.entry(value).or_default().add(tally));
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        for (key, values) in other.0 {
            self.add_track(
                renaming.track(key),
                values.into_iter().map(|(value, tally)| (renaming.name(value), tally)),
            );
        }
    }

    pub fn containers(&self) -> impl Iterator<Item = ContainerId> {
        self.0.keys().map(|track| track.container)
    }

    pub fn states(&self) -> u64 {
        self.0.values().flat_map(IndexMap::values).map(|tally| tally.count).sum()
    }
}

/// Each value of a track with its tally, in order of first use.
fn tally(names: &Names, states: &States) -> Vec<(NameId, Tally)> {
    let mut tallies: Vec<(NameId, Tally)> = Vec::new();
    // For each value: its place in `tallies`, and the depth and row of its outermost open state.
    let mut places: HashMap<NameId, (usize, usize, usize)> = HashMap::default();
    let mut ancestors: Vec<usize> = Vec::new();
    for (row, exclusive) in states.exclusive().into_iter().enumerate() {
        let (value, depth) = (states.value[row], states.depth[row] as usize);
        let (place, outer_depth, outer_row) = places.entry(value).or_insert_with(|| {
            tallies.push((value, Tally::default()));
            (tallies.len() - 1, depth, row)
        });
        ancestors.truncate(depth);
        let is_outermost = ancestors.get(*outer_depth) != Some(outer_row);
        if is_outermost {
            (*outer_depth, *outer_row) = (depth, row);
        }
        if !states.is_open(row) {
            let inclusive = if is_outermost { states.end[row] - states.start[row] } else { 0.0 };
            tallies[*place].1.add(Tally { count: 1, exclusive, inclusive, is_namesake: false });
        }
        ancestors.push(row);
    }
    for name in Namesakes::among(names, places.keys().copied()).own_in(states) {
        tallies[places[&name].0].1.is_namesake = true;
    }
    tallies
}

pub(crate) fn profile(run: &Run, tallies: &Tallies, teams: &Teams, paths: &ContainerPaths) -> Profile {
    let owners = run.catalog.owners();
    let mut types: HashMap<TypeId, (HashSet<ContainerId>, f64)> = HashMap::default();
    let mut values: BTreeMap<(TypeId, NameId), (Tally, BTreeMap<ContainerId, f64>)> = BTreeMap::new();
    let mut accompanied = HashSet::default();
    for (track, tallies) in &tallies.0 {
        if tallies.values().map(|tally| tally.count).sum::<u64>() > 1 {
            accompanied.extend(tallies.keys().map(|&value| (track.type_id, value)));
        }
        let owner = owners[track.container.index()];
        let (type_owners, type_time) = types.entry(track.type_id).or_default();
        type_owners.insert(owner);
        for (&value, &own) in tallies {
            *type_time += own.exclusive;
            let (sum, by_owner) = values.entry((track.type_id, value)).or_default();
            sum.add(own);
            *by_owner.entry(owner).or_default() += own.exclusive;
        }
    }
    let names = &run.catalog.names;
    let describe = |(&(type_id, value), (sum, by_owner)): (_, &(Tally, BTreeMap<ContainerId, f64>))| {
        let (type_owners, type_time) = &types[&type_id];
        let (&busiest, largest) =
            by_owner.iter().rev().max_by(|a, b| a.1.total_cmp(b.1)).expect("a value has a state");
        StateProfile {
            name: names.text(value).into(),
            type_name: names.text(run.catalog[type_id].name).into(),
            count: sum.count,
            exclusive: sum.exclusive,
            inclusive: sum.inclusive,
            share: ratio(sum.exclusive, *type_time, 0.0),
            imbalance: sum.imbalance(*largest, type_owners.len()),
            busiest: paths.of(busiest),
            is_alone: !accompanied.contains(&(type_id, value)),
        }
    };
    let mut states: Vec<StateProfile> = values.iter().map(describe).collect();
    states.extend(stored_profile(run));
    states.sort_by(|a, b| b.exclusive.total_cmp(&a.exclusive).then_with(|| a.name.cmp(&b.name)));
    Profile { states, balance: balance(run, tallies, teams, paths) }
}

fn stored_profile(run: &Run) -> impl Iterator<Item = StateProfile> {
    let functions = run.stored_totals();
    let total = functions.iter().map(|function| function.exclusive).sum();
    functions.iter().map(move |function| StateProfile {
        name: run.catalog.names.text(function.name).into(),
        type_name: "Function".into(),
        count: function.count,
        exclusive: function.exclusive,
        inclusive: function.inclusive,
        share: ratio(function.exclusive, total, 0.0),
        imbalance: 1.0,
        busiest: String::new(),
        is_alone: false,
    })
}

fn balance(run: &Run, tallies: &Tallies, teams: &Teams, paths: &ContainerPaths) -> Option<Balance> {
    let namesakes = tallies.0.values().flatten().filter(|(_, tally)| tally.is_namesake);
    let functions = Functions::by_name(&run.catalog).without(namesakes.map(|(&name, _)| name));
    let mut in_mpi: BTreeMap<ContainerId, f64> = BTreeMap::new();
    for (track, tallies) in &tallies.0 {
        let calls = tallies.iter().filter(|(value, _)| functions.get(**value).is_some());
        if let Some(time) = calls.map(|(_, tally)| tally.exclusive).reduce(|a, b| a + b) {
            // Two types of one container describe the same time twice.
            let known = in_mpi.entry(track.container).or_default();
            *known = known.max(time);
        }
    }
    // A rank that makes no MPI call within a phase still works in it.
    let whole = run.focus.iter().flat_map(|_| Calls::of(run.whole()).threads);
    let callers = whole.filter(|own| !own.rows.is_empty() && !own.is_course()).map(|thread| thread.container);
    callers.filter(|&id| run.has_phase(id)).for_each(|id| _ = in_mpi.entry(id).or_default());
    let lifetime = |id: ContainerId| run.lifetime(id);
    let outside = in_mpi.iter().map(|(&id, &time)| (id, (lifetime(id) - time).max(0.0)));
    let most = outside.clone().rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let least = outside.clone().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let lifetimes: f64 = in_mpi.keys().map(|&id| lifetime(id)).sum();
    let mean = outside.map(|(_, time)| time).sum::<f64>() / in_mpi.len() as f64;
    // Below this, the time outside MPI is the rounding of the trace's times.
    let works = most.1 > lifetime(most.0) * 1e-6;
    let load = |(id, time)| Load { container: paths.of(id), time };
    Some(Balance {
        ranks: in_mpi.len() as u64,
        mpi_share: ratio(in_mpi.values().sum(), lifetimes, 0.0),
        mean,
        imbalance: if works { most.1 / mean } else { 1.0 },
        most: load(most),
        least: load(least),
        idle_threads: idle_threads(teams),
    })
}

fn idle_threads(teams: &Teams) -> Option<f64> {
    let times = |team: &Team| {
        let useful = team.useful(team.outside_mpi).into_iter().sum::<f64>();
        (useful, team.outside_mpi * team.members.len() as f64)
    };
    let hybrid = teams.list.iter().filter(|team| team.is_hybrid);
    let (useful, outside) = hybrid.map(times).reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
    Some((1.0 - ratio(useful, outside, 1.0)).max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_rounding_leaves_to_one_rank_is_no_imbalance() {
        let on_one_of_five =
            |exclusive| Tally { exclusive, inclusive: 8.5, ..Tally::default() }.imbalance(exclusive, 5);
        assert_eq!([0.0, 2e-16, 0.5].map(on_one_of_five), [1.0, 1.0, 5.0]);
    }
}
