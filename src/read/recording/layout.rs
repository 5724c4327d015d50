//! The types and containers of a recording.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use itertools::Itertools;

use super::header::Header;
use super::log::Log;
use crate::model::{Catalog, ContainerId, Kind, TrackKey, TypeId};

pub(super) struct Layout {
    pub catalog: Catalog,
    ranks: HashMap<u32, ContainerId>,
    /// For a rank and for a further thread: the type of its container, and that of its states.
    types: [(TypeId, TypeId); 2],
}

impl Default for Layout {
    fn default() -> Self {
        let mut catalog = Catalog::default();
        let rank = catalog.container_type("Rank", TypeId::ROOT);
        let thread = catalog.container_type("Thread", rank);
        let types = [(rank, "Call"), (thread, "Thread call")]
            .map(|(own, name)| (own, catalog.named_type(name, Kind::State, own)));
        catalog.message_track();
        Self { catalog, ranks: HashMap::default(), types }
    }
}

impl Layout {
    /// The track of each log.
    pub fn add_all(&mut self, logs: &[Log]) -> Vec<TrackKey> {
        let add = |log: &Log| {
            let track = self.add(&log.header);
            self.bind(track.container, log.measures.setup.cores.as_deref());
            track
        };
        logs.iter().map(add).collect()
    }

    fn bind(&mut self, container: ContainerId, cores: Option<&str>) {
        if let Some(cores) = cores.filter(|cores| !cores.is_empty()) {
            self.catalog[container].cores = Some(self.catalog.names.intern(cores.as_bytes()));
        }
    }

    /// The container of each thread of a rank's samples. One that never calls MPI takes over that of an earlier one
    /// that has ended, since a program may start new threads at every step.
    pub fn add_sampled(
        &mut self,
        samples: &Log,
        logs: &[Log],
        tracks: &[TrackKey],
    ) -> Vec<Option<ContainerId>> {
        let threads = &samples.measures.threads;
        let callers =
            logs.iter().zip(tracks).map(|(log, track)| (log.header.sampled_thread, track.container));
        let callers = HashMap::from_iter(callers);
        let initialized =
            logs[0].calls.first().map_or(0, |init| init.leave.wrapping_sub(logs[0].measures.epoch));
        let mut header = logs[logs.len() - 1].header.clone();
        let mut containers = vec![None; threads.len()];
        let mut by_end: BinaryHeap<Reverse<(i64, ContainerId)>> = BinaryHeap::new();
        for (index, (number, thread)) in threads.iter().enumerate().sorted_by_key(|(_, (_, own))| own.born) {
            let container = if let Some(&caller) = callers.get(number) {
                caller
            } else if thread.born <= initialized && thread.is_dormant() {
                continue;
            } else {
                let is_free = by_end.peek().is_some_and(|&Reverse((end, _))| end <= thread.born);
                let container = match is_free.then(|| by_end.pop()).flatten() {
                    Some(Reverse((_, free))) => free,
                    None => {
                        header.thread = header.thread.saturating_add(1);
                        self.add(&header).container
                    }
                };
                by_end.push(Reverse((thread.died.unwrap_or(i64::MAX), container)));
                container
            };
            self.bind(container, thread.cores.as_deref());
            containers[index] = Some(container);
        }
        containers
    }

    /// A rank holds its first thread's calls itself, and its other threads as children.
    pub fn add(&mut self, header: &Header) -> TrackKey {
        let (catalog, rank) = (&mut self.catalog, self.ranks.get(&header.rank).copied());
        let (own_type, type_id) = self.types[usize::from(rank.is_some())];
        let (name, thread) = match rank {
            Some(_) => (format!("thread-{}", header.thread), header.thread),
            None => (format!("rank-{}", header.rank), 0),
        };
        let container = catalog.add_child(rank.unwrap_or(ContainerId::ROOT), own_type, &name);
        (catalog[container].rank, catalog[container].thread) = (Some(header.rank), Some(thread));
        catalog[container].host = Some(catalog.names.intern(header.host.as_bytes()));
        self.ranks.entry(header.rank).or_insert(container);
        TrackKey { container, type_id }
    }
}
