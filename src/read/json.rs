//! Cuts a stream of JSON objects into records, and parses them in parallel.
//!
//! The objects may be in an array, closed or not, or follow each other as lines. Each thread
//! guesses where a record starts in its chunk. The guess counts only if the chunk before ends
//! exactly there; else the chunk is parsed again from the true place.

use memchr::memmem;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::input::{CUT_OFF, Input};
use super::limits::DEEPEST_MARKUP;
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems};

const BATCH: usize = 8 << 20;
const CHUNK: usize = 512 << 10;
const LARGEST_VALUE: usize = 1 << 30;

pub(super) const BAD_RECORD: &ProblemKind = &ProblemKind { name: "bad-record", action: "skipped the record" };

/// Collects the records of one chunk.
pub(super) trait Collector: Default + Send {
    type Record<'a>: Deserialize<'a>;
    /// The records may be a member of an object, whose other members follow.
    const HAS_TRAILER: bool = false;

    /// `text` is the record's own, and starts at `offset` in the input.
    fn take(&mut self, record: Self::Record<'_>, text: &[u8], offset: u64) -> Result<(), String>;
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

/// Hands over the collectors in the order of the input, of which `text` has been read already.
/// Returns what follows the records.
pub(super) fn read_records<C: Collector>(
    input: &mut Input,
    mut text: Vec<u8>,
    problems: &mut Problems,
    mut merge: impl FnMut(C) + Send,
) -> Result<Vec<u8>> {
    let size = input.size().map_or(BATCH, |size| BATCH.min(size as usize + 1));
    let (mut offset, mut next) = (input.position() - text.len() as u64, Vec::new());
    let mut is_last = input.read_into(&mut text, size)?;
    loop {
        // What is carried over doubles, so a long value is not parsed again for every batch.
        let wanted = size.max(text.len().saturating_sub(size));
        next.clear();
        let read_on = || if is_last { Ok(true) } else { input.read_into(&mut next, wanted) };
        let ((end, stop), read) = rayon::join(|| parse_batch(&text, offset, problems, &mut merge), read_on);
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
    text: &[u8],
    offset: u64,
    problems: &mut Problems,
    merge: &mut impl FnMut(C),
) -> (usize, Stop) {
    let mut position = skip_separators(text, 0);
    let opening = opening(&text[position..]);
    let chunks = (0..text.len()).into_par_iter().step_by(CHUNK).map(|from| {
        let limit = (from + CHUNK).min(text.len());
        let start = if from == 0 { Some(position) } else { guess(text, from, limit, opening) };
        (limit, start.map(|start| parse_chunk(text, start, limit, offset)))
    });
    for (limit, guessed) in chunks.collect::<Vec<(usize, Option<Parsed<C>>)>>() {
        let right = guessed.filter(|parsed| parsed.start == position);
        let parsed = right.unwrap_or_else(|| parse_chunk(text, position, limit, offset));
        merge(parsed.collector);
        problems.merge(parsed.problems);
        position = parsed.end;
        if !matches!(parsed.stop, Stop::Done) {
            return (position, parsed.stop);
        }
    }
    (position, Stop::Done)
}

/// A record up to the end of its first key, which most records of a file share.
fn opening(record: &[u8]) -> &[u8] {
    let start = &record[..record.len().min(64)];
    memchr::memchr_iter(b'"', start).nth(1).map_or(b"{", |quote| &start[..=quote])
}

fn guess(text: &[u8], from: usize, limit: usize, opening: &[u8]) -> Option<usize> {
    let candidates = memmem::find_iter(&text[from..(limit + opening.len()).min(text.len())], opening);
    candidates.map(|at| from + at).find(|&at| matches!(text[..at].trim_ascii_end().last(), Some(b',' | b'}')))
}

fn skip_separators(text: &[u8], from: usize) -> usize {
    let is_separator = |byte: &&u8| byte.is_ascii_whitespace() || b"[],\xEF\xBB\xBF".contains(byte);
    from + text[from..].iter().take_while(is_separator).count()
}

/// Parses the records that start before `limit`.
fn parse_chunk<C: Collector>(text: &[u8], start: usize, limit: usize, offset: u64) -> Parsed<C> {
    let (mut collector, mut problems, mut at) = (C::default(), Problems::default(), start);
    let stop = loop {
        if at >= limit {
            break Stop::Done;
        } else if C::HAS_TRAILER
            && matches!(text[at], b'"' | b'}')
            && text[..at].iter().rev().take_while(|byte| !b"}\"".contains(byte)).any(|&byte| byte == b']')
        {
            break Stop::Trailer;
        }
        let (rest, place) = (&text[at..], offset + at as u64);
        let (length, taken) = match first_value::<C::Record<'_>>(rest) {
            Ok((record, length)) => (length, collector.take(record, &rest[..length], place)),
            Err(error) => match first_value::<IgnoredAny>(rest) {
                Ok((_, length)) => (length, Err(without_position(&error))),
                // Else each of its levels would be tried as a record.
                Err(error) if is_too_deep(up_to(&error, rest)) => break Stop::TooDeep,
                Err(error) if error.is_eof() => break Stop::Incomplete,
                Err(error) => match damaged_length(rest) {
                    Some(length) => (length, Err(without_position(&error))),
                    None => break Stop::Incomplete,
                },
            },
        };
        if is_too_deep(&rest[..length]) {
            break Stop::TooDeep;
        }
        if let Err(cause) = taken {
            problems.note(BAD_RECORD, Place::Byte(place), || cause);
        }
        at = skip_separators(text, at + length);
    };
    Parsed { collector, problems, start, end: at, stop }
}

/// The value that a text starts with, and its length.
pub(super) fn first_value<'a, T: Deserialize<'a>>(text: &'a [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, values.byte_offset()))
}

/// The text that was parsed before an error.
fn up_to<'a>(error: &serde_json::Error, text: &'a [u8]) -> &'a [u8] {
    let newline = error.line().checked_sub(2).and_then(|line| memchr::memchr_iter(b'\n', text).nth(line));
    &text[..text.len().min(newline.map_or(0, |at| at + 1) + error.column())]
}

/// serde_json counts lines from the start of the record, which would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).chars().take(200).collect()
}

/// How much to skip after a syntax error: up to the next line or the next look-alike of a record.
fn damaged_length(text: &[u8]) -> Option<usize> {
    let opening = opening(text);
    let starts_record = |&at: &usize| text[at - 1] == b'\n' || text[at..].starts_with(opening);
    let next = memchr::memchr_iter(b'{', &text[1..]).map(|at| at + 1).find(starts_record);
    next.or_else(|| memchr::memrchr(b'\n', text).map(|at| at + 1))
}

fn is_too_deep(value: &[u8]) -> bool {
    if value.len() <= 2 * DEEPEST_MARKUP
        || memchr::memchr2_iter(b'[', b'{', value).nth(DEEPEST_MARKUP).is_none()
    {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    value.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = usize::saturating_sub(depth, 1),
            _ => {}
        }
        depth > DEEPEST_MARKUP
    })
}
