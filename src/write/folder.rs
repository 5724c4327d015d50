//! A folder of Parquet or CSV tables. Each table is written in numbered parts, maybe by several
//! processes, and those are joined at the end.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ::parquet::arrow::ArrowWriter;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use super::tables::{OF_ROWS, OTHERS, Tabulator};
use super::{FolderTarget, Scratch, UserFields, csv, parquet};
use crate::analysis::anomalies::{Detection, Settings};
use crate::error::Result;
use crate::folders::entries;
use crate::model::{Catalog, Manifest, Problems, Run, Tables};
use crate::progress::Step;

const TABLES: &str = "tables";
/// The number of the part that follows those of all pieces.
const LAST_PART: usize = u32::MAX as usize;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parts {
    folder: PathBuf,
    as_parquet: bool,
}

enum Writer {
    Parquet(Box<ArrowWriter<File>>),
    Csv(File),
}

/// It gets its name when it is complete, since a worker may die.
pub(crate) struct Part {
    path: PathBuf,
    as_parquet: bool,
    open: Option<(Writer, TempPath)>,
}

impl Parts {
    pub fn part(&self, table: &str, number: usize) -> Part {
        Part {
            path: self.folder.join(table).join(format!("{number:010}")),
            as_parquet: self.as_parquet,
            open: None,
        }
    }

    /// Moves the rows of all parts of a table into one file.
    fn join(&self, table: &str, schema: SchemaRef, path: &Path) -> io::Result<()> {
        let parts = Vec::from_iter(entries(&self.folder.join(table)));
        if !self.as_parquet {
            let mut whole = File::create(path)?;
            csv::write_header(&whole, &schema)?;
            let append = |part| io::copy(&mut File::open(part)?, &mut whole).and(fs::remove_file(part));
            return parts.iter().try_for_each(append);
        }
        match &parts[..] {
            [] => parquet::writer(File::create(path)?, schema)?.close().map(drop).map_err(parquet::plain),
            [only] => fs::rename(only, path),
            _ => parquet::join(&parts, File::create(path)?).map_err(parquet::plain),
        }
    }
}

impl Part {
    pub fn add(&mut self, batch: RecordBatch) -> io::Result<()> {
        let (writer, _) = match &mut self.open {
            _ if batch.num_rows() == 0 => return Ok(()),
            Some(open) => open,
            none => {
                let (file, path) = tempfile::Builder::new()
                    .make_in(self.path.with_file_name(".."), |path| File::create_new(path))
                    .map(NamedTempFile::into_parts)?;
                let writer = match self.as_parquet {
                    true => Writer::Parquet(Box::new(parquet::writer(file, batch.schema())?)),
                    false => Writer::Csv(file),
                };
                none.insert((writer, path))
            }
        };
        match writer {
            Writer::Parquet(writer) => writer.write(&batch).map_err(parquet::plain),
            Writer::Csv(file) => csv::write_rows(file, &batch),
        }
    }

    pub fn close(self) -> io::Result<()> {
        let Some((writer, written)) = self.open else { return Ok(()) };
        if let Writer::Parquet(writer) = writer {
            writer.close().map_err(parquet::plain)?;
        }
        Ok(written.persist(self.path)?)
    }
}

fn table_names() -> impl Iterator<Item = &'static str> {
    OF_ROWS.into_iter().chain(OTHERS)
}

fn file_of(folder: &Path, table: &str, as_parquet: bool) -> PathBuf {
    folder.join(table).with_extension(if as_parquet { "parquet" } else { "csv" })
}

fn files_of(folder: &Path, as_parquet: bool) -> Vec<PathBuf> {
    let tables = table_names().map(|table| file_of(folder, table, as_parquet));
    tables.chain(as_parquet.then(|| folder.join(Manifest::FILE))).collect()
}

/// The files that a conversion replaces. Those of a manifest are provably ours. CSV with our columns may
/// have been edited, so it goes only where its name is needed.
fn earlier_files(folder: &Path, as_parquet: bool) -> Vec<PathBuf> {
    let manifest = fs::read(folder.join(Manifest::FILE)).unwrap_or_default();
    let manifest = serde_json::from_slice::<Manifest>(&manifest).ok();
    let is_listed = |path: &PathBuf| {
        let table = path.file_stem().unwrap_or_default().to_string_lossy();
        manifest.as_ref().is_some_and(|manifest| manifest.has_table(&table))
    };
    let parquet = files_of(folder, true).into_iter().filter(is_listed);
    let is_plain = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| found.is_file());
    let csv = table_names().zip(files_of(folder, false)).filter(|(table, path)| {
        !as_parquet && is_plain(path) && has_our_columns(path, table).unwrap_or(false)
    });
    parquet.filter(is_plain).chain(csv.map(|(_, path)| path)).collect()
}

fn has_our_columns(path: &Path, table: &str) -> Result<bool> {
    // Later releases and users' fields add columns at the end.
    const LEADING: usize = 4;
    let blank = Run::new("", Catalog::default(), Tables::default(), Problems::default());
    let (detection, mut header) = (Detection::new(&blank, &Settings::default())?, String::new());
    Tabulator::new(&blank.catalog, &UserFields::default()).write(
        table,
        &blank.tables,
        &detection,
        &mut |batch| {
            header = batch.schema().fields().iter().take(LEADING).map(|field| field.name()).join(",");
            Ok(())
        },
    )?;
    let mut start = Vec::new();
    File::open(path)?.take(header.len() as u64).read_to_end(&mut start)?;
    Ok(start == header.as_bytes())
}

pub(crate) struct Folder<'a> {
    scratch: Scratch,
    target: &'a FolderTarget,
    pub parts: Parts,
}

impl<'a> Folder<'a> {
    /// Refuses before any work is done.
    pub fn check(target: &FolderTarget, as_parquet: bool) -> Result<()> {
        target.check(&earlier_files(target.path(), as_parquet), &files_of(target.path(), as_parquet))
    }

    pub fn create(target: &'a FolderTarget, as_parquet: bool) -> Result<Self> {
        let scratch = target.scratch()?;
        let parts = Parts { folder: scratch.path("parts"), as_parquet };
        table_names()
            .map(|name| parts.folder.join(name))
            .chain([scratch.path(TABLES)])
            .try_for_each(fs::create_dir_all)?;
        Ok(Self { scratch, target, parts })
    }

    /// Adds the rows that `run` and `detection` hold to the parts that there are, and puts all in place.
    pub fn finish(self, run: &Run, fields: &UserFields, detection: &Detection) -> Result<()> {
        let (tabulator, tables) = (Tabulator::new(&run.catalog, fields), self.scratch.path(TABLES));
        let step = Step::counted("writing", run.tables.rows());
        OF_ROWS.par_iter().chain(&OTHERS).with_max_len(1).try_for_each(|table| {
            let (mut part, mut schema) = (self.parts.part(table, LAST_PART), None);
            tabulator.write(table, &run.tables, detection, &mut |batch| {
                schema = Some(batch.schema());
                step.advance(batch.num_rows());
                part.add(batch)
            })?;
            part.close()?;
            let whole = file_of(&tables, table, self.parts.as_parquet);
            self.parts.join(table, schema.expect("a table has a batch"), &whole)
        })?;
        if self.parts.as_parquet {
            fs::write(
                tables.join(Manifest::FILE),
                serde_json::to_vec_pretty(&Manifest::of(run)).map_err(io::Error::from)?,
            )?;
        }
        self.target.publish(&tables, &earlier_files(self.target.path(), self.parts.as_parquet))
    }
}
