//! Takes one record, and mends it if need be.

use serde::de::IgnoredAny;

use super::mend::mend;
use super::syntax::{first_value, is_cut, is_record_next, is_too_deep, opening};
use super::{BAD_RECORD, Collector, INVALID_JSON, Stop, Text, extent};
use crate::model::{Place, Problems};

/// As [`take_record`], for a sound record that another follows. `valid` is the start of the text.
#[inline]
pub(super) fn take_scanned<C: Collector>(
    text: Text,
    valid: &str,
    collector: &mut C,
    problems: &mut Problems,
) -> Option<usize> {
    let (record, length) = C::scan(valid).filter(|&(_, length)| is_record_next(text.bytes, length))?;
    if let Err(cause) = collector.take(record, &text.bytes[..length], text.offset) {
        problems.note(BAD_RECORD, Place::Byte(text.offset), || cause);
    }
    Some(length)
}

/// Takes the record that a text starts with, and returns its length.
pub(super) fn take_record<C: Collector>(
    text: Text,
    collector: &mut C,
    problems: &mut Problems,
) -> Result<usize, Stop> {
    let parsed = first_value::<C::Record<'_>>(text.bytes);
    let valid_length = match &parsed {
        Ok((_, length)) => Some(*length),
        Err(_) => valid_length(text)?,
    };
    let common_key = C::COMMON_KEY.filter(|_| text.bytes[0] == b'{');
    let length = whole_length(text, valid_length, common_key).ok_or(Stop::Incomplete)?;
    let record = &text.bytes[..length];
    if is_too_deep(record) {
        return Err(Stop::TooDeep);
    }
    // Bad UTF-8 shows only when a value is read, not when it is skipped.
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

/// The length of a record with all its damage, or nothing if the text stops too soon.
fn whole_length(text: Text, valid_length: Option<usize>, common_key: Option<&str>) -> Option<usize> {
    match (valid_length, common_key) {
        (Some(length), None) => Some(length),
        (Some(length), Some(_)) if is_record_next(text.bytes, length) => Some(length),
        // Even a valid object may be only the start of a record that has a brace too many.
        (Some(length), Some(key)) => Some(extent::record_length(text, key)?.max(length)),
        (None, Some(key)) => extent::record_length(text, key),
        (None, None) if is_cut(text.bytes) => None,
        (None, None) => damaged_length(text.bytes),
    }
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

/// How much to skip after a syntax error: up to the next line or the next look-alike of a record.
fn damaged_length(text: &[u8]) -> Option<usize> {
    let opening = opening(text);
    let starts_record = |&at: &usize| text[at - 1] == b'\n' || text[at..].starts_with(opening);
    let next = memchr::memchr_iter(b'{', &text[1..]).map(|at| at + 1).find(starts_record);
    next.or_else(|| memchr::memrchr(b'\n', text).map(|at| at + 1))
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
