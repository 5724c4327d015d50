//! Drives the batches through the stages, and builds the run at the end.

use rayon::prelude::*;

use super::batches::BatchDecoder;
use super::decoded::{Decoded, Times};
use super::lanes::{self, Context, LaneShard, Refusal};
use super::link_blocks::LinkBlocks;
use super::matching::LinkShard;
use super::problems::{BEYOND_PJ_DUMP, INFERRED_LINK, UNMATCHED_END, UNMATCHED_START, quoted};
use super::registry::Registry;
use super::{Options, Reading, Rules, copy, infer, lifetimes};
use crate::error::{Error, Result};
use crate::model::{Catalog, Kind, LooseEnd, Place, Problems, Run, Side, Tables, TimeUnit};
use crate::read::lines::Batch;
use crate::read::stored::HiddenRow;
use crate::read::{Input, Sink};

/// Later link keys of a stream are not checked for reuse, so that memory stays bounded.
const LINES_REMEMBERED_IN_STREAM: u64 = 1_000_000;

/// When tracks are simulated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    /// After each batch, while the changes are in the cache. Disorder forces a fresh start.
    Eager,
    /// A batch later, so that disorder within a batch's length can be sorted.
    Streaming,
    /// At the end, so that any disorder can be sorted.
    Patient,
}

pub(super) fn run(mut input: Input, options: &Options, sink: Option<Sink>) -> Result<Reading> {
    if sink.is_none() && input.size().is_some() {
        if let Some(reading) = attempt(&mut input, options, Pace::Eager, None)? {
            return Ok(reading);
        }
        input.rewind();
    }
    let pace = if sink.is_some() { Pace::Streaming } else { Pace::Patient };
    Ok(attempt(&mut input, options, pace, sink)?.expect("only the eager pace gives up"))
}

fn attempt(
    input: &mut Input,
    options: &Options,
    pace: Pace,
    mut sink: Option<Sink>,
) -> Result<Option<Reading>> {
    let (name, size) = (input.name.clone(), input.size());
    let refuse = |(place, cause): Refusal| Error::input(format_args!("{name}: {place}"), cause);
    let mut engine = Engine::new(options, pace);
    let (mut batch, mut next) = (Batch::default(), Batch::default());
    batch.fill(&next, input, options.batch_size)?;
    if options.note_limits_of_pj_dump && (input.compressed || batch.has_byte_order_mark) {
        let cause = || "the input is compressed, or starts with a byte order mark".into();
        engine.decoder.problems.note(BEYOND_PJ_DUMP, Place::Line(1), cause);
    }
    loop {
        let growth =
            size.map_or(1.0, |size| size as f64 / (batch.offset + batch.lines.end as u64).max(1) as f64);
        let process = || {
            engine.consume(&batch, growth).map_err(refuse)?;
            match &mut sink {
                Some(sink) if !batch.is_last => {
                    engine.advance(true).map_err(refuse)?;
                    let tables = engine.take_finished();
                    sink(engine.ranked_catalog(), tables)
                }
                _ => Ok(()),
            }
        };
        let read_on = || if batch.is_last { Ok(()) } else { next.fill(&batch, input, options.batch_size) };
        let (processed, read) = rayon::join(process, read_on);
        processed.and(read)?;
        if engine.gave_up {
            return Ok(None);
        } else if batch.is_last {
            break;
        } else if batch.lines.is_empty() && next.lines.is_empty() && engine.is_over() {
            input.expect_no_more();
        }
        std::mem::swap(&mut batch, &mut next);
    }
    drop((batch, next));
    input.note_damage(&mut engine.decoder.problems);
    engine.finish().map(Some).map_err(refuse)
}

struct Engine<'a> {
    options: &'a Options,
    pace: Pace,
    gave_up: bool,
    /// How many containers have been given their ranks.
    ranked: usize,
    /// The unit that the user or the first line names.
    stated_unit: Option<TimeUnit>,
    decoder: BatchDecoder<'a>,
    chunks: Vec<Decoded>,
    lane_shards: Vec<LaneShard>,
    link_shards: Vec<LinkShard>,
    links: LinkBlocks,
    times: Times,
    instants: Vec<f64>,
    hidden: Vec<HiddenRow>,
}

impl<'a> Engine<'a> {
    fn new(options: &'a Options, pace: Pace) -> Self {
        let shards = rayon::current_num_threads().next_power_of_two();
        let remembered_lines = match (pace, options.rules) {
            (Pace::Streaming, Rules::PjDump) => 0,
            (Pace::Streaming, Rules::Faithful) => LINES_REMEMBERED_IN_STREAM,
            _ => u64::MAX,
        };
        Self {
            options,
            pace,
            gave_up: false,
            ranked: 0,
            stated_unit: None,
            decoder: BatchDecoder::new(options, shards),
            chunks: Vec::new(),
            lane_shards: (0..shards).map(|index| LaneShard::new(index, shards)).collect(),
            link_shards: (0..shards)
                .map(|index| LinkShard::new(index, remembered_lines, options.note_limits_of_pj_dump))
                .collect(),
            links: LinkBlocks::default(),
            times: Times::default(),
            instants: Vec::new(),
            hidden: Vec::new(),
        }
    }

    /// The whole input is `growth` times what has been read.
    fn consume(&mut self, batch: &Batch, growth: f64) -> Result<(), Refusal> {
        let ranges = batch.chunks(chunk_size(self.options));
        if self.chunks.len() < ranges.len() {
            self.chunks.resize_with(ranges.len(), Decoded::default);
        }
        let chunks = &mut self.chunks[..ranges.len()];
        chunks.iter_mut().zip(ranges).for_each(|(chunk, range)| chunk.chunk = range);
        self.decoder.decode(batch, chunks)?;
        if batch.offset == 0 {
            self.stated_unit = self.options.time_unit.or_else(|| stated_unit(batch));
        }
        let catalog = &mut self.decoder.registry.catalog;
        catalog.time_unit = self.stated_unit.unwrap_or_else(|| TimeUnit::guess(catalog));

        let chunks = &*chunks;
        if self.options.hidden_rows {
            copy::collect_hidden_rows(chunks, &catalog.names, &mut self.hidden);
        }
        let context = Context { registry: &self.decoder.registry, options: self.options };
        let play = || {
            self.lane_shards.par_iter_mut().for_each(|shard| shard.append(chunks, context));
            self.gave_up = self.pace == Pace::Eager && self.lane_shards.iter().any(LaneShard::has_disorder);
            if self.pace != Pace::Eager || self.gave_up {
                return Ok(());
            }
            let growth = if self.options.keep_rows { growth } else { 1.0 };
            lanes::advance(&mut self.lane_shards, false, growth, context)
        };
        let link = || {
            self.link_shards
                .par_iter_mut()
                .for_each(|shard| shard.pair(chunks, &batch.text, growth, context));
            self.links.gather(chunks, &self.link_shards, &batch.text, context);
        };
        rayon::join(link, play).1?;
        for chunk in chunks {
            self.times = self.times.then(chunk.times);
            self.instants.extend(chunk.instants.chunk_by(|a, b| a == b).map(|equal| equal[0]));
        }
        Ok(())
    }

    fn advance(&mut self, only_ripe: bool) -> Result<(), Refusal> {
        let context = Context { registry: &self.decoder.registry, options: self.options };
        lanes::advance(&mut self.lane_shards, only_ripe, 1.0, context)
    }

    fn take_finished(&mut self) -> Tables {
        let take = |shard: &mut LaneShard| {
            let mut tables = Tables::default();
            shard.lanes.iter_mut().for_each(|lane| lane.simulation.take_finished(&mut tables));
            tables
        };
        let parts: Vec<Tables> = self.lane_shards.par_iter_mut().map(take).collect();
        join_tables(parts, &mut self.links)
    }

    fn ranked_catalog(&mut self) -> &Catalog {
        let catalog = &mut self.decoder.registry.catalog;
        if std::mem::replace(&mut self.ranked, catalog.containers.len()) < catalog.containers.len() {
            lifetimes::assign_ranks(catalog);
        }
        catalog
    }

    /// Whether all containers that have states are destroyed.
    fn is_over(&self) -> bool {
        let Registry { tracks, catalog, lives, .. } = &self.decoder.registry;
        let mut of_states =
            tracks.iter().filter(|track| catalog[track.type_id].kind == Kind::State).peekable();
        of_states.peek().is_some()
            && of_states.all(|track| lives[track.container.index()].destroyed.is_some())
    }

    fn finish(mut self) -> Result<Reading, Refusal> {
        self.chunks = Vec::new();
        let registry = &self.decoder.registry;
        let link_shards = std::mem::take(&mut self.link_shards);
        let unpaired: Vec<_> = link_shards.into_par_iter().map(|shard| shard.finish(registry)).collect();
        self.advance(false)?;

        let (mut registry, mut problems) = self.decoder.finish();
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
        let run = Run { is_unit_open: true, ..Run::new("paje", registry.catalog, tables, problems) };
        Ok(Reading { run, instants: self.instants, hidden: self.hidden })
    }
}

fn chunk_size(options: &Options) -> usize {
    const CHUNKS_PER_THREAD: usize = 8;
    let share = options.batch_size / (CHUNKS_PER_THREAD * rayon::current_num_threads());
    options.chunk_size.unwrap_or(share.clamp(32 << 10, 256 << 10))
}

/// Paje has no place for a unit of time, so we write it in a comment on the first line.
fn stated_unit(first: &Batch) -> Option<TimeUnit> {
    let line = &first.text[first.lines_of(first.lines.clone()).next()?];
    let name = line.strip_prefix(TimeUnit::PAJE_COMMENT.as_bytes())?.trim_ascii();
    TimeUnit::named(name)
}

fn join_tables(parts: impl IntoIterator<Item = Tables>, links: &mut LinkBlocks) -> Tables {
    let mut tables = Tables { links: links.take(), ..Tables::default() };
    for part in parts {
        tables.states.extend(part.states);
        tables.events.extend(part.events);
        tables.variables.extend(part.variables);
    }
    tables.sort_tracks();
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
