//! When two threads were last set going by one and the same, maybe through others.
//!
//! A thread's waits cut it into legs. Each leg is set going by the leg in which the culprit arrived, so
//! the legs form a forest.

use super::Study;

type LegId = u32;

#[derive(Clone, Copy)]
struct Leg {
    start: f64,
    parent: LegId,
    /// A further ancestor, chosen so that any is reached in a logarithmic number of steps.
    jump: LegId,
    depth: u32,
}

pub(super) struct Ancestry {
    legs: Vec<Leg>,
    /// For each thread, its legs so far.
    of_threads: Vec<Vec<LegId>>,
}

impl Ancestry {
    pub fn new(study: &Study) -> Self {
        let legs = study.found.iter().map(|found| found.waits.len() + 1).sum();
        Self { legs: Vec::with_capacity(legs), of_threads: vec![Vec::new(); study.found.len()] }
    }

    /// Waits must be added in the order of their ends.
    pub fn add_wait(&mut self, study: &Study, [waiter, culprit]: [usize; 2], until: f64) {
        let [_, parent] = [waiter, culprit].map(|thread| self.current_leg(study, thread));
        let leg = self.add_leg(Some(parent), until);
        self.of_threads[waiter].push(leg);
    }

    /// When the chains behind the current legs of two threads parted, if they have a leg in common.
    pub fn parting(&mut self, study: &Study, threads: [usize; 2]) -> Option<f64> {
        let mut legs = threads.map(|thread| self.current_leg(study, thread));
        legs.sort_by_key(|&leg| self.leg(leg).depth);
        let [mut upper, mut lower] = legs;
        if self.leg(lower).depth > self.leg(upper).depth {
            let below = self.leg(self.ancestor_at(lower, self.leg(upper).depth + 1));
            if below.parent == upper {
                return Some(below.start);
            }
            lower = below.parent;
        }
        loop {
            let (own, other) = (self.leg(upper), self.leg(lower));
            if own.depth == 0 {
                return None;
            } else if own.parent == other.parent {
                return Some(own.start.min(other.start));
            }
            (upper, lower) =
                if own.jump == other.jump { (own.parent, other.parent) } else { (own.jump, other.jump) };
        }
    }

    fn leg(&self, id: LegId) -> Leg {
        self.legs[id as usize]
    }

    fn current_leg(&mut self, study: &Study, thread: usize) -> LegId {
        if let Some(&leg) = self.of_threads[thread].last() {
            return leg;
        }
        let first = match study.forks[thread] {
            Some(fork) => {
                self.current_leg(study, fork.parent);
                let of_parent = &self.of_threads[fork.parent];
                let begun = of_parent.partition_point(|&leg| self.leg(leg).start <= fork.time);
                self.add_leg(Some(of_parent[begun.saturating_sub(1)]), fork.time)
            }
            None => self.add_leg(None, f64::NEG_INFINITY),
        };
        self.of_threads[thread].push(first);
        first
    }

    fn add_leg(&mut self, parent: Option<LegId>, start: f64) -> LegId {
        let id = self.legs.len() as LegId;
        self.legs.push(match parent {
            Some(parent) => {
                let (own, near) = (self.leg(parent), self.leg(self.leg(parent).jump));
                let is_even = own.depth - near.depth == near.depth - self.leg(near.jump).depth;
                Leg { start, parent, jump: if is_even { near.jump } else { parent }, depth: own.depth + 1 }
            }
            None => Leg { start, parent: id, jump: id, depth: 0 },
        });
        id
    }

    fn ancestor_at(&self, mut id: LegId, depth: u32) -> LegId {
        while self.leg(id).depth > depth {
            let Leg { parent, jump, .. } = self.leg(id);
            id = if self.leg(jump).depth >= depth { jump } else { parent };
        }
        id
    }
}
