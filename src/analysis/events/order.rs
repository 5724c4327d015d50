//! Happens-before: an order of all events, and the spreading of any knowledge along it.

use super::{Event, EventGraph, Kind, NONE};
use crate::model::{Collective, Pattern};

/// A collective takes two steps: a member arrives, and once all that it needs have, it goes on.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub event: u32,
    pub is_arrival: bool,
}

fn gives(part: &Collective) -> bool {
    matches!(part.pattern, Pattern::Barrier | Pattern::AllToAll | Pattern::AllToOne)
        || (part.pattern == Pattern::OneToAll && part.is_root)
}

fn takes(part: &Collective) -> bool {
    matches!(part.pattern, Pattern::Barrier | Pattern::AllToAll | Pattern::OneToAll)
        || (part.pattern == Pattern::AllToOne && part.is_root)
}

impl EventGraph<'_> {
    fn instances(&self) -> usize {
        self.calls.ties.members.last().map_or(0, |member| member.part.instance as usize + 1)
    }

    /// Finds the steps and the logical times.
    pub(super) fn order(&mut self) {
        let mut missing = vec![0_u32; self.instances()];
        self.calls
            .ties
            .members
            .iter()
            .map(|member| &member.part)
            .filter(|part| gives(part))
            .for_each(|part| missing[part.instance as usize] += 1);
        let mut next = Vec::from_iter(self.chains.iter().map(|chain| (chain.start, false)));
        let (mut ready, mut steps) =
            (Vec::from_iter((0..self.chains.len()).rev()), Vec::with_capacity(self.events.len()));
        let (mut awaiting_instance, mut unfinished) = (vec![Vec::new(); missing.len()], 0);
        while unfinished < self.chains.len() {
            // A damaged trace, or a wrongly inferred collective, can make a cycle. One wait is then ignored.
            let (chain, mut is_forced) = ready.pop().map_or((unfinished, true), |chain| (chain, false));
            while next[chain].0 < self.chains[chain].end {
                let (at, event) = (next[chain].0, self.events[next[chain].0]);
                let is_done =
                    |other: u32| next[self.events[other as usize].chain as usize].0 > other as usize;
                let is_blocked = event.kind == Kind::Receive && !is_done(event.partner);
                let sent = (event.kind == Kind::Receive && !is_blocked)
                    .then(|| self.events[event.partner as usize].time + 1);
                if let Some(&part) = self.part(&event) {
                    let instance = part.instance as usize;
                    if event.kind == Kind::Collective && !std::mem::replace(&mut next[chain].1, true) {
                        steps.push(Step { event: at as u32, is_arrival: true });
                        missing[instance] -= u32::from(gives(&part));
                        if missing[instance] == 0 {
                            ready.append(&mut awaiting_instance[instance]);
                        }
                    }
                    if event.completes && takes(&part) && missing[instance] > 0 && !is_forced {
                        awaiting_instance[instance].push(chain);
                        break;
                    }
                } else if is_blocked && !is_forced {
                    break;
                }
                let after = (at > self.chains[chain].start).then(|| self.events[at - 1].time + 1);
                self.events[at].time = after.max(sent).unwrap_or(0);
                steps.push(Step { event: at as u32, is_arrival: false });
                (next[chain], is_forced) = ((at + 1, false), false);
                let receiver = self.peer(&event).filter(|&peer| {
                    event.kind == Kind::Send && next[peer as usize].0 == event.partner as usize
                });
                ready.extend(receiver.map(|peer| peer as usize));
            }
            while self.chains.get(unfinished).is_some_and(|chain| next[unfinished].0 == chain.end) {
                unfinished += 1;
            }
        }
        self.steps = steps;
    }

    /// Walks through all events. Each thread has some knowledge, which its messages carry, and
    /// those collectives that `carry`. `visit` sees what the thread knows after the event, and
    /// may add to it.
    pub(crate) fn spread<K: Copy + Default>(
        &self,
        join: impl Fn(K, K) -> K,
        carry: impl Fn(Pattern) -> bool,
        mut visit: impl FnMut(usize, &Event, &mut K),
    ) {
        let (mut known, mut pooled) =
            (vec![K::default(); self.chains.len()], vec![K::default(); self.instances()]);
        // Only messages that are under way hold a copy.
        let (mut slots, mut under_way, mut free) = (vec![NONE; self.events.len()], Vec::new(), Vec::new());
        for &Step { event: at, is_arrival } in &self.steps {
            let event = &self.events[at as usize];
            let own = &mut known[event.chain as usize];
            match self.part(event).filter(|part| carry(part.pattern)) {
                Some(part) if is_arrival && gives(part) => {
                    pooled[part.instance as usize] = join(pooled[part.instance as usize], *own)
                }
                Some(part) if !is_arrival && event.completes && takes(part) => {
                    *own = join(*own, pooled[part.instance as usize])
                }
                _ if event.kind == Kind::Receive && slots[at as usize] != NONE => {
                    *own = join(*own, under_way[slots[at as usize] as usize]);
                    free.push(slots[at as usize]);
                }
                _ => {}
            }
            if !is_arrival {
                visit(at as usize, event, own);
            }
            if event.kind == Kind::Send {
                let slot = free.pop().unwrap_or(under_way.len() as u32);
                under_way.resize(under_way.len().max(slot as usize + 1), *own);
                (under_way[slot as usize], slots[event.partner as usize]) = (*own, slot);
            }
        }
    }
}
