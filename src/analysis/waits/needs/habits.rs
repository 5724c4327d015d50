//! What a library or a tracer is taken to do throughout a run, once it was seen to do so anywhere.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::NameId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Habit {
    /// This exchange of all with all does not wait for a member without data.
    SkipsEmptyMembers(NameId),
    /// The input has the completions of this thread's non-blocking sends.
    ShowsCompletions(u32),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::analysis::waits) struct Habits {
    /// For each that there was an occasion for, whether it showed.
    seen: BTreeMap<Habit, bool>,
    /// Some slice has missed one that another saw.
    pub are_at_odds: bool,
}

impl Habits {
    pub(super) fn note(&mut self, habit: Habit, has_shown: bool) {
        *self.seen.entry(habit).or_default() |= has_shown;
    }

    /// None if there was no occasion for it.
    pub(super) fn has(&self, habit: Habit) -> Option<bool> {
        self.seen.get(&habit).copied()
    }
}

impl AddAssign for Habits {
    fn add_assign(&mut self, other: Self) {
        self.are_at_odds = self.are_at_odds || other.are_at_odds;
        for (habit, has_shown) in other.seen {
            self.are_at_odds = self.are_at_odds || self.has(habit) == Some(!has_shown);
            self.note(habit, has_shown);
        }
    }
}
