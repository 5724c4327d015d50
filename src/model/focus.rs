//! The phase that a run was narrowed to. Sums take the narrowed run's own rows. What follows causes takes
//! [`Run::whole`], and counts only what lies within the phase.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::{Catalog, ContainerId, Run, Tables};

/// From a start to an end.
pub(crate) type Span = (f64, f64);

/// Spans in order, of which no two touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans {
    list: Vec<Span>,
    /// For each span, the length of those before it.
    before: Vec<f64>,
}

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut list = Vec::from_iter(spans.into_iter().filter(|(start, end)| start <= end));
        list.sort_by(|a, b| a.0.total_cmp(&b.0));
        list.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        let add = |sum: &mut f64, (start, end): &Span| Some(std::mem::replace(sum, *sum + (end - start)));
        Self { before: list.iter().scan(0.0, add).collect(), list }
    }
}

impl Spans {
    pub fn list(&self) -> &[Span] {
        &self.list
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// From the first start to the last end.
    pub fn extent(&self) -> Option<Span> {
        Some((self.list.first()?.0, self.list.last()?.1))
    }

    pub fn length(&self) -> f64 {
        self.time_within(f64::NEG_INFINITY, f64::INFINITY)
    }

    /// The span that has an instant, or has it as an edge.
    pub fn around(&self, time: f64) -> Option<Span> {
        self.list.get(self.list.partition_point(|span| span.1 < time)).copied().filter(|span| span.0 <= time)
    }

    /// Whether they share some time with something, or have its instant if it takes no time.
    pub fn meet(&self, start: f64, end: f64) -> bool {
        if start < end { self.time_within(start, end) > 0.0 } else { self.around(start).is_some() }
    }

    /// Their parts between two times.
    pub fn clipped(&self, from: f64, to: f64) -> impl Iterator<Item = Span> {
        self.list[self.overlapping(from, to)].iter().map(move |&(start, end)| (start.max(from), end.min(to)))
    }

    pub fn time_within(&self, from: f64, to: f64) -> f64 {
        let (indices, part) = (self.overlapping(from, to), |index: usize| {
            self.list[index].1.min(to) - self.list[index].0.max(from)
        });
        match indices.len() {
            0 => 0.0,
            1 => part(indices.start),
            _ => {
                let (first, last) = (indices.start, indices.end - 1);
                part(first) + (self.before[last] - self.before[first + 1]) + part(last)
            }
        }
    }

    fn overlapping(&self, from: f64, to: f64) -> std::ops::Range<usize> {
        let first = self.list.partition_point(|span| span.1 <= from);
        first..if from < to { self.list.partition_point(|span| span.0 < to).max(first) } else { first }
    }
}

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

#[derive(Debug)]
pub(crate) struct Focus {
    pub name: String,
    pub bounds: Bounds,
    /// For each container. Threads that follow their rank share its spans.
    pub spans: Vec<Arc<Spans>>,
    /// Computation at the edge of a span that is shorter than this may not be the phase's. 0 if edges are exact.
    pub blur: f64,
}

impl Focus {
    pub fn of(&self, container: ContainerId) -> &Spans {
        &self.spans[container.index()]
    }

    /// Whether the length of some computation is only an estimate.
    pub fn blurs(&self, container: ContainerId, start: f64, length: f64) -> bool {
        let is_at_edge = |(from, to): Span| start <= from || to - start <= length;
        length < self.blur && self.of(container).around(start).is_some_and(is_at_edge)
    }
}

/// Without a focus, these answer as if the phase were the whole run.
impl Run {
    /// The same run with only some of its rows.
    pub(crate) fn narrowed_to(self, catalog: Catalog, tables: Tables) -> Self {
        let part = Self::new(self.format, catalog, tables, self.problems.clone());
        Self {
            origin: self.origin,
            is_unit_open: self.is_unit_open,
            recording: self.recording.clone(),
            focus: self.focus.clone(),
            narrowed_from: Some(Arc::new(self)),
            ..part
        }
    }

    /// With all rows, and the same focus.
    pub(crate) fn whole(&self) -> &Self {
        self.narrowed_from.as_deref().unwrap_or(self)
    }

    /// How much of a stretch of a container's time lies within the phase.
    #[inline]
    pub(crate) fn time_in_phase(&self, container: ContainerId, from: f64, to: f64) -> f64 {
        self.focus.as_ref().map_or(to - from, |focus| focus.of(container).time_within(from, to))
    }

    /// See [`Spans::meet`].
    #[inline]
    pub(crate) fn meets_phase(&self, container: ContainerId, start: f64, end: f64) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.of(container).meet(start, end))
    }

    /// Whether a container is ever in the phase.
    pub(crate) fn has_phase(&self, container: ContainerId) -> bool {
        self.focus.as_ref().is_none_or(|focus| !focus.of(container).is_empty())
    }

    /// The parts of a stretch of a container's time that lie within the phase.
    pub(crate) fn parts_in_phase(
        &self,
        container: ContainerId,
        from: f64,
        to: f64,
    ) -> impl Iterator<Item = Span> {
        let parts = self.focus.iter().flat_map(move |focus| focus.of(container).clipped(from, to));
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
        let threads = self.tables.states.iter().map(|states| states.key.container);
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
            .unwrap_or(&self.tables.states)
            .iter()
            .map(|states| states.key.container)
            .dedup()
            .map(|thread| self.lifetime(thread))
            .sum()
    }

    /// What sentences call the time that shares are of.
    pub(crate) fn scope(&self) -> &'static str {
        if self.focus.is_some() { "phase" } else { "run" }
    }

    /// Whether only samples show the phase, so that it has no calls to judge.
    pub(crate) fn is_only_sampled(&self) -> bool {
        self.focus.as_ref().is_some_and(|focus| focus.bounds == Bounds::Samples)
    }
}
