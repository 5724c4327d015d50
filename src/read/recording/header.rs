//! The start of each file of a recording.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::log::{LATEST, mix};

pub(crate) const MAGIC: &[u8] = b"ranklens-rec";
/// For each version of the format, from 1.
const HEADER_SIZES: [usize; 2] = [128, LONGEST_HEADER];
pub(super) const LONGEST_HEADER: usize = 256;
pub(super) const MOST_RANKS: u32 = 1 << 24;
/// In bytes. The layer cuts a longer name.
const LONGEST_HOST: usize = 63;
/// In `waits_since`, of a thread that will help no other.
const FOR_EVER: u64 = 1;

#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub rank: u32,
    pub ranks: u32,
    pub thread: u32,
    /// The errno that stopped the recording, or 0.
    pub failure: i32,
    /// Nanoseconds since 1970 when the thread's clock was 0.
    pub epoch: i64,
    pub failed_polls: u64,
    pub polling: String,
    pub host: String,
    /// The same in all files of one job. Version 1 has 0.
    pub job: u64,
    /// The file has the samples of all the rank's threads, and no calls.
    pub holds_samples: bool,
    /// The thread's number in that file, or 0.
    pub sampled_thread: u32,
    /// When the call began that the thread is waiting in, or 0 while it does anything else.
    pub waits_since: u64,
    /// In a replay that this thread stopped: the number of the turn that was expected plus 1, or -1 for none.
    pub departure: i64,
    /// In a replay, the thread has gone on beyond what is forced.
    pub is_past_script: bool,
    pub(super) latest_polls: Option<UnwrittenPolls>,
    pub(super) awaited: Sought,
    /// Where the records start.
    pub(super) size: usize,
}

/// The polls that a thread was making when it was killed.
#[derive(Clone, Copy, Debug)]
pub(super) struct UnwrittenPolls {
    pub site: u64,
    pub count: i64,
    pub time: i64,
    pub end: i64,
}

/// What a thread waited for in its open call, or had polled for since its last record.
#[derive(Clone, Debug)]
pub(super) struct Sought {
    /// The communicator, the source and the tag.
    pub probed: Option<[i64; 3]>,
    /// A Bloom filter of handles. Version 1 has only zeros.
    requests: Vec<u8>,
}

impl Sought {
    fn parse(bytes: &[u8]) -> Self {
        let (numbers, requests) = bytes.split_at(12);
        let [communicator, source, tag] =
            [0, 1, 2].map(|at| i64::from(i32::from_le_bytes(numbers.as_chunks().0[at])));
        let probed = (communicator > 0).then_some([communicator - 1, source, tag]);
        Self { probed, requests: requests.to_vec() }
    }

    pub fn tells_requests(&self) -> bool {
        self.requests.iter().any(|&byte| byte != 0)
    }

    pub fn may_have(&self, handle: i64) -> bool {
        let hash = mix(0, handle);
        let bits = [hash as u32, (hash >> 32) as u32].map(|half| half as usize % (8 * self.requests.len()));
        bits.iter().all(|bit| self.requests[bit / 8] & 1 << (bit % 8) != 0)
    }
}

impl Header {
    /// Whether failed polls have records of their own.
    pub fn counts_polls(&self) -> bool {
        self.size > HEADER_SIZES[0]
    }

    /// Whether the thread has ended, or has returned from `MPI_Finalize`.
    pub fn has_ended(&self) -> bool {
        self.waits_since == FOR_EVER
    }

    pub fn is_of_host(&self, name: &[u8]) -> bool {
        self.host.as_bytes() == &name[..name.len().min(LONGEST_HOST)]
    }

    /// None for a file that is out of reach, or has no whole header yet.
    pub fn of_file(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(LONGEST_HEADER as u64).read_to_end(&mut bytes).ok()?;
        Self::parse(&bytes).ok()
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        if !bytes.starts_with(MAGIC) || bytes.len() < HEADER_SIZES[0] {
            return Err("its header is missing".into());
        }
        let [version, rank, ranks] = [12, 16, 20].map(|at| word_at(bytes, at));
        let Some(&size) = HEADER_SIZES.get((version as usize).wrapping_sub(1)) else {
            return Err(format!("it has format version {version}, and needs a later ranklens"));
        };
        if bytes.len() < size || rank >= ranks || ranks > MOST_RANKS {
            return Err("its header is damaged".into());
        }
        // The fields that an earlier version lacks are 0.
        let mut padded = [0; LONGEST_HEADER];
        padded[..size].copy_from_slice(&bytes[..size]);
        let word = |at: usize| word_at(&padded, at);
        let long = |at: usize| u64::from(word(at)) | u64::from(word(at + 4)) << 32;
        let text = |bytes: &[u8]| {
            String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
        };
        Ok(Self {
            rank,
            ranks,
            thread: word(24),
            failure: word(28) as i32,
            epoch: (long(32) as i64).clamp(-LATEST, LATEST),
            failed_polls: long(40),
            polling: text(&padded[48..64]),
            host: text(&padded[64..128]),
            job: long(128),
            holds_samples: word(168) != 0,
            sampled_thread: word(172),
            waits_since: long(176),
            departure: long(184).cast_signed(),
            is_past_script: word(192) != 0,
            latest_polls: (long(136) > 0).then(|| UnwrittenPolls {
                site: long(136) - 1,
                count: long(144) as i64,
                time: (long(152) as i64).clamp(0, LATEST),
                end: (long(160) as i64).clamp(-LATEST, LATEST),
            }),
            awaited: Sought::parse(&padded[196..]),
            size,
        })
    }
}

fn word_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().expect("within the header"))
}

#[cfg(test)]
impl Header {
    /// That of a job's only rank, in version 2.
    pub(super) fn of_lone_rank() -> Self {
        let mut bytes = [MAGIC, [2_u32, 0, 1].map(u32::to_le_bytes).as_flattened()].concat();
        bytes.resize(LONGEST_HEADER, 0);
        Self::parse(&bytes).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_known_by_all_of_its_name_that_fits() {
        let of_host = |host: &str| Header { host: host.into(), ..Header::of_lone_rank() };
        assert!(of_host("node1").is_of_host(b"node1"));
        assert!(!of_host("node1").is_of_host(b"node10"));
        assert!(of_host(&"n".repeat(63)).is_of_host(&[b'n'; 64]));
    }
}
