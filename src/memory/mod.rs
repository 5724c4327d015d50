//! Keeps a run within the memory that the process may have.
//!
//! Past a budget, the allocator places blocks in a mapped file. So every reader and analysis works on a run
//! that is larger than memory, with the same code and the same answers.

mod allocator;
mod free_ranges;
mod limits;
mod shortage;
mod spill;
mod window;

use std::env;
use std::path::PathBuf;

pub use self::allocator::Allocator;
use self::limits::{Limit, Source};
pub(crate) use self::shortage::Host;
pub use self::shortage::Shortages;
use self::spill::Plan;

/// No tighter wish can be met.
pub(crate) const LEAST_BYTES: usize = 100_000_000;
/// For the program's code, its stacks and its small blocks.
const OVERHEAD: usize = 32 << 20;
/// A run this small is never spilled.
const LEAST_BUDGET: usize = 16 << 20;
/// An address space this many times the memory has room for any spill file that is worth waiting for.
const AMPLE: usize = 32;

/// Parts of the room.
struct Shares {
    /// Blocks fill this before any is spilled,
    budget: f64,
    /// and this if they cannot be.
    ceiling: f64,
}

/// The rest is for the pages of the spill file that are in use.
const ALONE: Shares = Shares { budget: 0.5, ceiling: 0.9 };
const BESIDE_WINDOW: Shares = Shares { budget: 0.25, ceiling: 0.55 };
const WINDOW: f64 = 0.45;

/// What the user has said.
#[derive(Default)]
pub(crate) struct Wishes {
    pub bytes: Option<usize>,
    pub folder: Option<PathBuf>,
}

/// Reads the limits that hold now, and divides the room that they leave.
pub(crate) fn plan(wishes: Wishes, host: Host) {
    let is_program = matches!(host, Host::Program { .. });
    let mut limits = limits::all(wishes.bytes, allocator::held(), allocator::most_held());
    // A window needs the signal of a bad address, which in Python is not ours to take.
    limits.retain(|limit| is_program || limit.source != Source::Resident);
    let Some(&tightest) = limits.iter().min_by_key(|limit| limit.room) else { return };
    let Division { budget, ceiling, window } = Division::within(&limits, &tightest, is_program);
    let plan = Plan {
        is_named: wishes.folder.is_some(),
        folder: wishes.folder.unwrap_or_else(default_folder),
        limit: tightest,
        window,
        host,
    };
    shortage::report_to(host, tightest);
    spill::follow((is_program || tightest.source != Source::AddressSpace).then_some(plan));
    allocator::allow(budget.max(LEAST_BUDGET), ceiling.max(LEAST_BUDGET));
}

/// The bytes of each of the [`Shares`], and those of the window if one is needed.
struct Division {
    budget: usize,
    ceiling: usize,
    window: Option<usize>,
}

impl Division {
    /// Each part is the least that any limit leaves for it.
    fn within(limits: &[Limit], tightest: &Limit, is_program: bool) -> Self {
        let mut least = Self { budget: usize::MAX, ceiling: usize::MAX, window: None };
        for limit in limits {
            let part = |share: f64| (limit.room.saturating_sub(OVERHEAD) as f64 * share) as usize;
            let has_window = is_program && needs_window(limit, tightest);
            let shares = if has_window { BESIDE_WINDOW } else { ALONE };
            least.budget = least.budget.min(part(shares.budget));
            if has_window {
                least.window = Some(least.window.unwrap_or(usize::MAX).min(part(WINDOW)));
            }
            // Linux ignores `ulimit -m`, and at the other ulimits an allocation fails. But Python needs some room left.
            if !is_program || matches!(limit.source, Source::Machine | Source::Cgroup | Source::Flag) {
                least.ceiling = least.ceiling.min((limit.room as f64 * shares.ceiling) as usize);
            }
        }
        least
    }
}

/// To meet the other limits, the kernel takes a file's pages back.
fn needs_window(limit: &Limit, tightest: &Limit) -> bool {
    match limit.source {
        Source::AddressSpace => limit.room / AMPLE <= tightest.room,
        Source::Resident | Source::Flag => limit == tightest,
        Source::Machine | Source::Cgroup | Source::Data => false,
    }
}

/// For a call from Python, which must be made on other threads than this one.
pub fn plan_for_python() -> Shortages {
    plan(Wishes::default(), Host::Python);
    shortage::spare_this_thread();
    Shortages::so_far()
}

/// Not `/tmp`, which is often memory itself.
fn default_folder() -> PathBuf {
    env::var_os("TMPDIR").filter(|folder| !folder.is_empty()).map_or_else(|| "/var/tmp".into(), PathBuf::from)
}
