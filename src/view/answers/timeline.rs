//! The timeline's lanes, tiles, sums, search and details.

mod blame;
mod kept;

use foldhash::HashSet;
use rayon::prelude::*;
use serde_json::{Value, json};

pub(super) use self::kept::store;
use super::{Asked, Params, optional, required, unknown};
use crate::analysis::timeline::arrows::Arrow;
use crate::analysis::timeline::details::{StateRef, polling_names};
use crate::analysis::timeline::range;
use crate::analysis::timeline::search::{self, Longest};
use crate::analysis::timeline::tile::{Stretch, Tile, TileKey};
use crate::analysis::timeline::window::{COLUMNS, DEEPEST_LEVEL};
use crate::error::Result;
use crate::model::{Container, ContainerId, NameId, Side};
use crate::view::{SourceFiles, Subject};

/// On either side of a call's own.
const SOURCE_LINES: u32 = 1;
const MOST_STRETCHES: usize = 20_000;

pub(super) fn answer(asked: &Asked) -> Option<Result<Value>> {
    Some(match asked.question {
        "lanes" => asked.of_run(|subject, _| Ok(lanes(subject))),
        "lane_totals" => asked.of_run(|subject, _| Ok(json!(subject.timeline().totals(&subject.run)))),
        "tile" => asked.of_run(tile),
        "range" => asked.of_run(range),
        "longest" => asked.of_run(longest),
        "hit" => asked.of_run(hit),
        "nearest" => asked.of_run(nearest),
        "call" => asked.of_run(|subject, params| call(&asked.study.sources, subject, params)),
        "message" => asked.of_run(message),
        "blame" => asked.of_run(|subject, params| Ok(blame::of_one(subject, state(subject, params)?))),
        "critical_path" => asked.of_run(|subject, _| Ok(critical_outline(subject))),
        "critical_tile" => asked.of_run(critical_tile),
        _ => return None,
    })
}

fn lanes(subject: &Subject) -> Value {
    let (catalog, (start, end)) = (&subject.run.catalog, subject.run.span());
    let text = |name: Option<NameId>| name.map(|name| catalog.names.text(name));
    let describe = |own: &Container| {
        let parent = own.parent.map(|parent| parent.0);
        json!([catalog.names.text(own.name), parent, own.rank, text(own.label), text(own.host)])
    };
    json!({
        "start": start,
        "end": end,
        "containers": Value::from_iter(catalog.containers.iter().map(describe)),
        "lanes": subject.timeline().lanes,
        "columns": COLUMNS,
        "deepest_level": DEEPEST_LEVEL,
        "polling": polling_names(&subject.run),
        "has_samples": subject.run.has_profile(),
    })
}

fn tile_key(params: &Params) -> Result<TileKey> {
    Ok(TileKey {
        block: required(params, "block")?,
        level: required(params, "level")?,
        index: required(params, "index")?,
    })
}

fn tile(subject: &Subject, params: &Params) -> Result<Value> {
    let tile = subject.timeline().tile(&subject.run, tile_key(params)?, params.contains_key("details"));
    let mut tile = tile.ok_or_else(|| unknown("tile"))?;
    // Making JSON of the lanes takes longer than finding them, so all cores do it.
    let lanes = std::mem::take(&mut tile.lanes).into_par_iter().map(|lane| json!(lane)).collect();
    let mut described = json!(tile);
    described["lanes"] = Value::Array(lanes);
    Ok(described)
}

fn range(subject: &Subject, params: &Params) -> Result<Value> {
    let (from, to): (f64, f64) = (required(params, "from")?, required(params, "to")?);
    Ok(json!(range::statistics(&subject.run, &[from.min(to), from.max(to)])[0]))
}

/// Those with the `name` or one of the `ids`, or whose names are `containing` a text in any case, or else all.
fn sought<'a>(subject: &'a Subject, params: &'a Params) -> impl Iterator<Item = &'a Longest> {
    let part = params.get("containing").map(|part| part.to_lowercase());
    let ids =
        params.get("ids").map(|ids| HashSet::from_iter(ids.split(',').flat_map(str::parse).map(NameId)));
    subject.timeline().longest(&subject.run).iter().filter(move |own| {
        params.get("name").is_none_or(|name| own.call.name == *name)
            && ids.as_ref().is_none_or(|ids| ids.contains(&own.id))
            && part.as_ref().is_none_or(|part| own.call.name.to_lowercase().contains(part))
    })
}

fn longest(subject: &Subject, params: &Params) -> Result<Value> {
    Ok(json!(Vec::from_iter(sought(subject, params))))
}

fn hit(subject: &Subject, params: &Params) -> Result<Value> {
    let names = HashSet::from_iter(sought(subject, params).map(|own| own.id));
    Ok(json!(search::hit(&subject.run, &names, optional(params, "number")?)))
}

fn nearest(subject: &Subject, params: &Params) -> Result<Value> {
    let (container, name): (_, String) =
        (ContainerId(required(params, "container")?), required(params, "name")?);
    let found = subject.timeline().nearest(&subject.run, container, required(params, "time")?, &name);
    Ok(json!(found.map(|state| state.call(&subject.run))))
}

fn state(subject: &Subject, params: &Params) -> Result<Option<StateRef>> {
    let container = ContainerId(required(params, "container")?);
    let span = (required(params, "start")?, required(params, "end")?);
    Ok(subject.timeline().find(&subject.run, container, span, params.get("name").map(String::as_str)))
}

/// Null if no state has these times.
fn call(sources: &SourceFiles, subject: &Subject, params: &Params) -> Result<Value> {
    let Some(state) = state(subject, params)? else { return Ok(Value::Null) };
    let details = subject.timeline().details(&subject.run, state);
    let line = Some(details.call.line).filter(|&line| line > 0);
    let source =
        sources.listing(Some(&subject.run), details.call.file.as_deref(), line.as_slice(), SOURCE_LINES);
    let mut described = json!(details);
    described["source"] = json!(line.and(Some(source)));
    described["may_wait"] = json!(blame::waiters(subject)(state));
    Ok(described)
}

/// A running job numbers its links anew, so `start` must fit too.
fn message(subject: &Subject, params: &Params) -> Result<Value> {
    let (run, start): (_, f64) = (&*subject.run, required(params, "start")?);
    let link =
        Arrow::link(run, required(params, "number")?).filter(|link| link.time(run, Side::Start) == start);
    Ok(json!(link.map(|link| subject.timeline().message(run, link))))
}

fn critical_path(subject: &Subject) -> &[Stretch] {
    let find = || subject.inquiry.waits().map(|waits| waits.stretches(&subject.run)).unwrap_or_default();
    subject.timeline().critical_path(find)
}

/// Where the stretches are too many, the longest of each few.
fn critical_outline(subject: &Subject) -> Value {
    let stretches = critical_path(subject);
    let parts = stretches.chunks(stretches.len().div_ceil(MOST_STRETCHES).max(1));
    let longest = parts.filter_map(|part| part.iter().max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1))));
    json!(Vec::from_iter(longest))
}

fn critical_tile(subject: &Subject, params: &Params) -> Result<Value> {
    let tile = Tile::of_stretches(&subject.run, critical_path(subject), tile_key(params)?);
    Ok(json!(tile.ok_or_else(|| unknown("tile"))?))
}
