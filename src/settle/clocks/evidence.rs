//! What must have happened before what: messages, and collectives in which all wait for all.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{Collective, ContainerId, Links, Pattern, Quirk, Run};
use crate::settle::Calls;
use crate::settle::locator::{Deed, Locator};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Instant {
    pub container: ContainerId,
    pub time: f64,
}

/// The arrival cannot lie before the departure.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Order {
    pub departure: Instant,
    pub arrival: Instant,
    /// How long the call had lasted by the arrival. The longer, the likelier it waited for just this.
    pub blocked: f64,
}

impl Order {
    pub fn slack(&self) -> f64 {
        self.arrival.time - self.departure.time
    }

    /// No member leaves before another has come.
    pub fn between(came: &Collective, left: &Collective) -> Self {
        Self {
            departure: Instant { container: came.container, time: came.start },
            arrival: Instant { container: left.finisher, time: left.end },
            blocked: left.end - left.start,
        }
    }
}

pub(super) struct Evidence<'a> {
    run: &'a Run,
    calls: Calls<'a>,
}

impl<'a> Evidence<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self { run, calls: Calls::of(run) }
    }

    /// This runs on every input, and so looks at calls only where times are at odds.
    pub fn is_contradicted(&self) -> bool {
        let locator = Locator::new(&self.calls);
        let has_early_message = |links: &Links| {
            let mut early = (0..links.len()).filter(|&row| links.end[row] < links.start[row]);
            early.any(|row| self.message(links, row, &locator).is_some())
        };
        let is_left_early = |parts: &[Collective]| {
            let last_start = parts.iter().map(|part| part.start).fold(f64::MIN, f64::max);
            parts.iter().any(|part| part.end < last_start) && self.is_meeting(parts, &locator)
        };
        self.run.tables.links.par_iter().any(has_early_message) || self.instances().any(is_left_early)
    }

    pub fn messages(&self) -> Vec<Order> {
        let locator = &Locator::new(&self.calls);
        let of_block =
            |links: &'a Links| (0..links.len()).filter_map(move |row| self.message(links, row, locator));
        self.run.tables.links.par_iter().flat_map_iter(of_block).collect()
    }

    /// The members of each collective that none can leave before all have come.
    pub fn meetings(&self) -> Vec<&'a [Collective]> {
        let locator = Locator::new(&self.calls);
        self.instances().filter(|parts| self.is_meeting(parts, &locator)).collect()
    }

    fn instances(&self) -> impl Iterator<Item = &'a [Collective]> + use<'a> {
        self.run.tables.collectives.chunk_by(|a, b| a.instance == b.instance)
    }

    /// None for a link that is no MPI message, such as one from a launch to its kernel, or a guessed one.
    fn message(&self, links: &Links, row: usize, locator: &Locator) -> Option<Order> {
        let (link, envelope) = (links.get(row), links.envelopes.get(row));
        let receive = locator.spot_of_link(links, link.to, link.end, Deed::Completion).call();
        let is_message = match envelope {
            Some(envelope) => !envelope.is_one_sided,
            None => {
                let send = locator.spot(link.from, link.start, Deed::Departure).call();
                self.calls.role(send?).sends() && self.calls.role(receive?).receives() && !links.inferred
            }
        };
        is_message.then(|| Order {
            departure: Instant { container: link.from, time: link.start },
            arrival: Instant { container: link.to, time: link.end },
            blocked: receive.map_or(0.0, |call| link.end - self.calls.enter(call)),
        })
    }

    fn is_meeting(&self, parts: &[Collective], locator: &Locator) -> bool {
        let (catalog, first) = (&self.run.catalog, &parts[0]);
        let is_between_groups =
            catalog.communicators.get(&first.communicator).is_some_and(|own| own.is_between_groups);
        if is_between_groups || parts.iter().any(|part| part.pattern != first.pattern || part.end.is_nan()) {
            return false;
        }
        let has_data = |part: &Collective| match part.volume {
            Some(volume) => volume.sent > 0 && volume.received > 0,
            // It may be empty, which must not cast doubt on the clock of one host.
            None if self.calls.threads[self.calls.thread_of(part.container)].is_course() => true,
            None => parts.iter().any(|other| catalog[other.container].host != catalog[part.container].host),
        };
        let has_equal_counts = || {
            let call = locator.spot(first.container, first.start, Deed::Joining(first.pattern)).call();
            call.is_some_and(|call| self.calls.quirk(call) == Quirk::None)
        };
        match first.pattern {
            Pattern::Barrier => true,
            Pattern::AllToAll => has_data(first) && has_equal_counts(),
            _ => false,
        }
    }
}
