//! The wait states: the calls that could not end because another thread had not arrived.

use rayon::prelude::*;

use super::kind::Kind;
use super::needs::{self, Need, Needs};
use crate::model::{CallId, Run};
use crate::settle::Mpi;

/// A call waits from its start until then.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wait {
    pub until: f64,
    pub call: u32,
    /// The thread that came late.
    pub culprit: u32,
    pub kind: Kind,
    /// For [`Kind::ReceiverAfterSender`] and [`Kind::LateRelay`], the kind and the end of the first part.
    pub first_part: Option<(Kind, f64)>,
}

/// Of one thread.
pub(super) struct Found {
    /// In order of call, and one for each at most.
    pub waits: Vec<Wait>,
    pub needs: Needs,
}

pub(super) fn find(run: &Run, mpi: &Mpi) -> Vec<Found> {
    let of_thread = |(thread, needs): (usize, Needs)| {
        let by_call = needs.list.chunk_by(|a, b| a.call == b.call);
        let waits = by_call
            .filter_map(|own| wait_of(mpi, CallId { thread: thread as u32, number: own[0].call }, own));
        Found { waits: waits.collect(), needs }
    };
    needs::find(run, mpi).into_par_iter().enumerate().map(of_thread).collect()
}

/// A call that needs several partners waits for the last.
fn wait_of(mpi: &Mpi, call: CallId, needs: &[Need]) -> Option<Wait> {
    let wait = |need: &Need| Wait {
        until: mpi.enter(need.partner).min(mpi.leave(call)),
        call: call.number,
        culprit: need.partner.thread,
        kind: need.kind,
        first_part: None,
    };
    let waits =
        needs.iter().map(wait).filter(|own| own.until > mpi.enter(call) && own.culprit != call.thread);
    let longest_first = |a: &Wait, b: &Wait| b.until.total_cmp(&a.until).then(a.kind.cmp(&b.kind));
    let longest = waits.clone().min_by(longest_first)?;
    if longest.kind == Kind::LateRelay {
        let first = waits.filter(|own| own.kind != Kind::LateRelay).min_by(longest_first);
        return Some(Wait { first_part: first.map(|first| (first.kind, first.until)), ..longest });
    }
    if longest.kind != Kind::LateReceiver {
        return Some(longest);
    }
    let for_senders = waits.filter(|own| matches!(own.kind, Kind::LateSender | Kind::WrongOrder));
    Some(match for_senders.min_by(longest_first) {
        Some(first) => {
            Wait { kind: Kind::ReceiverAfterSender, first_part: Some((first.kind, first.until)), ..longest }
        }
        None => longest,
    })
}
