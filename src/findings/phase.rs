//! Says which phase an answer is about, and what a phase cannot answer.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::words::{count, counted, percent, short_name};
use crate::error::{Error, Result};
use crate::model::{Bounds, ContainerId, Focus, Run};

/// The phase that an answer is about.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct About {
    /// In full.
    pub name: String,
    pub bounds: Bounds,
    /// For each run, the time in it, summed over the ranks.
    pub times: Vec<f64>,
    /// All that in sentences.
    pub text: String,
}

/// How much of a run is in its phase.
#[derive(Default)]
struct Size {
    time: f64,
    /// The ranks that have the phase, or the containers with states where there are no ranks.
    ranks: u64,
    all_ranks: u64,
    /// The lifetimes of all ranks.
    whole: f64,
}

impl About {
    /// None unless the runs were narrowed to a phase.
    pub fn of(runs: &[&Run]) -> Option<Self> {
        let Focus { name, bounds, .. } = runs.first()?.focus.as_deref()?;
        let sizes = Vec::from_iter(runs.iter().map(|run| Size::of(run.whole())));
        let noun = if *bounds == Bounds::Marks { "phase" } else { "function" };
        let names = runs.iter().filter_map(|run| Some(short_name(&run.focus.as_ref()?.name))).unique();
        let mut text = format!("This is only about the {noun} '{}'", names.format("' against '"));
        if let ([run], [Size { time, ranks, all_ranks, whole }]) = (runs, &sizes[..])
            && *whole > 0.0
        {
            let some = if ranks < all_ranks { format!("{} of ", count(*ranks)) } else { String::new() };
            let (time, share) = (run.time_unit().duration(*time), percent(time / whole));
            text += &format!(": {time} over {some}{}, {share} of the whole run", counted(*all_ranks, "rank"));
        }
        text += match bounds {
            Bounds::Marks | Bounds::Calls => ".",
            Bounds::MpiCalls => {
                ". Without samples it lasts only from its first MPI call to its last: what it computes before \
                 and after those is missing, also from its balance and its efficiency."
            }
            Bounds::MpiCallsAndSamples => {
                ". Samples estimate what it computes before and after its MPI calls."
            }
            Bounds::Samples => {
                ". Only samples show it, so its times are estimates, and its calls are not counted."
            }
        };
        let times = sizes.iter().map(|size| size.time).collect();
        Some(Self { name: name.clone(), bounds: *bounds, times, text })
    }
}

impl Size {
    /// A rank counts as its thread with the most time.
    fn of(run: &Run) -> Self {
        let owners = run.catalog.owners();
        let with_states = run.tables.states.iter().map(|states| states.key.container);
        let sampled =
            run.tables.samples.chunk_by(|a, b| a.container == b.container).map(|own| own[0].container);
        let mut ranks = BTreeMap::<ContainerId, Self>::new();
        for thread in with_states.chain(sampled) {
            let rank = ranks.entry(owners[thread.index()]).or_default();
            rank.ranks |= u64::from(run.has_phase(thread));
            rank.time = rank.time.max(run.lifetime(thread));
            rank.whole = rank.whole.max(run.catalog[thread].end - run.catalog[thread].start);
        }
        Self {
            time: ranks.values().map(|own| own.time).sum(),
            ranks: ranks.values().map(|own| own.ranks).sum(),
            all_ranks: ranks.len() as u64,
            whole: ranks.values().map(|own| own.whole).sum(),
        }
    }
}

/// Refuses a function that only samples show, for a question about calls.
pub(crate) fn require_calls(run: &Run) -> Result<()> {
    match &run.focus {
        Some(focus) if run.is_only_sampled() => Err(Error::Input(format!(
            "only samples show '{}': it makes no MPI call, so its calls and their times are unknown. summary, \
             compare, counters and convert take it as a phase; for the others, name a caller that communicates, \
             or mark a phase with MPI_Pcontrol",
            short_name(&focus.name)
        ))),
        _ => Ok(()),
    }
}

/// A phase of one run against all of another would seem a change in the program.
pub(crate) fn require_same(runs: &[&Run]) -> Result<()> {
    let is_same = runs.windows(2).all(|pair| pair[0].focus.is_some() == pair[1].focus.is_some());
    is_same.then_some(()).ok_or_else(|| Error::Usage("narrow all runs to the phase, or none".into()))
}

/// So would a function that lacks its first and last computation in only some of the runs.
pub(crate) fn require_same_bounds(runs: &[&Run]) -> Result<()> {
    require_same(runs)?;
    let is_cut = |run: &&Run| run.focus.as_ref().is_some_and(|focus| focus.bounds == Bounds::MpiCalls);
    let cause = "only some of the runs have samples, and without them a function lasts only from its first MPI \
                 call to its last; record all in the same way, or mark the phase with MPI_Pcontrol";
    runs.iter().map(is_cut).all_equal().then_some(()).ok_or_else(|| Error::Input(cause.into()))
}
