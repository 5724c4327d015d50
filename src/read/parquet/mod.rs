//! The Parquet folder that `ranklens convert` wrote.

mod anomalies;
mod rows;
mod shelf;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::rows::Table;
pub(crate) use self::shelf::Shelf;
use super::Sink;
use super::format::{Claim, Format, Unsettled};
use super::input::{Files, Input};
use super::plan::{Piece, Plan, Planner, group, size_of};
use super::stored::{Assembly, CatalogDraft};
use crate::error::{Error, Result};
use crate::model::{AnomalyTable, Catalog, Database, FunctionTotals, Manifest, Run, Tables};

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
    version: u32,
    /// The tables of facts that the folder has.
    facts: Vec<String>,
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
        let manifest = read_manifest(&folder.join(Manifest::FILE))?;
        let version = manifest.format_version;
        let facts = Assembly::FACTS.into_iter().filter(|table| manifest.has_table(table));
        let facts = facts.map(String::from).collect();
        let run = outline(folder, manifest)?;
        let size = |table: &str| size_of(&folder.join(table).with_extension("parquet"));
        let (bytes, count) = match run.database {
            Some(_) => (size("anomalies"), Table::open(folder, "anomalies")?.group_count()),
            None => (size("states") + size("samples"), run.catalog.containers.len()),
        };
        let share = bytes / count.max(1) as u64;
        let mut groups = group(Vec::from_iter(0..count).chunks(1), |_| share.max(1), least);
        groups.resize(groups.len().max(1), Vec::new());
        Ok((Self { folder: folder.into(), version, facts, groups }, run))
    }

    fn read_some(&self, units: &[usize], Run { catalog, database, .. }: &mut Run) -> Result<Tables> {
        let Some(database) = database else {
            let is_some = units.len() < catalog.containers.len();
            let ids = is_some.then(|| units[0] as i64..(units[0] + units.len()) as i64);
            let Self { folder, version, facts, .. } = self;
            return tables::Selection { folder, version: *version, facts, ids }.read(catalog);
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
fn outline(folder: &Path, mut manifest: Manifest) -> Result<Run> {
    let catalog = read_catalog(folder, &manifest)?;
    let database = manifest.database.take();
    let mut run = manifest.into_outline("parquet", catalog);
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
    Ok(run)
}

fn read_catalog(folder: &Path, manifest: &Manifest) -> Result<Catalog> {
    let mut draft = CatalogDraft::default();
    Table::open(folder, "types")?.plain_rows(|row| draft.add_type(&row))?;
    let last = if manifest.format_version == 1 { "host" } else { "cores" };
    Table::open(folder, "containers")?.rows(last, |row| draft.add_container(&row))?;
    if manifest.has_table("communicators") {
        Table::open(folder, "communicators")?.plain_rows(|row| draft.add_communicator(&row))?;
    }
    if manifest.has_table("stacks") {
        Table::open(folder, "stacks")?.plain_rows(|row| draft.add_stack(&row))?;
    }
    draft.finish().ok_or_else(|| Table::changed(&folder.join("containers.parquet")))
}
