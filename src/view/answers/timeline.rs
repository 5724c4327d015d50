//! The timeline's lanes and tiles.

use serde_json::{Value, json};

use super::{Asked, Params, params, required, unknown};
use crate::analysis::timeline::range;
use crate::analysis::timeline::tile::{COLUMNS, DEEPEST_LEVEL};
use crate::error::Result;
use crate::view::Subject;
use crate::view::report::Store;

const MOST_NAMES: usize = 2000;
const MOST_STRETCHES: usize = 20_000;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "lanes" => asked.of_run(|subject, _| Ok(lanes(subject))),
        "tile" => asked.of_run(tile),
        "range" => asked.of_run(range),
        "longest" => asked.of_run(|subject, _| Ok(longest(subject))),
        "critical_path" => asked.of_run(|subject, _| Ok(critical_path(subject))),
        _ => return None,
    })
}

fn lanes(subject: &Subject) -> Value {
    let (catalog, (start, end)) = (&subject.run.catalog, subject.run.span());
    let describe = |container: &crate::model::Container| {
        json!([catalog.names.text(container.name), container.parent.map(|parent| parent.0)])
    };
    let containers = Value::from_iter(catalog.containers.iter().map(describe));
    json!({
        "start": start,
        "end": end,
        "containers": containers,
        "lanes": subject.timeline().lanes,
        "columns": COLUMNS,
        "deepest_level": DEEPEST_LEVEL,
    })
}

fn tile(subject: &Subject, params: &Params) -> Result<Value> {
    let (block, level, index) =
        (required(params, "block")?, required(params, "level")?, required(params, "index")?);
    let tile = subject.timeline().tile(&subject.run, block, level, index);
    Ok(json!(tile.ok_or_else(|| unknown("tile"))?))
}

fn range(subject: &Subject, params: &Params) -> Result<Value> {
    let (from, to): (f64, f64) = (required(params, "from")?, required(params, "to")?);
    let shares = range::statistics(&subject.run, from.min(to), from.max(to));
    Ok(json!(shares[..shares.len().min(MOST_NAMES)]))
}

fn longest(subject: &Subject) -> Value {
    let longest = range::longest(&subject.run);
    json!(longest[..longest.len().min(MOST_NAMES)])
}

/// Of a long path, the longest stretch of each equal part.
fn critical_path(subject: &Subject) -> Value {
    let stretches = &subject.inquiry.waits().map(|waits| waits.stretches(&subject.run)).unwrap_or_default();
    let parts = stretches.chunks(stretches.len().div_ceil(MOST_STRETCHES).max(1));
    json!(Vec::from_iter(
        parts.filter_map(|part| part.iter().max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1))))
    ))
}

pub(super) fn store(store: &mut Store, subject: &Subject) {
    store.keep("lanes", params([]));
    store.keep("longest", params([]));
    store.keep("critical_path", params([]));
    let (timeline, (start, end)) = (subject.timeline(), subject.run.span());
    let ask = |&(block, level, index): &(usize, u32, u64)| {
        params([("block", &block), ("level", &level), ("index", &index)])
    };

    store.allow(0.45);
    let mut tiles = Vec::from_iter((0..timeline.blocks.len()).map(|block| (block, 0, 0)));
    while let Some(&(_, level, _)) = tiles.first() {
        let kept = store.keep_many("tile", tiles.iter().map(ask).collect(), |tile| tile["is_exact"] == false);
        if kept.len() < tiles.len() || level == DEEPEST_LEVEL {
            let resolution =
                subject.run.time_unit().duration((end - start) / (COLUMNS << level.saturating_sub(1)) as f64);
            let lanes = if level == 0 { " Its last lanes are empty." } else { "" };
            let detail = "and more finely around the worst anomalies";
            store.note(format!("The timeline is sampled every {resolution}, {detail}.{lanes}"));
            break;
        }
        let inexact = tiles.iter().zip(&kept).filter(|&(_, &is_inexact)| is_inexact);
        tiles = inexact
            .flat_map(|(&(block, _, index), _)| [0, 1].map(|half| (block, level + 1, 2 * index + half)))
            .collect();
    }
    if tiles.is_empty() {
        return;
    }

    store.allow(0.15);
    let worst = subject
        .inquiry
        .detection
        .worst(60, |_| true)
        .into_iter()
        .filter_map(|number| subject.inquiry.detection.get(number));
    let close_ups = worst.flat_map(|anomaly| {
        let block = timeline
            .lanes
            .iter()
            .find(|lane| lane.container == anomaly.container.0)
            .map_or(0, |lane| lane.block);
        // The page shows five times its duration, in about three tiles.
        let level = ((end - start) / anomaly.duration).log2().floor().clamp(0.0, DEEPEST_LEVEL.into()) as u32;
        let index = |time: f64| {
            (((time - start) / (end - start) * (1_u64 << level) as f64) as u64).min((1 << level) - 1)
        };
        (index(anomaly.start - 2.0 * anomaly.duration)..=index(anomaly.start + 3.0 * anomaly.duration))
            .map(move |index| (block, level, index))
    });
    store.keep_many("tile", indexmap::IndexSet::<_>::from_iter(close_ups).iter().map(ask).collect(), drop);
}
