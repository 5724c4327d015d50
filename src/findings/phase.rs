//! Says which part of a run an answer is about, and what a part cannot answer.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::words::{count, counted, percent, rank_list, short_name};
use crate::error::{Error, Result};
use crate::model::{Bounds, ContainerId, Focus, Run, Scope, TimeUnit};

pub(crate) const EFFICIENCY_OF_RANKS: &str = "Load balance sets the chosen ranks against the busiest of all. The \
    critical path and the efficiencies of communication are those of all ranks.";

/// What an answer is about. It has neither field if that is all of the run.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct About {
    pub phase: Option<Phase>,
    pub part: Option<Part>,
    #[serde(skip)]
    pub scope: Scope,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Phase {
    /// In full.
    name: String,
    pub bounds: Bounds,
    #[serde(flatten)]
    extent: Extent,
}

/// A window and a choice of ranks.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Part {
    start: Option<f64>,
    end: Option<f64>,
    ranks: Option<Vec<u32>>,
    #[serde(flatten)]
    extent: Extent,
}

/// What the phase, the window and the ranks leave together.
#[derive(Clone, Debug, Serialize)]
struct Extent {
    /// For each run, the time in it, summed over the ranks.
    times: Vec<f64>,
    /// All that in sentences.
    text: String,
}

/// How much of a run is in its part.
#[derive(Default)]
struct Size {
    time: f64,
    /// The ranks that have the part, or the containers with states where there are no ranks.
    ranks: u64,
    all_ranks: u64,
    /// The lifetimes of all ranks.
    whole: f64,
}

impl About {
    pub fn of(runs: &[&Run]) -> Self {
        let Some((first, focus)) = runs.first().and_then(|run| Some((run, run.focus.as_deref()?))) else {
            return Self::default();
        };
        let (extent, scope, (start, end)) = (Extent::of(runs, focus), first.scope(), first.window());
        let chosen = runs.iter().filter_map(|run| Some(&run.focus.as_ref()?.ranks.as_ref()?.numbers));
        let part = scope.is_cropped().then(|| Part {
            start: start.is_finite().then_some(start),
            end: end.is_finite().then_some(end),
            ranks: scope.has_ranks.then(|| chosen.flatten().copied().sorted().dedup().collect()),
            extent: extent.clone(),
        });
        let phase =
            focus.phase.as_ref().map(|own| Phase { name: own.name.clone(), bounds: own.bounds, extent });
        Self { phase, part, scope }
    }

    /// With a sentence on what a choice of ranks means for this answer, if there is such a choice.
    pub fn noting(mut self, on_ranks: &str) -> Self {
        if let Some(part) = self.part.as_mut().filter(|part| part.ranks.is_some()) {
            part.extent.text += &format!(" {on_ranks}");
        }
        self
    }

    pub fn text(&self) -> Option<&str> {
        let of_phase = self.phase.as_ref().map(|phase| &phase.extent);
        Some(&self.part.as_ref().map(|part| &part.extent).or(of_phase)?.text)
    }
}

impl Extent {
    /// `focus` is that of the first run.
    fn of(runs: &[&Run], focus: &Focus) -> Self {
        let sizes = Vec::from_iter(runs.iter().map(|run| Size::of(run.whole())));
        let mut text = format!("This is only about {}", subject(runs, focus));
        if let ([run], [Size { time, ranks, all_ranks, whole }]) = (runs, &sizes[..])
            && *whole > 0.0
        {
            let some = if ranks < all_ranks { format!("{} of ", count(*ranks)) } else { String::new() };
            let (time, share) = (run.time_unit().duration(*time), percent(time / whole));
            text += &format!(": {time} over {some}{}, {share} of the whole run", counted(*all_ranks, "rank"));
        }
        text += match focus.phase.as_ref().map(|phase| phase.bounds) {
            None | Some(Bounds::Marks | Bounds::Calls) => ".",
            Some(Bounds::MpiCalls) => {
                ". Without samples it lasts only from its first MPI call to its last: what it computes before \
                 and after those is missing, also from its balance and its efficiency."
            }
            Some(Bounds::MpiCallsAndSamples) => {
                ". Samples estimate what it computes before and after its MPI calls."
            }
            Some(Bounds::Samples) => {
                ". Only samples show it, so its times are estimates, and its calls are not counted."
            }
        };
        Self { times: sizes.iter().map(|size| size.time).collect(), text }
    }
}

/// Such as `the phase 'solve' on ranks 0-3 from time 1 to 2`.
fn subject(runs: &[&Run], focus: &Focus) -> String {
    let of_each = |words: &dyn Fn(&Focus, TimeUnit) -> Option<String>| {
        let all = runs.iter().filter_map(|run| words(run.focus.as_ref()?, run.time_unit()));
        Some(all.unique().join(" against ")).filter(|text| !text.is_empty())
    };
    let names = of_each(&|own, _| Some(format!("'{}'", short_name(&own.phase.as_ref()?.name))));
    let ranks = of_each(&|own, _| Some(rank_list(&own.ranks.as_ref()?.numbers)));
    let window = of_each(&|own, unit| {
        own.window.map(|(from, to)| match (from.is_finite(), to.is_finite()) {
            (true, true) => format!("from time {} to {}", unit.instant(from), unit.instant(to)),
            (true, false) => format!("from time {} on", unit.instant(from)),
            (false, true) => format!("up to time {}", unit.instant(to)),
            (false, false) => "of all time".into(),
        })
    });
    let is_marked = focus.phase.as_ref().is_some_and(|phase| phase.bounds == Bounds::Marks);
    let phase = names.map(|names| format!("the {} {names}", if is_marked { "phase" } else { "function" }));
    let head = phase.into_iter().chain(ranks).join(" on ");
    let head = if head.is_empty() { "the window".into() } else { head };
    [head].into_iter().chain(window).join(" ")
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
    match run.phase() {
        Some(phase) if run.is_only_sampled() => Err(Error::Input(format!(
            "only samples show '{}': it makes no MPI call, so its calls and their times are unknown. summary, \
             compare, counters and convert take it as a phase; for the others, name a caller that communicates, \
             or mark a phase with MPI_Pcontrol",
            short_name(&phase.name)
        ))),
        _ => Ok(()),
    }
}

/// A part of one run against all of another would seem a change in the program.
pub(crate) fn require_same(runs: &[&Run]) -> Result<()> {
    let scopes = runs.iter().map(|run| run.scope());
    let what = match () {
        _ if scopes.clone().all_equal() => return Ok(()),
        _ if !scopes.clone().map(|scope| scope.has_phase).all_equal() => "the phase",
        _ if !scopes.map(|scope| scope.has_window).all_equal() => "a window",
        _ => "some ranks",
    };
    Err(Error::Usage(format!("narrow all runs to {what}, or none")))
}

/// So would a function that lacks its first and last computation in only some of the runs.
pub(crate) fn require_same_bounds(runs: &[&Run]) -> Result<()> {
    require_same(runs)?;
    let is_cut = |run: &&Run| run.phase().is_some_and(|phase| phase.bounds == Bounds::MpiCalls);
    let cause = "only some of the runs have samples, and without them a function lasts only from its first MPI \
                 call to its last; record all in the same way, or mark the phase with MPI_Pcontrol";
    runs.iter().map(is_cut).all_equal().then_some(()).ok_or_else(|| Error::Input(cause.into()))
}
