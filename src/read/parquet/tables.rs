//! The tables of a trace. The rows of a track may lie anywhere among those of others.

use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;

use super::rows::{Row, Table};
use crate::error::Result;
use crate::model::{
    Catalog, Choice, Collective, Envelope, Events, Link, Links, Location, Pattern, Seam, States, Tables,
    TrackKey, Variables, Wildcard,
};

/// The rows of the containers with some ids, or of all. A link goes with its receiver.
pub(super) fn read_tables(folder: &Path, catalog: &mut Catalog, ids: Option<Range<i64>>) -> Result<Tables> {
    let open = |name, column| Ok::<_, crate::Error>(Table::open(folder, name)?.within(column, ids.clone()));
    let mut tables = Tables {
        states: states(open("states", "container_id")?, catalog)?
            .ok_or_else(|| Table::changed(&folder.join("states.parquet")))?,
        events: events(open("events", "container_id")?, catalog)?,
        variables: variables(open("variables", "container_id")?, catalog)?,
        links: links(open("links", "receiver_id")?, catalog)?,
        ..Tables::default()
    };
    open("collectives", "container_id")?
        .rows("is_root", |row| collective(row, catalog).map(|part| tables.collectives.push(part)))?;
    open("choices", "container_id")?.rows("request", |row| {
        let (time, container) = (row.time("time")?, row.container("container_id", catalog)?);
        tables.choices.push(Choice { time, container, index: row.whole("request") });
        Some(())
    })?;
    tables.sort_tracks();
    Ok(tables)
}

/// None if the depths of a track make no tree.
fn states(table: Table, catalog: &mut Catalog) -> Result<Option<Vec<States>>> {
    let mut tracks: HashMap<TrackKey, (States, Vec<u64>)> = HashMap::default();
    table.rows("line", |row| {
        let (states, positions) = tracks.entry(row.key(catalog)?).or_default();
        let names = &mut catalog.names;
        let added =
            states.push(row.time("start")?, row.time("end")?, row.name("value", names)?, row.whole("depth")?);
        positions.push(row.whole("position").unwrap_or(added as u64));
        if let Some(location) = Some(row.location(names)).filter(|location| location.is_known()) {
            states.location.resize(added, Location::default());
            states.location.push(location);
        }
        row.add_fields(&mut states.fields, added, names);
        Some(())
    })?;
    let finish = |(key, (mut states, positions)): (TrackKey, (States, Vec<u64>))| {
        states
            .location
            .resize(if states.location.is_empty() { 0 } else { states.len() }, Location::default());
        if !positions.is_sorted() {
            let mut order = Vec::from_iter(0..states.len());
            order.sort_by_key(|&row| positions[row]);
            states = states.select(&order);
        }
        let is_tree = states.depth[0] == 0 && states.depth.is_sorted_by(|&above, &depth| depth <= above + 1);
        is_tree.then_some(States { key, seam: Seam::default(), ..states })
    };
    Ok(tracks.into_iter().map(finish).collect())
}

fn events(table: Table, catalog: &mut Catalog) -> Result<Vec<Events>> {
    let mut tracks: HashMap<TrackKey, Events> = HashMap::default();
    table.rows("time", |row| {
        let events = tracks.entry(row.key(catalog)?).or_default();
        row.add_fields(&mut events.fields, events.time.len(), &mut catalog.names);
        events.push(row.time("time")?, row.name("value", &mut catalog.names)?);
        Some(())
    })?;
    Ok(tracks.into_iter().map(|(key, events)| Events { key, ..events }).collect())
}

fn variables(table: Table, catalog: &mut Catalog) -> Result<Vec<Variables>> {
    let mut tracks: HashMap<TrackKey, Variables> = HashMap::default();
    table.rows("duration", |row| {
        let steps = tracks.entry(row.key(catalog)?).or_default();
        row.add_fields(&mut steps.fields, steps.start.len(), &mut catalog.names);
        steps.start.push(row.time("start")?);
        steps.end.push(row.time("end")?);
        steps.value.push(row.real("value").unwrap_or(f64::NAN));
        Some(())
    })?;
    Ok(tracks.into_iter().map(|(key, steps)| Variables { key, ..steps }).collect())
}

fn links(table: Table, catalog: &mut Catalog) -> Result<Vec<Links>> {
    let mut blocks: Vec<Links> = Vec::new();
    table.rows("send_done", |row| {
        let (key, inferred) = (row.key(catalog)?, row.flag("inferred")?);
        let envelope =
            row.time("posted").map_or(Some(None), |posted| envelope(row, posted, catalog).map(Some))?;
        let fits = |links: &Links| {
            (links.key, links.inferred, links.envelopes.is_empty()) == (key, inferred, envelope.is_none())
                && links.len() < 1 << 15
        };
        if !blocks.last().is_some_and(fits) {
            blocks.push(Links::new(key));
        }
        let links = blocks.last_mut()?;
        let link = Link {
            start: row.time("start")?,
            end: row.time("end")?,
            value: row.name("value", &mut catalog.names)?,
            from: row.container("sender_id", catalog)?,
            to: row.container("receiver_id", catalog)?,
            bytes: row.whole("bytes"),
        };
        let added = links.push(&link, row.text("key")?.as_bytes());
        links.inferred = inferred;
        links.envelopes.extend(envelope);
        row.add_fields(&mut links.fields, added, &mut catalog.names);
        Some(())
    })?;
    blocks.sort_by_key(|links| (links.inferred, links.key));
    Ok(blocks)
}

fn envelope(row: Row, posted: f64, catalog: &Catalog) -> Option<Envelope> {
    Some(Envelope {
        posted,
        chosen: row.time("chosen")?,
        send_done: row.time("send_done").unwrap_or(f64::NAN),
        poster: row.container("receiver_id", catalog)?,
        finisher: row.container("sender_id", catalog)?,
        is_one_sided: false,
        tag: row.whole("tag")?,
        communicator: row.whole("communicator")?,
        wildcard: row
            .flag("any_source")
            .zip(row.flag("any_tag"))
            .map(|(source, tag)| Wildcard { source, tag }),
    })
}

fn collective(row: Row, catalog: &Catalog) -> Option<Collective> {
    Some(Collective {
        start: row.time("start")?,
        end: row.time("end").unwrap_or(f64::NAN),
        container: row.container("container_id", catalog)?,
        finisher: row.container("container_id", catalog)?,
        volume: None,
        instance: row.whole("instance")?,
        communicator: row.whole("communicator")?,
        member: row.whole("member")?,
        pattern: serde_json::from_value::<Pattern>(row.text("pattern")?.into()).ok()?,
        is_root: row.flag("is_root")?,
    })
}
