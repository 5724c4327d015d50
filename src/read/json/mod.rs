//! Cuts a stream of JSON objects into records, and parses them in parallel.
//!
//! The objects may be in an array, closed or not, or follow each other as lines. Each thread
//! guesses where a record starts in its chunk. The guess counts only if the chunk before ends
//! exactly there; else the chunk is parsed again from the true place.

mod extent;
mod marks;
mod mend;
mod record;
mod scan;
mod syntax;

use memchr::memmem;
use rayon::prelude::*;
use serde::Deserialize;

pub(super) use self::marks::{Mark, Marks};
pub(super) use self::mend::mend;
use self::record::{take_record, take_scanned};
pub(super) use self::scan::scan_object;
use self::syntax::{byte_before, opening, skip_separators};
pub(super) use self::syntax::{first_value, has_opening, has_second_record, is_empty};
use super::input::Input;
pub(super) use super::problems::BAD_RECORD;
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems};

const BATCH: usize = 8 << 20;
const CHUNK: usize = 512 << 10;
const LARGEST_VALUE: usize = 1 << 30;

pub(super) const INVALID_JSON: &ProblemKind =
    &ProblemKind { name: "invalid-json", action: "took that value as text" };

/// Collects the records of one chunk.
pub(super) trait Collector: Default + Send {
    type Record<'a>: Deserialize<'a>;
    /// A key that every record has. It tells a damaged record from its neighbours, so that it can be mended.
    /// Without one, such a record is skipped.
    const COMMON_KEY: Option<&str> = None;

    /// A faster way than serde's for the record that a text starts with, and its length. It may give up on any.
    fn scan(_text: &str) -> Option<(Self::Record<'_>, usize)> {
        None
    }

    /// `text` is the record's own, and starts at `offset` in the input.
    fn take(&mut self, record: Self::Record<'_>, text: &[u8], offset: u64) -> Result<(), String>;
}

/// A part of the input.
#[derive(Clone, Copy)]
struct Text<'a> {
    bytes: &'a [u8],
    /// Where it starts in the input.
    offset: u64,
    /// It reaches the input's end.
    is_whole: bool,
    /// The records are a member of an object, whose other members may follow.
    has_trailer: bool,
}

impl Text<'_> {
    fn after(self, start: usize) -> Self {
        Self { bytes: &self.bytes[start..], offset: self.offset + start as u64, ..self }
    }

    fn before(self, end: usize) -> Self {
        Self { bytes: &self.bytes[..end], is_whole: self.is_whole && end == self.bytes.len(), ..self }
    }
}

enum Stop {
    /// At or past the end of the chunk.
    Done,
    /// A record goes on past the end of the text.
    Incomplete,
    TooDeep,
    Trailer,
}

struct Parsed<C> {
    collector: C,
    problems: Problems,
    start: usize,
    end: usize,
    stop: Stop,
}

impl<C> Parsed<C> {
    /// Whether text past the horizon would have made no difference.
    fn saw_enough(&self, horizon: usize) -> bool {
        self.end < horizon && !matches!(self.stop, Stop::Incomplete)
    }
}

/// A batch, with room before it for the record that the last one has cut. So no batch is copied.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

impl Buffer {
    const HEADROOM: usize = 16 << 10;

    fn text(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Tells whether the input has ended.
    fn fill(&mut self, input: &mut Input, length: usize) -> Result<bool> {
        self.start = Self::HEADROOM;
        self.bytes.resize(self.start + length, 0);
        let filled = input.fill(&mut self.bytes[self.start..])?;
        self.bytes.truncate(self.start + filled);
        Ok(filled < length)
    }

    fn prepend(&mut self, text: &[u8]) {
        let start = self.start.saturating_sub(text.len());
        self.bytes.splice(start..self.start, text.iter().copied());
        self.start = start;
    }
}

/// Hands over the collectors in the order of the input.
/// If a header has been read from it, returns what follows the list of records.
pub(super) fn read_records<C: Collector>(
    input: &mut Input,
    problems: &mut Problems,
    mut merge: impl FnMut(C) + Send,
) -> Result<Vec<u8>> {
    let size = input.size().map_or(BATCH, |size| BATCH.min(size as usize + 1));
    let mut offset = input.position();
    let (mut buffer, mut next) = (Buffer::default(), Buffer::default());
    let has_trailer = offset > 0;
    let mut is_last = buffer.fill(input, size)?;
    loop {
        let text = buffer.text();
        // What is carried over doubles, so a long value is not parsed again for every batch.
        let wanted = if is_last { 0 } else { size.max(text.len().saturating_sub(size)) };
        let read_on = || next.fill(input, wanted);
        let batch = Text { bytes: text, offset, is_whole: is_last, has_trailer };
        let ((end, stop), read) = rayon::join(|| parse_batch(batch, problems, &mut merge), read_on);
        let refuse =
            |cause| Error::input(format_args!("{}: byte {}", input.name, offset + end as u64), cause);
        match stop {
            Stop::TooDeep => return Err(refuse("JSON is nested more than 128 deep, which is the limit")),
            Stop::Trailer => {
                input.note_damage(problems);
                return Ok([&text[end..], next.text()].concat());
            }
            _ if text.len() - end > LARGEST_VALUE => {
                return Err(refuse("one JSON value exceeds 1 GiB; write one record per line"));
            }
            Stop::Incomplete if is_last => {
                problems.note(ProblemKind::CUT_OFF, Place::End, || "the last record is incomplete".into());
            }
            _ => {}
        }
        if is_last {
            break;
        }
        is_last = read?;
        next.prepend(&text[end..]);
        std::mem::swap(&mut buffer, &mut next);
        offset += end as u64;
    }
    input.note_damage(problems);
    Ok(Vec::new())
}

/// Returns how far the text was used.
fn parse_batch<C: Collector>(
    text: Text,
    problems: &mut Problems,
    merge: &mut impl FnMut(C),
) -> (usize, Stop) {
    let bytes = text.bytes;
    let mut position = skip_separators(bytes, 0);
    let opening = opening(&bytes[position..]);
    let chunks = (0..bytes.len()).into_par_iter().step_by(CHUNK).map(|from| {
        let limit = (from + CHUNK).min(bytes.len());
        let start = if from == 0 { Some(position) } else { guess(bytes, from, limit, opening) };
        // Else every wrong guess within a long value could read on to that value's end.
        let horizon = (limit + CHUNK).min(bytes.len());
        let parsed =
            start.filter(|&start| start < limit).map(|start| parse_chunk(text.before(horizon), start, limit));
        (limit, parsed.filter(|parsed| horizon == bytes.len() || parsed.saw_enough(horizon)))
    });
    for (limit, guessed) in chunks.collect::<Vec<(usize, Option<Parsed<C>>)>>() {
        let right = guessed.filter(|parsed| parsed.start == position);
        let parsed = right.unwrap_or_else(|| parse_chunk(text, position, limit));
        merge(parsed.collector);
        problems.merge(parsed.problems);
        position = parsed.end;
        if !matches!(parsed.stop, Stop::Done) {
            return (position, parsed.stop);
        }
    }
    (position, Stop::Done)
}

fn guess(text: &[u8], from: usize, limit: usize, opening: &[u8]) -> Option<usize> {
    let candidates = memmem::find_iter(&text[from..(limit + opening.len()).min(text.len())], opening);
    candidates.map(|at| from + at).find(|&at| matches!(byte_before(text, at), Some(b',' | b'}')))
}

/// Parses the records that start before `limit`.
fn parse_chunk<C: Collector>(text: Text, start: usize, limit: usize) -> Parsed<C> {
    let mut parsed = Parsed {
        collector: C::default(),
        problems: Problems::default(),
        start,
        end: start,
        stop: Stop::Done,
    };
    // One check of the whole chunk spares one for each value. The limit may cut a character.
    let chunk = text.bytes.get(start..limit).unwrap_or_default();
    let ascii_end = chunk.iter().rposition(u8::is_ascii).map_or(0, |last| last + 1);
    let valid = str::from_utf8(&chunk[..ascii_end]).unwrap_or_default();
    while parsed.end < limit {
        let rest = text.after(parsed.end);
        let taken = if text.has_trailer && starts_trailer(text.bytes, parsed.end) {
            Err(Stop::Trailer)
        } else {
            let (collector, problems) = (&mut parsed.collector, &mut parsed.problems);
            let scanned =
                take_scanned(rest, valid.get(parsed.end - start..).unwrap_or(""), collector, problems);
            scanned.map_or_else(|| take_record(rest, collector, problems), Ok)
        };
        match taken {
            Ok(length) => parsed.end = skip_separators(text.bytes, parsed.end + length),
            Err(stop) => return Parsed { stop, ..parsed },
        }
    }
    parsed
}

fn starts_trailer(text: &[u8], at: usize) -> bool {
    matches!(text[at], b'"' | b'}')
        && text[..at].iter().rev().take_while(|byte| !b"}\"".contains(byte)).any(|&byte| byte == b']')
}
