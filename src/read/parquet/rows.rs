//! The rows of one Parquet file.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::{Array, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowPredicateFn, ParquetRecordBatchReaderBuilder, RowFilter};
use parquet::file::statistics::Statistics;

use crate::error::{Error, Result};
use crate::model::{Cells, FieldColumn, Names};
use crate::read::stored::StoredRow;

/// Columns that repeat what others say.
const REDUNDANT: [&str; 5] = ["container", "rank", "type", "sender", "receiver"];

pub(super) struct Table {
    path: PathBuf,
    builder: ParquetRecordBatchReaderBuilder<File>,
}

impl Table {
    pub fn open(folder: &Path, name: &str) -> Result<Self> {
        let path = folder.join(name).with_extension("parquet");
        let file = File::open(&path).map_err(|error| Error::input(path.display(), error))?;
        let builder = ParquetRecordBatchReaderBuilder::try_new(file)
            .map_err(|error| Error::input(path.display(), error))?;
        Ok(Self { path, builder: builder.with_batch_size(1 << 15) })
    }

    fn place_of(&self, column: &str) -> Option<usize> {
        self.builder.parquet_schema().columns().iter().position(|own| own.name() == column)
    }

    pub fn with_columns(self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let schema = self.builder.parquet_schema();
        let mask = ProjectionMask::leaves(
            schema,
            (0..schema.num_columns()).filter(|&at| is_wanted(schema.column(at).name())),
        );
        Self { builder: self.builder.with_projection(mask), ..self }
    }

    pub fn group_count(&self) -> usize {
        self.builder.metadata().num_row_groups()
    }

    pub fn with_groups(self, groups: Vec<usize>) -> Self {
        Self { builder: self.builder.with_row_groups(groups), ..self }
    }

    /// Keeps the rows whose id in a column lies in a range, and skips the row groups that have none.
    /// It also leaves out the redundant columns.
    pub fn within(self, column: &str, ids: Option<Range<i64>>) -> Self {
        let table = self.with_columns(|name| !REDUNDANT.contains(&name));
        let Some((place, ids)) = table.place_of(column).zip(ids) else { return table };
        let groups = table.builder.metadata().row_groups();
        let may_hold = |&group: &usize| match groups[group].column(place).statistics() {
            Some(Statistics::Int64(own)) => {
                own.min_opt() < Some(&ids.end) && own.max_opt().is_none_or(|&last| last >= ids.start)
            }
            _ => true,
        };
        let groups = (0..groups.len()).filter(may_hold).collect();
        let mask = ProjectionMask::leaves(table.builder.parquet_schema(), [place]);
        let holds = ArrowPredicateFn::new(mask, move |batch| {
            let own = batch.column(0).as_any().downcast_ref::<Int64Array>();
            Ok((0..batch.num_rows())
                .map(|row| Some(own.is_none_or(|own| ids.contains(&own.value(row)))))
                .collect())
        });
        Self { builder: table.builder.with_row_filter(RowFilter::new(vec![Box::new(holds)])), ..table }
            .with_groups(groups)
    }

    pub fn changed(path: &Path) -> Error {
        Error::input(path.display(), "a row is not as ranklens wrote it; convert the source again")
    }

    /// `take` returns None if a batch makes no sense.
    pub fn batches(self, mut take: impl FnMut(&RecordBatch) -> Option<()>) -> Result<()> {
        let Self { path, builder } = self;
        for batch in builder.build().map_err(|error| Error::input(path.display(), error))? {
            crate::interrupt::check()?;
            take(&batch.map_err(|error| Error::input(path.display(), error))?)
                .ok_or_else(|| Self::changed(&path))?;
        }
        Ok(())
    }

    /// For a table without user-defined fields.
    pub fn plain_rows(self, take: impl FnMut(Row) -> Option<()>) -> Result<()> {
        self.rows("", take)
    }

    /// The columns after `last` are user-defined fields.
    pub fn rows(self, last: &str, mut take: impl FnMut(Row) -> Option<()>) -> Result<()> {
        self.batches(|batch| {
            let titles = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
            let columns =
                Vec::from_iter(titles.zip(batch.columns()).map(|(title, array)| (title, Column::of(array))));
            let own = columns.iter().position(|(title, _)| *title == last).map_or(columns.len(), |at| at + 1);
            let (columns, fields) = columns.split_at(own);
            let columns = &columns.iter().copied().collect();
            (0..batch.num_rows()).try_for_each(|row| take(Row { columns, fields, row }))
        })
    }
}

#[derive(Clone, Copy)]
enum Column<'a> {
    Real(&'a Float64Array),
    Whole(&'a Int64Array),
    Flag(&'a BooleanArray),
    Text(&'a StringArray),
    Other,
}

impl<'a> Column<'a> {
    fn of(array: &'a dyn Array) -> Self {
        let any = array.as_any();
        let column = any.downcast_ref().map(Self::Real).or(any.downcast_ref().map(Self::Whole));
        column
            .or(any.downcast_ref().map(Self::Flag))
            .or(any.downcast_ref().map(Self::Text))
            .unwrap_or(Self::Other)
    }

    fn text(self, row: usize) -> Option<&'a str> {
        let Self::Text(array) = self else { return None };
        array.is_valid(row).then(|| array.value(row))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    columns: &'a foldhash::HashMap<&'a str, Column<'a>>,
    fields: &'a [(&'a str, Column<'a>)],
    row: usize,
}

impl Cells for Row<'_> {
    #[inline]
    fn real(&self, name: &str) -> Option<f64> {
        let Column::Real(array) = self.columns.get(name)? else { return None };
        array.is_valid(self.row).then(|| array.value(self.row))
    }

    #[inline]
    fn whole<N: TryFrom<i64>>(&self, name: &str) -> Option<N> {
        let Column::Whole(array) = self.columns.get(name)? else { return None };
        array.is_valid(self.row).then(|| array.value(self.row))?.try_into().ok()
    }

    fn flag(&self, name: &str) -> Option<bool> {
        let Column::Flag(array) = self.columns.get(name)? else { return None };
        array.is_valid(self.row).then(|| array.value(self.row))
    }

    #[inline]
    fn text(&self, name: &str) -> Option<&str> {
        self.columns.get(name)?.text(self.row)
    }
}

impl<'a> StoredRow for Row<'a> {
    fn add_fields(&self, fields: &mut FieldColumn, row: usize, names: &mut Names) {
        for (title, column) in self.fields {
            let named =
                |value: &'a str| (names.intern(title.trim_end_matches('_').as_bytes()), value.as_bytes());
            fields.add(row, column.text(self.row).map(named));
        }
    }
}
