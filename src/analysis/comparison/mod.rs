//! Which call paths got slower or faster between two runs.

pub(crate) mod account;
mod fingerprint;
pub(crate) mod flames;
pub(crate) mod functions;
mod gaps;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

use self::fingerprint::fingerprint;
use self::flames::{Flames, flames};
use self::gaps::{GapFinder, Gaps};
use super::bill::Moments;
use super::frames::{Frames, NamedTree};
use crate::error::{Error, Result};
use crate::model::{
    AnomalyTable, COMPUTATION, CallTree, ContainerId, Frame, Location, NameId, Names, PathId, ProblemKind,
    Run, TimeUnit,
};

/// A change is real beyond this many standard errors.
const SURE: f64 = 3.0;
/// And only if it is this share of the larger run's time.
const NOTABLE: f64 = 0.001;
/// Less is what rounding leaves of nothing.
const LEAST_SECONDS: f64 = 1e-12;

/// What changed. Pairs are (first run, second run).
pub(crate) struct Changes {
    pub identical: bool,
    pub durations: [f64; 2],
    pub ranks: [u64; 2],
    /// Real changes first, each the largest first.
    pub paths: Vec<PathChange>,
    pub flames: Flames,
}

/// One call path in both runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PathChange {
    /// Its functions.
    pub frames: Frames,
    /// `slower`, `faster`, `appeared`, `vanished`, or `same` if within the threshold or the scatter.
    pub verdict: &'static str,
    /// Its exclusive time per rank; for databases, that of its anomalies.
    pub times: [f64; 2],
    /// The standard error of their difference, from the scatter of the calls.
    pub scatter: f64,
    /// Its numbers of calls.
    pub counts: [u64; 2],
    /// Its numbers of anomalies.
    pub anomalies: [u64; 2],
    /// It ends in an MPI call, whose time includes waiting for others.
    #[serde(skip)]
    pub(crate) is_mpi: bool,
    /// The index of its box in the flame graph.
    #[serde(skip)]
    pub(crate) flame: Option<usize>,
}

/// What a change must clear to be real, beside its scatter.
#[derive(Clone, Copy)]
struct Bar {
    /// A share of its own time.
    threshold: f64,
    /// A time.
    notable: f64,
}

impl Bar {
    fn is_cleared(self, [before, after]: [f64; 2], scatter: f64) -> bool {
        (after - before).abs() > (SURE * scatter).max(self.threshold * before).max(self.notable)
    }
}

/// The call paths of both runs.
#[derive(Default)]
struct Common {
    tree: CallTree,
    names: Names,
    mpi_calls: HashSet<NameId>,
}

#[derive(Clone, Copy, Default)]
struct Calls {
    times: Moments,
    anomalies: u64,
}

impl Calls {
    fn of(time: f64) -> Self {
        Self { times: Moments::of(time), anomalies: 0 }
    }

    fn add(&mut self, other: Self) {
        self.times.add(other.times);
        self.anomalies += other.anomalies;
    }
}

/// Adds a run's paths to the common tree, and returns their moments there. Its times are multiplied by `scale`.
/// With `moves_gaps`, its computation is returned apart.
fn measure(
    run: &Run,
    anomalies: &AnomalyTable,
    scale: f64,
    moves_gaps: bool,
    Common { tree, names, mpi_calls }: &mut Common,
) -> (HashMap<PathId, Calls>, Gaps) {
    let (own, mut common, mut all) =
        (&anomalies.tree, vec![PathId::ROOT], HashMap::<PathId, Calls>::default());
    let functions = run.functions();
    for path in own.paths() {
        let name = names.intern(run.catalog.names.common_spelling(own[path].name, &functions).as_bytes());
        mpi_calls.extend(functions.get(own[path].name).map(|_| name));
        common.push(tree.intern(Frame {
            caller: common[own[path].caller.index()],
            name,
            location: Location::default(),
        }));
    }
    let computation = run.catalog.names.find(COMPUTATION.as_bytes()).filter(|_| moves_gaps);
    let of_track = |states| {
        let (mut found, mut finder) = (HashMap::<PathId, Calls>::default(), GapFinder::default());
        own.calls(states, |call| {
            let (name, path, time) = (own[call.path].name, common[call.path.index()], call.exclusive * scale);
            if Some(name) == computation {
                return finder.computation(path, time);
            } else if moves_gaps && functions.get(name).is_some() {
                finder.call(path);
            }
            found.entry(path).or_default().add(Calls::of(time))
        });
        (found, finder.finish())
    };
    let mut gaps = Gaps::default();
    for (found, found_gaps) in run.tables.states.par_iter().map(of_track).collect::<Vec<_>>() {
        found.into_iter().for_each(|(path, moments)| all.entry(path).or_default().add(moments));
        found_gaps.into_iter().for_each(|(gap, moments)| gaps.entry(gap).or_default().add(moments));
    }
    for anomaly in anomalies.blocks.iter().flatten() {
        let call = if run.has_all_calls() { Calls::default() } else { Calls::of(anomaly.severity * scale) };
        all.entry(common[anomaly.path.index()]).or_default().add(Calls { anomalies: 1, ..call });
    }
    (all, gaps)
}

pub(crate) fn rank_count(run: &Run, counts: impl Fn(ContainerId) -> bool) -> u64 {
    let owners = run.catalog.owners();
    let ranked =
        run.catalog.container_ids().filter(|&id| !run.has_all_calls() && run.catalog[id].rank.is_some());
    HashSet::from_iter(
        run.uncropped()
            .tables
            .states
            .iter()
            .map(|states| states.key.container)
            .filter(|&id| counts(id))
            .chain(ranked)
            .map(|id| owners[id.index()]),
    )
    .len()
    .max(1) as u64
}

/// What a run has lost would seem a change in the program, unless the other has lost the same.
fn refuse_unequal_losses(runs: [&Run; 2]) -> Result<()> {
    for (own, other, name) in [(runs[0], runs[1], "run 1"), (runs[1], runs[0], "run 2")] {
        let misleads = |kind: &ProblemKind| {
            if [ProblemKind::MISSING_RANK, ProblemKind::LOST_SYMBOLS].contains(&kind) {
                own.problems.count(kind) > other.problems.count(kind)
            } else {
                kind.loses_calls()
            }
        };
        own.problems.refuse(name, misleads, "that would seem a change in the program")?;
    }
    Ok(())
}

/// Whether their times mean the same.
pub(crate) fn are_comparable(runs: [&Run; 2]) -> bool {
    runs[0].has_all_calls() == runs[1].has_all_calls() && !runs.iter().any(|run| run.time_unit().is_logical())
}

pub(crate) fn check(runs: [&Run; 2]) -> Result<()> {
    if !are_comparable(runs) {
        return Err(Error::Input("compare needs two traces with real times, or two databases".into()));
    }
    refuse_unequal_losses(runs)
}

/// For runs that passed [`check`]. The trees of their anomalies have all their call paths.
pub(crate) fn changes(
    runs: [&Run; 2],
    anomalies: [&AnomalyTable; 2],
    time_unit: TimeUnit,
    threshold: f64,
) -> Changes {
    let scales = runs.map(|run| run.time_unit().size_in(time_unit));
    let mut common = Common::default();
    let ranks = runs.map(|run| rank_count(run, |id| run.has_phase(id)));
    let moves_gaps = runs.iter().any(|run| !run.tables.samples.is_empty());
    let [first, second] =
        [0, 1].map(|side| measure(runs[side], anomalies[side], scales[side], moves_gaps, &mut common));
    let Common { tree, names, mpi_calls } = common;
    let mut measured = [first.0, second.0];
    gaps::place(&tree, [first.1, second.1], &mut measured);
    let moments = |path| [0, 1].map(|side| measured[side].get(&path).copied().unwrap_or_default());
    let times = |path| [0, 1].map(|side| moments(path)[side].times.sum / ranks[side] as f64);
    let (named, whole) = (
        NamedTree::new(&tree, &names),
        [0, 1].map(|side| tree.paths().map(|path| times(path)[side]).sum::<f64>()),
    );
    let bar = Bar { threshold, notable: NOTABLE * whole[0].max(whole[1]) };
    let describe = |path| {
        let (own, [before, after]) = (moments(path), times(path));
        let scatter = [0, 1]
            .map(|side| own[side].times.variance() / (ranks[side] as f64).powi(2))
            .iter()
            .sum::<f64>()
            .sqrt();
        let verdict = match own.map(|own| own.times.count) {
            [0, (1..)] => "appeared",
            [(1..), 0] => "vanished",
            _ if !bar.is_cleared([before, after], scatter) => "same",
            _ if after > before => "slower",
            _ => "faster",
        };
        PathChange {
            frames: named.frames(path),
            verdict,
            times: [before, after],
            scatter,
            counts: own.map(|own| own.times.count),
            anomalies: own.map(|own| own.anomalies),
            is_mpi: mpi_calls.contains(&tree[path].name),
            flame: None,
        }
    };
    let mut paths = Vec::from_iter(tree.paths().map(describe));
    let flames = flames(&tree, &names, &mut paths, bar);
    paths.retain(|path| path.counts != [0; 2]);
    // A caller with no time of its own is a box of the graph, but no change to list.
    let least = LEAST_SECONDS * TimeUnit::Seconds.size_in(time_unit);
    paths
        .iter_mut()
        .filter(|path| path.times[0].max(path.times[1]) < least)
        .for_each(|path| path.verdict = "same");
    let size = |path: &PathChange| (path.times[1] - path.times[0]).abs();
    paths.sort_by(|a, b| (a.verdict == "same").cmp(&(b.verdict == "same")).then(size(b).total_cmp(&size(a))));
    Changes {
        identical: fingerprint(runs[0], anomalies[0]) == fingerprint(runs[1], anomalies[1]),
        durations: [0, 1].map(|side| runs[side].duration() * scales[side]),
        ranks,
        paths,
        flames,
    }
}
