//! Builds Arrow's columns, those of user-defined fields too.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::model::{Catalog, FieldColumn, Getter, NameId, Names, Renaming, Stored, Tables};

/// User-defined fields, each with which of a row's fields of that name it is.
pub(super) type Fields = IndexSet<(NameId, usize)>;

fn numbered(fields: &FieldColumn, row: usize) -> impl Iterator<Item = ((NameId, usize), &[u8])> {
    fields.of(row).enumerate().map(move |(at, (name, value))| {
        ((name, fields.of(row).take(at).filter(|other| other.0 == name).count()), value)
    })
}

pub(super) fn fields_of(column: &FieldColumn, rows: usize) -> impl Iterator<Item = (NameId, usize)> {
    (0..if column.is_empty() { 0 } else { rows })
        .flat_map(|row| numbered(column, row))
        .map(|(field, _)| field)
}

/// The fields that a run's rows have, which must be known before the first row is written.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct UserFields {
    pub(super) states: Fields,
    pub(super) links: Fields,
    pub(super) events: Fields,
    pub(super) variables: Fields,
}

impl UserFields {
    pub fn add(&mut self, tables: &Tables) {
        self.states.extend(tables.states.iter().flat_map(|own| fields_of(&own.fields, own.len())));
        self.links.extend(tables.links.iter().flat_map(|own| fields_of(&own.fields, own.len())));
        self.events.extend(tables.events.iter().flat_map(|own| fields_of(&own.fields, own.len())));
        self.variables.extend(tables.variables.iter().flat_map(|own| fields_of(&own.fields, own.len())));
    }

    pub fn merge(&mut self, other: Self, renaming: &Renaming) {
        let renamed = |fields: Fields| fields.into_iter().map(|(name, nth)| (renaming.name(name), nth));
        self.states.extend(renamed(other.states));
        self.links.extend(renamed(other.links));
        self.events.extend(renamed(other.events));
        self.variables.extend(renamed(other.variables));
    }
}

/// The columns of some rows, each of which a `Row` points to. NaN becomes null.
pub(super) struct Batch<Row = usize> {
    rows: Vec<Row>,
    columns: Vec<(Cow<'static, str>, ArrayRef)>,
}

impl<Row: Copy> Batch<Row> {
    pub fn new(rows: Vec<Row>) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn add<A: FromIterator<T> + arrow_array::Array + 'static, T>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        of: impl Fn(Row) -> T,
    ) -> &mut Self {
        self.columns.push((name.into(), Arc::new(self.rows.iter().copied().map(of).collect::<A>())));
        self
    }

    pub fn real(&mut self, name: &'static str, of: impl Fn(Row) -> f64) -> &mut Self {
        self.add::<Float64Array, _>(name, |row| Some(of(row)).filter(|real| !real.is_nan()))
    }

    pub fn small_real(&mut self, name: &'static str, of: impl Fn(Row) -> f32) -> &mut Self {
        self.add::<Float32Array, _>(name, |row| Some(of(row)).filter(|real| !real.is_nan()))
    }

    pub fn whole<N: TryInto<i64>>(&mut self, name: &'static str, of: impl Fn(Row) -> Option<N>) -> &mut Self {
        self.add::<Int64Array, Option<i64>>(name, |row| of(row)?.try_into().ok())
    }

    pub fn flag(&mut self, name: &'static str, of: impl Fn(Row) -> Option<bool>) -> &mut Self {
        self.add::<BooleanArray, _>(name, of)
    }

    pub fn text<T: AsRef<str>>(&mut self, name: &'static str, of: impl Fn(Row) -> Option<T>) -> &mut Self {
        self.add::<StringArray, _>(name, of)
    }

    pub fn span(&mut self, start: impl Fn(Row) -> f64, end: impl Fn(Row) -> f64) -> &mut Self {
        self.real("start", &start).real("end", &end).real("duration", |row| end(row) - start(row))
    }

    /// A column for each field of `T`.
    pub fn stored<'a, T: Stored>(
        &mut self,
        catalog: &Catalog,
        of: impl Fn(Row) -> Option<&'a T>,
    ) -> &mut Self {
        for (name, getter) in T::FIELDS {
            match getter {
                Getter::Real(get) => self.real(name, |row| of(row).map_or(f64::NAN, get)),
                Getter::Whole(get) => self.whole(name, |row| get(of(row)?)),
                Getter::Flag(get) => self.flag(name, |row| get(of(row)?)),
                Getter::Text(get) => self.text(name, |row| get(of(row)?, catalog)),
            };
        }
        self
    }

    pub fn fields<'a>(
        &mut self,
        fields: &Fields,
        names: &Names,
        of: impl Fn(Row) -> (&'a FieldColumn, usize),
    ) {
        for &field in fields {
            let mut title = names.text(field.0).into_owned();
            // Readers of tables ignore case, and a link has the fields of both its ends.
            while title.is_empty() || self.columns.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&title))
            {
                title.push('_');
            }
            let value = |row| {
                let (column, row) = of(row);
                Some(String::from_utf8_lossy(numbered(column, row).find(|found| found.0 == field)?.1))
            };
            self.add::<StringArray, _>(title, value);
        }
    }

    pub fn finish(self) -> io::Result<RecordBatch> {
        let columns = self.columns.into_iter().map(|(name, array)| (name, array, true));
        RecordBatch::try_from_iter_with_nullable(columns).map_err(io::Error::other)
    }
}
