//! Cuts a stream of JSON objects into records, and parses them in parallel.
//!
//! The objects may be in an array, closed or not, or follow each other as lines. Each thread
//! guesses where a record starts in its chunk. The guess counts only if the chunk before ends
//! exactly there; else the chunk is parsed again from the true place.

mod extent;
mod marks;
mod mend;

use memchr::memmem;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::marks::byte_before;
pub(super) use self::marks::{Mark, Marks};
pub(super) use self::mend::mend;
use super::input::{CUT_OFF, Input};
use super::limits::DEEPEST_MARKUP;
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

/// A record up to the end of its first key, which most records of a file share.
fn opening(record: &[u8]) -> &[u8] {
    let start = &record[..record.len().min(64)];
    memchr::memchr_iter(b'"', start).nth(1).map_or(b"{", |quote| &start[..=quote])
}

fn guess(text: &[u8], from: usize, limit: usize, opening: &[u8]) -> Option<usize> {
    let candidates = memmem::find_iter(&text[from..(limit + opening.len()).min(text.len())], opening);
    candidates.map(|at| from + at).find(|&at| matches!(byte_before(text, at), Some(b',' | b'}')))
}

fn skip_separators(text: &[u8], from: usize) -> usize {
    let is_separator = |byte: &&u8| byte.is_ascii_whitespace() || b"[],\xEF\xBB\xBF".contains(byte);
    from + text[from..].iter().take_while(is_separator).count()
}

/// A text without its byte order mark and leading white space.
pub(super) fn content(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start()
}

/// Whether a text has nothing but square brackets and commas, or one pair of braces.
pub(super) fn is_empty(text: &[u8]) -> bool {
    match content(text).trim_ascii_end() {
        [b'{', inside @ .., b'}'] | [b'{', inside @ ..] => inside.trim_ascii().is_empty(),
        text => skip_separators(text, 0) == text.len(),
    }
}

/// Whether a text starts with a valid record, and another follows.
pub(super) fn has_second_record(text: &[u8]) -> bool {
    let text = &text[skip_separators(text, 0)..];
    first_value::<IgnoredAny>(text).is_ok_and(|(_, length)| is_record_next(text, length))
}

fn is_record_next(text: &[u8], at: usize) -> bool {
    text.get(skip_separators(text, at)) == Some(&b'{')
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

/// Takes the record that a text starts with, and returns its length.
fn take_record<C: Collector>(text: Text, collector: &mut C, problems: &mut Problems) -> Result<usize, Stop> {
    let bytes = text.bytes;
    let parsed = first_value::<C::Record<'_>>(bytes);
    let valid_length = match &parsed {
        Ok((_, length)) => Some(*length),
        Err(_) => valid_length(text)?,
    };
    let common_key = C::COMMON_KEY.filter(|_| bytes[0] == b'{');
    let length = match (valid_length, common_key) {
        (Some(length), None) => Some(length),
        (Some(length), _) if is_record_next(bytes, length) => Some(length),
        // Even a valid object may be only the start of a record that has a brace too many.
        (_, Some(key)) => extent::record_length(text, key),
        (None, None) if is_cut(bytes) => None,
        (None, None) => damaged_length(bytes),
    };
    let length = length.ok_or(Stop::Incomplete)?.max(valid_length.unwrap_or(0));
    let record = &bytes[..length];
    if is_too_deep(record) {
        return Err(Stop::TooDeep);
    }
    let is_valid = valid_length == Some(length) && !parsed.as_ref().is_err_and(serde_json::Error::is_syntax);
    let taken = if !is_valid && common_key.is_some() && record.ends_with(b"}") {
        take_mended(text.before(length), collector, problems)
    } else {
        parsed
            .map_err(|error| without_position(&error))
            .and_then(|(own, _)| collector.take(own, record, text.offset))
    };
    if let Err(cause) = taken {
        problems.note(BAD_RECORD, Place::Byte(text.offset), || cause);
    }
    Ok(length)
}

/// The length of the value that a text starts with, if that is valid JSON.
fn valid_length(text: Text) -> Result<Option<usize>, Stop> {
    match first_value::<IgnoredAny>(text.bytes) {
        Ok((_, length)) => Ok(Some(length)),
        // Else each of its levels would be tried as a record.
        Err(error) if is_too_deep(up_to(&error, text.bytes)) => Err(Stop::TooDeep),
        Err(error) if error.is_eof() && !text.is_whole => Err(Stop::Incomplete),
        Err(_) => Ok(None),
    }
}

/// Whether a text is valid JSON as far as it goes, and stops within its first value.
fn is_cut(text: &[u8]) -> bool {
    first_value::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

fn take_mended<C: Collector>(record: Text, collector: &mut C, problems: &mut Problems) -> Result<(), String> {
    let mended = mend(record.bytes);
    let taken = serde_json::from_str(&mended.json)
        .map_err(|error| without_position(&error))
        .and_then(|own| collector.take(own, mended.json.as_bytes(), record.offset));
    taken.map_err(|cause| format!("{}, and {cause}", mended.cause()))?;
    problems.note(INVALID_JSON, Place::Byte(record.offset), || mended.cause());
    Ok(())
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
