//! The stream on which a rank's device computes. Each kernel counts for the operator that launched it.

use foldhash::HashMap;

use super::host::Host;
use super::timeline::{Node, Piece, Tree};
use super::{Hold, Rank, Transfer};
use crate::model::{ContainerId, Names, Run, States, pytorch};

#[derive(Clone, Copy)]
struct Kernel {
    /// Minus infinity if the input does not tell.
    launched: f64,
    start: f64,
    end: f64,
    operator: Node,
    node: Node,
}

/// Its kernels, in order.
pub(super) struct Device(Vec<Kernel>);

/// The rows of a stream that are kernels or copies. Annotations enclose those.
fn computing<'a>(names: &'a Names, states: &'a States) -> impl Iterator<Item = usize> + 'a {
    (0..states.len()).filter(|&row| {
        let name = &names[states.value[row]];
        let is_leaf = states.depth.get(row + 1).is_none_or(|&next| next <= states.depth[row]);
        is_leaf && !pytorch::is_offloaded(name) && !pytorch::is_no_work(name)
    })
}

/// The busiest one on the device that runs NCCL's kernels, or else on one that the host launches kernels on.
pub(super) fn main_stream(Run { catalog, .. }: &Run, rank: &Rank) -> Option<ContainerId> {
    let of_nccl = rank.transfers.iter().find(|own| pytorch::is_nccl_kernel(&catalog.names[own.name]));
    let launched = || rank.launches.iter().find(|link| catalog[link.from].parent != catalog[link.to].parent);
    let device = catalog[of_nccl.map(|own| own.container).or_else(|| Some(launched()?.to))?].parent;
    let streams = rank.tracks.iter().filter(|own| catalog[own.key.container].parent == device);
    let busy = |states: &States| {
        computing(&catalog.names, states).map(|row| states.end[row] - states.start[row]).sum::<f64>()
    };
    streams
        .map(|states| (states.key.container, busy(states)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|own| own.0)
}

impl Device {
    pub fn new(names: &Names, rank: &Rank, stream: ContainerId, host: &Host, tree: &mut Tree) -> Self {
        let launches = rank.launches.iter().filter(|link| link.to == stream);
        let launches = HashMap::from_iter(launches.map(|link| (link.end.to_bits(), link.start)));
        let mut kernels = Vec::new();
        for states in rank.tracks.iter().filter(|states| states.key.container == stream) {
            for row in computing(names, states) {
                let (start, end) = (states.start[row], states.end[row]);
                let launched = launches.get(&start.to_bits()).copied();
                // A link starts in the call of the runtime, which says nothing.
                let operator = launched.map_or(Node::ROOT, |time| tree.parent(host.timeline.at(time)));
                let node = tree.add(operator, states.function(row));
                kernels.push(Kernel {
                    launched: launched.unwrap_or(f64::NEG_INFINITY),
                    start,
                    end,
                    operator,
                    node,
                });
            }
        }
        kernels.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
        // A kernel may begin before the last has ended.
        kernels.dedup_by(|later, earlier| {
            later.start = later.start.max(earlier.end);
            later.end <= earlier.end
        });
        Self(kernels)
    }

    /// A kernel also gets the time for which it was next in the queue.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        self.0.iter().scan(f64::NEG_INFINITY, |free, &Kernel { launched, start, end, node, .. }| {
            let queued = if launched.is_finite() { launched.min(start) } else { start };
            Some(Piece { start: queued.max(std::mem::replace(free, end)), end, node })
        })
    }

    /// When it has run what was launched before a time, or else that time.
    pub fn done_with(&self, time: f64) -> f64 {
        let before = &self.0[..self.0.partition_point(|kernel| kernel.launched < time)];
        before.last().map_or(time, |kernel| kernel.end.max(time))
    }

    /// A rank is held only while no kernel runs. One that is queued and does not run waits for NCCL's.
    pub fn hold(&self, transfer: &Transfer, by_host: Option<Hold>, is_on_device: bool) -> Option<Hold> {
        let next = self.0.partition_point(|kernel| kernel.start < transfer.end);
        let idle_since = next.checked_sub(1).map_or(f64::NEG_INFINITY, |before| self.0[before].end);
        let queued = self.0.get(next).filter(|kernel| is_on_device && kernel.launched < transfer.end);
        let by_queue = queued.map(|kernel| Hold { since: kernel.launched, waiter: kernel.operator });
        let hold = by_queue.into_iter().chain(by_host).min_by(|a, b| a.since.total_cmp(&b.since))?;
        Some(Hold { since: hold.since.max(idle_since), ..hold })
    }
}
