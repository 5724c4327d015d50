//! Gathers the shards' pairs into blocks of links, in the order of the file.

use foldhash::HashMap;
use rayon::prelude::*;

use super::decoded::Decoded;
use super::lanes::Context;
use super::matching::{LinkShard, Pair};
use super::problems::UNSORTED;
use super::registry::Registry;
use crate::model::{Links, Place, Problems, TrackKey};

/// Smaller blocks are joined, so that a trace with many link tracks wastes no memory.
const SMALL_BLOCK: usize = 64;

/// When and where a link became complete.
#[derive(Clone, Copy)]
pub(super) struct Completion {
    pub time: f64,
    pub line: u64,
    /// The later of its two ends. pj_dump wants no later link to be complete before then.
    bound: f64,
}

#[derive(Default)]
pub(super) struct LinkBlocks {
    blocks: Vec<Links>,
    newest_block: HashMap<TrackKey, usize>,
    pub last: HashMap<TrackKey, Completion>,
    pub problems: Problems,
}

struct Block {
    links: Links,
    first: Completion,
    last: Completion,
    problems: Problems,
}

impl LinkBlocks {
    pub fn gather(&mut self, chunks: &[Decoded], shards: &[LinkShard], text: &[u8], context: Context) {
        let registry = context.registry;
        let blocks_of = |(index, chunk): (usize, &Decoded)| {
            let pairs = shards.iter().flat_map(|shard| &shard.pairs[index]);
            let mut pairs: Vec<(u64, &Pair)> =
                pairs.map(|pair| (u64::from(pair.track) << 32 | u64::from(pair.line), pair)).collect();
            pairs.sort_by_key(|&(track_and_line, _)| track_and_line);
            let tracks = pairs.chunk_by(|a, b| a.0 >> 32 == b.0 >> 32);
            tracks.map(|pairs| block(pairs, chunk, text, context)).collect::<Vec<Block>>()
        };
        let blocks: Vec<Vec<Block>> = chunks.par_iter().enumerate().map(blocks_of).collect();
        for Block { links, first, last, problems } in blocks.into_iter().flatten() {
            self.problems.merge(problems);
            if let Some(before) = self.last.insert(links.key, last) {
                check_order(before, first, links.key, registry, &mut self.problems);
            }
            match self.newest_block.get(&links.key) {
                Some(&newest) if links.len() < SMALL_BLOCK => {
                    self.blocks[newest].copy(&links, 0..links.len())
                }
                _ => {
                    self.newest_block.insert(links.key, self.blocks.len());
                    self.blocks.push(links);
                }
            }
        }
    }

    pub fn take(&mut self) -> Vec<Links> {
        self.newest_block.clear();
        let mut blocks = std::mem::take(&mut self.blocks);
        blocks.sort_by_key(|links| links.key);
        blocks
    }
}

fn block(
    pairs: &[(u64, &Pair)],
    chunk: &Decoded,
    text: &[u8],
    Context { registry, options }: Context,
) -> Block {
    let completion = |pair: &Pair| Completion {
        time: pair.time,
        line: chunk.lines_before + u64::from(pair.line),
        bound: pair.link.start.max(pair.link.end),
    };
    let key = registry.tracks[pairs[0].1.track as usize];
    let (mut links, mut problems) = (Links::new(key), Problems::default());
    let first = completion(pairs[0].1);
    let mut last = first;
    for &(_, pair) in &pairs[1..] {
        check_order(last, completion(pair), key, registry, &mut problems);
        last = completion(pair);
    }
    let kept = if options.keep_rows { pairs } else { &[] };
    links.reserve(kept.len(), kept.iter().map(|(_, pair)| pair.key.len()).sum());
    for &(_, pair) in kept.iter().filter(|(_, pair)| !pair.is_doubled) {
        let row = links.push(&pair.link, &text[pair.key.start as usize..pair.key.end as usize]);
        if let Some(fields) = &pair.first_fields {
            links.fields.copy(row, fields, 0);
        }
        links.fields.copy(row, &chunk.fields, pair.line as usize);
    }
    Block { links, first, last, problems }
}

#[inline]
fn check_order(
    before: Completion,
    next: Completion,
    key: TrackKey,
    registry: &Registry,
    problems: &mut Problems,
) {
    if next.time < before.bound {
        problems.note(UNSORTED, Place::Line(next.line), || {
            format!("{} goes back from time {} to {}", registry.track_name(key), before.bound, next.time)
        });
    }
}
