//! The pages of an UnQLite file: a hash table of keys and values. All integers are big-endian.
//!
//! Records are found through the bucket map alone, because deleted ones stay in freed pages.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use foldhash::HashSet;
use rayon::prelude::*;

use crate::model::{Place, ProblemKind, Problems};

pub(crate) const MAGIC: &[u8] = b"unqlite\xDB\x7C\x27\x12";
const HASH_MAGIC: u64 = 0xFA78_2DCB;
const CELL_SIZE: usize = 26;
const LARGEST_VALUE: u64 = 256 << 20;

const DAMAGED_PAGE: &ProblemKind = &ProblemKind { name: "damaged-page", action: "read what can be reached" };

#[derive(Debug)]
pub(super) struct Shard {
    file: File,
    page_size: usize,
    pages: u64,
}

/// A key and a value that lie outside their bucket's page.
#[derive(Clone, Copy)]
struct Overflow {
    page: u64,
    cell: u64,
    key_length: u32,
    value_length: u32,
}

enum Cell {
    Inline { key: Range<usize>, value: Range<usize> },
    Overflow(Overflow),
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    Some(bytes.get(at..at + N)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

impl Shard {
    pub fn open(file: File) -> Result<Self, String> {
        let mut header = [0; 23];
        let size = file.metadata().map_err(|error| error.to_string())?.len();
        let page_size = file.read_exact_at(&mut header, 0).ok().and_then(|()| number::<4>(&header, 19));
        let page_size = page_size.filter(|size| size.is_power_of_two() && (512..=65_536).contains(size));
        let page_size = page_size.ok_or("byte 19: the database's header is damaged; restore the file")?;
        let shard = Self { file, page_size: page_size as usize, pages: size / page_size };
        if shard.window(1).page(1).and_then(|page| number::<4>(page, 0)) != Some(HASH_MAGIC) {
            return Err(format!("byte {page_size}: the index of the records is missing; restore the file"));
        }
        Ok(shard)
    }

    fn window(&self, pages: u64) -> Window<'_> {
        Window { shard: self, bytes: Vec::new(), held: 0..0, reach: pages }
    }

    fn note(&self, problems: &mut Problems, page: u64, cause: &str) {
        let place = Place::Byte(page.saturating_mul(self.page_size as u64));
        let beyond = if page >= self.pages { ", since the file is cut short or a link is false" } else { "" };
        problems.note(DAMAGED_PAGE, place, || format!("page {page} {cause}{beyond}"));
    }

    /// The pages of all buckets, in order. Each is taken once, so a cycle ends.
    fn bucket_pages(&self, problems: &mut Problems) -> Vec<u64> {
        let mut seen = vec![false; self.pages as usize];
        let mut is_new = |page: u64, problems: &mut Problems| {
            let unseen = seen.get_mut(page as usize).map(|seen| !std::mem::replace(seen, true));
            if page != 0 && unseen != Some(true) {
                self.note(problems, page, if unseen.is_none() { "is missing" } else { "is linked twice" });
            }
            page != 0 && unseen == Some(true)
        };
        let (mut frontier, mut window) = (Vec::new(), self.window(1));
        let (mut map_page, mut at) = (1, 32);
        while is_new(map_page, problems)
            && let Some(page) = window.page(map_page)
        {
            let entries =
                page[at + 12..].chunks_exact(16).take(number::<4>(page, at + 8).unwrap_or(0) as usize);
            frontier.extend(entries.filter_map(|entry| number::<8>(entry, 8)));
            (map_page, at) = (number::<8>(page, at).unwrap_or(0), 0);
        }
        let mut pages = Vec::new();
        while !frontier.is_empty() {
            frontier.retain(|&page| is_new(page, problems));
            frontier.sort_unstable();
            pages.extend_from_slice(&frontier);
            let continuation = |&page: &u64| {
                let mut link = [0; 8];
                self.file.read_exact_at(&mut link, page * self.page_size as u64 + 4).ok()?;
                Some(u64::from_be_bytes(link))
            };
            frontier = frontier.par_iter().with_min_len(256).filter_map(continuation).collect();
        }
        pages.sort_unstable();
        pages
    }

    /// The cell at an offset of a page, and the offset of the next.
    fn cell(&self, page: &[u8], page_number: u64, at: usize) -> Option<(Option<Cell>, usize)> {
        let (key_length, value_length) = (number::<4>(page, at + 4)?, number::<8>(page, at + 8)?);
        let (next, overflow) = (number::<2>(page, at + 16)? as usize, number::<8>(page, at + 18)?);
        let key = at + CELL_SIZE..at + CELL_SIZE + key_length as usize;
        let cell = if value_length > LARGEST_VALUE {
            None
        } else if overflow == 0 {
            let value = key.end..key.end + value_length as usize;
            (value.end <= page.len()).then_some(Cell::Inline { key, value })
        } else {
            let (key_length, value_length) = (key_length as u32, value_length as u32);
            let cell = page_number * self.page_size as u64 + at as u64;
            Some(Cell::Overflow(Overflow { page: overflow, cell, key_length, value_length }))
        };
        Some((cell, next))
    }

    /// Gives every key and value, with the offset of its cell, to collectors that each take a
    /// part of the file. Those are merged in an order that depends on the file alone.
    pub fn scan<C: Default + Send>(
        &self,
        problems: &mut Problems,
        take: impl Fn(&mut C, &[u8], &[u8], u64) + Sync,
        mut merge: impl FnMut(C),
    ) {
        const JOBS: usize = 256;
        let mut overflows = Vec::new();
        for wave in self.bucket_pages(problems).chunks(JOBS * 64) {
            let parts: Vec<_> = wave.par_chunks(64).map(|pages| self.scan_buckets(pages, &take)).collect();
            for (collector, found, damage) in parts {
                merge(collector);
                overflows.extend(found);
                problems.merge(damage);
            }
        }
        self.drop_false_lengths(&mut overflows, problems);
        overflows.par_sort_unstable_by_key(|overflow| (overflow.page, overflow.cell));
        let read = |overflows: &[Overflow]| {
            let (mut collector, mut damage) = (C::default(), Problems::default());
            let (mut window, mut entry) = (self.window(32), Vec::new());
            for overflow in overflows {
                match window.overflow(overflow, &mut entry) {
                    Some((key, value)) => take(&mut collector, key, value, overflow.cell),
                    None => {
                        self.note(&mut damage, overflow.page, "starts a record that cannot be read whole")
                    }
                }
            }
            (collector, damage)
        };
        for wave in overflows.chunks(JOBS * 1024) {
            for (collector, damage) in wave.par_chunks(1024).map(read).collect::<Vec<_>>() {
                merge(collector);
                problems.merge(damage);
            }
        }
    }

    fn scan_buckets<C: Default>(
        &self,
        pages: &[u64],
        take: &impl Fn(&mut C, &[u8], &[u8], u64),
    ) -> (C, Vec<Overflow>, Problems) {
        let (mut collector, mut overflows, mut problems) = (C::default(), Vec::new(), Problems::default());
        let (mut window, mut seen) = (self.window(1), HashSet::default());
        for &page_number in pages {
            let page = window.page(page_number).unwrap_or_default();
            let mut at = number::<2>(page, 0).unwrap_or(1) as usize;
            seen.clear();
            while at != 0 {
                let Some((cell, next)) = self.cell(page, page_number, at).filter(|_| seen.insert(at)) else {
                    self.note(&mut problems, page_number, "has a broken list of records");
                    break;
                };
                match cell {
                    Some(Cell::Inline { key, value }) => {
                        let offset = page_number * self.page_size as u64 + at as u64;
                        take(&mut collector, &page[key], &page[value], offset);
                    }
                    Some(Cell::Overflow(overflow)) => overflows.push(overflow),
                    None => self.note(&mut problems, page_number, "has a record of impossible length"),
                }
                at = next;
            }
        }
        (collector, overflows, problems)
    }

    /// True values fit in the file together. That bounds the work, whatever the chains do.
    fn drop_false_lengths(&self, overflows: &mut Vec<Overflow>, problems: &mut Problems) {
        let length =
            |overflow: &Overflow| if overflow.page < self.pages { overflow.value_length.into() } else { 0 };
        let (mut total, room) =
            (overflows.iter().map(length).sum::<u64>(), 2 * self.pages * self.page_size as u64);
        if total > room {
            overflows.sort_unstable_by_key(|overflow| (length(overflow), overflow.cell));
        }
        while total > room
            && let Some(longest) = overflows.pop()
        {
            total -= length(&longest);
            self.note(problems, longest.page, "starts a record of impossible length");
        }
    }

    /// The value of the cell at an offset that [`Self::scan`] gave.
    pub fn value_at(&self, offset: u64) -> Option<Vec<u8>> {
        let (page_number, mut window) = (offset / self.page_size as u64, self.window(1));
        let page = window.page(page_number)?;
        match self.cell(page, page_number, offset as usize % self.page_size)?.0? {
            Cell::Inline { value, .. } => Some(page[value].to_vec()),
            Cell::Overflow(overflow) => Some(window.overflow(&overflow, &mut Vec::new())?.1.to_vec()),
        }
    }
}

/// Reads several pages at a time, since a value's pages mostly follow each other.
struct Window<'a> {
    shard: &'a Shard,
    bytes: Vec<u8>,
    held: Range<u64>,
    reach: u64,
}

impl Window<'_> {
    fn page(&mut self, page: u64) -> Option<&[u8]> {
        let Shard { file, page_size, pages } = self.shard;
        if !self.held.contains(&page) {
            let count = pages.checked_sub(page).filter(|&left| left > 0 && page > 0)?.min(self.reach);
            self.held = 0..0;
            self.bytes.resize(count as usize * page_size, 0);
            file.read_exact_at(&mut self.bytes, page * *page_size as u64).ok()?;
            self.held = page..page + count;
        }
        Some(&self.bytes[(page - self.held.start) as usize * page_size..][..*page_size])
    }

    /// Gathers a key and its value in `entry`.
    fn overflow<'e>(&mut self, overflow: &Overflow, entry: &'e mut Vec<u8>) -> Option<(&'e [u8], &'e [u8])> {
        let (key_length, first) = (overflow.key_length as usize, self.page(overflow.page)?);
        let (mut page_number, mut at) = (number::<8>(first, 8)?, number::<2>(first, 16)? as usize);
        entry.clear();
        entry.extend_from_slice(first.get(18..18 + key_length)?);
        let length = key_length + overflow.value_length as usize;
        while entry.len() < length {
            let page = self.page(page_number)?;
            let part = page.get(at..)?;
            entry.extend_from_slice(&part[..part.len().min(length - entry.len())]);
            (page_number, at) = (number::<8>(page, 0)?, 8);
        }
        Some(entry.split_at(key_length))
    }
}
