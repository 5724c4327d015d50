//! Chrome JSON, for Perfetto. Each track of states is a thread, so no slices overlap.

mod arrows;

use std::borrow::Cow;
use std::io::{self, Write};

use foldhash::HashMap;
use serde_json::{Value, json};

use self::arrows::{End, place_arrows};
use super::extra::{self, Extra};
use crate::model::{
    ContainerId, ContainerPaths, EXTRA_FIELD, Events, HIDDEN_ROW, NameId, NanosecondClock, Run, Side, States,
    TrackKey, Variables,
};

/// The category of the instants that only hold the ends of arrows.
const MARK: &str = "ranklens.mark";
/// Chrome JSON has no logical time, so each process says what its microseconds stand for.
const LOGICAL_REMARK: &str = " (logical time: a microsecond is a tick)";
/// A float of microseconds has all digits of so many nanoseconds.
const MOST_EXACT: u64 = 10_u64.pow(15);

pub(crate) fn write_chrome(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let clock = NanosecondClock::of(run);
    write!(out, r#"{{"displayTimeUnit":"ns","baseTimeNanoseconds":{},"#, clock.base)?;
    if run.time_unit().is_logical() {
        write!(out, r#""ranklensLogicalTime":true,"#)?;
    }
    write!(out, r#""traceEvents":["#)?;

    let mut writer = Writer::new(out, run, clock);
    let mut ends = place_arrows(run, clock);
    ends.sort_by_cached_key(|end| (end.follows.is_none(), writer.place_in_file(end)));
    extra::outline(run).into_iter().try_for_each(|row| writer.hidden(row))?;
    writer.processes()?;
    writer.threads()?;
    let mut facts = extra::facts(run).peekable();
    for (time, item) in writer.items(&ends) {
        while let Some((_, fact)) = facts.next_if(|(own, _)| clock.nanoseconds(*own) <= time) {
            writer.hidden(fact)?;
        }
        match item {
            Item::Slice(states, row) => writer.slice(states, row),
            Item::Instant(events, row) => writer.instant(events, row),
            Item::Step(steps, row) => writer.step(steps, row),
            Item::ArrowEnds(ends) => writer.arrow_ends(ends),
        }?;
    }
    facts.map(|(_, fact)| fact).chain([extra::last_row(run)]).try_for_each(|row| writer.hidden(row))?;
    writeln!(out, "\n]}}")
}

enum Item<'a> {
    Slice(&'a States, usize),
    Instant(&'a Events, usize),
    Step(&'a Variables, usize),
    /// Those that share a mark.
    ArrowEnds(&'a [End]),
}

fn microseconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e3
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
    run: &'a Run,
    clock: NanosecondClock,
    owners: Vec<ContainerId>,
    paths: ContainerPaths<'a>,
    track_threads: HashMap<TrackKey, usize>,
    /// The thread of each container's first track of states.
    first_threads: HashMap<ContainerId, usize>,
}

impl<'a> Writer<'a> {
    fn new(out: &'a mut dyn Write, run: &'a Run, clock: NanosecondClock) -> Self {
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

    fn threads(&mut self) -> io::Result<()> {
        let Run { catalog, tables, .. } = self.run;
        for (thread, TrackKey { container, type_id }) in (1..).zip(tables.states.iter().map(|own| own.key)) {
            let title =
                format!("{}: {}", self.name(catalog[container].name), self.name(catalog[type_id].name));
            self.put(container, thread, json!({"ph": "M", "name": "thread_name", "args": {"name": title}}))?;
        }
        Ok(())
    }

    /// In order of time, so that a cut file is the start of the run. `ends` are in order of their places.
    fn items<'b>(&self, ends: &'b [End]) -> Vec<(i64, Item<'b>)>
    where
        'a: 'b,
    {
        let (tables, clock, mut items) = (&self.run.tables, self.clock, Vec::new());
        let mut marks = ends.chunk_by(|a, b| self.place_in_file(a) == self.place_in_file(b)).peekable();
        let of_mark = |ends: &'b [End]| (ends[0].drawn, Item::ArrowEnds(ends));
        for states in &tables.states {
            for row in 0..states.len() {
                items.push((clock.nanoseconds(states.start[row]), Item::Slice(states, row)));
                let is_own =
                    |ends: &&[End]| ends[0].track == Some(states.key) && ends[0].follows == Some(row);
                items.extend(std::iter::from_fn(|| marks.next_if(is_own)).map(of_mark));
            }
        }
        for events in &tables.events {
            items.extend(
                (0..events.len())
                    .map(|row| (clock.nanoseconds(events.time[row]), Item::Instant(events, row))),
            );
        }
        for steps in &tables.variables {
            let shown = (0..steps.len()).filter(|&row| extra::is_shown(steps, row));
            items.extend(shown.map(|row| (clock.nanoseconds(steps.start[row]), Item::Step(steps, row))));
        }
        items.extend(marks.map(of_mark));
        items.sort_by_key(|&(time, _)| time);
        items
    }

    /// The time itself, unless its nanoseconds give it back.
    fn exact(&self, time: f64) -> Option<f64> {
        let rounded = self.clock.nanoseconds(time);
        (self.clock.time(rounded) != time || rounded.unsigned_abs() > MOST_EXACT).then_some(time)
    }

    fn timestamp(&self, time: f64) -> f64 {
        microseconds(self.clock.nanoseconds(time))
    }

    fn hidden(&mut self, row: Extra) -> io::Result<()> {
        self.put(ContainerId::ROOT, 0, json!({"ph": "M", "name": HIDDEN_ROW, "args": row.0}))
    }

    fn slice(&mut self, states: &States, row: usize) -> io::Result<()> {
        // Durations come from rounded ends, so that what was nested stays so.
        let [start, end] = [states.start[row], states.end[row]].map(|time| self.clock.nanoseconds(time));
        let mut slice = json!({
            "ph": "X",
            "name": self.name(states.value[row]),
            "cat": self.name(self.run.catalog[states.key.type_id].name),
            "ts": microseconds(start),
            "dur": microseconds(end - start),
        });
        for (field, value) in states.fields.of(row) {
            slice["args"][&*self.name(field)] = String::from_utf8_lossy(value).into();
        }
        let extra = Extra::of_state(self.run, states, row)
            .with_track(states.key)
            .with("depth", states.depth[row])
            .with("start", self.exact(states.start[row]))
            .with("end", self.exact(states.end[row]));
        slice["args"][EXTRA_FIELD] = extra.0.into();
        self.put(states.key.container, self.track_threads[&states.key], slice)
    }

    fn instant(&mut self, events: &Events, row: usize) -> io::Result<()> {
        let (container, time) = (events.key.container, events.time[row]);
        let extra = Extra::default().with_track(events.key).with("time", self.exact(time));
        let instant = json!({
            "ph": "i",
            "s": "t",
            "name": self.name(events.value[row]),
            "ts": self.timestamp(time),
            "args": {EXTRA_FIELD: extra.0},
        });
        self.put(container, self.thread_of(container), instant)
    }

    fn step(&mut self, steps: &Variables, row: usize) -> io::Result<()> {
        let (container, time) = (steps.key.container, steps.start[row]);
        let kind = self.name(self.run.catalog[steps.key.type_id].name);
        let extra =
            Extra::of_step(self.run, steps, row).with_track(steps.key).with("start", self.exact(time));
        // Perfetto takes each of a counter's `args` for a series.
        let step = json!({
            "ph": "C",
            "name": format!("{}: {kind}", self.paths.of(container)),
            "ts": self.timestamp(time),
            "args": {"value": steps.value[row]},
            EXTRA_FIELD: extra.0,
        });
        self.put(container, 0, step)
    }

    /// A flow binds to the slice that began last, and so follows its mark.
    fn arrow_ends(&mut self, ends: &[End]) -> io::Result<()> {
        let first = &ends[0];
        let (thread, time) = (self.thread_of_end(first), microseconds(first.drawn));
        let (phase, title) = match first.side {
            Side::Start => ("s", "departure"),
            Side::End if first.is_early => ("f", "arrival, recorded before its departure"),
            Side::End => ("f", "arrival"),
        };
        self.put(
            first.container,
            thread,
            json!({"ph": "i", "s": "t", "cat": MARK, "name": title, "ts": time}),
        )?;
        for end in ends {
            let name = self.name(end.link.get(self.run).value);
            let mut flow =
                json!({"ph": phase, "bp": "e", "cat": "message", "name": name, "id": end.id, "ts": time});
            if end.exact != end.drawn {
                flow["ranklensTs"] = microseconds(end.exact).into();
            }
            if end.side == Side::End {
                flow["args"][EXTRA_FIELD] = self.extra_of_link(end).0.into();
            }
            self.put(end.container, thread, flow)?;
        }
        Ok(())
    }

    fn extra_of_link(&self, end: &End) -> Extra {
        let link = end.link.get(self.run);
        Extra::of_link(self.run, end.link, end.id)
            .with_track(self.run.tables.links[end.link.block as usize].key)
            .with("sender_id", link.from.0)
            .with("receiver_id", link.to.0)
            .with("bytes", link.bytes.and_then(|bytes| i64::try_from(bytes).ok()))
            .with("start", self.exact(link.start))
            .with("end", self.exact(link.end))
    }
}
