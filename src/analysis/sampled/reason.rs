//! Why one time was longer than another. `docs/anomalies.md` gives the rules.

use serde::Serialize;

use super::{Profile, Usage};
use crate::analysis::total::ratio;

/// A cause has at least this share of the extra time, and so twice that of any other.
pub(crate) const DECISIVE: f64 = 2.0 / 3.0;
/// The most time in the kernel, in seconds, that a page fault can explain. One in a virtual machine takes
/// several microseconds, and one that clears a huge page some hundreds.
const PER_FAULT: f64 = 25e-6;
const PER_HUGE_FAULT: f64 = 2e-3;
/// The same for a byte that is read or written.
const PER_BYTE: f64 = 10e-9;
/// More waiting for a core than this, for each unit of work, is never the work's fault.
const MOST_CONTENTION: f64 = 8.0;

/// Why time was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The program computed more.
    Work,
    /// The kernel had to provide memory.
    PageFaults,
    /// It slept, waited for a lock, read or wrote.
    Blocked,
    /// It was ready to run, and had no core.
    Preempted,
    /// An MPI call waited for another rank.
    Waiting,
}

/// The extra time on the processor. The rest of it is unexplained.
struct OnProcessor {
    work: f64,
    faults: f64,
    transfers: f64,
}

/// `contention` is the thread's ordinary wait for a core, for each unit of time on one.
pub(super) fn reason(own: &Profile, usual: &Profile, contention: f64, second: f64) -> Option<Reason> {
    let extra = Extra { own: own.usage?, usual: usual.usage.unwrap_or_default(), second };
    let (cpu, blocked) = (extra.time(|usage| usage.cpu), extra.time(|usage| usage.blocked));
    let without_core = extra.time(|usage| usage.queued + usage.stolen);
    // Where cores are always short, more work brings more waiting for one.
    let entailed = without_core.min(cpu * contention.min(MOST_CONTENTION));
    let stretched = 1.0 + ratio(entailed, cpu, 0.0);
    let OnProcessor { work, faults, transfers } = extra.on_processor(cpu);
    let paging = blocked * extra.share_of_sleeps_for_pages();
    let parts = [
        (Reason::Work, work * stretched),
        (Reason::PageFaults, faults * stretched + paging),
        (Reason::Blocked, transfers * stretched + blocked - paging),
        (Reason::Preempted, if extra.mostly_woke() { 0.0 } else { without_core - entailed }),
    ];
    // Without its figures, the usual time may have been of any kind.
    let doubt = extra.own.doubt + usual.usage.map_or(usual.time, |usage| usage.doubt);
    let whole = (cpu + blocked + without_core).max(own.time - usual.time) + doubt;
    let decisive = parts.into_iter().find(|&(_, time)| time >= DECISIVE * whole);
    decisive.filter(|_| own.time > usual.time).map(|(reason, _)| reason)
}

struct Extra {
    own: Usage,
    usual: Usage,
    /// In the run's unit of time.
    second: f64,
}

impl Extra {
    fn time(&self, figure: impl Fn(&Usage) -> f64) -> f64 {
        (figure(&self.own) - figure(&self.usual)).max(0.0)
    }

    fn count(&self, figure: impl Fn(&Usage) -> Option<f64>) -> f64 {
        self.time(|usage| figure(usage).unwrap_or(0.0))
    }

    /// The kernel's time goes to page faults or to transfers as far as only one of them can explain it.
    fn on_processor(&self, cpu: f64) -> OnProcessor {
        let faults = self.count(|usage| Some(usage.minor_faults? + usage.major_faults?));
        let bytes = self.count(|usage| Some(usage.bytes_read? + usage.bytes_written?));
        let huge_faults = self.time(|usage| usage.trapped).min(faults * PER_HUGE_FAULT * self.second);
        let by_faults = huge_faults.max(faults * PER_FAULT * self.second);
        let by_transfers = bytes * PER_BYTE * self.second;
        if self.own.kernel.is_none() {
            return OnProcessor {
                work: (cpu - by_faults - by_transfers).max(0.0),
                faults: 0.0,
                transfers: 0.0,
            };
        }
        let kernel = self.count(|usage| usage.kernel).min(cpu);
        OnProcessor {
            work: cpu - kernel,
            faults: by_faults.min(kernel - by_transfers).max(0.0),
            transfers: by_transfers.min(kernel - by_faults).max(0.0),
        }
    }

    /// Whether it mostly needed a core after extra sleeps, without which it would have kept its own.
    fn mostly_woke(&self) -> bool {
        self.count(|usage| usage.sleeps) > self.own.preemptions.unwrap_or(0.0).max(1.0)
    }

    fn share_of_sleeps_for_pages(&self) -> f64 {
        ratio(self.count(|usage| usage.major_faults), self.own.sleeps.unwrap_or(0.0), 0.0).min(1.0)
    }
}
