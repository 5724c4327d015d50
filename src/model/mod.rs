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
mod tracks;

pub(crate) use anomalies::{
    Anomaly, AnomalyTable, Database, FunctionTotals, RecordStore, Surroundings, TimeBin, TimedCall,
    TimedMessage,
};
pub(crate) use calls::{COMPUTATION, Call, CallTree, Frame, Location, PathId};
pub(crate) use catalog::{Catalog, Container, ContainerId, Kind, Type, TypeId, preorder};
pub(crate) use counters::{Architecture, CounterTable, Region};
pub(crate) use fields::FieldColumn;
pub(crate) use links::{Link, Links, LooseEnd, Side};
pub(crate) use manifest::Manifest;
pub(crate) use mpi::{
    Choice, Collective, Envelope, Pattern, RecordingFacts, Unfinished, Wildcard, mpi_operation,
};
pub(crate) use names::{NameId, Names, Texts};
pub(crate) use paths::ContainerPaths;
pub use problems::Problem;
pub(crate) use problems::{Place, ProblemKind, Problems};
pub(crate) use tracks::{Events, States, Tables, TrackKey, Variables, select};

/// One execution of a parallel program: a tree of containers that hold nested states, links,
/// point events and variables.
#[derive(Debug)]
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

impl Run {
    pub(crate) fn new(format: &'static str, catalog: Catalog, tables: Tables, problems: Problems) -> Self {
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
