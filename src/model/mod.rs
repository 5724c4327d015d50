//! A run in columns. The model knows no format and no analysis.

mod anomalies;
mod calls;
mod catalog;
mod counters;
mod fields;
mod links;
mod manifest;
mod mpi;
mod names;
mod paths;
mod problems;
mod seam;
mod tracks;

pub(crate) use anomalies::{
    Anomaly, AnomalyTable, Database, FunctionTotals, RecordStore, Surroundings, TimeBin, TimedCall,
    TimedMessage,
};
pub(crate) use calls::{COMPUTATION, Call, CallTree, Frame, Location, PathId};
pub(crate) use catalog::{Catalog, Container, ContainerId, Kind, Renaming, Type, TypeId, preorder};
pub(crate) use counters::{Architecture, CounterTable, Region};
pub(crate) use fields::FieldColumn;
pub(crate) use links::{Link, Links, LooseEnd, Side};
pub(crate) use manifest::Manifest;
pub(crate) use mpi::{
    Choice, Collective, Envelope, Pattern, RecordingFacts, Unfinished, Wildcard, mpi_operation,
    number_instances,
};
pub(crate) use names::{Label, NameId, Names, Texts, deserialize_label, label};
pub(crate) use paths::ContainerPaths;
pub use problems::Problem;
pub(crate) use problems::{Place, ProblemKind, Problems};
pub(crate) use seam::Seam;
pub(crate) use tracks::{Events, States, Tables, TrackKey, Variables, select};

/// One execution of a parallel program: a tree of containers that hold nested states, links,
/// point events and variables.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) format: &'static str,
    /// Nanoseconds since 1970 at time 0, or 0 if that is unknown.
    pub(crate) origin: i64,
    /// Its times count events, not seconds.
    pub(crate) has_logical_time: bool,
    pub(crate) catalog: Catalog,
    pub(crate) tables: Tables,
    pub(crate) problems: Problems,
    pub(crate) database: Option<Database>,
    pub(crate) recording: Option<RecordingFacts>,
}

/// A run without its rows, as it travels between processes: `#[serde(with = "Outline")]`.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(remote = "Run")]
pub(crate) struct Outline {
    #[serde(deserialize_with = "deserialize_label")]
    format: Label,
    origin: i64,
    has_logical_time: bool,
    catalog: Catalog,
    #[serde(skip)]
    tables: Tables,
    problems: Problems,
    database: Option<Database>,
    recording: Option<RecordingFacts>,
}

impl Run {
    pub(crate) fn new(
        format: &'static str,
        catalog: Catalog,
        mut tables: Tables,
        problems: Problems,
    ) -> Self {
        tables.sort_tracks();
        Self {
            format,
            origin: 0,
            has_logical_time: false,
            catalog,
            tables,
            problems,
            database: None,
            recording: None,
        }
    }

    /// What was repaired or lost while reading, the most frequent first.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems.to_list()
    }

    /// The first and the last instant.
    pub(crate) fn span(&self) -> (f64, f64) {
        let root = &self.catalog[ContainerId::ROOT];
        (root.start, root.end)
    }
}
