//! The tables of a trace.

use std::ops::Range;
use std::path::Path;

use super::rows::Table;
use crate::error::Result;
use crate::model::{Catalog, Tables};
use crate::read::stored::Assembly;

/// The rows of the containers with some ids, or of all.
pub(super) struct Selection<'a> {
    pub folder: &'a Path,
    pub version: u32,
    /// Those of [`Assembly::FACTS`] that the folder has.
    pub facts: &'a [String],
    pub ids: Option<Range<i64>>,
}

impl Selection<'_> {
    /// A link goes with its receiver.
    pub fn read(&self, catalog: &mut Catalog) -> Result<Tables> {
        // A user's field of version 1 may have the name of a later column.
        let last_of_links = if self.version == 1 { "send_done" } else { "starts_state" };
        let mut assembly = Assembly::default();
        self.open("states", "container_id")?.rows("line", |row| assembly.add_state(&row, catalog))?;
        self.open("events", "container_id")?.rows("time", |row| assembly.add_event(&row, catalog))?;
        self.open("variables", "container_id")?.rows("duration", |row| assembly.add_step(&row, catalog))?;
        self.open("links", "receiver_id")?.rows(last_of_links, |row| assembly.add_link(&row, catalog))?;
        for table in self.facts {
            self.open(table, "container_id")?.plain_rows(|row| assembly.add(table, &row, catalog))?;
        }
        let mut tables =
            assembly.finish(catalog).ok_or_else(|| Table::changed(&self.folder.join("states.parquet")))?;
        tables.links.sort_by_key(|links| (links.inferred, links.key));
        Ok(tables)
    }

    fn open(&self, table: &str, id_column: &str) -> Result<Table> {
        Ok(Table::open(self.folder, table)?.within(id_column, self.ids.clone()))
    }
}
