//! A folder of Parquet or CSV tables. It appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rayon::prelude::*;

use super::csv::inert;
use super::tables::{NAMES, Tabulator};
use crate::analysis::anomalies::Detection;
use crate::error::{Error, Result};
use crate::model::{Manifest, Run};

pub(crate) fn write_tables(folder: &Path, run: &Run, detection: &Detection, as_parquet: bool) -> Result<()> {
    let is_ours = |path: &Path| {
        path.ends_with(Manifest::FILE)
            || path.file_stem().is_some_and(|stem| NAMES.iter().any(|name| stem == *name))
    };
    let earlier = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
    if let Some(other) = earlier.iter().find(|path| !is_ours(path)) {
        return Err(Error::Usage(format!(
            "{} is no table of ours, so its folder is not replaced; choose another",
            other.display()
        )));
    }
    let scratch = tempfile::Builder::new()
        .prefix(".ranklens-")
        .tempdir_in(folder.parent().unwrap_or(Path::new(".")))?;
    let tabulator = Tabulator::new(run, detection);
    NAMES.par_iter().with_max_len(1).try_for_each(|table| {
        let file = File::create(scratch.path().join(table).with_extension(if as_parquet {
            "parquet"
        } else {
            "csv"
        }))?;
        if as_parquet { write_parquet(file, &tabulator, table) } else { write_csv(file, &tabulator, table) }
    })?;
    if as_parquet {
        fs::write(
            scratch.path().join(Manifest::FILE),
            serde_json::to_vec_pretty(&Manifest::of(run)).map_err(io::Error::from)?,
        )?;
    }
    earlier.iter().try_for_each(fs::remove_file)?;
    Ok(fs::rename(scratch.path(), folder)?)
}

fn write_parquet(file: File, tabulator: &Tabulator, table: &str) -> io::Result<()> {
    let mut writer = None;
    tabulator.write(table, &mut |batch| {
        let properties = || WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = match &mut writer {
            Some(writer) => writer,
            none => none.insert(ArrowWriter::try_new(&file, batch.schema(), Some(properties()))?),
        };
        Ok(writer.write(&batch)?)
    })?;
    Ok(writer.map(ArrowWriter::close).transpose().map(drop)?)
}

fn write_csv(file: File, tabulator: &Tabulator, table: &str) -> io::Result<()> {
    let (mut rows, mut is_first) = (::csv::Writer::from_writer(BufWriter::new(file)), true);
    tabulator.write(table, &mut |batch: RecordBatch| {
        if std::mem::take(&mut is_first) {
            rows.write_record(batch.schema().fields().iter().map(|field| inert(field.name()).into_owned()))?;
        }
        (0..batch.num_rows()).try_for_each(|row| {
            Ok(rows.write_record(batch.columns().iter().map(|column| cell(column, row)))?)
        })
    })?;
    rows.flush()
}

fn cell(column: &dyn Array, row: usize) -> String {
    match column.data_type() {
        _ if column.is_null(row) => String::new(),
        DataType::Float64 => format!("{:?}", column.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => format!("{:?}", column.as_primitive::<Float32Type>().value(row)),
        DataType::Int64 => column.as_primitive::<Int64Type>().value(row).to_string(),
        DataType::Boolean => column.as_boolean().value(row).to_string(),
        _ => inert(column.as_string::<i32>().value(row)).into(),
    }
}
