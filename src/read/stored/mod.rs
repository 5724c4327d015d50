//! Puts a run that `convert` wrote together again, from rows of named cells.
//!
//! Parquet has all cells in its columns. Paje and Chrome JSON have some in their own terms, and carry the
//! others in an extra field: see [`copy`].

mod assembly;
mod catalog;
mod copy;
mod extra;

pub(super) use self::assembly::Assembly;
pub(super) use self::catalog::CatalogDraft;
pub(super) use self::copy::{HiddenRow, Misfit, Restorer, has_mark, note_lost_facts};
pub(super) use self::extra::{Cell, Shown};
use crate::model::{Cells, FieldColumn, Names};

pub(super) trait StoredRow: Cells {
    /// Copies its user-defined fields.
    fn add_fields(&self, fields: &mut FieldColumn, row: usize, names: &mut Names);

    /// To be asked when all cells have been read. None if one of them made no sense.
    fn check(&self) -> Option<()> {
        Some(())
    }
}
