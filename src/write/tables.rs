//! A run as typed tables, in batches of bounded size. `docs/convert.md` lists the columns.

use std::borrow::Cow;
use std::io;

use arrow_array::RecordBatch;

use super::columns::{Batch, UserFields, fields_of};
use crate::analysis::anomalies::Detection;
use crate::model::{
    Anomaly, Catalog, ContainerId, ContainerPaths, Events, Fact, Links, NameId, PathId, Sample, StackId,
    States, Tables, TrackKey, Variables,
};

/// The tables of which each batch or piece of a run has its own rows.
pub(crate) const OF_ROWS: [&str; 12] = [
    "states",
    "links",
    "events",
    "variables",
    "collectives",
    "choices",
    "polls",
    "operations",
    "samples",
    "stretches",
    "counts",
    "phases",
];
pub(crate) const OTHERS: [&str; 6] =
    ["containers", "types", "communicators", "stacks", "call_paths", "anomalies"];
const BATCH_ROWS: usize = 1 << 14;

pub(crate) type Sink<'a> = &'a mut dyn FnMut(RecordBatch) -> io::Result<()>;

/// A row of a track.
type In<'a, Track> = (&'a Track, usize);

/// Gives at least one batch, so that a table without rows has its columns too.
fn write<Row: Copy>(
    rows: impl Iterator<Item = Row>,
    fill: impl Fn(&mut Batch<Row>),
    sink: Sink,
) -> io::Result<()> {
    let mut rows = rows.peekable();
    loop {
        crate::interrupt::check()?;
        let mut batch = Batch::new(rows.by_ref().take(BATCH_ROWS).collect());
        fill(&mut batch);
        sink(batch.finish()?)?;
        if rows.peek().is_none() {
            return Ok(());
        }
    }
}

/// Tracks share batches, since with many ranks each has only a few rows at a time.
fn rows_of<Track>(tracks: &[Track], length: fn(&Track) -> usize) -> impl Iterator<Item = In<'_, Track>> {
    tracks.iter().flat_map(move |track| (0..length(track)).map(move |row| (track, row)))
}

pub(crate) struct Tabulator<'a> {
    catalog: &'a Catalog,
    fields: &'a UserFields,
    paths: Vec<String>,
    type_names: Vec<Cow<'a, str>>,
}

impl<'a> Tabulator<'a> {
    pub fn new(catalog: &'a Catalog, fields: &'a UserFields) -> Self {
        let paths = ContainerPaths::new(catalog);
        let type_names = catalog.types.iter().map(|own| catalog.names.text(own.name)).collect();
        Self { catalog, fields, paths: catalog.container_ids().map(|id| paths.of(id)).collect(), type_names }
    }

    /// `table` is one of [`OF_ROWS`] or [`OTHERS`].
    pub fn write(&self, table: &str, tables: &Tables, detection: &Detection, sink: Sink) -> io::Result<()> {
        match table {
            "containers" => write(0..self.catalog.containers.len(), |batch| self.containers(batch), sink),
            "types" => write(0..self.catalog.types.len(), |batch| self.types(batch), sink),
            "communicators" => {
                let all = Vec::from_iter(self.catalog.communicators.clone());
                write(0..all.len(), |batch| _ = batch.stored(self.catalog, |row| all.get(row)), sink)
            }
            "stacks" => write(0..self.catalog.stacks.len() - 1, |batch| self.stacks(batch), sink),
            "call_paths" => {
                write(0..detection.table.tree.len() - 1, |batch| self.call_paths(detection, batch), sink)
            }
            "anomalies" => write(detection.numbered(), |batch| self.anomalies(detection, batch), sink),
            _ => self.write_rows(table, tables, sink),
        }
    }

    /// `table` is one of [`OF_ROWS`].
    pub fn write_rows(&self, table: &str, tables: &Tables, sink: Sink) -> io::Result<()> {
        let Tables { states, links, events, variables, .. } = tables;
        match table {
            "states" => write(rows_of(states, States::len), |batch| self.states(batch), sink),
            "links" => write(rows_of(links, Links::len), |batch| self.links(batch), sink),
            "events" => write(rows_of(events, Events::len), |batch| self.events(batch), sink),
            "variables" => write(rows_of(variables, Variables::len), |batch| self.variables(batch), sink),
            "collectives" => self.write_facts(&tables.collectives, sink),
            "choices" => self.write_facts(&tables.choices, sink),
            "polls" => self.write_facts(&tables.polls, sink),
            "samples" => write(0..tables.samples.len(), |batch| self.samples(&tables.samples, batch), sink),
            "stretches" => self.write_facts(&tables.stretches, sink),
            "counts" => self.write_facts(&tables.counts, sink),
            "phases" => self.write_facts(&tables.phases, sink),
            "operations" => self.write_facts(&tables.operations, sink),
            _ => Err(io::Error::other(format!("there is no table {table}"))),
        }
    }

    fn write_facts(&self, facts: &[impl Fact], sink: Sink) -> io::Result<()> {
        write(0..facts.len(), |batch| _ = self.facts(facts, batch), sink)
    }

    fn facts<'b>(&self, facts: &[impl Fact], batch: &'b mut Batch) -> &'b mut Batch {
        self.container(batch, |row| facts[row].container()).stored(self.catalog, |row| facts.get(row))
    }

    fn name(&self, name: NameId) -> Option<Cow<'a, str>> {
        Some(self.catalog.names.text(name))
    }

    fn container<'b, Row: Copy>(
        &self,
        batch: &'b mut Batch<Row>,
        of: impl Fn(Row) -> ContainerId,
    ) -> &'b mut Batch<Row> {
        batch
            .text("container", |row| self.paths.get(of(row).index()))
            .whole("container_id", |row| Some(of(row).0))
            .whole("rank", |row| self.catalog[of(row)].rank)
    }

    fn track<'b, Row: Copy>(
        &self,
        batch: &'b mut Batch<Row>,
        key: impl Fn(Row) -> TrackKey,
    ) -> &'b mut Batch<Row> {
        self.container(batch, |row| key(row).container)
            .text("type", |row| self.type_names.get(key(row).type_id.0 as usize))
            .whole("type_id", |row| Some(key(row).type_id.0))
    }

    fn containers(&self, batch: &mut Batch) {
        let Catalog { containers: all, container_fields: fields, names, .. } = self.catalog;
        batch
            .text("container", |row| self.paths.get(row))
            .whole("container_id", Some)
            .stored(self.catalog, |row| all.get(row))
            .fields(&fields_of(fields, all.len()).collect(), names, |row| (fields, row));
    }

    fn types(&self, batch: &mut Batch) {
        batch
            .whole("type_id", Some)
            .stored(self.catalog, |row| self.catalog.types.get(row))
            .text("time_unit", |_| Some(self.catalog.time_unit.name()));
    }

    fn states(&self, batch: &mut Batch<In<States>>) {
        self.track(batch, |(own, _)| own.key)
            .text("value", |(own, row)| self.name(own.value[row]))
            .span(|(own, row)| own.start[row], |(own, row)| own.end[row])
            .whole("depth", |(own, row)| Some(own.depth[row]))
            .whole("position", |(own, row)| Some(own.seam.position(row)))
            .stored(self.catalog, |(own, row)| own.location.get(row))
            .fields(&self.fields.states, &self.catalog.names, |(own, row)| (&own.fields, row));
    }

    fn events(&self, batch: &mut Batch<In<Events>>) {
        self.track(batch, |(own, _)| own.key)
            .text("value", |(own, row)| self.name(own.value[row]))
            .real("time", |(own, row)| own.time[row])
            .fields(&self.fields.events, &self.catalog.names, |(own, row)| (&own.fields, row));
    }

    fn variables(&self, batch: &mut Batch<In<Variables>>) {
        self.track(batch, |(own, _)| own.key)
            .real("value", |(own, row)| own.value[row])
            .span(|(own, row)| own.start[row], |(own, row)| own.end[row])
            .fields(&self.fields.variables, &self.catalog.names, |(own, row)| (&own.fields, row));
    }

    fn links(&self, batch: &mut Batch<In<Links>>) {
        self.track(batch, |(own, _)| own.key)
            .text("value", |(own, row)| self.name(own.value[row]))
            .span(|(own, row)| own.start[row], |(own, row)| own.end[row])
            .text("sender", |(own, row)| self.paths.get(own.from[row].index()))
            .text("receiver", |(own, row)| self.paths.get(own.to[row].index()))
            .whole("sender_id", |(own, row)| Some(own.from[row].0))
            .whole("receiver_id", |(own, row)| Some(own.to[row].0))
            .text("key", |(own, row)| Some(String::from_utf8_lossy(&own.keys[row])))
            .whole("bytes", |(own, row)| own.get(row).bytes)
            .flag("inferred", |(own, _)| Some(own.inferred))
            .stored(self.catalog, |(own, row)| own.envelopes.get(row))
            .flag("starts_state", |(own, _)| Some(own.starts_state))
            .fields(&self.fields.links, &self.catalog.names, |(own, row)| (&own.fields, row));
    }

    /// Each repeats its innermost frame, so that a flat profile needs no join.
    fn samples(&self, samples: &[Sample], batch: &mut Batch) {
        let innermost = |row: usize| self.catalog.stacks.frames(samples[row].stack).next();
        self.facts(samples, batch)
            .text("function", |row| self.name(innermost(row)?.function))
            .stored(self.catalog, |row| Some(&innermost(row)?.location));
    }

    fn stacks(&self, batch: &mut Batch) {
        batch
            .whole("stack_id", |row| Some(row + 1))
            .stored(self.catalog, |row| Some(&self.catalog.stacks[StackId(row as u32 + 1)]));
    }

    fn call_paths(&self, detection: &Detection, batch: &mut Batch) {
        let (tree, path) = (&detection.table.tree, |row: usize| PathId(row as u32 + 1));
        batch
            .whole("path_id", |row| Some(row + 1))
            .whole("parent_id", |row| Some(tree[path(row)].caller.0).filter(|&caller| caller > 0))
            .text("function", |row| self.name(tree[path(row)].name))
            .text("call_path", |row| path_label(detection, path(row)))
            .stored(self.catalog, |row| Some(&tree[path(row)].location));
    }

    fn anomalies(&self, detection: &Detection, batch: &mut Batch<(u64, &Anomaly)>) {
        self.container(batch, |(_, own)| own.container)
            .text("function", |(_, own)| self.name(detection.table.tree[own.path].name))
            .text("call_path", |(_, own)| path_label(detection, own.path))
            .whole("path_id", |(_, own)| Some(own.path.0))
            .whole("number", |(number, _)| Some(number))
            .real("start", |(_, own)| own.start)
            .real("duration", |(_, own)| own.duration)
            .real("severity", |(_, own)| own.severity)
            .real("time_lost", |(_, own)| own.time_lost().unwrap_or(f64::NAN))
            .small_real("usual", |(_, own)| own.usual)
            .small_real("score", |(_, own)| own.score);
    }
}

fn path_label(detection: &Detection, path: PathId) -> Option<String> {
    Some(detection.path_number(path)).filter(|&number| number > 0).map(|number| format!("CS{number}"))
}
