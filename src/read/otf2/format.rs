//! OTF2 behind the reader interface.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::records::Fields;
use super::{Archive, Thread, outline};
use crate::error::Result;
use crate::model::{Run, Tables};
use crate::read::Sink;
use crate::read::format::{Claim, Format, Unsettled};
use crate::read::input::{Files, Input};
use crate::read::plan::{Piece, Plan, Planner, group, size_of};
use crate::read::problems::note_unmatched;

pub(in crate::read) struct Otf2;

impl Format for Otf2 {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        let is_anchor = Fields::after_mark(input.peek()?).is_some_and(|own| own.rest.starts_with(b"OTF2\0"));
        Ok(Claim::surely_if(is_anchor))
    }

    /// An archive has two files for each of its many locations.
    fn hides(&self, path: &Path, is_folder: bool) -> bool {
        !is_folder && path.extension().is_some_and(|extension| extension == "evt" || extension == "def")
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        let is_anchor = path.extension().is_some_and(|extension| extension == "otf2");
        if is_anchor { vec![path.with_extension("def"), path.with_extension("")] } else { Vec::new() }
    }

    fn runs_among(&self, anchors: Vec<PathBuf>) -> Vec<PathBuf> {
        anchors
    }

    fn read_file(&self, anchor: Input) -> Result<Unsettled> {
        let (archive, mut run, threads) = outline(Path::new(&anchor.name))?;
        run.tables = archive.read(&threads, &mut run);
        run.catalog.settle_spans();
        Ok(Unsettled::then(run, |run| note_unmatched(&run.tables.operations, &mut run.problems)))
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::of::<ByProcesses>())
    }
}

#[derive(Serialize, Deserialize)]
struct ByProcesses {
    anchor: PathBuf,
    groups: Vec<Vec<Thread>>,
}

impl Plan for ByProcesses {
    fn new(files: Files, least: usize) -> Result<Option<(Self, Run)>> {
        let [anchor] = &files.paths[..] else { return Ok(None) };
        let (archive, run, threads) = outline(anchor)?;
        let processes = threads.chunk_by(|a, b| a.process == b.process);
        let groups = group(processes, |thread| size_of(&archive.path(thread.location, "evt")), least);
        Ok(Some((Self { anchor: anchor.clone(), groups }, run)))
    }

    fn count(&self) -> usize {
        self.groups.len()
    }

    fn holds_whole_ranks(&self) -> bool {
        true
    }

    fn read(&mut self, piece: Piece, run: &mut Run, _: Sink) -> Result<Tables> {
        let (archive, _) = Archive::open(&self.anchor, &mut run.catalog)?;
        Ok(archive.read(&self.groups[piece.number], run))
    }

    fn complete(&self, run: &mut Run, _: &str) -> Result<()> {
        run.catalog.settle_spans();
        Ok(())
    }
}
