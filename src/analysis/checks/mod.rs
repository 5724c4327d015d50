//! What an engineer checks first: ranks that are always slow, floods of tiny messages, polling, and I/O.

pub(crate) mod files;
pub(crate) mod floods;
pub(crate) mod laggards;
pub(crate) mod polling;

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use self::files::Books;
use self::floods::Floods;
use self::polling::Polls;
use super::slices::Slice;
use crate::model::{CallId, Run};
use crate::settle::Calls;

/// What the calls of some slices spent on each of these.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Costs {
    pub floods: Floods,
    pub polls: Polls,
    pub files: Books,
}

impl Costs {
    pub fn of(slice: &Slice) -> Self {
        let (floods, (polls, files)) = rayon::join(
            || Floods::of(slice),
            || rayon::join(|| Polls::of(&slice.run), || Books::of_calls(&slice.run)),
        );
        Self { floods, polls, files }
    }
}

impl AddAssign for Costs {
    fn add_assign(&mut self, later: Self) {
        self.floods += later.floods;
        self.polls += later.polls;
        self.files += later.files;
    }
}

/// The part of a call that lies within the phase.
fn length(run: &Run, calls: &Calls, call: CallId) -> f64 {
    run.time_in_phase(calls.thread(call).container, calls.enter(call), calls.leave(call))
}
