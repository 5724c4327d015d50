//! Makes a damaged object valid, by turning each invalid value into a string of its text.
//!
//! Libraries that repair JSON guess what a value was meant to be, and may move its neighbours into it. Here
//! sound values stay byte for byte, and a damaged one is never taken for another number.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::marks::{Key, Mark, Marks};
use super::syntax::first_value;
use crate::read::limits::DEEPEST_MARKUP;

/// An object and the objects that are its members are mended. A deeper one becomes a string as a whole.
const LEVELS: usize = 2;

pub(in crate::read) struct Mended {
    pub json: String,
    /// The key of the first invalid value.
    culprit: Option<String>,
}

impl Mended {
    /// What was wrong, for a problem's report.
    pub fn cause(&self) -> String {
        match &self.culprit {
            Some(key) => format!("the value of `{key:.60}` is not valid JSON"),
            None => "an object is not valid JSON".into(),
        }
    }
}

/// The text runs from the object's opening brace to its closing one.
pub(in crate::read) fn mend(object: &[u8]) -> Mended {
    mend_levels(object, LEVELS)
}

struct Member<'a> {
    value: Cow<'a, str>,
    /// It comes before any value whose inner keys could be mistaken for the object's own.
    is_certain: bool,
}

fn mend_levels(object: &[u8], levels: usize) -> Mended {
    let keys = own_keys(object);
    let mut members = IndexMap::<Cow<str>, Member>::new();
    let mut culprit = None;
    let mut is_certain = true;
    let mut index = 0;
    while let Some(&(_, key)) = keys.get(index) {
        let name = String::from_utf8_lossy(key.name);
        let later = &keys[index + 1..];
        index += 1;
        let value = if let Some(sound) = sound_value(object, key, later) {
            index += sound.inner_keys;
            Cow::Borrowed(sound.text)
        } else {
            culprit.get_or_insert_with(|| name.to_string());
            let text = object[key.value..later.first().map_or(object.len(), |(at, _)| *at)].trim_ascii();
            let separator: &[u8] = if later.is_empty() { b"}" } else { b"," };
            Cow::Owned(mend_value(text.strip_suffix(separator).unwrap_or(text).trim_ascii(), levels - 1))
        };
        let may_leak_keys = matches!(value, Cow::Owned(_)) || value.starts_with(['{', '[']);
        // Of two uncertain namesakes, the later is further from the damage.
        if members.get(&name).is_none_or(|earlier| !earlier.is_certain) {
            members.insert(name, Member { value, is_certain });
        }
        is_certain &= !may_leak_keys;
    }
    let members = members.iter().map(|(name, member)| format!("{}:{}", quoted(name), member.value));
    Mended { json: format!("{{{}}}", Vec::from_iter(members).join(",")), culprit }
}

/// The keys that may be the object's own, with their offsets. Where braces are left open, those are the keys
/// that are outermost as counted from either end.
fn own_keys(object: &[u8]) -> Vec<(usize, Key<'_>)> {
    let inside = object.strip_suffix(b"}").unwrap_or(object);
    let mut depth = 0;
    let mut keys = Vec::new();
    for (at, mark) in Marks::new(inside, true) {
        match mark {
            Mark::Open => depth += 1,
            Mark::Close if depth > 1 => depth -= 1,
            Mark::Close => {}
            Mark::Key(key) => keys.push((depth, (at, key))),
        }
    }
    // Each own key's value is parsed, so this bounds how often a byte is.
    let deepest = depth.min(DEEPEST_MARKUP);
    keys.into_iter().filter(|(depth, _)| *depth <= deepest).map(|(_, key)| key).collect()
}

struct Sound<'a> {
    text: &'a str,
    /// How many of the later keys lie within it.
    inner_keys: usize,
}

/// A key's value, if it is valid and reaches up to the next key or the object's end.
fn sound_value<'a>(object: &'a [u8], key: Key, later: &[(usize, Key)]) -> Option<Sound<'a>> {
    let (value, length) = first_value::<&RawValue>(&object[key.value..]).ok()?;
    let end = key.value + length;
    let inner_keys = later.partition_point(|(at, _)| *at < end);
    let is_complete = match later.get(inner_keys) {
        Some(&(next, _)) => object[end..next].trim_ascii() == b",",
        None => object[end..].trim_ascii_start().starts_with(b"}"),
    };
    is_complete.then_some(Sound { text: value.get(), inner_keys })
}

fn mend_value(value: &[u8], levels: usize) -> String {
    // A comma too many is no part of the value.
    let value = value.strip_suffix(b",").unwrap_or(value);
    match value {
        [b'{', inside @ .., b'}'] if levels > 0 && inside.trim_ascii_start().starts_with(b"\"") => {
            mend_levels(value, levels).json
        }
        [b'"', text @ .., b'"'] | [b'\'', text @ .., b'\''] | [b'"', text @ ..] | text => {
            quoted(&String::from_utf8_lossy(text))
        }
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
