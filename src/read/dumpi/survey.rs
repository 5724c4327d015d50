//! A first pass over a rank's records, for what all ranks must share before any call can be understood.

use std::collections::BTreeSet;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::layouts::{ENTER, Handling, LEAVE, List, MPI_FUNCTIONS, Making, Number, Space};
use super::records::{Bytes, End, Record};
use super::trace::Trace;
use crate::model::{Effect, Place, ProblemKind, Problems};

/// The place of a communicator, a window, a file or a group among all that one rank ever had.
pub(super) type Slot = usize;

pub(super) const WORLD: Slot = 0;
/// `MPI_COMM_WORLD`, `MPI_COMM_SELF` and `MPI_GROUP_EMPTY`, in the order of their slots.
const PREDEFINED: [i64; 3] =
    [Space::Communicator.handle(2), Space::Communicator.handle(3), Space::Group.handle(2)];
const NULL_COMMUNICATOR: i64 = Space::Communicator.handle(1);

/// What a rank's handles stand for just now. DUMPI uses a number again when MPI does so with its handle.
pub(super) struct Handles {
    slots: HashMap<i64, Slot>,
    pub next: Slot,
}

impl Handles {
    pub fn new() -> Self {
        Self { slots: PREDEFINED.into_iter().zip(0..).collect(), next: PREDEFINED.len() }
    }

    /// None for what a function made that DUMPI does not trace.
    #[inline]
    pub fn get(&self, handle: i64) -> Option<Slot> {
        self.slots.get(&handle).copied()
    }

    #[inline]
    pub fn follow(&mut self, record: &Record) {
        match record.layout.handling {
            Handling::Makes(_) => {
                self.slots.insert(record[Number::Made], self.next);
                self.next += 1;
            }
            Handling::Frees => _ = self.slots.remove(&record[Number::Object]),
            _ => {}
        }
    }
}

/// A call that fills the next slot.
pub(super) struct Step {
    pub making: Making,
    pub parent: Option<Slot>,
    pub group: Option<Slot>,
    pub other: Option<Slot>,
    pub color: i64,
    pub key: i64,
    pub leader: i64,
    pub remote_leader: i64,
    pub tag: i64,
    /// Ranks, their ranges, the lengths of a grid, or which of those stay.
    pub numbers: Vec<i32>,
    pub file: Option<String>,
    /// The rank is no member of what is made.
    pub is_left_out: bool,
}

/// What `MPI_Comm_rank` and `MPI_Comm_size` answered.
#[derive(Clone, Copy, Default)]
pub(super) struct Told {
    pub rank: Option<i64>,
    pub size: Option<i64>,
}

/// Of one function.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub is_called: bool,
    /// This and the next count only those of the first thread.
    pub all: u64,
    pub failed: u64,
}

#[derive(Default)]
pub(super) struct Survey {
    pub steps: Vec<Step>,
    /// By slot.
    pub told: Vec<Told>,
    pub uses_self: bool,
    /// Each with its number of records, in order of their first ones.
    pub threads: IndexMap<u16, usize, foldhash::fast::RandomState>,
    /// By code.
    pub calls: Vec<Calls>,
    /// Of the program's functions that are entered or left.
    pub addresses: BTreeSet<i64>,
    /// When the first call began, on the node's clock. None if the records have no times.
    pub first_time: Option<i64>,
    /// When `MPI_Init` ended, in which DUMPI puts a barrier.
    pub initialized: Option<i64>,
    /// `argv[0]`.
    pub program: Option<String>,
    /// It has all its records.
    pub is_whole: bool,
    pub problems: Problems,
}

impl Survey {
    pub fn of(trace: &Trace) -> Self {
        let mut survey = Self {
            told: vec![Told::default(); PREDEFINED.len()],
            calls: vec![Calls::default(); LEAVE + 1],
            ..Self::default()
        };
        let (mut records, mut handles) = (trace.records(), Handles::new());
        while let Some(record) = records.next() {
            survey.count(record, trace.zero);
            survey.take_handles(record, &handles);
            handles.follow(record);
        }
        let place = Place::Byte(records.record.offset as u64);
        survey.is_whole =
            if trace.has_index { trace.is_end(records.record.offset) } else { records.end == End::Marked };
        if records.end == End::Nonsense || trace.has_index && !survey.is_whole {
            survey.problems.note(ProblemKind::DAMAGED_EVENTS, place, || "a record makes no sense".into());
        } else if !trace.has_index {
            survey.problems.note(ProblemKind::CUT_OFF, place, || {
                "the file lacks its end, as after a killed job, and DUMPI writes a call only once it has returned".into()
            });
        }
        survey
    }

    #[inline]
    fn count(&mut self, record: &Record, zero: i64) {
        let thread = self.threads.entry(record.thread);
        let (calls, is_first_thread) = (&mut self.calls[record.code], thread.index() == 0);
        *thread.or_default() += 1;
        calls.is_called = true;
        calls.all += u64::from(is_first_thread);
        calls.failed += u64::from(is_first_thread && record.has_failed());
        self.first_time = self.first_time.or(record.times.map(|[enter, _]| zero + enter));
        if record.code > MPI_FUNCTIONS {
            self.addresses.insert(record[Number::Displacement]);
        } else if record.layout.effect == Effect::Initialize {
            self.initialized = record.times.map(|[_, leave]| zero + leave);
            let mut arguments = Bytes(record.bytes(List::Text));
            let first = arguments.length().and_then(|length| arguments.take(length));
            self.program = first.map(|name| String::from_utf8_lossy(name).into());
        }
    }

    #[inline]
    fn take_handles(&mut self, record: &Record, handles: &Handles) {
        let slot = |number| handles.get(record[number]);
        self.uses_self |= record[Number::Object] == PREDEFINED[1];
        match record.layout.handling {
            Handling::Makes(making) => {
                let name = record.bytes(List::Text);
                self.told.push(Told::default());
                self.steps.push(Step {
                    making,
                    parent: slot(Number::Object),
                    group: slot(Number::Group),
                    other: slot(Number::Other),
                    color: record[Number::Color],
                    key: record[Number::Key],
                    leader: record[Number::Root],
                    remote_leader: record[Number::To],
                    tag: record[Number::Tag],
                    numbers: record.ints(List::Counts).collect(),
                    file: (!name.is_empty()).then(|| String::from_utf8_lossy(name).into()),
                    is_left_out: record[Number::Made] == NULL_COMMUNICATOR,
                });
            }
            Handling::TellsRank if let Some(slot) = slot(Number::Object) => {
                self.told[slot].rank = Some(record[Number::Rank]);
            }
            Handling::TellsSize if let Some(slot) = slot(Number::Object) => {
                self.told[slot].size = Some(record[Number::Count]);
            }
            _ => {}
        }
    }

    /// The step that fills a slot.
    pub fn step(&self, slot: Slot) -> Option<&Step> {
        self.steps.get(slot.checked_sub(PREDEFINED.len())?)
    }

    /// Whether the program's functions have records of both their beginnings and their ends.
    pub fn has_functions(&self) -> bool {
        self.calls[ENTER].is_called && self.calls[LEAVE].is_called
    }
}
