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
pub use self::shortage::Shortages;
pub(crate) use self::shortage::{Host, Program};
use self::spill::Plan;

/// The share of the room that is filled before anything is spilled. The rest is for the pages of the
/// spill file that are in use, for small blocks, and for what mimalloc keeps.
const BUDGET: f64 = 0.5;
/// The same where a [`window`] is needed, and the share of that window.
const BUDGET_BESIDE_WINDOW: f64 = 0.25;
const WINDOW: f64 = 0.4;
/// The share of the room that blocks may fill if they cannot be spilled.
const CEILING: f64 = 0.9;

/// What the user has said.
#[derive(Default)]
pub(crate) struct Wishes {
    pub bytes: Option<usize>,
    pub folder: Option<PathBuf>,
}

/// Reads the limits that hold now, and divides the room that they leave.
pub(crate) fn plan(wishes: Wishes, host: Host) {
    let limits = limits::all(wishes.bytes, allocator::held());
    let Some(&tightest) = limits.iter().min_by_key(|limit| limit.room) else { return };
    // The kernel takes a file's pages back to meet the other limits.
    let counts_mapped_files = |limit: &&Limit| match limit.source {
        Source::AddressSpace => true,
        Source::Resident | Source::Flag => limit.source == tightest.source,
        Source::Machine | Source::Cgroup | Source::Data => false,
    };
    let mappable = limits.iter().filter(counts_mapped_files).map(|limit| limit.room).min();
    let share = |bytes: usize, share: f64| (bytes as f64 * share) as usize;
    let budget = share(tightest.room, BUDGET)
        .min(mappable.map_or(usize::MAX, |room| share(room, BUDGET_BESIDE_WINDOW)));
    let plan = Plan {
        folder: wishes.folder.unwrap_or_else(default_folder),
        limit: tightest,
        window: mappable.map(|room| share(room, WINDOW)),
    };
    // A window needs the signal of a bad address, which in Python is not ours to take.
    let can_spill = plan.window.is_none() || matches!(host, Host::Program(_));
    shortage::report_to(host, tightest);
    spill::follow(can_spill.then_some(plan));
    allocator::allow(budget, share(tightest.room, CEILING));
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
