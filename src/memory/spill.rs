//! The file that takes the blocks for which memory has no room. It has no name, so it goes with the process.
#![expect(unsafe_code, reason = "it maps a file")]

use std::alloc::Layout;
use std::cell::Cell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::process::Resource;

use super::free_ranges::FreeRanges;
use super::limits::{Limit, ulimit};
use super::shortage::{self, Host};
use super::window;

/// Each byte of the file has its fixed address here. Neither the kernel nor mimalloc puts anything in these 16 TiB.
pub(super) const ADDRESSES: Range<usize> = 0x3000_0000_0000..0x4000_0000_0000;
/// Every block starts at a multiple of this.
const GRANULE: usize = 128;
/// The file grows by multiples of this.
pub(super) const GROWTH: usize = 16 << 20;
/// From this size, a freed block is worth the two system calls that keep it from being written to the disk.
const WORTH_DISCARDING: usize = 16 << 20;

/// Libraries keep their own state in smaller blocks, to which a forked interpreter would write.
const LEAST_IN_PYTHON: usize = 4 << 10;

pub(super) struct Plan {
    pub folder: PathBuf,
    /// The user has named it for this purpose.
    pub is_named: bool,
    pub limit: Limit,
    pub host: Host,
    /// How much of the file may be mapped at once, if not all.
    pub window: Option<usize>,
}

struct Spill {
    plan: Option<Plan>,
    file: Option<SpillFile>,
    /// Why the file cannot be made, or grow.
    failure: Option<io::Error>,
}

struct SpillFile {
    file: File,
    length: usize,
    free: FreeRanges,
    has_window: bool,
}

/// Whoever holds this may only allocate small blocks, unless it is [`GROWING`] the file.
static SPILL: Mutex<Spill> = Mutex::new(Spill { plan: None, file: None, failure: None });
/// A forked child shares the file's pages, and so must leave them alone.
static OWNER: OnceLock<u32> = OnceLock::new();

thread_local! {
    /// Making the file may itself need a large block, as for a long path. That one stays in memory.
    static GROWING: Cell<bool> = const { Cell::new(false) };
}

fn spill() -> MutexGuard<'static, Spill> {
    SPILL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_forked() -> bool {
    OWNER.get().is_some_and(|&owner| owner != std::process::id())
}

/// A file that is there already stays in use.
pub(super) fn follow(plan: Option<Plan>) {
    if !is_forked() {
        let mut spill = spill();
        (spill.plan, spill.failure) = (plan, None);
    }
}

/// None also if the file stays busy: the thread that asks may be the one at work on it.
pub(super) fn with_failure<T>(tell: impl FnOnce(&Path, &io::Error) -> T) -> Option<T> {
    const TRIES: usize = 1000;
    let spill = (0..TRIES).find_map(|_| SPILL.try_lock().inspect_err(|_| std::thread::yield_now()).ok())?;
    Some(tell(&spill.plan.as_ref()?.folder, spill.failure.as_ref()?))
}

#[inline]
pub(super) fn holds(block: *mut u8) -> bool {
    ADDRESSES.contains(&block.addr())
}

pub(super) fn take(layout: Layout) -> Option<*mut u8> {
    if is_forked() || layout.align() > GRANULE || GROWING.get() {
        return None;
    }
    let length = layout.size().next_multiple_of(GRANULE);
    let mut spill = spill();
    let Spill { plan, file, failure } = &mut *spill;
    let plan = plan.as_ref()?;
    // A system call fails on a page outside the window, so what may be its buffer stays in memory.
    let may_be_buffer = plan.window.is_some() && layout.align() == 1;
    if may_be_buffer || (matches!(plan.host, Host::Python) && length < LEAST_IN_PYTHON) {
        return None;
    }
    let mut offset = file.as_mut().and_then(|file| file.free.take(length));
    if offset.is_none() && failure.is_none() {
        GROWING.set(true);
        let grown = grow(file, plan, length);
        GROWING.set(false);
        match grown {
            Ok(file) => offset = file.free.take(length),
            Err(error) => *failure = Some(error),
        }
    }
    offset.map(|offset| ptr::with_exposed_provenance_mut(ADDRESSES.start + offset))
}

fn grow<'a>(file: &'a mut Option<SpillFile>, plan: &Plan, least: usize) -> io::Result<&'a mut SpillFile> {
    let file = match file {
        Some(file) => file,
        None => file.insert(SpillFile::new(plan)?),
    };
    let is_first = file.length == 0;
    file.grow(least)?;
    if is_first && matches!(plan.host, Host::Program { .. }) {
        let (limit, folder) = (plan.limit, plan.folder.display());
        shortage::tell(format_args!(
            "warning: the run is large for {limit}, so part of it is spilled to {folder}"
        ));
    }
    Ok(file)
}

pub(super) fn give_back(block: *mut u8, layout: Layout) {
    if is_forked() {
        return;
    }
    let offset = block.addr() - ADDRESSES.start;
    let range = offset..offset + layout.size().next_multiple_of(GRANULE);
    let mut spill = spill();
    let Some(file) = &mut spill.file else { return };
    // A range that has lost its place on the disk is not used again.
    if range.len() < WORTH_DISCARDING || file.discard(&range).is_ok() {
        file.free.add(range);
    }
}

impl SpillFile {
    fn new(plan: &Plan) -> io::Result<Self> {
        let file = tempfile::tempfile_in(&plan.folder)?;
        if !plan.is_named && is_in_memory(&file) {
            return Err(io::Error::other("that folder is itself in memory"));
        }
        OWNER.get_or_init(std::process::id);
        if matches!(plan.host, Host::Program { .. }) {
            // Not through signal-hook, which takes a lock and allocates.
            // SAFETY: the handler ends the process, and the interrupted code holds nothing that it needs.
            unsafe { libc::signal(libc::SIGBUS, on_lost_page as *const () as libc::sighandler_t) };
        }
        if let Some(bytes) = plan.window {
            window::open(file.as_raw_fd(), bytes)?;
        }
        Ok(Self { file, length: 0, free: FreeRanges::default(), has_window: plan.window.is_some() })
    }

    fn grow(&mut self, least: usize) -> io::Result<()> {
        let added = self.length..self.length.saturating_add(least.next_multiple_of(GROWTH));
        if added.end > ADDRESSES.len().min(ulimit(Resource::Fsize).unwrap_or(usize::MAX)) {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        self.reserve(&added).inspect_err(|_| drop(self.file.set_len(self.length as u64)))?;
        if !self.has_window {
            map(self.file.as_raw_fd(), added.clone())?;
        }
        self.length = added.end;
        self.free.add(added);
        Ok(())
    }

    /// A full disk is an error here. At a write to a mapped page, it would be a signal.
    fn reserve(&self, range: &Range<usize>) -> io::Result<()> {
        // SAFETY: the call takes no pointer.
        match unsafe { libc::posix_fallocate(self.file.as_raw_fd(), range.start as _, range.len() as _) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    fn discard(&self, range: &Range<usize>) -> io::Result<()> {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: nothing uses these bytes any more.
        let status =
            unsafe { libc::fallocate(self.file.as_raw_fd(), mode, range.start as _, range.len() as _) };
        if status == 0 { self.reserve(range) } else { Ok(()) }
    }
}

/// A file system that copies on write may run out of room in spite of a reservation.
extern "C" fn on_lost_page(_: libc::c_int) {
    shortage::end_program("the spill file failed; is its disk full? Name another with --spill")
}

fn is_in_memory(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == libc::TMPFS_MAGIC as rustix::fs::FsWord)
}

/// Maps part of the file at its address. Fails with `EEXIST` if something is there. Safe in a signal handler.
pub(super) fn map(file: RawFd, range: Range<usize>) -> io::Result<()> {
    let wanted = ptr::with_exposed_provenance_mut(ADDRESSES.start + range.start);
    let (access, sharing) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE);
    // SAFETY: no mapping is replaced.
    match unsafe { libc::mmap(wanted, range.len(), access, sharing, file, range.start as _) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address if address == wanted => Ok(()),
        elsewhere => {
            // SAFETY: the mapping is new. Before Linux 4.17, the address is only a hint.
            unsafe { libc::munmap(elsewhere, range.len()) };
            Err(io::Error::from_raw_os_error(libc::EEXIST))
        }
    }
}
