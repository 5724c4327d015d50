//! Ranks that work longer than the others, chosen or not, from the start of a run or a window to its end.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rayon::prelude::*;

use crate::analysis::period::period;
use crate::analysis::total::median;
use crate::model::{Run, Spans};
use crate::settle::{Calls, Thread};

const SLICES: usize = 10;
/// In all slices but one, a laggard works this many times as long as the median rank,
const SLOWER: f64 = 1.15;
/// and by this share of the slice.
const NOTABLE: f64 = 0.02;

#[derive(Clone, Debug)]
pub(crate) struct Laggards {
    pub ranks: Vec<u32>,
    /// Their mean time outside MPI over that of the median rank.
    pub factor: f64,
    /// The hosts whose ranks they are, if they are all of those, and there are others.
    pub hosts: Vec<String>,
}

pub(crate) fn laggards(run: &Run) -> Option<Laggards> {
    let (run, period, (from, to)) = (run.whole(), period(run), run.window());
    let period = period.start.max(from)..period.end.min(to);
    let (calls, catalog, width) = (Calls::of(run), &run.catalog, (period.end - period.start) / SLICES as f64);
    let of_thread = |thread: &Thread| {
        let container = &catalog[thread.container];
        let ends = (0..thread.rows.len()).flat_map(|call| [thread.enter(call), thread.leave(call)]);
        let outside =
            Spans::from_iter([container.start].into_iter().chain(ends).chain([container.end]).tuples());
        let slices: [f64; SLICES] = std::array::from_fn(|slice| {
            let from = period.start + slice as f64 * width;
            run.times_of(thread.container)
                .clipped(from, from + width)
                .map(|(from, to)| outside.time_within(from, to))
                .sum()
        });
        Some((container.rank?, (slices, container.host)))
    };
    let mains = calls.threads.par_iter().filter(|own| own.is_main(catalog));
    let ranks: BTreeMap<_, _> = mains.filter_map(of_thread).collect();
    ranks.keys().nth(1)?;

    let medians: [f64; SLICES] =
        std::array::from_fn(|slice| median(ranks.values().map(|(own, _)| own[slice])));
    let lags = |own: &[f64; SLICES]| {
        own.iter()
            .zip(medians)
            .filter(|&(&time, usual)| time > SLOWER * usual && time - usual > NOTABLE * width)
            .count()
            >= SLICES - 1
    };
    let (slow, others): (Vec<_>, Vec<_>) = ranks.iter().partition(|(_, (own, _))| lags(own));
    let hosts = BTreeSet::from_iter(slow.iter().filter_map(|(_, (_, host))| *host));
    let is_by_host = slow.len() > hosts.len()
        && others.iter().all(|(_, (_, host))| host.is_some_and(|host| !hosts.contains(&host)));
    let work: f64 = slow.iter().flat_map(|(_, (own, _))| own).sum();
    (!slow.is_empty()).then(|| Laggards {
        ranks: slow.iter().map(|&(&rank, _)| rank).collect(),
        factor: work / slow.len() as f64 / medians.iter().sum::<f64>(),
        hosts: hosts.into_iter().filter(|_| is_by_host).map(|host| catalog.names.text(host).into()).collect(),
    })
}
