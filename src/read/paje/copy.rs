//! A Paje trace that `convert` wrote. It is read as any other, and then restored from its extra fields.

use std::borrow::Cow;

use super::decoded::Decoded;
use super::{Options, Reading};
use crate::error::Result;
use crate::model::{
    Catalog, ContainerId, EXTRA_FIELD, FieldColumn, HIDDEN_ROW, NameId, Names, Place, Run, TimeUnit, TrackKey,
};
use crate::read::Input;
use crate::read::stored::Cell::{self, Real, Text, Whole};
use crate::read::stored::{HiddenRow, Misfit, Restorer, Shown, note_lost_facts};

pub(super) fn read(mut input: Input) -> Result<Run> {
    let names_unit = input.peek()?.starts_with(TimeUnit::PAJE_COMMENT.as_bytes());
    let options = Options { user_fields: true, hidden_rows: true, ..Options::default() };
    let Reading { run: mut plain, hidden, .. } = super::read(input, &options)?;
    match restore(&plain, &hidden) {
        Ok(mut run) => {
            if names_unit {
                run.catalog.time_unit = plain.time_unit();
            }
            Ok(Run { is_unit_open: true, ..run })
        }
        Err(misfit) => {
            note_lost_facts(misfit, &mut plain.problems);
            Ok(plain)
        }
    }
}

pub(super) fn collect_hidden_rows(chunks: &[Decoded], names: &Names, rows: &mut Vec<HiddenRow>) {
    let wanted = names.find(HIDDEN_ROW.as_bytes());
    for chunk in chunks {
        for line in 1..=chunk.lines {
            let place = Place::Line(chunk.lines_before + u64::from(line));
            let found = chunk.fields.of(line as usize).find(|&(name, _)| Some(name) == wanted);
            rows.extend(found.map(|(_, field)| HiddenRow { place, json: json_of(field) }));
        }
    }
}

/// Paje has no escapes, so a field has apostrophes for the quotes of its JSON.
fn json_of(field: &[u8]) -> Vec<u8> {
    field.iter().map(|&byte| if byte == b'\'' { b'"' } else { byte }).collect()
}

fn restore(plain: &Run, hidden: &[HiddenRow]) -> Result<Run, Misfit> {
    let Run { catalog, tables, .. } = plain;
    let mut rows = Rows { catalog, restorer: Restorer::new("paje", hidden)? };
    for states in &tables.states {
        let [container, kind] = rows.track(states.key);
        for row in 0..states.len() {
            let value = catalog.names.text(states.value[row]);
            let (start, end) = (("start", Real(states.start[row])), ("end", Real(states.end[row])));
            let depth = ("depth", Whole(states.depth[row].into()));
            rows.add(
                "states",
                &[container, kind, ("value", Text(&value)), start, end, depth],
                &states.fields,
                row,
            )?;
        }
    }
    for events in &tables.events {
        let [container, kind] = rows.track(events.key);
        for row in 0..events.len() {
            let value = catalog.names.text(events.value[row]);
            let cells = [container, kind, ("value", Text(&value)), ("time", Real(events.time[row]))];
            rows.add("events", &cells, &events.fields, row)?;
        }
    }
    for steps in &tables.variables {
        let [container, kind] = rows.track(steps.key);
        for row in 0..steps.len() {
            let cells =
                [container, kind, ("value", Real(steps.value[row])), ("start", Real(steps.start[row]))];
            rows.add("variables", &cells, &steps.fields, row)?;
        }
    }
    for links in &tables.links {
        let [container, kind] = rows.track(links.key);
        for (row, link) in links.iter().enumerate() {
            let value = catalog.names.text(link.value);
            let cells = [
                container,
                kind,
                ("value", Text(&value)),
                ("start", Real(link.start)),
                ("end", Real(link.end)),
                ("sender_id", rows.container(link.from)),
                ("receiver_id", rows.container(link.to)),
                ("bytes", link.bytes.and_then(|bytes| bytes.try_into().ok()).map_or(Cell::Null, Whole)),
            ];
            rows.add("links", &cells, &links.fields, row)?;
        }
    }
    rows.restorer.finish(plain.span().1, &plain.problems)
}

struct Rows<'a> {
    /// As the trace shows it.
    catalog: &'a Catalog,
    restorer: Restorer,
}

impl Rows<'_> {
    /// Aliases such as `_c7` and `_t2_7` end in the id that the outline has.
    fn id_in(&self, alias: NameId, prefix: &str) -> Cell<'static> {
        let alias = self.catalog.names.text(alias);
        let id = alias.strip_prefix(prefix).and_then(|rest| rest.rsplit('_').next()?.parse().ok());
        id.map_or(Cell::Null, Whole)
    }

    fn container(&self, id: ContainerId) -> Cell<'static> {
        if id == ContainerId::ROOT { Whole(0) } else { self.id_in(self.catalog[id].alias, "_c") }
    }

    fn track(&self, key: TrackKey) -> [(&'static str, Cell<'static>); 2] {
        let type_id = self.id_in(self.catalog[key.type_id].alias, "_t");
        [("container_id", self.container(key.container)), ("type_id", type_id)]
    }

    fn add(
        &mut self,
        table: &str,
        cells: &[(&str, Cell)],
        column: &FieldColumn,
        row: usize,
    ) -> Result<(), Misfit> {
        let (mut json, mut fields) = (None, Vec::<(Cow<str>, Cow<str>)>::new());
        for (name, value) in column.of(row) {
            match self.catalog.names.text(name) {
                name if name == EXTRA_FIELD => json = Some(json_of(value)),
                name if name == "Size" && table == "links" => {}
                name => fields.push((name, String::from_utf8_lossy(value))),
            }
        }
        self.restorer.add(table, Shown { cells, fields: &fields }, json.as_deref())
    }
}
