//! The sends and receives that have become no message, as when a job is killed.

use super::{Collector, ending_call, is_probe};
use crate::analysis::waits::kind::Kind;
use crate::model::{Act, OperationCalls};

impl Collector<'_> {
    pub(super) fn add_unreceived(&mut self) {
        let (operations, all) = (&self.run.tables.operations, &self.mpi.ties.operations);
        let mut has_partner = vec![false; all.len()];
        for (index, receive) in all.iter().enumerate() {
            if let Some(send) = receive.taken.map(|send| send as usize) {
                (has_partner[index], has_partner[send]) = (true, true);
                self.add_taken(&all[send], receive);
            }
        }
        // Whom a call waited for cannot be told if one of its messages has no other end.
        for ((operation, calls), has_partner) in operations.iter().zip(all).zip(has_partner) {
            if let (Act::Send | Act::Receive, false) = (operation.act, has_partner)
                && let Some(call) = calls.ended.or(calls.began.call())
            {
                self.set_judged(call, false);
            }
        }
    }

    /// What was waited before the receive's end is known without that.
    fn add_taken(&mut self, send: &OperationCalls, receive: &OperationCalls) -> Option<()> {
        let (sent, posted) = (send.began.call()?, receive.began.call()?);
        if is_probe(self.mpi, posted) {
            self.add(posted, sent, Kind::LateSender);
            self.set_judged(posted, true);
        } else {
            let sender = ending_call(self.mpi, sent, send.ended)?;
            if self.timing.may_hold(sender, posted) && !self.mpi.function(sender).is_immediate {
                self.add_holder(sender, posted, Kind::LateReceiver);
            }
            self.set_judged(sender, true);
        }
        Some(())
    }
}
