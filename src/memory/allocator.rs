//! Decides where each block of memory lies.
#![expect(unsafe_code, reason = "an allocator")]

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;

use super::{limits, shortage, spill};

/// Smaller blocks are neither counted nor spilled. Rows lie in columns, so those blocks add up to little.
const LARGE: usize = 1 << 10;

/// The bytes of the large blocks in memory.
static HELD: AtomicUsize = AtomicUsize::new(0);
static MOST_HELD: AtomicUsize = AtomicUsize::new(0);
static BUDGET: AtomicUsize = AtomicUsize::new(usize::MAX);
static CEILING: AtomicUsize = AtomicUsize::new(usize::MAX);

/// mimalloc, since reading is bound by page faults and it asks for huge pages; past the budget, the spill file.
pub struct Allocator;

pub(super) fn held() -> usize {
    HELD.load(Relaxed)
}

pub(super) fn most_held() -> usize {
    MOST_HELD.load(Relaxed)
}

pub(super) fn allow(budget: usize, ceiling: usize) {
    BUDGET.store(budget, Relaxed);
    CEILING.store(ceiling, Relaxed);
}

/// The first allocation comes before `main`, and would reserve a gigabyte of a limited address space.
#[used]
#[unsafe(link_section = ".init_array")]
static RESERVE_LITTLE_IF_LIMITED: extern "C" fn() = {
    extern "C" fn reserve_little() {
        const KIBIBYTES: libc::c_long = 32 << 10;
        if limits::counts_reservations() {
            // SAFETY: both only set a number. glibc would reserve 64 MiB for each thread.
            unsafe {
                mimalloc::sys::mi_option_set(mimalloc::sys::mi_option_arena_reserve, KIBIBYTES);
                #[cfg(target_env = "gnu")]
                libc::mallopt(libc::M_ARENA_MAX, 1);
            }
        }
    }
    reserve_little
};

/// Gets more memory from mimalloc, unless that would take the large blocks past a bound.
#[inline]
fn counted(bytes: usize, bound: &AtomicUsize, allocate: impl Fn() -> *mut u8) -> Option<*mut u8> {
    let held = HELD.fetch_add(bytes, Relaxed).saturating_add(bytes);
    let block = (held <= bound.load(Relaxed)).then(allocate).filter(|block| !block.is_null());
    if block.is_none() {
        HELD.fetch_sub(bytes, Relaxed);
    } else if held > most_held() {
        MOST_HELD.store(held, Relaxed);
    }
    block
}

#[inline]
fn place(layout: Layout, is_zeroed: bool) -> *mut u8 {
    // SAFETY: the layout is one that `GlobalAlloc` was given.
    let in_memory =
        || unsafe { if is_zeroed { MiMalloc.alloc_zeroed(layout) } else { MiMalloc.alloc(layout) } };
    let block = if layout.size() < LARGE {
        Some(in_memory()).filter(|block| !block.is_null())
    } else {
        counted(layout.size(), &BUDGET, in_memory)
    };
    block.unwrap_or_else(|| place_past_budget(layout, is_zeroed, &in_memory))
}

#[cold]
fn place_past_budget(layout: Layout, is_zeroed: bool, in_memory: &dyn Fn() -> *mut u8) -> *mut u8 {
    if layout.size() < LARGE {
        return shortage::outlast(|| Some(in_memory()).filter(|block| !block.is_null()));
    }
    // What mimalloc keeps for a while is needed now.
    static RETURN_AT_ONCE: Once = Once::new();
    // SAFETY: it only sets a number.
    RETURN_AT_ONCE
        .call_once(|| unsafe { mimalloc::sys::mi_option_set(mimalloc::sys::mi_option_purge_delay, 0) });
    if let Some(block) = spill::take(layout) {
        if is_zeroed {
            // SAFETY: the block is new, and has this size.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        return block;
    }
    shortage::foresee(held().saturating_add(layout.size()), CEILING.load(Relaxed));
    let up_to_ceiling = || counted(layout.size(), &CEILING, in_memory);
    up_to_ceiling().unwrap_or_else(|| shortage::outlast(up_to_ceiling))
}

// SAFETY: each block is mimalloc's or a free range of the spill file, and goes back to where it came from.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        place(layout, false)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        place(layout, true)
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let weight = |size: usize| if size >= LARGE { size } else { 0 };
        let (old, new) = (weight(layout.size()), weight(size));
        let resize = || unsafe { MiMalloc.realloc(block, layout, size) };
        let resized = if spill::holds(block) {
            None
        } else if new > old {
            counted(new - old, &BUDGET, resize)
        } else {
            Some(resize()).filter(|block| !block.is_null())
        };
        if let Some(resized) = resized {
            if old > new {
                HELD.fetch_sub(old - new, Relaxed);
            }
            return resized;
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.size() >= LARGE {
            if spill::holds(block) {
                return spill::give_back(block, layout);
            }
            HELD.fetch_sub(layout.size(), Relaxed);
        }
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
