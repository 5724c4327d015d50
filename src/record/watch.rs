//! Notices while a job runs that some of its ranks are not being recorded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::folders::entries;
use crate::read::recording::folder::{Attendance, CLAIMS, RUN_PREFIX};

const PERIOD: Duration = Duration::from_secs(1);
/// Ranks leave `MPI_Init` together, so those that have not come after this many looks will not.
const PATIENCE: u32 = 3;

#[derive(Default)]
struct Watched {
    last: Option<Attendance>,
    unchanged_looks: u32,
    is_settled: bool,
}

impl Watched {
    fn look(&mut self, folder: &Path, warn: &impl Fn(&Attendance)) {
        let now = Attendance::of(folder);
        self.unchanged_looks = if now == self.last { self.unchanged_looks + 1 } else { 0 };
        self.last = now;
        let Some(attendance) = &self.last else { return };
        self.is_settled = attendance.missing.is_empty() || self.unchanged_looks >= PATIENCE;
        if self.is_settled && !attendance.missing.is_empty() {
            warn(attendance);
        }
    }
}

/// Only the small folder of claims is listed again and again, which spares a parallel file system.
fn job_folders(place: &Path) -> impl Iterator<Item = PathBuf> {
    let first = format!("{RUN_PREFIX}1");
    entries(&place.join(CLAIMS)).filter_map(move |claim| {
        claim.file_name().map(|name| if *name == *first { place.into() } else { place.join(name) })
    })
}

/// Does `work`, and meanwhile calls `warn` once for each job in the place that lacks ranks.
pub(crate) fn while_watching<T>(
    place: &Path,
    warn: impl Fn(&Attendance) + Send,
    work: impl FnOnce() -> T,
) -> T {
    let (working, ended) = mpsc::channel::<()>();
    let watch = move || {
        let mut jobs: BTreeMap<PathBuf, Watched> = BTreeMap::new();
        while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            for folder in job_folders(place) {
                let job = jobs.entry(folder.clone()).or_default();
                if !job.is_settled {
                    job.look(&folder, &warn);
                }
            }
        }
    };
    thread::scope(|scope| {
        scope.spawn(watch);
        let _working = working;
        work()
    })
}
