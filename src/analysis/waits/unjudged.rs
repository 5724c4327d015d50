//! The time in calls that may have waited, for partners that the input does not show.

use foldhash::HashMap;
use rayon::prelude::*;

use super::states::Found;
use super::{Study, largest_first};
use crate::model::{MpiFunction, NameId, Pattern, Quirk, Role};
use crate::settle::Thread;

/// By function, the most first.
pub(super) fn unjudged(study: &Study) -> Vec<(NameId, f64)> {
    let of_threads: Vec<_> = study.calls.threads.par_iter().zip(&study.found).map(of_thread).collect();
    let mut times = HashMap::<NameId, f64>::default();
    for (function, time) in of_threads.into_iter().flatten() {
        *times.entry(function).or_default() += time;
    }
    largest_first(times.into_iter().filter(|&(_, time)| time > 0.0))
}

fn of_thread((thread, found): (&Thread, &Found)) -> HashMap<NameId, f64> {
    let (mut times, mut waits) = (HashMap::<NameId, f64>::default(), found.waits.iter().peekable());
    for (call, &is_judged) in found.needs.is_judged.iter().enumerate() {
        let wait = waits.next_if(|wait| wait.call as usize == call);
        if !is_judged && may_wait(thread.function(call)) {
            let known_until = wait.map_or(thread.enter(call), |wait| wait.until);
            *times.entry(thread.name(call)).or_default() += thread.leave(call) - known_until;
        }
    }
    times
}

fn may_wait(function: MpiFunction) -> bool {
    match function.role {
        _ if function.is_immediate => false,
        Role::Send { .. } => function.quirk != Quirk::Buffers,
        Role::Collective(Pattern::Init) => false,
        Role::Local => {
            matches!(function.quirk, Quirk::Polls | Quirk::MakesCommunicator | Quirk::EmptiesBuffer)
        }
        _ => true,
    }
}
