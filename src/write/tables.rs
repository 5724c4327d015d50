//! A run as typed tables, in batches of bounded size. `docs/formats.md` lists the columns.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use indexmap::IndexMap;

use crate::analysis::anomalies::Detection;
use crate::model::{
    ContainerId, ContainerPaths, Envelope, Events, FieldColumn, Links, Location, NameId, PathId, Run, States,
    TrackKey, Variables,
};

pub(crate) const NAMES: [&str; 10] = [
    "containers",
    "types",
    "states",
    "links",
    "events",
    "variables",
    "collectives",
    "choices",
    "call_paths",
    "anomalies",
];
const BATCH_ROWS: usize = 1 << 16;

type Columns = Vec<(Cow<'static, str>, ArrayRef)>;
pub(super) type Sink<'a> = &'a mut dyn FnMut(RecordBatch) -> io::Result<()>;

/// Builds the columns of some rows.
struct Batch(Range<usize>, Columns);

impl Batch {
    fn add(&mut self, name: &'static str, array: ArrayRef) -> &mut Self {
        self.1.push((name.into(), array));
        self
    }

    /// NaN becomes null.
    fn real(&mut self, name: &'static str, of: impl Fn(usize) -> f64) -> &mut Self {
        self.add(
            name,
            Arc::new(Float64Array::from_iter(
                self.0.clone().map(|row| Some(of(row)).filter(|real| !real.is_nan())),
            )),
        )
    }

    fn whole<N: TryInto<i64>>(&mut self, name: &'static str, of: impl Fn(usize) -> Option<N>) -> &mut Self {
        self.add(name, Arc::new(Int64Array::from_iter(self.0.clone().map(|row| of(row)?.try_into().ok()))))
    }

    fn flag(&mut self, name: &'static str, of: impl Fn(usize) -> Option<bool>) -> &mut Self {
        self.add(name, Arc::new(BooleanArray::from_iter(self.0.clone().map(of))))
    }

    fn text<T: AsRef<str>>(&mut self, name: &'static str, of: impl Fn(usize) -> Option<T>) -> &mut Self {
        self.add(name, Arc::new(StringArray::from_iter(self.0.clone().map(of))))
    }

    fn span(&mut self, start: &[f64], end: &[f64]) -> &mut Self {
        self.real("start", |row| start[row])
            .real("end", |row| end[row])
            .real("duration", |row| end[row] - start[row])
    }
}

pub(crate) struct Tabulator<'a> {
    run: &'a Run,
    detection: &'a Detection,
    paths: Vec<String>,
}

/// A user-defined field, and which of a row's fields of that name it is.
type Field = (NameId, usize);

fn numbered(fields: &FieldColumn, row: usize) -> impl Iterator<Item = (Field, &[u8])> {
    fields.of(row).enumerate().map(move |(at, (name, value))| {
        ((name, fields.of(row).take(at).filter(|other| other.0 == name).count()), value)
    })
}

impl<'a> Tabulator<'a> {
    pub fn new(run: &'a Run, detection: &'a Detection) -> Self {
        let paths = ContainerPaths::new(&run.catalog);
        Self { run, detection, paths: run.catalog.container_ids().map(|id| paths.of(id)).collect() }
    }

    fn name(&self, name: NameId) -> Option<Cow<'a, str>> {
        Some(self.run.catalog.names.text(name))
    }

    fn container<'b>(&self, batch: &'b mut Batch, of: impl Fn(usize) -> ContainerId) -> &'b mut Batch {
        batch
            .text("container", |row| self.paths.get(of(row).index()))
            .whole("container_id", |row| Some(of(row).0))
            .whole("rank", |row| self.run.catalog[of(row)].rank)
    }

    fn track<'b>(&self, batch: &'b mut Batch, key: TrackKey) -> &'b mut Batch {
        let name = self.name(self.run.catalog[key.type_id].name);
        self.container(batch, |_| key.container)
            .text("type", |_| name.as_ref())
            .whole("type_id", |_| Some(key.type_id.0))
    }

    fn location(&self, batch: &mut Batch, of: impl Fn(usize) -> Location) {
        batch
            .text("file", |row| self.name(of(row).file).filter(|_| of(row).is_known()))
            .whole("line", |row| Some(of(row).line).filter(|&line| line > 0));
    }

    /// Writes the pieces of a table, after an empty batch that gives its columns even if it has no row.
    fn pieces<P>(
        &self,
        empty: &P,
        pieces: &[P],
        sink: Sink,
        shape: impl Fn(&P) -> (usize, Option<&FieldColumn>),
        fill: impl Fn(&P, &mut Batch),
    ) -> io::Result<()> {
        let mut fields: IndexMap<Field, String> = IndexMap::new();
        for (rows, column) in pieces
            .iter()
            .map(&shape)
            .filter_map(|(rows, column)| Some((rows, column.filter(|column| !column.is_empty())?)))
        {
            (0..rows)
                .flat_map(|row| numbered(column, row))
                .for_each(|(field, _)| _ = fields.entry(field).or_default());
        }
        let ranges = pieces
            .iter()
            .flat_map(|piece| (0..shape(piece).0).step_by(BATCH_ROWS).map(move |first| (piece, first)));
        for (piece, first) in [(empty, usize::MAX)].into_iter().chain(ranges) {
            let (rows, column) = shape(piece);
            let mut batch = Batch(
                if first == usize::MAX { 0..0 } else { first..rows.min(first + BATCH_ROWS) },
                Vec::new(),
            );
            fill(piece, &mut batch);
            for (&field, title) in &mut fields {
                if title.is_empty() {
                    *title = self.run.catalog.names.text(field.0).into();
                    // Readers of tables ignore case, and a link has the fields of both its ends.
                    while title.is_empty()
                        || batch.1.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(title))
                    {
                        title.push('_');
                    }
                }
                let value = |row| {
                    Some(String::from_utf8_lossy(numbered(column?, row).find(|found| found.0 == field)?.1))
                };
                batch.1.push((
                    title.clone().into(),
                    Arc::new(StringArray::from_iter(batch.0.clone().map(value))),
                ));
            }
            sink(
                RecordBatch::try_from_iter_with_nullable(
                    batch.1.into_iter().map(|(name, array)| (name, array, true)),
                )
                .map_err(io::Error::other)?,
            )?;
        }
        Ok(())
    }

    fn list(
        &self,
        rows: usize,
        fields: Option<&'a FieldColumn>,
        sink: Sink,
        fill: impl Fn(&mut Batch),
    ) -> io::Result<()> {
        self.pieces(&(0, None), &[(rows, fields)], sink, |piece| *piece, |_, batch| fill(batch))
    }

    /// `table` is one of [`NAMES`].
    pub(super) fn write(&self, table: &str, sink: Sink) -> io::Result<()> {
        let Run { catalog, tables, .. } = self.run;
        let (all, types, parts, choices, tree) = (
            &catalog.containers,
            &catalog.types,
            &tables.collectives,
            &tables.choices,
            &self.detection.table.tree,
        );
        let path_id = |path: PathId| {
            Some(self.detection.path_number(path))
                .filter(|&number| number > 0)
                .map(|number| format!("CS{number}"))
        };
        match table {
            "containers" => self.list(all.len(), Some(&catalog.container_fields), sink, |batch| {
                self.container(batch, |row| ContainerId(row as u32))
                    .whole("parent_id", |row| Some(all[row].parent?.0))
                    .text("name", |row| self.name(all[row].name));
                batch
                    .text("type", |row| self.name(catalog[all[row].type_id].name))
                    .whole("type_id", |row| Some(all[row].type_id.0));
                batch
                    .real("start", |row| all[row].start)
                    .real("end", |row| all[row].end)
                    .whole("thread", |row| all[row].thread)
                    .text("host", |row| self.name(all[row].host?));
            }),
            "types" => self.list(types.len(), None, sink, |batch| {
                batch
                    .whole("type_id", Some)
                    .whole("parent_id", |row| Some(types[row].parent?.0))
                    .text("name", |row| self.name(types[row].name))
                    .text("kind", |row| Some(types[row].kind.name()));
            }),
            "states" => self.pieces(
                &States::default(),
                &tables.states,
                sink,
                |states| (states.len(), Some(&states.fields)),
                |states, batch| {
                    self.track(batch, states.key)
                        .text("value", |row| self.name(states.value[row]))
                        .span(&states.start, &states.end)
                        .whole("depth", |row| Some(states.depth[row]));
                    self.location(batch, |row| states.location_of(row));
                },
            ),
            "events" => self.pieces(
                &Events::default(),
                &tables.events,
                sink,
                |events| (events.len(), Some(&events.fields)),
                |events, batch| {
                    self.track(batch, events.key)
                        .text("value", |row| self.name(events.value[row]))
                        .real("time", |row| events.time[row]);
                },
            ),
            "variables" => self.pieces(
                &Variables::default(),
                &tables.variables,
                sink,
                |steps| (steps.len(), Some(&steps.fields)),
                |steps, batch| {
                    self.track(batch, steps.key)
                        .real("value", |row| steps.value[row])
                        .span(&steps.start, &steps.end);
                },
            ),
            "links" => self.pieces(
                &Links::default(),
                &tables.links,
                sink,
                |links| (links.len(), Some(&links.fields)),
                |links, batch| self.links(links, batch),
            ),
            "collectives" => self.list(parts.len(), None, sink, |batch| {
                self.container(batch, |row| parts[row].container)
                    .real("start", |row| parts[row].start)
                    .real("end", |row| parts[row].end);
                batch
                    .whole("instance", |row| Some(parts[row].instance))
                    .whole("communicator", |row| Some(parts[row].communicator))
                    .whole("member", |row| Some(parts[row].member));
                batch
                    .text("pattern", |row| Some(format!("{:?}", parts[row].pattern)))
                    .flag("is_root", |row| Some(parts[row].is_root));
            }),
            "choices" => self.list(choices.len(), None, sink, |batch| {
                self.container(batch, |row| choices[row].container)
                    .real("time", |row| choices[row].time)
                    .whole("request", |row| Some(choices[row].index));
            }),
            "call_paths" => self.list(tree.len() - 1, None, sink, |batch| {
                let path = |row: usize| PathId(row as u32 + 1);
                batch
                    .whole("path_id", |row| Some(row + 1))
                    .whole("parent_id", |row| Some(tree[path(row)].caller.0).filter(|&caller| caller > 0));
                batch
                    .text("function", |row| self.name(tree[path(row)].name))
                    .text("call_path", |row| path_id(path(row)));
                self.location(batch, |row| tree[path(row)].location);
            }),
            _ => {
                let blocks =
                    Vec::from_iter(self.detection.table.blocks.iter().scan(1, |next, block| {
                        Some((std::mem::replace(next, *next + block.len()), &block[..]))
                    }));
                self.pieces(
                    &(0, &[][..]),
                    &blocks,
                    sink,
                    |block| (block.1.len(), None),
                    |&(first, block), batch| {
                        self.container(batch, |row| block[row].container)
                            .text("function", |row| self.name(tree[block[row].path].name));
                        batch
                            .text("call_path", |row| path_id(block[row].path))
                            .whole("path_id", |row| Some(block[row].path.0))
                            .whole("number", |row| Some(first + row));
                        batch
                            .real("start", |row| block[row].start)
                            .real("duration", |row| block[row].duration)
                            .real("severity", |row| block[row].severity);
                        batch.real("time_lost", |row| block[row].time_lost().unwrap_or(f64::NAN));
                        for (name, of) in [
                            ("usual", (|anomaly| anomaly.usual) as fn(&crate::model::Anomaly) -> f32),
                            ("score", |anomaly| anomaly.score),
                        ] {
                            batch.add(
                                name,
                                Arc::new(Float32Array::from_iter(
                                    block[batch.0.clone()]
                                        .iter()
                                        .map(|anomaly| Some(of(anomaly)).filter(|value| !value.is_nan())),
                                )),
                            );
                        }
                    },
                )
            }
        }
    }

    fn links(&self, links: &Links, batch: &mut Batch) {
        self.track(batch, links.key)
            .text("value", |row| self.name(links.value[row]))
            .span(&links.start, &links.end);
        batch
            .text("sender", |row| self.paths.get(links.from[row].index()))
            .text("receiver", |row| self.paths.get(links.to[row].index()));
        batch
            .whole("sender_id", |row| Some(links.from[row].0))
            .whole("receiver_id", |row| Some(links.to[row].0));
        batch
            .text("key", |row| Some(String::from_utf8_lossy(&links.keys[row])))
            .whole("bytes", |row| links.get(row).bytes)
            .flag("inferred", |_| Some(links.inferred));
        let envelope = |row: usize| links.envelopes.get(row);
        batch
            .whole("tag", |row| Some(envelope(row)?.tag))
            .whole("communicator", |row| Some(envelope(row)?.communicator));
        batch
            .flag("any_source", |row| Some(envelope(row)?.wildcard?.source))
            .flag("any_tag", |row| Some(envelope(row)?.wildcard?.tag));
        for (name, of) in [
            ("posted", (|own| own.posted) as fn(&Envelope) -> f64),
            ("chosen", |own| own.chosen),
            ("send_done", |own| own.send_done),
        ] {
            batch.real(name, |row| envelope(row).map_or(f64::NAN, of));
        }
    }
}
