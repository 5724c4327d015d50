//! What happens when memory runs out. An allocator may not unwind, and Rust would abort.

use std::cell::Cell;
use std::fmt;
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
    Program(Program),
    Python,
}

#[derive(Clone, Copy)]
pub(crate) struct Program {
    pub warn: fn(fmt::Arguments),
    /// Tidies up, and ends the process.
    pub end: fn(),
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

pub(super) fn warn(message: fmt::Arguments) {
    let known = *host();
    if let Some((Host::Program(program), _)) = known {
        (program.warn)(message);
    }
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
        Some((Host::Program(program), _)) => end(program, OutOfMemory),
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

/// For a page of the spill file that the system cannot give.
pub(super) fn end_for_lost_page() {
    let known = *host();
    if let Some((Host::Program(program), _)) = known {
        end(program, "cannot use the spill file; its disk may be full. Name another folder with --spill");
    }
}

fn end(program: Program, message: impl fmt::Display) {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if IS_ENDING.swap(true, Relaxed) {
        // Another thread is tidying up. If it is this one, Rust aborts after all.
        return thread::sleep(Duration::from_secs(5));
    }
    // Standard error has no buffer, so this allocates nothing.
    io::Write::write_fmt(&mut io::stderr(), format_args!("error: {message}\n")).ok();
    (program.end)();
}

struct OutOfMemory;

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some((host, limit)) = *host() else { return out.write_str("out of memory") };
        write!(out, "out of memory: the run needs more than {limit}")?;
        match (spill::failure(), host) {
            (Some(failure), Host::Program(_)) => {
                write!(out, ", and {failure}. Name another folder with --spill")?
            }
            (Some(failure), Host::Python) => write!(out, ", and {failure}. Name another folder in TMPDIR")?,
            (None, _) => out.write_str(". Raise the limit")?,
        }
        out.write_str(", or take part of the run with `ranklens convert`")
    }
}
