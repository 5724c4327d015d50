//! Chrome JSON, for Perfetto. Each track of states is a thread, so no slices overlap.

mod arrows;
mod clock;

use std::borrow::Cow;
use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::{Value, json};

use self::arrows::{End, place_arrows};
use self::clock::{Clock, microseconds};
use crate::model::{ContainerId, ContainerPaths, NameId, Run, Side, States, TrackKey};

/// The category of the instants that only hold the ends of arrows.
const MARK: &str = "ranklens.mark";
/// Chrome JSON has no logical time, so each process says what its microseconds stand for.
const LOGICAL_REMARK: &str = " (logical time: a microsecond is a tick)";

pub(crate) fn write_chrome(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let clock = Clock::of(run);
    write!(out, r#"{{"displayTimeUnit":"ns","baseTimeNanoseconds":{},"#, clock.base)?;
    if run.time_unit().is_logical() {
        write!(out, r#""ranklensLogicalTime":true,"#)?;
    }
    write!(out, r#""traceEvents":["#)?;

    let mut writer = Writer::new(out, run, clock);
    let mut ends = place_arrows(run, clock);
    ends.sort_by_cached_key(|end| (end.follows.is_none(), writer.place_in_file(end)));
    let (in_calls, last) = ends.split_at(ends.partition_point(|end| end.follows.is_some()));
    writer.processes()?;
    writer.slices(in_calls)?;
    writer.instants()?;
    writer.counters()?;
    writer.arrow_ends(last)?;
    writeln!(out, "\n]}}")
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
    run: &'a Run,
    clock: Clock,
    owners: Vec<ContainerId>,
    paths: ContainerPaths<'a>,
    track_threads: HashMap<TrackKey, usize>,
    /// The thread of each container's first track of states.
    first_threads: HashMap<ContainerId, usize>,
}

impl<'a> Writer<'a> {
    fn new(out: &'a mut dyn Write, run: &'a Run, clock: Clock) -> Self {
        let (mut track_threads, mut first_threads) = (HashMap::default(), HashMap::default());
        for (thread, states) in (1..).zip(&run.tables.states) {
            track_threads.insert(states.key, thread);
            first_threads.entry(states.key.container).or_insert(thread);
        }
        let (owners, paths) = (run.catalog.owners(), ContainerPaths::new(&run.catalog));
        Self { out, separator: "", run, clock, owners, paths, track_threads, first_threads }
    }

    fn put(&mut self, container: ContainerId, thread: usize, mut event: Value) -> io::Result<()> {
        event["pid"] = (self.owners[container.index()].0 + 1).into();
        event["tid"] = thread.into();
        write!(self.out, "{}\n{event}", std::mem::replace(&mut self.separator, ","))
    }

    fn name(&self, name: NameId) -> Cow<'a, str> {
        self.run.catalog.names.text(name)
    }

    /// A container without states gets a thread after those of all tracks.
    fn thread_of(&self, container: ContainerId) -> usize {
        let spare = self.run.tables.states.len() + 1 + container.index();
        self.first_threads.get(&container).copied().unwrap_or(spare)
    }

    fn thread_of_end(&self, end: &End) -> usize {
        end.track.map_or_else(|| self.thread_of(end.container), |track| self.track_threads[&track])
    }

    /// Ends with the same place share a mark. Of those that follow no state, the departures come first.
    fn place_in_file(&self, end: &End) -> impl Ord + use<> {
        let thread = self.thread_of_end(end);
        (end.follows.map(|row| (thread, row)), end.side == Side::End, thread, end.drawn, end.is_early)
    }

    fn processes(&mut self) -> io::Result<()> {
        let remark = if self.run.time_unit().is_logical() { LOGICAL_REMARK } else { "" };
        for id in self.run.catalog.container_ids() {
            if self.owners[id.index()] == id {
                let name = self.paths.of(id) + remark;
                self.put(id, 0, json!({"ph": "M", "name": "process_name", "args": {"name": name}}))?;
            }
        }
        Ok(())
    }

    /// `ends` are in order of the states that they follow.
    fn slices(&mut self, mut ends: &[End]) -> io::Result<()> {
        let Run { catalog, tables, .. } = self.run;
        for (thread, states) in (1..).zip(&tables.states) {
            let container = states.key.container;
            let kind = self.name(catalog[states.key.type_id].name);
            let title = format!("{}: {kind}", self.name(catalog[container].name));
            self.put(container, thread, json!({"ph": "M", "name": "thread_name", "args": {"name": title}}))?;
            for row in 0..states.len() {
                self.put(container, thread, self.slice(states, row, &kind))?;
                let is_own = |end: &&End| end.track == Some(states.key) && end.follows == Some(row);
                let (own, later) = ends.split_at(ends.iter().take_while(is_own).count());
                self.arrow_ends(own)?;
                ends = later;
            }
        }
        Ok(())
    }

    fn slice(&self, states: &States, row: usize, kind: &str) -> Value {
        // Durations come from rounded ends, so that what was nested stays so.
        let [start, end] = [states.start[row], states.end[row]].map(|time| self.clock.nanoseconds(time));
        let mut slice = json!({
            "ph": "X",
            "name": self.name(states.value[row]),
            "cat": kind,
            "ts": microseconds(start),
            "dur": microseconds(end - start),
        });
        for (field, value) in states.fields.of(row) {
            slice["args"][&*self.name(field)] = String::from_utf8_lossy(value).into();
        }
        slice
    }

    fn instants(&mut self) -> io::Result<()> {
        for events in &self.run.tables.events {
            let container = events.key.container;
            for (&time, &value) in events.time.iter().zip(&events.value) {
                let time = self.clock.microseconds(time);
                let instant = json!({"ph": "i", "s": "t", "name": self.name(value), "ts": time});
                self.put(container, self.thread_of(container), instant)?;
            }
        }
        Ok(())
    }

    fn counters(&mut self) -> io::Result<()> {
        for steps in &self.run.tables.variables {
            let container = steps.key.container;
            let kind = self.name(self.run.catalog[steps.key.type_id].name);
            let title = format!("{}: {kind}", self.paths.of(container));
            for (&time, value) in steps.start.iter().zip(&steps.value) {
                let time = self.clock.microseconds(time);
                let step = json!({"ph": "C", "name": title, "ts": time, "args": {"value": value}});
                self.put(container, 0, step)?;
            }
        }
        Ok(())
    }

    /// A flow binds to the slice that began last, and so follows its mark.
    fn arrow_ends(&mut self, ends: &[End]) -> io::Result<()> {
        let mut marked = None;
        for end in ends {
            let (thread, time) = (self.thread_of_end(end), microseconds(end.drawn));
            let (phase, title) = match end.side {
                Side::Start => ("s", "departure"),
                Side::End if end.is_early => ("f", "arrival, recorded before its departure"),
                Side::End => ("f", "arrival"),
            };
            let place = Some(self.place_in_file(end));
            if marked != place {
                marked = place;
                let mark = json!({"ph": "i", "s": "t", "cat": MARK, "name": title, "ts": time});
                self.put(end.container, thread, mark)?;
            }
            let name = self.name(end.name);
            let mut flow =
                json!({"ph": phase, "bp": "e", "cat": "message", "name": name, "id": end.id, "ts": time});
            if end.exact != end.drawn {
                flow["ranklensTs"] = microseconds(end.exact).into();
            }
            self.put(end.container, thread, flow)?;
        }
        Ok(())
    }
}
