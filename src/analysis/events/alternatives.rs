//! Which receives could have got another sender's message, all before them being as it was.

use std::collections::BTreeSet;

use foldhash::HashMap;
use rayon::prelude::*;

use super::{EventGraph, Kind};

/// How many ranks' clocks one pass carries. Whole vector clocks would not fit for thousands.
const WIDTH: usize = 16;

/// A communicator, and a tag or any.
type Class = (u32, Option<i32>);

impl EventGraph<'_> {
    /// For each receive of these chains that is or may be a wildcard: the send of another
    /// message that it could have got.
    pub(crate) fn alternatives(&self, chains: &[u32]) -> HashMap<u32, u32> {
        let of_batch = |batch: &[u32]| {
            let mut lanes = vec![usize::MAX; self.chains.len()];
            batch.iter().enumerate().for_each(|(lane, &chain)| lanes[chain as usize] = lane);
            // For each receive: how many of its thread's events came before its message was sent.
            let mut preceding =
                Vec::from_iter(batch.iter().map(|&chain| vec![0; self.chains[chain as usize].len()]));
            let join = |a: [u32; WIDTH], b: [u32; WIDTH]| std::array::from_fn(|lane| a[lane].max(b[lane]));
            self.spread(
                join,
                |_| true,
                |at, event, clock| {
                    if let Some(own) = clock.get_mut(lanes[event.chain as usize]) {
                        *own = at as u32 + 1;
                    }
                    if let Some(peer) = self
                        .peer(event)
                        .filter(|&peer| event.kind == Kind::Send && lanes[peer as usize] < WIDTH)
                    {
                        let lane = lanes[peer as usize];
                        preceding[lane][event.partner as usize - self.chains[peer as usize].start] =
                            clock[lane];
                    }
                },
            );
            Vec::from_iter(
                batch
                    .iter()
                    .zip(preceding)
                    .flat_map(|(&chain, preceding)| self.of_chain(chain as usize, &preceding)),
            )
        };
        chains.par_chunks(WIDTH).flat_map_iter(of_batch).collect()
    }

    /// Goes backwards through the receives, keeping each sender's earliest message that is still to be taken.
    fn of_chain(&self, chain: usize, preceding: &[u32]) -> Vec<(u32, u32)> {
        #[derive(Default)]
        struct Later {
            /// By sender: the send, and the events before it.
            first_of: HashMap<u32, (u32, u32)>,
            candidates: BTreeSet<(u32, u32, u32)>,
            /// A receive is matched before any later one completes whose message it could have taken.
            first_completed: Option<u32>,
        }
        let (mut classes, mut found) = (HashMap::<Class, Later>::default(), Vec::new());
        for receive in self.posted(chain).into_iter().rev() {
            let event = &self.events[receive as usize];
            let (envelope, sender) = (self.envelope(event), self.events[event.partner as usize].chain);
            let (communicator, tag) =
                envelope.map_or((0, 0), |envelope| (envelope.communicator, envelope.tag));
            let wildcard = envelope.and_then(|envelope| envelope.wildcard);
            if let Some(later) =
                classes.get(&(communicator, wildcard.is_none_or(|open| !open.tag).then_some(tag)))
            {
                let matched = later.first_completed.map_or(receive, |first| first.min(receive));
                let other = later
                    .candidates
                    .iter()
                    .find(|candidate| candidate.1 != sender)
                    .filter(|candidate| candidate.0 <= matched);
                found.extend(
                    other
                        .filter(|_| wildcard.is_none_or(|open| open.source))
                        .map(|candidate| (receive, candidate.2)),
                );
            }
            let message = (event.partner, preceding[receive as usize - self.chains[chain].start]);
            for class in [(communicator, Some(tag)), (communicator, None)] {
                let later = classes.entry(class).or_default();
                later.first_completed =
                    Some(later.first_completed.map_or(receive, |first| first.min(receive)));
                let first = later.first_of.entry(sender).or_insert(message);
                later.candidates.remove(&(first.1, sender, first.0));
                *first = message.min(*first);
                later.candidates.insert((first.1, sender, first.0));
            }
        }
        found
    }
}
