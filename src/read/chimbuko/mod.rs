//! Chimbuko's provenance: UnQLite shards and their JSON forms.

mod fast_json;
mod format;
mod part;
mod schema;
mod store;
mod unqlite;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::value::RawValue;

pub(super) use self::format::Chimbuko;
use self::part::Part;
use self::schema::{Collection, Record};
use self::store::{OFFSET_BITS, Store, Stored};
use self::unqlite::{MAGIC, Shard};
use super::Input;
use super::json::{self, BAD_RECORD, Collector};
use super::problems::UNREADABLE_FILE;
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems, Run};

const MISSING_RECORDS: &ProblemKind = &ProblemKind { name: "missing-records", action: "read the others" };
const UNKNOWN_RECORD: &ProblemKind =
    &ProblemKind { name: "unknown-collection", action: "skipped the record" };
const JOURNAL: &ProblemKind =
    &ProblemKind { name: "open-transaction", action: "read the shard as it stands" };

fn read(input: Input) -> Result<Run> {
    let (part, stored) = read_file(input)?;
    Ok(finish(part, vec![stored]))
}

/// Reads the files of one run.
fn read_all(paths: &[PathBuf], problems: Problems) -> Result<Run> {
    let (whole, files, refusal) = read_files(paths, problems);
    refusal.filter(|_| files.is_empty()).map_or_else(|| Ok(finish(whole, files)), Err)
}

/// With the files that could be read, and why the first other one could not.
fn read_files(paths: &[PathBuf], problems: Problems) -> (Part, Vec<Stored>, Option<Error>) {
    let (mut whole, mut files, mut refusal) = (Part::default(), Vec::new(), None);
    whole.problems = problems;
    for wave in paths.chunks(256) {
        let parts: Vec<_> = wave.par_iter().map(|path| read_file(Input::open(path)?)).collect();
        for (path, part) in wave.iter().zip(parts) {
            match part {
                Ok((mut part, stored)) => {
                    part.anomalies_mut()
                        .for_each(|anomaly| anomaly.place |= (files.len() as u64) << OFFSET_BITS);
                    part.problems = std::mem::take(&mut part.problems).in_file(path);
                    whole.merge(part);
                    files.push(stored);
                }
                Err(error) => {
                    whole.problems.note(UNREADABLE_FILE, Place::file(path), || error.to_string());
                    refusal.get_or_insert(error);
                }
            }
        }
    }
    (whole, files, refusal)
}

fn finish(part: Part, files: Vec<Stored>) -> Run {
    let store = Store { files, origin: part.origin() };
    part.into_run(Some(std::sync::Arc::new(store)))
}

fn read_file(mut input: Input) -> Result<(Part, Stored)> {
    if input.peek()?.starts_with(MAGIC) { read_shard(input) } else { read_json(input) }
}

/// A part of a shard, with the number of live records that each collection claims.
#[derive(Default)]
struct ShardPart(Part, BTreeMap<Collection, u64>);

fn take_entry(ShardPart(part, claimed): &mut ShardPart, key: &[u8], value: &[u8], offset: u64) {
    let (place, name) = (Place::Byte(offset), || String::from_utf8_lossy(&key[..key.len().min(80)]));
    if let (Some(collection), Some(count)) = (Collection::named(key), value.get(10..18)) {
        claimed.insert(collection, u64::from_be_bytes(count.try_into().expect("eight bytes")));
        return;
    }
    let taken = match memchr::memrchr(b'_', key).and_then(|at| Collection::named(&key[..at])) {
        None => {
            return part
                .problems
                .note(UNKNOWN_RECORD, place, || format!("the key '{}' is not Chimbuko's", name()));
        }
        // Only their number is needed.
        Some(Collection::NormalCalls) => part.take(&Record::default(), Collection::NormalCalls, offset),
        Some(collection) => fast_json::from_bytes(value)
            .map_err(|error| error.to_string())
            .and_then(|record| part.take(&record, collection, offset)),
    };
    if let Err(cause) = taken {
        part.problems.note(BAD_RECORD, place, || format!("{}: {cause:.200}", name()));
    }
}

fn read_shard(input: Input) -> Result<(Part, Stored)> {
    let (name, mut problems) = (input.name.clone(), Problems::default());
    if Path::new(&format!("{name}_unqlite_journal")).exists() {
        problems.note(JOURNAL, Place::End, || {
            "a journal lies beside it, so its run is live or was killed".into()
        });
    }
    let shard = Shard::open(input.into_file(&mut problems)?).map_err(|cause| Error::input(&name, cause))?;
    let (mut whole, mut claims) = (Part::default(), BTreeMap::new());
    shard.scan(&mut problems, take_entry, |ShardPart(part, claimed)| {
        whole.merge(part);
        claims.extend(claimed);
    });
    if claims.is_empty() && whole.counts.iter().all(|&count| count == 0) {
        let damage = problems.first(|_| true).map_or(String::new(), |first| format!(" ({})", first.cause));
        return Err(Error::input(name, format_args!("no collection of Chimbuko's can be read{damage}")));
    }
    for (collection, claimed) in claims {
        let found = whole.counts[collection as usize];
        if claimed > found {
            let cause =
                || format!("{} should have {claimed} records, and {found} were read", collection.name());
            problems.note_many(MISSING_RECORDS, (claimed - found).min(u32::MAX.into()), Place::End, cause);
        }
    }
    whole.problems.merge(problems);
    Ok((whole, Stored::Shard(shard)))
}

/// What a file's name says of its calls.
const UNNAMED: u8 = 0;
const ANOMALIES: u8 = 1;
const NORMAL_CALLS: u8 = 2;

#[derive(Default)]
struct JsonPart<const NAMED: u8>(Part);

impl<const NAMED: u8> Collector for JsonPart<NAMED> {
    type Record<'a> = Record<'a>;

    fn take(&mut self, record: Record, text: &[u8], offset: u64) -> Result<(), String> {
        let collection = match (record.collection(), NAMED) {
            (None, _) => return self.unwrap(text, offset),
            (Some(Collection::NormalCalls), ANOMALIES) => Collection::Anomalies,
            (Some(Collection::Anomalies), NORMAL_CALLS) => Collection::NormalCalls,
            (Some(collection), _) => collection,
        };
        self.0.take(&record, collection, offset)
    }
}

impl<const NAMED: u8> JsonPart<NAMED> {
    /// `provdb_query execute` prints an object per shard, whose members hold the records.
    fn unwrap(&mut self, text: &[u8], offset: u64) -> Result<(), String> {
        let unknown = || "it has none of Chimbuko's fields".to_owned();
        let members: BTreeMap<String, &RawValue> = serde_json::from_slice(text).map_err(|_| unknown())?;
        let lists = members
            .values()
            .map(|member| serde_json::from_str(member.get()).unwrap_or_else(|_| vec![*member]));
        let mut outcome = Ok(());
        for inner in lists.flatten().map(|inner: &RawValue| inner.get().as_bytes()) {
            let record =
                serde_json::from_slice::<Record>(inner).ok().filter(|record| record.collection().is_some());
            let offset = offset + (inner.as_ptr().addr() - text.as_ptr().addr()) as u64;
            outcome =
                outcome.and(record.ok_or_else(unknown).and_then(|record| self.take(record, inner, offset)));
        }
        outcome
    }
}

fn read_json(mut input: Input) -> Result<(Part, Stored)> {
    let (mut whole, mut problems) = (Part::default(), Problems::default());
    let file_name = input.name.rsplit('/').next().unwrap_or_default();
    // Per-step files are named `<step>.<collection>.json`.
    let collection = file_name.split('.').nth(1).and_then(|name| Collection::named(name.as_bytes()));
    let (input, found) = (&mut input, &mut problems);
    match collection {
        Some(Collection::Anomalies) => {
            json::read_records(input, found, |JsonPart::<ANOMALIES>(part)| whole.merge(part))
        }
        Some(Collection::NormalCalls) => {
            json::read_records(input, found, |JsonPart::<NORMAL_CALLS>(part)| whole.merge(part))
        }
        _ => json::read_records(input, found, |JsonPart::<UNNAMED>(part)| whole.merge(part)),
    }?;
    if let Some(first) = problems.first(|_| whole.counts.iter().all(|&count| count == 0)) {
        let cause = format_args!(
            "{}: {}; this JSON holds no `traceEvents` and no record that ranklens knows",
            first.place, first.cause
        );
        return Err(Error::input(&input.name, cause));
    }
    whole.problems.merge(problems);
    let path = Path::new(&input.name);
    Ok((whole, if path.is_file() { Stored::Json(path.into()) } else { Stored::Gone }))
}

#[cfg(test)]
mod tests;
