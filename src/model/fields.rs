//! User-defined fields, which most rows lack.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::NameId;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    row: usize,
    name: NameId,
    value: Range<usize>,
}

/// The named text fields of a table's rows. One row may hold a name twice: a link keeps the
/// fields of both its ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FieldColumn {
    entries: Vec<Entry>,
    values: Vec<u8>,
}

impl FieldColumn {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.values.clear();
    }

    /// Adds fields to a row. After adding to any row but the last, call [`Self::sort`].
    pub fn add<'a>(&mut self, row: usize, fields: impl IntoIterator<Item = (NameId, &'a [u8])>) {
        for (name, value) in fields {
            let start = self.values.len();
            self.values.extend_from_slice(value);
            self.entries.push(Entry { row, name, value: start..self.values.len() });
        }
    }

    /// Adds the fields of a row of another column.
    #[inline]
    pub fn copy(&mut self, row: usize, source: &Self, source_row: usize) {
        if !source.is_empty() {
            self.add(row, source.of(source_row));
        }
    }

    pub fn sort(&mut self) {
        self.entries.sort_by_key(|entry| entry.row);
    }

    /// A row's fields, in the order in which they were added.
    pub fn of(&self, row: usize) -> impl Iterator<Item = (NameId, &[u8])> {
        let first = self.entries.partition_point(|entry| entry.row < row);
        self.entries[first..]
            .iter()
            .take_while(move |entry| entry.row == row)
            .map(|entry| (entry.name, &self.values[entry.value.clone()]))
    }

    /// The column of a table that holds only these rows, in this order.
    pub fn select(&self, rows: &[usize]) -> Self {
        let mut selected = Self::default();
        for (new_row, &row) in rows.iter().enumerate() {
            selected.copy(new_row, self, row);
        }
        selected
    }
}
