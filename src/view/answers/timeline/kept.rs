//! What a report keeps of the timeline.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::super::{Params, params};
use super::blame;
use crate::analysis::timeline::range::{self, Share};
use crate::analysis::timeline::tile::TileKey;
use crate::analysis::timeline::window::{COLUMNS, DEEPEST_LEVEL};
use crate::model::Anomaly;
use crate::view::Subject;
use crate::view::report::Store;

/// Shares of the report's budget.
const FOR_TILES: f64 = 0.40;
const FOR_CLOSE_UPS: f64 = 0.10;
const FOR_CRITICAL_PATH: f64 = 0.08;
const FOR_NAMES: f64 = 0.05;
const FOR_SUMS: f64 = 0.06;
const FOR_BLAMES: f64 = 0.06;

const CLOSE_UPS: usize = 60;
/// The run is summed in so many equal steps, or in fewer where its names are many.
const MOST_STEPS: usize = 512;
const MOST_SUMS: usize = 200_000;
const MOST_BLAMED: usize = 20_000;
/// An answer that does not fit is tried again so many times smaller.
const SHRINKING: usize = 4;

pub(in super::super) fn store(store: &mut Store, subject: &Subject) {
    store.keep("lanes", params([]));
    store.keep("lane_totals", params([]));
    keep_names(store, subject);
    keep_sums(store, subject);
    keep_tiles(store, subject);
    if subject.inquiry.has_waits() {
        store.allow(FOR_CRITICAL_PATH);
        keep_levels(store, "critical_tile", 1);
        keep_shrinking(store, "blames", FOR_BLAMES, MOST_BLAMED, |most| blame::of_longest(subject, most));
    }
}

/// Keeps the largest answer that fits, of those that `make` gives for ever smaller sizes.
fn keep_shrinking(
    store: &mut Store,
    question: &'static str,
    share: f64,
    largest: usize,
    make: impl Fn(usize) -> Value,
) {
    for size in std::iter::successors(Some(largest), |&size| (size > 1).then(|| size.div_ceil(SHRINKING))) {
        store.allow(share);
        if store.keep_made(question, params([]), &make(size)) {
            return;
        }
    }
}

fn keep_names(store: &mut Store, subject: &Subject) {
    let all = subject.timeline().longest(&subject.run);
    let some = |most: usize| json!({"longest": all[..most], "count": all.len()});
    keep_shrinking(store, "names", FOR_NAMES, all.len(), some);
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
    keep_shrinking(store, "range_steps", FOR_SUMS, (MOST_SUMS / names).clamp(1, MOST_STEPS), in_steps);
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

fn keep_tiles(store: &mut Store, subject: &Subject) {
    store.allow(FOR_TILES);
    let Some(level) = keep_levels(store, "tile", subject.timeline().blocks.len()) else { return };
    let (start, end) = subject.run.span();
    let resolution =
        subject.run.time_unit().duration((end - start) / (COLUMNS << level.saturating_sub(1)) as f64);
    let lanes = if level == 0 { " Its last lanes are empty." } else { "" };
    let detail = "and more finely around the worst anomalies";
    store.note(format!("The timeline is sampled every {resolution}, {detail}.{lanes}"));

    store.allow(FOR_CLOSE_UPS);
    let detection = &subject.inquiry.detection;
    let worst = detection.worst(CLOSE_UPS, |_| true).into_iter().filter_map(|number| detection.get(number));
    let keys = IndexSet::<_>::from_iter(worst.flat_map(|anomaly| close_up(subject, anomaly)));
    store.keep_many("tile", keys.iter().map(tile_params).collect(), drop);
}

/// The page shows five times an anomaly's duration, in about three tiles.
fn close_up(subject: &Subject, anomaly: &Anomaly) -> impl Iterator<Item = TileKey> + use<> {
    let (start, end) = subject.run.span();
    let block = subject.timeline().lanes_of(anomaly.container).first().map_or(0, |lane| lane.block);
    let level = ((end - start) / anomaly.duration).log2().floor().clamp(0.0, DEEPEST_LEVEL.into()) as u32;
    let tiles = 1_u64 << level;
    let index = |time: f64| (((time - start) / (end - start) * tiles as f64) as u64).min(tiles - 1);
    let indices =
        index(anomaly.start - 2.0 * anomaly.duration)..=index(anomaly.start + 3.0 * anomaly.duration);
    indices.map(move |index| TileKey { block, level, index })
}
