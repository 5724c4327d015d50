//! Finds the braces and keys of JSON that may be invalid.
//!
//! One stray quote makes a parser take all later text for strings, and all strings for text. But `,"key":`
//! never occurs within a valid string, so each key shows where a damaged string has ended at the latest.

use super::syntax::byte_before;

#[derive(Clone, Copy)]
pub(in crate::read) enum Mark<'a> {
    Open,
    Close,
    Key(Key<'a>),
}

#[derive(Clone, Copy)]
pub(in crate::read) struct Key<'a> {
    pub name: &'a [u8],
    /// The offset after its colon.
    pub value: usize,
}

/// Gives each mark with its offset, in linear time.
pub(in crate::read) struct Marks<'a> {
    text: &'a [u8],
    /// No more text follows, so a string without an end is damaged and not merely cut.
    is_whole: bool,
    position: usize,
}

impl<'a> Marks<'a> {
    pub fn new(text: &'a [u8], is_whole: bool) -> Self {
        Self { text, is_whole, position: 0 }
    }

    fn key_at(&self, quote: usize) -> Option<Key<'a>> {
        if !matches!(byte_before(self.text, quote), Some(b'{' | b',')) {
            return None;
        }
        let rest = &self.text[quote + 1..];
        let (name, after) = rest.split_at(memchr::memchr(b'"', rest)?);
        let value = after[1..].trim_ascii_start().strip_prefix(b":")?;
        // Else the quote ends a string such as "a,", and the "name" is what lies before the next one.
        let is_name = !may_follow_string(name);
        is_name.then_some(Key { name, value: self.text.len() - value.len() })
    }

    /// The offset after a string. A damaged one ends at the last quote before the next key.
    fn string_end(&self, start: usize) -> usize {
        let mut last_quote = start;
        let mut is_sound = true;
        for quote in memchr::memchr_iter(b'"', &self.text[start + 1..]).map(|at| start + 1 + at) {
            if self.key_at(quote).is_some() {
                return last_quote + 1;
            }
            let backslashes = self.text[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count();
            if is_sound && backslashes.is_multiple_of(2) {
                if may_follow_string(&self.text[quote + 1..]) {
                    return quote + 1;
                }
                is_sound = false;
            }
            last_quote = quote;
        }
        if self.is_whole { last_quote + 1 } else { self.text.len() }
    }
}

impl<'a> Iterator for Marks<'a> {
    type Item = (usize, Mark<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let at = self.position + memchr::memchr3(b'{', b'}', b'"', &self.text[self.position..])?;
            self.position = at + 1;
            match self.text[at] {
                b'{' => return Some((at, Mark::Open)),
                b'}' => return Some((at, Mark::Close)),
                _ => {}
            }
            if let Some(key) = self.key_at(at) {
                self.position = key.value;
                return Some((at, Mark::Key(key)));
            }
            self.position = self.string_end(at);
        }
    }
}

fn may_follow_string(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start().first(), Some(b',' | b':' | b']' | b'}'))
}
