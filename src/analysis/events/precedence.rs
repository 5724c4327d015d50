//! Whether one event happened before another, by a search backwards from the second.
//!
//! Vector clocks cost a pass over all events for every few chains. But most questions are about events
//! that are near in time, and the search leaves out all that is too early to follow the first event.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{EventGraph, Phase};

pub(super) struct Precedence<'g> {
    graph: &'g EventGraph<'g>,
    /// For each event, the length of the longest path to it. All that happened before it has a lower one.
    levels: Vec<u32>,
    /// For each event, the last before it in its chain that needs another chain. A search skips those between.
    junctions: Vec<Option<u32>>,
    /// By instance.
    meetings: Vec<Meeting>,
}

/// What a collective hands on.
#[derive(Clone, Default)]
struct Meeting {
    /// The last event of each member that gives, before it arrived. They are in order.
    givers: Vec<u32>,
    /// The highest of their levels.
    level: u32,
}

impl<'g> Precedence<'g> {
    /// None if the graph has a cycle, since a search would not know which of its waits was ignored.
    pub fn of(graph: &'g EventGraph<'g>) -> Option<Self> {
        if graph.has_cycle {
            return None;
        }
        let mut levels = vec![0; graph.events.len()];
        let count = |at: u32, phase, _: &_, level: &mut u32| {
            if phase == Phase::After {
                *level += 1;
                levels[at as usize] = *level;
            }
        };
        graph.spread(u32::max, |_| true, count);
        let mut meetings = vec![Meeting::default(); graph.dependencies.instances];
        let mut junctions: Vec<Option<u32>> = Vec::with_capacity(graph.events.len());
        let is_junction = |at: u32| {
            let event = &graph.events[at as usize];
            graph.giver(at, event).is_some() || graph.takes_from(event).is_some()
        };
        for (at, event) in (0..).zip(&graph.events) {
            let last =
                |before: u32| if is_junction(before) { Some(before) } else { junctions[before as usize] };
            junctions.push(graph.previous(at).and_then(last));
            if let Some(instance) = graph.gives_to(event)
                && let Some(giver) = graph.previous(at)
            {
                let meeting = &mut meetings[instance];
                meeting.givers.push(giver);
                meeting.level = meeting.level.max(levels[giver as usize]);
            }
        }
        Some(Self { graph, levels, junctions, meetings })
    }

    pub fn level(&self, event: u32) -> u32 {
        self.levels[event as usize]
    }

    /// Whether `first` is `second`, or happened before it. None if that takes more steps than are left.
    pub fn precedes(&self, first: u32, second: u32, steps_left: &mut usize) -> Option<bool> {
        let (graph, floor) = (self.graph, self.level(first));
        if self.level(second) <= floor {
            return Some(first == second);
        }
        let onwards = first..graph.chains[graph.events[first as usize].chain as usize].end as u32;
        let (mut queue, mut seen) = (VecDeque::from([second]), HashSet::default());
        while let Some(at) = queue.pop_front() {
            if onwards.contains(&at) {
                return Some(true);
            }
            let event = &graph.events[at as usize];
            let meeting = graph.takes_from(event).map(|instance| &self.meetings[instance]);
            let givers = meeting.filter(|own| own.level >= floor).map_or(&[][..], |own| &own.givers);
            // Asking for the one member first spares going through all.
            let member = givers.get(givers.partition_point(|&giver| giver < first));
            if member.is_some_and(|giver| onwards.contains(giver)) {
                return Some(true);
            }
            *steps_left = steps_left.checked_sub(1 + givers.len())?;
            let needed = graph.giver(at, event).into_iter().chain(self.junctions[at as usize]);
            let needed = needed.chain(givers.iter().copied());
            queue.extend(needed.filter(|&own| self.level(own) >= floor && seen.insert(own)));
        }
        Some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::events::clocks::Batch;
    use crate::analysis::events::made_up::MadeUp;

    #[test]
    fn a_search_agrees_with_vector_clocks() {
        for seed in 0..60 {
            let run = MadeUp::at_random(&mut fastrand::Rng::with_seed(seed), 6, 30).run();
            let graph = EventGraph::new(&run, "").unwrap();
            let (precedence, mut steps_left) = (Precedence::of(&graph).unwrap(), usize::MAX);
            let batch = Batch::new(&graph, &Vec::from_iter(0..graph.chains.len() as u32));
            batch.sweep(&graph, |second, _, clock| {
                for (first, event) in (0..).zip(&graph.events) {
                    let found = precedence.precedes(first, second, &mut steps_left);
                    assert_eq!(found, Some(first < clock[event.chain as usize]), "{seed}: {first}, {second}");
                }
            });
        }
    }
}
