//! Lets a caller end work that is under way. Readers and writers check between their batches.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::memory::Shortages;

#[derive(Clone)]
struct Watch {
    flag: Arc<AtomicBool>,
    shortages: Shortages,
}

thread_local! {
    static WATCH: OnceCell<Watch> = const { OnceCell::new() };
}

/// Threads whose work fails soon after the flag is set, or memory runs short. With 0, there is one for each core.
pub fn interruptible_pool(threads: usize, flag: Arc<AtomicBool>) -> Result<ThreadPool> {
    let watched = Watch { flag, shortages: Shortages::so_far() };
    let watch = move |_| WATCH.with(|own| _ = own.set(watched.clone()));
    let pool = ThreadPoolBuilder::new().num_threads(threads).start_handler(watch).build();
    pool.map_err(|error| Error::Usage(format!("cannot start the threads: {error}")))
}

pub(crate) fn check() -> std::io::Result<()> {
    let must_stop = |watch: &Watch| watch.flag.load(Ordering::Relaxed) || watch.shortages.have_grown();
    if WATCH.with(|watch| watch.get().is_some_and(must_stop)) {
        Err(std::io::Error::other("interrupted"))
    } else {
        Ok(())
    }
}
