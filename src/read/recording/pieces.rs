//! A recording, some ranks at a time. Each keeps its node's clock.

use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::builder::{Builder, Communicators, prolong_unfinished};
use super::{Log, Symbols, clocks, folder_of, outline, read_logs, remarks, replay_all};
use crate::error::Result;
use crate::model::{ContainerId, Problems, Run, Tables, TrackKey};
use crate::read::pieces::{group, note_shortfall, size_of};

#[derive(Clone, Serialize, Deserialize)]
struct Thread {
    rank: u32,
    path: PathBuf,
    epoch: i64,
    track: TrackKey,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    groups: Vec<Vec<Thread>>,
    communicators: Communicators,
}

impl Plan {
    pub fn new(paths: &[PathBuf], mut problems: Problems, least: usize) -> Result<(Self, Run)> {
        let (mut starts, paths) = read_logs(paths, Log::read_start, &mut problems)?;
        let epochs = clocks::epochs(&starts);
        clocks::shift(&mut starts, &epochs);
        if epochs.iter().any(|&epoch| epoch != epochs[0]) {
            note_shortfall(&mut problems, "the clocks of several nodes may disagree");
        }
        let (run, tracks) = outline(&starts, problems);
        let threads = itertools::izip!(&starts, paths, epochs, tracks);
        let threads = Vec::from_iter(threads.map(|(log, path, epoch, track)| Thread {
            rank: log.header.rank,
            path,
            epoch,
            track,
        }));
        let groups = group(threads.chunk_by(|a, b| a.rank == b.rank), |thread| size_of(&thread.path), least);
        Ok((Self { groups, communicators: Communicators::default() }, run))
    }

    pub fn count(&self) -> usize {
        self.groups.len()
    }

    pub fn merge(&mut self, other: Self, run: &mut Run) {
        self.communicators.extend(other.communicators);
        run.catalog.communicators = (0..).zip(self.communicators.values().cloned()).collect();
    }

    pub fn read(&mut self, piece: usize, run: &mut Run) -> Result<Tables> {
        let threads = &self.groups[piece];
        let mut logs: Vec<Log> =
            threads.par_iter().map(|thread| Log::read(&thread.path)).collect::<Result<_>>()?;
        logs.iter_mut().for_each(|log| run.problems.merge(std::mem::take(&mut log.problems)));
        let symbols = Symbols::for_logs(&logs, folder_of(&threads[0].path), &mut run.problems);
        let ranks = &replay_all(&mut logs);
        clocks::shift(&mut logs, &Vec::from_iter(threads.iter().map(|thread| thread.epoch)));

        let tracks = &Vec::from_iter(threads.iter().map(|thread| thread.track));
        let (catalog, communicators) = (&mut run.catalog, &mut self.communicators);
        let mut builder = Builder { logs: &logs, ranks, origin: run.origin, catalog, tracks, communicators };
        let sites = builder.sites(&symbols);
        run.tables = builder.tables(&sites);
        let facts = remarks::remarks(&builder, &sites, &mut run.problems);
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
