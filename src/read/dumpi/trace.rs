//! The file of one rank: a mark, the clocks' zeros and the records. Only a rank that ends adds the other
//! sections, and last their index.

use std::path::{Path, PathBuf};

use super::folder::contents;
use super::layouts::{END_OF_RECORDS, MPI_FUNCTIONS, Version};
use super::records::{Bytes, Records, SECOND};
use crate::error::{Error, Result};
use crate::model::Problems;

pub(super) const MARK: &[u8; 8] = b"\xFF\xAA\xDDDUMPI";

/// The offsets of the sections. Older versions lack the first ones.
struct Index {
    sizes: usize,
    addresses: usize,
    counters: usize,
    header: usize,
    records: usize,
    footer: usize,
}

impl Index {
    fn of(bytes: &[u8]) -> Option<Self> {
        const FEWEST: usize = 4;
        const MOST: usize = 7;
        let words = bytes.get(MARK.len()..)?.as_rchunks::<8>().1;
        let count = words.iter().rev().take(MOST + 1).position(|word| word == MARK)?;
        let mut offsets = [0; MOST];
        for (offset, word) in offsets.iter_mut().rev().zip(words.iter().rev().take(count)) {
            *offset = usize::try_from(u64::from_be_bytes(*word)).ok().filter(|&own| own < bytes.len())?;
        }
        let [sizes, addresses, counters, header, records, footer, _keys] = offsets;
        (count >= FEWEST && records >= MARK.len()).then_some(Self {
            sizes,
            addresses,
            counters,
            header,
            records,
            footer,
        })
    }
}

#[derive(Default)]
pub(super) struct Trace {
    pub path: PathBuf,
    pub rank: u32,
    bytes: Vec<u8>,
    /// Of the first record.
    start: usize,
    version: Version,
    pub has_index: bool,
    /// What the node's clock read at the file's zero, in nanoseconds. It usually counts from the node's boot.
    pub zero: i64,
    /// In seconds since 1970.
    pub date: Option<i64>,
    pub host: Option<String>,
    /// Of the first datatype that had each handle.
    pub sizes: Vec<i32>,
    pub counters: Vec<String>,
    /// By their addresses.
    pub functions: Vec<(i64, String)>,
    /// For each function, how many of its calls have no record.
    pub left_out: Vec<i32>,
}

fn text(bytes: &mut Bytes) -> Option<String> {
    let length = bytes.short()?;
    Some(String::from_utf8_lossy(bytes.take(length.into())?).into())
}

/// As many of a section's entries as can be read.
fn entries<'a, T>(section: Option<Bytes<'a>>, entry: impl Fn(&mut Bytes<'a>) -> Option<T>) -> Vec<T> {
    let Some(mut section) = section else { return Vec::new() };
    (0..section.length().unwrap_or(0)).map_while(|_| entry(&mut section)).collect()
}

impl Trace {
    /// `version` holds for a file that has no header.
    pub fn read(path: &Path, rank: u32, version: Version, problems: &mut Problems) -> Result<Self> {
        let bytes = contents(path, problems)?;
        if bytes.is_empty() {
            let cause = "it is empty, as after a killed job: DUMPI holds 128 MiB of records in memory until \
                MPI_Finalize; set DUMPI_MEMBUF_SIZE=4096 to have them written sooner";
            return Err(Error::input(path.display(), cause));
        }
        if !bytes.starts_with(MARK) {
            return Err(Error::input(path.display(), "byte 0: it lacks the mark of DUMPI; copy it again"));
        }
        let mut trace = Self { path: path.into(), rank, version, start: MARK.len(), ..Self::default() };
        let index = Index::of(&bytes);
        index.iter().for_each(|index| trace.read_sections(&bytes, index));
        let mut zeros = Bytes(&bytes[trace.start..]);
        let (_cpu, wall) = (zeros.int(), zeros.int());
        trace.zero = i64::from(wall.unwrap_or(0)) * SECOND;
        trace.start += 8;

        // Early versions have no mark after their records, which then end with the next section.
        let later = index.iter().flat_map(|index| [index.header, index.footer]);
        let end = later.filter(|&offset| offset >= trace.start).min();
        trace.bytes = bytes;
        trace.bytes.truncate(end.unwrap_or(usize::MAX));
        Ok(trace)
    }

    fn read_sections(&mut self, bytes: &[u8], index: &Index) {
        let section = |offset: usize| (offset > 0).then(|| Bytes(&bytes[offset..]));
        (self.has_index, self.start) = (true, index.records);
        if let Some(mut header) = section(index.header) {
            self.version = header.array().unwrap_or(self.version);
            (self.date, self.host) = (header.long(), text(&mut header).filter(|host| !host.is_empty()));
        }
        self.sizes = entries(section(index.sizes), Bytes::int);
        self.counters = entries(section(index.counters), text);
        self.functions = entries(section(index.addresses), |entry| Some((entry.long()?, text(entry)?)));
        // The footer has a mark of its own, the counts of all calls with their sum, and then these.
        if let Some(mut footer) = section(index.footer)
            && footer.take(8 + 4 * (MPI_FUNCTIONS + 1)).is_some()
        {
            self.left_out = (0..MPI_FUNCTIONS).map_while(|_| footer.int()).collect();
        }
    }

    /// Whether no record can follow an offset, but for the mark of their end.
    pub fn is_end(&self, offset: usize) -> bool {
        self.bytes
            .get(offset..)
            .is_none_or(|rest| rest.is_empty() || rest == (END_OF_RECORDS as u16).to_be_bytes())
    }

    pub fn records(&self) -> Records<'_> {
        Records::new(&self.bytes, self.start, self.version)
    }
}
