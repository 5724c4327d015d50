//! A folder of perf-dump's jobs. Each job has counted some of the counters, at each number of processes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::hdf5::{Array, Dump, UNREADABLE_ARRAY};
use super::series::{self, MOST_CONFIGURATIONS, MOST_VALUES, Series, TOO_MANY_CONFIGURATIONS, is_runtime};
use crate::error::{Error, Result};
use crate::model::{CounterTable, Place, ProblemKind, Problems};
use crate::read::input::unpacked_name;
use crate::read::limits::DEEPEST_FOLDER;
use crate::read::problems::UNREADABLE_FILE;

const REPEATED: &ProblemKind = &ProblemKind { name: "repeated-counter", action: "kept the first job's" };
const MISSING: &ProblemKind = &ProblemKind { name: "missing-configuration", action: "read the others" };
const OTHER_SIZE: &ProblemKind =
    &ProblemKind { name: "other-size", action: "took the number in the file's name" };

const TOO_MANY: &str = "it has more than 20 million values of single processes, which is the limit";

/// The N of `perf-dump.N.h5`, which may be compressed.
fn procs_in_name(path: &Path) -> Option<u32> {
    let procs = unpacked_name(path)?.strip_prefix("perf-dump.")?.strip_suffix(".h5")?;
    procs.parse().ok().filter(|&procs| procs > 0)
}

/// The files below a folder, by their numbers of processes. Only its name tells one from the program's own HDF5.
pub(in crate::read) fn dumps_in(folder: &Path) -> BTreeMap<u32, Vec<PathBuf>> {
    let mut dumps = BTreeMap::<_, Vec<_>>::new();
    let walk = WalkDir::new(folder).max_depth(DEEPEST_FOLDER).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        if let Some(procs) = procs_in_name(entry.path()) {
            dumps.entry(procs).or_default().push(entry.into_path());
        }
    }
    dumps
}

/// A counter of a region, over the jobs of one configuration.
struct Pool {
    /// The first file that has it.
    place: Place,
    /// For each process.
    sums: Vec<f64>,
    steps: usize,
}

#[derive(Default)]
struct Jobs {
    /// The configurations of which something was read.
    procs: IndexSet<u32>,
    /// By region and counter, and then by the number of processes.
    pools: BTreeMap<(String, String), BTreeMap<u32, Pool>>,
    values: usize,
    problems: Problems,
}

/// If `chosen` names any numbers of processes, only those are taken.
pub(super) fn read_jobs(folder: &Path, chosen: &[u32]) -> Result<CounterTable> {
    let (dumps, mut jobs) = (dumps_in(folder), Jobs::default());
    let refusal = |cause: &str| Error::input(folder.display(), cause);
    let wanted = if chosen.is_empty() { dumps.keys().copied().collect() } else { chosen.to_vec() };
    if wanted.len() > MOST_CONFIGURATIONS {
        return Err(refusal(TOO_MANY_CONFIGURATIONS));
    }
    let mut files = Vec::new();
    for procs in wanted.into_iter().unique() {
        match dumps.get(&procs) {
            Some(paths) => files.extend(paths.iter().map(|path| (procs, path))),
            None => {
                jobs.problems.note(MISSING, Place::file(folder), || format!("it has no perf-dump.{procs}.h5"))
            }
        }
    }
    for batch in files.chunks(rayon::current_num_threads()) {
        let read: Vec<_> = batch.par_iter().map(|(_, path)| Dump::read(path)).collect();
        crate::interrupt::check()?;
        for (&(procs, path), dump) in batch.iter().zip(read) {
            jobs.add(procs, path, dump);
        }
        if jobs.values.max(jobs.pools.len() * jobs.procs.len()) > MOST_VALUES {
            return Err(refusal(TOO_MANY));
        }
    }
    let first_problem = jobs.problems.first(|_| true).map(|own| format!(" ({}: {})", own.place, own.cause));
    jobs.into_table().map_err(|cause| refusal(&(cause + &first_problem.unwrap_or_default())))
}

impl Jobs {
    fn add(&mut self, procs: u32, path: &Path, dump: Result<Dump>) {
        let place = Place::file(path);
        match dump {
            Ok(dump) => {
                self.problems.merge(dump.problems);
                dump.arrays.into_iter().for_each(|array| self.pool(procs, &place, array));
            }
            Err(error) => {
                let cause = error.to_string().replacen(&format!("{place}: "), "", 1);
                self.problems.note(UNREADABLE_FILE, place, || cause);
            }
        }
    }

    /// Every job measures the runtime, and all their steps count. Any other counter belongs to one job.
    fn pool(&mut self, procs: u32, place: &Place, Array { region, counter, sums, steps }: Array) {
        let (name, processes) = (format!("{counter} of {region}"), sums.len());
        let mut note = |kind, cause: String| self.problems.note(kind, place.clone(), || cause);
        if processes != procs as usize {
            note(OTHER_SIZE, format!("the number of processes in {name} is {processes}"));
        }
        self.procs.insert(procs);
        let is_pooled = is_runtime(&counter);
        let pools = self.pools.entry((region, counter)).or_default();
        match pools.get_mut(&procs) {
            None => {
                self.values += processes;
                pools.insert(procs, Pool { place: place.clone(), sums, steps });
            }
            Some(pool) if !is_pooled => note(REPEATED, format!("{name} is also in {}", pool.place)),
            Some(pool) if pool.sums.len() != processes => {
                note(UNREADABLE_ARRAY, format!("{name} has another number of processes in {}", pool.place));
            }
            Some(pool) => {
                pool.sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
                pool.steps += steps;
            }
        }
    }

    fn into_table(self) -> Result<CounterTable, String> {
        let mut series = Series::new();
        let mut loads = BTreeMap::<String, BTreeMap<_, _>>::new();
        // The fit draws among the counters in their order, and DASHING's is that of their names.
        let by_name =
            |((region, counter), _): &((String, String), _)| (region.to_lowercase(), counter.to_lowercase());
        for ((region, counter), pools) in self.pools.into_iter().sorted_by_cached_key(by_name) {
            let per_step = |pool: &Pool| Vec::from_iter(pool.sums.iter().map(|sum| sum / pool.steps as f64));
            let own = Vec::from_iter(self.procs.iter().map(|procs| pools.get(procs).map(per_step)));
            let means =
                own.iter().map(|own| own.as_ref().map(|all| all.iter().sum::<f64>() / all.len() as f64));
            let place = pools.into_values().next().map_or(Place::End, |pool| pool.place);
            series.entry(region.clone()).or_default().insert(counter.clone(), (place, means.collect()));
            if let Some(complete) = own.into_iter().collect::<Option<Vec<_>>>() {
                let name = if is_runtime(&counter) { CounterTable::RUNTIME.into() } else { counter };
                loads.entry(region).or_default().insert(name, complete);
            }
        }
        let mut table = series::tabulate(self.procs.into_iter().collect(), series)?;
        table.problems.merge(self.problems);
        for region in &mut table.regions {
            region.per_process = loads.remove(&region.name).unwrap_or_default();
        }
        Ok(table)
    }
}
