//! How a thread interleaves what it does with what it gets, and the polls that decide this.
//!
//! When a poll succeeds is no difference in itself. It is one where the thread takes a message by a poll in
//! one run, and in the other fails at that poll and goes on to something else.

use std::cmp::Reverse;

use super::actions::{Actions, BEYOND, Counterparts};
use super::difference::{Difference, Mark, Stream, Subject};
use super::pair::Pair;
use super::sequences::{edits, hash};
use crate::analysis::events::Kind;
use crate::analysis::events::polls::{Attempt, Outcome};
use crate::analysis::events::unseen::Unseen;
use crate::model::Role;

#[derive(Default)]
pub(super) struct Interleaving {
    pub differences: Vec<Difference>,
    pub suspects: Vec<Difference>,
    /// Where the thread first went another way.
    pub parting: Option<[Mark; 2]>,
    /// The parting, if there the thread only took a message at another point.
    pub other_order: Option<Difference>,
    pub unseen: Vec<Unseen>,
}

/// An action, or something that the thread got.
#[derive(Clone, Copy)]
struct Doing {
    at: u32,
    /// The call in which the thread did it, or learnt of it.
    call: u32,
    token: u64,
}

/// One thread in both runs. A position stands for a doing, and for the polls that lead up to it.
struct ThreadPair<'p> {
    pair: &'p Pair<'p>,
    chains: [u32; 2],
    doings: [Vec<Doing>; 2],
}

pub(super) fn compare(
    pair: &Pair,
    chains: [usize; 2],
    actions: &Actions,
    counterparts: &Counterparts,
) -> Interleaving {
    let doings = [0, 1].map(|side| doings(pair, side, chains[side], actions, counterparts));
    let thread = ThreadPair { pair, chains: chains.map(|chain| chain as u32), doings };
    let [a, b] = &thread.doings;
    let common = a.iter().zip(b).take_while(|(a, b)| a.token == b.token).count();
    let has_parted = common < a.len().max(b.len());
    let mut found = Interleaving { parting: has_parted.then(|| thread.marks(common)), ..Default::default() };

    let has_failures =
        (0..2).any(|side| thread.attempts(side).iter().any(|own| own.outcome != Outcome::Found));
    if has_failures {
        found
            .suspects
            .extend((0..=common).filter_map(|position| thread.suspect(position, position == common)));
    }
    let mut spins = Vec::new();
    if has_failures && has_parted {
        let [a, b] = [a, b].map(|doings| Vec::from_iter(doings.iter().map(|doing| doing.token)));
        let starts = edits([&a, &b]).into_iter().map(|[a, b]| [a.start, b.start]);
        for (difference, is_spin) in starts.filter_map(|positions| thread.differing_poll(positions)) {
            if is_spin { &mut spins } else { &mut found.differences }.push(difference);
        }
    }
    found.unseen.extend((!spins.is_empty()).then_some(Unseen::PollOrder));
    found.unseen.extend((!thread.turns(0).eq(thread.turns(1))).then_some(Unseen::Turns));
    found.suspects.extend(spins);
    found.other_order = has_parted.then(|| thread.other_order(common)).flatten();
    found
}

/// In program order.
fn doings(
    pair: &Pair,
    side: usize,
    chain: usize,
    actions: &Actions,
    counterparts: &Counterparts,
) -> Vec<Doing> {
    let graph = pair.graph(side);
    let mut actions = actions.events[side].iter().zip(&actions.tokens[side]).peekable();
    let doing = |at: usize| {
        let (event, at) = (&graph.events[at], at as u32);
        let token = match event.kind {
            // A message is known by its send in the first run, if that has it.
            Kind::Receive => match counterparts[side][event.partner as usize] {
                BEYOND => return None,
                counterpart if side == 1 && counterpart < BEYOND => hash((0_usize, counterpart)),
                _ => hash((side, event.partner)),
            },
            Kind::Completion => hash(graph.part(event).map(|part| part.pattern)),
            _ => *actions.next_if(|(action, _)| **action == at)?.1,
        };
        Some(Doing { at, call: graph.learning_call(event), token })
    };
    let mut doings = Vec::from_iter(graph.chains[chain].clone().filter_map(doing));
    let is_probed = |doing: &Doing| doing.call != graph.events[doing.at as usize].call;
    if doings.iter().any(is_probed) {
        doings.sort_by_key(|doing| doing.call);
    }
    doings
}

impl ThreadPair<'_> {
    fn attempts(&self, side: usize) -> &[Attempt] {
        &self.pair.graph(side).attempts[self.chains[side] as usize]
    }

    /// How often each loop turned that worked between its polls.
    fn turns(&self, side: usize) -> impl Iterator<Item = u64> {
        self.attempts(side).iter().filter(|own| own.outcome == Outcome::Worked).map(|own| own.failures)
    }

    /// The polls after the doing before this position, up to the one at it.
    fn polls_before(&self, side: usize, position: usize) -> &[Attempt] {
        let attempts = self.attempts(side);
        let until = |doing: &Doing| attempts.partition_point(|attempt| attempt.call <= doing.call);
        let start = position.checked_sub(1).map_or(0, |previous| until(&self.doings[side][previous]));
        let end = self.doings[side].get(position).map_or(attempts.len(), until);
        &attempts[start.min(end)..end]
    }

    /// That of the doing at a position, which may be the end.
    fn mark(&self, side: usize, position: usize) -> Mark {
        let graph = self.pair.graph(side);
        let doing = self.doings[side].get(position);
        doing.map_or(Mark::absent(graph, self.chains[side], None), |doing| Mark::of_event(graph, doing.at))
    }

    fn marks(&self, position: usize) -> [Mark; 2] {
        [self.mark(0, position), self.mark(1, position)]
    }

    fn site(&self, side: usize, attempt: &Attempt) -> u64 {
        self.pair.sides[side].site_key(self.chains[side], attempt.call)
    }

    /// Whether the other run's failure may be of the same poll as this run's success.
    fn is_same_poll(&self, side: usize, success: &Attempt, failure: &Attempt) -> bool {
        !failure.is_own_call
            || self.pair.may_be_one_site(side, self.site(side, success), self.site(1 - side, failure))
    }

    /// The poll that gave one run its doing at these positions, and that the other run gave up. With it,
    /// whether both only went on polling.
    fn differing_poll(&self, positions: [usize; 2]) -> Option<(Difference, bool)> {
        (0..2).find_map(|side| {
            let (other, doing) = (1 - side, self.doings[side].get(positions[side])?);
            let success = self.polls_before(side, positions[side]).last();
            let success = success.filter(|last| last.outcome == Outcome::Found && last.call == doing.call)?;
            let failure = self.polls_before(other, positions[other]).iter().rfind(|attempt| {
                matches!(attempt.outcome, Outcome::GaveUp { .. } | Outcome::Awaited | Outcome::InTurn)
                    && self.is_same_poll(side, success, attempt)
            })?;
            let found =
                Mark { subject: Subject::Found, call: success.call, ..self.mark(side, positions[side]) };
            let missed =
                Mark { subject: Subject::Missed, call: failure.call, ..self.mark(other, positions[other]) };
            let is_spin = failure.outcome == Outcome::InTurn && success.polls_on;
            Some((poll_difference(side, found, missed), is_spin))
        })
    }

    /// A poll that succeeded sooner in one run, with no effect that shows here. The program may still have
    /// kept that in mind, if only by being at another point of its loop.
    fn suspect(&self, position: usize, is_parting: bool) -> Option<Difference> {
        let polls = [0, 1].map(|side| self.polls_before(side, position));
        let successes = |side: usize| polls[side].iter().filter(|attempt| attempt.outcome == Outcome::Found);
        let luck = |side: usize| {
            let failures = polls[side].iter().fold(0, |sum, attempt| attempt.failures.saturating_add(sum));
            (successes(side).count(), Reverse(failures))
        };
        (0..2).find_map(|side| {
            let other = 1 - side;
            let failure =
                polls[other].iter().rfind(|own| !matches!(own.outcome, Outcome::Found | Outcome::InTurn))?;
            // Such a failure may have been a mere spin, and has no count.
            let is_sooner =
                if failure.outcome == Outcome::Unclear { is_parting } else { luck(side) > luck(other) };
            let same = successes(side).rfind(|success| self.is_same_poll(side, success, failure));
            let success = same.or_else(|| successes(side).next_back()).filter(|_| is_sooner)?;
            let mark = |side: usize, subject, attempt: &Attempt| {
                Mark::of_call(self.pair.graph(side), subject, self.chains[side], attempt.call)
            };
            Some(poll_difference(
                side,
                mark(side, Subject::Succeeded, success),
                mark(other, Subject::Missed, failure),
            ))
        })
    }

    /// The order in which requests are waited for does not count.
    fn other_order(&self, position: usize) -> Option<Difference> {
        let marks = self.marks(position);
        let is_news = |side: usize| {
            let Mark { subject, at, .. } = marks[side];
            subject == Subject::Event
                && self
                    .pair
                    .graph(side)
                    .role(self.pair.event(side, at))
                    .is_some_and(|role| role != Role::Complete)
        };
        let is_one_call = |side: usize| {
            let next = self.doings[side].get(position + 1);
            next.is_some_and(|next| next.call == self.doings[side][position].call)
        };
        (is_news(0) && is_news(1) && !(is_one_call(0) && is_one_call(1)))
            .then(|| Difference { stream: Stream::Order, marks: marks.map(Some) })
    }
}

fn poll_difference(side_of_success: usize, success: Mark, failure: Mark) -> Difference {
    let marks = if side_of_success == 0 { [success, failure] } else { [failure, success] };
    Difference { stream: Stream::Poll, marks: marks.map(Some) }
}
