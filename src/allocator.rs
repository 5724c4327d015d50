//! The program's allocator.
#![expect(unsafe_code, reason = "there is no safe way to hear that memory has run out")]

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

/// mimalloc, since reading is bound by page faults and it asks for huge pages. Where Rust would
/// abort for lack of memory, this ends as other errors do.
pub struct Allocator;

#[inline]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        give_up();
    }
    memory
}

#[cold]
fn give_up() {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if IS_ENDING.swap(true, Ordering::Relaxed) {
        // Another thread is tidying up. If it is this one, Rust aborts after all.
        return std::thread::sleep(std::time::Duration::from_secs(5));
    }
    let message = b"error: out of memory; raise the limit, or take part of the run with `ranklens convert`\n";
    std::io::stderr().write_all(message).ok();
    crate::write::abandon_output(|| signal_hook::low_level::exit(1));
}

// SAFETY: every call is passed on as it is, and its result is returned as it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
