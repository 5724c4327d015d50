//! Cuts an input into batches of whole lines, and a batch into chunks for the threads.

use std::ops::Range;

use super::input::{BYTE_ORDER_MARK, Input};
use crate::error::Result;

/// Bytes that can be read past the end of a batch, so that vector loads need no special case.
pub(crate) const PADDING: usize = 128;

#[derive(Default)]
pub(crate) struct Batch {
    /// The lines, then the start of a further line, then padding.
    pub text: Vec<u8>,
    /// Where the lines are in `text`. Each ends with a newline.
    pub lines: Range<usize>,
    /// The place of `text` in the input.
    pub offset: u64,
    pub is_last: bool,
    /// The last line lacked its newline, so it may have been cut.
    pub unterminated: bool,
    pub has_byte_order_mark: bool,
    filled: usize,
}

impl Batch {
    /// Reads what follows `previous`. Where batches end depends on the content alone. A line
    /// that outgrows `size` is cut, so `size` must exceed the reader's limit for a line.
    pub fn fill(&mut self, previous: &Self, input: &mut Input, size: usize) -> Result<()> {
        let carried = &previous.text[previous.lines.end.min(previous.filled)..previous.filled];
        let wanted = carried.len() + size;
        if self.text.len() < wanted + PADDING {
            self.text = vec![0; wanted + size / 8 + PADDING];
        }
        self.text[..carried.len()].copy_from_slice(carried);
        self.offset = previous.offset + previous.lines.end as u64;
        self.filled = carried.len() + input.fill(&mut self.text[carried.len()..wanted])?;
        self.is_last = self.filled < wanted && !input.may_grow();

        let text = &self.text[..self.filled];
        self.has_byte_order_mark = self.offset == 0 && text.starts_with(BYTE_ORDER_MARK);
        let start = if self.has_byte_order_mark { BYTE_ORDER_MARK.len() } else { 0 };
        let end = memchr::memrchr(b'\n', text).map_or(start, |newline| newline + 1);
        self.unterminated = end < self.filled && (self.is_last || (end == start && self.filled >= size));
        self.lines = start..end;
        if self.unterminated {
            self.text[self.filled] = b'\n';
            self.lines.end = self.filled + 1;
        }
        Ok(())
    }

    /// Runs of whole lines of about `size` bytes.
    pub fn chunks(&self, size: usize) -> Vec<Range<usize>> {
        let mut chunks = Vec::new();
        let mut start = self.lines.start;
        while start < self.lines.end {
            let end = self.line_end((start + size).min(self.lines.end) - 1) + 1;
            chunks.push(start..end);
            start = end;
        }
        chunks
    }

    /// The place of the next newline.
    pub fn line_end(&self, from: usize) -> usize {
        from + memchr::memchr(b'\n', &self.text[from..self.lines.end]).expect("every line has a newline")
    }

    /// The lines of a chunk, without their newlines.
    pub fn lines_of(&self, chunk: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = chunk.start;
        memchr::memchr_iter(b'\n', &self.text[chunk]).scan(first, move |start, newline| {
            Some(std::mem::replace(start, first + newline + 1)..first + newline)
        })
    }
}
