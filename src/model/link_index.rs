//! Each container's sends and receives, in order of time.

use std::ops::Range;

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

/// One end of a link, with what else a question needs of the link.
#[derive(Clone, Copy, Default)]
pub(crate) struct LinkEnd<T> {
    pub time: f64,
    pub link: LinkRef,
    pub facts: T,
}

/// For each container, the links that have this side in it, in order of time.
pub(crate) fn links_by_container(run: &Run, side: Side) -> Vec<Vec<LinkRef>> {
    only_links(ends_by_container(run, side, |_| ()))
}

pub(crate) fn only_links(lists: Vec<Vec<LinkEnd<()>>>) -> Vec<Vec<LinkRef>> {
    lists.into_par_iter().map(|ends| ends.iter().map(|end| end.link).collect()).collect()
}

/// For each container, its ends of this side, in order of time. Equal times keep the input's order.
///
/// A container's links may be spread over all blocks. So their facts are taken along in one pass: fetching them
/// container by container would go through all of memory, or of the spill file, for each.
pub(crate) fn ends_by_container<T: Copy + Default + Send>(
    run: &Run,
    side: Side,
    facts: impl Fn(LinkRef) -> T + Sync,
) -> Vec<Vec<LinkEnd<T>>> {
    let (blocks, containers) = (&run.tables.links, run.catalog.containers.len());
    let ends_in = |part: &Range<usize>| {
        part.clone().flat_map(move |block| {
            let owners = if side == Side::Start { &blocks[block].from } else { &blocks[block].to };
            (0..).zip(owners).map(move |(row, owner)| (owner.index(), LinkRef { block: block as u32, row }))
        })
    };
    let parts = parts(blocks, containers);
    let count = |part| {
        let mut counts = vec![0; containers];
        ends_in(part).for_each(|(container, _)| counts[container] += 1);
        counts
    };
    let counts: Vec<Vec<usize>> = parts.par_iter().map(count).collect();
    let blank = |container: usize| vec![LinkEnd::default(); counts.iter().map(|own| own[container]).sum()];
    let mut lists: Vec<_> = (0..containers).into_par_iter().map(blank).collect();

    // Each part fills its own stretch of each list.
    let mut rests = Vec::from_iter(lists.iter_mut().map(Vec::as_mut_slice));
    let stretches = Vec::from_iter(counts.iter().map(|counts| {
        let own = rests.iter_mut().zip(counts).map(|(rest, &count)| rest.split_off_mut(..count));
        Vec::from_iter(own.map(|stretch| stretch.expect("the ends were counted").iter_mut()))
    }));
    parts.par_iter().zip(stretches).for_each(|(part, mut places)| {
        ends_in(part).for_each(|(container, link)| {
            let end = LinkEnd { time: link.time(run, side), link, facts: facts(link) };
            *places[container].next().expect("the ends were counted") = end;
        });
    });
    lists.par_iter_mut().for_each(|ends| ends.sort_by(|a, b| a.time.total_cmp(&b.time)));
    lists
}

/// Ranges of blocks, one for each worker. Each has a cost for every container, so it needs more links than that.
fn parts(blocks: &[Links], containers: usize) -> Vec<Range<usize>> {
    let links: usize = blocks.iter().map(Links::len).sum();
    let count = (links / containers).clamp(1, rayon::current_num_threads());
    (0..count).map(|part| part * blocks.len() / count..(part + 1) * blocks.len() / count).collect()
}
