//! The Parquet folder that `ranklens convert` wrote.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::model::{
    Anomaly, AnomalyTable, Catalog, Choice, Collective, Container, ContainerId, Database, Envelope, Events,
    FieldColumn, Frame, FunctionTotals, Kind, Link, Links, Location, Manifest, NameId, Names, PathId,
    Pattern, Place, ProblemKind, Problems, Run, States, Tables, TrackKey, TypeId, Variables, Wildcard,
};

/// One row. A column that is missing, null or of another type gives None.
#[derive(Clone, Copy)]
struct Row<'a>(&'a RecordBatch, usize);

fn column<'a, A: 'static>(batch: &'a RecordBatch, name: &str) -> Option<&'a A> {
    batch.column_by_name(name)?.as_any().downcast_ref()
}

impl<'a> Row<'a> {
    fn present<A: Array + 'static>(self, name: &str) -> Option<&'a A> {
        column::<A>(self.0, name).filter(|column| column.is_valid(self.1))
    }

    fn real(self, name: &str) -> Option<f64> {
        Some(self.present::<Float64Array>(name)?.value(self.1))
    }

    fn whole<N: TryFrom<i64>>(self, name: &str) -> Option<N> {
        self.present::<Int64Array>(name)?.value(self.1).try_into().ok()
    }

    fn below(self, name: &str, count: usize) -> Option<u32> {
        self.whole(name).filter(|&id: &u32| (id as usize) < count)
    }

    fn flag(self, name: &str) -> Option<bool> {
        Some(self.present::<BooleanArray>(name)?.value(self.1))
    }

    fn text(self, name: &str) -> Option<&'a str> {
        Some(self.present::<StringArray>(name)?.value(self.1))
    }

    fn name(self, name: &str, names: &mut Names) -> Option<NameId> {
        Some(names.intern(self.text(name)?.as_bytes()))
    }

    fn location(self, names: &mut Names) -> Location {
        Location { file: self.name("file", names).unwrap_or_default(), line: self.whole("line").unwrap_or(0) }
    }

    fn container(self, name: &str, catalog: &Catalog) -> Option<ContainerId> {
        self.below(name, catalog.containers.len()).map(ContainerId)
    }

    fn key(self, catalog: &Catalog) -> Option<TrackKey> {
        Some(TrackKey {
            container: self.container("container_id", catalog)?,
            type_id: TypeId(self.below("type_id", catalog.types.len())?),
        })
    }

    /// The columns after the last one of ours are user-defined fields.
    fn add_fields(self, last: &str, fields: &mut FieldColumn, row: usize, names: &mut Names) {
        for title in self
            .0
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name())
            .skip_while(|title| *title != last)
            .skip(1)
        {
            fields.add(
                row,
                self.text(title)
                    .map(|value| (names.intern(title.trim_end_matches('_').as_bytes()), value.as_bytes())),
            );
        }
    }
}

fn open(path: &Path) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let file = File::open(path).map_err(|error| Error::input(path.display(), error))?;
    Ok(ParquetRecordBatchReaderBuilder::try_new(file)
        .map_err(|error| Error::input(path.display(), error))?
        .with_batch_size(1 << 15))
}

fn batches(
    path: &Path,
    builder: ParquetRecordBatchReaderBuilder<File>,
    mut take: impl FnMut(&RecordBatch) -> Option<()>,
) -> Result<()> {
    for batch in builder.build().map_err(|error| Error::input(path.display(), error))? {
        let changed =
            || Error::input(path.display(), "a row is not as ranklens wrote it; convert the source again");
        take(&batch.map_err(|error| Error::input(path.display(), error))?).ok_or_else(changed)?;
    }
    Ok(())
}

fn rows(folder: &Path, table: &str, mut take: impl FnMut(Row) -> Option<()>) -> Result<()> {
    let path = folder.join(table).with_extension("parquet");
    batches(&path, open(&path)?, |batch| (0..batch.num_rows()).try_for_each(|row| take(Row(batch, row))))
}

/// The last track if it is the one that `fits`, or else a new one.
fn track<T>(tracks: &mut Vec<T>, fits: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    if !tracks.last().is_some_and(fits) {
        tracks.push(new());
    }
    tracks.last_mut().expect("there is one")
}

pub(super) fn read(folder: &Path) -> Result<Run> {
    let path = folder.join(Manifest::FILE);
    let text = fs::read(&path).map_err(|error| Error::input(path.display(), error))?;
    let version = serde_json::from_slice::<serde_json::Value>(&text)
        .ok()
        .and_then(|manifest| manifest["format_version"].as_u64());
    if let Some(version) = version.filter(|&version| version > Manifest::VERSION.into()) {
        return Err(Error::input(
            path.display(),
            format_args!("it has format version {version}, and needs a later ranklens"),
        ));
    }
    let manifest: Manifest =
        serde_json::from_slice(&text).map_err(|error| Error::input(path.display(), error))?;
    let (mut catalog, mut problems) = (read_catalog(folder)?, Problems::default());
    let tables = read_tables(folder, &mut catalog)?;
    for (name, count, place, cause, action) in manifest.problems {
        let kind = Box::leak(Box::new(ProblemKind { name: name.leak(), action: action.leak() }));
        problems.note_many(kind, count, Place::File(place, None), || cause);
    }
    let database = manifest.database.map(|stored| {
        let totals = |(name, count, exclusive, inclusive): (String, _, _, _)| FunctionTotals {
            name: catalog.names.intern(name.as_bytes()),
            count,
            exclusive,
            inclusive,
        };
        let functions = stored.functions.into_iter().map(totals).collect();
        Ok::<_, Error>(Database {
            anomalies: Arc::new(read_anomalies(folder, &mut catalog)?),
            collections: stored.collections,
            facts: stored.facts,
            functions,
            store: None,
        })
    });
    let (database, Manifest { origin, has_logical_time, recording, .. }) =
        (database.transpose()?, Manifest { problems: Vec::new(), database: None, ..manifest });
    Ok(Run {
        origin,
        has_logical_time,
        recording,
        database,
        ..Run::new("parquet", catalog, tables, problems)
    })
}

fn read_catalog(folder: &Path) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    rows(folder, "types", |row| {
        let kind = [Kind::Container, Kind::State, Kind::Event, Kind::Variable, Kind::Link]
            .into_iter()
            .find(|kind| Some(kind.name()) == row.text("kind"))?;
        if row.whole::<u32>("type_id")? > 0 {
            catalog.named_type(row.text("name")?, kind, TypeId(row.below("parent_id", catalog.types.len())?));
        }
        Some(())
    })?;
    let root = catalog.containers.remove(0);
    rows(folder, "containers", |row| {
        let (name, host, id) = (
            row.name("name", &mut catalog.names)?,
            row.name("host", &mut catalog.names),
            catalog.containers.len(),
        );
        let parent = if id == 0 { None } else { Some(row.container("parent_id", &catalog)?) };
        let (type_id, start, end) =
            (TypeId(row.below("type_id", catalog.types.len())?), row.real("start")?, row.real("end")?);
        catalog.add_container(Container {
            name,
            alias: name,
            type_id,
            parent,
            start,
            end,
            rank: row.whole("rank"),
            thread: row.whole("thread"),
            host,
        });
        row.add_fields("host", &mut catalog.container_fields, id, &mut catalog.names);
        Some(())
    })?;
    catalog.containers.extend(catalog.containers.is_empty().then_some(root));
    Ok(catalog)
}

fn read_tables(folder: &Path, catalog: &mut Catalog) -> Result<Tables> {
    let mut tables = Tables::default();
    rows(folder, "states", |row| {
        let key = row.key(catalog)?;
        let states =
            track(&mut tables.states, |states| states.key == key, || States { key, ..States::default() });
        let depth = row.below("depth", states.depth.last().map_or(1, |&last| last as usize + 2))?;
        let added =
            states.push(row.real("start")?, row.real("end")?, row.name("value", &mut catalog.names)?, depth);
        if let Some(location) = Some(row.location(&mut catalog.names)).filter(|location| location.is_known())
        {
            states.location.resize(added, Location::default());
            states.location.push(location);
        }
        row.add_fields("line", &mut states.fields, added, &mut catalog.names);
        Some(())
    })?;
    rows(folder, "events", |row| {
        let key = row.key(catalog)?;
        let events =
            track(&mut tables.events, |events| events.key == key, || Events { key, ..Events::default() });
        row.add_fields("time", &mut events.fields, events.time.len(), &mut catalog.names);
        events.push(row.real("time")?, row.name("value", &mut catalog.names)?);
        Some(())
    })?;
    rows(folder, "variables", |row| {
        let key = row.key(catalog)?;
        let steps = track(
            &mut tables.variables,
            |steps| steps.key == key,
            || Variables { key, ..Variables::default() },
        );
        row.add_fields("duration", &mut steps.fields, steps.start.len(), &mut catalog.names);
        steps.start.push(row.real("start")?);
        steps.end.push(row.real("end")?);
        steps.value.push(row.real("value").unwrap_or(f64::NAN));
        Some(())
    })?;
    rows(folder, "links", |row| {
        let (key, inferred) = (row.key(catalog)?, row.flag("inferred")?);
        let links = track(
            &mut tables.links,
            |links| (links.key, links.inferred) == (key, inferred) && links.len() < 1 << 15,
            || Links::new(key),
        );
        let (from, to, value) = (
            row.container("sender_id", catalog)?,
            row.container("receiver_id", catalog)?,
            row.name("value", &mut catalog.names)?,
        );
        let added = links.push(
            &Link {
                start: row.real("start")?,
                end: row.real("end")?,
                value,
                from,
                to,
                bytes: row.whole("bytes"),
            },
            row.text("key")?.as_bytes(),
        );
        links.inferred = inferred;
        if let Some(posted) = row.real("posted") {
            let wildcard =
                row.flag("any_source").zip(row.flag("any_tag")).map(|(source, tag)| Wildcard { source, tag });
            let (chosen, send_done) = (row.real("chosen")?, row.real("send_done").unwrap_or(f64::NAN));
            links.envelopes.push(Envelope {
                posted,
                chosen,
                send_done,
                tag: row.whole("tag")?,
                communicator: row.whole("communicator")?,
                wildcard,
            });
        }
        row.add_fields("send_done", &mut links.fields, added, &mut catalog.names);
        Some(())
    })?;
    rows(folder, "collectives", |row| {
        let earlier = tables.collectives.last().map_or(0, |last| last.instance);
        tables.collectives.push(Collective {
            start: row.real("start")?,
            end: row.real("end").unwrap_or(f64::NAN),
            container: row.container("container_id", catalog)?,
            instance: row.whole("instance").filter(|instance| (earlier..=earlier + 1).contains(instance))?,
            communicator: row.whole("communicator")?,
            member: row.whole("member")?,
            pattern: serde_json::from_value::<Pattern>(row.text("pattern")?.into()).ok()?,
            is_root: row.flag("is_root")?,
        });
        Some(())
    })?;
    rows(folder, "choices", |row| {
        tables.choices.push(Choice {
            time: row.real("time")?,
            container: row.container("container_id", catalog)?,
            index: row.whole("request")?,
        });
        Some(())
    })?;
    Ok(tables)
}

/// There may be many millions, so only numbers are read, by columns and in parallel.
fn read_anomalies(folder: &Path, catalog: &mut Catalog) -> Result<AnomalyTable> {
    let mut table = AnomalyTable::default();
    rows(folder, "call_paths", |row| {
        let caller = PathId(row.below("parent_id", table.tree.len()).unwrap_or(0));
        table.tree.intern(Frame {
            caller,
            name: row.name("function", &mut catalog.names)?,
            location: row.location(&mut catalog.names),
        });
        Some(())
    })?;
    let path = folder.join("anomalies.parquet");
    let of_group = |group: usize| {
        let (builder, mut blocks) = (open(&path)?, Vec::new());
        let mask = ProjectionMask::columns(
            builder.parquet_schema(),
            ["container_id", "path_id", "start", "duration", "severity", "usual", "score"],
        );
        batches(&path, builder.with_row_groups(vec![group]).with_projection(mask), |batch| {
            let [containers, paths] =
                [column::<Int64Array>(batch, "container_id")?, column(batch, "path_id")?];
            let [start, duration, severity] = [
                column::<Float64Array>(batch, "start")?,
                column(batch, "duration")?,
                column(batch, "severity")?,
            ];
            let [usual, score] = [column::<Float32Array>(batch, "usual")?, column(batch, "score")?];
            let is_within = |ids: &Int64Array, first: i64, end: usize| {
                ids.values().iter().all(|id| (first..end as i64).contains(id))
            };
            let small =
                |column: &Float32Array, row| if column.is_valid(row) { column.value(row) } else { f32::NAN };
            let anomaly = |row| Anomaly {
                start: start.value(row),
                duration: duration.value(row),
                severity: severity.value(row),
                usual: small(usual, row),
                score: small(score, row),
                path: PathId(paths.value(row) as u32),
                container: ContainerId(containers.value(row) as u32),
                place: 0,
            };
            (is_within(containers, 0, catalog.containers.len()) && is_within(paths, 1, table.tree.len()))
                .then(|| blocks.push((0..batch.num_rows()).map(anomaly).collect()))
        })?;
        Ok(blocks)
    };
    let groups: Vec<Vec<Vec<Anomaly>>> =
        (0..open(&path)?.metadata().num_row_groups()).into_par_iter().map(of_group).collect::<Result<_>>()?;
    table.blocks = groups.into_iter().flatten().collect();
    Ok(table)
}
