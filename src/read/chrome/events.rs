//! The events of one file of Chrome JSON, by thread.

use std::borrow::Cow;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::{NameId, Names, Texts};
use crate::read::json::Collector;

#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    ph: Cow<'a, [u8]>,
    #[serde(borrow, default)]
    name: Cow<'a, [u8]>,
    #[serde(borrow)]
    cat: Option<&'a RawValue>,
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
    #[serde(alias = "id2")]
    id: Option<&'a RawValue>,
    args: Option<&'a RawValue>,
}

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

/// With `FIELDS`, the arguments of slices are kept.
#[derive(Default)]
pub(super) struct Events<const FIELDS: bool> {
    pub names: Names,
    /// By process and thread. Counters and asynchronous slices belong to no thread.
    pub threads: IndexMap<(NameId, Option<NameId>), Vec<Row>, RandomState>,
    pub labels: Vec<((NameId, Option<NameId>), String)>,
    pub arguments: Texts,
}

/// A number or a string, without its quotes.
fn plain(value: Option<&RawValue>) -> &str {
    value.map_or("", |value| value.get().trim_matches('"').trim())
}

/// Microseconds as text. A float would lose the nanoseconds of a time since 1970.
fn nanoseconds(text: &str) -> Option<i64> {
    const LARGEST: i64 = 1 << 62;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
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

impl<const FIELDS: bool> Collector for Events<FIELDS> {
    type Record<'a> = Event<'a>;
    const HAS_TRAILER: bool = true;

    fn take(&mut self, event: Event, _: &[u8], _: u64) -> Result<(), String> {
        let phase = event.ph.first().copied().unwrap_or(0);
        let (process, thread) =
            (self.names.intern(plain(event.pid).as_bytes()), self.names.intern(plain(event.tid).as_bytes()));
        let arguments = || {
            event
                .args
                .and_then(|args| {
                    serde_json::from_str::<std::collections::BTreeMap<String, &RawValue>>(args.get()).ok()
                })
                .unwrap_or_default()
        };
        if phase == b'M' {
            let label = arguments().get("name").and_then(|name| serde_json::from_str(name.get()).ok());
            let key = [(&b"process_name"[..], None), (b"thread_name", Some(thread))]
                .into_iter()
                .find(|(name, _)| **name == *event.name);
            self.labels.extend(key.map(|(_, thread)| (process, thread)).zip(label));
            return Ok(());
        }
        let time = nanoseconds(plain(event.ts)).ok_or("it has no usable `ts`")?;
        let identity = |scope: &[u8]| {
            xxhash_rust::xxh3::xxh3_64(
                &[plain(event.cat).as_bytes(), plain(event.id).as_bytes(), scope].join(&0),
            )
        };
        let mut row = Row { time, detail: 0, name: self.names.intern(&event.name), arguments: None, phase };
        match phase {
            b'X' => {
                row.detail = event
                    .dur
                    .map_or(Some(0), |dur| u64::try_from(nanoseconds(plain(Some(dur)))?).ok())
                    .ok_or("its `dur` is negative or no number")?
            }
            b's' | b't' | b'f' => row.detail = identity(b""),
            b'b' | b'e' => row.detail = identity(&event.name),
            b'B' | b'E' | b'i' | b'I' | b'R' | b'n' => {}
            b'C' => {
                for (series, value) in arguments()
                    .iter()
                    .filter_map(|(series, value)| Some((series, plain(Some(value)).parse::<f64>().ok()?)))
                {
                    let name = if series == "value" {
                        event.name.to_vec()
                    } else {
                        [&event.name, series.as_bytes()].join(&b' ')
                    };
                    self.threads.entry((process, None)).or_default().push(Row {
                        name: self.names.intern(&name),
                        detail: value.to_bits(),
                        ..row
                    });
                }
                return Ok(());
            }
            _ => return Err(format!("its phase '{}' is not supported", phase.escape_ascii())),
        }
        if let Some(args) = event.args.filter(|_| FIELDS) {
            self.arguments.push(args.get().as_bytes());
            row.arguments = std::num::NonZeroU32::new(self.arguments.len() as u32);
        }
        self.threads
            .entry((process, (!matches!(phase, b'b' | b'e')).then_some(thread)))
            .or_default()
            .push(row);
        Ok(())
    }
}

impl<const FIELDS: bool> Events<FIELDS> {
    pub fn merge(&mut self, other: Self) {
        let (names, before) = (self.names.absorb(&other.names), self.arguments.len() as u32);
        let key = |(process, thread): (NameId, Option<NameId>)| {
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
        self.labels.extend(other.labels.into_iter().map(|(thread, label)| (key(thread), label)));
    }
}
