//! Neighbourhood collectives, and the epochs of post and start.

use super::{Collector, ending_call, last_call};
use crate::analysis::waits::kind::Kind;
use crate::model::{Act, OperationCalls};

impl Collector<'_> {
    pub(super) fn add_signals(&mut self) {
        let all = &self.mpi.ties.operations;
        let awaiting =
            self.run.tables.operations.iter().zip(all).filter(|(own, _)| own.act.awaits().is_some());
        for (operation, taker) in awaiting.clone() {
            if let Some(giver) = taker.signal {
                self.add_signal(operation.act, taker, &all[giver as usize]);
            }
        }
        for call in awaiting.filter(|(_, taker)| taker.signal.is_none()).filter_map(|(_, taker)| taker.ended)
        {
            self.set_judged(call, false);
        }
    }

    fn add_signal(&mut self, act: Act, taker: &OperationCalls, giver: &OperationCalls) -> Option<()> {
        let (began, given) = (taker.began.call()?, giver.began.call()?);
        let ended = ending_call(self.mpi, began, taker.ended);
        match act {
            Act::Start => {
                self.add_to_epoch(began..=ended.unwrap_or(last_call(self.mpi, began)), given, Kind::LatePost);
            }
            Act::Wait => {
                self.add(ended?, given, Kind::EarlyWait);
                self.set_judged(ended?, true);
            }
            _ => {
                if let Some(ended) = ended {
                    self.add(ended, given, Kind::Neighbour);
                    self.set_judged(ended, true);
                }
                let giving = ending_call(self.mpi, given, giver.ended)?;
                self.set_judged(giving, true);
                if self.timing.may_hold(giving, began) {
                    self.add_holder(giving, began, Kind::Neighbour);
                }
            }
        }
        Some(())
    }
}
