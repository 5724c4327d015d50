//! Makes a table of counters from sampled runs of several sizes, with their functions as its regions.

mod usage;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

use self::usage::{Usage, measure, teams};
use crate::analysis::words::counted;
use crate::error::{Error, Result};
use crate::model::{Architecture, CounterTable, ProblemKind, Problems, Region, Run};

/// A function is a region if it has so many samples at some size.
const ENOUGH_SAMPLES: f64 = 30.0;
/// A loss is real beyond so many standard errors.
const SURE: f64 = 2.0;
/// A counter that grows by less than this share explains nothing, and a smaller share of a loss is not told.
/// The fit knows only the shapes of counters, so it would take noise for a cause.
const MATERIAL: f64 = 0.1;
/// In seconds. Even one that clears a huge page takes less.
const DEAREST_FAULT: f64 = 200e-6;
/// Where a megabyte takes more than a second, the time is not in the bytes.
const DEAREST_BYTE: f64 = 1e-6;

/// The resources that the kernel manages, each with parts of the names of its counters.
const SYSTEM: [(&str, &[&str]); 8] = [
    ("CPU", &["task-clock", "cpu-clock"]),
    ("KERNEL", &["kernel time"]),
    (PAGING, &["page faults", "page-faults", "minor-faults", "major-faults"]),
    ("IO", &["bytes read and written"]),
    ("BLOCKED", &["blocked time"]),
    ("CORES", &["time waiting for a core"]),
    (SWITCHES, &["context-switches", "cpu-migrations"]),
    ("IMBALANCE", &["imbalance time"]),
];
const PAGING: &str = "PAGING";
const SWITCHES: &str = "SWITCHES";

pub(crate) struct Sampled {
    pub table: CounterTable,
    /// What the sizes count.
    pub worker: &'static str,
    /// By region.
    pub accounts: BTreeMap<String, Account>,
    /// The functions that have enough samples at one size, and none at another.
    pub absent: Vec<String>,
    /// The events that some run was asked for, and did not count.
    pub missing_events: BTreeSet<String>,
}

/// Where a region's time went between the first size and that at which it took most, summed over the threads.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub is_mpi: bool,
    /// Whether the loss is more than chance in sampling would give.
    pub is_sure: bool,
    /// The kinds of time that grew, each with its share of their growth, the largest first.
    pub parts: Vec<(Part, f64)>,
    /// At both sizes, if they can have cost that time.
    pub faults: Option<[f64; 2]>,
    pub bytes: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Computing,
    Kernel,
    Blocked,
    Queued,
    Imbalance,
}

impl Part {
    const ALL: [Self; 5] = [Self::Computing, Self::Kernel, Self::Blocked, Self::Queued, Self::Imbalance];

    fn of(self, usage: &Usage) -> f64 {
        match self {
            Self::Computing => usage.computing,
            Self::Kernel => usage.kernel,
            Self::Blocked => usage.blocked,
            Self::Queued => usage.queued,
            Self::Imbalance => usage.imbalance,
        }
    }
}

/// Whether a resource's share of a loss is measured, and not fitted.
pub(crate) fn is_measured(resource: &str) -> bool {
    SYSTEM.iter().any(|own| own.0 == resource)
}

/// Adds the resources that samples and software events tell of. Their rules go over the others.
pub(crate) fn with_system_resources(mut architecture: Architecture) -> Architecture {
    for (resource, parts) in SYSTEM {
        if architecture.resources.iter().all(|(known, _)| !known.eq_ignore_ascii_case(resource)) {
            architecture.resources.push((resource.into(), false));
        }
        architecture.rules.extend(parts.iter().map(|&part| (part.into(), vec![resource.into()])));
    }
    architecture
}

/// Takes the runs of the `chosen` sizes, or all. Each comes with its name.
pub(crate) fn tabulate(runs: &[(String, &Run)], chosen: &[u32]) -> Result<Sampled> {
    runs.iter().try_for_each(|(name, run)| check(name, run))?;
    let by_size = by_size(runs, chosen)?;
    let runs = Vec::from_iter(by_size.values().flatten().copied());
    let wanted =
        runs.iter().flat_map(|run| run.catalog.setup.events.iter().chain(&run.catalog.setup.missing_events));
    let (events, missing_events): (BTreeSet<_>, _) =
        wanted.cloned().partition(|event| runs.iter().all(|run| run.catalog.setup.events.contains(event)));
    let has_stretches = runs.iter().all(|run| !run.whole().tables.stretches.is_empty());
    let procs = Vec::from_iter(by_size.keys().copied().map(f64::from));

    let (mut regions, mut accounts, mut absent) = (Vec::new(), BTreeMap::new(), Vec::new());
    for (name, sizes) in mean_usages(&by_size) {
        if sizes.iter().all(|usage| usage.samples < ENOUGH_SAMPLES) {
            continue;
        } else if sizes.iter().any(|usage| usage.time() <= 0.0) {
            absent.push(name);
            continue;
        }
        let growth = Growth::of(&sizes);
        regions.push(growth.region(&name, &procs, &events, has_stretches));
        accounts.insert(name, growth.account());
    }
    if regions.is_empty() {
        return Err(Error::Input(format!(
            "no function has samples at every size, and {ENOUGH_SAMPLES} at one; record longer runs, or raise --sample-rate"
        )));
    }
    let mut problems = Problems::default();
    runs.iter().for_each(|run| problems.merge(run.problems.clone()));
    let are_ranks =
        by_size.iter().all(|(&size, runs)| runs.iter().all(|run| rank_count(run) == size as usize));
    let worker = if are_ranks { "rank" } else { "thread" };
    Ok(Sampled { table: CounterTable { procs, regions, problems }, worker, accounts, absent, missing_events })
}

fn check(name: &str, run: &Run) -> Result<()> {
    if !run.whole().has_profile() {
        let cause = "this run has no samples, and so no regions; `ranklens record` takes them by default";
        return Err(Error::input(name, cause));
    }
    run.problems.refuse(name, ProblemKind::loses_calls, "what is lost would seem a gain in efficiency")
}

fn rank_count(run: &Run) -> usize {
    run.catalog.containers.iter().filter_map(|container| container.rank).unique().count()
}

fn by_size<'a>(runs: &[(String, &'a Run)], chosen: &[u32]) -> Result<BTreeMap<u32, Vec<&'a Run>>> {
    let mut by_size = BTreeMap::<u32, Vec<&Run>>::new();
    runs.iter().for_each(|&(_, run)| by_size.entry(teams(run).workers() as u32).or_default().push(run));
    if let Some(size) = chosen.iter().find(|size| !by_size.contains_key(size)) {
        let sizes = by_size.keys().join(", ");
        return Err(Error::Usage(format!("no run has the size {size}; they have {sizes} ranks or threads")));
    }
    by_size.retain(|size, _| chosen.is_empty() || chosen.contains(size));
    if by_size.len() < 2 {
        let size = by_size.keys().next().copied().unwrap_or_default();
        return Err(Error::Input(format!(
            "counters needs runs of at least two sizes, and of five to fit counters; there is only that of {}. \
             Record the same problem with other numbers of ranks or threads",
            counted(size.into(), "working thread")
        )));
    }
    Ok(by_size)
}

/// For each function, its mean usage at each size.
fn mean_usages(by_size: &BTreeMap<u32, Vec<&Run>>) -> BTreeMap<String, Vec<Usage>> {
    let mut functions = BTreeMap::new();
    for (index, runs) in by_size.values().enumerate() {
        let measured: Vec<_> = runs.par_iter().map(|run| measure(run)).collect();
        for (name, usage) in measured.into_iter().flatten() {
            let sizes = functions.entry(name).or_insert_with(|| vec![Usage::default(); by_size.len()]);
            sizes[index].add(&usage, 1.0 / runs.len() as f64);
        }
    }
    functions
}

/// One function over the sizes.
struct Growth<'a> {
    sizes: &'a [Usage],
    first: &'a Usage,
    /// Where it takes most time.
    worst: &'a Usage,
}

impl<'a> Growth<'a> {
    fn of(sizes: &'a [Usage]) -> Self {
        let worst = sizes.iter().max_by(|a, b| a.time().total_cmp(&b.time())).unwrap_or(&sizes[0]);
        Self { sizes, first: &sizes[0], worst }
    }

    fn lost(&self) -> f64 {
        self.worst.time() - self.first.time()
    }

    fn is_sure(&self) -> bool {
        self.lost() > SURE * (self.first.variance + self.worst.variance).sqrt()
    }

    /// The share of some kinds of time in all that grew.
    fn share(&self, parts: &[Part]) -> f64 {
        let grown = |parts: &[Part]| -> f64 {
            parts.iter().map(|part| (part.of(self.worst) - part.of(self.first)).max(0.0)).sum()
        };
        if self.is_sure() { grown(parts) / grown(&Part::ALL) } else { 0.0 }
    }

    /// The share of the loss that a counter can have caused, if it costs time of these kinds.
    fn share_of(&self, counter: impl Fn(&Usage) -> f64, parts: &[Part]) -> f64 {
        if counter(self.worst) > (1.0 + MATERIAL) * counter(self.first) { self.share(parts) } else { 0.0 }
    }

    fn share_of_faults(&self, faults: impl Fn(&Usage) -> f64) -> f64 {
        let most_cost = (faults(self.worst) - faults(self.first)).max(0.0) * DEAREST_FAULT;
        self.share_of(faults, &[Part::Kernel]).min(most_cost / self.lost())
    }

    fn share_of_io(&self) -> f64 {
        let most_cost = (self.worst.bytes - self.first.bytes).max(0.0) * DEAREST_BYTE;
        self.share_of(|usage| usage.bytes, &[Part::Kernel, Part::Blocked]).min(most_cost / self.lost())
    }

    /// None for one that only the fit can judge.
    fn share_of_event(&self, event: &str, count: impl Fn(&Usage) -> f64) -> Option<f64> {
        match SYSTEM.iter().find(|(_, parts)| parts.contains(&event)).map(|own| own.0) {
            Some(PAGING) if event == "major-faults" => {
                Some(self.share_of(count, &[Part::Kernel, Part::Blocked]))
            }
            Some(PAGING) => Some(self.share_of_faults(count)),
            Some(SWITCHES) => Some(self.share_of(count, &[Part::Blocked, Part::Queued])),
            Some(_) => Some(self.share_of(count, &[Part::Computing])),
            None => (self.share_of(count, &[Part::Computing]) < MATERIAL).then_some(0.0),
        }
    }

    fn region(&self, name: &str, procs: &[f64], events: &BTreeSet<String>, has_stretches: bool) -> Region {
        let mut region = Region {
            name: name.into(),
            runtime: self.sizes.iter().zip(procs).map(|(usage, procs)| usage.time() / procs).collect(),
            counters: Vec::new(),
            known_shares: BTreeMap::new(),
            open_share: self.share(&[Part::Computing]),
            per_process: BTreeMap::new(),
        };
        // What MPI uses while it spins is an effect of waiting, and no cause.
        if self.first.is_mpi {
            return region;
        }
        let mut add = |name: &str, value: &dyn Fn(&Usage) -> f64, share: Option<f64>| {
            region.counters.push((name.into(), self.sizes.iter().map(value).collect()));
            region.known_shares.extend(share.map(|share| (name.into(), share)));
        };
        let times = [
            ("kernel time", Part::Kernel),
            ("blocked time", Part::Blocked),
            ("time waiting for a core", Part::Queued),
            ("imbalance time", Part::Imbalance),
        ];
        for (name, part) in times {
            add(name, &|usage| part.of(usage), Some(self.share(&[part])));
        }
        if has_stretches {
            add("page faults", &|usage| usage.faults, Some(self.share_of_faults(|usage| usage.faults)));
            add("bytes read and written", &|usage| usage.bytes, Some(self.share_of_io()));
        }
        for event in events {
            let count = |usage: &Usage| usage.events.get(event).copied().unwrap_or(0.0);
            add(event, &count, self.share_of_event(event, count));
        }
        region
    }

    fn account(&self) -> Account {
        let mut parts = Vec::from(Part::ALL.map(|part| (part, self.share(&[part]))));
        parts.retain(|&(_, share)| share >= MATERIAL);
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        Account {
            is_mpi: self.first.is_mpi,
            is_sure: self.is_sure(),
            parts,
            faults: (self.share_of_faults(|usage| usage.faults) >= MATERIAL)
                .then_some([self.first.faults, self.worst.faults]),
            bytes: (self.share_of_io() >= MATERIAL).then_some([self.first.bytes, self.worst.bytes]),
        }
    }
}
