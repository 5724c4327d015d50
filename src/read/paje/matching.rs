//! Pairs the halves of links by key. Keys are spread over shards by their hash.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::decoded::{Decoded, Fingerprint, Half, place_of};
use super::lanes::Context;
use super::problems::{DOUBLED_LINK_END, LINK_VALUES_DIFFER, REUSED_KEY, quoted};
use super::registry::Registry;
use super::used_keys::UsedKeys;
use crate::model::{FieldColumn, Link, LooseEnd, Place, Problems, Side};

const SHORT_KEY: usize = 32;

/// What few halves have.
#[derive(Default)]
struct Rare {
    long_key: Vec<u8>,
    fields: FieldColumn,
}

/// A half that lacks a partner so far. It outlives its batch, so it owns its text.
struct Waiting {
    half: Half,
    line: u64,
    short_key: [u8; SHORT_KEY],
    rare: Option<Box<Rare>>,
}

impl Waiting {
    #[inline(always)]
    fn new(half: &Half, chunk: &Decoded, text: &[u8]) -> Self {
        let rare = (half.key.len() > SHORT_KEY || !chunk.fields.is_empty()).then(|| {
            let long_key = if half.key.len() > SHORT_KEY { key_of(half, text).into() } else { Vec::new() };
            Box::new(Rare { long_key, fields: chunk.fields.select(&[half.line as usize]) })
        });
        let short_key = *text[half.key.start as usize..].first_chunk().expect("the text is padded");
        Self { half: half.clone(), line: chunk.lines_before + u64::from(half.line), short_key, rare }
    }

    fn into_loose_end(self, registry: &Registry) -> (u64, LooseEnd) {
        let Half { time, side, container, value, bytes, track, key, .. } = self.half;
        let Rare { long_key, fields } = *self.rare.unwrap_or_default();
        let key = self.short_key.get(..key.len()).unwrap_or(&long_key).into();
        (
            self.line,
            LooseEnd {
                track: registry.tracks[track as usize],
                side,
                time,
                container,
                value,
                bytes,
                key,
                fields,
            },
        )
    }
}

fn key_of<'a>(half: &Half, text: &'a [u8]) -> &'a [u8] {
    &text[half.key.start as usize..half.key.end as usize]
}

/// A link, in the chunk of the half that completed it.
pub(super) struct Pair {
    pub link: Link,
    /// pj_dump takes two starts, or two ends, for a link. It is checked as one, and is no row.
    pub is_doubled: bool,
    pub track: u32,
    pub line: u32,
    pub time: f64,
    pub key: Range<u32>,
    pub first_fields: Option<Box<FieldColumn>>,
}

pub(super) struct LinkShard {
    index: usize,
    as_pj_dump: bool,
    waiting: HashTable<Waiting>,
    /// Halves that came while one of the same key and side was waiting, oldest first.
    queued: HashMap<Fingerprint, VecDeque<Waiting>>,
    used_keys: UsedKeys,
    /// Keys are remembered up to this line, so that memory can stay bounded.
    remembered_lines: u64,
    /// What each chunk of the batch completed.
    pub pairs: Vec<Vec<Pair>>,
    problems: Problems,
}

impl LinkShard {
    pub fn new(index: usize, remembered_lines: u64, as_pj_dump: bool) -> Self {
        Self {
            index,
            as_pj_dump,
            waiting: HashTable::with_capacity(1024),
            queued: HashMap::default(),
            used_keys: UsedKeys::default(),
            remembered_lines,
            pairs: Vec::new(),
            problems: Problems::default(),
        }
    }

    /// The whole input is `growth` times what has been read.
    pub fn pair(
        &mut self,
        chunks: &[Decoded],
        text: &[u8],
        growth: f64,
        Context { registry, options }: Context,
    ) {
        self.pairs.resize_with(chunks.len(), Vec::new);
        let is_stopped =
            |half: &Half| half.time > options.stop_time_in(registry.tracks[half.track as usize].container);
        for (at, chunk) in chunks.iter().enumerate() {
            let mut pairs = std::mem::take(&mut self.pairs[at]);
            pairs.clear();
            for half in &chunk.halves[self.index] {
                if !(options.stop_at.is_some() && is_stopped(half)) {
                    self.take(half, chunk, text, &mut pairs);
                }
            }
            self.pairs[at] = pairs;
        }
        if self.remembered_lines == u64::MAX {
            self.used_keys.expect(growth);
        }
    }

    #[inline(always)]
    fn take(&mut self, half: &Half, chunk: &Decoded, text: &[u8], pairs: &mut Vec<Pair>) {
        let (fingerprint, line) = (half.fingerprint, chunk.lines_before + u64::from(half.line));
        let same = |waiting: &Waiting| waiting.half.fingerprint == fingerprint;
        let mut entry =
            match self.waiting.entry(fingerprint.hash(), same, |waiting| waiting.half.fingerprint.hash()) {
                Entry::Occupied(entry) => entry,
                Entry::Vacant(entry) => {
                    entry.insert(Waiting::new(half, chunk, text));
                    if line <= self.remembered_lines {
                        self.used_keys.add(fingerprint, line);
                    }
                    return;
                }
            };
        let (first, key) = (entry.get_mut(), || quoted(key_of(half, text)));
        let is_doubled = first.half.side == half.side;
        if is_doubled && !self.as_pj_dump {
            return self.queued.entry(fingerprint).or_default().push_back(Waiting::new(half, chunk, text));
        } else if is_doubled {
            let cause = || format!("the link {} has two starts or two ends", key());
            self.problems.note(DOUBLED_LINK_END, Place::Line(line), cause);
        }
        if first.half.value != half.value {
            let cause = || format!("the two ends of the link {} have different values", key());
            self.problems.note(LINK_VALUES_DIFFER, Place::Line(line), cause);
        }
        pairs.push(Pair {
            link: join(&first.half, half),
            is_doubled,
            track: half.track,
            line: half.line,
            time: half.time,
            key: half.key.clone(),
            first_fields: first.rare.take().map(|rare| Box::new(rare.fields)),
        });
        match self.queued.get_mut(&fingerprint).and_then(VecDeque::pop_front) {
            Some(next) => {
                self.problems.note(REUSED_KEY, Place::Line(next.line), || {
                    format!("the key {} is in use by another link", key())
                });
                *first = next;
            }
            None => drop(entry.remove()),
        }
    }

    /// The halves that found no partner, with their lines.
    pub fn finish(mut self, registry: &Registry) -> (Vec<(u64, LooseEnd)>, Problems) {
        if let Some((count, line)) = self.used_keys.reuses() {
            let cause = || "the key has been used by an earlier link".into();
            self.problems.note_many(REUSED_KEY, count, place_of(line), cause);
        }
        let waiting = self.waiting.into_iter().chain(self.queued.into_values().flatten());
        (waiting.map(|waiting| waiting.into_loose_end(registry)).collect(), self.problems)
    }
}

#[inline]
fn join(first: &Half, second: &Half) -> Link {
    let (start, end) = if first.side == Side::Start { (first, second) } else { (second, first) };
    Link {
        start: start.time,
        end: end.time,
        value: first.value,
        from: start.container,
        to: end.container,
        bytes: start.bytes.or(end.bytes),
    }
}
