//! What timing decided about requests: which ones a call such as `MPI_Waitany` returned, and whether
//! `MPI_Cancel` came in time.

use foldhash::HashSet;

use super::actions::{BEYOND, Counterparts};
use super::difference::{Difference, Mark, Stream, Subject};
use super::pair::Pair;
use crate::analysis::events::requests::Chosen;
use crate::analysis::events::{EventGraph, Kind};
use crate::model::{Decision, Role};

/// The n-th request that a thread was given faces the n-th. A call that had no choice in either run only
/// shows a difference that lies elsewhere, and is left out.
pub(super) fn requests(pair: &Pair) -> Vec<Difference> {
    let (lists, mut found) = ([0, 1].map(|side| pair.graph(side).chosen_requests()), Vec::new());
    for &chains in &pair.threads {
        let [Some(a), Some(b)] = chains else { continue };
        let (chains, own) = ([a as u32, b as u32], [&lists[0][a], &lists[1][b]]);
        for at in 0..own[0].len().min(own[1].len()) {
            // Whether the call returned the next request too. None after the last.
            let goes_on = own.map(|list| list.get(at + 1).map(|next| next.call == list[at].call));
            let only_one_goes_on = goes_on.contains(&Some(true)) && goes_on[0] != goes_on[1];
            if own[0][at].index != own[1][at].index || only_one_goes_on {
                let mark = |side: usize| {
                    let Chosen { call, index } = own[side][at];
                    Some(Mark::of_call(pair.graph(side), Subject::Request(index), chains[side], call))
                };
                found.push(Difference { stream: Stream::Choice, marks: [mark(0), mark(1)] });
            }
        }
    }
    let with_choice = [0, 1].map(|side| {
        let mut chains = Vec::from_iter(found.iter().filter_map(|own| Some(own.marks[side]?.chain)));
        chains.dedup();
        let choosers = pair.graph(side).choosers(&chains, &lists[side]);
        HashSet::from_iter(choosers.into_iter().map(|own| (own.chain, own.call)))
    });
    found.retain(|own| own.sides().any(|(side, mark)| with_choice[side].contains(&(mark.chain, mark.call))));
    found
}

/// The calls of `MPI_Cancel` that came in time in one run only.
#[derive(Default)]
pub(super) struct Cancels {
    pub differences: Vec<Difference>,
    /// For each run, the receives of the messages that these decided about.
    pub receives: [HashSet<u32>; 2],
}

/// A cancelled receive is in no table. It shows as a call that posted nothing, while in the other run a
/// receive from that site outlived the same `MPI_Cancel`.
pub(super) fn cancels(pair: &Pair, counterparts: &Counterparts) -> Cancels {
    let sites = [0, 1].map(|side| pair.graph(side).sites_deciding(Decision::WhetherCancelled));
    let mut found = Cancels::default();
    for &chains in pair.threads.iter().filter(|_| sites.iter().all(|own| !own.is_empty())) {
        let [Some(a), Some(b)] = chains else { continue };
        let chains = [a as u32, b as u32];
        let calls = [0, 1].map(|side| pair.graph(side).calls_at(chains[side], &sites[side]));
        let key = |side: usize, call: u32| pair.sides[side].site_key(chains[side], call);
        let empty = [0, 1].map(|side| {
            let calls = empty_postings(pair.graph(side), chains[side]);
            HashSet::from_iter(calls.into_iter().map(|call| key(side, call)))
        });
        let survivors = [0, 1].map(|side| {
            let may_be_cancelled = |call: u32| empty.iter().any(|keys| keys.contains(&key(side, call)));
            survivors(pair.graph(side), chains[side], &calls[side], may_be_cancelled)
        });
        for (turn, (a, b)) in survivors[0].iter().zip(&survivors[1]).enumerate() {
            let (late, receives) = if a.len() > b.len() { (0, a) } else { (1, b) };
            let other_send = |at: u32| counterparts[late][pair.event(late, at).partner as usize];
            // Without the message, the other run's call could not have come too late.
            if a.len() == b.len()
                || empty[1 - late].is_empty()
                || receives.iter().any(|&at| other_send(at) >= BEYOND)
                || !pair.may_be_one_site(0, key(0, calls[0][turn]), key(1, calls[1][turn]))
            {
                continue;
            }
            let others = receives.iter().map(|&at| pair.event(1 - late, other_send(at)));
            let others = others.filter(|send| send.kind == Kind::Send).map(|send| send.partner);
            found.receives[1 - late].extend(others);
            found.receives[late].extend(receives);
            let mark = |side: usize| {
                let subject = Subject::Cancel { is_in_time: side != late };
                Some(Mark::of_call(pair.graph(side), subject, chains[side], calls[side][turn]))
            };
            found.differences.push(Difference { stream: Stream::Choice, marks: [mark(0), mark(1)] });
        }
    }
    found
}

/// The calls that could post a receive, and of which no table has anything.
fn empty_postings(graph: &EventGraph, chain: u32) -> Vec<u32> {
    let thread = &graph.calls.threads[chain as usize];
    let may_post = |call| matches!(thread.role(call), Role::PostsReceive | Role::Send { is_blocking: false });
    let mut is_empty = Vec::from_iter((0..thread.rows.len()).map(may_post));
    for event in &graph.events[graph.chains[chain as usize].clone()] {
        let call = graph.posting_call(event).map(|call| call as usize).or_else(|| graph.deciding_call(event));
        call.into_iter().for_each(|call| is_empty[call] = false);
    }
    (0..).zip(is_empty).filter_map(|(call, is_empty)| is_empty.then_some(call)).collect()
}

/// For each of these calls of `MPI_Cancel`, the receives that were open then and got a message before the next.
fn survivors(graph: &EventGraph, chain: u32, cancels: &[u32], counts: impl Fn(u32) -> bool) -> Vec<Vec<u32>> {
    let mut lists = vec![Vec::new(); cancels.len()];
    for at in graph.chains[chain as usize].clone() {
        let event = &graph.events[at];
        if let Some(posted) = graph.posting_call(event)
            && let Some(turn) = cancels.partition_point(|&call| call < event.call).checked_sub(1)
            && posted < cancels[turn]
            && counts(posted)
        {
            lists[turn].push(at as u32);
        }
    }
    lists
}
