//! A run in columns. The model knows no format and no analysis.

mod anomalies;
mod calls;
mod catalog;
mod counters;
mod digests;
mod fields;
mod focus;
mod functions;
mod link_index;
mod links;
mod manifest;
mod mpi;
mod names;
mod nanoseconds;
mod operations;
mod paths;
mod problems;
pub(crate) mod pytorch;
mod samples;
mod seam;
mod settled;
mod setup;
mod spans;
mod spelling;
mod stance;
mod stored;
mod time_unit;
mod tracks;
mod traits;

pub(crate) use anomalies::{
    Anomaly, AnomalyTable, Database, FunctionTotals, RecordStore, Surroundings, TimeBin, TimedCall,
    TimedMessage,
};
pub(crate) use calls::{COMPUTATION, Call, CallTree, Frame, Location, PathId};
pub(crate) use catalog::{Catalog, Clock, Container, ContainerId, Kind, Renaming, Type, TypeId, preorder};
pub(crate) use counters::{Architecture, CounterTable, Region};
pub(crate) use digests::{Digest, Digests};
pub(crate) use fields::FieldColumn;
pub(crate) use focus::{Bounds, ChosenRanks, Focus, FoundPhase, Narrowing, Presence, Scope};
pub(crate) use functions::{
    Access, Decision, Effect, Flow, Functions, MpiFunction, Namesakes, Quirk, Role, Signature, Since,
};
pub(crate) use link_index::{LinkEnd, LinkRef, ends_by_container, links_by_container, only_links};
pub(crate) use links::{Link, Links, LooseEnd, Side};
pub(crate) use manifest::Manifest;
pub(crate) use mpi::{Choice, Collective, Envelope, Pattern, Volume, Wildcard, number_instances};
pub use mpi::{RecordingFacts, Unfinished};
pub(crate) use names::{Label, NameId, Names, Texts, deserialize_label, label};
pub(crate) use nanoseconds::NanosecondClock;
pub(crate) use operations::{Act, Communicator, Operation, Operator, Poll};
pub(crate) use paths::ContainerPaths;
pub use problems::Problem;
pub(crate) use problems::{Place, ProblemKind, Problems};
pub(crate) use samples::{
    Count, FirstWeights, Owner, Phase, Sample, StackFrame, StackId, Stacks, Stretch, ThreadState,
    sampling_period,
};
pub(crate) use seam::Seam;
pub(crate) use settled::{
    CallId, CallTable, CallTrack, Member, Message, Milestones, OperationCalls, Settled, Spot, Stages,
    ThreadCalls, Ties,
};
pub(crate) use setup::{SampleSource, Sampling, Setup};
pub(crate) use spans::{Span, Spans};
pub(crate) use spelling::bare;
pub(crate) use stance::{Awaited, Channel, Doing, Group, Stance};
pub(crate) use stored::{Cells, EXTRA_FIELD, Fact, Getter, HIDDEN_ROW, Stored};
pub use time_unit::TimeUnit;
pub(crate) use tracks::{Events, States, Tables, TrackKey, Variables, select};
pub(crate) use traits::{SampleTraits, Traits};

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::{Error, Result};

/// One execution of a parallel program: a tree of containers that hold nested states, links,
/// point events and variables.
#[derive(Clone, Debug)]
pub struct Run {
    pub(crate) format: &'static str,
    /// Nanoseconds since 1970 at time 0, or 0 if that is unknown.
    pub(crate) origin: i64,
    /// Its format leaves the unit of time open, so that the user may name it.
    pub(crate) is_unit_open: bool,
    pub(crate) catalog: Catalog,
    pub(crate) tables: Tables,
    /// Whoever changes `tables` must reset this.
    pub(crate) settled: Settled,
    pub(crate) problems: Problems,
    pub(crate) database: Option<Database>,
    pub(crate) recording: Option<RecordingFacts>,
    /// Those of the run of which it has only some ranks, a slice, or no rows at all.
    pub(crate) traits: Option<Arc<Traits>>,
    /// The part that is asked about, if any.
    pub(crate) focus: Option<Arc<Focus>>,
    /// The last step that took rows from `tables`, and the run before it.
    pub(crate) narrowed_from: Option<(Narrowing, Arc<Run>)>,
}

/// A run without its rows, as it travels between processes: `#[serde(with = "Outline")]`.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(remote = "Run")]
pub(crate) struct Outline {
    #[serde(deserialize_with = "deserialize_label")]
    format: Label,
    origin: i64,
    is_unit_open: bool,
    catalog: Catalog,
    #[serde(skip)]
    tables: Tables,
    #[serde(skip)]
    settled: Settled,
    problems: Problems,
    database: Option<Database>,
    recording: Option<RecordingFacts>,
    traits: Option<Arc<Traits>>,
    #[serde(skip)]
    focus: Option<Arc<Focus>>,
    #[serde(skip)]
    narrowed_from: Option<(Narrowing, Arc<Run>)>,
}

impl Run {
    pub(crate) fn functions(&self) -> Cow<'_, Functions> {
        match self.settled.calls.get() {
            Some(calls) => Cow::Borrowed(&calls.functions),
            None => Cow::Owned(self.find_functions()),
        }
    }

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
            is_unit_open: false,
            catalog,
            tables,
            settled: Settled::default(),
            problems,
            database: None,
            recording: None,
            traits: None,
            focus: None,
            narrowed_from: None,
        }
    }

    /// Its catalog, traits and focus, with other rows.
    pub(crate) fn with_rows(&self, tables: Tables) -> Self {
        let (traits, focus) = (self.traits.clone(), self.focus.clone());
        Self { traits, focus, ..Self::new(self.format, self.catalog.clone(), tables, Problems::default()) }
    }

    /// What was repaired or lost while reading, the most frequent first.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems.to_list()
    }

    pub(crate) fn time_unit(&self) -> TimeUnit {
        self.catalog.time_unit
    }

    /// Takes the user's word, if there is one, for what the times count. No number changes.
    pub(crate) fn name_time_unit(&mut self, unit: Option<TimeUnit>, name: &str) -> Result<()> {
        let Some(unit) = unit.filter(|&unit| unit != self.time_unit()) else { return Ok(()) };
        if !self.is_unit_open {
            return Err(Error::Usage(format!(
                "{name}: its format sets the unit of time to '{}'; --time-unit is for Paje traces, which have none",
                self.time_unit().name()
            )));
        }
        self.catalog.time_unit = unit;
        Ok(())
    }

    /// The first and the last instant.
    pub(crate) fn span(&self) -> (f64, f64) {
        let root = &self.catalog[ContainerId::ROOT];
        (root.start, root.end)
    }
}
