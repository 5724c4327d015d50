//! What limits the answer of `waits`, beyond the calls that cannot be judged.

use super::evidence::{Evidence, Sight};
use super::finding::Wording;
use crate::analysis::waits::report::Account;
use crate::analysis::words::{counted, percent};
use crate::model::{ProblemKind, Run, Scope, TimeUnit};

/// A doubt limits the answer if it has both this share of the run, and that of the waiting.
const LEAST_OF_RUN: f64 = 0.01;
const LEAST_OF_WAITING: f64 = 0.2;

#[derive(Clone, Debug)]
pub(super) enum Caveat {
    Clocks(Doubt),
    Polls(Doubt),
    /// PyTorch's transfers that found no partner.
    Unmatched(Doubt),
    /// The job ended while so many threads were in MPI.
    Stuck(u64),
    /// The input has nothing of so many ranks.
    Lacking(u64),
    /// The ranks that were not chosen waited so long for those that were.
    OtherRanks(f64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Doubt {
    time: f64,
    share_of_run: f64,
    /// What that share is of.
    scope: Scope,
}

pub(super) fn caveats(run: &Run, account: &Account) -> impl Iterator<Item = Caveat> {
    let least = f64::max(LEAST_OF_RUN * account.lifetimes, LEAST_OF_WAITING * account.total);
    let doubt = |time: f64| {
        (time > least).then(|| Doubt { time, share_of_run: time / account.lifetimes, scope: run.scope() })
    };
    let unfinished = run.recording.iter().flat_map(|facts| &facts.unfinished);
    let stuck = unfinished.filter(|thread| thread.call.is_some()).count() as u64;
    let unjudged: f64 = account.unjudged.iter().map(|own| own.1).sum();
    let unprofiled =
        if account.total + unjudged < LEAST_OF_RUN * account.lifetimes { 0 } else { run.unprofiled_ranks() };
    let lacking = run.problems.count(ProblemKind::MISSING_RANK).max(unprofiled);
    let all = [
        (lacking > 0).then_some(Caveat::Lacking(lacking)),
        (stuck > 0 && !run.ends_early()).then_some(Caveat::Stuck(stuck)),
        doubt(unjudged).filter(|_| run.courses().is_some() && lacking == 0).map(Caveat::Unmatched),
        doubt(account.of_other_ranks).map(|doubt| Caveat::OtherRanks(doubt.time)),
        doubt(account.clock_doubt).map(Caveat::Clocks),
        doubt(account.between_polls).map(Caveat::Polls),
    ];
    all.into_iter().flatten()
}

impl Doubt {
    fn text(self, unit: TimeUnit) -> String {
        format!("{} ({} of the {})", unit.duration(self.time), percent(self.share_of_run), self.scope)
    }
}

impl Wording for Caveat {
    fn topic(&self) -> &'static str {
        "waits"
    }

    fn text(&self, unit: TimeUnit) -> String {
        match *self {
            Self::Clocks(doubt) => format!(
                "The ranks' clocks could be aligned only roughly, so the waiting may be off by {}.",
                doubt.text(unit)
            ),
            Self::Polls(doubt) => format!(
                "Ranks spent {} between polls that found nothing. That counts as work, but is waiting \
                 if they only paused there.",
                doubt.text(unit)
            ),
            Self::Unmatched(doubt) => format!(
                "Ranks spent {} in transfers whose partners the trace does not tell, so a straggler may be unseen. \
                 The profiler notes peers only with record_shapes=True, and groups only if they were made before it started.",
                doubt.text(unit)
            ),
            Self::Lacking(ranks) => {
                format!("The run lacks {}, where the true cause may lie.", counted(ranks, "rank"))
            }
            Self::OtherRanks(time) => format!(
                "The other ranks waited {} for the chosen ones, which may have been held up themselves. \
                 That is not counted here; ask about all ranks for its causes.",
                unit.duration(time)
            ),
            Self::Stuck(calls) => format!(
                "The job ended within {}. Nothing tells how long after the last record that was, so any \
                 waiting from then on is missing here.",
                counted(calls, "MPI call")
            ),
        }
    }

    fn evidence(&self) -> Evidence {
        Evidence::at(match self {
            Self::Stuck(_) => Sight::End(None),
            Self::Unmatched(_) => Sight::Waits(Vec::new(), None),
            // These are about what the run does not show.
            Self::Clocks(_) | Self::Polls(_) | Self::Lacking(_) | Self::OtherRanks(_) => Sight::Nothing,
        })
    }
}
