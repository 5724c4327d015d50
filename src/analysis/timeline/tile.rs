//! A tile is a block of lanes over one window. What is too dense for its columns is sampled.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::arrows::{Arrow, Arrows, Bundle};
use super::peaks::Peaks;
use super::window::{COLUMNS, Row, Sequence, Window};
use super::{Content, Lane, Level, Mark, Timeline};
use crate::model::{Events, LinkRef, NameId, Run, Spot, Variables};
use crate::settle::Mpi;

const MOST_MARKS: usize = 64;

/// Which tile is asked for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TileKey {
    pub block: usize,
    pub level: u32,
    pub index: u64,
}

/// A container or a name, a start and an end.
pub(crate) type Stretch = (u32, f64, f64);

#[derive(Serialize)]
pub(crate) struct Tile {
    pub from: f64,
    pub to: f64,
    /// Nothing was left out, so it serves every deeper zoom.
    pub is_exact: bool,
    pub lanes: Vec<LaneTile>,
    names: BTreeMap<u32, String>,
}

#[derive(Default, Serialize)]
pub(crate) struct LaneTile {
    rows: Vec<Row>,
    /// Start, end, least and largest value.
    steps: Vec<(f64, f64, f64, f64)>,
    /// Only in a container's first lane, as are the bundles and the marks.
    links: Vec<Arrow>,
    /// For each of `links`, the names of the calls of MPI at its ends, if details were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    link_calls: Vec<[u32; 2]>,
    bundles: Vec<Bundle>,
    /// Some links are given only in bundles.
    hides_links: bool,
    /// Some links that pass through the window are not given at all.
    lacks_links: bool,
    /// The anomalies' start, end, name and number.
    marks: Vec<(f64, f64, u32, u64)>,
    /// Only the worst of neighbouring anomalies is given.
    hides_marks: bool,
    #[serde(skip)]
    is_sampled: bool,
}

/// Code 0 stands for nothing.
fn code(name: NameId) -> u32 {
    name.0 + 1
}

impl Sequence for Level<'_> {
    fn count(&self) -> usize {
        self.rows.map_or(self.states.len(), <[u32]>::len)
    }

    fn span(&self, at: usize) -> (f64, f64) {
        (self.states.start[self.row(at)], self.states.end[self.row(at)])
    }

    fn code(&self, at: usize) -> u32 {
        code(self.states.value[self.row(at)])
    }
}

impl Sequence for Events {
    fn count(&self) -> usize {
        self.len()
    }

    fn span(&self, at: usize) -> (f64, f64) {
        (self.time[at], self.time[at])
    }

    fn code(&self, at: usize) -> u32 {
        code(self.value[at])
    }
}

impl Sequence for &[Stretch] {
    fn count(&self) -> usize {
        self.len()
    }

    fn span(&self, at: usize) -> (f64, f64) {
        (self[at].1, self[at].2)
    }

    fn code(&self, at: usize) -> u32 {
        self[at].0 + 1
    }
}

impl LaneTile {
    fn of_rows(rows: Vec<Row>) -> Self {
        Self { is_sampled: rows.iter().any(|row| !row.samples.is_empty()), rows, ..Self::default() }
    }

    fn is_exact(&self) -> bool {
        !(self.is_sampled || self.hides_links || self.lacks_links || self.hides_marks)
    }

    fn codes(&self) -> HashSet<u32> {
        let mut codes = HashSet::from_iter(self.marks.iter().map(|mark| mark.2));
        codes.extend(self.link_calls.as_flattened());
        for row in &self.rows {
            let sampled = row.samples.iter().map(|code| code.unsigned_abs() as u32);
            let files = row.places.iter().map(|place| place.0);
            codes.extend(row.spans.iter().map(|span| span.2).chain(sampled).chain(files).dedup());
        }
        codes
    }
}

impl Tile {
    fn new(window: Window, lanes: Vec<LaneTile>, name: impl Fn(u32) -> String) -> Self {
        let codes = lanes.iter().flat_map(LaneTile::codes).filter(|&code| code > 0).unique();
        let names = codes.map(|code| (code, name(code))).collect();
        let is_exact = lanes.iter().all(LaneTile::is_exact);
        Self { from: window.from, to: window.to, is_exact, lanes, names }
    }

    /// One row, whose names are the numbers of containers.
    pub fn of_stretches(run: &Run, stretches: &[Stretch], key: TileKey) -> Option<Self> {
        let window = Window::of_tile(run, key.level, key.index)?;
        let (row, _) = window.row(&stretches);
        Some(Self::new(window, vec![LaneTile::of_rows(vec![row])], |code| (code - 1).to_string()))
    }
}

impl Timeline {
    /// With `has_details`, it also tells where in the source its states are, and which calls its links belong to.
    pub fn tile(&self, run: &Run, key: TileKey, has_details: bool) -> Option<Tile> {
        let (lanes, window) = (self.blocks.get(key.block)?, Window::of_tile(run, key.level, key.index)?);
        let mpi = (has_details && !run.tables.links.is_empty()).then(|| Mpi::of(run));
        let cut = |at: usize| {
            let (lane, container) = (&self.lanes[at], self.lanes[at].container as usize);
            let mut tile = content(run, lane, window, has_details);
            if at == self.lanes_of[container].start {
                self.add_links(run, mpi.as_ref(), container, window, &mut tile);
                self.add_marks(container, window, &mut tile);
            }
            tile
        };
        let lanes = lanes.clone().into_par_iter().map(cut).collect();
        Some(Tile::new(window, lanes, |code| run.catalog.names.text(NameId(code - 1)).into()))
    }

    fn add_links(&self, run: &Run, mpi: Option<&Mpi>, container: usize, window: Window, tile: &mut LaneTile) {
        let mut arrows = Arrows::default();
        arrows.add(run, &self.sends[container], window);
        arrows.add(run, &self.receives[container], window);
        if let Some(mpi) = mpi {
            let name = |spot: Spot| {
                spot.call()
                    .filter(|&call| !mpi.thread(call).is_course())
                    .map_or(0, |call| code(mpi.thread(call).name(call.number as usize)))
            };
            let names = |&link: &LinkRef| [mpi.message(link).send, mpi.message(link).receive].map(name);
            tile.link_calls = arrows.single.iter().map(names).collect();
        }
        tile.links = arrows.single.iter().map(|&link| Arrow::of(run, link)).collect();
        (tile.bundles, tile.hides_links, tile.lacks_links) =
            (arrows.bundles, arrows.is_crowded, arrows.is_cut);
    }

    fn add_marks(&self, container: usize, window: Window, tile: &mut LaneTile) {
        let marks = &self.marks[container];
        let (start, weight) = (
            |at: usize| marks.list[at].start,
            |at: usize| self.anomalies.get(marks.list[at].number).severity,
        );
        let within = window.touching(marks.list.len(), |at| (start(at), start(at)));
        let end = |at: usize| self.anomalies.end(marks.list[at].number);
        let mut running = marks.latest_end.at_least(window.from, 0..within.start, end);
        let mut shown = Vec::from_iter(running.by_ref().take(MOST_MARKS));
        tile.hides_marks = running.next().is_some();
        if within.len() <= MOST_MARKS {
            shown.extend(within);
        } else {
            tile.hides_marks = true;
            shown.extend(
                window.parts(MOST_MARKS, within, start).filter_map(|part| marks.worst.find(part, weight)),
            );
        }
        let describe = |at: usize| {
            let Mark { start, number } = marks.list[at];
            let name = self.anomalies.table.tree[self.anomalies.get(number).path].name;
            (start, end(at), code(name), number)
        };
        tile.marks = shown.into_iter().map(describe).collect();
    }
}

fn row_of_states(level: Level, window: Window, has_details: bool) -> Row {
    let (mut row, shown) = window.row(&level);
    if has_details && !level.states.location.is_empty() {
        let place = |&at: &usize| {
            let location = level.states.location_of(level.row(at));
            (if location.is_known() { code(location.file) } else { 0 }, location.line)
        };
        row.places = shown.iter().map(place).collect();
    }
    row
}

fn content(run: &Run, lane: &Lane, window: Window, has_details: bool) -> LaneTile {
    LaneTile::of_rows(match &lane.content {
        Content::Heading => Vec::new(),
        Content::States { .. } => {
            lane.levels(run).map(|level| row_of_states(level, window, has_details)).collect()
        }
        Content::Events { track } => vec![window.row(&run.tables.events[*track]).0],
        Content::Samples { streaks } => vec![window.row(&streaks.as_slice()).0],
        Content::Variable { track, highs, lows } => {
            return of_variable(&run.tables.variables[*track], highs, lows, window);
        }
    })
}

fn of_variable(steps: &Variables, highs: &Peaks, lows: &Peaks, window: Window) -> LaneTile {
    let within = window.touching(steps.len(), |row| (steps.start[row], steps.end[row]));
    let joined = |rows: Range<usize>| {
        let low = lows.find(rows.clone(), |row| -steps.value[row])?;
        let high = highs.find(rows.clone(), |row| steps.value[row])?;
        Some((steps.start[rows.start], steps.end[rows.end - 1], steps.value[low], steps.value[high]))
    };
    let is_sampled = within.len() > COLUMNS;
    let shown = if is_sampled {
        let parts = window.parts(COLUMNS / 2, within, |row| steps.start[row]).filter(|part| !part.is_empty());
        // The last step of a part may last long, so it is given by itself.
        parts.flat_map(|part| [part.start..part.end - 1, part.end - 1..part.end]).filter_map(joined).collect()
    } else {
        within.filter_map(|row| joined(row..row + 1)).collect()
    };
    LaneTile { steps: shown, is_sampled, ..LaneTile::default() }
}
