//! What an engineer checks first: ranks that are always slow, floods of tiny messages, polling, and I/O.

pub(crate) mod files;
pub(crate) mod floods;
pub(crate) mod laggards;
pub(crate) mod polling;

use crate::model::{CallId, Run};
use crate::settle::Calls;

/// The part of a call that lies within the phase.
fn length(run: &Run, calls: &Calls, call: CallId) -> f64 {
    run.time_in_phase(calls.thread(call).container, calls.enter(call), calls.leave(call))
}
