//! A recording, some ranks at a time. Each keeps its node's clock.

use std::path::PathBuf;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::builder::{Builder, prolong_unfinished};
use super::communicators::Communicators;
use super::samples::SampledRank;
use super::{Log, Logs, Outline, Symbols, clocks, folder_of, ledgers, outline, read_logs, remarks};
use crate::error::Result;
use crate::model::{ContainerId, Operation, Problems, Renaming, Run, Tables, TrackKey};
use crate::read::Sink;
use crate::read::input::Files;
use crate::read::plan::{Piece, Plan, group, merge_outlines, same, size_of};
use crate::read::problems::{note_shortfall, note_unmatched};

#[derive(Clone, Serialize, Deserialize)]
struct Thread {
    rank: u32,
    path: PathBuf,
    epoch: i64,
    track: TrackKey,
    /// With a rank's first thread: its file of samples, and the container of each thread there.
    samples: Option<(PathBuf, Vec<Option<ContainerId>>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ByRanks {
    groups: Vec<Vec<Thread>>,
    communicators: Communicators,
}

impl Plan for ByRanks {
    fn new(Files { source, paths, mut problems, .. }: Files, least: usize) -> Result<Option<(Self, Run)>> {
        if !source.is_dir() {
            return Ok(None);
        }
        let Logs { calls: mut starts, call_paths: paths, samples, sample_paths } =
            read_logs(&paths, Log::read_start, &mut problems)?;
        let epochs = clocks::epochs(&starts);
        clocks::shift(&mut starts, &epochs);
        let Outline { run, tracks, sampled } = outline(&starts, &samples, problems);
        let ranks = samples.iter().map(|log| log.header.rank);
        let mut sampled = HashMap::from_iter(ranks.zip(sample_paths.into_iter().zip(sampled)));
        let threads = itertools::izip!(&starts, paths, epochs, tracks);
        let threads = Vec::from_iter(threads.map(|(log, path, epoch, track)| Thread {
            rank: log.header.rank,
            path,
            epoch,
            track,
            samples: sampled.remove(&log.header.rank),
        }));
        let size =
            |own: &Thread| size_of(&own.path) + own.samples.as_ref().map_or(0, |(path, _)| size_of(path));
        let groups = group(threads.chunk_by(|a, b| a.rank == b.rank), size, least);
        Ok(Some((Self { groups, communicators: Communicators::default() }, run)))
    }

    fn count(&self) -> usize {
        self.groups.len()
    }

    fn holds_whole_ranks(&self) -> bool {
        true
    }

    fn merge(&mut self, later: Box<dyn Plan>, run: &mut Run, mut later_run: Run) -> Renaming {
        self.communicators.extend(same::<Self>(later).communicators);
        run.catalog.communicators = (0..).zip(self.communicators.values().cloned()).collect();
        if let (Some(facts), Some(later)) = (&mut run.recording, later_run.recording.take()) {
            facts.merge(later);
        }
        merge_outlines(run, later_run)
    }

    fn identity_of(&self, communicator: u32) -> u64 {
        self.communicators.get_index(communicator as usize).map_or(0, |(&identity, _)| identity)
    }

    fn complete(&self, run: &mut Run, _: &str) -> Result<()> {
        run.catalog.settle_spans();
        Ok(())
    }

    /// Only the whole run can tell the call, and whether the other end was recorded at all.
    fn note_unmatched(&self, operations: &[Operation], problems: &mut Problems) {
        note_unmatched(operations, problems);
        if problems.first(|_| true).is_some() {
            note_shortfall(problems, "a message lacks an end");
        }
    }

    fn read(&mut self, piece: Piece, run: &mut Run, _: Sink) -> Result<Tables> {
        let threads = &self.groups[piece.number];
        let mut logs: Vec<Log> =
            threads.par_iter().map(|thread| Log::read(&thread.path)).collect::<Result<_>>()?;
        let sampled = Vec::from_iter(threads.iter().filter_map(|thread| thread.samples.as_ref()));
        let mut samples: Vec<Log> =
            sampled.par_iter().map(|(path, _)| Log::read(path)).collect::<Result<_>>()?;
        logs.iter_mut()
            .chain(&mut samples)
            .for_each(|log| run.problems.merge(std::mem::take(&mut log.problems)));
        let symbols = Symbols::for_logs(&logs, &samples, folder_of(&threads[0].path), &mut run.problems);
        let ranks = &ledgers(&mut logs);
        clocks::shift(&mut logs, &Vec::from_iter(threads.iter().map(|thread| thread.epoch)));

        let tracks = &Vec::from_iter(threads.iter().map(|thread| thread.track));
        let (catalog, communicators) = (&mut run.catalog, &mut self.communicators);
        let mut builder = Builder { logs: &logs, ranks, origin: run.origin, catalog, tracks, communicators };
        let with_containers =
            |(log, (_, containers)): (Log, &(_, Vec<_>))| SampledRank { log, containers: containers.clone() };
        let sampled = Vec::from_iter(samples.into_iter().zip(sampled).map(with_containers));
        let sites;
        (run.tables, sites) = builder.build(&sampled, &symbols);
        let mut facts = remarks::remarks(&mut builder, &sites, &mut run.problems);
        // They name communicators as this piece numbers them.
        facts.forget_stances();
        if !facts.unfinished.is_empty() {
            note_shortfall(&mut run.problems, "unfinished calls last until the end of all ranks");
        }
        run.recording = Some(facts);
        let ends = tracks.iter().map(|track| run.catalog[track.container].end);
        run.catalog.widen(ContainerId::ROOT, (0.0, ends.fold(0.0, f64::max)));
        prolong_unfinished(run, &logs, tracks);
        Ok(std::mem::take(&mut run.tables))
    }
}
