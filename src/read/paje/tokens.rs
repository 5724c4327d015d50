//! Finds newlines, blanks and fields, sixteen bytes at a time.
//!
//! Every function reads past the bytes it is asked about, into the batch's padding.

use std::ops::Range;

use wide::u8x16;

#[inline(always)]
pub(super) fn load(text: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(text[at..at + 16].try_into().expect("sixteen bytes"))
}

#[inline(always)]
pub(super) fn equal_to(bytes: u8x16, wanted: u8) -> u32 {
    bytes.simd_eq(u8x16::splat(wanted)).to_bitmask()
}

#[inline(always)]
fn blanks(bytes: u8x16) -> u32 {
    let from_tab = bytes - u8x16::splat(b'\t');
    let tab_to_return = from_tab.min(u8x16::splat(b'\r' - b'\t')).simd_eq(from_tab);
    (tab_to_return | bytes.simd_eq(u8x16::splat(b' '))).to_bitmask()
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// One bit for each of the 64 bytes from the start of a line.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub newlines: u64,
    /// Spaces and tabs.
    pub gaps: u64,
}

impl Window {
    /// The upper half is left empty if the line ends in the lower.
    #[inline(always)]
    pub fn of(text: &[u8]) -> Self {
        let gaps = |bytes: u8x16| {
            (bytes.simd_eq(u8x16::splat(b' ')) | bytes.simd_eq(u8x16::splat(b'\t'))).to_bitmask()
        };
        let half = |at| {
            let (low, high) = (load(text, at), load(text, at + 16));
            let newlines = equal_to(low, b'\n') | equal_to(high, b'\n') << 16;
            (u64::from(newlines), u64::from(gaps(low) | gaps(high) << 16))
        };
        let (mut newlines, mut gaps) = half(0);
        if newlines == 0 {
            let upper = half(32);
            (newlines, gaps) = (upper.0 << 32, gaps | upper.1 << 32);
        }
        Self { newlines, gaps }
    }
}

/// A mask of the first `count` bytes, or of all sixteen.
#[inline(always)]
pub(super) fn first_bytes(count: usize) -> u8x16 {
    const STEP: [[u8; 16]; 2] = [[0xFF; 16], [0; 16]];
    load(STEP.as_flattened(), 16 - count.min(16))
}

/// The fields of a line, without their quotes and up to a comment.
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    rest: Range<usize>,
}

impl<'a> Tokens<'a> {
    /// `line` must end at a newline.
    pub fn new(text: &'a [u8], line: Range<usize>) -> Self {
        Self { text, rest: line }
    }
}

impl Iterator for Tokens<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let (text, mut start, line_end) = (self.text, self.rest.start, self.rest.end);
        while start < line_end && is_blank(text[start]) {
            start += 1;
        }
        if start >= line_end || text[start] == b'#' {
            return None;
        }
        if text[start] == b'"' {
            let end = find(text, start + 1, |bytes| equal_to(bytes, b'"') | equal_to(bytes, b'\n'));
            self.rest.start = end + 1;
            return Some(start + 1..end);
        }
        self.rest.start = find(text, start, |bytes| blanks(bytes) | equal_to(bytes, b'#'));
        Some(start..self.rest.start)
    }
}

/// `matches` must set a bit for the newline, so that the search needs no bound.
#[inline(always)]
fn find(text: &[u8], mut at: usize, matches: impl Fn(u8x16) -> u32) -> usize {
    loop {
        match matches(load(text, at)) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
}

/// How many fields pj_dump sees. It takes the second quote of `""` for content, which merges
/// fields, and it stops at twenty.
pub(super) fn count_as_pj_dump(mut line: &[u8]) -> usize {
    let mut count = 0;
    while let Some(start) = line.iter().position(|&byte| !is_blank(byte)).filter(|&at| line[at] != b'#') {
        count += 1;
        let rest = &line[start..];
        let length = match rest[0] {
            b'"' => rest.iter().skip(2).position(|&byte| byte == b'"').map(|quote| quote + 3),
            _ => rest.iter().position(|&byte| is_blank(byte) || byte == b'#'),
        };
        line = &rest[length.unwrap_or(rest.len())..];
    }
    count.min(20)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::read::lines::PADDING;

    fn padded(line: &str) -> Vec<u8> {
        [line.as_bytes(), b"\n", &[b'x'; PADDING]].concat()
    }

    #[test]
    fn quotes_comments_and_blanks_delimit_fields() {
        for (line, expected) in [
            ("12 0.5\tS  a x\r", vec!["12", "0.5", "S", "a", "x"]),
            (r#"1 "a b" "" "c#d" e#f g"#, vec!["1", "a b", "", "c#d", "e"]),
            (r#"a"b "c"d "never closed"#, vec!["a\"b", "c", "d", "never closed"]),
            ("  # a comment", vec![]),
            ("a-field-that-is-longer-than-one-vector é", vec!["a-field-that-is-longer-than-one-vector", "é"]),
        ] {
            let fields: Vec<&str> = Tokens::new(&padded(line), 0..line.len()).map(|at| &line[at]).collect();
            assert_eq!(fields, expected);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn the_window_agrees_with_a_plain_scan(line in "[ \t\r\u{8}\u{e}a#\"é]{0,60}") {
            let text = padded(&line);
            let window = Window::of(&text);
            for (at, &byte) in text.iter().enumerate().take((line.len() + 1).min(64)) {
                prop_assert_eq!(window.gaps >> at & 1 == 1, b" \t".contains(&byte));
                prop_assert_eq!(window.newlines >> at & 1 == 1, byte == b'\n');
            }
        }
    }
}
