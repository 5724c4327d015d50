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

/// Gives at least one batch, so that a table without rows has its columns too.
fn write<P>(
    blocks: &[P],
    empty: P,
    rows: impl Fn(&P) -> usize,
    fill: impl Fn(&P, &mut Batch),
    sink: Sink,
) -> io::Result<()> {
    let firsts =
        blocks.iter().flat_map(|block| (0..rows(block)).step_by(BATCH_ROWS).map(move |first| (block, first)));
    let blank = blocks.iter().all(|block| rows(block) == 0).then_some((&empty, 0));
    firsts.chain(blank).try_for_each(|(block, first)| {
        crate::interrupt::check()?;
        let mut batch = Batch::new(first..rows(block).min(first + BATCH_ROWS));
        fill(block, &mut batch);
        sink(batch.finish()?)
    })
}

fn write_list(rows: usize, fill: impl Fn(&mut Batch), sink: Sink) -> io::Result<()> {
    write(&[rows], 0, |&rows| rows, |_, batch| fill(batch), sink)
}

pub(crate) struct Tabulator<'a> {
    catalog: &'a Catalog,
    fields: &'a UserFields,
    paths: Vec<String>,
}

impl<'a> Tabulator<'a> {
    pub fn new(catalog: &'a Catalog, fields: &'a UserFields) -> Self {
        let paths = ContainerPaths::new(catalog);
        Self { catalog, fields, paths: catalog.container_ids().map(|id| paths.of(id)).collect() }
    }

    /// `table` is one of [`OF_ROWS`] or [`OTHERS`].
    pub fn write(&self, table: &str, tables: &Tables, detection: &Detection, sink: Sink) -> io::Result<()> {
        match table {
            "containers" => write_list(self.catalog.containers.len(), |batch| self.containers(batch), sink),
            "types" => write_list(self.catalog.types.len(), |batch| self.types(batch), sink),
            "communicators" => {
                let all = Vec::from_iter(self.catalog.communicators.clone());
                write_list(all.len(), |batch| _ = batch.stored(self.catalog, |row| all.get(row)), sink)
            }
            "stacks" => write_list(self.catalog.stacks.len() - 1, |batch| self.stacks(batch), sink),
            "call_paths" => {
                write_list(detection.table.tree.len() - 1, |batch| self.call_paths(detection, batch), sink)
            }
            "anomalies" => {
                let blocks = Vec::from_iter(
                    detection.table.blocks.iter().map(Vec::as_slice).zip(&detection.first_numbers),
                );
                let fill =
                    |&(block, &first): &_, batch: &mut Batch| self.anomalies(detection, block, first, batch);
                write(&blocks, (&[], &0), |block| block.0.len(), fill, sink)
            }
            _ => self.write_rows(table, tables, sink),
        }
    }

    /// `table` is one of [`OF_ROWS`].
    pub fn write_rows(&self, table: &str, tables: &Tables, sink: Sink) -> io::Result<()> {
        let Tables { states, links, events, variables, .. } = tables;
        match table {
            "states" => {
                write(states, States::default(), States::len, |own, batch| self.states(own, batch), sink)
            }
            "links" => write(links, Links::default(), Links::len, |own, batch| self.links(own, batch), sink),
            "events" => {
                write(events, Events::default(), Events::len, |own, batch| self.events(own, batch), sink)
            }
            "variables" => write(
                variables,
                Variables::default(),
                Variables::len,
                |own, batch| self.variables(own, batch),
                sink,
            ),
            "collectives" => self.write_facts(&tables.collectives, sink),
            "choices" => self.write_facts(&tables.choices, sink),
            "polls" => self.write_facts(&tables.polls, sink),
            "samples" => write_list(tables.samples.len(), |batch| self.samples(&tables.samples, batch), sink),
            "stretches" => self.write_facts(&tables.stretches, sink),
            "counts" => self.write_facts(&tables.counts, sink),
            "phases" => self.write_facts(&tables.phases, sink),
            "operations" => self.write_facts(&tables.operations, sink),
            _ => Err(io::Error::other(format!("there is no table {table}"))),
        }
    }

    fn write_facts(&self, facts: &[impl Fact], sink: Sink) -> io::Result<()> {
        write_list(facts.len(), |batch| _ = self.facts(facts, batch), sink)
    }

    fn facts<'b>(&self, facts: &[impl Fact], batch: &'b mut Batch) -> &'b mut Batch {
        self.container(batch, |row| facts[row].container()).stored(self.catalog, |row| facts.get(row))
    }

    fn name(&self, name: NameId) -> Option<Cow<'a, str>> {
        Some(self.catalog.names.text(name))
    }

    fn container<'b>(&self, batch: &'b mut Batch, of: impl Fn(usize) -> ContainerId) -> &'b mut Batch {
        batch
            .text("container", |row| self.paths.get(of(row).index()))
            .whole("container_id", |row| Some(of(row).0))
            .whole("rank", |row| self.catalog[of(row)].rank)
    }

    fn track<'b>(&self, batch: &'b mut Batch, key: TrackKey) -> &'b mut Batch {
        let name = self.name(self.catalog[key.type_id].name);
        self.container(batch, |_| key.container)
            .text("type", |_| name.as_ref())
            .whole("type_id", |_| Some(key.type_id.0))
    }

    fn containers(&self, batch: &mut Batch) {
        let Catalog { containers: all, container_fields: fields, names, .. } = self.catalog;
        batch
            .text("container", |row| self.paths.get(row))
            .whole("container_id", Some)
            .stored(self.catalog, |row| all.get(row))
            .fields(&fields_of(fields, all.len()).collect(), fields, names);
    }

    fn types(&self, batch: &mut Batch) {
        batch
            .whole("type_id", Some)
            .stored(self.catalog, |row| self.catalog.types.get(row))
            .text("time_unit", |_| Some(self.catalog.time_unit.name()));
    }

    fn states(&self, states: &States, batch: &mut Batch) {
        self.track(batch, states.key)
            .text("value", |row| self.name(states.value[row]))
            .span(&states.start, &states.end)
            .whole("depth", |row| Some(states.depth[row]))
            .whole("position", |row| Some(states.seam.position(row)))
            .stored(self.catalog, |row| states.location.get(row))
            .fields(&self.fields.states, &states.fields, &self.catalog.names);
    }

    fn events(&self, events: &Events, batch: &mut Batch) {
        self.track(batch, events.key)
            .text("value", |row| self.name(events.value[row]))
            .real("time", |row| events.time[row])
            .fields(&self.fields.events, &events.fields, &self.catalog.names);
    }

    fn variables(&self, steps: &Variables, batch: &mut Batch) {
        self.track(batch, steps.key)
            .real("value", |row| steps.value[row])
            .span(&steps.start, &steps.end)
            .fields(&self.fields.variables, &steps.fields, &self.catalog.names);
    }

    fn links(&self, links: &Links, batch: &mut Batch) {
        self.track(batch, links.key)
            .text("value", |row| self.name(links.value[row]))
            .span(&links.start, &links.end)
            .text("sender", |row| self.paths.get(links.from[row].index()))
            .text("receiver", |row| self.paths.get(links.to[row].index()))
            .whole("sender_id", |row| Some(links.from[row].0))
            .whole("receiver_id", |row| Some(links.to[row].0))
            .text("key", |row| Some(String::from_utf8_lossy(&links.keys[row])))
            .whole("bytes", |row| links.get(row).bytes)
            .flag("inferred", |_| Some(links.inferred))
            .stored(self.catalog, |row| links.envelopes.get(row))
            .flag("starts_state", |_| Some(links.starts_state))
            .fields(&self.fields.links, &links.fields, &self.catalog.names);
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

    fn anomalies(&self, detection: &Detection, block: &[Anomaly], first: u64, batch: &mut Batch) {
        self.container(batch, |row| block[row].container)
            .text("function", |row| self.name(detection.table.tree[block[row].path].name))
            .text("call_path", |row| path_label(detection, block[row].path))
            .whole("path_id", |row| Some(block[row].path.0))
            .whole("number", |row| Some(first + row as u64))
            .real("start", |row| block[row].start)
            .real("duration", |row| block[row].duration)
            .real("severity", |row| block[row].severity)
            .real("time_lost", |row| block[row].time_lost().unwrap_or(f64::NAN))
            .small_real("usual", |row| block[row].usual)
            .small_real("score", |row| block[row].score);
    }
}

fn path_label(detection: &Detection, path: PathId) -> Option<String> {
    Some(detection.path_number(path)).filter(|&number| number > 0).map(|number| format!("CS{number}"))
}
