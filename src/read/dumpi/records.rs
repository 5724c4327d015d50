//! Decodes the records of one rank. All numbers are big-endian.

use std::ops::Index;

use super::layouts::{END_OF_RECORDS, Field, Layout, List, MPI_FUNCTIONS, Number, Version};

/// The bits of a record's second field, which say what it has.
const STATUSES: u8 = 0b11;
const CPU_TIMES: u8 = 1 << 2;
const WALL_TIMES: u8 = 1 << 3;
const THREAD: u8 = 1 << 6;
const COUNTERS: u8 = 1 << 7;

pub(super) const SECOND: i64 = 1_000_000_000;
const STATUSES_WITH_TAGS: Version = [0, 6, 3];

/// What is left to read. Each method gives None at the end.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn short(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn int(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    pub fn long(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// That of an array. A negative one means none.
    #[inline]
    pub fn length(&mut self) -> Option<usize> {
        Some(self.int()?.max(0) as usize)
    }

    /// The elements of an array whose length has been read.
    #[inline]
    fn elements(&mut self, length: usize, depth: usize, width: usize) -> Option<&'a [u8]> {
        if depth == 1 {
            return self.take(length.checked_mul(width)?);
        }
        let start = self.0;
        for _ in 0..length {
            let inner = self.length()?;
            self.elements(inner, depth - 1, width)?;
        }
        Some(&start[..start.len() - self.0.len()])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Status {
    pub bytes: i32,
    pub source: i32,
    /// Negative if it is not told.
    pub tag: i32,
    pub is_cancelled: bool,
}

/// One call. Its arrays stay in the file's bytes.
pub(super) struct Record<'a> {
    pub code: usize,
    pub layout: &'static Layout,
    pub offset: usize,
    pub thread: u16,
    /// When it began and ended, in nanoseconds from the file's zero.
    pub times: Option<[i64; 2]>,
    counters: &'a [u8],
    numbers: [i64; Number::ALL],
    lists: [&'a [u8]; List::ALL],
    status_width: usize,
}

impl Index<Number> for Record<'_> {
    type Output = i64;

    /// 1 for an argument that it lacks, which is no handle, no type with a size, and no failure.
    #[inline]
    fn index(&self, number: Number) -> &i64 {
        &self.numbers[number as usize]
    }
}

impl<'a> Record<'a> {
    pub fn bytes(&self, list: List) -> &'a [u8] {
        self.lists[list as usize]
    }

    #[inline]
    pub fn ints(&self, list: List) -> impl ExactSizeIterator<Item = i32> + use<'a> {
        self.bytes(list).as_chunks().0.iter().copied().map(i32::from_be_bytes)
    }

    #[inline]
    pub fn int(&self, list: List, index: usize) -> Option<i32> {
        self.bytes(list).as_chunks().0.get(index).copied().map(i32::from_be_bytes)
    }

    pub fn short(&self, list: List, index: usize) -> Option<u16> {
        self.bytes(list).as_chunks().0.get(index).copied().map(u16::from_be_bytes)
    }

    /// None if the program ignored it.
    #[inline]
    pub fn status(&self, index: usize) -> Option<Status> {
        let mut status = Bytes(self.bytes(List::Statuses).chunks(self.status_width).nth(index)?);
        let (bytes, source, cancelled, _error) =
            (status.int()?, status.int()?, status.byte()?, status.byte()?);
        Some(Status { bytes, source, tag: status.int().unwrap_or(-1), is_cancelled: cancelled != 0 })
    }

    /// What each counter read before and after the call.
    pub fn counters(&self) -> impl Iterator<Item = [i64; 2]> + use<'a> {
        let mut rest = Bytes(self.counters);
        std::iter::from_fn(move || Some([rest.long()?, rest.long()?]))
    }

    pub fn has_failed(&self) -> bool {
        self[Number::Flag] == 0
    }
}

/// Why there are no more records.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Marked,
    OutOfBytes,
    Nonsense,
}

pub(super) struct Records<'a> {
    rest: Bytes<'a>,
    /// The offset of the end of `rest`.
    limit: usize,
    layouts: &'static [Layout],
    /// The seconds of the latest time. A record has only their last 16 bits.
    seconds: i64,
    /// Whether the first record had times.
    is_timed: Option<bool>,
    /// The latest. After the end, it has the offset of that.
    pub record: Record<'a>,
    pub end: End,
}

impl<'a> Records<'a> {
    /// Reads `bytes` from the offset `start` on.
    pub fn new(bytes: &'a [u8], start: usize, version: Version) -> Self {
        let layouts = Layout::all(version);
        let record = Record {
            code: 0,
            layout: &layouts[0],
            offset: start,
            thread: 0,
            times: None,
            counters: &[],
            numbers: [1; Number::ALL],
            lists: [&[]; List::ALL],
            status_width: if version < STATUSES_WITH_TAGS { 10 } else { 14 },
        };
        let rest = Bytes(bytes.get(start..).unwrap_or_default());
        Self { rest, limit: bytes.len(), layouts, seconds: 0, is_timed: None, record, end: End::OutOfBytes }
    }

    #[inline]
    pub fn next(&mut self) -> Option<&Record<'a>> {
        self.record.offset = self.limit - self.rest.0.len();
        let code = usize::from(self.rest.short()?);
        if code == END_OF_RECORDS {
            self.end = End::Marked;
            return None;
        }
        let contents = self.rest.byte()?;
        let is_timed = contents & WALL_TIMES != 0;
        self.require(code < END_OF_RECORDS && code != MPI_FUNCTIONS)?;
        self.require(contents & !(STATUSES | CPU_TIMES | WALL_TIMES | THREAD | COUNTERS) == 0)?;
        let was_timed = *self.is_timed.get_or_insert(is_timed);
        self.require(is_timed == was_timed)?;

        (self.record.code, self.record.layout) = (code, &self.layouts[code]);
        self.record.thread = if contents & THREAD != 0 { self.rest.short()? } else { 0 };
        self.rest.take(if contents & CPU_TIMES != 0 { 12 } else { 0 })?;
        self.record.times = if is_timed { Some([self.time()?, self.time()?]) } else { None };
        let counters = if contents & COUNTERS != 0 { self.rest.byte()? } else { 0 };
        self.record.counters = self.rest.take(usize::from(counters) * 16)?;
        self.arguments(contents & STATUSES != 0)?;
        Some(&self.record)
    }

    #[inline]
    fn require(&mut self, holds: bool) -> Option<()> {
        if !holds {
            self.end = End::Nonsense;
        }
        holds.then_some(())
    }

    #[inline]
    fn time(&mut self) -> Option<i64> {
        /// About 34 years, so that no sum of times overflows.
        const LATEST_SECOND: i64 = 1 << 30;
        let (seconds, nanoseconds) = (self.rest.short()?, i64::from(self.rest.int()?));
        // Threads write their records out of turn, so a step may also go back.
        self.seconds += i64::from(seconds.wrapping_sub(self.seconds as u16).cast_signed());
        self.require((0..=SECOND).contains(&nanoseconds) && self.seconds.abs() < LATEST_SECOND)?;
        Some(self.seconds * SECOND + nanoseconds)
    }

    #[inline]
    fn arguments(&mut self, has_statuses: bool) -> Option<()> {
        let (rest, Record { layout, numbers, lists, status_width, .. }) = (&mut self.rest, &mut self.record);
        numbers.fill(1);
        lists.fill(&[]);
        for argument in &layout.arguments {
            if argument.is_only_at_root && numbers[Number::Rank as usize] != numbers[Number::Root as usize] {
                continue;
            }
            match argument.field {
                Field::Skipped(length) => _ = rest.take(length)?,
                Field::Byte(number) => numbers[number as usize] = rest.byte()?.into(),
                Field::Short(number) => numbers[number as usize] = rest.short()?.into(),
                Field::Int(number) => numbers[number as usize] = rest.int()?.into(),
                Field::Long(number) => numbers[number as usize] = rest.long()?,
                Field::Handle(number, space) => numbers[number as usize] = space.handle(rest.short()?),
                Field::Only(list) => lists[list as usize] = rest.take(4)?,
                Field::Array { list, depth, width } => {
                    let length = rest.length()?;
                    let elements = rest.elements(length, depth, width)?;
                    list.into_iter().for_each(|list| lists[list as usize] = elements);
                }
                Field::Statuses => {
                    let length = if has_statuses { rest.length()? } else { 0 };
                    lists[List::Statuses as usize] = rest.elements(length, 1, *status_width)?;
                }
                Field::OldArguments => {
                    let (length, _idle) = (rest.length()?, rest.int()?);
                    lists[List::Text as usize] = rest.elements(length, 2, 1)?;
                }
            }
        }
        Some(())
    }
}
