//! Parquet folders whose cells and rows were edited. The bytes of Parquet itself are the library's matter.

#![no_main]

use std::fs::File;
use std::sync::{Arc, LazyLock};

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use ranklens_fuzz::SAMPLE;

const NAMES: [&str; 5] = ["states", "containers", "types", "links", "collectives"];

/// The sample's tables that have rows, and choices, which it lacks.
static TABLES: LazyLock<Vec<(&str, RecordBatch)>> = LazyLock::new(|| {
    let read = |name| {
        let file = File::open(format!("{SAMPLE}/{name}.parquet")).unwrap();
        (name, ParquetRecordBatchReader::try_new(file, 1 << 20).unwrap().next().unwrap().unwrap())
    };
    let tables = NAMES.map(read);
    let [containers, times] = ["container_id", "start"].map(|name| tables[0].1[name].clone());
    let requests = Int64Array::from_iter((0..times.len()).map(|row| (row % 9 == 0).then_some(1)));
    let columns = [("container_id", containers), ("time", times), ("request", Arc::new(requests))];
    let choices = RecordBatch::try_from_iter_with_nullable(columns.map(|(name, cells)| (name, cells, true)));
    tables.into_iter().chain([("choices", choices.unwrap())]).collect()
});

/// A column in which one cell has one of the odd values, or else that of another row.
fn changed<A, T: Clone>(column: &ArrayRef, row: usize, choice: usize, odd: &[T]) -> Option<ArrayRef>
where
    A: arrow_array::Array + FromIterator<Option<T>> + 'static,
    for<'a> &'a A: IntoIterator<Item: Into<Option<T>>>,
{
    let mut cells = Vec::from_iter(column.as_any().downcast_ref::<A>()?.into_iter().map(Into::into));
    cells[row] =
        if choice <= odd.len() { odd.get(choice).cloned() } else { cells[choice % cells.len()].clone() };
    Some(Arc::new(A::from_iter(cells)))
}

fn edit(table: &RecordBatch, column: usize, row: usize, choice: usize) -> RecordBatch {
    let (mut columns, row) = (table.columns().to_vec(), row % table.num_rows());
    let Some(own) = columns.get_mut(column % (table.num_columns() + 1)) else {
        return table.slice(row, 1 + choice % (table.num_rows() - row));
    };
    let texts = |texts: &StringArray| {
        let source = |at| if at == row { choice % table.num_rows() } else { at };
        Arc::new(StringArray::from_iter_values((0..table.num_rows()).map(|at| texts.value(source(at))))) as _
    };
    *own = changed::<Int64Array, _>(own, row, choice, &[-1, 0, 1, 2, 3, 5, 99, u32::MAX.into(), i64::MAX])
        .or_else(|| {
            changed::<Float64Array, _>(own, row, choice, &[0.0, -1.0, 1e-300, 1e300, f64::MIN, f64::NAN])
        })
        .or_else(|| changed::<BooleanArray, _>(own, row, choice, &[true, false]))
        .unwrap_or_else(|| texts(own.as_any().downcast_ref().unwrap()));
    RecordBatch::try_new(table.schema(), columns).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (folder, mut tables) = (ranklens_fuzz::files(&[], &["run/ranklens.json"]), TABLES.clone());
    for &[table, column, row, choice] in input.as_chunks().0 {
        let (_, table) = &mut tables[usize::from(table) % TABLES.len()];
        *table = edit(table, column.into(), row.into(), choice.into());
    }
    let run = folder.path().join("run");
    for file in std::fs::read_dir(SAMPLE).unwrap().flatten() {
        std::fs::copy(file.path(), run.join(file.file_name())).unwrap();
    }
    for (name, table) in tables {
        let file = File::create(run.join(name).with_extension("parquet")).unwrap();
        let mut writer = ArrowWriter::try_new(file, table.schema(), None).unwrap();
        writer.write(&table).and_then(|()| writer.close()).unwrap();
    }
    ranklens_fuzz::ask(folder.path(), "run", input.iter().map(|&byte| usize::from(byte)).sum());
});
