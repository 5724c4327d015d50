//! What identifies a run, how it was measured, and how its threads' time is parted.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::analysis::sample_sums::teams::Teams;
use crate::analysis::sample_sums::{SampleSums, Times};
use crate::model::{
    Catalog, ContainerId, ContainerPaths, Count, NameId, Renaming, Sampling, Setup, ThreadState,
};

/// What identifies a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunSetup {
    /// The words that started the first rank.
    pub command: Vec<String>,
    /// As it names itself.
    pub mpi_library: Option<String>,
    /// In order of their first ranks.
    pub hosts: Vec<String>,
    /// How many ranks there are.
    pub ranks: u64,
    /// How many threads they have, without MPI's own.
    pub threads: u64,
    /// Its `source` and `rate`, if the run was sampled.
    pub(crate) sampling: Option<Sampling>,
    /// What was counted, over all threads.
    pub events: BTreeMap<String, u64>,
    /// The events that were wanted, and that the machine cannot count.
    pub missing_events: Vec<String>,
}

/// The sampled time of some threads, by what they did.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct SampledTime {
    /// On the processor, outside the kernel.
    pub running: f64,
    /// In system calls and page faults.
    pub kernel: f64,
    /// Off the processor, as in a sleep, a write or a lock.
    pub blocked: f64,
    /// Waiting for a core.
    pub queued: f64,
    /// Waiting for work, as in the OpenMP runtime.
    pub idle: f64,
    /// How many samples the first three rest on.
    pub samples: u64,
    /// The time of all functions, without the sleeps of threads beside the work.
    #[serde(skip)]
    pub(crate) counted: f64,
}

/// One thread's sampled time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SampledThread {
    /// The container's path.
    pub container: String,
    /// Whether it shares its rank's work, as a logger or an unused pool does not.
    pub is_working: bool,
    /// Its time.
    #[serde(flatten)]
    pub time: SampledTime,
}

impl SampledTime {
    pub(crate) fn of(times: &Times) -> Self {
        Self {
            running: times.get(ThreadState::Running),
            kernel: times.get(ThreadState::Kernel),
            blocked: times.get(ThreadState::Blocked),
            queued: times.get(ThreadState::Queued),
            idle: times.get(ThreadState::Idle),
            samples: times.samples,
            counted: times.active(),
        }
    }

    /// The time of all functions.
    pub(crate) fn active(&self) -> f64 {
        self.running + self.kernel + self.blocked
    }
}

/// The sum of each event on each thread.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct EventSums(HashMap<(NameId, ContainerId), EventSum>);

/// Samples and stretches count the same events twice, and each may miss some.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct EventSum {
    of_samples: u64,
    of_stretches: u64,
}

impl EventSums {
    pub fn add(&mut self, counts: &[Count]) {
        for count in counts {
            let (of_samples, of_stretches) =
                if count.stack.is_some() { (count.value, 0) } else { (0, count.value) };
            self.add_sum((count.event, count.container), EventSum { of_samples, of_stretches });
        }
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        other
            .0
            .into_iter()
            .for_each(|((event, thread), sum)| self.add_sum((renaming.name(event), thread), sum));
    }

    fn add_sum(&mut self, key: (NameId, ContainerId), more: EventSum) {
        let sum = self.0.entry(key).or_default();
        sum.of_samples = sum.of_samples.saturating_add(more.of_samples);
        sum.of_stretches = sum.of_stretches.saturating_add(more.of_stretches);
    }

    fn totals(&self, catalog: &Catalog) -> BTreeMap<String, u64> {
        let mut totals = BTreeMap::from_iter(catalog.setup.events.iter().map(|event| (event.clone(), 0_u64)));
        for (&(event, _), sum) in &self.0 {
            let total = totals.entry(catalog.names.text(event).into()).or_default();
            *total = total.saturating_add(sum.of_samples.max(sum.of_stretches));
        }
        totals
    }
}

/// None if the input tells nothing of it.
pub(crate) fn setup(catalog: &Catalog, events: &EventSums) -> Option<RunSetup> {
    if catalog.setup == Setup::default() {
        return None;
    }
    let Setup { command, mpi_library, sampling, missing_events, .. } = catalog.setup.clone();
    let threads = catalog.containers.iter().filter(|container| container.rank.is_some());
    let hosts = threads.clone().sorted_by_key(|thread| thread.rank).filter_map(|thread| thread.host).unique();
    Some(RunSetup {
        command,
        mpi_library,
        hosts: hosts.map(|host| catalog.names.text(host).into()).collect(),
        ranks: threads.clone().map(|thread| thread.rank).unique().count() as u64,
        threads: threads.count() as u64,
        sampling,
        events: events.totals(catalog),
        missing_events,
    })
}

/// In the order of their containers.
pub(crate) fn sampled_threads(
    spent: &SampleSums,
    teams: &Teams,
    paths: &ContainerPaths,
) -> Vec<SampledThread> {
    let mut threads = BTreeMap::<ContainerId, Times>::new();
    spent.iter().for_each(|(thread, _, times)| *threads.entry(thread).or_default() += times);
    let describe = |(id, times)| SampledThread {
        container: paths.of(id),
        is_working: teams.has(id),
        time: SampledTime::of(&times),
    };
    threads.into_iter().map(describe).collect()
}

/// None without samples.
pub(crate) fn sampled_time(spent: &SampleSums, teams: &Teams) -> Option<SampledTime> {
    let all = spent.iter().map(|(_, _, times)| times).sum();
    let counted: Times = spent.iter().map(|(thread, _, times)| teams.time_that_counts(thread, times)).sum();
    (!spent.is_empty()).then(|| SampledTime { counted: counted.active(), ..SampledTime::of(&all) })
}
