//! The events of one file of Chrome JSON, by thread.

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::event::{Event, Raw};
use super::pytorch::Note;
use crate::model::{EXTRA_FIELD, HIDDEN_ROW, NameId, Names, Place, Texts};
use crate::read::json::Collector;
use crate::read::stored::HiddenRow;

/// Beyond this many nanoseconds, differences of times could overflow.
const LARGEST: i64 = 1 << 62;

/// The one key that every event has.
pub(super) const PHASE_KEY: &str = "ph";

/// The category of what our own export adds for Perfetto's sake.
const OUR_MARK: &str = "ranklens.mark";

/// Our phases for the two sides of a flow by `bind_id`.
pub(super) const PRODUCER: u8 = b'>';
pub(super) const CONSUMER: u8 = b'<';

/// Times are nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub time: i64,
    /// A slice's duration, the hash of a flow's or an asynchronous slice's id, or the bits of a counter's value.
    pub detail: u64,
    pub name: NameId,
    /// The index of its arguments, if they are kept.
    pub arguments: Option<std::num::NonZeroU32>,
    pub phase: u8,
}

impl Row {
    pub fn end(&self) -> i64 {
        self.time + if self.phase == b'X' { self.detail as i64 } else { 0 }
    }

    pub fn is_begin(&self) -> bool {
        matches!(self.phase, b'B' | b'b')
    }

    pub fn is_end(&self) -> bool {
        matches!(self.phase, b'E' | b'e')
    }
}

/// A process and a thread. Counters, asynchronous events and wide instants belong to no thread.
pub(super) type ThreadKey = (NameId, Option<NameId>);

pub(super) type Threads = IndexMap<ThreadKey, Vec<Row>, RandomState>;

/// With `FIELDS`, the arguments of slices are kept.
#[derive(Default)]
pub(super) struct Events<const FIELDS: bool> {
    pub names: Names,
    pub threads: Threads,
    pub labels: Vec<(ThreadKey, String)>,
    /// What is said of processes beside their names, such as `GPU 2`.
    pub process_labels: Vec<(NameId, String)>,
    pub arguments: Texts,
    pub hidden: Vec<HiddenRow>,
    pub notes: Vec<Noted>,
}

/// A slice that has to do with communication. Times are nanoseconds.
pub(super) struct Noted {
    pub thread: ThreadKey,
    pub start: i64,
    pub end: i64,
    pub note: Note,
}

/// A number or a string, without its quotes.
#[inline]
fn plain(value: Option<Raw<'_>>) -> &str {
    let text = json_of(value);
    // Data frames write whole numbers with a point.
    let text = text.strip_suffix(".0").unwrap_or(text);
    if text.starts_with('"') { text.trim_matches('"').trim() } else { text }
}

fn json_of(value: Option<Raw<'_>>) -> &str {
    value.map_or("", |value| value.0)
}

/// A string's content. Any other value stands for itself, as does half a surrogate pair.
pub(super) fn text_of(json: &str) -> Cow<'_, str> {
    let Some(content) = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return json.into();
    };
    let unescaped = content.contains('\\').then(|| serde_json::from_str(json).ok()).flatten();
    unescaped.map_or(Cow::Borrowed(content), Cow::Owned)
}

/// Microseconds as text. A float would lose the nanoseconds of a time since 1970.
fn nanoseconds(text: &str) -> Option<i64> {
    let (whole, fraction) =
        text.bytes().rposition(|byte| byte == b'.').map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
    let exact = || {
        let digit = |at: usize| fraction.as_bytes().get(at).map_or(0, |digit| i64::from(digit - b'0'));
        let part = fraction
            .bytes()
            .all(|byte| byte.is_ascii_digit())
            .then(|| 100 * digit(0) + 10 * digit(1) + digit(2) + i64::from(digit(3) >= 5))?;
        whole.parse::<i64>().ok()?.checked_mul(1000)?.checked_add(if whole.starts_with('-') {
            -part
        } else {
            part
        })
    };
    let rough =
        || text.parse::<f64>().ok().filter(|time| time.is_finite()).map(|time| (time * 1e3).round() as i64);
    exact().or_else(rough).filter(|time| (-LARGEST..LARGEST).contains(time))
}

/// The members of an event's `args`.
pub(super) fn members(arguments: &[u8]) -> IndexMap<String, &RawValue> {
    serde_json::from_slice(arguments).unwrap_or_default()
}

impl Event<'_> {
    /// The phase, with those that mean the same to us made one.
    fn phase(&self) -> Result<u8, String> {
        Ok(match *self.ph {
            [phase @ (b'X' | b'B' | b'E' | b'b' | b'e' | b'n' | b's' | b't' | b'f' | b'C' | b'M')] => phase,
            // The older asynchronous events.
            [b'S'] => b'b',
            [b'F'] => b'e',
            [b'T' | b'p'] => b'n',
            [b'i' | b'I'] if matches!(plain(self.s), "p" | "g") => b'n',
            // Instants, marks, samples, objects, memory dumps, clock marks, contexts and links of ids.
            [phase] if b"iIRPNODVvc()=".contains(&phase) => b'i',
            _ => return Err(format!("its phase '{:.20}' is unknown", String::from_utf8_lossy(&self.ph))),
        })
    }

    fn identity(&self, name: &[u8]) -> u64 {
        let scoped = self.id2.and_then(|id| members(id.0.as_bytes()).pop());
        let process = self.pid.filter(|_| scoped.as_ref().is_some_and(|(reach, _)| reach == "local"));
        let [category, scope, id, process] =
            [self.cat, self.scope, scoped.map(|(_, id)| Raw(id.get())).or(self.id), process]
                .map(|part| plain(part).as_bytes());
        xxh3_64(&[category, scope, id, process, name].join(&0))
    }

    fn duration(&self, start: i64) -> Option<u64> {
        let duration = if self.dur.is_some() { nanoseconds(plain(self.dur))? } else { 0 };
        u64::try_from(duration).ok().filter(|_| start + duration < LARGEST)
    }

    /// The phases of the flow events that a slice stands for as well.
    fn bound_flows(&self) -> impl Iterator<Item = u8> {
        let flags = self.bind_id.map(|_| [(self.flow_in, CONSUMER), (self.flow_out, PRODUCER)]);
        flags.into_iter().flatten().filter(|(flag, _)| plain(*flag) == "true").map(|(_, phase)| phase)
    }

    fn arguments(&self) -> IndexMap<String, &RawValue> {
        members(json_of(self.args).as_bytes())
    }
}

impl<const FIELDS: bool> Collector for Events<FIELDS> {
    type Record<'a> = Event<'a>;
    const COMMON_KEY: Option<&str> = Some(PHASE_KEY);

    #[inline]
    fn scan(text: &str) -> Option<(Event<'_>, usize)> {
        Event::scan(text)
    }

    fn take(&mut self, event: Event, _: &[u8], offset: u64) -> Result<(), String> {
        let phase = event.phase()?;
        let [process, thread] = [event.pid, event.tid].map(|id| self.names.intern(plain(id).as_bytes()));
        let name = text_of(json_of(event.name));
        if phase == b'M' {
            self.take_metadata(&event, &name, process, thread, offset);
            return Ok(());
        }
        if phase == b'i' && plain(event.cat) == OUR_MARK {
            return Ok(());
        }
        let time = nanoseconds(plain(event.exact_ts.or(event.ts))).ok_or("it has no usable `ts`")?;
        let mut row =
            Row { time, detail: 0, name: self.names.intern(name.as_bytes()), arguments: None, phase };
        match phase {
            b'X' => row.detail = event.duration(time).ok_or("it has no usable `dur`")?,
            b's' | b't' | b'f' => row.detail = event.identity(b""),
            b'b' | b'e' => row.detail = event.identity(name.as_bytes()),
            b'C' => return self.take_counter(&event, &name, process, row),
            _ => {}
        }
        if let Some(args) = event.args.filter(|_| FIELDS) {
            row.arguments = self.keep(args.0);
        }
        let thread = (!matches!(phase, b'b' | b'e' | b'n')).then_some(thread);
        if phase == b'X'
            && let Some(note) = Note::of(&name, json_of(event.args))
        {
            self.notes.push(Noted { thread: (process, thread), start: time, end: row.end(), note });
        }
        let rows = self.threads.entry((process, thread)).or_default();
        rows.push(row);
        for phase in event.bound_flows() {
            rows.push(Row { phase, detail: xxh3_64(plain(event.bind_id).as_bytes()), ..row });
        }
        Ok(())
    }
}

impl<const FIELDS: bool> Events<FIELDS> {
    fn keep(&mut self, arguments: &str) -> Option<std::num::NonZeroU32> {
        self.arguments.push(arguments.as_bytes());
        std::num::NonZeroU32::new(self.arguments.len() as u32)
    }

    fn take_metadata(&mut self, event: &Event, name: &str, process: NameId, thread: NameId, offset: u64) {
        let argument = |key: &str| event.arguments().get(key).map(|value| text_of(value.get()).into_owned());
        match name {
            HIDDEN_ROW => {
                self.hidden.push(HiddenRow { place: Place::Byte(offset), json: json_of(event.args).into() })
            }
            "process_labels" => self.process_labels.extend(argument("labels").map(|label| (process, label))),
            "process_name" => self.labels.extend(argument("name").map(|label| ((process, None), label))),
            "thread_name" => {
                self.labels.extend(argument("name").map(|label| ((process, Some(thread)), label)))
            }
            _ => {}
        }
    }

    fn take_counter(
        &mut self,
        event: &Event,
        name: &str,
        process: NameId,
        mut row: Row,
    ) -> Result<(), String> {
        if let Some(Raw(extra)) = event.extra.filter(|_| FIELDS) {
            row.arguments = self.keep(&format!(r#"{{"{EXTRA_FIELD}":{extra}}}"#));
        }
        let mut outcome = Err("its `args` hold no number");
        for (series, value) in event.arguments() {
            let Some(value) =
                plain(Some(Raw(value.get()))).parse::<f64>().ok().filter(|value| value.is_finite())
            else {
                continue;
            };
            let mut name = name.as_bytes().to_vec();
            for part in [plain(event.id), if series == "value" { "" } else { &series }] {
                name.extend(b" ".iter().filter(|_| !part.is_empty()).chain(part.as_bytes()));
            }
            let row = Row { name: self.names.intern(&name), detail: value.to_bits(), ..row };
            self.threads.entry((process, None)).or_default().push(row);
            outcome = Ok(());
        }
        Ok(outcome?)
    }

    pub fn delay(&mut self, nanoseconds: i64) {
        self.threads.values_mut().flatten().for_each(|row| row.time += nanoseconds);
        for own in &mut self.notes {
            (own.start, own.end) = (own.start + nanoseconds, own.end + nanoseconds);
        }
    }

    pub fn merge(&mut self, other: Self) {
        let (names, before) = (self.names.absorb(&other.names), self.arguments.len() as u32);
        let key = |(process, thread): ThreadKey| {
            (names[process.0 as usize], thread.map(|thread| names[thread.0 as usize]))
        };
        (0..other.arguments.len()).for_each(|index| self.arguments.push(&other.arguments[index]));
        for (thread, rows) in other.threads {
            let moved = |row: Row| Row {
                name: names[row.name.0 as usize],
                arguments: row.arguments.map(|index| index.saturating_add(before)),
                ..row
            };
            self.threads.entry(key(thread)).or_default().extend(rows.into_iter().map(moved));
        }
        self.hidden.extend(other.hidden);
        self.notes.extend(other.notes.into_iter().map(|own| Noted { thread: key(own.thread), ..own }));
        self.labels.extend(other.labels.into_iter().map(|(thread, label)| (key(thread), label)));
        let renamed = |(process, label): (NameId, String)| (names[process.0 as usize], label);
        self.process_labels.extend(other.process_labels.into_iter().map(renamed));
    }
}
