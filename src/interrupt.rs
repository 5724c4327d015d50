//! Lets a caller end work that is under way. Readers and writers check between their batches.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

thread_local! {
    static FLAG: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// Threads whose work fails soon after the flag is set. With 0, there is one for each core.
pub fn interruptible_pool(threads: usize, flag: Arc<AtomicBool>) -> Result<ThreadPool> {
    let watch = move |_| FLAG.with(|own| _ = own.set(flag.clone()));
    let pool = ThreadPoolBuilder::new().num_threads(threads).start_handler(watch).build();
    pool.map_err(|error| Error::Usage(format!("cannot start the threads: {error}")))
}

pub(crate) fn check() -> std::io::Result<()> {
    let is_set = FLAG.with(|flag| flag.get().is_some_and(|flag| flag.load(Ordering::Relaxed)));
    if is_set { Err(std::io::Error::other("interrupted")) } else { Ok(()) }
}
