//! Parquet files.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

/// Keeps the kind of an error such as a full disk.
pub(super) fn plain(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => inner.downcast().map_or_else(io::Error::other, |inner| *inner),
        other => other.into(),
    }
}

pub(super) fn writer(file: File, schema: SchemaRef) -> Result<ArrowWriter<File>, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(Some(1 << 18));
    // These hardly repeat, so a dictionary would only cost time.
    for name in
        ["start", "end", "time", "posted", "chosen", "send_done", "since", "cpu", "key", "position", "number"]
    {
        properties = properties.set_column_dictionary_enabled(name.into(), false);
    }
    for name in ["position", "number"] {
        if schema.field_with_name(name).is_ok_and(|field| *field.data_type() == DataType::Int64) {
            properties = properties.set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    ArrowWriter::try_new(file, schema, Some(properties.build()))
}

/// Copies the row groups of files that have one schema, without decoding them.
pub(super) fn join(parts: &[PathBuf], target: File) -> Result<(), ParquetError> {
    let open = |part| ParquetRecordBatchReaderBuilder::try_new(File::open(part)?);
    let (mut whole, _) = writer(target, open(&parts[0])?.schema().clone())?.into_serialized_writer()?;
    for part in parts {
        let file = File::open(part)?;
        for group in open(part)?.metadata().row_groups() {
            let mut copy = whole.next_row_group()?;
            for column in group.columns() {
                let chunk = ColumnCloseResult {
                    bytes_written: column.compressed_size() as u64,
                    rows_written: group.num_rows() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                copy.append_column(&file, chunk)?;
            }
            copy.close()?;
        }
        std::fs::remove_file(part)?;
    }
    whole.close().map(drop)
}
