//! What limits the answer of `waits`, although the input shows all partners.

use super::finding::Wording;
use crate::analysis::waits::report::Account;
use crate::analysis::words::percent;
use crate::model::TimeUnit;

/// A doubt limits the answer if it has both this share of the run, and that of the waiting.
const LEAST_OF_RUN: f64 = 0.01;
const LEAST_OF_WAITING: f64 = 0.2;

#[derive(Clone, Debug)]
pub(super) struct Caveat {
    reason: Reason,
    time: f64,
    share_of_run: f64,
}

#[derive(Clone, Copy, Debug)]
enum Reason {
    Clocks,
    Polls,
}

pub(super) fn caveats(account: &Account) -> impl Iterator<Item = Caveat> {
    let least = f64::max(LEAST_OF_RUN * account.lifetimes, LEAST_OF_WAITING * account.total);
    let doubts = [(Reason::Clocks, account.doubts.by_clocks), (Reason::Polls, account.doubts.between_polls)];
    let limiting = doubts.into_iter().filter(move |&(_, time)| time > least);
    limiting.map(|(reason, time)| Caveat { reason, time, share_of_run: time / account.lifetimes })
}

impl Wording for Caveat {
    fn topic(&self) -> &'static str {
        "waits"
    }

    fn text(&self, unit: TimeUnit) -> String {
        let time = format!("{} ({} of the run)", unit.duration(self.time), percent(self.share_of_run));
        match self.reason {
            Reason::Clocks => {
                format!(
                    "The ranks' clocks could be aligned only roughly, so the waiting may be off by {time}."
                )
            }
            Reason::Polls => format!(
                "Ranks spent {time} between polls that found nothing. That counts as work, but is waiting \
                 if they only paused there."
            ),
        }
    }
}
