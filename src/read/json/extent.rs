//! Finds where a damaged record ends.
//!
//! Its own braces may not balance, so the evidence is the start of the next record: an object that is no
//! member's value, and either lies outside all braces or has the key that every record has.

use super::Text;
use super::marks::{Mark, Marks};
use super::syntax::{byte_before, is_cut, skip_separators};

/// The length of the record at the start of the text, or nothing if the text stops too soon.
pub(super) fn record_length(text: Text, common_key: &str) -> Option<usize> {
    let mut scan = Scan::default();
    for (at, mark) in Marks::new(text.bytes, text.is_whole) {
        let next_record = match mark {
            Mark::Open => scan.open(text.bytes, at),
            Mark::Key(key) if key.name == common_key.as_bytes() => scan.meet_common_key(text.bytes),
            Mark::Key(_) => None,
            Mark::Close => {
                scan.close(text, at);
                None
            }
        };
        if let Some(next) = next_record {
            return Some(memchr::memrchr(b'}', &text.bytes[..next]).map_or(next, |brace| brace + 1));
        }
    }
    if text.is_whole { scan.length_of_last(text) } else { None }
}

#[derive(Default)]
struct Scan {
    /// Opening braces less closing ones.
    depth: isize,
    /// The offsets of the braces that are open.
    open: Vec<usize>,
    has_common_key: bool,
    /// Where the next record starts if this one lacks one closing brace.
    suspect: Option<usize>,
    /// The depth of the items of an inner list whose first item looks like a record.
    look_alikes: Option<isize>,
    /// Each `}` before a `]`, since one of them may end the list of records.
    list_ends: Vec<Brace>,
    /// The depth of the members after the list of records, once that seems to have ended.
    trailer_depth: Option<isize>,
}

struct Brace {
    /// The offset and the depth after it.
    end: usize,
    depth: isize,
}

impl Scan {
    /// Returns the start of the next record, if this brace is sure to be that.
    fn open(&mut self, text: &[u8], at: usize) -> Option<usize> {
        if may_start_record(text, at) && !self.is_in_trailer() {
            if self.depth <= 0 {
                return Some(at);
            } else if self.depth == 1 && self.has_common_key {
                self.suspect = Some(at);
            }
        }
        self.depth += 1;
        self.open.push(at);
        None
    }

    fn close(&mut self, text: Text, at: usize) {
        self.depth -= 1;
        self.open.pop();
        self.look_alikes.take_if(|items| self.depth + 1 < *items);
        let after = text.bytes[at + 1..].iter().find(|&&byte| !byte.is_ascii_whitespace() && byte != b',');
        if text.has_trailer && after == Some(&b']') {
            self.list_ends.push(Brace { end: at + 1, depth: self.depth });
            if self.depth <= 0 {
                self.trailer_depth.get_or_insert(self.depth);
            }
        }
    }

    /// Returns the start of the next record, if the key belongs to that.
    fn meet_common_key(&mut self, text: &[u8]) -> Option<usize> {
        if self.is_in_trailer() || self.look_alikes.is_some() {
            return None;
        }
        // The first such key is the record's own, unless the record was cut before it.
        let is_second = std::mem::replace(&mut self.has_common_key, true);
        let owner = *self.open.last()?;
        if may_start_record(text, owner) && (is_second || text[owner - 1] == b'\n') {
            return Some(owner);
        } else if is_second && byte_before(text, owner) == Some(b'[') {
            self.look_alikes = Some(self.depth);
        }
        self.suspect
    }

    fn is_in_trailer(&self) -> bool {
        self.trailer_depth.is_some_and(|depth| self.depth >= depth)
    }

    /// For a record that no other follows.
    fn length_of_last(&self, text: Text) -> Option<usize> {
        let bytes = text.bytes;
        let is_one_line =
            memchr::memchr(b'\n', bytes).is_some_and(|end| bytes[end..].trim_ascii().is_empty());
        let ends_list = bytes.ends_with(b"}]") || bytes.ends_with(b"}]}");
        if !is_one_line && !ends_list && is_cut(bytes) {
            return None;
        }
        // Braces that the record leaves open are still open after the one that ends the trailer.
        let left_open = (self.depth + 1).max(0);
        if let Some(brace) = self.list_ends.iter().find(|brace| brace.depth <= left_open) {
            return Some(brace.end);
        }
        let end = memchr::memrchr(b'}', bytes)? + 1;
        (self.depth <= 0 || skip_separators(bytes, end) == bytes.len()).then_some(end)
    }
}

/// Whether a brace may start a record other than the first. A record may be cut anywhere in its line.
fn may_start_record(text: &[u8], brace: usize) -> bool {
    let follows_record = matches!(byte_before(text, brace), Some(b',' | b'}'));
    let precedes_key = matches!(text[brace + 1..].trim_ascii_start().first(), None | Some(b'"'));
    (follows_record || text[..brace].ends_with(b"\n")) && precedes_key
}
