//! Which failed probes could have found a message. One that checks for a tag which nobody sends could not.

use foldhash::{HashMap, HashSet};

use super::clocks::{Batch, LANES};
use super::polls::Outcome;
use super::{EventGraph, Kind, NONE};
use crate::model::Role;

/// A message may be at its rank from when the rank is at the event `since`, up to the event that receives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stay {
    since: u32,
    until: u32,
}

/// By chain and tag, which is None for any.
type Stays = HashMap<(u32, Option<i32>), Vec<Stay>>;

impl EventGraph<'_> {
    /// The chains and calls of the abandoned probes for which every message with the right tag had been
    /// received before, or was sent in consequence.
    pub(crate) fn futile_probes(&self) -> HashSet<(u32, u32)> {
        let probes = self.abandoned_probes();
        let mut chains = Vec::from_iter(probes.keys().copied());
        chains.sort_unstable();
        let mut futile = HashSet::default();
        for chains in chains.chunks(LANES) {
            let stays = self.stays(chains);
            for &chain in chains {
                let is_futile = |&&(call, tag): &&(u32, Option<i32>)| {
                    let (next, own) = (self.first_from(chain, call), stays.get(&(chain, tag)));
                    let own = own.map_or(&[][..], Vec::as_slice);
                    let begun = &own[..own.partition_point(|stay| stay.since <= next)];
                    begun.last().is_none_or(|stay| stay.until < next)
                };
                futile.extend(probes[&chain].iter().filter(is_futile).map(|&(call, _)| (chain, call)));
            }
        }
        futile
    }

    /// By chain, their calls and tags. Only a rank's first thread is judged, and only if all sends are known.
    fn abandoned_probes(&self) -> HashMap<u32, Vec<(u32, Option<i32>)>> {
        let mut probes: HashMap<u32, Vec<_>> = HashMap::default();
        for (poll, spot) in self.run.tables.polls.iter().zip(&self.calls.ties.polls) {
            let Some(call) = spot.call().filter(|call| self.home(call.thread) == call.thread) else {
                continue;
            };
            let attempts = &self.attempts[call.thread as usize];
            let own = attempts.binary_search_by_key(&call.number, |attempt| attempt.call);
            let is_abandoned = own.is_ok_and(|at| matches!(attempts[at].outcome, Outcome::GaveUp { .. }));
            if is_abandoned
                && self.calls.threads[call.thread as usize].role(call.number as usize) == Role::Local
            {
                probes.entry(call.thread).or_default().push((call.number, poll.probed_tag()));
            }
        }
        if !probes.is_empty() && self.may_lack_sends() {
            probes.clear();
        }
        probes
    }

    /// In the order of their beginnings, each prolonged to the latest end so far.
    fn stays(&self, chains: &[u32]) -> Stays {
        let (batch, mut stays) = (Batch::new(self, chains), Stays::default());
        batch.sweep(self, |_, event, clock| {
            let Some((to, lane)) = self.addressee(event).and_then(|to| Some((to, batch.lane(to)?))) else {
                return;
            };
            let is_taken_there = event.kind == Kind::Send && self.peer(event) == Some(to);
            let stay = Stay { since: clock[lane], until: if is_taken_there { event.partner } else { NONE } };
            for tag in [None, self.tag(event)] {
                stays.entry((to, tag)).or_default().push(stay);
            }
        });
        for own in stays.values_mut() {
            own.sort_unstable();
            for at in 1..own.len() {
                own[at].until = own[at].until.max(own[at - 1].until);
            }
        }
        stays
    }
}
