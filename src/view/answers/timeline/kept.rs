//! What a report keeps of the timeline.

use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::{Value, json};

use super::super::evidence;
use super::super::spots::Spot;
use super::super::{Params, params};
use super::blame::Explained;
use crate::analysis::timeline::range::{self, Share};
use crate::analysis::timeline::tile::TileKey;
use crate::analysis::timeline::window::{COLUMNS, DEEPEST_LEVEL};
use crate::view::Subject;
use crate::view::report::Store;

/// Shares of the report's budget.
const FOR_TILES: f64 = 0.25;
const FOR_CLOSE_UPS: f64 = 0.15;
const FOR_CRITICAL_PATH: f64 = 0.04;
const FOR_NAMES: f64 = 0.03;
const FOR_SUMS: f64 = 0.04;
const FOR_BLAMES: f64 = 0.04;

/// How many levels below a tile of a window's length its close-ups lie. The page uses no tile that is finer than
/// its pixels, so the first serves any screen, and the second sharpens a wide one.
const CLOSE_UP_LEVELS: [u32; 2] = [1, 2];
/// The run is summed in so many equal steps, or in fewer where its names are many.
const MOST_STEPS: usize = 512;
const MOST_SUMS: usize = 200_000;
const MOST_BLAMED: usize = 20_000;

pub(in super::super) fn store(store: &mut Store, subject: &Subject, spots: &[Spot]) {
    store.keep("lanes", params([]));
    store.keep("lane_totals", params([]));
    keep_names(store, subject);
    keep_sums(store, subject);
    keep_tiles(store, subject, spots);
    if subject.inquiry.has_waits() {
        store.allow(FOR_CRITICAL_PATH);
        keep_levels(store, "critical_tile", 1);
        let explained = Explained::new(subject, spots, MOST_BLAMED);
        store.keep_shrinking("blames", FOR_BLAMES, MOST_BLAMED, |most| explained.first(most));
    }
}

fn keep_names(store: &mut Store, subject: &Subject) {
    let all = subject.timeline().longest(&subject.run);
    let some = |most: usize| json!({"longest": all[..most], "count": all.len()});
    store.keep_shrinking("names", FOR_NAMES, all.len(), some);
}

/// For each step, each name's index, count, exclusive and inclusive time.
fn keep_sums(store: &mut Store, subject: &Subject) {
    let (run, (start, end)) = (&*subject.run, subject.run.span());
    let in_steps = |steps: usize| {
        let inner = (0..steps).map(|step| start + (end - start) * step as f64 / steps as f64);
        let edges = Vec::from_iter(inner.chain([end]));
        let mut names = IndexSet::new();
        let mut describe =
            |own: Share| json!([names.insert_full(own.name).0, own.count, own.time, own.inclusive]);
        let of_step = |shares: Vec<Share>| Value::from_iter(shares.into_iter().map(&mut describe));
        let sums = Value::from_iter(range::statistics(run, &edges).into_iter().map(of_step));
        json!({"edges": edges, "names": Vec::from_iter(names), "sums": sums})
    };
    let names = subject.timeline().longest(run).len().max(1);
    store.keep_shrinking("range_steps", FOR_SUMS, (MOST_SUMS / names).clamp(1, MOST_STEPS), in_steps);
}

/// A report cannot ask about a state or a link, so its tiles have the details.
fn tile_params(TileKey { block, level, index }: &TileKey) -> Params {
    params([("block", block), ("level", level), ("index", index), ("details", &1)])
}

/// Keeps ever finer tiles until all are exact. Gives the level that did not fit whole, if any.
fn keep_levels(store: &mut Store, question: &'static str, blocks: usize) -> Option<u32> {
    let mut keys = Vec::from_iter((0..blocks).map(|block| TileKey { block, level: 0, index: 0 }));
    while let Some(&TileKey { level, .. }) = keys.first() {
        let asked = keys.iter().map(tile_params).collect();
        let kept = store.keep_many(question, asked, |tile| tile["is_exact"] == false);
        if kept.len() < keys.len() || level == DEEPEST_LEVEL {
            return Some(level);
        }
        let halves = |key: TileKey| {
            [0, 1].map(|half| TileKey { level: level + 1, index: 2 * key.index + half, ..key })
        };
        keys = keys.iter().zip(kept).filter(|own| own.1).flat_map(|(&key, _)| halves(key)).collect();
    }
    None
}

fn keep_tiles(store: &mut Store, subject: &Subject, spots: &[Spot]) {
    store.allow(FOR_TILES);
    let Some(level) = keep_levels(store, "tile", subject.timeline().blocks.len()) else { return };
    let (start, end) = subject.run.span();
    let resolution =
        subject.run.time_unit().duration((end - start) / (COLUMNS << level.saturating_sub(1)) as f64);
    let lanes = if level == 0 { " Its last lanes are empty." } else { "" };
    let detail = "and more finely around the foremost findings, waits and anomalies, as far as there is room";
    store.note(format!("The timeline is sampled every {resolution}, {detail}.{lanes}"));

    store.allow(FOR_CLOSE_UPS);
    let close_ups = |finer: u32| spots.iter().flat_map(move |&spot| close_up(subject, spot, finer));
    let keys = CLOSE_UP_LEVELS.into_iter().flat_map(close_ups).filter(|key| key.level >= level);
    store.keep_many("tile", keys.unique().map(|key| tile_params(&key)).collect(), drop);
}

/// The tiles of a container's lanes in the window that the page shows around a span.
fn close_up(subject: &Subject, (container, span): Spot, finer: u32) -> Vec<TileKey> {
    let (start, end) = subject.run.span();
    let (from, to) = evidence::surroundings(subject.run.whole(), span);
    let level = (((end - start) / (to - from)).log2() as u32).saturating_add(finer).min(DEEPEST_LEVEL);
    let tiles = 1_u64 << level;
    let index = |time: f64| (((time - start) / (end - start) * tiles as f64) as u64).min(tiles - 1);
    // The page shifts a window that would reach beyond the run.
    let indices = index(from.min(end - (to - from)))..=index(to.max(start + (to - from)));
    let blocks = subject.timeline().lanes_of(container).iter().map(|lane| lane.block).dedup();
    blocks.cartesian_product(indices).map(|(block, index)| TileKey { block, level, index }).collect()
}
