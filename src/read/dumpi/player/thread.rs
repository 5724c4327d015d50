//! The states and the counters of one thread.

use crate::model::{
    Catalog, ContainerId, Count, Kind, Location, NameId, Operation, Place, ProblemKind, Problems, States,
    Tables, TrackKey, Variables,
};
use crate::read::dumpi::layouts::ENTER;
use crate::read::dumpi::records::Record;
use crate::read::dumpi::sites::{Posting, Sites};
use crate::read::limits::DEEPEST_CALL;
use crate::read::nesting::Nesting;
use crate::read::recording::{Nester, Persistence};

const BACKWARDS: &ProblemKind = &ProblemKind { name: "unsorted", action: "moved it to the time before" };
const UNBALANCED: &ProblemKind =
    &ProblemKind { name: "unbalanced-call", action: "ended the calls within it too, or left it out" };

/// One of PAPI's, whose readings add up from the start.
#[derive(Default)]
struct Counter {
    latest: Option<(f64, i64)>,
    /// Each step has what was counted in it.
    steps: Variables,
    /// What was counted between two records, with the time of the second.
    stretches: Vec<(f64, u64)>,
}

pub(in crate::read::dumpi) struct Thread {
    pub container: ContainerId,
    latest: f64,
    /// Each with its site, and when it was entered and left.
    calls: Vec<(u32, f64, f64)>,
    /// The program's functions, if they have records, and for each how many calls came before it.
    functions: Nesting,
    calls_before: Vec<usize>,
    /// For each call, how many functions were open. Empty before the first of those.
    depths: Vec<u32>,
    counters: Vec<Counter>,
}

impl Thread {
    pub fn new(container: ContainerId, records: usize) -> Self {
        Self {
            container,
            latest: f64::NEG_INFINITY,
            calls: Vec::with_capacity(records),
            functions: Nesting::default(),
            calls_before: Vec::new(),
            depths: Vec::new(),
            counters: Vec::new(),
        }
    }

    /// The times of a record, such that none goes back.
    #[inline]
    pub(super) fn in_order(
        &mut self,
        [enter, leave]: [f64; 2],
        record: &Record,
        problems: &mut Problems,
    ) -> [f64; 2] {
        if enter < self.latest || leave < enter {
            problems.note(BACKWARDS, Place::Byte(record.offset as u64), || "a time goes back".into());
        }
        let enter = enter.max(self.latest);
        self.latest = leave.max(enter);
        [enter, self.latest]
    }

    #[inline]
    pub(super) fn add_call(&mut self, site: u32, enter: f64, leave: f64) {
        if !self.calls_before.is_empty() {
            self.depths.resize(self.calls.len(), 0);
            self.depths.push(self.functions.depth() as u32);
        }
        self.calls.push((site, enter, leave));
    }

    /// Names the call that posted a receive by the call that completed it, if only that one has a stack.
    pub(super) fn place_posting(&mut self, receive: &Operation, posting: Posting) {
        let next = self.calls.partition_point(|&(_, enter, _)| enter <= receive.start);
        if let Some((site, ..)) = self.calls[..next].last_mut()
            && receive.container == self.container
            && *site == posting.unplaced
        {
            *site = posting.placed;
        }
    }

    /// The beginning or the end of one of the program's functions.
    pub(super) fn add_boundary(&mut self, record: &Record, name: NameId, time: f64, problems: &mut Problems) {
        let is_entered = record.code == ENTER;
        if is_entered && self.functions.depth() < DEEPEST_CALL {
            self.calls_before.push(self.calls.len());
            self.functions.enter(time, name);
        } else if is_entered || !self.functions.leave(time, name) {
            problems.note(UNBALANCED, Place::Byte(record.offset as u64), || {
                "a function is left that is not the innermost, or lies over 1,000,000 deep".into()
            });
        }
    }

    #[inline]
    pub(super) fn read_counters(&mut self, record: &Record, [enter, leave]: [f64; 2]) {
        for (index, [before, after]) in record.counters().enumerate() {
            self.counters.resize_with(self.counters.len().max(index + 1), Counter::default);
            let counter = &mut self.counters[index];
            let between = counter.read(enter, before);
            counter.stretches.extend(between.map(|count| (enter, count)));
            counter.read(leave, after);
        }
    }

    pub fn states(&mut self, key: TrackKey, sites: &Sites) -> States {
        let calls = std::mem::take(&mut self.calls);
        if !self.calls_before.is_empty() {
            return States { key, ..self.calls_in_functions(&calls, sites) };
        }
        let mut nester = Nester::default();
        nester.states.reserve(2 * calls.len());
        nester.extend(calls.into_iter(), &sites.levels, &Persistence::default(), sites.computation);
        States { key, ..nester.states }
    }

    fn calls_in_functions(&mut self, calls: &[(u32, f64, f64)], sites: &Sites) -> States {
        let (mut states, functions) =
            (States::default(), std::mem::take(&mut self.functions).finish(self.latest));
        let mut rows = (0..functions.len()).peekable();
        for number in 0..=calls.len() {
            while let Some(row) = rows.next_if(|&row| self.calls_before[row] == number) {
                states.push(
                    functions.start[row],
                    functions.end[row],
                    functions.value[row],
                    functions.depth[row],
                );
                states.location.push(Location::default());
            }
            if let Some(&(site, enter, leave)) = calls.get(number)
                && let Some(call) = sites.levels[site as usize].last()
            {
                states.push(enter, leave, call.name, self.depths.get(number).copied().unwrap_or(0));
                states.location.push(call.location);
            }
        }
        states
    }

    pub fn add_counters(self, labels: &[String], catalog: &mut Catalog, tables: &mut Tables) {
        let (container, first) = (self.container, tables.counts.len());
        for (index, Counter { steps, stretches, .. }) in self.counters.into_iter().enumerate() {
            let label = labels.get(index).filter(|label| !labels[..index].contains(label));
            let label = label.cloned().unwrap_or_else(|| format!("counter {}", index + 1));
            tables
                .variables
                .push(Variables { key: catalog.track(container, &label, Kind::Variable), ..steps });
            let name = match label.as_str() {
                "PAPI_TOT_INS" => "instructions",
                "PAPI_TOT_CYC" => "cycles",
                other => other,
            };
            if !catalog.setup.events.iter().any(|known| known == name) {
                catalog.setup.events.push(name.into());
            }
            let event = catalog.names.intern(name.as_bytes());
            let count = |(time, value)| Count { time, container, event, value, stack: None };
            tables.counts.extend(stretches.into_iter().map(count));
        }
        tables.counts[first..].sort_by(|a, b| a.time.total_cmp(&b.time));
    }
}

impl Counter {
    /// Returns what was counted since the reading before.
    fn read(&mut self, time: f64, value: i64) -> Option<u64> {
        let (since, before) = self.latest.replace((time, value))?;
        let count = u64::try_from(value.checked_sub(before)?).ok()?;
        self.steps.set(since, count as f64);
        self.steps.close(time);
        Some(count)
    }
}
