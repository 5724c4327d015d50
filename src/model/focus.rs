//! The part that a run was narrowed to: a phase, a window of time, some ranks, or several of these. Sums take the
//! narrowed run's own rows. What follows causes takes [`Run::whole`], and counts only what lies within the part.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{Catalog, ContainerId, Run, Span, Spans, Tables};

/// What tells when a phase began and ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bounds {
    /// The program marked it.
    Marks,
    /// It is a function, and a tracer saw it begin and end.
    Calls,
    /// It is a function that shows only in the stacks of MPI calls.
    MpiCalls,
    /// It is such a function, and samples place its computation before and after those calls.
    MpiCallsAndSamples,
    /// It is a function that only samples show.
    Samples,
}

/// For each container, when it counts. Threads that follow their rank share its spans.
#[derive(Clone, Debug)]
pub(crate) struct Presence(pub Vec<Arc<Spans>>);

impl Presence {
    #[inline]
    pub fn of(&self, container: ContainerId) -> &Spans {
        &self.0[container.index()]
    }
}

/// A phase that was asked for.
#[derive(Debug)]
pub(crate) struct FoundPhase {
    pub name: String,
    pub bounds: Bounds,
    pub spans: Presence,
    /// Computation at the edge of a span that is shorter than this may not be the phase's. 0 if edges are exact.
    pub blur: f64,
}

impl FoundPhase {
    /// Whether the length of some computation is only an estimate.
    pub fn blurs(&self, container: ContainerId, start: f64, length: f64) -> bool {
        let is_at_edge = |(from, to): Span| start <= from || to - start <= length;
        length < self.blur && self.spans.of(container).around(start).is_some_and(is_at_edge)
    }
}

#[derive(Debug)]
pub(crate) struct ChosenRanks {
    /// In order.
    pub numbers: Vec<u32>,
    /// All time for their containers and for the groups around those, and none for the rest.
    pub containers: Presence,
}

#[derive(Debug)]
pub(crate) struct Focus {
    pub phase: Option<FoundPhase>,
    /// An open end is infinite.
    pub window: Option<Span>,
    pub ranks: Option<ChosenRanks>,
    /// The phase within the window, on every rank.
    pub times: Presence,
    /// That on the chosen ranks.
    pub spans: Presence,
}

/// The steps by which a run is narrowed, in their order. Each keeps the run that it began with.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Narrowing {
    Phase,
    Window,
    Ranks,
}

/// What a run was narrowed by. As text, it is what sentences call the time that shares are of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    pub has_phase: bool,
    pub has_window: bool,
    pub has_ranks: bool,
}

impl Scope {
    /// Whether it has a window or ranks.
    pub fn is_cropped(self) -> bool {
        self.has_window || self.has_ranks
    }

    /// What sentences call its times, on whichever rank.
    pub fn times(self) -> &'static str {
        match (self.has_phase, self.has_window) {
            (false, false) => "run",
            (true, false) => "phase",
            (false, true) => "window",
            (true, true) => "phase's part of the window",
        }
    }

    /// Such as `partly outside the phase`, for a delay with this share outside. None if that is slight.
    pub fn outside(self, share: f64) -> Option<String> {
        const SLIGHT: f64 = 0.1;
        const ROUNDING: f64 = 1e-9;
        // A window may lie within a delay that is far longer.
        let is_all = share > 1.0 - if self.has_window { ROUNDING } else { SLIGHT };
        (share > SLIGHT)
            .then(|| format!("{}outside the {}", if is_all { "" } else { "partly " }, self.times()))
    }

    /// What a sentence calls the ranks whose waiting counts, where it would say `usual` of a whole run.
    pub fn waiters(self, usual: &'static str) -> &'static str {
        if self.has_ranks { "the chosen ranks" } else { usual }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.has_ranks, self.has_phase || self.has_window) {
            (false, _) => write!(out, "{}", self.times()),
            (true, false) => write!(out, "chosen ranks' time"),
            (true, true) => write!(out, "chosen ranks' time in the {}", self.times()),
        }
    }
}

/// "The phase" is here all of the focus. Without one, these answer as if it were the whole run.
impl Run {
    /// The same run with only some of its rows.
    pub(crate) fn narrowed_to(self, step: Narrowing, catalog: Catalog, tables: Tables) -> Self {
        let part = Self::new(self.format, catalog, tables, self.problems.clone());
        Self {
            origin: self.origin,
            is_unit_open: self.is_unit_open,
            recording: self.recording.clone(),
            focus: self.focus.clone(),
            narrowed_from: Some((step, Arc::new(self))),
            ..part
        }
    }

    /// With the rows that it had before a step, and the same focus.
    fn before(&self, step: Narrowing) -> &Self {
        let mut run = self;
        while let Some((_, wider)) = run.narrowed_from.as_ref().filter(|(own, _)| *own >= step) {
            run = wider;
        }
        run
    }

    /// With all rows, and the same focus.
    pub(crate) fn whole(&self) -> &Self {
        self.before(Narrowing::Phase)
    }

    /// With the rows outside the window and of all ranks too. Calls are judged among these.
    pub(crate) fn uncropped(&self) -> &Self {
        self.before(Narrowing::Window)
    }

    /// With the rows of the other ranks too.
    pub(crate) fn with_all_ranks(&self) -> &Self {
        self.before(Narrowing::Ranks)
    }

    pub(crate) fn phase(&self) -> Option<&FoundPhase> {
        self.focus.as_ref()?.phase.as_ref()
    }

    /// All time, if none was asked for.
    pub(crate) fn window(&self) -> Span {
        self.focus.as_ref().and_then(|focus| focus.window).unwrap_or((f64::NEG_INFINITY, f64::INFINITY))
    }

    /// Whether the window leaves out how the job ended.
    pub(crate) fn ends_early(&self) -> bool {
        self.window().1 < self.whole().span().1
    }

    /// Whether the choice of ranks keeps a container.
    pub(crate) fn is_chosen(&self, container: ContainerId) -> bool {
        let ranks = self.focus.as_ref().and_then(|focus| focus.ranks.as_ref());
        ranks.is_none_or(|ranks| !ranks.containers.of(container).is_empty())
    }

    /// When a container would count if its rank were chosen. This is for what only all ranks together have,
    /// as a critical path or a median.
    #[inline]
    pub(crate) fn times_of(&self, container: ContainerId) -> &Spans {
        self.focus.as_ref().map_or_else(|| &**Spans::always(), |focus| focus.times.of(container))
    }

    /// How much of a stretch of a container's time lies within the phase.
    #[inline]
    pub(crate) fn time_in_phase(&self, container: ContainerId, from: f64, to: f64) -> f64 {
        self.focus.as_ref().map_or(to - from, |focus| focus.spans.of(container).time_within(from, to))
    }

    /// See [`Spans::meet`].
    #[inline]
    pub(crate) fn meets_phase(&self, container: ContainerId, start: f64, end: f64) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.spans.of(container).meet(start, end))
    }

    /// Whether a container is ever in the phase.
    pub(crate) fn has_phase(&self, container: ContainerId) -> bool {
        self.focus.as_ref().is_none_or(|focus| !focus.spans.of(container).is_empty())
    }

    /// The parts of a stretch of a container's time that lie within the phase.
    pub(crate) fn parts_in_phase(
        &self,
        container: ContainerId,
        from: f64,
        to: f64,
    ) -> impl Iterator<Item = Span> {
        let parts = self.focus.iter().flat_map(move |focus| focus.spans.of(container).clipped(from, to));
        parts.chain(self.focus.is_none().then_some((from, to)))
    }

    /// The time that a container spent in the phase.
    pub(crate) fn lifetime(&self, container: ContainerId) -> f64 {
        self.time_in_phase(container, self.catalog[container].start, self.catalog[container].end)
    }

    /// The length of the run, or the longest time that a thread spent in the phase.
    pub(crate) fn duration(&self) -> f64 {
        if self.focus.is_none() {
            return self.lifetime(ContainerId::ROOT);
        }
        let threads = self.uncropped().tables.states.iter().map(|states| states.key.container);
        threads.map(|thread| self.lifetime(thread)).fold(0.0, f64::max)
    }

    /// Those of the whole run, if it has [any](super::CallTable::courses).
    pub(crate) fn courses(&self) -> Option<&[super::States]> {
        self.whole().settled.calls.get().map(|calls| &calls.courses[..]).filter(|courses| !courses.is_empty())
    }

    /// A job of PyTorch is often profiled on some ranks only, which is no damage.
    pub(crate) fn unprofiled_ranks(&self) -> u64 {
        let size = self.courses().and_then(|_| self.catalog.communicators.values().map(|own| own.size).max());
        let present = self.catalog.containers.iter().filter_map(|own| own.rank).unique().count();
        size.map_or(0, |size| u64::from(size).saturating_sub(present as u64))
    }

    /// The time of all threads that have states, or of the ranks' courses. Findings give their shares of this.
    pub(crate) fn thread_time(&self) -> f64 {
        self.courses()
            .unwrap_or(&self.uncropped().tables.states)
            .iter()
            .map(|states| states.key.container)
            .dedup()
            .map(|thread| self.lifetime(thread))
            .sum()
    }

    pub(crate) fn scope(&self) -> Scope {
        self.focus.as_ref().map_or_else(Scope::default, |focus| Scope {
            has_phase: focus.phase.is_some(),
            has_window: focus.window.is_some(),
            has_ranks: focus.ranks.is_some(),
        })
    }

    /// Whether only samples show the phase, so that it has no calls to judge.
    pub(crate) fn is_only_sampled(&self) -> bool {
        self.phase().is_some_and(|phase| phase.bounds == Bounds::Samples)
    }
}
