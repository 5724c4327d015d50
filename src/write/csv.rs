//! CSV that a spreadsheet can open safely.

use std::borrow::Cow;
use std::io::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Schema};
use rayon::prelude::*;

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number(text);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Rust also parses `-inf` and `-nan`, which are formulas to a spreadsheet.
fn is_number(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_digit() || last == '.') && text.parse::<f64>().is_ok()
}

pub(super) fn write_header(out: impl Write, schema: &Schema) -> io::Result<()> {
    let mut rows = csv::Writer::from_writer(out);
    rows.write_record(schema.fields().iter().map(|field| inert(field.name()).into_owned()))?;
    rows.flush()
}

pub(super) fn write_rows(mut out: impl Write, batch: &RecordBatch) -> io::Result<()> {
    const CHUNK: usize = 1024;
    let format = |first: usize| {
        let (mut rows, mut text) = (csv::Writer::from_writer(Vec::new()), Vec::new());
        for row in first..batch.num_rows().min(first + CHUNK) {
            for column in batch.columns() {
                text.clear();
                write_cell(&mut text, column, row)?;
                rows.write_field(&text)?;
            }
            rows.write_record(None::<&[u8]>)?;
        }
        rows.into_inner().map_err(|error| error.into_error())
    };
    let texts: io::Result<Vec<_>> =
        (0..batch.num_rows()).into_par_iter().step_by(CHUNK).map(format).collect();
    texts?.iter().try_for_each(|text| out.write_all(text))
}

fn write_cell(out: &mut Vec<u8>, column: &dyn Array, row: usize) -> io::Result<()> {
    match column.data_type() {
        _ if column.is_null(row) => Ok(()),
        DataType::Float64 => write!(out, "{:?}", column.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => write!(out, "{:?}", column.as_primitive::<Float32Type>().value(row)),
        DataType::Int64 => write!(out, "{}", column.as_primitive::<Int64Type>().value(row)),
        DataType::Boolean => write!(out, "{}", column.as_boolean().value(row)),
        _ => out.write_all(inert(column.as_string::<i32>().value(row)).as_bytes()),
    }
}
