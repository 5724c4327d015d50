//! Reads a run while it is written.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Sink;
use super::doubts::ClockDoubts;
use super::feed::PATIENCE;
use super::format::Followed;
use super::input::Input;
use super::list::{FORMATS, FormatId, files_of_run, format_of};
use super::problems::{note_unaligned, refuse_if_empty};
use crate::error::{Error, Result};
use crate::model::{Catalog, Run, Tables, TimeUnit};

/// Reads until the run ends or `stop` is set. It need not exist yet. `time_unit` is the one that the
/// user has named. The run that is returned has no rows.
pub(crate) fn follow(
    path: &Path,
    time_unit: Option<TimeUnit>,
    stop: &Arc<AtomicBool>,
    sink: Sink,
) -> Result<Run> {
    while path != Path::new("-") && !path.exists() && !stop.load(Ordering::Relaxed) {
        std::thread::sleep(PATIENCE);
    }
    let followed = Followed { path, time_unit, stop };
    let mut doubt = None;
    let sink = &mut |catalog: &Catalog, tables: Tables| {
        // Doubts that outlasted their batch would grow without end.
        let mut doubts = ClockDoubts::default();
        doubts.add(catalog, &tables);
        doubt = doubt.or_else(|| doubts.cause(catalog));
        sink(catalog, tables)
    };
    let outcome = match format_so_far(path) {
        Some(id) => id.format().follow(&followed, sink),
        None => FORMATS.iter().find_map(|format| format.follow(&followed, sink)),
    };
    let name = path.display().to_string();
    let refusal = || Error::input(&name, "--follow takes a recording or a Paje trace");
    let mut run = outcome.ok_or_else(refusal)??;
    refuse_if_empty(&run, &name)?;
    sink(&run.catalog, std::mem::take(&mut run.tables))?;
    doubt.into_iter().for_each(|cause| note_unaligned(&mut run.problems, cause));
    Ok(run)
}

/// None for a folder that is still empty, and for a pipe, which cannot be opened twice.
fn format_so_far(path: &Path) -> Option<FormatId> {
    if path.is_dir() {
        files_of_run(path).ok().map(|(id, _)| id)
    } else if path.is_file() {
        format_of(&mut Input::open(path).ok()?).ok()
    } else {
        None
    }
}
