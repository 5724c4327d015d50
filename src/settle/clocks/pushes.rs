//! Moves each arrival that is too early forwards, and with it, less and less, what follows on its thread.

use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Instant, Order};
use crate::model::{ContainerId, Run};
use crate::settle::Calls;

/// A delay fades by this share of the time that passes, so no stretch shrinks by more.
const FADING: f64 = 1.0 / 16.0;

/// One instant is moved to a later one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Push {
    from: f64,
    to: f64,
}

impl Push {
    fn moved(self, time: f64) -> f64 {
        time.max(self.to + (time - self.from) * (1.0 - FADING))
    }
}

/// For each container, in order of time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pushes(Vec<Vec<Push>>);

/// The pushes that have not faded by the end of a slice.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lasting(Vec<(ContainerId, Push)>);

impl Pushes {
    /// Those of a run or a slice whose clocks are corrected. `lasting` comes from the slice before, and is left
    /// for the next.
    pub fn of(run: &Run, lasting: &mut Lasting) -> Self {
        let (mut pushes, earlier) =
            (Self(vec![Vec::new(); run.catalog.containers.len()]), std::mem::take(lasting));
        earlier.0.iter().for_each(|&(container, push)| pushes.0[container.index()].push(push));
        pushes = Walk::through(&Evidence::of(run), pushes).finish();
        for thread in Calls::of(run).threads.iter().filter(|thread| !thread.rows.is_empty()) {
            let (end, last) =
                (thread.enter(thread.rows.len() - 1), pushes.0[thread.container.index()].last());
            lasting.0.extend(last.filter(|push| push.moved(end) > end).map(|&push| (thread.container, push)));
        }
        for (container, _) in earlier.0 {
            pushes.0[container.index()].remove(0);
        }
        pushes
    }

    /// Takes those of later slices.
    pub fn extend(&mut self, later: Self) {
        self.0.resize(later.0.len(), Vec::new());
        self.0.iter_mut().zip(later.0).for_each(|(own, later)| own.extend(later));
    }

    pub(super) fn corrected(&self, container: ContainerId, time: f64) -> f64 {
        let pushes = &self.0[container.index()];
        pushes[..pushes.partition_point(|push| push.from <= time)]
            .last()
            .map_or(time, |push| push.moved(time))
    }

    pub(super) fn largest(&self, container: ContainerId) -> f64 {
        self.0[container.index()].iter().map(|push| push.to - push.from).fold(0.0, f64::max)
    }
}

/// A message or a meeting: none of its arrivals may lie before any of its departures.
#[derive(Default)]
struct Gate {
    /// How many of its departures have no final time yet.
    missing: u32,
    latest: Option<f64>,
    /// The containers that stand at one of its arrivals.
    waiting: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Passage {
    time: f64,
    gate: usize,
    is_arrival: bool,
}

/// Walks along all threads, each as far as the departures that it needs are final.
struct Walk {
    gates: Vec<Gate>,
    /// For each container, what is still ahead of it, the next last.
    ahead: Vec<Vec<Passage>>,
    pushes: Pushes,
}

impl Walk {
    fn through(evidence: &Evidence, pushes: Pushes) -> Self {
        let mut walk = Self { gates: Vec::new(), ahead: vec![Vec::new(); pushes.0.len()], pushes };
        for order in evidence.messages() {
            walk.add_gate([[order.departure, order.arrival]]);
        }
        for parts in evidence.meetings() {
            let orders = parts.iter().map(|part| Order::between(part, part));
            walk.add_gate(orders.map(|own| [own.departure, own.arrival]));
        }
        for ahead in &mut walk.ahead {
            // Within an instant, departures come first, or an exchange of no length would wait for itself.
            ahead.sort_by(|a, b| b.time.total_cmp(&a.time).then(b.is_arrival.cmp(&a.is_arrival)));
        }
        walk
    }

    fn add_gate(&mut self, ends: impl IntoIterator<Item = [Instant; 2]>) {
        let mut gate = Gate::default();
        for [departure, arrival] in ends {
            gate.missing += 1;
            for (Instant { container, time }, is_arrival) in [(departure, false), (arrival, true)] {
                self.ahead[container.index()].push(Passage { time, gate: self.gates.len(), is_arrival });
            }
        }
        self.gates.push(gate);
    }

    fn finish(mut self) -> Pushes {
        let mut ready = Vec::from_iter(0..self.ahead.len());
        for container in 0..self.ahead.len() {
            loop {
                while let Some(next) = ready.pop() {
                    self.advance(next, &mut ready);
                }
                // Only a damaged trace has a cycle. One of its arrivals then stays where it is.
                if self.ahead[container].pop().is_none() {
                    break;
                }
                ready.push(container);
            }
        }
        self.pushes
    }

    fn advance(&mut self, container: usize, ready: &mut Vec<usize>) {
        while let Some(&Passage { time, gate, is_arrival }) = self.ahead[container].last() {
            let gate = &mut self.gates[gate];
            let corrected = self.pushes.corrected(ContainerId(container as u32), time);
            if !is_arrival {
                gate.latest = Some(gate.latest.map_or(corrected, |latest| latest.max(corrected)));
                gate.missing -= 1;
                if gate.missing == 0 {
                    ready.append(&mut gate.waiting);
                }
            } else if gate.missing > 0 {
                return gate.waiting.push(container);
            } else if let Some(latest) = gate.latest.filter(|&latest| latest > corrected) {
                self.pushes.0[container].push(Push { from: time, to: latest });
            }
            self.ahead[container].pop();
        }
    }
}
