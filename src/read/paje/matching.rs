//! Pairs the halves of links by key. Keys are spread over shards by their hash.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use smallvec::SmallVec;

use super::decode::{Decoded, Half};
use super::lanes::Context;
use super::problems::{LINK_VALUES_DIFFER, REUSED_KEY, quoted};
use super::registry::Registry;
use super::used_keys::UsedKeys;
use crate::model::{FieldColumn, Link, LooseEnd, Place, Problems, Side};

/// The half of a link that came first.
struct First {
    half: Half,
    line: u64,
    fields: Option<Box<FieldColumn>>,
}

/// The halves of one key that lack a partner. They are all of one side.
struct Waiting {
    key: SmallVec<[u8; 32]>,
    oldest: First,
    #[expect(clippy::box_collection, reason = "it is rare, and the box keeps the table small")]
    younger: Option<Box<VecDeque<First>>>,
}

/// A link, in the chunk of the half that completed it.
pub(super) struct Pair {
    pub link: Link,
    pub track: u32,
    pub line: u32,
    pub time: f64,
    pub key: Range<u32>,
    pub first_fields: Option<Box<FieldColumn>>,
}

pub(super) struct LinkShard {
    index: usize,
    waiting: HashTable<Waiting>,
    /// Absent when memory must stay bounded.
    used_keys: Option<UsedKeys>,
    /// What each chunk of the batch completed.
    pub pairs: Vec<Vec<Pair>>,
    problems: Problems,
}

impl LinkShard {
    pub fn new(index: usize, remember_keys: bool) -> Self {
        let used_keys = remember_keys.then(UsedKeys::default);
        Self { index, waiting: HashTable::new(), used_keys, pairs: Vec::new(), problems: Problems::default() }
    }

    pub fn pair(&mut self, chunks: &[Decoded], text: &[u8], Context { registry, options }: Context) {
        self.pairs.resize_with(chunks.len(), Vec::new);
        for (chunk, pairs) in chunks.iter().zip(&mut self.pairs) {
            pairs.clear();
            for half in &chunk.halves[self.index] {
                let track = half.target.track;
                if options.stop_at.is_some() && half.time > options.stop_time_in(registry.tracks[track as usize].container) {
                    continue;
                }
                let key = &text[half.key.start as usize..half.key.end as usize];
                let line = chunk.lines_before + u64::from(half.line);
                let as_first = || {
                    let fields = (!chunk.fields.is_empty()).then(|| Box::new(chunk.fields.select(&[half.line as usize])));
                    First { half: half.clone(), line, fields }
                };
                let same = |waiting: &Waiting| {
                    let other = &waiting.oldest.half;
                    other.hash == half.hash && other.target.track == track && waiting.key[..] == *key
                };
                let first = match self.waiting.entry(half.hash, same, |waiting| waiting.oldest.half.hash) {
                    Entry::Vacant(entry) => {
                        entry.insert(Waiting { key: SmallVec::from_slice(key), oldest: as_first(), younger: None });
                        if let Some(used_keys) = &mut self.used_keys {
                            used_keys.add(half.hash, track, key, line);
                        }
                        continue;
                    }
                    Entry::Occupied(mut entry) if entry.get().oldest.half.side == half.side => {
                        entry.get_mut().younger.get_or_insert_default().push_back(as_first());
                        let cause = || format!("the key {} is in use by another link", quoted(key));
                        self.problems.note(REUSED_KEY, Place::Line(line), cause);
                        continue;
                    }
                    Entry::Occupied(mut entry) => {
                        match entry.get_mut().younger.as_mut().and_then(|younger| younger.pop_front()) {
                            Some(next) => std::mem::replace(&mut entry.get_mut().oldest, next),
                            None => entry.remove().0.oldest,
                        }
                    }
                };
                if first.half.target.value != half.target.value {
                    self.problems.note(LINK_VALUES_DIFFER, Place::Line(line), || {
                        format!("the two ends of the link {} have different values", quoted(key))
                    });
                }
                let link = join(&first.half, half);
                let (key, first_fields) = (half.key.clone(), first.fields);
                pairs.push(Pair { link, track, line: half.line, time: half.time, key, first_fields });
            }
        }
    }

    /// The halves that found no partner, with their lines.
    pub fn finish(mut self, registry: &Registry) -> (Vec<(u64, LooseEnd)>, Problems) {
        if let Some((count, line)) = self.used_keys.and_then(UsedKeys::reuses) {
            let cause = || "the key has been used by an earlier link".into();
            self.problems.note_many(REUSED_KEY, count, Place::Line(line), cause);
        }
        let mut loose_ends = Vec::new();
        for Waiting { key, oldest, younger } in self.waiting {
            for First { half, line, fields } in std::iter::once(oldest).chain(younger.into_iter().flat_map(|queue| *queue)) {
                let end = LooseEnd {
                    track: registry.tracks[half.target.track as usize],
                    side: half.side,
                    time: half.time,
                    container: half.target.peer,
                    value: half.target.value,
                    bytes: half.bytes,
                    key: key[..].into(),
                    fields: fields.map(|fields| *fields).unwrap_or_default(),
                };
                loose_ends.push((line, end));
            }
        }
        (loose_ends, self.problems)
    }
}

#[inline]
fn join(first: &Half, second: &Half) -> Link {
    let (start, end) = if first.side == Side::Start { (first, second) } else { (second, first) };
    Link {
        start: start.time,
        end: end.time,
        value: first.target.value,
        from: start.target.peer,
        to: end.target.peer,
        bytes: start.bytes.or(end.bytes),
    }
}
