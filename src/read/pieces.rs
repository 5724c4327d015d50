//! Reads a run in pieces: one after another, or on several machines.
//!
//! A first pass reads each piece from the same outline, and merges the outlines that come of it.
//! Read again from the merged one, all pieces use the same ids.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;

use super::Sink;
use super::doubts::{ClockDoubts, Doubts, SEVERAL_CLOCKS, has_several_hosts};
use super::input::{Files, Input};
use super::list::{FormatId, files_of_run, format_of};
use super::plan::{Piece, Plan};
use super::problems::note_shortfall;
pub(crate) use super::problems::shortfall;
use crate::error::Result;
use crate::model::{Act, Anomaly, Catalog, Operation, Outline, Problems, Renaming, Run, Tables, TimeUnit};
use crate::settle::clocks::Alignment;
use crate::settle::matching::{Matched, match_operations, settling_rank};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pieces {
    planned: Planned,
    /// What messages call it.
    pub name: String,
    /// User-defined fields are wanted.
    pub keeps_fields: bool,
    /// The unit of time that the user has named.
    time_unit: Option<TimeUnit>,
    /// None after the first pass.
    doubts: Option<Doubts>,
    /// Some piece has sends or receives for [`Pieces::pair`].
    has_ends: bool,
    /// What [`Pieces::read_ranks`] does to the times.
    pub alignment: Option<Alignment>,
    #[serde(with = "Outline")]
    pub run: Run,
}

/// For each piece, the operations that [`Pieces::pair`] settles there.
pub(crate) type Ends = BTreeMap<usize, Vec<Operation>>;

/// What a piece has beside its tables.
#[derive(Default)]
pub(crate) struct Rest {
    pub ends: Ends,
    pub stored_anomalies: Vec<Anomaly>,
}

impl Pieces {
    /// None for a run that can only be read whole.
    pub fn open(path: &Path, name: &str, time_unit: Option<TimeUnit>, least: usize) -> Result<Option<Self>> {
        let (format, files) = if path.is_dir() {
            files_of_run(path)?
        } else {
            (format_of(&mut Input::open(path)?)?, Files { paths: vec![path.into()], ..Files::none_of(path) })
        };
        let Some(planner) = format.format().planner() else { return Ok(None) };
        Ok((planner.plan)(files, least)?.map(|(plan, run)| Self {
            planned: Planned { format, plan },
            name: name.into(),
            keeps_fields: false,
            time_unit,
            doubts: Some(Doubts::default()),
            has_ends: false,
            alignment: None,
            run,
        }))
    }

    pub fn count(&self) -> usize {
        self.planned.plan.count()
    }

    pub fn holds_whole_ranks(&self) -> bool {
        self.planned.plan.holds_whole_ranks()
    }

    /// For a run whose pieces hold whole ranks: the rows of one. The outline takes what it learns.
    pub fn read_ranks(&mut self, number: usize) -> Result<Tables> {
        let mut tables = self.read_rest(number, &mut |_, _| Ok(()))?;
        self.alignment.iter().for_each(|alignment| alignment.apply(&mut tables));
        Ok(tables)
    }

    /// Returns the rows that `sink` did not get.
    fn read_rest(&mut self, number: usize, sink: Sink) -> Result<Tables> {
        // What the outline says of problems must count once.
        if number > 0 {
            self.run.problems = Problems::default();
        }
        let piece = Piece { number, name: &self.name, keeps_fields: self.keeps_fields };
        self.planned.plan.read(piece, &mut self.run, sink)
    }

    /// Hands over a piece's rows, and adds to the outline what it learns.
    pub fn read(&mut self, number: usize, sink: Sink) -> Result<Rest> {
        let mut doubts = self.doubts.take();
        let mut sink = |catalog: &Catalog, tables: Tables| {
            doubts.iter_mut().for_each(|doubts| doubts.add(catalog, &tables));
            sink(catalog, tables)
        };
        let mut tables = self.read_rest(number, &mut sink)?;
        let ends =
            by_settling_piece(std::mem::take(&mut tables.raw_operations), &self.run.catalog, self.count());
        self.has_ends |= ends.values().flatten().any(|own| own.act == Act::Send);
        sink(&self.run.catalog, tables)?;
        if let Some(doubts) = &mut doubts {
            doubts.clocks.identify(|communicator| self.planned.plan.identity_of(communicator));
        }
        self.doubts = doubts;
        let stored_anomalies = self.run.database.as_mut().map_or_else(Vec::new, |database| {
            std::mem::take(&mut Arc::make_mut(&mut database.anomalies).blocks).concat()
        });
        Ok(Rest { ends, stored_anomalies })
    }

    /// Takes the outline that came of later pieces.
    pub fn merge(&mut self, other: Self) -> Renaming {
        if let (Some(doubts), Some(later)) = (&mut self.doubts, other.doubts) {
            doubts.merge(later);
        }
        self.has_ends |= other.has_ends;
        self.planned.plan.merge(other.planned.plan, &mut self.run, other.run)
    }

    /// Completes the outline once that of every piece is in it.
    pub fn settle(&mut self) -> Result<()> {
        let Self { planned: Planned { plan, .. }, run, name, time_unit, doubts, .. } = self;
        plan.complete(run, name)?;
        run.name_time_unit(*time_unit, name)?;
        if let Some(cause) = doubts.take().and_then(|doubts| doubts.cause(&run.catalog)) {
            note_shortfall(&mut run.problems, cause);
        }
        Ok(())
    }

    /// For a job that does without [`Pieces::pair`], and so cannot see whether a message comes too early.
    pub fn forgo_pairing(&mut self) {
        if self.has_ends && has_several_hosts(&self.run.catalog) {
            note_shortfall(&mut self.run.problems, SEVERAL_CLOCKS);
        }
    }

    /// The links and the other operations of a piece, from what all pieces had for it.
    pub fn pair(&mut self, ends: &[Vec<Operation>]) -> (Tables, Problems) {
        let Matched { links, operations } = match_operations(ends, &mut self.run.catalog);
        let (mut problems, mut doubts) = (self.unmatched(&operations), ClockDoubts::default());
        let tables = Tables { links, operations, ..Tables::default() };
        doubts.add(&self.run.catalog, &tables);
        if let Some(cause) = doubts.cause(&self.run.catalog) {
            note_shortfall(&mut problems, cause);
        }
        (tables, problems)
    }

    /// Takes the operations that matching has left over.
    pub fn unmatched(&self, operations: &[Operation]) -> Problems {
        let mut problems = Problems::default();
        self.planned.plan.note_unmatched(operations, &mut problems);
        problems
    }
}

/// Each of `count` pieces settles the operations of a range of ranks.
fn by_settling_piece(raw: Vec<Vec<Operation>>, catalog: &Catalog, count: usize) -> Ends {
    let ranks =
        catalog.containers.iter().filter_map(|own| own.rank).max().map_or(1, |last| last as usize + 1);
    let mut ends = BTreeMap::<_, Vec<_>>::new();
    for operation in raw.into_iter().flatten() {
        let rank = settling_rank(&operation, catalog).unwrap_or(0) as usize;
        ends.entry((rank * count / ranks).min(count - 1)).or_default().push(operation);
    }
    ends
}

/// A plan with its format, which knows the plan's type when it comes back from bytes.
struct Planned {
    format: FormatId,
    plan: Box<dyn Plan>,
}

impl Planned {
    fn decoded(format: FormatId, bytes: &[u8]) -> Option<Self> {
        Some(Self { format, plan: (format.checked()?.planner()?.decode)(bytes)? })
    }
}

impl Clone for Planned {
    fn clone(&self) -> Self {
        Self::decoded(self.format, &self.plan.encode()).expect("a plan knows its own bytes")
    }
}

impl Serialize for Planned {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.format, ByteBuf::from(self.plan.encode())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Planned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (format, bytes) = <(FormatId, ByteBuf)>::deserialize(deserializer)?;
        Self::decoded(format, &bytes).ok_or_else(|| serde::de::Error::custom("an unknown plan of pieces"))
    }
}
