//! Chimbuko's two forms behind the reader interface.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::part::Part;
use super::unqlite::MAGIC;
use super::{read, read_all, read_files};
use crate::error::{Error, Result};
use crate::model::{Problems, Renaming, Run, Tables};
use crate::read::format::{Claim, Format, Unsettled};
use crate::read::input::{Files, Input};
use crate::read::plan::{Piece, Plan, Planner, group, same, size_of};
use crate::read::problems::UNREADABLE_FILE;
use crate::read::{Sink, json};

pub(in crate::read) enum Chimbuko {
    Shards,
    /// It has no mark, and takes the JSON that the formats before it in the list have left.
    Json,
}

impl Format for Chimbuko {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        let start = input.peek()?;
        Ok(match self {
            Self::Shards => Claim::surely_if(start.starts_with(&MAGIC[..7])),
            Self::Json if !json::has_opening(start) => Claim::No,
            // That is what a step without anomalies leaves.
            Self::Json if json::is_empty(start) => Claim::Perhaps,
            Self::Json => Claim::Surely,
        })
    }

    fn claims_name(&self, file: &Path) -> bool {
        matches!(self, Self::Shards) && file.extension().is_some_and(|extension| extension == "unqlite")
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        read(input).map(Unsettled::from)
    }

    fn read_folder(&self, files: Files) -> Result<Unsettled> {
        read_all(&files.paths, files.problems).map(Unsettled::from)
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::of::<ByFiles>())
    }
}

#[derive(Serialize, Deserialize)]
struct ByFiles {
    groups: Vec<Vec<PathBuf>>,
    /// All that has been read, without the anomalies.
    known: Part,
}

impl Plan for ByFiles {
    fn new(files: Files, least: usize) -> Result<Option<(Self, Run)>> {
        let mut known = Part::default();
        known.problems = files.problems;
        let run = known.pass_through(Part::default());
        // Of a record, a hundredth stays in memory.
        let groups = group(files.paths.chunks(1), |path| size_of(path) / 100, least);
        Ok(Some((Self { groups, known }, run)))
    }

    fn count(&self) -> usize {
        self.groups.len()
    }

    fn read(&mut self, piece: Piece, run: &mut Run, _: Sink) -> Result<Tables> {
        self.known.problems = std::mem::take(&mut run.problems);
        *run = self.known.pass_through(read_files(&self.groups[piece.number], Problems::default()).0);
        Ok(Tables::default())
    }

    fn merge(&mut self, later: Box<dyn Plan>, run: &mut Run, _: Run) -> Renaming {
        *run = self.known.pass_through(same::<Self>(later).known);
        Renaming::default()
    }

    fn complete(&self, run: &mut Run, name: &str) -> Result<()> {
        let is_empty = run.database.as_ref().is_some_and(|database| database.collections.is_empty());
        let refusal = run.problems.first(|kind| is_empty && kind == UNREADABLE_FILE);
        refusal.map_or(Ok(()), |first| Err(Error::input(name, &first.cause)))
    }
}
