//! The wait states: the calls that could not end because another thread had not arrived.

use std::iter::successors;

use rayon::prelude::*;

use super::kind::Kind;
use super::needs::{self, Habits, Need, Needs};
use crate::model::{CallId, Run};
use crate::settle::Mpi;

/// A call waits from its start until then.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub until: f64,
    pub call: u32,
    /// The thread that came late.
    pub culprit: u32,
    /// That of its last [part](Found::parts).
    pub kind: Kind,
}

/// Of one thread.
pub(super) struct Found {
    /// In order of call, and one for each at most.
    pub waits: Vec<Wait>,
    pub needs: Needs,
}

pub(super) fn find(run: &Run, mpi: &Mpi, habits: &mut Habits) -> Vec<Found> {
    let of_thread = |(thread, needs): (usize, Needs)| {
        let by_call = needs.list.chunk_by(|a, b| a.call == b.call);
        let waits = by_call.filter_map(|own| wait_for(mpi, thread as u32, own, |_| true));
        Found { waits: waits.collect(), needs }
    };
    needs::find(run, mpi, habits).into_par_iter().enumerate().map(of_thread).collect()
}

impl Found {
    /// The stretches of a wait that have patterns of their own, the last first.
    pub fn parts(&self, mpi: &Mpi, thread: u32, wait: Wait) -> impl Iterator<Item = Wait> {
        successors(Some(wait), move |part| {
            let is_earlier = match part.kind {
                Kind::ReceiverAfterSender => Kind::is_for_sender,
                Kind::LateRelay | Kind::LateProgress => Kind::is_by_the_standard,
                _ => return None,
            };
            wait_for(mpi, thread, self.needs.of_call(part.call), is_earlier)
        })
    }
}

/// A call that needs several partners waits for the last. Only the needs of some kinds count.
fn wait_for(mpi: &Mpi, thread: u32, needs: &[Need], counts: impl Fn(Kind) -> bool) -> Option<Wait> {
    let call = CallId { thread, number: needs.first()?.call };
    let wait = |need: &Need| Wait {
        until: mpi.enter(need.partner).min(mpi.leave(call)),
        call: call.number,
        culprit: need.partner.thread,
        kind: need.kind,
    };
    let waits = needs.iter().filter(|need| counts(need.kind)).map(wait);
    let mut waits = waits.filter(|own| own.until > mpi.enter(call) && own.culprit != call.thread);
    let longest = waits.clone().min_by(|a, b| b.until.total_cmp(&a.until).then(a.kind.cmp(&b.kind)))?;
    let follows_a_sender = longest.kind == Kind::LateReceiver && waits.any(|own| own.kind.is_for_sender());
    Some(if follows_a_sender { Wait { kind: Kind::ReceiverAfterSender, ..longest } } else { longest })
}
