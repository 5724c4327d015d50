//! Finds all differences between two runs, thread by thread.
//!
//! What a thread does (sends, collectives, accesses), what it gets (receives, in order of posting) and what
//! `MPI_Waitany` gives it are aligned apart, so that a difference in one does not disturb the others.

use foldhash::HashSet;
use rayon::prelude::*;

use super::actions::{self, Actions, BEYOND, Counterparts};
use super::difference::{Difference, Mark, Stream, Subject};
use super::pair::Pair;
use super::{accesses, choices, interleaving, threads};
use crate::analysis::events::unseen::Unseen;
use crate::analysis::events::{Kind, NONE};

pub(super) struct Alignment {
    /// A thread's differing receives follow each other, in order of posting.
    pub differences: Vec<Difference>,
    /// Races that may have come out differently, though nothing shows it. They count only if they explain
    /// what nothing else does.
    pub suspects: Vec<Difference>,
    /// For each run, where each thread first went another way.
    pub partings: [Vec<Mark>; 2],
    pub counterparts: Counterparts,
    /// What races may have decided, without a sign.
    pub unseen: Vec<Unseen>,
}

pub(super) fn align(pair: &Pair) -> Alignment {
    let threads: Vec<_> = pair.threads.par_iter().map(|&chains| Actions::of(pair, chains)).collect();
    let counterparts = actions::counterparts(pair, &threads);
    let mut differences = actions::differences(pair, &threads);
    let cancels = choices::cancels(pair, &counterparts);
    let of_thread = |&chains: &_| receives(pair, chains, &counterparts, &cancels.receives);
    differences.par_extend(pair.threads.par_iter().flat_map_iter(of_thread));

    let of_thread = |(chains, actions): (&[Option<usize>; 2], &Actions)| {
        Some(interleaving::compare(pair, [chains[0]?, chains[1]?], actions, &counterparts))
    };
    let (mut suspects, mut partings) = (Vec::new(), [Vec::new(), Vec::new()]);
    let (mut other_orders, mut unseen) = (Vec::new(), Vec::new());
    for found in pair.threads.par_iter().zip(&threads).filter_map(of_thread).collect::<Vec<_>>() {
        differences.extend(found.differences);
        suspects.extend(found.suspects);
        unseen.extend(found.unseen);
        other_orders.extend(found.other_order);
        for (side, mark) in found.parting.into_iter().flatten().enumerate() {
            partings[side].push(mark);
        }
    }
    differences.extend(choices::requests(pair));
    differences.extend(cancels.differences);
    suspects.extend(threads::shared_receives(pair));
    let races = accesses::compare(pair, &counterparts);
    unseen.extend(races.unseen);
    differences.extend(races.reordered);
    suspects.extend(races.suspects);
    // The same messages went to the same receives, so that is worth a word only where nothing else is.
    if differences.is_empty() {
        differences = other_orders;
    }
    Alignment { differences, suspects, partings, counterparts, unseen }
}

/// For each event of each run, whether it is one side of a difference.
pub(super) fn differing_events<'d>(
    pair: &Pair,
    differences: impl IntoIterator<Item = &'d Difference>,
) -> [Vec<bool>; 2] {
    let mut differs = [0, 1].map(|side| vec![false; pair.graph(side).events.len()]);
    for (side, mark) in differences.into_iter().flat_map(Difference::sides) {
        if matches!(mark.subject, Subject::Event | Subject::Found) {
            differs[side][mark.at as usize] = true;
        }
    }
    differs
}

/// The n-th receive faces the n-th, once those of the surplus whose message the other run lacks are left out.
/// So are those that `MPI_Cancel` has `settled`.
fn receives(
    pair: &Pair,
    chains: [Option<usize>; 2],
    counterparts: &Counterparts,
    settled: &[HashSet<u32>; 2],
) -> Vec<Difference> {
    let send = |side: usize, receive: u32| Mark::of_event(pair.graph(side), receive).send(pair.graph(side));
    let counterpart = |side: usize, receive: u32| Some(counterparts[side][send(side, receive)? as usize]);
    let lost_sends = pair.has_lost_sends;
    let lists = [0, 1].map(|side| {
        let mut list = chains[side].map(|chain| pair.graph(side).posted(chain)).unwrap_or_default();
        list.retain(|receive| !settled[side].contains(receive));
        if pair.is_mixed {
            // The other run shows only where receives were completed.
            list.retain(|&receive| pair.event(side, receive).kind == Kind::Receive);
            list.sort_unstable();
        }
        if lost_sends[side] {
            list.retain(|&receive| pair.event(side, receive).kind == Kind::Receive);
        }
        if lost_sends[1 - side] {
            list.retain(|&receive| counterpart(side, receive) != Some(BEYOND));
        }
        list
    });
    let has_cut = pair.has_cut;
    let agree = |both: [u32; 2]| match [0, 1].map(|side| send(side, both[side])) {
        [Some(a), Some(b)] => counterparts[0][a as usize] == b,
        [None, None] => request(pair, 0, both[0]) == request(pair, 1, both[1]) || has_cut.contains(&true),
        // The cut may have kept a receive from its message.
        [a, _] => has_cut[usize::from(a.is_some())],
    };

    let (mut rest, mut found) = (lists.each_ref().map(Vec::as_slice), Vec::new());
    let is_over = |side: usize, rest: &[u32]| {
        rest.is_empty() && chains[side].is_some_and(|chain| pair.sides[side].is_cut[chain])
    };
    while rest.iter().any(|list| !list.is_empty()) && !is_over(0, rest[0]) && !is_over(1, rest[1]) {
        let is_extra =
            [0, 1].map(|side| rest[side].first().is_some_and(|&at| counterpart(side, at) == Some(NONE)));
        let is_alone = [0, 1]
            .map(|side| is_extra[side] && !is_extra[1 - side] && rest[side].len() > rest[1 - side].len());
        let taken =
            [0, 1].map(|side| if is_alone[1 - side] { None } else { rest[side].split_off_first().copied() });
        if taken[0].zip(taken[1]).is_some_and(|both| agree(both.into())) {
            continue;
        }
        let mark = |side: usize| match taken[side] {
            Some(at) => Some(Mark::of_event(pair.graph(side), at)),
            None => Some(Mark::absent(pair.graph(side), chains[side]? as u32, rest[side].first().copied())),
        };
        found.push(Difference { stream: Stream::Receive, marks: [mark(0), mark(1)] });
    }
    found
}

/// The sender and the tag that a receive without a message asked for.
fn request(pair: &Pair, side: usize, at: u32) -> Option<(Option<u32>, i32)> {
    let operation = pair.graph(side).operation(pair.event(side, at))?;
    let sender = pair.graph(side).target(operation).map(|chain| pair.sides[side].labels[chain as usize]);
    Some((sender, operation.tag))
}
