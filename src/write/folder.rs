//! A folder of Parquet or CSV tables. Each table is written in numbered parts, maybe by several
//! processes, and those are joined at the end.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ::parquet::arrow::ArrowWriter;
use arrow_array::RecordBatch;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use super::tables::{OF_ROWS, OTHERS, Tabulator};
use super::{Scratch, UserFields, csv, parquet};
use crate::analysis::anomalies::Detection;
use crate::error::{Error, Result};
use crate::folders::entries;
use crate::model::{Manifest, Run};

const TABLES: &str = "tables";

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

pub(crate) struct Folder {
    scratch: Scratch,
    target: PathBuf,
    earlier: Vec<PathBuf>,
    pub parts: Parts,
}

impl Folder {
    pub fn create(target: &Path, as_parquet: bool) -> Result<Self> {
        let names = OF_ROWS.iter().chain(&OTHERS);
        let is_ours = |path: &Path| {
            path.ends_with(Manifest::FILE)
                || path.file_stem().is_some_and(|stem| names.clone().any(|name| stem == *name))
        };
        let earlier = if target.is_file() { vec![target.into()] } else { entries(target).collect() };
        if let Some(other) = earlier.iter().find(|path| !is_ours(path)) {
            return Err(Error::Usage(format!(
                "{} is no table of ours, so it is not replaced; choose another place",
                other.display()
            )));
        }
        let scratch = Scratch::beside(target).map_err(|error| super::file::naming(target, &error))?;
        let parts = Parts { folder: scratch.path("parts"), as_parquet };
        names
            .map(|name| parts.folder.join(name))
            .chain([scratch.path(TABLES)])
            .try_for_each(fs::create_dir_all)?;
        Ok(Self { scratch, target: target.into(), earlier, parts })
    }

    /// Adds the rows that `run` and `detection` hold to the parts that there are, and puts all in place.
    pub fn finish(self, run: &Run, fields: &UserFields, detection: &Detection) -> Result<()> {
        let (tabulator, tables) = (Tabulator::new(&run.catalog, fields), self.scratch.path(TABLES));
        OF_ROWS.par_iter().chain(&OTHERS).with_max_len(1).try_for_each(|table| {
            let (mut part, mut schema) = (self.parts.part(table, u32::MAX as usize), None);
            tabulator.write(table, &run.tables, detection, &mut |batch| {
                schema = Some(batch.schema());
                part.add(batch)
            })?;
            part.close()?;
            let (schema, parts) = (
                schema.expect("a table has a batch"),
                Vec::from_iter(entries(&self.parts.folder.join(table))),
            );
            let path =
                tables.join(table).with_extension(if self.parts.as_parquet { "parquet" } else { "csv" });
            match (&parts[..], self.parts.as_parquet) {
                ([], true) => {
                    parquet::writer(File::create(path)?, schema)?.close().map(drop).map_err(parquet::plain)
                }
                ([only], true) => fs::rename(only, path),
                (_, true) => parquet::join(&parts, File::create(path)?).map_err(parquet::plain),
                (_, false) => {
                    let mut whole = File::create(path)?;
                    csv::write_header(&whole, &schema)?;
                    parts.iter().try_for_each(|part| {
                        io::copy(&mut File::open(part)?, &mut whole).and(fs::remove_file(part))
                    })
                }
            }
        })?;
        if self.parts.as_parquet {
            fs::write(
                tables.join(Manifest::FILE),
                serde_json::to_vec_pretty(&Manifest::of(run)).map_err(io::Error::from)?,
            )?;
        }
        Ok(self.scratch.publish(TABLES, &self.target, &self.earlier)?)
    }
}
