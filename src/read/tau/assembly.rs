//! Joins the threads into a run.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::player::{Played, ThreadId};
use crate::model::{
    Catalog, ContainerId, Kind, NameId, Place, ProblemKind, Problems, Run, States, Tables, Variables,
};
use crate::read::format::Unsettled;
use crate::read::problems::note_unmatched;

const REPEATED: &ProblemKind = &ProblemKind { name: "repeated-thread", action: "kept the first" };
const STALE: &ProblemKind = &ProblemKind { name: "stale-rank", action: "read it as a part of the run" };

#[derive(Default)]
pub(super) struct Assembly {
    pub catalog: Catalog,
    pub problems: Problems,
    /// The microseconds at time 0.
    pub origin: u64,
    /// The job had at least so many.
    pub ranks: u64,
    pub hosts: BTreeMap<u32, NameId>,
}

impl Assembly {
    pub fn finish(mut self, format: &'static str, mut threads: Vec<Played>) -> Unsettled {
        threads.sort_by_key(|thread| thread.id);
        self.drop_repeats(&mut threads);
        self.note_missing_ranks(&threads);
        self.note_stale_ranks(&threads);
        self.catalog.forget_span();
        let containers = self.add_containers(&threads);
        threads.par_iter_mut().zip(&containers).for_each(|(thread, &container)| {
            thread
                .operations
                .iter_mut()
                .for_each(|own| (own.container, own.finisher) = (container, container));
        });
        let mut tables = Tables::default();
        for (thread, container) in threads.into_iter().zip(containers) {
            self.add_rows(thread, container, &mut tables);
        }
        self.catalog.settle_spans();
        let run = Run {
            origin: nanoseconds_since_1970(self.origin),
            ..Run::new(format, self.catalog, tables, self.problems)
        };
        Unsettled::then(run, |run| note_unmatched(&run.tables.operations, &mut run.problems))
    }

    /// A thread may come several times with nothing but messages: others record its end of one-sided ones.
    fn drop_repeats(&mut self, threads: &mut Vec<Played>) {
        let mut seen = BTreeSet::new();
        threads.retain(|own| {
            let is_repeated = (own.states.len() > 0 || !own.variables.is_empty()) && !seen.insert(own.id);
            if is_repeated {
                let cause = || format!("several files hold its thread {}", own.id.thread);
                self.problems.note(REPEATED, Place::Rank(own.id.rank), cause);
            }
            !is_repeated
        });
    }

    /// Without MPI, the numbers of TAU's nodes may have gaps.
    fn note_missing_ranks(&mut self, threads: &[Played]) {
        let known = BTreeSet::from_iter(threads.iter().map(|own| own.id.rank));
        let peers =
            threads.par_iter().filter_map(|own| own.operations.iter().filter_map(|end| end.peer).max());
        let highest = peers.max().max(known.last().copied());
        let ranks = self.ranks.max(highest.map_or(0, |rank| u64::from(rank) + 1));
        let count = ranks - known.len() as u64;
        if count > 0 && threads.iter().any(|own| own.calls_mpi) {
            let first = (0..).find(|rank| !known.contains(rank)).unwrap_or_default();
            self.problems.note_many(ProblemKind::MISSING_RANK, count, Place::Rank(first), || {
                "no file has its events".into()
            });
        }
    }

    /// TAU's files always have the same names, so a run with fewer ranks leaves those of the run before.
    fn note_stale_ranks(&mut self, threads: &[Played]) {
        /// In seconds. Synchronised clocks are not so far apart.
        const APART: f64 = 1.0;
        let mut mains = threads.iter().filter(|own| own.calls_mpi && own.id.thread == 0);
        let Some(first) = mains.next().filter(|_| nanoseconds_since_1970(self.origin) > 0) else { return };
        for stale in
            mains.filter(|own| own.span.1 + APART < first.span.0 || first.span.1 + APART < own.span.0)
        {
            self.problems.note(STALE, Place::Rank(stale.id.rank), || {
                format!(
                    "it did not run at the same time as rank {}; if its file is of another run, remove it",
                    first.id.rank
                )
            });
        }
    }

    /// A rank stands for its first thread, and holds the others.
    fn add_containers(&mut self, threads: &[Played]) -> Vec<ContainerId> {
        let (catalog, mut known) = (&mut self.catalog, BTreeMap::new());
        let container = |own: &Played| {
            let ThreadId { rank, thread } = own.id;
            let process = *known.entry(ThreadId { rank, thread: 0 }).or_insert_with(|| {
                let id = catalog.add_typed_child(ContainerId::ROOT, "Rank", &format!("rank-{rank}"));
                catalog[id].rank = Some(rank);
                catalog[id].thread = Some(0);
                catalog[id].host = self.hosts.get(&rank).copied();
                id
            });
            *known.entry(own.id).or_insert_with(|| {
                let id = catalog.add_typed_child(process, "Thread", &format!("thread-{thread}"));
                catalog[id].thread = Some(thread);
                id
            })
        };
        threads.iter().map(container).collect()
    }

    fn add_rows(&mut self, thread: Played, container: ContainerId, tables: &mut Tables) {
        let catalog = &mut self.catalog;
        catalog.widen(container, thread.span);
        let key = catalog.track(container, "Call", Kind::State);
        tables.states.extend((thread.states.len() > 0).then_some(States { key, ..thread.states }));
        for (name, steps) in thread.variables {
            let name = catalog.names.text(name).into_owned();
            tables
                .variables
                .push(Variables { key: catalog.track(container, &name, Kind::Variable), ..steps });
        }
        tables.raw_operations.extend((!thread.operations.is_empty()).then_some(thread.operations));
        self.problems.merge(thread.problems);
    }
}

/// 0 for a clock that counts from elsewhere, such as the start of its host.
fn nanoseconds_since_1970(microseconds: u64) -> i64 {
    const YEAR_1990: i64 = 631_152_000_000_000_000;
    microseconds.cast_signed().checked_mul(1000).filter(|&origin| origin > YEAR_1990).unwrap_or(0)
}
