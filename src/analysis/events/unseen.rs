//! What a run's tables do not tell.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::polls::Outcome;
use super::{EventGraph, Kind};
use crate::model::{Act, Operation, Pattern, ProblemKind, Quirk, Role};

/// Something that limits an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Unseen {
    CutEnd,
    /// What some calls communicated, or with whom.
    Unfollowed,
    /// Which receives took any sender.
    Wildcards,
    /// Which polls failed.
    Polls,
    /// Where polls failed, or what they looked for.
    FailedPolls,
    /// What the program does when polls keep failing that hardly did.
    UntriedPolls,
    /// Which requests a call such as `MPI_Waitany` was given.
    Requests,
    /// The communicators and the sizes of collectives.
    Collectives,
    /// The tags or the sizes of messages.
    Envelopes,
    /// What atomics returned, and what racing accesses read or left.
    Fetched,
    /// The places in any window.
    Places,
    /// Whether some accesses that nothing orders touch the same bytes.
    Overlaps,
    /// In which order threads moved the shared pointer of a file.
    SharedPointers,
    /// What a loop computed that polled more often in one run.
    Turns,
    /// Whether it matters which of a loop's polls succeeded first.
    PollOrder,
    /// The places in dynamic windows.
    Addresses,
    /// What ranks that are to be matched do after their early events.
    LateEvents,
    /// What tells ranks of a large class apart only at a distance.
    FarRanks,
    /// Data that has no hash, in runs that have hashes.
    Unhashed,
    /// The data of two runs of which only one has hashes.
    DataOfSome,
}

/// How far a chain's rank is seen.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lifetime {
    pub has_init: bool,
    pub has_finalize: bool,
}

impl EventGraph<'_> {
    /// What limits both `diff` and `races`.
    pub(crate) fn unseen(&self) -> BTreeSet<Unseen> {
        let all = [
            (Unseen::CutEnd, self.has_cut_end()),
            (Unseen::Unfollowed, self.has_unfollowed_calls()),
            (Unseen::Wildcards, self.lacks_wildcard_flags()),
            (Unseen::Polls, self.lacks_failed_polls()),
            (Unseen::Places, self.lacks_places()),
            (Unseen::SharedPointers, self.shares_file_pointers()),
        ];
        all.into_iter().filter_map(|(unseen, holds)| holds.then_some(unseen)).collect()
    }

    /// Whether a race may have left no trace.
    pub(crate) fn may_hide_races(&self) -> bool {
        self.lacks_wildcard_flags() || self.lacks_failed_polls() || self.lacks_places()
    }

    pub(crate) fn lacks_places(&self) -> bool {
        self.run.tables.operations.iter().any(|operation| operation.displacement == Operation::UNKNOWN_PLACE)
    }

    /// Whether several threads move one.
    fn shares_file_pointers(&self) -> bool {
        let mut moves = self.events.iter().filter(|event| {
            self.role(event) == Some(Role::File)
                && self.calls.threads[event.chain as usize].function(event.call as usize).quirk
                    == Quirk::SharesPointer
        });
        let mut movers = HashMap::default();
        moves.any(|event| *movers.entry(self.communicator(event)).or_insert(event.chain) != event.chain)
    }

    pub(super) fn may_lack_sends(&self) -> bool {
        self.has_cut_end() || self.has_unfollowed_calls()
    }

    fn has_cut_end(&self) -> bool {
        self.lifetimes().into_iter().any(|lifetime| self.is_cut(lifetime))
    }

    fn wildcard_flags(&self) -> impl Iterator<Item = bool> {
        let receives = self.events.iter().filter(|event| event.kind == Kind::Receive);
        receives.map(|event| self.is_wildcard(event).is_some())
    }

    fn lacks_wildcard_flags(&self) -> bool {
        self.wildcard_flags().any(|is_told| !is_told)
    }

    /// An input that has wildcard flags has failed polls too, if there were any.
    fn lacks_failed_polls(&self) -> bool {
        let tables = &self.run.tables;
        self.attempts.iter().flatten().any(|attempt| attempt.outcome == Outcome::Found)
            && tables.polls.is_empty()
            && tables.choices.is_empty()
            && !self.wildcard_flags().any(|is_told| is_told)
    }

    /// Whether it has operations on windows, files or neighbours.
    pub(crate) fn has_operations(&self) -> bool {
        self.run
            .tables
            .operations
            .iter()
            .any(|operation| !matches!(operation.act, Act::Send | Act::Receive | Act::Expose))
    }

    pub(crate) fn has_unfollowed_calls(&self) -> bool {
        let has_operations = self.has_operations();
        let mut bare_calls = self.events.iter().filter(|event| event.kind == Kind::Call);
        let is_unfollowed = |role| match role {
            Role::Unfollowed => true,
            Role::Window | Role::File => !has_operations,
            // An input that states its collectives leaves out only what goes to `MPI_PROC_NULL`.
            _ => role.sends() && self.run.tables.collectives.is_empty(),
        };
        self.run.problems.count(ProblemKind::UNFOLLOWED) > 0
            || bare_calls.any(|event| self.role(event).is_some_and(is_unfollowed))
    }

    /// For each chain.
    pub(crate) fn lifetimes(&self) -> Vec<Lifetime> {
        let mut of_homes = vec![Lifetime::default(); self.chains.len()];
        for (chain, thread) in (0..).zip(&self.calls.threads) {
            let calls = 0..thread.rows.len();
            let own = &mut of_homes[self.home(chain) as usize];
            own.has_init |= calls.clone().any(|call| thread.role(call) == Role::Collective(Pattern::Init));
            own.has_finalize |=
                calls.rev().any(|call| thread.role(call) == Role::Collective(Pattern::Finalize));
        }
        (0..self.chains.len() as u32).map(|chain| of_homes[self.home(chain) as usize]).collect()
    }

    pub(crate) fn is_cut(&self, lifetime: Lifetime) -> bool {
        !lifetime.has_finalize && (lifetime.has_init || self.run.problems.count(ProblemKind::CUT_OFF) > 0)
    }
}
