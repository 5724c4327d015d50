//! Small questions about a piece of JSON text.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::read::input::content;
use crate::read::limits::DEEPEST_MARKUP;

/// The value that a text starts with, and its length.
pub(in crate::read) fn first_value<'a, T: Deserialize<'a>>(text: &'a [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, values.byte_offset()))
}

/// Whether a text is valid JSON as far as it goes, and stops within its first value.
pub(super) fn is_cut(text: &[u8]) -> bool {
    first_value::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

/// Whether a text begins as an array or an object does.
pub(in crate::read) fn has_opening(text: &[u8]) -> bool {
    matches!(content(text).first(), Some(b'[' | b'{'))
}

/// Whether a text has nothing but square brackets and commas, or one pair of braces.
pub(in crate::read) fn is_empty(text: &[u8]) -> bool {
    match content(text).trim_ascii_end() {
        [b'{', inside @ .., b'}'] | [b'{', inside @ ..] => inside.trim_ascii().is_empty(),
        text => skip_separators(text, 0) == text.len(),
    }
}

/// Whether a text starts with a valid record, and another follows.
pub(in crate::read) fn has_second_record(text: &[u8]) -> bool {
    let text = &text[skip_separators(text, 0)..];
    first_value::<IgnoredAny>(text).is_ok_and(|(_, length)| is_record_next(text, length))
}

pub(super) fn is_record_next(text: &[u8], at: usize) -> bool {
    text.get(skip_separators(text, at)) == Some(&b'{')
}

pub(super) fn skip_separators(text: &[u8], from: usize) -> usize {
    let is_separator =
        |byte: &&u8| byte.is_ascii_whitespace() || matches!(byte, b'[' | b']' | b',' | 0xEF | 0xBB | 0xBF);
    from + text[from..].iter().take_while(is_separator).count()
}

/// A record up to the end of its first key, which most records of a file share.
pub(super) fn opening(record: &[u8]) -> &[u8] {
    let start = &record[..record.len().min(64)];
    memchr::memchr_iter(b'"', start).nth(1).map_or(b"{", |quote| &start[..=quote])
}

pub(super) fn is_too_deep(value: &[u8]) -> bool {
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

/// The last byte before an offset that is no white space.
pub(super) fn byte_before(text: &[u8], at: usize) -> Option<u8> {
    text[..at].trim_ascii_end().last().copied()
}
