//! Joins the anomalous MPI calls with their waits, and those with the slow steps behind them.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::analysis::anomalies::Detection;
use crate::analysis::anomalies::causes::{Held, SlowSteps};
use crate::analysis::waits::blame::{Blame, CallSpan};
use crate::model::{Anomaly, ContainerId, ContainerPaths, Run};

/// How many of the worst are told in words whom they waited for. No table or report lists more.
const WORDED: usize = 20_000;

/// The anomalies that may have waited.
pub(super) struct Victims<'a> {
    run: &'a Run,
    detection: &'a Detection,
    /// With their numbers.
    calls: Vec<(u64, &'a Anomaly)>,
}

impl<'a> Victims<'a> {
    pub fn new(run: &'a Run, detection: &'a Detection) -> Self {
        let (functions, tree) = (run.uncropped().functions(), &detection.table.tree);
        let may_wait =
            |anomaly: &Anomaly| run.courses().is_some() || functions.get(tree[anomaly.path].name).is_some();
        let all = run.has_all_calls().then(|| detection.numbered()).into_iter().flatten();
        Self {
            run,
            detection,
            calls: all.filter(|(_, own)| may_wait(own) && detection.counts(own)).collect(),
        }
    }

    pub fn spans(&self) -> Vec<CallSpan> {
        let span = |&(_, own): &(u64, &Anomaly)| CallSpan {
            container: own.container,
            start: own.start,
            duration: own.duration,
            state: own.state(),
        };
        self.calls.iter().map(span).collect()
    }

    /// Each of `blames` has the index of one of [`Self::spans`].
    pub fn holds(&self, blames: &[(usize, Blame)]) -> HashMap<u64, Held> {
        if blames.is_empty() {
            return HashMap::default();
        }
        let (steps, paths) = (SlowSteps::new(self.detection), ContainerPaths::new(&self.run.catalog));
        let worded = HashSet::from_iter(self.detection.worst(WORDED, |_| true));
        let hold = |(index, blame): &(usize, Blame)| {
            let (number, anomaly) = self.calls[*index];
            let delay = anomaly.time_lost().map_or(blame.waited, |lost| lost.min(blame.waited));
            let held = Held {
                waited: blame.waited,
                slow_step: blame
                    .path
                    .and_then(|path| steps.behind((blame.origin, path), &blame.during, delay)),
                words: worded.contains(&number).then(|| self.in_words(blame, &paths)),
            };
            (number, held)
        };
        blames.par_iter().map(hold).collect()
    }

    fn in_words(
        &self,
        Blame { waited, culprit, origin, place, .. }: &Blame,
        paths: &ContainerPaths,
    ) -> String {
        let name = |id: ContainerId| {
            self.run.catalog[id].rank.map_or_else(|| paths.of(id), |rank| format!("rank {rank}"))
        };
        let through = (origin != culprit).then(|| format!(" held up by {}, which was", name(*origin)));
        format!(
            "It waited {} for {}, which was{} in {place}.",
            self.run.time_unit().duration(*waited),
            name(*culprit),
            through.unwrap_or_default()
        )
    }
}
