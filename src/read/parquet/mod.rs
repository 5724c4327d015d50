//! The Parquet folder that `ranklens convert` wrote.

mod anomalies;
mod rows;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::rows::Table;
use super::Sink;
use super::format::{Claim, Format, Unsettled};
use super::input::{Files, Input};
use super::plan::{Piece, Plan, Planner, group, size_of};
use crate::error::{Error, Result};
use crate::model::{
    AnomalyTable, Catalog, Container, Database, FunctionTotals, Kind, Manifest, Place, ProblemKind, Problems,
    Run, Tables, TimeUnit, TypeId, label,
};

pub(super) struct Parquet;

impl Format for Parquet {
    /// No single file is a run.
    fn claim(&self, _: &mut Input) -> Result<Claim> {
        Ok(Claim::No)
    }

    fn claims_folder(&self, folder: &Path) -> bool {
        folder.join(Manifest::FILE).exists()
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        Err(Error::input(input.name, "this is one table of a run; name its folder"))
    }

    fn read_folder(&self, files: Files) -> Result<Unsettled> {
        let (plan, mut run) = ByRows::of(&files.source, 1)?;
        run.tables = plan.read_some(&plan.groups.concat(), &mut run)?;
        Ok(run.into())
    }

    fn planner(&self) -> Option<Planner> {
        Some(Planner::of::<ByRows>())
    }
}

#[derive(Serialize, Deserialize)]
struct ByRows {
    folder: PathBuf,
    /// For each piece, the row groups of a database's anomalies, or else containers.
    groups: Vec<Vec<usize>>,
}

impl Plan for ByRows {
    fn new(files: Files, least: usize) -> Result<Option<(Self, Run)>> {
        Self::of(&files.source, least).map(Some)
    }

    fn count(&self) -> usize {
        self.groups.len()
    }

    fn read(&mut self, piece: Piece, run: &mut Run, _: Sink) -> Result<Tables> {
        self.read_some(&self.groups[piece.number], run)
    }
}

impl ByRows {
    fn of(folder: &Path, least: usize) -> Result<(Self, Run)> {
        let run = outline(folder)?;
        let (table, count) = match run.database {
            Some(_) => ("anomalies", Table::open(folder, "anomalies")?.builder.metadata().num_row_groups()),
            None => ("states", run.catalog.containers.len()),
        };
        let share = size_of(&folder.join(table).with_extension("parquet")) / count.max(1) as u64;
        let mut groups = group(Vec::from_iter(0..count).chunks(1), |_| share.max(1), least);
        groups.resize(groups.len().max(1), Vec::new());
        Ok((Self { folder: folder.into(), groups }, run))
    }

    fn read_some(&self, units: &[usize], Run { catalog, database, .. }: &mut Run) -> Result<Tables> {
        let Some(database) = database else {
            let is_some = units.len() < catalog.containers.len();
            let ids = is_some.then(|| units[0] as i64..(units[0] + units.len()) as i64);
            return tables::read_tables(&self.folder, catalog, ids);
        };
        let table = Arc::make_mut(&mut database.anomalies);
        table.blocks =
            anomalies::read_anomalies(&self.folder, units, [catalog.containers.len(), table.tree.len()])?;
        Ok(Tables::default())
    }
}

fn read_manifest(path: &Path) -> Result<Manifest> {
    let text = fs::read(path).map_err(|error| Error::input(path.display(), error))?;
    let version = serde_json::from_slice::<serde_json::Value>(&text)
        .ok()
        .and_then(|manifest| manifest["format_version"].as_u64());
    if let Some(version) = version.filter(|&version| version > Manifest::VERSION.into()) {
        return Err(Error::input(
            path.display(),
            format_args!("it has format version {version}, and needs a later ranklens"),
        ));
    }
    serde_json::from_slice(&text).map_err(|error| Error::input(path.display(), error))
}

/// The run without its rows.
fn outline(folder: &Path) -> Result<Run> {
    let Manifest {
        source_format, origin, has_logical_time, time_unit, recording, problems, database, ..
    } = read_manifest(&folder.join(Manifest::FILE))?;
    let mut run = Run::new("parquet", read_catalog(folder)?, Tables::default(), Problems::default());
    for (name, count, place, cause, action) in problems {
        let kind = ProblemKind { name: label(&name), action: label(&action) };
        run.problems.note_many(&kind, count, Place::File(place, None), || cause);
    }
    if let Some(stored) = database {
        let totals = |(name, count, exclusive, inclusive): (String, _, _, _)| FunctionTotals {
            name: run.catalog.names.intern(name.as_bytes()),
            count,
            exclusive,
            inclusive,
        };
        run.database = Some(Database {
            functions: stored.functions.into_iter().map(totals).collect(),
            anomalies: Arc::new(AnomalyTable {
                tree: anomalies::read_tree(folder, &mut run.catalog)?,
                blocks: Vec::new(),
            }),
            collections: stored.collections,
            facts: stored.facts,
            store: None,
        });
    }
    run.catalog.time_unit = match time_unit {
        Some(unit) => unit,
        None if has_logical_time => TimeUnit::Logical,
        None => TimeUnit::guess(&run.catalog),
    };
    // Tables that were made of tables may have begun as Paje.
    let is_unit_open = ["paje", "parquet"].contains(&source_format.as_str());
    Ok(Run { origin, is_unit_open, recording, ..run })
}

fn read_catalog(folder: &Path) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    Table::open(folder, "types")?.rows("kind", |row| {
        let kinds = [Kind::Container, Kind::State, Kind::Event, Kind::Variable, Kind::Link];
        let kind = kinds.into_iter().find(|kind| Some(kind.name()) == row.text("kind"))?;
        if row.whole::<u32>("type_id")? > 0 {
            catalog.named_type(row.text("name")?, kind, TypeId(row.below("parent_id", catalog.types.len())?));
        }
        Some(())
    })?;
    let root = catalog.containers.remove(0);
    Table::open(folder, "containers")?.rows("host", |row| {
        let (name, id) = (row.name("name", &mut catalog.names)?, catalog.containers.len());
        let container = Container {
            clock: None,
            name,
            alias: name,
            type_id: TypeId(row.below("type_id", catalog.types.len())?),
            parent: if id == 0 { None } else { Some(row.container("parent_id", &catalog)?) },
            start: row.time("start")?,
            end: row.time("end")?,
            rank: row.whole("rank"),
            thread: row.whole("thread"),
            host: row.name("host", &mut catalog.names),
        };
        catalog.add_container(container);
        row.add_fields(&mut catalog.container_fields, id, &mut catalog.names);
        Some(())
    })?;
    catalog.containers.extend(catalog.containers.is_empty().then_some(root));
    Ok(catalog)
}
