//! Moves each arrival that is too early forwards, and with it, less and less, what follows on its thread.

use super::evidence::{Evidence, Instant, Order};
use crate::model::ContainerId;

/// A delay fades by this share of the time that passes, so no stretch shrinks by more.
const FADING: f64 = 1.0 / 16.0;

/// One instant is moved to a later one.
#[derive(Clone, Copy)]
struct Push {
    from: f64,
    to: f64,
}

/// For each container, in order of time.
pub(super) struct Pushes(Vec<Vec<Push>>);

impl Pushes {
    pub fn corrected(&self, container: ContainerId, time: f64) -> f64 {
        let pushes = &self.0[container.index()];
        match pushes[..pushes.partition_point(|push| push.from <= time)].last() {
            Some(push) => time.max(push.to + (time - push.from) * (1.0 - FADING)),
            None => time,
        }
    }

    pub fn largest(&self, container: ContainerId) -> f64 {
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

pub(super) fn plan(evidence: &Evidence, containers: usize) -> Pushes {
    let mut walk = Walk {
        gates: Vec::new(),
        ahead: vec![Vec::new(); containers],
        pushes: Pushes(vec![Vec::new(); containers]),
    };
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
    walk.finish()
}

impl Walk {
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
