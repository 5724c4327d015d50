//! A run in pieces that can be read apart: one after another, or on several machines.
//!
//! A first pass reads each piece from the same outline, and merges the outlines that come of it.
//! Read again from the merged one, all pieces use the same ids.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::format::{Format, files_of_run};
use super::{Input, Sink, chimbuko, otf2, paje, parquet, recording, refuse_if_empty};
use crate::error::{Error, Result};
use crate::model::{
    Anomaly, Catalog, Manifest, Operation, Outline, Place, ProblemKind, Problems, Renaming, Run, Tables,
    TimeUnit,
};
use crate::settle::matching::{Matched, match_operations, settling_rank};

/// The stored size of a piece, unless one rank or file is larger.
const LARGEST: u64 = 16 << 20;

const SHORTFALL: &ProblemKind = &ProblemKind {
    name: "read-in-pieces",
    action: "left that alone, as it needs the whole run in one process",
};

pub(super) fn note_shortfall(problems: &mut Problems, cause: &str) {
    problems.note(SHORTFALL, Place::End, || cause.into());
}

/// Why reading the run whole would give other results.
pub(crate) fn shortfall(problems: &Problems) -> Option<&str> {
    problems.first(|kind| kind == SHORTFALL).map(|first| first.cause.as_str())
}

pub(super) fn size_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| found.len())
}

/// Joins neighbouring units into pieces, of which there are at least `least` if the units allow.
pub(super) fn group<'a, T: Clone + 'a>(
    units: impl Iterator<Item = &'a [T]>,
    size_of: impl Fn(&T) -> u64,
    least: usize,
) -> Vec<Vec<T>> {
    let units = Vec::from_iter(units.map(|unit| (unit, unit.iter().map(&size_of).sum::<u64>())));
    let largest = LARGEST.min(units.iter().map(|(_, size)| size).sum::<u64>() / least as u64);
    let mut groups: Vec<(Vec<T>, u64)> = Vec::new();
    for (unit, size) in units {
        match groups.last_mut().filter(|(_, filled)| filled + size <= largest) {
            Some((group, filled)) => {
                group.extend_from_slice(unit);
                *filled += size;
            }
            None => groups.push((unit.to_vec(), size)),
        }
    }
    groups.into_iter().map(|(group, _)| group).collect()
}

#[derive(Serialize, Deserialize)]
enum Plan {
    /// One piece, which comes in batches.
    Paje(PathBuf),
    Otf2(PathBuf, Vec<Vec<otf2::Thread>>),
    Recording(recording::Plan),
    Chimbuko(Vec<Vec<PathBuf>>, Box<chimbuko::Part>),
    Parquet(parquet::Plan),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Pieces {
    plan: Plan,
    /// What messages call it.
    pub name: String,
    /// User-defined fields are wanted.
    pub keeps_fields: bool,
    /// The unit of time that the user has named.
    time_unit: Option<TimeUnit>,
    #[serde(with = "Outline")]
    pub run: Run,
}

/// What a piece has beside its tables.
#[derive(Default)]
pub(crate) struct Rest {
    /// For each piece, the operations that [`Pieces::pair`] settles there.
    pub ends: BTreeMap<usize, Vec<Operation>>,
    pub stored_anomalies: Vec<Anomaly>,
}

impl Pieces {
    /// None for a format that can only be read whole.
    pub fn open(path: &Path, name: &str, time_unit: Option<TimeUnit>, least: usize) -> Result<Option<Self>> {
        let pieces =
            |(plan, run)| Ok(Some(Self { plan, name: name.into(), keeps_fields: false, time_unit, run }));
        let (format, paths, problems) = if path.join(Manifest::FILE).exists() {
            let (plan, run) = parquet::Plan::new(path, least)?;
            return pieces((Plan::Parquet(plan), run));
        } else if path.is_dir() {
            files_of_run(path).map(|(format, paths, problems)| (Some(format), paths, problems))?
        } else {
            (Format::of(&mut Input::open(path)?)?, vec![path.into()], Problems::default())
        };
        let blank = || Run::new("paje", Catalog::default(), Tables::default(), Problems::default());
        pieces(match (format, &paths[..]) {
            (None, _) => (Plan::Paje(path.into()), blank()),
            (Some(Format::Otf2), [anchor]) => {
                let (archive, run, mut threads) = otf2::outline(anchor)?;
                threads.sort_by_key(|thread| thread.process);
                let processes = threads.chunk_by(|a, b| a.process == b.process);
                (Plan::Otf2(anchor.clone(), group(processes, |thread| archive.size_of(thread), least)), run)
            }
            (Some(Format::Recording), _) if path.is_dir() => recording::Plan::new(&paths, problems, least)
                .map(|(plan, run)| (Plan::Recording(plan), run))?,
            (Some(Format::Shard | Format::ChimbukoJson), _) => {
                let mut known = Box::<chimbuko::Part>::default();
                known.problems = problems;
                let run = known.pass_through(chimbuko::Part::default());
                // Of a record, a hundredth stays in memory.
                (Plan::Chimbuko(group(paths.chunks(1), |path| size_of(path) / 100, least), known), run)
            }
            _ => return Ok(None),
        })
    }

    pub fn count(&self) -> usize {
        match &self.plan {
            Plan::Paje(_) => 1,
            Plan::Otf2(_, groups) => groups.len(),
            Plan::Recording(plan) => plan.count(),
            Plan::Chimbuko(groups, _) => groups.len(),
            Plan::Parquet(plan) => plan.count(),
        }
    }

    /// Hands over a piece's rows, and adds to the outline what it learns.
    pub fn read(&mut self, piece: usize, sink: Sink) -> Result<Rest> {
        let (count, Self { plan, run, name, keeps_fields, .. }) = (self.count(), self);
        // What the outline says of problems must count once.
        if piece > 0 {
            run.problems = Problems::default();
        }
        let mut tables = match plan {
            Plan::Paje(path) => {
                let (mut input, options) = (Input::open(path)?, paje::Options::streaming());
                input.name = name.clone();
                *run =
                    paje::stream(input, &paje::Options { user_fields: *keeps_fields, ..options }, sink)?.run;
                refuse_if_empty(run, name)?;
                if run.tables.loose_ends.iter().any(paje::may_pair)
                    || run.tables.links.iter().any(|links| links.inferred)
                {
                    note_shortfall(
                        &mut run.problems,
                        "SMPI gave the two ends of some messages different keys",
                    );
                }
                std::mem::take(&mut run.tables)
            }
            Plan::Otf2(anchor, groups) => {
                let (archive, _) = otf2::Archive::open(anchor, &mut run.catalog)?;
                archive.read(&groups[piece], run)
            }
            Plan::Recording(plan) => plan.read(piece, run)?,
            Plan::Chimbuko(groups, known) => {
                known.problems = std::mem::take(&mut run.problems);
                *run = known.pass_through(chimbuko::read_part(&groups[piece]));
                Default::default()
            }
            Plan::Parquet(plan) => plan.read(piece, run)?,
        };
        let mut rest = Rest::default();
        let ranks = run
            .catalog
            .containers
            .iter()
            .filter_map(|own| own.rank)
            .max()
            .map_or(1, |last| last as usize + 1);
        for operation in std::mem::take(&mut tables.raw_operations).into_iter().flatten() {
            let rank = settling_rank(&operation, &run.catalog).unwrap_or(0) as usize;
            rest.ends.entry((rank * count / ranks).min(count - 1)).or_default().push(operation);
        }
        sink(&run.catalog, tables)?;
        if let Some(database) = &mut run.database {
            rest.stored_anomalies =
                std::mem::take(&mut Arc::make_mut(&mut database.anomalies).blocks).concat();
        }
        Ok(rest)
    }

    /// Takes the outline that came of later pieces.
    pub fn merge(&mut self, other: Self) -> Renaming {
        let Self { plan, run, .. } = self;
        match (plan, other.plan) {
            (Plan::Chimbuko(_, known), Plan::Chimbuko(_, later)) => {
                *run = known.pass_through(*later);
                return Renaming::default();
            }
            (Plan::Recording(plan), Plan::Recording(later)) => plan.merge(later, run),
            _ => {}
        }
        if let (Plan::Recording(_), Some(facts), Some(later)) =
            (&self.plan, &mut run.recording, other.run.recording)
        {
            facts.merge(later);
        }
        run.problems.merge(other.run.problems);
        run.catalog.absorb(&other.run.catalog)
    }

    /// Completes the outline once that of every piece is in it.
    pub fn settle(&mut self) -> Result<()> {
        let Self { plan, run, name, time_unit, .. } = self;
        let is_empty = run.database.as_ref().is_some_and(|database| database.collections.is_empty());
        if let Some(first) = run.problems.first(|kind| is_empty && kind == super::UNREADABLE_FILE) {
            return Err(Error::input(name, &first.cause));
        } else if matches!(plan, Plan::Otf2(..) | Plan::Recording(_)) {
            run.catalog.settle_spans();
        }
        run.name_time_unit(*time_unit, name)
    }

    /// The links and the other operations of a piece, from what all pieces had for it.
    pub fn pair(&mut self, ends: &[Vec<Operation>]) -> (Tables, Problems) {
        let mut problems = Problems::default();
        let Matched { links, operations } = match_operations(ends, &mut self.run.catalog);
        super::note_unmatched(&operations, &mut problems);
        if matches!(self.plan, Plan::Recording(_)) && problems.first(|_| true).is_some() {
            note_shortfall(&mut problems, "a message lacks an end");
        }
        if links.iter().flat_map(|block| block.iter()).any(|link| link.end < link.start) {
            note_shortfall(&mut problems, "a message arrives before it is sent");
        }
        (Tables { links, operations, ..Tables::default() }, problems)
    }
}
