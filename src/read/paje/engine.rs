//! Drives the batches through the stages, and builds the run at the end.

use rayon::prelude::*;

use super::decode::{Decoded, Times};
use super::lanes::{Context, Lane, LaneShard, Refusal};
use super::link_blocks::LinkBlocks;
use super::matching::LinkShard;
use super::problems::{BEYOND_PJ_DUMP, CUT_OFF, INFERRED_LINK, UNMATCHED_END, UNMATCHED_START, quoted};
use super::registry::Registry;
use super::settle::Settler;
use super::{Options, Reading, Rules, Sink, infer, lifetimes};
use crate::error::{Error, Result};
use crate::model::{LooseEnd, Place, Problems, Run, Side, Tables};
use crate::read::Input;
use crate::read::lines::Batch;

pub(super) fn run(mut input: Input, options: &Options, mut sink: Option<Sink>) -> Result<Reading> {
    let (name, size) = (input.name.clone(), input.size());
    let refuse = |(place, cause): Refusal| Error::input(format_args!("{name}: {place}"), cause);
    let mut engine = Engine::new(options, sink.is_some());
    let (mut batch, mut next) = (Batch::default(), Batch::default());
    batch.fill(&next, &mut input, options.batch_size)?;
    if options.note_limits_of_pj_dump && (input.compressed || batch.has_byte_order_mark) {
        let cause = || "the input is compressed, or starts with a byte order mark".into();
        engine.settler.problems.note(BEYOND_PJ_DUMP, Place::Line(1), cause);
    }
    loop {
        let process = || {
            engine.consume(&batch, size.filter(|_| sink.is_none())).map_err(refuse)?;
            let Some(sink) = sink.as_mut().filter(|_| !batch.is_last) else { return Ok(()) };
            let tables = engine.take_finished().map_err(refuse)?;
            sink(&engine.settler.registry.catalog, &tables)
        };
        let read_on = || if batch.is_last { Ok(()) } else { next.fill(&batch, &mut input, options.batch_size) };
        let (processed, read) = rayon::join(process, read_on);
        processed.and(read)?;
        if batch.is_last {
            break;
        }
        std::mem::swap(&mut batch, &mut next);
    }
    drop((batch, next));
    if let Some(damage) = input.damage {
        engine.settler.problems.note(CUT_OFF, Place::End, || format!("the compressed data is damaged: {damage}"));
    }
    engine.finish().map_err(refuse)
}

struct Engine<'a> {
    options: &'a Options,
    settler: Settler<'a>,
    chunks: Vec<Decoded>,
    lane_shards: Vec<LaneShard>,
    link_shards: Vec<LinkShard>,
    links: LinkBlocks,
    times: Times,
    instants: Vec<f64>,
}

impl<'a> Engine<'a> {
    fn new(options: &'a Options, streaming: bool) -> Self {
        let shards = rayon::current_num_threads().next_power_of_two();
        Self {
            options,
            settler: Settler::new(options, shards),
            chunks: Vec::new(),
            lane_shards: (0..shards).map(|index| LaneShard::new(index, shards)).collect(),
            link_shards: (0..shards).map(|index| LinkShard::new(index, !streaming)).collect(),
            links: LinkBlocks::default(),
            times: Times::default(),
            instants: Vec::new(),
        }
    }

    /// `total` is the size of the input, if all of it will be kept.
    fn consume(&mut self, batch: &Batch, total: Option<u64>) -> Result<(), Refusal> {
        let by_threads = (self.options.batch_size / (8 * rayon::current_num_threads())).clamp(32 << 10, 256 << 10);
        let ranges = batch.chunks(self.options.chunk_size.unwrap_or(by_threads));
        if self.chunks.len() < ranges.len() {
            self.chunks.resize_with(ranges.len(), Decoded::default);
        }
        let chunks = &mut self.chunks[..ranges.len()];
        chunks.iter_mut().zip(ranges).for_each(|(chunk, range)| chunk.chunk = range);
        self.settler.decode(batch, chunks)?;

        let chunks = &*chunks;
        let context = Context { registry: &self.settler.registry, options: self.options };
        // The first batch says too little about the rest.
        let growth = total.filter(|_| batch.offset > 0).map_or(2.0, |total| total as f64 / batch.offset as f64);
        let append = || self.lane_shards.par_iter_mut().for_each(|shard| shard.append(chunks, growth, context));
        let link = || {
            self.link_shards.par_iter_mut().for_each(|shard| shard.pair(chunks, &batch.text, context));
            self.links.gather(chunks, &self.link_shards, &batch.text, context.registry);
        };
        rayon::join(link, append);
        for chunk in chunks {
            self.times = self.times.then(chunk.times);
            self.instants.extend(chunk.instants.chunk_by(|a, b| a == b).map(|equal| equal[0]));
        }
        Ok(())
    }

    /// Simulates every track by itself.
    fn advance(&mut self, only_ripe: bool) -> Result<(), Refusal> {
        let context = Context { registry: &self.settler.registry, options: self.options };
        let lanes = self.lane_shards.par_iter_mut().flat_map(|shard| shard.lanes.par_iter_mut().with_max_len(8));
        let advance = |lane: &mut Lane| {
            let mut problems = Problems::default();
            let refusal = lane.advance(only_ripe, &context, &mut problems).err();
            (problems, refusal)
        };
        let (problems, refusal) = lanes.map(advance).reduce(Default::default, |mut a, b| {
            a.0.merge(b.0);
            (a.0, a.1.into_iter().chain(b.1).min())
        });
        self.settler.problems.merge(problems);
        refusal.map_or(Ok(()), Err)
    }

    fn take_finished(&mut self) -> Result<Tables, Refusal> {
        self.advance(true)?;
        let take = |shard: &mut LaneShard| {
            let mut tables = Tables::default();
            shard.lanes.iter_mut().for_each(|lane| lane.simulation.take_finished(&mut tables));
            tables
        };
        let parts: Vec<Tables> = self.lane_shards.par_iter_mut().map(take).collect();
        Ok(join_tables(parts, &mut self.links))
    }

    fn finish(mut self) -> Result<Reading, Refusal> {
        self.chunks = Vec::new();
        let registry = &self.settler.registry;
        let link_shards = std::mem::take(&mut self.link_shards);
        let unpaired: Vec<_> = link_shards.into_par_iter().map(|shard| shard.finish(registry)).collect();
        self.advance(false)?;

        let (mut registry, mut problems) = self.settler.finish();
        problems.merge(std::mem::take(&mut self.links.problems));
        self.lane_shards.iter_mut().for_each(|shard| problems.merge(std::mem::take(&mut shard.problems)));
        let mut loose_ends = Vec::new();
        for (ends, found) in unpaired {
            loose_ends.extend(ends);
            problems.merge(found);
        }
        loose_ends.sort_unstable_by_key(|&(line, _)| line);

        let lanes = self.lane_shards.iter().flat_map(|shard| &shard.lanes);
        lifetimes::settle(&mut registry, lanes, &self.links, self.times, self.options, &mut problems);
        let mut rest = Tables::default();
        for lane in self.lane_shards.into_iter().flat_map(|shard| shard.lanes) {
            lane.simulation.finish(registry.catalog[lane.key.container].end, &mut rest);
        }
        let mut tables = join_tables([rest], &mut self.links);

        if !self.options.expect_incomplete_links {
            report_loose_ends(&loose_ends, &registry, &mut problems);
        }
        if let (Rules::Faithful, Some(&(line, _))) = (self.options.rules, loose_ends.first()) {
            let inferred = infer::pair_loose_ends(&registry.catalog, &mut tables, &mut loose_ends);
            if inferred > 0 {
                let cause = || "SMPI gave the two ends of a message different keys".into();
                problems.note_many(INFERRED_LINK, inferred, Place::Line(line), cause);
            }
        }
        tables.loose_ends = loose_ends.into_iter().map(|(_, end)| end).collect();

        self.instants.par_sort_unstable_by(f64::total_cmp);
        self.instants.dedup();
        let run = Run { format: "paje", origin: 0, catalog: registry.catalog, tables, problems };
        Ok(Reading { run, instants: self.instants })
    }
}

/// The order of the tracks must not depend on the number of shards.
fn join_tables(parts: impl IntoIterator<Item = Tables>, links: &mut LinkBlocks) -> Tables {
    let mut tables = Tables { links: links.take(), ..Tables::default() };
    for part in parts {
        tables.states.extend(part.states);
        tables.events.extend(part.events);
        tables.variables.extend(part.variables);
    }
    tables.states.sort_unstable_by_key(|track| track.key);
    tables.events.sort_unstable_by_key(|track| track.key);
    tables.variables.sort_unstable_by_key(|track| track.key);
    tables
}

fn report_loose_ends(ends: &[(u64, LooseEnd)], registry: &Registry, problems: &mut Problems) {
    for (line, end) in ends {
        let (kind, verb, lack) = match end.side {
            Side::Start => (UNMATCHED_START, "sent", "was never received"),
            Side::End => (UNMATCHED_END, "received", "was never sent"),
        };
        problems.note(kind, Place::Line(*line), || {
            let (key, container) = (quoted(&end.key), registry.container_name(end.container));
            format!("{key}, {verb} by {container} at time {}, {lack} under that key", end.time)
        });
    }
}
