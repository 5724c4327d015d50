//! Ranks that work longer than the others, chosen or not, from the start of a run or a window to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Range};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::analysis::period::{Caller, outside_mpi, period};
use crate::analysis::total::median;
use crate::model::{NameId, Run};
use crate::settle::{Calls, Thread};

const PARTS: usize = 10;
/// In all parts of the time but one, a laggard works this many times as long as the median rank,
const SLOWER: f64 = 1.15;
/// and by this share of the part.
const NOTABLE: f64 = 0.02;

#[derive(Clone, Debug)]
pub(crate) struct Laggards {
    pub ranks: Vec<u32>,
    /// Their mean time outside MPI over that of the median rank.
    pub factor: f64,
    /// The hosts whose ranks they are, if they are all of those, and there are others.
    pub hosts: Vec<String>,
}

/// For each of some ranks, its time outside MPI in each part, and its host.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Work(BTreeMap<u32, ([f64; PARTS], Option<NameId>)>);

fn judged_time(run: &Run, callers: &[Caller]) -> Range<f64> {
    let (period, (from, to)) = (period(run, callers), run.window());
    period.start.max(from)..period.end.min(to)
}

fn width(time: &Range<f64>) -> f64 {
    (time.end - time.start) / PARTS as f64
}

impl Work {
    /// `callers` are those of all ranks.
    pub fn of(run: &Run, callers: &[Caller]) -> Self {
        let (run, time) = (run.whole(), judged_time(run, callers));
        let of_thread = |thread: &Thread| {
            let (container, outside) = (&run.catalog[thread.container], outside_mpi(run, thread));
            let parts = std::array::from_fn(|part| {
                let from = time.start + part as f64 * width(&time);
                let in_phase = run.times_of(thread.container).clipped(from, from + width(&time));
                in_phase.map(|(from, to)| outside.time_within(from, to)).sum()
            });
            Some((container.rank?, (parts, container.host)))
        };
        let calls = Calls::of(run);
        Self(calls.threads.par_iter().filter(|own| own.is_main(&run.catalog)).filter_map(of_thread).collect())
    }

    pub fn laggards(&self, run: &Run, callers: &[Caller]) -> Option<Laggards> {
        let (ranks, width) = (&self.0, width(&judged_time(run, callers)));
        ranks.keys().nth(1)?;
        let medians: [f64; PARTS] =
            std::array::from_fn(|part| median(ranks.values().map(|(own, _)| own[part])));
        let lags = |own: &[f64; PARTS]| {
            let is_slow =
                |&(&time, usual): &(&f64, f64)| time > SLOWER * usual && time - usual > NOTABLE * width;
            own.iter().zip(medians).filter(is_slow).count() >= PARTS - 1
        };
        let (slow, others): (Vec<_>, Vec<_>) = ranks.iter().partition(|(_, (own, _))| lags(own));
        let hosts = BTreeSet::from_iter(slow.iter().filter_map(|(_, (_, host))| *host));
        let is_by_host = slow.len() > hosts.len()
            && others.iter().all(|(_, (_, host))| host.is_some_and(|host| !hosts.contains(&host)));
        let work: f64 = slow.iter().flat_map(|(_, (own, _))| own).sum();
        (!slow.is_empty()).then(|| Laggards {
            ranks: slow.iter().map(|&(&rank, _)| rank).collect(),
            factor: work / slow.len() as f64 / medians.iter().sum::<f64>(),
            hosts: hosts
                .into_iter()
                .filter(|_| is_by_host)
                .map(|host| run.catalog.names.text(host).into())
                .collect(),
        })
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}
