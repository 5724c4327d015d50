//! What some records say. Parts are filled in parallel, merged in order, and become a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::schema::{Collection, Record};
use crate::model::{
    Anomaly, AnomalyTable, Catalog, ContainerId, Database, Frame, FunctionTotals, Location, NameId, Names,
    PathId, Problems, RecordStore, Run, Tables, TypeId,
};
use crate::read::limits::DEEPEST_CALL;

const MICROSECONDS: f64 = 1e6;
const FACTS: [&str; 3] = ["Command Line", "MPI Comm World Size", "CPU Type"];

/// Program, rank and thread.
type Thread = (u32, u32, u32);

/// Until the end, an anomaly's start is in microseconds since 1970, and its container is an
/// index into `threads`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    names: Names,
    table: AnomalyTable,
    threads: IndexMap<Thread, Option<NameId>, RandomState>,
    span: Option<(f64, f64)>,
    functions: Vec<FunctionTotals>,
    facts: BTreeMap<String, String>,
    pub counts: [u64; Collection::ALL.len()],
    pub problems: Problems,
}

impl Part {
    pub(super) fn take(&mut self, record: &Record, collection: Collection, place: u64) -> Result<(), String> {
        match collection {
            Collection::Anomalies => self.take_anomaly(record, place)?,
            Collection::Metadata => self.take_metadata(record),
            Collection::Functions => self.take_function(record).ok_or("it lacks a name or a profile")?,
            Collection::NormalCalls | Collection::Counters | Collection::Models => {}
        }
        self.counts[collection as usize] += 1;
        Ok(())
    }

    fn thread(&mut self, record: &Record, host: &[u8]) -> usize {
        let [program, rank, thread] = [record.pid, record.rid, record.tid].map(|id| id.unwrap_or(0.0) as u32);
        let entry = self.threads.entry((program, rank, thread));
        let (index, known) = (entry.index(), entry.or_default());
        if known.is_none() && !host.is_empty() {
            *known = Some(self.names.intern(host));
        }
        index
    }

    fn take_anomaly(&mut self, record: &Record, place: u64) -> Result<(), &'static str> {
        let sane = |time: Option<f64>| time.filter(|time| (0.0..9e15).contains(time));
        let start = sane(record.entry).ok_or("it has no usable `entry`")?;
        let duration = sane(record.runtime_total).or_else(|| sane(Some(record.exit? - start)));
        let duration = duration.ok_or("it has no usable `runtime_total` or `exit`")?;
        let stack = record.call_stack.as_deref().unwrap_or_default();
        if record.func.is_empty() {
            return Err("it has no `func`");
        } else if stack.len() > DEEPEST_CALL {
            return Err("its stack is deeper than 1,000,000 calls, which is the limit");
        }
        let callers = stack.iter().skip(1).rev().map(|frame| &frame.func);
        let path = callers.chain([&record.func]).fold(PathId::ROOT, |caller, name| {
            self.table.tree.intern(Frame {
                caller,
                name: self.names.intern(name),
                location: Location::default(),
            })
        });
        let outermost = stack.last().and_then(|frame| sane(frame.entry)).filter(|&entry| entry > 0.0);
        self.widen((outermost.unwrap_or(start).min(start), start + duration));
        let anomaly = Anomaly {
            start,
            duration: duration / MICROSECONDS,
            severity: sane(record.runtime_exclusive).unwrap_or(duration) / MICROSECONDS,
            usual: sane(record.model().and_then(|model| model.usual()))
                .map_or(f32::NAN, |usual| (usual / MICROSECONDS) as f32),
            score: record.outlier_score.map_or(f32::NAN, |score| score as f32),
            path,
            container: ContainerId(
                self.thread(record, record.hostname.as_deref().unwrap_or_default().as_bytes()) as u32,
            ),
            place,
        };
        match self.table.blocks.last_mut() {
            Some(block) => block.push(anomaly),
            None => self.table.blocks.push(vec![anomaly]),
        }
        Ok(())
    }

    fn widen(&mut self, (start, end): (f64, f64)) {
        self.span = Some(self.span.map_or((start, end), |span| (span.0.min(start), span.1.max(end))));
    }

    fn take_metadata(&mut self, record: &Record) {
        let (Some(name), Some(value)) =
            (&record.descr, record.value.as_ref().and_then(|value| value.as_str()))
        else {
            return;
        };
        if name == "Hostname" {
            self.thread(record, value.as_bytes());
        } else if FACTS.contains(&name.as_str()) {
            self.facts.entry(name.clone()).or_insert_with(|| value.into());
        }
    }

    fn take_function(&mut self, record: &Record) -> Option<()> {
        let (exclusive, inclusive) = match &record.runtime_profile {
            Some(profile) => (&profile.exclusive_runtime, &profile.inclusive_runtime),
            None => (record.exclusive.as_deref()?, record.inclusive.as_deref()?),
        };
        self.functions.push(FunctionTotals {
            name: self.names.intern(record.fname.as_ref()?.as_bytes()),
            count: exclusive.count? as u64,
            exclusive: exclusive.total() / MICROSECONDS,
            inclusive: inclusive.total() / MICROSECONDS,
        });
        Some(())
    }

    pub fn anomalies_mut(&mut self) -> impl Iterator<Item = &mut Anomaly> {
        self.table.blocks.iter_mut().flatten()
    }

    pub fn merge(&mut self, mut other: Self) {
        let names = self.names.absorb(&other.names);
        let rename = |name: NameId| names[name.0 as usize];
        let paths = self.table.tree.absorb(&other.table.tree, rename);
        let threads = Vec::from_iter(other.threads.iter().map(|(&thread, host)| {
            let entry = self.threads.entry(thread);
            let (index, known) = (entry.index(), entry.or_default());
            *known = known.or(host.map(rename));
            ContainerId(index as u32)
        }));
        for anomaly in other.anomalies_mut() {
            (anomaly.path, anomaly.container) =
                (paths[anomaly.path.index()], threads[anomaly.container.index()]);
        }
        // A copy has no spare capacity, and the original's memory serves the next part.
        self.table.blocks.extend(
            other
                .table
                .blocks
                .into_iter()
                .map(|block| if block.capacity() > block.len() { block.to_vec() } else { block }),
        );
        other.span.into_iter().for_each(|span| self.widen(span));
        let renamed = |totals: &FunctionTotals| FunctionTotals { name: rename(totals.name), ..*totals };
        self.functions.extend(other.functions.iter().map(renamed));
        other.facts.append(&mut self.facts);
        self.facts = other.facts;
        self.counts.iter_mut().zip(other.counts).for_each(|(sum, count)| *sum += count);
        self.problems.merge(other.problems);
    }

    /// Adds a later part, and returns a run of all that is known now, with that part's anomalies alone.
    pub fn pass_through(&mut self, other: Self) -> Run {
        self.merge(other);
        let blocks = std::mem::take(&mut self.table.blocks);
        let mut whole = self.clone();
        whole.table.blocks = blocks;
        whole.into_run(None)
    }

    /// The first instant, in microseconds since 1970.
    pub fn origin(&self) -> f64 {
        self.span.map_or(0.0, |span| span.0.floor())
    }

    pub fn into_run(self, store: Option<Arc<dyn RecordStore>>) -> Run {
        let mut whole = Self::default();
        let mut catalog = Catalog::default();
        whole.names = catalog.names;
        whole.merge(self);
        let origin = whole.origin();
        catalog.names = whole.names;
        catalog[ContainerId::ROOT].end = whole.span.map_or(0.0, |span| (span.1 - origin) / MICROSECONDS);
        let containers = add_containers(&mut catalog, &whole.threads);
        whole.table.blocks.par_iter_mut().flatten().for_each(|anomaly| {
            anomaly.start = (anomaly.start - origin) / MICROSECONDS;
            anomaly.container = containers[anomaly.container.index()];
        });
        let counts = Collection::ALL.into_iter().zip(whole.counts).filter(|&(_, count)| count > 0);
        let database = Database {
            anomalies: Arc::new(whole.table),
            collections: counts.map(|(collection, count)| (collection.name().into(), count)).collect(),
            facts: whole.facts,
            functions: whole.functions,
            store,
        };
        Run {
            origin: origin as i64 * 1000,
            database: Some(database),
            ..Run::new("chimbuko", catalog, Tables::default(), whole.problems)
        }
    }
}

/// Adds `rank-N/thread-M`, below `program-P` if there are several. Returns each thread's container.
fn add_containers(
    catalog: &mut Catalog,
    threads: &IndexMap<Thread, Option<NameId>, RandomState>,
) -> Vec<ContainerId> {
    let mut sorted = Vec::from_iter(threads.keys().copied().zip(0..));
    sorted.sort_unstable();
    let several = sorted.first().map(|(thread, _)| thread.0) != sorted.last().map(|(thread, _)| thread.0);
    let program_type = if several { catalog.container_type("Program", TypeId::ROOT) } else { TypeId::ROOT };
    let rank_type = catalog.container_type("Rank", program_type);
    let thread_type = catalog.container_type("Thread", rank_type);
    let mut containers = vec![ContainerId::ROOT; threads.len()];
    for program in sorted.chunk_by(|a, b| a.0.0 == b.0.0) {
        let name = format!("program-{}", program[0].0.0);
        let parent = if several {
            catalog.add_child(ContainerId::ROOT, program_type, &name)
        } else {
            ContainerId::ROOT
        };
        for of_rank in program.chunk_by(|a, b| a.0.1 == b.0.1) {
            let number = of_rank[0].0.1;
            let rank = catalog.add_child(parent, rank_type, &format!("rank-{number}"));
            catalog[rank].rank = Some(number);
            catalog[rank].host = of_rank.iter().find_map(|&(_, index): &(Thread, usize)| threads[index]);
            for &((_, _, thread), index) in of_rank {
                containers[index] = catalog.add_child(rank, thread_type, &format!("thread-{thread}"));
                catalog[containers[index]].thread = Some(thread);
            }
        }
    }
    containers
}
