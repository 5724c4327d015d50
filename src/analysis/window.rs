//! The latest rows of a run that is still growing.

use std::collections::BTreeMap;

use crate::model::{Catalog, Events, Links, Problems, Run, Seam, States, Tables, TrackKey, Variables};

/// When there are more rows, the older half goes.
const MOST_ROWS: usize = 1 << 20;
/// One row in so many is looked at to find that half.
const STRIDE: usize = 101;

#[derive(Default)]
pub(crate) struct Window {
    catalog: Catalog,
    states: BTreeMap<TrackKey, States>,
    events: BTreeMap<TrackKey, Events>,
    variables: BTreeMap<TrackKey, Variables>,
    links: Vec<Links>,
    /// What ended before this time is gone.
    pub forgotten_before: Option<f64>,
}

impl Window {
    /// Tells whether there was anything to add.
    pub fn add(
        &mut self,
        catalog: &Catalog,
        Tables { states, events, variables, links, .. }: Tables,
    ) -> bool {
        if states.is_empty() && events.is_empty() && variables.is_empty() && links.is_empty() {
            return false;
        }
        self.catalog = catalog.clone();
        for batch @ &States { key, .. } in &states {
            self.states.entry(key).or_insert_with(|| States { key, ..States::default() }).append(batch);
        }
        for Events { key, time, value, .. } in events {
            let known = self.events.entry(key).or_insert_with(|| Events { key, ..Events::default() });
            known.time.extend(time);
            known.value.extend(value);
        }
        for Variables { key, start, end, value, .. } in variables {
            let known =
                self.variables.entry(key).or_insert_with(|| Variables { key, ..Variables::default() });
            known.start.extend(start);
            known.end.extend(end);
            known.value.extend(value);
        }
        self.links.extend(links);
        if self.ends().map(<[f64]>::len).sum::<usize>() > MOST_ROWS {
            let mut sample = Vec::from_iter(self.ends().flatten().copied().step_by(STRIDE));
            let middle = sample.len() / 2;
            self.forget_before(sample.select_nth_unstable_by(middle, f64::total_cmp).1.next_up());
        }
        true
    }

    fn ends(&self) -> impl Iterator<Item = &[f64]> {
        let of_tracks =
            self.states.values().map(|own| &own.end).chain(self.variables.values().map(|own| &own.end));
        of_tracks
            .chain(self.events.values().map(|own| &own.time))
            .chain(self.links.iter().map(|own| &own.end))
            .map(Vec::as_slice)
    }

    fn forget_before(&mut self, time: f64) {
        let later = |ends: &[f64]| Vec::from_iter((0..ends.len()).filter(|&row| ends[row] >= time));
        self.states.values_mut().for_each(|states| states.forget_before(time));
        self.events.values_mut().for_each(|events| *events = events.select(&later(&events.time)));
        self.variables.values_mut().for_each(|steps| *steps = steps.select(&later(&steps.end)));
        self.links.retain(|links| links.end.last().is_some_and(|&end| end >= time));
        self.forgotten_before = Some(time);
    }

    /// Open states last as long as their tracks so far, and those that began before the window are clipped.
    pub fn snapshot(&self, format: &'static str) -> Run {
        let from = self.forgotten_before.unwrap_or(f64::MIN);
        let closed = |states: &States| {
            let mut copy = States { seam: Seam::default(), ..states.clone() };
            let last = states.end.iter().copied().fold(from, f64::max);
            states.seam.open.iter().for_each(|&row| copy.end[row] = last);
            copy.start.iter_mut().for_each(|start| *start = start.max(from));
            copy
        };
        let tables = Tables {
            states: self.states.values().filter(|own| own.len() > 0).map(closed).collect(),
            events: self.events.values().filter(|own| own.len() > 0).cloned().collect(),
            variables: self.variables.values().filter(|own| own.len() > 0).cloned().collect(),
            links: self.links.clone(),
            ..Tables::default()
        };
        let mut catalog = self.catalog.clone();
        catalog.forget_span();
        catalog.fit_to(&tables.states);
        tables
            .events
            .iter()
            .for_each(|own| catalog.widen(own.key.container, (own.time[0], own.time[own.len() - 1])));
        tables.variables.iter().for_each(|own| {
            catalog.widen(own.key.container, (own.start[0].max(from), own.end[own.len() - 1]))
        });
        catalog.settle_spans();
        Run::new(format, catalog, tables, Problems::default())
    }
}
