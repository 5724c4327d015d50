//! Maps only some chunks of the spill file at a time, for the limits that count mapped files too.
//!
//! A touch of another chunk raises SIGSEGV. The handler maps that chunk, and unmaps one at random, since the
//! oldest would be the next that a second pass needs.
#![expect(unsafe_code, reason = "it handles the signal of a bad address")]

use std::ffi::{c_int, c_void};
use std::hash::BuildHasher;
use std::os::fd::RawFd;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem, ptr};

use super::shortage;
use super::spill::{self, ADDRESSES};

/// Each rank has several columns in use at once, so chunks are small; but each move costs some 40 µs.
const LEAST_CHUNK: usize = 128 << 10;
/// Half of the mappings that Linux allows by default.
const MOST_CHUNKS: usize = 1 << 15;
/// No chunk has this address.
const EMPTY: usize = 0;

/// The address of each mapped chunk.
static SLOTS: [AtomicUsize; MOST_CHUNKS] = [const { AtomicUsize::new(EMPTY) }; MOST_CHUNKS];
static WINDOW: OnceLock<Window> = OnceLock::new();

struct Window {
    file: RawFd,
    chunk: usize,
    slots: &'static [AtomicUsize],
    faults: AtomicUsize,
    /// Rust's, which tells of a stack overflow.
    former_handler: libc::sigaction,
}

pub(super) fn open(file: RawFd, bytes: usize) -> io::Result<()> {
    /// One instruction of each of several threads may need a few chunks at once.
    const LEAST_CHUNKS: usize = 64;
    let chunk = bytes.div_ceil(MOST_CHUNKS).next_power_of_two().clamp(LEAST_CHUNK, spill::GROWTH);
    let slots = &SLOTS[..(bytes / chunk).clamp(LEAST_CHUNKS, MOST_CHUNKS)];
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    let former_handler = unsafe {
        let [mut ours, mut former]: [libc::sigaction; 2] = mem::zeroed();
        ours.sa_sigaction = on_bad_address as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        if libc::sigaction(libc::SIGSEGV, &ours, &mut former) != 0 {
            return Err(io::Error::last_os_error());
        }
        former
    };
    WINDOW.get_or_init(|| Window { file, chunk, slots, faults: AtomicUsize::new(0), former_handler });
    Ok(())
}

extern "C" fn on_bad_address(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(window) = WINDOW.get() else { return };
    // SAFETY: the kernel has filled in `info`. The interrupted code may be about to read `errno`.
    unsafe {
        let (address, errno) = ((*info).si_addr().addr(), *libc::__errno_location());
        if ADDRESSES.contains(&address) {
            window.move_to(address - ADDRESSES.start);
        } else {
            // The fault is a true one. It comes again, and goes to that handler.
            libc::sigaction(signal, &window.former_handler, ptr::null_mut());
        }
        *libc::__errno_location() = errno;
    }
}

impl Window {
    fn move_to(&self, offset: usize) {
        let start = offset - offset % self.chunk;
        match spill::map(self.file, start..start + self.chunk) {
            Ok(()) => self.unmap(self.next_slot().swap(ADDRESSES.start + start, Relaxed)),
            // Another thread was faster.
            Err(error) if error.raw_os_error() == Some(libc::EEXIST) => {}
            Err(_) => shortage::end_program(shortage::OutOfMemory),
        }
    }

    fn next_slot(&self) -> &AtomicUsize {
        let fault = self.faults.fetch_add(1, Relaxed);
        let random = || foldhash::quality::FixedState::default().hash_one(fault) as usize % self.slots.len();
        self.slots.get(fault).unwrap_or_else(|| &self.slots[random()])
    }

    fn unmap(&self, address: usize) {
        if address != EMPTY {
            // SAFETY: the file keeps the bytes, and the next touch brings them back to the same address.
            unsafe { libc::munmap(ptr::with_exposed_provenance_mut(address), self.chunk) };
        }
    }
}
