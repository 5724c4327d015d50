//! The types and containers of a recording.

use foldhash::HashMap;

use super::log::Header;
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
