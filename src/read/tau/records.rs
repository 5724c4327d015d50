//! The records of a `.trc` file. They all have one size, and no header comes before them.

use crate::error::Result;
use crate::model::{Place, ProblemKind, Problems};
use crate::read::input::Input;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Record {
    /// What the `.edf` file defines.
    pub event: u64,
    pub node: u16,
    pub thread: u16,
    pub parameter: i64,
    pub microseconds: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The event takes 64 bits and not 32, and 32 bits of padding follow the thread.
    is_wide: bool,
    is_big_endian: bool,
}

impl Layout {
    /// Only the parameter of the first record marks a trace, since merging gives the events other numbers.
    pub fn of(start: &[u8]) -> Option<Self> {
        const FIRST_PARAMETER: i64 = 3;
        const CHECKED_RECORDS: usize = 16;
        const MOST_EVENTS: u64 = 1 << 24;
        let all = [(false, false), (false, true), (true, false), (true, true)];
        all.into_iter().map(|(is_wide, is_big_endian)| Self { is_wide, is_big_endian }).find(|layout| {
            let mut records = start.chunks_exact(layout.size()).map(|bytes| layout.decode(bytes)).peekable();
            records.peek().is_some_and(|first| first.parameter == FIRST_PARAMETER && first.event > 0)
                && records.take(CHECKED_RECORDS).all(|record| record.event < MOST_EVENTS)
        })
    }

    fn size(self) -> usize {
        if self.is_wide { 32 } else { 24 }
    }

    /// Takes at least the bytes of one record.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Record {
        let (event, after_event) = if self.is_wide {
            (self.number::<8>(bytes), &bytes[8..])
        } else {
            (self.number::<4>(bytes), &bytes[4..])
        };
        let last_two = &bytes[self.size() - 16..];
        Record {
            event,
            node: self.number::<2>(after_event) as u16,
            thread: self.number::<2>(&after_event[2..]) as u16,
            parameter: self.number::<8>(last_two).cast_signed(),
            microseconds: self.number::<8>(&last_two[8..]),
        }
    }

    #[inline]
    fn number<const SIZE: usize>(self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..SIZE].copy_from_slice(&bytes[..SIZE]);
        if self.is_big_endian {
            u64::from_be_bytes(word) >> (64 - 8 * SIZE)
        } else {
            u64::from_le_bytes(word)
        }
    }

    /// Hands over each record with its offset, and returns the problems of the file's end.
    pub fn read(self, input: &mut Input, mut take: impl FnMut(Record, u64)) -> Result<Problems> {
        /// So many stay in the cache.
        const RECORDS_AT_ONCE: usize = 8 << 10;
        let (mut buffer, mut problems) = (vec![0; RECORDS_AT_ONCE * self.size()], Problems::default());
        let mut offset = 0;
        loop {
            let filled = input.fill(&mut buffer)?;
            for bytes in buffer[..filled].chunks_exact(self.size()) {
                let record = self.decode(bytes);
                // A file system may fill in zeros for what a failed node never wrote.
                if record == Record::default() {
                    problems
                        .note(ProblemKind::CUT_OFF, Place::Byte(offset), || "a record is all zeros".into());
                    return Ok(problems);
                }
                take(record, offset);
                offset += self.size() as u64;
            }
            if filled < buffer.len() {
                break;
            }
        }
        input.note_damage(&mut problems);
        if offset < input.position() && input.damage.is_none() {
            problems.note(ProblemKind::CUT_OFF, Place::Byte(offset), || "it ends within a record".into());
        }
        Ok(problems)
    }
}
