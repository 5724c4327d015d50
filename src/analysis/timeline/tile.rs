//! A tile is a block of lanes over one of the 2ⁿ equal parts of the run. What is too dense for
//! its columns is sampled.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::{Content, Lane, Timeline, rows_by_depth};
use crate::model::{LinkRef, NameId, Run, Side};

pub(crate) const COLUMNS: usize = 512;
pub(crate) const DEEPEST_LEVEL: u32 = 44;
const MOST_LINKS: usize = 48;
const MOST_MARKS: usize = 64;

#[derive(Serialize)]
pub(crate) struct Tile {
    pub from: f64,
    pub to: f64,
    /// Nothing was left out, so it serves every deeper zoom.
    pub is_exact: bool,
    lanes: Vec<LaneTile>,
    names: BTreeMap<u32, String>,
}

#[derive(Default, Serialize)]
struct LaneTile {
    rows: Vec<Row>,
    /// Start, end, least and largest value.
    steps: Vec<(f64, f64, f64, f64)>,
    /// Start, end, sender, receiver and size; only in a container's first lane, as are the marks.
    links: Vec<(f64, f64, u32, u32, Option<u64>)>,
    /// There are too many links to draw, and none is given.
    hides_links: bool,
    /// The anomalies' start, end, name and number.
    marks: Vec<(f64, f64, u32, u64)>,
    #[serde(skip)]
    is_sampled: bool,
}

#[derive(Default, Serialize)]
struct Row {
    /// Start, end and name: of all, or of those that are wider than a column.
    spans: Vec<(f64, f64, u32)>,
    /// For each column, the name at one instant in it, or 0. Empty if `spans` has all.
    samples: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Window {
    from: f64,
    to: f64,
}

/// The first index in a range for which a rising condition holds.
fn first(range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (range.start, range.start);
    // The answer is mostly near the start, and far probes miss the cache.
    while high < range.end && !holds(high) {
        (low, high) = (high + 1, (2 * high + 1 - range.start).min(range.end));
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
    }
    low
}

/// Name 0 stands for nothing.
fn code(name: NameId) -> u32 {
    name.0 + 1
}

impl Window {
    fn at(self, share: f64) -> f64 {
        self.from + (self.to - self.from) * share
    }

    /// The items that touch the window, among some that are sorted and do not overlap.
    fn touching(self, count: usize, span: impl Fn(usize) -> (f64, f64)) -> Range<usize> {
        let start = first(0..count, |at| span(at).1 >= self.from);
        start..first(start..count, |at| span(at).0 > self.to)
    }

    /// Cuts items into equal parts of the window by their start.
    fn parts(
        self,
        parts: usize,
        items: Range<usize>,
        start: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = Range<usize>> {
        (1..=parts).scan(items.start, move |next, part| {
            let end = if part == parts {
                items.end
            } else {
                first(*next..items.end, |at| start(at) >= self.at(part as f64 / parts as f64))
            };
            Some(std::mem::replace(next, end)..end)
        })
    }

    fn row(self, count: usize, span: impl Fn(usize) -> (f64, f64), name: impl Fn(usize) -> NameId) -> Row {
        let (items, whole) = (self.touching(count, &span), |at| (span(at).0, span(at).1, code(name(at))));
        if items.len() <= COLUMNS {
            return Row { spans: items.map(whole).collect(), samples: Vec::new() };
        }
        let (mut row, mut at, width) = (Row::default(), items.start, (self.to - self.from) / COLUMNS as f64);
        for column in 0..COLUMNS {
            // A colour's share of the columns is then its share of the time. The golden ratio
            // keeps a periodic program from being sampled always in the same phase.
            let instant =
                self.at((column as f64 + (column as f64 * 0.618_033_988_75).fract()) / COLUMNS as f64);
            at = first(at..items.end, |at| span(at).1 >= instant);
            let edge = |column: usize| self.at(column as f64 / COLUMNS as f64);
            let is_within = |&at: &usize| {
                items.contains(&at) && span(at).0 < edge(column + 1) && span(at).1 >= edge(column)
            };
            let shown = [at, at.wrapping_sub(1)].into_iter().find(is_within);
            let long = shown.filter(|&at| span(at).1 - span(at).0 >= 2.0 * width).map(whole);
            row.spans.extend(long.filter(|long| row.spans.last() != Some(long)));
            row.samples.push(shown.filter(|_| long.is_none()).map_or(0, |at| code(name(at))));
        }
        row
    }
}

impl Timeline {
    pub fn tile(&self, run: &Run, block: usize, level: u32, index: u64) -> Option<Tile> {
        let lanes = self.blocks.get(block).filter(|_| level <= DEEPEST_LEVEL && index < 1 << level)?;
        let (whole, parts) = (Window { from: run.span().0, to: run.span().1 }, (1_u64 << level) as f64);
        let window =
            Window { from: whole.at(index as f64 / parts), to: whole.at((index + 1) as f64 / parts) };
        let cut = |at: usize| {
            let (lane, container) = (&self.lanes[at], self.lanes[at].container as usize);
            let mut tile = content(run, lane, window);
            if at == 0 || self.lanes[at - 1].container != lane.container {
                self.add_links(run, container, window, &mut tile);
                self.add_marks(container, window, &mut tile);
            }
            tile
        };
        let lanes: Vec<LaneTile> = lanes.clone().into_par_iter().map(cut).collect();
        let mut names = BTreeMap::new();
        for lane in &lanes {
            let in_rows =
                lane.rows.iter().flat_map(|row| row.spans.iter().map(|span| &span.2).chain(&row.samples));
            for &code in in_rows.chain(lane.marks.iter().map(|mark| &mark.2)).filter(|&&code| code > 0) {
                names.entry(code).or_insert_with(|| run.catalog.names.text(NameId(code - 1)).into());
            }
        }
        let is_exact = lanes.iter().all(|lane| !lane.is_sampled && !lane.hides_links);
        Some(Tile { from: window.from, to: window.to, is_exact, lanes, names })
    }

    fn add_links(&self, run: &Run, container: usize, window: Window, tile: &mut LaneTile) {
        /// Links that pass over the whole window are looked for among this many neighbours.
        const REACH: usize = 8;
        for (list, side) in [(&self.sends[container], Side::Start), (&self.receives[container], Side::End)] {
            let within =
                window.touching(list.len(), |at| (list[at].time(run, side), list[at].time(run, side)));
            if within.len() > MOST_LINKS {
                (tile.hides_links, tile.links) = (true, Vec::new());
                return;
            }
            let near = &list[within.start.saturating_sub(REACH)..(within.end + REACH).min(list.len())];
            let links = near.iter().map(|link: &LinkRef| link.get(run));
            // A rank that was not chosen has no lane to draw to.
            let links = links.filter(|link| run.is_chosen(link.to));
            let touching = links.filter(|link| {
                link.start.min(link.end) <= window.to && link.start.max(link.end) >= window.from
            });
            tile.links
                .extend(touching.map(|link| (link.start, link.end, link.from.0, link.to.0, link.bytes)));
        }
    }

    fn add_marks(&self, container: usize, window: Window, tile: &mut LaneTile) {
        let marks = &self.marks[container];
        let (start, weight) =
            (|at: usize| marks.list[at].0, |at: usize| self.anomalies.get(marks.list[at].1).severity);
        let within = window.touching(marks.list.len(), |at| (start(at), start(at)));
        // One that began earlier may still be running.
        let mut shown = Vec::from_iter(within.start.checked_sub(1));
        if within.len() <= MOST_MARKS {
            shown.extend(within);
        } else {
            tile.is_sampled = true;
            shown.extend(
                window.parts(MOST_MARKS, within, start).filter_map(|part| marks.worst.find(part, weight)),
            );
        }
        let describe = |at: usize| {
            let (number, anomaly) = (marks.list[at].1, self.anomalies.get(marks.list[at].1));
            (
                anomaly.start,
                anomaly.start + anomaly.duration,
                code(self.anomalies.table.tree[anomaly.path].name),
                number,
            )
        };
        tile.marks = shown.into_iter().map(describe).filter(|mark| mark.1 >= window.from).collect();
    }
}

fn content(run: &Run, lane: &Lane, window: Window) -> LaneTile {
    let mut tile = LaneTile::default();
    match &lane.content {
        Content::Heading => {}
        Content::States { track, by_depth } => {
            let states = &run.tables.states[*track];
            let span = |row: usize| (states.start[row], states.end[row]);
            let nested = |rows: &Vec<u32>| {
                window.row(rows.len(), |at| span(rows[at] as usize), |at| states.value[rows[at] as usize])
            };
            tile.rows = match lane.rows {
                1 => vec![window.row(states.len(), span, |row| states.value[row])],
                depths => by_depth.get_or_init(|| rows_by_depth(states, depths)).iter().map(nested).collect(),
            };
        }
        Content::Events { track } => {
            let events = &run.tables.events[*track];
            tile.rows = vec![window.row(
                events.len(),
                |row| (events.time[row], events.time[row]),
                |row| events.value[row],
            )];
        }
        Content::Variable { track, highs, lows } => {
            let steps = &run.tables.variables[*track];
            let within = window.touching(steps.len(), |row| (steps.start[row], steps.end[row]));
            let step = |rows: Range<usize>| {
                let (low, high) = (
                    lows.find(rows.clone(), |row| -steps.value[row])?,
                    highs.find(rows.clone(), |row| steps.value[row])?,
                );
                Some((steps.start[rows.start], steps.end[rows.end - 1], steps.value[low], steps.value[high]))
            };
            tile.is_sampled = within.len() > COLUMNS;
            tile.steps = if tile.is_sampled {
                // The last step of a part may last long, so it is given by itself.
                let parts =
                    window.parts(COLUMNS / 2, within, |row| steps.start[row]).filter(|part| !part.is_empty());
                parts
                    .flat_map(|part| [part.start..part.end - 1, part.end - 1..part.end])
                    .filter_map(step)
                    .collect()
            } else {
                within.filter_map(|row| step(row..row + 1)).collect()
            };
        }
    }
    tile.is_sampled |= tile.rows.iter().any(|row| !row.samples.is_empty());
    tile
}
