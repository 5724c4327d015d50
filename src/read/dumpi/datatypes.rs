//! The sizes of one rank's datatypes.
//!
//! A file lists only the size of the first type that had each handle, and a file without an end lists none. So the
//! others are worked out from their constructors.

use foldhash::HashSet;

use super::layouts::{Handling, List, Number};
use super::records::Record;

/// Those of DUMPI's predefined handles on a 64-bit machine, from `MPI_CHAR` to `MPI_LONG_DOUBLE_INT`.
const USUAL: [i32; 28] =
    [0, 0, 1, 1, 1, 1, 4, 2, 2, 4, 4, 8, 8, 4, 8, 16, 8, 8, 8, 1, 0, 0, 8, 12, 12, 6, 8, 20];
/// `MPI_LB` and `MPI_UB`.
const MARKERS: [usize; 2] = [20, 21];

/// The arguments that describe a buffer, as one block for each peer.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    count: Number,
    counts: List,
    datatype: Number,
    datatypes: List,
}

pub(super) const SENT: Buffer =
    Buffer { count: Number::Count, counts: List::Counts, datatype: Number::Type, datatypes: List::Types };
pub(super) const RECEIVED: Buffer = Buffer {
    count: Number::ReceiveCount,
    counts: List::ReceiveCounts,
    datatype: Number::ReceiveType,
    datatypes: List::ReceiveTypes,
};

pub(super) struct Datatypes {
    /// By handle.
    sizes: Vec<Option<u64>>,
    derived: HashSet<i64>,
}

impl Datatypes {
    pub fn new(listed: &[i32]) -> Self {
        let size = |handle: usize| {
            let known =
                [listed, &USUAL].into_iter().filter_map(|sizes| sizes.get(handle)).find(|&&size| size > 0);
            known.map(|&size| size as u64).or(MARKERS.contains(&handle).then_some(0))
        };
        Self { sizes: (0..listed.len().max(USUAL.len())).map(size).collect(), derived: HashSet::default() }
    }

    #[inline]
    pub fn follow(&mut self, record: &Record) {
        match record.layout.handling {
            Handling::MakesType => {
                let handle = record[Number::MadeType] as usize;
                self.sizes.resize(self.sizes.len().max(handle + 1), None);
                self.sizes[handle] = self.sizes[handle].or_else(|| self.constructed(record));
                self.derived.insert(record[Number::MadeType]);
            }
            Handling::FreesType => _ = self.sizes.get_mut(record[Number::Type] as usize).map(Option::take),
            _ => {}
        }
    }

    /// A constructor has blocks like a buffer, perhaps with a length or with the lengths of a subarray.
    fn constructed(&self, record: &Record) -> Option<u64> {
        let mut factors = record.ints(List::Indices).map(i64::from).chain([record[Number::Length]]);
        factors
            .try_fold(self.blocks(record, SENT, 1)?, |size, factor| size.checked_mul(factor.try_into().ok()?))
    }

    pub fn is_derived(&self, handle: i64) -> bool {
        self.derived.contains(&handle)
    }

    /// The bytes for one peer.
    #[inline]
    pub fn block(&self, record: &Record, buffer: Buffer, peer: usize) -> Option<u64> {
        let count = record.int(buffer.counts, peer).map_or(record[buffer.count], i64::from);
        let datatype = record.short(buffer.datatypes, peer).map_or(record[buffer.datatype], i64::from);
        if count == 0 {
            Some(0)
        } else {
            (*self.sizes.get(datatype as usize)?)?.checked_mul(count.try_into().ok()?)
        }
    }

    /// The bytes for all peers.
    pub fn blocks(&self, record: &Record, buffer: Buffer, peers: usize) -> Option<u64> {
        match record.ints(buffer.counts).len() {
            0 => self.block(record, buffer, 0)?.checked_mul(peers as u64),
            listed => {
                (0..listed).try_fold(0_u64, |sum, peer| sum.checked_add(self.block(record, buffer, peer)?))
            }
        }
    }
}
