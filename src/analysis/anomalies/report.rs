//! Anomalies summed up and named, for a trace or a database alike.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::Detection;
use super::causes::{Diagnoses, Diagnosis, Held, cause};
use super::selection::{Bins, Filter};
use super::tally::{Sums, Tally};
use super::totals::{RankTotal, Totals, slot};
use crate::analysis::frames::{Frames, NamedTree};
use crate::analysis::sampled::{FunctionExcess, Reason, Usage, is_sampled};
use crate::model::{Anomaly, ContainerId, ContainerPaths, PathId, Run};

/// The anomalies of one function.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionAnomalies<Path = PathAnomalies> {
    /// The function.
    pub name: String,
    /// Their size.
    #[serde(flatten)]
    pub sums: Sums,
    /// The paths along which it was called.
    pub call_paths: Vec<Path>,
}

/// The anomalies of one call path.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PathAnomalies {
    /// `CS1` for the path of the largest severity in the whole run, and so on.
    pub id: String,
    /// The functions on it.
    pub frames: Frames,
    /// Where the last of them was called, such as `solver.c:88`, if that is known.
    pub location: Option<String>,
    /// Their size.
    #[serde(flatten)]
    pub sums: Sums,
    #[serde(skip)]
    pub(crate) path: PathId,
}

/// The anomalies of one call path within a severity bin.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PathShare {
    /// As [`PathAnomalies::id`].
    pub id: String,
    /// Their size.
    #[serde(flatten)]
    pub sums: Sums,
}

/// The anomalies whose severity lies in one range.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SeverityBin {
    /// Such as `0.1` for the first tenth.
    pub label: String,
    /// The lower edge.
    pub from: f64,
    /// The upper edge.
    pub to: f64,
    /// Their size.
    #[serde(flatten)]
    pub sums: Sums,
    /// Their functions.
    pub functions: Vec<FunctionAnomalies<PathShare>>,
}

/// The anomalies of one rank.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RankAnomalies {
    /// The container's path.
    pub container: String,
    /// Its rank, if it has one.
    pub rank: Option<u32>,
    /// Their size.
    #[serde(flatten)]
    pub sums: Sums,
    /// How many start in each of 32 equal parts of the time.
    pub over_time: Vec<u64>,
}

/// One anomaly.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OneAnomaly {
    /// Such as `A17`; the same whenever this input is read with this detector.
    pub id: String,
    /// The function.
    pub function: String,
    /// The id of its call path.
    pub call_path: String,
    /// The container's path.
    pub container: String,
    /// The rank, if known.
    pub rank: Option<u32>,
    /// The thread, if known.
    pub thread: Option<u32>,
    /// The host, if known.
    pub host: Option<String>,
    /// When the call began.
    pub start: f64,
    /// Its inclusive time.
    pub duration: f64,
    /// Its exclusive time.
    pub severity: f64,
    /// The usual time, if known.
    pub usual: Option<f32>,
    /// The excess of `severity` over that.
    pub time_lost: Option<f64>,
    /// The detector's score, if known.
    pub score: Option<f32>,
    /// For an MPI call: whom it waited for, and what that rank was doing.
    pub waited_for: Option<String>,
    /// Why it took so long, if the figures decide.
    pub cause: Option<Reason>,
    /// For one that was waiting: the id of the anomaly that it waited for, maybe through other ranks.
    pub caused_by: Option<String>,
    /// The sampled function that has most of its extra time.
    pub spent_in: Option<String>,
    /// That function, and others that took longer than in a usual call.
    pub differences: Vec<FunctionExcess>,
    /// How it spent its time, if the run was sampled.
    pub figures: Option<Usage>,
    /// The mean figures of the calls of its path that took about the usual time.
    pub usual_figures: Option<Usage>,
    /// It is a sampled MPI call, whose figures look alike whether it works or waits.
    #[serde(skip)]
    pub(crate) is_in_mpi: bool,
}

/// Turns ids into the names that results have.
pub(crate) struct Describer<'a> {
    pub run: &'a Run,
    pub detection: &'a Detection,
    pub containers: ContainerPaths<'a>,
    pub owners: Vec<ContainerId>,
    pub named: Arc<NamedTree>,
    diagnoses: Option<&'a Diagnoses>,
    /// By number, for those that waited. None if that was not looked into.
    holds: Option<&'a HashMap<u64, Held>>,
}

/// A key, the sum of its members, and the members.
type Group<K, M> = (K, Tally, Vec<(M, Tally)>);

fn grouped<K: Hash + Eq, M>(members: impl IntoIterator<Item = (K, M, Tally)>) -> Vec<Group<K, M>> {
    let mut groups: HashMap<K, (Tally, Vec<(M, Tally)>)> = HashMap::default();
    for (key, member, tally) in members {
        let (sum, list) = groups.entry(key).or_default();
        *sum += tally;
        list.push((member, tally));
    }
    groups.into_iter().map(|(key, (sum, list))| (key, sum, list)).collect()
}

impl<'a> Describer<'a> {
    pub fn new(run: &'a Run, detection: &'a Detection) -> Self {
        let named = detection.named.clone();
        Self {
            run,
            detection,
            containers: ContainerPaths::new(&run.catalog),
            owners: run.catalog.owners(),
            named,
            diagnoses: None,
            holds: None,
        }
    }

    pub fn diagnosed_by(self, diagnoses: &'a Diagnoses) -> Self {
        Self { diagnoses: Some(diagnoses), ..self }
    }

    pub fn explained_by(self, holds: Option<&'a HashMap<u64, Held>>) -> Self {
        Self { holds, ..self }
    }

    /// Whether it can tell the causes of slow steps, and how much they lost.
    pub fn knows_causes(&self) -> bool {
        self.diagnoses.is_some() && is_sampled(self.run) && self.detection.ranks_by_time_lost()
    }

    pub(super) fn diagnosis(&self, number: u64) -> Option<&'a Diagnosis> {
        self.diagnoses?.get(number)
    }

    fn held(&self, number: u64) -> Option<&'a Held> {
        self.holds?.get(&number)
    }

    pub fn cause(&self, number: u64, anomaly: &Anomaly) -> Option<Reason> {
        let waited = self.holds.map(|_| self.held(number).map_or(0.0, |held| held.waited));
        cause(anomaly, self.diagnosis(number), waited)
    }

    /// The anomaly that this one is a victim of.
    pub(super) fn slow_step(&self, number: u64, anomaly: &Anomaly) -> Option<u64> {
        self.held(number)?.slow_step.filter(|_| self.cause(number, anomaly) == Some(Reason::Waiting))
    }

    pub fn path_id(&self, path: PathId) -> String {
        format!("CS{}", self.detection.path_number(path))
    }

    pub fn one(&self, number: u64, anomaly: &Anomaly) -> OneAnomaly {
        let (names, container) = (&self.run.catalog.names, &self.run.catalog[anomaly.container]);
        let diagnosis = self.diagnosis(number);
        let difference = diagnosis.map(|own| &own.difference);
        OneAnomaly {
            id: format!("A{number}"),
            function: names.text(self.detection.table.tree[anomaly.path].name).into(),
            call_path: self.path_id(anomaly.path),
            container: self.containers.of(anomaly.container),
            rank: container.rank,
            thread: container.thread,
            host: container.host.map(|host| names.text(host).into()),
            start: anomaly.start,
            duration: anomaly.duration,
            severity: anomaly.severity,
            usual: Some(anomaly.usual).filter(|usual| usual.is_finite()),
            time_lost: Tally::of(anomaly).sums().time_lost,
            score: Some(anomaly.score).filter(|score| score.is_finite()),
            waited_for: self.held(number).and_then(|held| held.words.clone()),
            cause: self.cause(number, anomaly),
            caused_by: self.slow_step(number, anomaly).map(|step| format!("A{step}")),
            spent_in: difference.and_then(|own| Some(own.seat.as_ref()?.function.name.clone())),
            differences: difference.map(|own| own.functions.clone()).unwrap_or_default(),
            figures: diagnosis.and_then(|own| own.figures),
            is_in_mpi: diagnosis.is_some_and(|own| own.role.is_some()),
            usual_figures: diagnosis.and_then(|own| own.usual_figures),
        }
    }

    pub fn worst(&self, count: usize, chosen: impl Fn(&Anomaly) -> bool + Sync) -> Vec<OneAnomaly> {
        let numbers = self.detection.worst(count, chosen);
        numbers.into_iter().filter_map(|number| Some(self.one(number, self.detection.get(number)?))).collect()
    }

    /// The whole, the functions and the bins.
    pub fn hierarchy(
        &self,
        filter: &Filter,
        scale: Bins,
    ) -> (Sums, Vec<FunctionAnomalies>, Vec<SeverityBin>) {
        let detection = self.detection;
        let bin_of = |anomaly: &Anomaly| scale.of(anomaly.severity, detection.extent);
        self.arranged(
            &detection.tally_by(|anomaly| filter.keeps(anomaly).then(|| (bin_of(anomaly), anomaly.path))),
            scale,
        )
    }

    pub fn arranged(
        &self,
        cells: &HashMap<(i16, PathId), Tally>,
        scale: Bins,
    ) -> (Sums, Vec<FunctionAnomalies>, Vec<SeverityBin>) {
        let detection = self.detection;
        let paths = grouped(cells.iter().map(|(&(_, path), &tally)| (path, (), tally)));
        let paths = Vec::from_iter(paths.into_iter().map(|(path, tally, _)| (path, tally)));
        let mut whole = Tally::default();
        paths.iter().for_each(|&(_, tally)| whole += tally);

        let with_frames = |path, sums| PathAnomalies {
            id: self.path_id(path),
            frames: self.named.frames(path),
            location: self.named.frames(path).location(),
            sums,
            path,
        };
        let functions = self.functions(paths, |tally| detection.order(tally), with_frames);
        let by_severity = |tally: &Tally| Reverse((tally.severity, tally.count));
        let mut bins = grouped(cells.iter().map(|(&(bin, path), &tally)| (bin, path, tally)));
        bins.sort_unstable_by_key(|(bin, tally, _)| (by_severity(tally), *bin));
        let describe_bin = |(bin, tally, paths): (i16, Tally, _)| {
            let (label, from, to) = scale.describe(bin, detection.extent);
            let functions =
                self.functions(paths, by_severity, |path, sums| PathShare { id: self.path_id(path), sums });
            SeverityBin { label, from, to, sums: tally.sums(), functions }
        };
        (whole.sums(), functions, bins.into_iter().map(describe_bin).collect())
    }

    fn functions<P, O: Ord>(
        &self,
        paths: Vec<(PathId, Tally)>,
        order: impl Fn(&Tally) -> O,
        describe: impl Fn(PathId, Sums) -> P,
    ) -> Vec<FunctionAnomalies<P>> {
        let (tree, names) = (&self.detection.table.tree, &self.run.catalog.names);
        let mut functions = grouped(paths.into_iter().map(|(path, tally)| (tree[path].name, path, tally)));
        functions.sort_unstable_by_key(|(name, tally, _)| (order(tally), &names[*name]));
        let describe_function = |(name, tally, mut paths): (_, Tally, Vec<(PathId, Tally)>)| {
            paths.sort_unstable_by_key(|(path, tally)| (order(tally), self.detection.path_number(*path)));
            let call_paths = paths.iter().map(|(path, tally)| describe(*path, tally.sums())).collect();
            FunctionAnomalies { name: names.text(name).into(), sums: tally.sums(), call_paths }
        };
        functions.into_iter().map(describe_function).collect()
    }

    pub fn over_ranks_and_time(
        &self,
        filter: &Filter,
        span: (f64, f64),
        slots: usize,
    ) -> HashMap<(ContainerId, usize), Tally> {
        self.detection.tally_by(|anomaly| {
            filter
                .keeps(anomaly)
                .then(|| (self.owners[anomaly.container.index()], slot(anomaly, span, slots)))
        })
    }

    pub fn ranks(&self, totals: &Totals) -> Vec<RankAnomalies> {
        let mut ranks = Vec::from_iter(&totals.ranks);
        ranks.sort_unstable_by_key(|&(owner, own)| (self.detection.order(&own.tally), owner));
        let describe = |(&owner, own): (&ContainerId, &RankTotal)| RankAnomalies {
            container: self.containers.of(owner),
            rank: self.run.catalog[owner].rank,
            sums: own.tally.sums(),
            over_time: own.over_time.into(),
        };
        ranks.into_iter().map(describe).collect()
    }
}
