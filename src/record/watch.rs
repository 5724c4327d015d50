//! Notices while a job runs that some of its ranks are not being recorded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::folders::entries;
use crate::read::recording::folder::CLAIMS;
use crate::read::recording::jobs::Job;

const PERIOD: Duration = Duration::from_secs(1);
/// Ranks leave `MPI_Init` together, so those that have not come after this many looks will not.
const PATIENCE: u32 = 3;

#[derive(Default)]
struct Watched {
    last: Option<Job>,
    unchanged_looks: u32,
    is_settled: bool,
}

impl Watched {
    fn look(&mut self, claim: &Path, warn: &impl Fn(&Job)) {
        let now = Job::of_claim(claim);
        self.unchanged_looks = if now == self.last { self.unchanged_looks + 1 } else { 0 };
        self.last = now;
        let Some(job) = &self.last else { return };
        self.is_settled = job.missing.is_empty() || self.unchanged_looks >= PATIENCE;
        if self.is_settled && !job.missing.is_empty() {
            warn(job);
        }
    }
}

/// Does `work`, and meanwhile calls `warn` once for each job in the place that lacks ranks.
pub(crate) fn while_watching<T>(place: &Path, warn: impl Fn(&Job) + Send, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    let watch = move || {
        let mut jobs: BTreeMap<PathBuf, Watched> = BTreeMap::new();
        while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            // Only this small folder is listed again and again, which spares a parallel file system.
            for claim in entries(&place.join(CLAIMS)) {
                let job = jobs.entry(claim.clone()).or_default();
                if !job.is_settled {
                    job.look(&claim, &warn);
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
