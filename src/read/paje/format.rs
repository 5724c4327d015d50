//! Paje behind the reader interface.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::infer::may_pair;
use super::{Options, copy, read, stream};
use crate::error::Result;
use crate::model::{Catalog, Problems, Run, Tables};
use crate::read::Sink;
use crate::read::format::{Claim, Followed, Format, Unsettled};
use crate::read::input::{Files, Input};
use crate::read::plan::{Piece, Plan, Planner};
use crate::read::problems::{note_shortfall, refuse_if_empty};
use crate::read::stored::has_mark;

pub(in crate::read) struct Paje;

impl Format for Paje {
    /// It has no mark, and so is last in the list.
    fn claim(&self, _: &mut Input) -> Result<Claim> {
        Ok(Claim::No)
    }

    fn runs_among(&self, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        let has_header = |mut input: Input| Ok(memchr::memmem::find(input.peek()?, b"EventDef").is_some());
        files.retain(|path| Input::open(path).and_then(has_header).unwrap_or(false));
        files
    }

    fn read_file(&self, mut input: Input) -> Result<Unsettled> {
        let name = input.name.clone();
        let options = Options { user_fields: input.keeps_fields, ..Options::default() };
        let run = if has_mark(input.peek()?) { copy::read(input)? } else { read(input, &options)?.run };
        refuse_if_empty(&run, &name)?;
        Ok(run.into())
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::of::<OnePiece>())
    }

    fn follow(&self, &Followed { path, time_unit, stop }: &Followed, sink: Sink) -> Option<Result<Run>> {
        let options = Options { time_unit, ..Options::streaming() };
        (!path.is_dir()).then(|| Ok(stream(Input::follow(path, stop.clone()), &options, sink)?.run))
    }
}

/// The whole file, which comes in batches.
#[derive(Serialize, Deserialize)]
struct OnePiece(PathBuf);

impl Plan for OnePiece {
    fn new(files: Files, _: usize) -> Result<Option<(Self, Run)>> {
        let blank = Run::new("paje", Catalog::default(), Tables::default(), Problems::default());
        Ok(Some((Self(files.source), blank)))
    }

    fn count(&self) -> usize {
        1
    }

    fn read(&mut self, piece: Piece, run: &mut Run, sink: Sink) -> Result<Tables> {
        let mut input = Input::open(&self.0)?;
        input.name = piece.name.into();
        let is_copy = has_mark(input.peek()?);
        *run = stream(input, &Options { user_fields: piece.keeps_fields, ..Options::streaming() }, sink)?.run;
        refuse_if_empty(run, piece.name)?;
        if is_copy {
            note_shortfall(&mut run.problems, "it has facts in the extra fields that `convert` writes");
        }
        if run.tables.loose_ends.iter().any(may_pair) || run.tables.links.iter().any(|links| links.inferred) {
            note_shortfall(&mut run.problems, "SMPI gave the two ends of some messages different keys");
        }
        Ok(std::mem::take(&mut run.tables))
    }
}
