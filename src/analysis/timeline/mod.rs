//! The space-time view: lanes, and an index that gives any part of them at a cost that follows
//! the pixels and not the events.

pub(crate) mod arrows;
pub(crate) mod details;
mod ends;
mod peaks;
pub(crate) mod range;
mod sampled;
pub(crate) mod search;
pub(crate) mod tile;
pub(crate) mod totals;
pub(crate) mod window;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::Serialize;

use self::ends::Ends;
use self::peaks::Peaks;
use self::search::Longest;
use self::tile::Stretch;
use crate::analysis::sample_sums::stacks::answerable;
use crate::model::{Anomaly, AnomalyTable, ContainerId, Kind, Run, Side, States, TrackKey};
use crate::settle::{Calls, once};

/// Deeper states are not drawn.
pub(crate) const DEEPEST: usize = 32;
const ROWS_PER_BLOCK: usize = 48;

/// One track, a thread's samples, or the heading of a container that has neither.
#[derive(Serialize)]
pub(crate) struct Lane {
    pub container: u32,
    pub kind: &'static str,
    #[serde(rename = "type")]
    pub type_name: String,
    /// The levels of nesting, for states.
    pub rows: usize,
    /// Whether states lie deeper than that.
    pub is_cut: bool,
    pub block: usize,
    /// The least and the largest value, for a variable.
    pub range: Option<(f64, f64)>,
    #[serde(skip)]
    content: Content,
}

enum Content {
    Heading,
    States { track: usize, by_depth: OnceLock<Vec<Vec<u32>>> },
    Events { track: usize },
    Variable { track: usize, highs: Peaks, lows: Peaks },
    Samples { streaks: Vec<Stretch> },
}

/// The states of one depth of a track. They do not overlap, so they can be searched by time.
#[derive(Clone, Copy)]
struct Level<'a> {
    track: usize,
    states: &'a States,
    /// None if the track has no other depth.
    rows: Option<&'a [u32]>,
}

impl Level<'_> {
    fn row(self, at: usize) -> usize {
        self.rows.map_or(at, |rows| rows[at] as usize)
    }
}

impl Lane {
    /// The outermost first. Only a lane of states has any.
    fn levels<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = Level<'a>> {
        let level = move |depth: usize| {
            let Content::States { track, ref by_depth } = self.content else { return None };
            let states = &run.tables.states[track];
            let nested = || by_depth.get_or_init(|| rows_by_depth(states, self.rows))[depth].as_slice();
            Some(Level { track, states, rows: (self.rows > 1).then(nested) })
        };
        (0..self.rows).map_while(level)
    }
}

#[derive(Clone, Copy)]
struct Mark {
    start: f64,
    /// That of its anomaly.
    number: u64,
}

/// A container's anomalies in order of start.
struct Marks {
    list: Vec<Mark>,
    worst: Peaks,
    latest_end: Peaks,
}

pub(crate) struct Timeline {
    pub lanes: Vec<Lane>,
    /// The lanes that are asked for together.
    pub blocks: Vec<Range<usize>>,
    /// For each container.
    lanes_of: Vec<Range<usize>>,
    sends: Vec<Ends>,
    receives: Vec<Ends>,
    anomalies: Numbered,
    marks: Vec<Marks>,
    longest: OnceLock<Vec<Longest>>,
    critical_path: OnceLock<Vec<Stretch>>,
}

struct Numbered {
    table: Arc<AnomalyTable>,
    first_numbers: Vec<u64>,
}

impl Numbered {
    fn get(&self, number: u64) -> &Anomaly {
        let block = self.first_numbers.partition_point(|&first| first <= number) - 1;
        &self.table.blocks[block][(number - self.first_numbers[block]) as usize]
    }

    fn end(&self, number: u64) -> f64 {
        self.get(number).start + self.get(number).duration
    }
}

impl Timeline {
    pub fn new(run: &Run, table: Arc<AnomalyTable>) -> Self {
        let anomalies = Numbered { first_numbers: table.first_numbers(), table };
        let links =
            || rayon::join(|| Ends::by_container(run, Side::Start), || Ends::by_container(run, Side::End));
        let ((sends, receives), (mut lanes, marks)) =
            rayon::join(links, || (lanes(run), marks(run, &anomalies)));
        let (blocks, lanes_of) = (group_into_blocks(&mut lanes), by_container(run, &lanes));
        let (longest, critical_path) = (OnceLock::new(), OnceLock::new());
        Self { lanes, blocks, lanes_of, sends, receives, anomalies, marks, longest, critical_path }
    }

    pub fn lanes_of(&self, container: ContainerId) -> &[Lane] {
        self.lanes_of.get(container.index()).map_or(&[], |lanes| &self.lanes[lanes.clone()])
    }

    /// The longest state of each name, the longest first.
    pub fn longest(&self, run: &Run) -> &[Longest] {
        once(&self.longest, || search::longest(run)).as_slice()
    }

    /// Keeps what `find` gives the first time.
    pub fn critical_path(&self, find: impl FnOnce() -> Vec<Stretch>) -> &[Stretch] {
        once(&self.critical_path, find).as_slice()
    }
}

fn lanes(run: &Run) -> Vec<Lane> {
    let (catalog, tables) = (&run.catalog, &run.tables);
    let lane = |key: TrackKey, kind: Kind, content| Lane {
        container: key.container.0,
        kind: kind.name(),
        type_name: catalog.names.text(catalog[key.type_id].name).into(),
        rows: 1,
        is_cut: false,
        block: 0,
        range: None,
        content,
    };
    let states = tables.states.par_iter().enumerate().filter_map(|(track, states)| {
        let levels = *states.depth.iter().max()? as usize + 1;
        let content = Content::States { track, by_depth: OnceLock::new() };
        Some(Lane {
            rows: levels.min(DEEPEST),
            is_cut: levels > DEEPEST,
            ..lane(states.key, Kind::State, content)
        })
    });
    let events = tables
        .events
        .par_iter()
        .enumerate()
        .map(|(track, events)| lane(events.key, Kind::Event, Content::Events { track }));
    let variables = tables.variables.par_iter().enumerate().filter_map(|(track, steps)| {
        let (high, low, all) =
            (|row: usize| steps.value[row], |row: usize| -steps.value[row], 0..steps.len());
        let (highs, lows) = (Peaks::new(all.end, high), Peaks::new(all.end, low));
        let range = Some((high(lows.find(all.clone(), low)?), high(highs.find(all, high)?)));
        Some(Lane {
            rows: 2,
            range,
            ..lane(steps.key, Kind::Variable, Content::Variable { track, highs, lows })
        })
    });
    let (answerable, calls) =
        (answerable(&catalog.stacks), run.has_profile().then(|| Calls::of(run.whole())));
    let samples = tables.samples.par_chunk_by(|a, b| a.container == b.container).filter_map(|own| {
        // Samples of sleeps alone would pass for all that ran.
        let (container, calls) = (own[0].container, calls.as_ref()?);
        let thread = calls.threads.get(calls.thread_of(container));
        let streaks = sampled::streaks(own, thread, &catalog.stacks, &answerable);
        let key = TrackKey { container, type_id: catalog[container].type_id };
        (!streaks.is_empty()).then(|| Lane {
            kind: "Samples",
            type_name: "sampled functions".into(),
            ..lane(key, Kind::Container, Content::Samples { streaks })
        })
    });
    let mut of_container = Vec::from_iter(catalog.container_ids().map(|_| Vec::new()));
    for lane in states.chain(samples).chain(events).chain(variables).collect::<Vec<Lane>>() {
        of_container[lane.container as usize].push(lane);
    }
    let in_order = catalog.preorder().into_iter().flat_map(|container| {
        let mut own = std::mem::take(&mut of_container[container.index()]);
        if own.is_empty() && container != ContainerId::ROOT && run.is_chosen(container) {
            own.push(lane(
                TrackKey { container, type_id: catalog[container].type_id },
                Kind::Container,
                Content::Heading,
            ));
        }
        own
    });
    in_order.collect()
}

/// Also tells each lane its block.
fn group_into_blocks(lanes: &mut [Lane]) -> Vec<Range<usize>> {
    let (mut blocks, mut rows) = (Vec::<Range<usize>>::new(), ROWS_PER_BLOCK);
    for (index, lane) in lanes.iter_mut().enumerate() {
        if rows >= ROWS_PER_BLOCK {
            blocks.push(index..index);
            rows = 0;
        }
        rows += lane.rows;
        lane.block = blocks.len() - 1;
        blocks[lane.block].end += 1;
    }
    blocks
}

/// The lanes of a container follow each other.
fn by_container(run: &Run, lanes: &[Lane]) -> Vec<Range<usize>> {
    let mut ranges = vec![Range::default(); run.catalog.containers.len()];
    for (index, lane) in lanes.iter().enumerate() {
        let own: &mut Range<usize> = &mut ranges[lane.container as usize];
        *own = index - own.len()..index + 1;
    }
    ranges
}

fn marks(run: &Run, anomalies: &Numbered) -> Vec<Marks> {
    let mut lists = vec![Vec::new(); run.catalog.containers.len()];
    let is_shown = |own: &Anomaly| {
        !run.scope().is_cropped() || run.meets_phase(own.container, own.start, own.start + own.duration)
    };
    for (number, anomaly) in (1..).zip(anomalies.table.blocks.iter().flatten()).filter(|own| is_shown(own.1))
    {
        lists[anomaly.container.index()].push(Mark { start: anomaly.start, number });
    }
    let index = |mut list: Vec<Mark>| {
        list.par_sort_unstable_by(|a, b| a.start.total_cmp(&b.start).then(a.number.cmp(&b.number)));
        let worst = Peaks::new(list.len(), |at| anomalies.get(list[at].number).severity);
        Marks { worst, latest_end: Peaks::new(list.len(), |at| anomalies.end(list[at].number)), list }
    };
    lists.into_par_iter().map(index).collect()
}

fn rows_by_depth(states: &States, depths: usize) -> Vec<Vec<u32>> {
    let mut rows = vec![Vec::new(); depths];
    for (row, &depth) in (0..).zip(&states.depth).filter(|&(_, &depth)| (depth as usize) < depths) {
        rows[depth as usize].push(row);
    }
    rows
}
