//! OTF2's encoding: chunks of records. `docs/formats.md` describes it.

use std::path::Path;

use crate::error::Result;
use crate::model::{Place, ProblemKind, Problems};
use crate::read::Input;

const END_OF_CHUNK: u8 = 0;
const END_OF_BUFFER: u8 = 1;
const END_OF_FILE: u8 = 2;
const CHUNK_HEADER: u8 = 3;
const TIMESTAMP: u8 = 5;
const LITTLE_ENDIAN: u8 = 0x42;
const HEADER_SIZE: usize = 18;

/// OTF2's word for no value, and the id that names nothing.
pub(super) const UNDEFINED: u64 = u64::MAX;

const DAMAGED: &ProblemKind = &ProblemKind { name: "damaged-chunk", action: "kept what came before" };

/// The fields of a record that are yet to be read.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub rest: &'a [u8],
    is_little_endian: bool,
}

impl<'a> Fields<'a> {
    /// A chunk or an anchor starts with a mark, and its byte order.
    pub fn after_mark(bytes: &'a [u8]) -> Option<Self> {
        let [CHUNK_HEADER, order, rest @ ..] = bytes else { return None };
        Some(Self { rest, is_little_endian: *order == LITTLE_ENDIAN })
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    #[inline]
    pub fn full(&mut self) -> Option<u64> {
        let bytes = *self.rest.split_off(..8)?.first_chunk()?;
        Some(if self.is_little_endian { u64::from_le_bytes(bytes) } else { u64::from_be_bytes(bytes) })
    }

    /// A number that starts with its length. The undefined one is all ones.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        match self.byte()? {
            0xFF => Some(UNDEFINED),
            9.. => None,
            size if self.is_little_endian => {
                Some(self.rest.split_off(..size.into())?.iter().rfold(0, append))
            }
            size => Some(self.rest.split_off(..size.into())?.iter().fold(0, append)),
        }
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = self.number()?;
        }
        Some(numbers)
    }

    pub fn list(&mut self, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|_| self.number()).collect()
    }

    pub fn text(&mut self) -> Option<&'a [u8]> {
        self.rest.split_off(..=memchr::memchr(0, self.rest)?)?.split_last().map(|(_, text)| text)
    }

    /// The next record's own fields.
    #[inline]
    fn record(&mut self, is_one_number: bool) -> Option<Self> {
        let length = match *self.rest.first()? {
            size if is_one_number => usize::from(size.wrapping_add(1)).max(1),
            0xFF => self.byte().and_then(|_| self.full())? as usize,
            _ => self.byte()?.into(),
        };
        Some(Self { rest: self.rest.split_off(..length)?, ..*self })
    }
}

/// Such an event has no length before it.
#[inline]
fn is_one_number(code: u8) -> bool {
    use super::codes::event::*;
    matches!(
        code,
        ENTER
            | LEAVE
            | ISEND_COMPLETE
            | IRECV_REQUEST
            | REQUEST_TEST
            | REQUEST_CANCELLED
            | OMP_FORK
            | OMP_TASK_CREATE..=OMP_TASK_COMPLETE
    )
}

/// Gives each record's code, time and fields to `take`, which returns None if they are damaged.
pub(super) fn read_records(
    path: &Path,
    chunk_size: usize,
    has_events: bool,
    mut take: impl FnMut(u8, u64, Fields) -> Option<()>,
) -> Result<Problems> {
    let (mut input, mut problems, mut time) = (Input::open(path)?, Problems::default(), 0);
    let mut chunk = vec![0; input.size().map_or(chunk_size, |size| chunk_size.min(size as usize))];
    loop {
        let (offset, filled) = (input.position(), input.fill(&mut chunk)?);
        let mut read_chunk = || {
            let mut fields = Fields::after_mark(&chunk[..filled])?;
            fields.rest = fields.rest.get(HEADER_SIZE - 2..)?;
            loop {
                match fields.byte()? {
                    END_OF_CHUNK => return Some(true),
                    END_OF_BUFFER | END_OF_FILE => return Some(false),
                    TIMESTAMP if has_events => time = fields.full()?,
                    code => take(code, time, fields.record(has_events && is_one_number(code))?)?,
                }
            }
        };
        let goes_on = read_chunk();
        if goes_on.is_none() {
            problems
                .note(DAMAGED, Place::Byte(offset), || "the chunk that starts here is cut or damaged".into());
        }
        if goes_on != Some(true) {
            return Ok(problems.in_file(path));
        }
    }
}
