//! Which calls such as `MPI_Waitany` could have returned another request.
//!
//! No input tells which requests a call was given. So those count that its thread had open, and the call
//! that later completed one shows how likely it was among them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use rayon::prelude::*;

use super::alternatives::Inbox;
use super::clocks::LANES;
use super::{Event, EventGraph, Kind, NONE};
use crate::model::{CallId, Decision, Spot};

/// What shows that a call had a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// It returned several requests.
    Several,
    /// Its site returned the other request later, under another index.
    SameSite,
    /// Some such call returned the other request later.
    LaterChoice,
    /// Another request was open, or may have been.
    Open,
}

/// A call such as `MPI_Waitany`, with one of the requests that it returned.
#[derive(Clone, Copy)]
pub(crate) struct Chosen {
    pub call: u32,
    pub index: u32,
}

/// A call that had a choice, or may have had.
#[derive(Clone, Copy)]
pub(crate) struct Chooser {
    pub chain: u32,
    pub call: u32,
    /// The first request that it returned.
    pub index: u32,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    /// It cannot end before the events ahead of this one.
    since: u32,
    /// The call that began it, or [`None`] if that is not known.
    begun: Option<u32>,
    /// The call that completed it, or [`NONE`].
    done: u32,
}

/// Requests that have begun, the one that could end soonest first.
#[derive(Default)]
struct Begun(BinaryHeap<Reverse<Request>>);

impl Begun {
    /// One that is still open after a call, and need not have waited for it. Calls must come in order.
    fn rival(&mut self, call: u32, first_event: u32) -> Option<Request> {
        while self.0.peek()?.0.done <= call {
            self.0.pop();
        }
        Some(self.0.peek()?.0).filter(|request| request.since <= first_event)
    }
}

impl EventGraph<'_> {
    /// For each chain.
    pub(crate) fn chosen_requests(&self) -> Vec<Vec<Chosen>> {
        let mut lists = vec![Vec::new(); self.chains.len()];
        for (choice, spot) in self.run.tables.choices.iter().zip(&self.calls.ties.choices) {
            if let Some((call, index)) = spot.call().zip(choice.index) {
                lists[spot.thread as usize].push(Chosen { call: call.number, index });
            }
        }
        lists
    }

    /// Those of these chains. `chosen` is [`Self::chosen_requests`].
    pub(crate) fn choosers(&self, chains: &[u32], chosen: &[Vec<Chosen>]) -> Vec<Chooser> {
        let cancels = self.sites_deciding(Decision::WhetherCancelled);
        let of_batch = |chains: &[u32]| {
            let of_chain = |(&chain, inbox): (&u32, Inbox)| {
                let mut requests = self.requests(chain, &inbox.since);
                // A request that was cancelled is in no table.
                let cancelled = |done| Request { since: 0, begun: None, done };
                requests.extend(self.calls_at(chain, &cancels).into_iter().map(cancelled));
                self.choosers_among(chain, &chosen[chain as usize], requests)
            };
            Vec::from_iter(chains.iter().zip(self.inboxes(chains)).flat_map(of_chain))
        };
        chains.par_chunks(LANES).flat_map_iter(of_batch).collect()
    }

    /// The sites, in order, of the functions in which timing decides this.
    pub(crate) fn sites_deciding(&self, decision: Decision) -> Vec<usize> {
        let decides = |&site: &usize| {
            self.calls.function_of(self.sites[site].call).is_some_and(|own| own.decision == Some(decision))
        };
        (0..self.sites.len()).filter(decides).collect()
    }

    /// A chain's calls at any of these sites, which are in order.
    pub(crate) fn calls_at(&self, chain: u32, sites: &[usize]) -> Vec<u32> {
        let calls = (0..).zip(&self.call_sites[chain as usize]).take_while(|_| !sites.is_empty());
        calls.filter(|(_, site)| sites.binary_search(&(**site as usize)).is_ok()).map(|own| own.0).collect()
    }

    /// What a chain began in one call and did not complete there.
    fn requests(&self, chain: u32, since: &[u32]) -> Vec<Request> {
        let own = |call: Option<CallId>| call.filter(|call| call.thread == chain).map(|call| call.number);
        let request = |(event, &since): (&Event, &u32)| {
            let (began, done): (Spot, _) = match event.kind {
                Kind::Receive => (self.calls.stages(event.link)?.posted, Some(event.call)),
                Kind::Send => {
                    (self.calls.message(event.link).send, own(self.calls.stages(event.link)?.send_done))
                }
                Kind::Completion => (self.calls.ties.members[event.partner as usize].began, Some(event.call)),
                Kind::Operation => {
                    let calls = self.calls.ties.operations[event.partner as usize];
                    (calls.began, own(calls.ended))
                }
                Kind::Collective | Kind::Call => return None,
            };
            let request = Request { since, begun: own(began.call()), done: done.unwrap_or(NONE) };
            let thread = &self.calls.threads[chain as usize];
            request.begun.is_none_or(|call| thread.function(call as usize).is_immediate).then_some(request)
        };
        self.events[self.chains[chain as usize].clone()].iter().zip(since).filter_map(request).collect()
    }

    fn choosers_among(&self, chain: u32, chosen: &[Chosen], mut requests: Vec<Request>) -> Vec<Chooser> {
        let indices = HashMap::from_iter(chosen.iter().map(|own| (own.call, own.index)));
        let mut known = HashMap::<u32, usize>::default();
        requests.iter().for_each(|request| *known.entry(request.done).or_default() += 1);
        requests.sort_unstable_by_key(|request| Reverse(request.begun));
        let site = |call: u32| self.site_of(chain, call as usize);
        let (mut all, mut returned) = (Begun::default(), Begun::default());
        let (mut by_site, mut found) = (HashMap::<usize, Begun>::default(), Vec::new());
        for of_call in chosen.chunk_by(|a, b| a.call == b.call) {
            let Chosen { call, index } = of_call[0];
            while let Some(request) = requests.pop_if(|request| request.begun < Some(call)) {
                all.0.push(Reverse(request));
                if request.begun.is_some() && indices.contains_key(&request.done) {
                    returned.0.push(Reverse(request));
                    by_site.entry(site(request.done)).or_default().0.push(Reverse(request));
                }
            }
            let first_event = self.first_from(chain, call);
            let of_site = by_site.get_mut(&site(call)).and_then(|begun| begun.rival(call, first_event));
            let evidence = if of_call.len() > 1 {
                Evidence::Several
            } else if of_site.is_some_and(|rival| indices[&rival.done] != index) {
                Evidence::SameSite
            } else if returned.rival(call, first_event).is_some() {
                Evidence::LaterChoice
            } else if all.rival(call, first_event).is_some() || !known.contains_key(&call) {
                Evidence::Open
            } else {
                continue;
            };
            found.push(Chooser { chain, call, index, evidence });
        }
        found
    }
}
