//! What a thread did in some windows of time, by its samples and stretches, and how that differs from others.

mod difference;
mod profile;
mod reason;
mod spent;
mod teams;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

pub use self::difference::FunctionExcess;
pub(crate) use self::difference::{Difference, Seat};
pub(crate) use self::profile::Profile;
pub(crate) use self::reason::DECISIVE;
pub use self::reason::Reason;
pub use self::spent::Usage;
pub(crate) use self::spent::{LAG, Spent};
use crate::model::{CallTree, Catalog, ContainerId, NameId, Run, Sample, SampleTraits, Stretch};

/// Fewer samples support no claim.
const LEAST_SAMPLES: f64 = 3.0;

/// A run's samples and stretches, ready to be looked up.
pub(crate) struct Sampled<'a> {
    catalog: &'a Catalog,
    threads: HashMap<ContainerId, Thread<'a>>,
    /// The functions on the paths of states. They lie on every stack of their time, so that says nothing.
    enclosing: HashSet<NameId>,
    /// For each stack, a number that it shares with those that differ only in their lines.
    chains: Vec<u32>,
    /// The usual weight of a sample on the processor.
    period: f64,
    traits: Cow<'a, SampleTraits>,
}

#[derive(Default)]
struct Thread<'a> {
    samples: &'a [Sample],
    /// Those of other threads, from the times at which this one was idle until they had done.
    borrowed: Vec<Sample>,
    /// Its own samples give way to those.
    relieved: Vec<Range<f64>>,
    stretches: &'a [Stretch],
}

pub(crate) fn is_sampled(run: &Run) -> bool {
    !(run.tables.samples.is_empty() && run.tables.stretches.is_empty())
}

impl<'a> Sampled<'a> {
    /// None if the run was not sampled. `tree` has the paths of its states.
    pub fn of(run: &'a Run, tree: &CallTree) -> Option<Self> {
        let (catalog, traits) = (&run.catalog, run.sample_traits());
        if traits.threads.is_empty() {
            return None;
        }
        let mut threads = HashMap::<ContainerId, Thread>::default();
        for own in run.tables.samples.chunk_by(|a, b| a.container == b.container) {
            threads.entry(own[0].container).or_default().samples = own;
        }
        for own in run.tables.stretches.chunk_by(|a, b| a.container == b.container) {
            threads.entry(own[0].container).or_default().stretches = own;
        }
        teams::relieve(run, &traits, &mut threads);
        Some(Self {
            catalog,
            threads,
            enclosing: tree.paths().map(|path| tree[path].name).collect(),
            chains: profile::chains(catalog),
            period: traits.weights.period(),
            traits,
        })
    }

    /// How long a thread waits for a core for each unit of time on one, apart from some of its time.
    pub fn contention(&self, container: ContainerId, apart: Option<&Usage>) -> f64 {
        let Some(thread) = self.traits.threads.get(&container) else { return 0.0 };
        let (queued, cpu) = apart.map_or((0.0, 0.0), |usage| (usage.queued, usage.cpu));
        super::total::ratio((thread.queued - queued).max(0.0), thread.cpu - cpu, 0.0)
    }
}

/// Those that were taken within a window.
fn within<'a>(samples: &'a [Sample], window: &Range<f64>) -> &'a [Sample] {
    let later = &samples[samples.partition_point(|sample| sample.time <= window.start)..];
    &later[..later.iter().take_while(|sample| sample.time <= window.end).count()]
}
