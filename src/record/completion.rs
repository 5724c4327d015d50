//! What is left to do for a job once its ranks have ended.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::error::Result;
use crate::folders::entries;
use crate::progress::Step;
use crate::read::recording::folder::{EXCUSE, places, rank_of_file, symbols_name};
use crate::read::recording::{Log, Symbols};
use crate::write::FileTarget;

/// What the completed files hold.
#[derive(Default)]
pub(crate) struct Totals {
    pub calls: usize,
    /// The programs and libraries whose symbols could not be stored.
    pub unresolved: BTreeSet<String>,
    /// The events that some rank could not count.
    pub uncounted: BTreeSet<String>,
    /// The ranks that have not come to `MPI_Finalize`.
    pub unfinished: BTreeSet<u32>,
}

/// Why a process of the command could not be recorded, if one has said so.
pub(crate) fn take_excuse(place: &Path) -> Option<String> {
    let link = place.join(EXCUSE);
    let text = fs::read_link(&link).ok()?;
    fs::remove_file(link).ok().map(|()| text.display().to_string())
}

/// Cuts off the room that was reserved. Returns the log with only its last call, and the number of all.
fn trim(path: &PathBuf) -> Option<(Log, usize)> {
    let mut log = Log::read(path).ok()?;
    // A rank that is still running holds a lock, and would die if its file shrank.
    let file = File::options().write(true).open(path).ok()?;
    if !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        file.set_len(log.length).ok();
    }
    let calls = log.calls.len();
    log.forget_rows();
    Some((log, calls))
}

/// Trims the files of one rank or of all, in every job of a place, and stores the symbols of their stacks.
pub(crate) fn complete(place: &Path, rank: Option<u32>) -> Result<Totals> {
    let mut totals = Totals::default();
    for job in places(place) {
        let is_chosen =
            |file: &PathBuf| rank_of_file(file).is_some_and(|own| rank.is_none_or(|rank| rank == own));
        let files = Vec::from_iter(entries(&job).filter(is_chosen));
        let step = rank.is_none().then(|| Step::counted("completing the recording", files.len()));
        let trimmed =
            files.par_iter().filter_map(trim).inspect(|_| step.iter().for_each(|step| step.advance(1)));
        let (logs, calls): (Vec<Log>, Vec<usize>) = trimmed.unzip();
        totals.calls += calls.iter().sum::<usize>();
        let ranks = |chosen: fn(&Log) -> bool| {
            BTreeSet::from_iter(
                logs.iter().filter(|log| !log.header.holds_samples && chosen(log)).map(|log| log.header.rank),
            )
        };
        totals
            .unfinished
            .extend(&ranks(|_| true) - &ranks(|log| log.has_finalized() || log.has_lost_calls()));
        totals.uncounted.extend(logs.iter().flat_map(Log::uncounted_events).cloned());
        let mut symbols = Symbols::load(&job, &mut Default::default());
        let fresh = symbols.resolve_missing(&logs);
        if !fresh.is_empty() {
            FileTarget::new(&job.join(symbols_name(rank)), false, Vec::new())?
                .write(|out| Ok(serde_json::to_writer(out, &fresh)?))?;
        }
        symbols.add(fresh);
        totals.unresolved.extend(symbols.missing(&logs).into_keys().map(|module| module.path.clone()));
    }
    Ok(totals)
}
