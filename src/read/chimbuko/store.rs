//! Reads single records again, whole, when a user asks about one anomaly.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::fast_json;
use super::schema::Record;
use super::unqlite::Shard;
use crate::model::{RecordStore, Surroundings, TimeBin, TimedCall, TimedMessage};
use crate::read::Input;

/// A place is the index of a file, then an offset of this many bits.
pub(super) const OFFSET_BITS: u32 = 42;

#[derive(Debug)]
pub(super) enum Stored {
    Shard(Shard),
    Json(PathBuf),
    /// A pipe cannot be read twice.
    Gone,
}

#[derive(Debug)]
pub(super) struct Store {
    pub files: Vec<Stored>,
    /// In microseconds since 1970.
    pub origin: f64,
}

impl RecordStore for Store {
    fn fetch(&self, places: &[u64]) -> Vec<Option<Surroundings>> {
        let mut sorted = places.to_vec();
        sorted.sort_unstable();
        sorted.dedup();
        let records = sorted.chunk_by(|a, b| a >> OFFSET_BITS == b >> OFFSET_BITS).flat_map(|places| {
            let offsets = places.iter().map(|place| place & ((1 << OFFSET_BITS) - 1));
            match &self.files[(places[0] >> OFFSET_BITS) as usize] {
                Stored::Shard(shard) => {
                    offsets.map(|at| fast_json::from_bytes(&shard.value_at(at)?).ok()).collect()
                }
                Stored::Json(path) => json_at(path, offsets),
                Stored::Gone => vec![None; places.len()],
            }
        });
        let records: Vec<Option<Value>> = records.collect();
        let of = |place| Some(self.surroundings(records[sorted.binary_search(place).ok()?].as_ref()?));
        places.iter().map(of).collect()
    }
}

/// The values at rising offsets, in one pass, since the file may be compressed.
fn json_at(path: &Path, offsets: impl Iterator<Item = u64>) -> Vec<Option<Value>> {
    let mut reader = Input::open(path).ok().map(BufReader::new);
    let read = |offset: u64| {
        let reader = reader.as_mut()?;
        let position = reader.get_ref().position() - reader.buffer().len() as u64;
        let buffered = offset.checked_sub(position)?.min(reader.buffer().len() as u64);
        io::copy(&mut reader.take(buffered), &mut io::sink()).ok()?;
        reader.get_mut().skip(offset - position - buffered).ok()?;
        Value::deserialize(&mut serde_json::Deserializer::from_reader(reader)).ok()
    };
    offsets.map(read).collect()
}

fn list(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Store {
    fn surroundings(&self, record: &Value) -> Surroundings {
        let time =
            |value: &Value| value.as_f64().filter(|&time| time > 0.0).map(|time| (time - self.origin) / 1e6);
        let call = |frame: &Value| TimedCall {
            name: frame["func"].as_str().unwrap_or_default().into(),
            start: time(&frame["entry"]).unwrap_or(0.0),
            end: time(&frame["exit"]),
            is_subject: frame["entry"] == record["entry"]
                && frame["event_id"] == record["call_stack"][0]["event_id"],
        };
        let message = |message: &Value| {
            let (kind, peer) = if message["type"] == "SEND" { ("send", "tar") } else { ("receive", "src") };
            TimedMessage {
                kind,
                time: time(&message["timestamp"]).unwrap_or(0.0),
                peer: format!("rank-{}", message[peer].as_f64().unwrap_or(0.0)),
                bytes: message["bytes"].as_f64().map(|bytes| bytes as u64),
                tag: message["tag"].as_f64().map(|tag| tag as i64),
            }
        };
        let bin = |(from, to, count): (f64, f64, f64)| TimeBin {
            from: from / 1e6,
            to: to / 1e6,
            count: count as u64,
        };
        let parsed = Record::deserialize(record).unwrap_or_default();
        Surroundings {
            call_stack: list(&record["call_stack"]).rev().map(call).collect(),
            calls: list(&record["event_window"]["exec_window"]).map(call).collect(),
            messages: list(&record["event_window"]["comm_window"]).map(message).collect(),
            usual_times: parsed
                .model()
                .iter()
                .flat_map(|model| model.bins())
                .map(bin)
                .filter(|bin| bin.count > 0)
                .collect(),
            record: Some(record.clone()),
        }
    }
}
