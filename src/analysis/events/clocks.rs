//! Vector clocks, for a few chains at a time. Whole ones would not fit for thousands of ranks.

use super::{Event, EventGraph, Phase};

/// How many chains' clocks one pass carries. No answer depends on it.
pub(super) const LANES: usize = 32;

/// For each chain of a batch, the index that follows the latest of its events that happened before.
pub(super) type Clock = [u32; LANES];

/// Up to [`LANES`] chains.
pub(super) struct Batch {
    lanes: Vec<u8>,
}

impl Batch {
    pub fn new(graph: &EventGraph, chains: &[u32]) -> Self {
        let mut lanes = vec![u8::MAX; graph.chains.len()];
        (0..).zip(chains).for_each(|(lane, &chain)| lanes[chain as usize] = lane);
        Self { lanes }
    }

    #[inline]
    pub fn lane(&self, chain: u32) -> Option<usize> {
        Some(usize::from(self.lanes[chain as usize])).filter(|&lane| lane < LANES)
    }

    /// Visits all events with their clocks, each after those that happened before it.
    pub fn sweep(&self, graph: &EventGraph, mut visit: impl FnMut(u32, &Event, &Clock)) {
        let latest = |a: Clock, b: Clock| std::array::from_fn(|lane| a[lane].max(b[lane]));
        let tick = |at: u32, phase, event: &Event, clock: &mut Clock| {
            if phase == Phase::After {
                if let Some(lane) = self.lane(event.chain) {
                    clock[lane] = at + 1;
                }
                visit(at, event, clock);
            }
        };
        graph.spread(latest, |_| true, tick);
    }
}
