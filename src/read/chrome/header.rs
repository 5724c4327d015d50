//! What surrounds the events: where their list starts, and the members before and after it.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::events::{PHASE_KEY, members, text_of};
use super::pytorch::{World, integer};
use crate::error::Result;
use crate::model::{Place, ProblemKind, Problems};
use crate::read::input::{Input, content};
use crate::read::json::{self, INVALID_JSON, Mark, Marks};

const LIST_KEY: &str = "traceEvents";
const LONGEST_HEADER: usize = 256 << 20;
/// Beyond this many nanoseconds, a base and a time could overflow.
const LATEST_BASE: i64 = 1 << 61;

/// How many bytes there are up to and with the `[` of `traceEvents`: 0 if the events are in no object, and
/// nothing if the JSON is no trace. Only peeks.
pub(super) fn header_length(input: &mut Input) -> Result<Option<usize>> {
    let mut is_last = false;
    loop {
        let start = input.peek()?;
        is_last |= start.len() >= LONGEST_HEADER;
        match find_events(start, is_last) {
            Some(Found::Surely(length)) => return Ok(Some(length)),
            Some(Found::Perhaps(length)) if is_last => return Ok(Some(length)),
            None if is_last || json::has_second_record(start) => return Ok(None),
            _ => is_last = input.peek_further()?,
        }
    }
}

/// The length of a header.
enum Found {
    Surely(usize),
    /// Unless later text has a better one.
    Perhaps(usize),
}

/// Only keys count, since a string may hold any word.
fn find_events(text: &[u8], is_whole: bool) -> Option<Found> {
    // Far quicker than the search below, which Chimbuko's long records would pay for.
    let mentions = |key| memchr::memmem::find(text, format!("\"{key}\"").as_bytes()).is_some();
    if !mentions(LIST_KEY) && !mentions(PHASE_KEY) {
        return None;
    }
    let is_array = content(text).starts_with(b"[");
    let mut depth = 0;
    let mut has_phase = false;
    // A list that seems nested is the trace's if there is no other: the header may lack a brace.
    let mut nested_list = None;
    let mut depth_of_nested = isize::MAX;
    for (_, mark) in Marks::new(text, is_whole) {
        match mark {
            Mark::Open if depth == 0 && has_phase => return Some(Found::Surely(0)),
            Mark::Open => depth += 1,
            Mark::Close => depth -= 1,
            Mark::Key(key) if key.name == PHASE_KEY.as_bytes() && is_array => return Some(Found::Surely(0)),
            Mark::Key(key) if key.name == PHASE_KEY.as_bytes() => has_phase = true,
            Mark::Key(key) if key.name == LIST_KEY.as_bytes() => {
                let Some(items) = text[key.value..].trim_ascii_start().strip_prefix(b"[") else { continue };
                let length = text.len() - items.len();
                if depth <= 1 {
                    return Some(Found::Surely(length));
                } else if depth <= depth_of_nested {
                    nested_list = Some(length);
                    depth_of_nested = depth;
                }
            }
            Mark::Key(_) => {}
        }
    }
    nested_list.or(has_phase.then_some(0)).map(Found::Perhaps)
}

/// What PyTorch says about a file.
#[derive(Default)]
pub(super) struct Facts {
    pub rank: Option<u32>,
    pub world: World,
    pub host: Option<String>,
    /// What its times count from, in nanoseconds since 1970.
    pub base: i64,
    /// It names a base that cannot be read.
    pub has_lost_base: bool,
    /// Our own export says so where a microsecond stands for a tick.
    pub has_logical_time: bool,
}

impl Facts {
    /// `trailer` starts at the first key after the list, or at the closing brace.
    pub fn read(header: &[u8], trailer: &[u8], problems: &mut Problems) -> Self {
        let Some(brace) = memchr::memchr(b'{', header) else { return Self::default() };
        let trailer = trailer.trim_ascii_end();
        let joint: &[u8] = match trailer.first() {
            None => b"]}",
            Some(b'"') => b"],",
            Some(_) => b"]",
        };
        let object = [&header[brace..], joint, trailer].concat();
        let error = match json::first_value::<&RawValue>(&object) {
            Ok((_, length)) if json::is_empty(&object[length..]) => return Self::of_valid(&object[..length]),
            outcome => outcome.err(),
        };
        let mended = json::mend(&object);
        let is_cut = !trailer.is_empty() && !trailer.ends_with(b"}");
        if is_cut && error.is_some_and(|error| error.is_eof()) {
            problems.note(ProblemKind::CUT_OFF, Place::End, || {
                "the members after the events are incomplete".into()
            });
            // The last of them may be a number that has lost digits.
            let mut whole = members(mended.json.as_bytes());
            whole.pop();
            return Self::of_members(&whole);
        }
        problems.note(INVALID_JSON, Place::Byte(0), || format!("around the events, {}", mended.cause()));
        Self::of_valid(mended.json.as_bytes())
    }

    fn of_valid(object: &[u8]) -> Self {
        Self::of_members(&members(object))
    }

    fn of_members(outer: &IndexMap<String, &RawValue>) -> Self {
        let distributed = outer.get("distributedInfo").map_or("", |value| value.get());
        let integer = |value: &&RawValue| integer(&serde_json::from_str(value.get()).ok()?);
        let rank = members(distributed.as_bytes()).get("rank").and_then(integer);
        let base = outer.get("baseTimeNanoseconds").map(integer);
        // Ranks of one host are taken to have one clock, so the lack of a name must not count as one.
        let host =
            outer.get("host_name").map(|name| name.get()).filter(|name| !matches!(*name, "null" | "\"\""));
        Self {
            rank: rank.and_then(|rank| rank.try_into().ok()),
            world: World::of(distributed),
            host: host.map(|name| text_of(name).into()),
            base: base.flatten().unwrap_or(0).clamp(0, LATEST_BASE),
            has_lost_base: base == Some(None),
            has_logical_time: outer.get("ranklensLogicalTime").is_some_and(|value| value.get() == "true"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_without_a_name_is_none() {
        let host = |json: &str| Facts::of_valid(format!(r#"{{"host_name": {json}}}"#).as_bytes()).host;
        assert_eq!([r#""north""#, r#""""#, "null"].map(host), [Some("north".into()), None, None]);
    }
}
