//! A window of time and a choice of ranks, as spans of a run's containers.

use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;

use super::{give_groups_their_spans, threads};
use crate::analysis::ranks::Ranks;
use crate::analysis::words::{rank_list, short_name};
use crate::error::{Error, Result};
use crate::model::{ChosenRanks, Container, ContainerId, Focus, FoundPhase, Presence, Run, Span, Spans};

/// The window and the ranks that a user asks about.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Crop {
    pub start: Option<f64>,
    pub end: Option<f64>,
    pub rank: Option<Ranks>,
}

impl Crop {
    pub fn keeps_all(&self) -> bool {
        !self.has_window() && self.rank.is_none()
    }

    pub fn has_window(&self) -> bool {
        self.start.or(self.end).is_some()
    }

    /// With what it leaves open from another.
    pub fn or(self, other: Self) -> Self {
        Self {
            start: self.start.or(other.start),
            end: self.end.or(other.end),
            rank: self.rank.or(other.rank),
        }
    }

    pub(super) fn focus(&self, run: &Run, phase: Option<FoundPhase>) -> Result<Focus> {
        let window = self.has_window().then(|| self.window(run)).transpose()?;
        let numbers = self.rank.as_ref().map(|ranks| ranks.of_run(&run.catalog)).transpose()?;
        let always = Presence(vec![Spans::always().clone(); run.catalog.containers.len()]);
        let times = match (&phase, window) {
            (Some(phase), Some(window)) => clipped(&phase.spans, window),
            (Some(phase), None) => phase.spans.clone(),
            (None, Some(window)) => of_the_living(run, window),
            (None, None) => always.clone(),
        };
        let spans = numbers.as_ref().map_or_else(|| times.clone(), |numbers| on_ranks(run, &times, numbers));
        let ranks =
            numbers.map(|numbers| ChosenRanks { containers: on_ranks(run, &always, &numbers), numbers });
        let focus = Focus { phase, window, ranks, times, spans };
        if !self.keeps_all() {
            require_some_time(run, &focus)?;
        }
        Ok(focus)
    }

    fn window(&self, run: &Run) -> Result<Span> {
        let (from, to) = (self.start.unwrap_or(f64::NEG_INFINITY), self.end.unwrap_or(f64::INFINITY));
        let (first, last) = run.span();
        let fault = match () {
            _ if from < to && from < last && first < to => return Ok((from, to)),
            _ if from.is_nan() || to.is_nan() => "--start and --end must be times",
            _ if from >= to => "--start must be earlier than --end",
            _ => "the window lies outside the run",
        };
        Err(Error::Usage(format!("{fault}; the run lasts {}", in_words(run.span(), run))))
    }
}

/// A window that reaches an end of the run is open there, or it would lack the rows of that instant.
pub(super) fn spans_of((from, to): Span, run: &Run) -> Arc<Spans> {
    let (first, last) = run.span();
    let from = if from <= first { f64::NEG_INFINITY } else { from };
    let to = if to >= last { f64::INFINITY } else { to };
    Arc::new(Spans::from_iter([(from, to)]))
}

/// A thread that does not live within the window counts in no mean.
fn of_the_living(run: &Run, window: Span) -> Presence {
    let (window, never) = (spans_of(window, run), Arc::default());
    let spans = |own: &Container| if window.meet(own.start, own.end) { &window } else { &never };
    Presence(run.catalog.containers.iter().map(spans).cloned().collect())
}

fn clipped(all: &Presence, (from, to): Span) -> Presence {
    Presence(all.0.iter().map(|spans| Arc::new(spans.clipped(from, to).collect())).collect())
}

/// `ranks` are in order.
fn on_ranks(run: &Run, all: &Presence, ranks: &[u32]) -> Presence {
    let (never, is_chosen) = (Arc::default(), |rank| ranks.binary_search(&rank).is_ok());
    let containers = run.catalog.containers.iter().zip(&all.0);
    let kept = containers.map(|(own, spans)| if own.rank.is_some_and(is_chosen) { spans } else { &never });
    let mut spans = Vec::from_iter(kept.cloned());
    give_groups_their_spans(run, &mut spans);
    Presence(spans)
}

fn require_some_time(run: &Run, focus: &Focus) -> Result<()> {
    let is_thread = threads(run);
    let all = run.catalog.container_ids().filter(|id| is_thread[id.index()]).collect_vec();
    // A trace may have nothing but links, events or variables.
    if all.is_empty() || all.iter().any(|&id| !focus.spans.of(id).is_empty()) {
        return Ok(());
    }
    let extent = |id: ContainerId| match &focus.phase {
        Some(phase) => phase.spans.of(id).extent(),
        None => Some((run.catalog[id].start, run.catalog[id].end)),
    };
    let mut present = all.iter().filter_map(|&id| Some((id, extent(id)?))).collect_vec();
    // If the chosen ranks have some time, the window is at fault, and their times tell where to put it.
    let is_chosen = |id| focus.ranks.as_ref().is_none_or(|ranks| !ranks.containers.of(id).is_empty());
    if present.iter().any(|&(id, _)| is_chosen(id)) {
        present.retain(|&(id, _)| is_chosen(id));
    }
    let ranks = present.iter().filter_map(|&(id, _)| run.catalog[id].rank).sorted().dedup().collect_vec();
    let span = Spans::from_iter(present.iter().map(|&(_, span)| span)).extent().unwrap_or_default();
    let what = focus
        .phase
        .as_ref()
        .map_or("there are calls".into(), |own| format!("'{}' occurs", short_name(&own.name)));
    let place = if ranks.is_empty() { String::new() } else { format!(" on {}", rank_list(&ranks)) };
    Err(Error::Usage(format!("that part of the run is empty; {what}{place} {}", in_words(span, run))))
}

fn in_words((from, to): Span, run: &Run) -> String {
    format!("from time {} to {}", run.time_unit().instant(from), run.time_unit().instant(to))
}
