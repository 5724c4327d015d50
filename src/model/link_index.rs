//! Each container's sends and receives, in order of time.

use rayon::prelude::*;

use super::{Envelope, Link, Links, Run, Side};

/// A row of a block of links.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct LinkRef {
    pub block: u32,
    pub row: u32,
}

impl LinkRef {
    pub fn all(blocks: &[Links]) -> impl Iterator<Item = Self> {
        (0..)
            .zip(blocks)
            .flat_map(|(block, links)| (0..links.len() as u32).map(move |row| Self { block, row }))
    }

    #[inline]
    pub fn get(self, run: &Run) -> Link {
        run.tables.links[self.block as usize].get(self.row as usize)
    }

    #[inline]
    pub fn envelope(self, run: &Run) -> Option<&Envelope> {
        run.tables.links[self.block as usize].envelopes.get(self.row as usize)
    }

    /// Whether it has a send and a receive.
    #[inline]
    pub fn is_message(self, run: &Run) -> bool {
        self.envelope(run).is_none_or(|envelope| !envelope.is_one_sided)
    }

    #[inline]
    pub fn time(self, run: &Run, side: Side) -> f64 {
        let Links { start, end, .. } = &run.tables.links[self.block as usize];
        (if side == Side::Start { start } else { end })[self.row as usize]
    }
}

/// For each container, the links that have this side in it. Equal times keep the input's order.
pub(crate) fn links_by_container(run: &Run, side: Side) -> Vec<Vec<LinkRef>> {
    let blocks =
        run.tables.links.iter().map(|links| if side == Side::Start { &links.from } else { &links.to });
    let mut counts = vec![0; run.catalog.containers.len()];
    blocks.clone().flatten().for_each(|container| counts[container.index()] += 1);
    let mut lists = Vec::from_iter(counts.into_iter().map(Vec::with_capacity));
    for (block, containers) in (0..).zip(blocks) {
        (0..)
            .zip(containers)
            .for_each(|(row, container)| lists[container.index()].push(LinkRef { block, row }));
    }
    lists
        .par_iter_mut()
        .for_each(|list| list.sort_by(|a, b| a.time(run, side).total_cmp(&b.time(run, side))));
    lists
}
