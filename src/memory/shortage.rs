//! What happens when memory runs out. An allocator may not unwind, and Rust would abort.

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, ptr, thread};

use super::limits::Limit;
use super::spill;

/// Whose process this is.
#[derive(Clone, Copy)]
pub(crate) enum Host {
    Program {
        /// Tidies up, and ends the process.
        end: fn(),
    },
    Python,
}

static HOST: Mutex<Option<(Host, Limit)>> = Mutex::new(None);
static FORESEEN: AtomicUsize = AtomicUsize::new(0);
static STRANDED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_PYTHONS: Cell<bool> = const { Cell::new(false) };
}

fn host() -> MutexGuard<'static, Option<(Host, Limit)>> {
    HOST.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn report_to(new: Host, limit: Limit) {
    *host() = Some((new, limit));
}

pub(super) fn spare_this_thread() {
    IS_PYTHONS.set(true);
}

/// Prints a line with no buffer and no lock, since the allocator may have been called under any.
pub(super) fn tell(line: fmt::Arguments) {
    // There is nowhere left to report a failure to print.
    io::stderr().as_fd().try_clone_to_owned().and_then(|copy| writeln!(File::from(copy), "{line}")).ok();
}

/// How often memory has run short. Work that has seen more since it began should stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shortages {
    foreseen: usize,
    stranded: usize,
}

impl Shortages {
    /// Those up to now.
    pub fn so_far() -> Self {
        Self { foreseen: FORESEEN.load(Relaxed), stranded: STRANDED.load(Relaxed) }
    }

    /// Whether there has been another since.
    pub fn have_grown(self) -> bool {
        self != Self::so_far()
    }

    /// Whether a thread now waits for memory, so that its work may never end.
    pub fn have_stranded_work(self) -> bool {
        self.stranded != STRANDED.load(Relaxed)
    }

    /// What to tell the user.
    pub fn message(self) -> String {
        OutOfMemory.to_string()
    }
}

/// Lets readers stop and free what they hold, while there is still room for the batch that they are at.
pub(super) fn foresee(held: usize, ceiling: usize) {
    if held > ceiling / 4 * 3 {
        FORESEEN.fetch_add(1, Relaxed);
    }
}

/// The program ends with an error. Within Python, the thread waits until `allocate` succeeds.
pub(super) fn outlast(allocate: impl Fn() -> Option<*mut u8>) -> *mut u8 {
    let known = *host();
    match known {
        Some((Host::Program { .. }, _)) => end_program(OutOfMemory),
        Some((Host::Python, _)) if !IS_PYTHONS.get() => {
            STRANDED.fetch_add(1, Relaxed);
            loop {
                thread::sleep(Duration::from_millis(200));
                if let Some(block) = allocate() {
                    return block;
                }
            }
        }
        _ => {}
    }
    ptr::null_mut()
}

/// Within Python, this does nothing.
pub(super) fn end_program(message: impl fmt::Display) {
    let Some((Host::Program { end }, _)) = *host() else { return };
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if IS_ENDING.swap(true, Relaxed) {
        // Another thread is tidying up. If it is this one, Rust aborts after all.
        return thread::sleep(Duration::from_secs(5));
    }
    tell(format_args!("error: {message}"));
    end();
}

pub(super) struct OutOfMemory;

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some((host, limit)) = *host() else { return out.write_str("out of memory") };
        write!(out, "out of memory: the run needs more than {limit}")?;
        let way = if matches!(host, Host::Python) { "in TMPDIR" } else { "with --spill" };
        let told = spill::with_failure(|folder, error| {
            write!(out, ", and cannot be spilled to {}: {error}. Name another folder {way}", folder.display())
        });
        told.unwrap_or_else(|| out.write_str(". Raise the limit"))?;
        out.write_str(", or take part of the run with `ranklens convert`")
    }
}
