//! A row of a copy: the cells of its extra field, over those that the format itself shows.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::StoredRow;
use crate::model::{Cells, FieldColumn, Names, NanosecondClock};

pub(super) type Extra = Map<String, Value>;

/// What a format shows in its own terms.
#[derive(Clone, Copy)]
pub(in crate::read) enum Cell<'a> {
    Null,
    Real(f64),
    Whole(i64),
    Text(&'a str),
    /// A time that was rounded.
    Nanoseconds(i64, NanosecondClock),
}

/// A state, an event, a step or a link, as the format's reader has found it.
#[derive(Clone, Copy, Default)]
pub(in crate::read) struct Shown<'a> {
    pub cells: &'a [(&'a str, Cell<'a>)],
    /// Those that the user defined.
    pub fields: &'a [(Cow<'a, str>, Cow<'a, str>)],
}

pub(super) struct CopiedRow<'a> {
    shown: Shown<'a>,
    extra: &'a Extra,
    /// A bit for each cell of `extra` that has been read, and made sense.
    understood: std::cell::Cell<u64>,
}

impl<'a> CopiedRow<'a> {
    pub fn new(shown: Shown<'a>, extra: &'a Extra) -> Self {
        Self { shown, extra, understood: 0.into() }
    }

    fn carried<T>(&self, name: &str, read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        let (index, (_, value)) = (0..u64::BITS).zip(self.extra).find(|(_, (own, _))| *own == name)?;
        read(value).inspect(|_| self.understood.set(self.understood.get() | 1 << index))
    }

    fn shown(&self, name: &str) -> Option<Cell<'a>> {
        self.shown.cells.iter().find(|(own, _)| *own == name).map(|&(_, cell)| cell)
    }
}

impl Cells for CopiedRow<'_> {
    fn real(&self, name: &str) -> Option<f64> {
        match self.shown(name) {
            Some(Cell::Real(real)) => Some(real),
            Some(Cell::Nanoseconds(rounded, clock)) => {
                // Someone who edits the time that is shown means that one.
                let is_near = |&exact: &f64| {
                    let float_step = (rounded as f64 * 4.0 * f64::EPSILON).abs() as u64;
                    clock.nanoseconds(exact).abs_diff(rounded) <= 1 + float_step
                };
                self.carried(name, |value| value.as_f64().filter(is_near)).or(Some(clock.time(rounded)))
            }
            _ => self.carried(name, Value::as_f64),
        }
    }

    fn whole<N: TryFrom<i64>>(&self, name: &str) -> Option<N> {
        self.carried(name, |value| value.as_i64()?.try_into().ok()).or_else(|| {
            let Cell::Whole(whole) = self.shown(name)? else { return None };
            whole.try_into().ok()
        })
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.carried(name, Value::as_bool)
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.carried(name, Value::as_str).or_else(|| {
            let Cell::Text(text) = self.shown(name)? else { return None };
            Some(text)
        })
    }
}

impl StoredRow for CopiedRow<'_> {
    fn add_fields(&self, fields: &mut FieldColumn, row: usize, names: &mut Names) {
        let own = self.shown.fields.iter();
        fields.add(row, own.map(|(name, value)| (names.intern(name.as_bytes()), value.as_bytes())));
    }

    fn check(&self) -> Option<()> {
        (self.understood.get().count_ones() as usize == self.extra.len()).then_some(())
    }
}
