//! A copy in Paje or Chrome JSON.
//!
//! What the format cannot show at all stands in hidden rows, each of which names its `table`: first the
//! outline, then MPI's facts and the samples in order of time, and last a row that says that the copy is complete.
//!
//! A damaged fact is left out. If the outline is damaged, or the format shows something that has no place
//! in it, the file is read as any other of its format, so that nothing that it shows is lost.

use serde_json::Value;

use super::extra::{CopiedRow, Extra, Shown};
use super::{Assembly, CatalogDraft};
use crate::model::{HIDDEN_ROW, Manifest, Place, ProblemKind, Problems, Run, States, Unfinished};

const DAMAGED_FACT: &ProblemKind = &ProblemKind { name: "damaged-fact", action: "left that fact out" };
const EDITED: &ProblemKind =
    &ProblemKind { name: "edited-copy", action: "read the rows that there are, whose facts may not fit" };
const LOST_FACTS: &ProblemKind = &ProblemKind {
    name: "lost-facts",
    action: "read it without its extra fields, as a trace of another tool",
};

/// Why a copy cannot be restored.
pub(in crate::read) struct Misfit(Place, String);

impl From<&str> for Misfit {
    fn from(cause: &str) -> Self {
        Self(Place::End, cause.into())
    }
}

pub(in crate::read) fn note_lost_facts(Misfit(place, cause): Misfit, problems: &mut Problems) {
    problems.note(LOST_FACTS, place, || cause);
}

/// Takes the first bytes of a file.
pub(in crate::read) fn has_mark(start: &[u8]) -> bool {
    memchr::memmem::find(start, HIDDEN_ROW.as_bytes()).is_some()
}

pub(crate) struct HiddenRow {
    pub place: Place,
    /// An object, unless it is damaged.
    pub json: Vec<u8>,
}

impl HiddenRow {
    /// Its table, and its other cells.
    fn parse(&self) -> Option<(String, Extra)> {
        let mut extra: Extra = serde_json::from_slice(&self.json).ok()?;
        let Value::String(table) = extra.remove("table")? else { return None };
        Some((table, extra))
    }

    fn misfit(&self, cause: &str) -> Misfit {
        Misfit(self.place.clone(), cause.into())
    }
}

pub(in crate::read) struct Restorer {
    /// It gets its rows last.
    pub run: Run,
    assembly: Assembly,
    /// How many rows there were, the damaged too.
    rows: u64,
    /// What the last row says of that. None if the copy is cut.
    written_rows: Option<u64>,
}

impl Restorer {
    pub fn new(format: &'static str, hidden: &[HiddenRow]) -> Result<Self, Misfit> {
        let mut hidden = hidden.iter();
        let run = read_outline(format, &mut hidden)?;
        let mut restorer = Self { run, assembly: Assembly::default(), rows: 0, written_rows: None };
        for row in hidden {
            if restorer.add_hidden(row).is_none() {
                restorer.run.problems.note(DAMAGED_FACT, row.place.clone(), || {
                    "a row of the extra field is not as ranklens wrote it".into()
                });
            }
        }
        Ok(restorer)
    }

    fn add_hidden(&mut self, row: &HiddenRow) -> Option<()> {
        self.rows += 1;
        let (table, extra) = row.parse()?;
        if table == "end" {
            self.rows -= 1;
            self.written_rows = Some(extra.get("rows")?.as_u64()?);
            return Some(());
        }
        self.assembly.add(&table, &CopiedRow::new(Shown::default(), &extra), &mut self.run.catalog)
    }

    /// Takes a row that the format shows, with the JSON of its extra field if it has one.
    pub fn add(&mut self, table: &str, shown: Shown, json: Option<&[u8]>) -> Result<(), Misfit> {
        self.rows += 1;
        let mut add =
            |extra: Extra| self.assembly.add(table, &CopiedRow::new(shown, &extra), &mut self.run.catalog);
        let extra = json.map_or(Some(Extra::new()), |json| serde_json::from_slice(json).ok());
        if extra.and_then(&mut add).is_some() {
            return Ok(());
        }
        let cause = match json {
            Some(json) => {
                format!("one of its {table} has the extra field {:.80}", String::from_utf8_lossy(json))
            }
            None => format!("one of its {table} was not written by ranklens"),
        };
        add(Extra::new()).ok_or_else(|| Misfit::from(&*cause))?;
        self.run.problems.note(DAMAGED_FACT, Place::End, || cause);
        Ok(())
    }

    /// `latest` is the time of the last row in the file, and `found` has the problems of its format.
    pub fn finish(self, latest: f64, found: &Problems) -> Result<Run, Misfit> {
        let Self { mut run, assembly, rows, written_rows } = self;
        let tables = assembly.finish(&run.catalog).filter(|tables| tables.states.iter().all(is_nested));
        run.tables = tables.ok_or("its states no longer nest as ranklens wrote them")?;
        run.problems.merge(found.clone());
        match written_rows {
            Some(written) if written == rows => {}
            Some(written) => {
                run.problems.note(EDITED, Place::End, || format!("it has {rows} rows, and had {written}"));
            }
            None => {
                if found.count(ProblemKind::CUT_OFF) == 0 {
                    run.problems
                        .note(ProblemKind::CUT_OFF, Place::End, || "the copy lacks its last row".into());
                }
                end_at(&mut run, latest);
            }
        }
        Ok(run)
    }
}

/// Takes the rows up to the manifest, which is the last of the outline.
fn read_outline(format: &'static str, hidden: &mut std::slice::Iter<HiddenRow>) -> Result<Run, Misfit> {
    const DAMAGED: &str = "a row of its outline is not as ranklens wrote it";
    let (mut draft, mut unfinished) = (CatalogDraft::default(), Vec::<Unfinished>::new());
    for row in hidden {
        let (table, extra) = row.parse().ok_or_else(|| row.misfit(DAMAGED))?;
        let cells = CopiedRow::new(Shown::default(), &extra);
        let added = match &*table {
            "types" => draft.add_type(&cells),
            "containers" => draft.add_container(&cells),
            "communicators" => draft.add_communicator(&cells),
            "stacks" => draft.add_stack(&cells),
            "unfinished" => serde_json::from_value(extra.into()).ok().map(|own| unfinished.push(own)),
            "manifest" => {
                if extra.get("format_version").and_then(Value::as_u64) > Some(Manifest::VERSION.into()) {
                    return Err(row.misfit("its extra fields need a later ranklens"));
                }
                let manifest = serde_json::from_value::<Manifest>(extra.into()).ok();
                let (manifest, catalog) = manifest.zip(draft.finish()).ok_or_else(|| row.misfit(DAMAGED))?;
                let mut run = manifest.into_outline(format, catalog);
                run.recording.iter_mut().for_each(|recording| recording.unfinished.append(&mut unfinished));
                return Ok(run);
            }
            _ => None,
        };
        added.ok_or_else(|| row.misfit(DAMAGED))?;
    }
    Err("its outline is incomplete".into())
}

/// Whether each state lies within its parent, and after its elder sibling.
fn is_nested(states: &States) -> bool {
    let mut open: Vec<usize> = Vec::new();
    (0..states.len()).all(|row| {
        let (start, end, depth) = (states.start[row], states.end[row], states.depth[row] as usize);
        let follows_sibling = open.get(depth).is_none_or(|&sibling| states.end[sibling] <= start);
        open.truncate(depth);
        let is_within =
            open.last().is_none_or(|&parent| states.start[parent] <= start && end <= states.end[parent]);
        open.push(row);
        start <= end && follows_sibling && is_within
    })
}

/// The rows of a cut copy may tell of times of which it has nothing else.
fn end_at(run: &mut Run, latest: f64) {
    let Run { catalog, tables, .. } = run;
    tables.leave_open_after(latest);
    let of_states = tables.states.iter_mut().flat_map(|own| own.start.iter_mut().chain(&mut own.end));
    let of_steps = tables.variables.iter_mut().flat_map(|own| own.start.iter_mut().chain(&mut own.end));
    let of_containers = catalog.containers.iter_mut().flat_map(|own| [&mut own.start, &mut own.end]);
    tables.stretches.retain(|own| own.end <= latest);
    let of_phases = tables.phases.iter_mut().flat_map(|own| [&mut own.start, &mut own.end]);
    of_states.chain(of_steps).chain(of_phases).chain(of_containers).for_each(|time| *time = time.min(latest));
}
