//! Cuts a stream of JSON objects into records, and parses them in parallel.
//!
//! The objects may be in an array, closed or not, or follow each other as lines. Each thread
//! guesses where a record starts in its chunk. The guess counts only if the chunk before ends
//! exactly there; else the chunk is parsed again from the true place.

mod extent;
mod marks;
mod mend;
mod record;
mod syntax;

use memchr::memmem;
use rayon::prelude::*;
use serde::Deserialize;

pub(super) use self::marks::{Mark, Marks};
pub(super) use self::mend::mend;
use self::record::take_record;
use self::syntax::{byte_before, opening, skip_separators};
pub(super) use self::syntax::{content, first_value, has_opening, has_second_record, is_empty};
use super::input::{CUT_OFF, Input};
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems};

const BATCH: usize = 8 << 20;
const CHUNK: usize = 512 << 10;
const LARGEST_VALUE: usize = 1 << 30;

pub(super) const BAD_RECORD: &ProblemKind = &ProblemKind { name: "bad-record", action: "skipped the record" };
pub(super) const INVALID_JSON: &ProblemKind =
    &ProblemKind { name: "invalid-json", action: "took that value as text" };

/// Collects the records of one chunk.
pub(super) trait Collector: Default + Send {
    type Record<'a>: Deserialize<'a>;
    /// A key that every record has. It tells a damaged record from its neighbours, so that it can be mended.
    /// Without one, such a record is skipped.
    const COMMON_KEY: Option<&str> = None;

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

/// Hands over the collectors in the order of the input.
/// If a header has been read from it, returns what follows the list of records.
pub(super) fn read_records<C: Collector>(
    input: &mut Input,
    problems: &mut Problems,
    mut merge: impl FnMut(C) + Send,
) -> Result<Vec<u8>> {
    let size = input.size().map_or(BATCH, |size| BATCH.min(size as usize + 1));
    let mut offset = input.position();
    let (mut text, mut next) = (Vec::new(), Vec::new());
    let has_trailer = offset > 0;
    let mut is_last = input.read_into(&mut text, size)?;
    loop {
        // What is carried over doubles, so a long value is not parsed again for every batch.
        let wanted = size.max(text.len().saturating_sub(size));
        next.clear();
        let read_on = || if is_last { Ok(true) } else { input.read_into(&mut next, wanted) };
        let batch = Text { bytes: &text, offset, is_whole: is_last, has_trailer };
        let ((end, stop), read) = rayon::join(|| parse_batch(batch, problems, &mut merge), read_on);
        let refuse =
            |cause| Error::input(format_args!("{}: byte {}", input.name, offset + end as u64), cause);
        match stop {
            Stop::TooDeep => return Err(refuse("JSON is nested more than 128 deep, which is the limit")),
            Stop::Trailer => {
                input.note_damage(problems);
                return Ok([&text[end..], &next].concat());
            }
            _ if text.len() - end > LARGEST_VALUE => {
                return Err(refuse("one JSON value exceeds 1 GiB; write one record per line"));
            }
            Stop::Incomplete if is_last => {
                problems.note(CUT_OFF, Place::End, || "the last record is incomplete".into());
            }
            _ => {}
        }
        if is_last {
            break;
        }
        is_last = read?;
        text.drain(..end);
        text.extend_from_slice(&next);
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
    while parsed.end < limit {
        let taken = if text.has_trailer && starts_trailer(text.bytes, parsed.end) {
            Err(Stop::Trailer)
        } else {
            take_record(text.after(parsed.end), &mut parsed.collector, &mut parsed.problems)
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
