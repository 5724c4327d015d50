//! What is left to do for a job once its ranks have ended.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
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

/// Cuts off the room that was reserved after the `length` bytes that were read.
fn cut_reserve(file: &File, length: u64) -> io::Result<()> {
    // A rank that is still running holds a lock, and would die if its file shrank.
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Ok(());
    }
    // The rank may have written more since, or the reading may have stopped at damage.
    let mut next_tag = [0];
    file.read_at(&mut next_tag, length)?;
    if next_tag == [0] { file.set_len(length) } else { Ok(()) }
}

/// Returns the log with only its last call, and the number of all.
fn trim(path: &PathBuf) -> Option<(Log, usize)> {
    let mut log = Log::read(path).ok()?;
    cut_reserve(&File::options().read(true).write(true).open(path).ok()?, log.length).ok();
    let calls = log.calls.len();
    log.forget_rows();
    Some((log, calls))
}

/// Of a rank that went on without being recorded, nothing is known.
fn unfinished_ranks(logs: &[Log]) -> BTreeSet<u32> {
    let of_calls = || logs.iter().filter(|log| !log.header.holds_samples);
    let mut ranks = BTreeSet::from_iter(of_calls().map(|log| log.header.rank));
    for log in of_calls().filter(|log| log.has_finalized() || log.has_lost_calls()) {
        ranks.remove(&log.header.rank);
    }
    ranks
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
        totals.unfinished.extend(unfinished_ranks(&logs));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unused_room_is_cut_off() {
        let length_after_cut = |bytes: &[u8]| {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(bytes, 0).unwrap();
            cut_reserve(&file, 2).unwrap();
            file.metadata().unwrap().len()
        };
        assert_eq!(length_after_cut(&[4, 2, 0, 0, 0]), 2);
        assert_eq!(length_after_cut(&[4, 2]), 2);
        assert_eq!(length_after_cut(&[4, 2, 4, 2, 0]), 5);
    }
}
