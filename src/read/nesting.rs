//! Makes the states of one thread from its enters and leaves, which should nest.

use super::open_calls::{OpenCall, OpenCalls};
use crate::model::{NameId, ProblemKind, States};

pub(super) const BAD_NESTING: &ProblemKind = &ProblemKind {
    name: "bad-nesting",
    action: "ended the calls within it too, or ignored a leave without an enter",
};
pub(super) const NEVER_LEFT: &ProblemKind =
    &ProblemKind { name: "never-left", action: "ended it with its thread" };

/// Times must not fall.
#[derive(Default)]
pub(super) struct Nesting {
    states: States,
    open: OpenCalls,
}

impl Nesting {
    #[inline]
    pub fn depth(&self) -> usize {
        self.open.depth()
    }

    #[inline]
    pub fn enter(&mut self, time: f64, name: NameId) {
        let row = self.states.push(time, time, name, self.depth() as u32);
        self.open.enter(OpenCall { row, name });
    }

    /// Ends a function's innermost call and all calls within it, and tells whether it was that call's turn.
    #[inline]
    pub fn leave(&mut self, time: f64, name: NameId) -> bool {
        let is_in_turn = self.open.is_innermost(name);
        if let Some(row) = self.open.leave(name) {
            self.states.end[row] = time;
            while let Some(within) = self.open.innermost().filter(|call| call.row > row) {
                self.open.leave(within.name);
                self.states.end[within.row] = time;
            }
        }
        is_in_turn
    }

    /// The calls that are still open end at the time.
    pub fn finish(mut self, time: f64) -> States {
        self.open.rows().for_each(|row| self.states.end[row] = time);
        self.states
    }
}
