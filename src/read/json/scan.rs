//! Splits a flat object into its members, several times faster than serde.
//!
//! It takes only valid JSON, and gives up on all else and on what is rare. serde then has the last word.

use wide::u8x16;

/// Deeper values are left to serde.
const DEEPEST: usize = 8;

/// Gives each key, and the text of its value, to `take`. Returns the length of the object that `text` starts with.
#[inline]
pub(in crate::read) fn scan_object<'a>(
    text: &'a str,
    mut take: impl FnMut(&'a [u8], &'a str) -> Option<()>,
) -> Option<usize> {
    let scanner = Scanner(text.as_bytes());
    scanner.members(0, |key, start| {
        let end = scanner.value_end(start, DEEPEST)?;
        take(key, text.get(start..end)?).map(|()| end)
    })
}

/// Its functions take where something starts, and return where that ends.
#[derive(Clone, Copy)]
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    #[inline(always)]
    fn byte(self, at: usize) -> Option<u8> {
        self.0.get(at).copied()
    }

    #[inline(always)]
    fn after(self, at: usize, expected: u8) -> Option<usize> {
        (self.byte(at)? == expected).then_some(at + 1)
    }

    #[inline(always)]
    fn blanks_end(self, mut at: usize) -> usize {
        while matches!(self.byte(at), Some(b' ' | b'\n' | b'\t' | b'\r')) {
            at += 1;
        }
        at
    }

    /// The first byte from `at` on that `marks` sets a bit for. It needs sixteen bytes to look at.
    #[inline(always)]
    fn find(self, mut at: usize, marks: impl Fn(u8x16) -> u32) -> Option<usize> {
        loop {
            match marks(u8x16::from_array(*self.0.get(at..)?.first_chunk()?)) {
                0 => at += 16,
                found => return Some(at + found.trailing_zeros() as usize),
            }
        }
    }

    /// The next quote, backslash or control character.
    #[inline(always)]
    fn plain_text_end(self, at: usize) -> Option<usize> {
        self.find(at, |bytes| {
            let is_control = bytes.min(u8x16::splat(0x1F)).simd_eq(bytes);
            (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\')) | is_control).to_bitmask()
        })
    }

    #[inline(always)]
    fn string_end(self, quote: usize) -> Option<usize> {
        let mut at = self.plain_text_end(quote + 1)?;
        while self.byte(at)? == b'\\' && b"\"\\/bfnrt".contains(&self.byte(at + 1)?) {
            at = self.plain_text_end(at + 2)?;
        }
        self.after(at, b'"')
    }

    /// There must be at least one.
    #[inline(always)]
    fn digits_end(self, at: usize) -> Option<usize> {
        let end = self.find(at, |bytes| {
            let values = bytes - u8x16::splat(b'0');
            values.max(u8x16::splat(10)).simd_eq(values).to_bitmask()
        })?;
        (end > at).then_some(end)
    }

    #[inline(always)]
    fn number_end(self, start: usize) -> Option<usize> {
        let whole = self.after(start, b'-').unwrap_or(start);
        let mut end = self.after(whole, b'0').or_else(|| self.digits_end(whole))?;
        if let Some(fraction) = self.after(end, b'.') {
            end = self.digits_end(fraction)?;
        }
        if matches!(self.byte(end)?, b'e' | b'E') {
            end = self.digits_end(end + 1 + usize::from(matches!(self.byte(end + 1)?, b'+' | b'-')))?;
        }
        Some(end)
    }

    #[inline(always)]
    fn value_end(self, start: usize, depth: usize) -> Option<usize> {
        match self.byte(start)? {
            b'"' => self.string_end(start),
            b'0'..=b'9' | b'-' => self.number_end(start),
            _ => self.other_value_end(start, depth),
        }
    }

    fn other_value_end(self, start: usize, depth: usize) -> Option<usize> {
        let inner = |at| self.value_end(at, depth.checked_sub(1)?);
        let word = |word: &[u8]| self.0[start..].starts_with(word).then_some(start + word.len());
        match self.byte(start)? {
            b'{' => self.members(start, |_, at| inner(at)),
            b'[' => self.items(start + 1, b']', inner),
            _ => word(b"true").or_else(|| word(b"false")).or_else(|| word(b"null")),
        }
    }

    /// A key with an escape is left to serde.
    #[inline(always)]
    fn members(self, brace: usize, mut value: impl FnMut(&'a [u8], usize) -> Option<usize>) -> Option<usize> {
        self.items(self.after(brace, b'{')?, b'}', |quote| {
            let start = self.after(quote, b'"')?;
            let end = self.plain_text_end(start)?;
            let after_colon = self.after(self.blanks_end(self.after(end, b'"')?), b':')?;
            value(&self.0[start..end], self.blanks_end(after_colon))
        })
    }

    #[inline(always)]
    fn items(self, start: usize, closing: u8, mut item: impl FnMut(usize) -> Option<usize>) -> Option<usize> {
        let mut at = self.blanks_end(start);
        if let Some(end) = self.after(at, closing) {
            return Some(end);
        }
        loop {
            at = self.blanks_end(item(at)?);
            let Some(next) = self.after(at, b',') else { return self.after(at, closing) };
            at = self.blanks_end(next);
        }
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;
    use proptest::prelude::*;
    use serde_json::value::RawValue;

    use super::super::first_value;
    use super::*;

    const OBJECT: &str = r#"{"a": -10.5e+3,"bb" : "x\"y\\é, and more than 16 bytes", "c":{"d":[0,true,{}, [null ,false]]},"e":0.25}"#;

    fn scanned(text: &str) -> Option<(IndexMap<String, String>, usize)> {
        let mut members = IndexMap::new();
        let length = scan_object(text, |key, value| {
            members.insert(String::from_utf8(key.into()).unwrap(), value.to_string());
            Some(())
        })?;
        Some((members, length))
    }

    fn by_serde(text: &str) -> Option<(IndexMap<String, String>, usize)> {
        let (members, length) = first_value::<IndexMap<String, &RawValue>>(text.as_bytes()).ok()?;
        Some((members.into_iter().map(|(key, value)| (key, value.get().into())).collect(), length))
    }

    #[test]
    fn it_takes_an_object_with_every_kind_of_value() {
        let text = format!("{OBJECT}{:16}", "");
        assert_eq!(scanned(&text).unwrap(), by_serde(&text).unwrap());
    }

    proptest! {
        #![proptest_config(crate::seeded(4096))]
        #[test]
        fn what_it_takes_is_what_serde_reads(
            edits in prop::collection::vec((0..OBJECT.len() - 4, 0..3usize, r#"[-+.01eE"\\{}\[\],: \t\nua]{0,2}"#), 1..3)
        ) {
            let mut letters = Vec::from_iter(format!("{OBJECT}{:24}", "").chars());
            for (at, removed, added) in edits {
                letters.splice(at..at + removed, added.chars());
            }
            let text = String::from_iter(letters);
            if let Some(found) = scanned(&text) {
                prop_assert_eq!(Some(found), by_serde(&text));
            }
        }
    }
}
