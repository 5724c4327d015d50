//! The file of one thread. `docs/recording.md` describes the format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::{MpiFunction, Pattern, Place, ProblemKind, Problems};
use crate::read::Input;

pub(crate) const MAGIC: &[u8] = b"ranklens-rec";
/// For each version of the format, from 1.
const HEADER_SIZES: [usize; 2] = [128, LONGEST_HEADER];
const LONGEST_HEADER: usize = 256;
const MOST_RANKS: u32 = 1 << 24;
/// How many frames of a stack are kept.
pub(crate) const DEEPEST_STACK: i64 = 1024;

/// Longer than any record.
pub(super) const BATCH: usize = 256 << 10;

macro_rules! tags {
    ($($name:ident $numbers:literal),*) => {
        /// The kinds of record. Their order gives their codes, from 1, and must never change.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Tag { Module = 1, Site, $($name),* }

        impl Tag {
            pub const ALL: [Self; 2 + [$($numbers),*].len()] = [Self::Module, Self::Site, $(Self::$name),*];
            /// How many numbers each has.
            const NUMBERS: [usize; Self::ALL.len()] = [0, 0, $($numbers),*];
        }
    };
}

tags!(
    Enter 2, Leave 1, Communicator 2, Duplicate 2, Members 4, Send 4, Receive 3, Probe 3, Got 2, Collective 2, Request 1,
    Persistent 1, Start 1, Resume 1, Free 1, Done 3, Cancelled 3, Choice 1, Failed 1, Unfollowed 1, Seen 3, Polled 0,
    Cut 0, Opened 1, Within 1, Missed 3, Spun 3, Access 4, Object 1, Name 0, Data 2, Manner 2
);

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
    latest_polls: Option<UnwrittenPolls>,
    /// Where the records start.
    size: usize,
}

/// The polls that a thread was making when it was killed.
#[derive(Clone, Copy, Debug)]
struct UnwrittenPolls {
    site: u64,
    count: i64,
    time: i64,
    end: i64,
}

impl Header {
    /// Whether failed polls have records of their own.
    pub fn counts_polls(&self) -> bool {
        self.size > HEADER_SIZES[0]
    }

    /// None for a file that is out of reach, or has no whole header yet.
    pub fn of_file(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(LONGEST_HEADER as u64).read_to_end(&mut bytes).ok()?;
        Self::parse(&bytes).ok()
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        if !bytes.starts_with(MAGIC) || bytes.len() < HEADER_SIZES[0] {
            return Err("its header is missing".into());
        }
        let word = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().expect("within the header"));
        let long = |at: usize| u64::from(word(at)) | u64::from(word(at + 4)) << 32;
        let text = |bytes: &[u8]| {
            String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
        };
        let (version, rank, ranks) = (word(12), word(16), word(20));
        let Some(&size) = HEADER_SIZES.get((version as usize).wrapping_sub(1)) else {
            return Err(format!("it has format version {version}, and needs a later ranklens"));
        };
        if bytes.len() < size || rank >= ranks || ranks > MOST_RANKS {
            return Err("its header is damaged".into());
        }
        Ok(Self {
            rank,
            ranks,
            thread: word(24),
            failure: word(28) as i32,
            epoch: (long(32) as i64).clamp(-LATEST, LATEST),
            failed_polls: long(40),
            polling: text(&bytes[48..64]),
            host: text(&bytes[64..128]),
            job: if version == 1 { 0 } else { long(128) },
            latest_polls: (version > 1 && long(136) > 0).then(|| UnwrittenPolls {
                site: long(136) - 1,
                count: long(144) as i64,
                time: (long(152) as i64).clamp(0, LATEST),
                end: (long(160) as i64).clamp(-LATEST, LATEST),
            }),
            size,
        })
    }
}

/// A program or a library, as it was when it ran.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Module {
    pub path: String,
    pub size: i64,
    pub modified: i64,
}

pub(crate) struct Site {
    pub call: String,
    /// None if the name is damaged, or that of a function which only a later ranklens knows.
    pub function: Option<MpiFunction>,
    /// Return addresses as (module, offset), the innermost first.
    pub frames: Vec<(usize, u64)>,
    /// The outermost frames were too many to keep.
    pub is_cut: bool,
}

impl Site {
    pub fn pattern(&self) -> Option<Pattern> {
        self.function?.pattern
    }
}

/// Times are nanoseconds of the thread's clock.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub enter: i64,
    pub leave: i64,
    pub site: u32,
    /// The index of its first fact.
    pub facts: u32,
}

/// Handles among its numbers are whole again.
#[derive(Clone, Copy)]
pub(crate) struct Fact(pub Tag, pub [i64; 4]);

pub(crate) struct Log {
    pub header: Header,
    pub modules: Vec<Module>,
    pub sites: Vec<Site>,
    pub calls: Vec<Call>,
    pub facts: Vec<Fact>,
    /// A fact that has a text holds its index.
    pub texts: Vec<String>,
    /// The last call has not returned.
    pub is_inside: bool,
    is_damaged: bool,
    /// How many bytes of the file have been taken.
    pub length: u64,
    pub problems: Problems,
    clock: i64,
    /// The last time given out. Times rise strictly, so that each lies in one call only.
    latest: i64,
    handle: i64,
}

/// Beyond this, sums of times could overflow.
const LATEST: i64 = 1 << 61;

#[inline]
fn number(bytes: &mut &[u8]) -> Option<i64> {
    let mut bits = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        bits |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some((bits >> 1) as i64 ^ -((bits & 1) as i64));
        }
    }
    None
}

fn text(bytes: &mut &[u8]) -> Option<String> {
    let length = usize::try_from(number(bytes)?).ok()?;
    Some(String::from_utf8_lossy(bytes.split_off(..length)?).into_owned())
}

impl Log {
    pub fn new(header: Header) -> Self {
        let (modules, sites, calls, facts, problems) = Default::default();
        Self {
            length: header.size as u64,
            header,
            modules,
            sites,
            calls,
            facts,
            texts: Vec::new(),
            is_inside: false,
            is_damaged: false,
            problems,
            clock: 0,
            latest: -LATEST,
            handle: 0,
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut log = Self::read_until(path, |_| false)?;
        log.add_unwritten_polls();
        Ok(log)
    }

    fn add_unwritten_polls(&mut self) {
        let Some(UnwrittenPolls { site, count, time, end }) = self.header.latest_polls else { return };
        // The header of a living thread may be older than its records.
        if self.is_inside
            || self.has_lost_calls()
            || site >= self.sites.len() as u64
            || end <= self.latest + 1
        {
            return;
        }
        let enter = (end - time.max(1)).max(self.latest + 1);
        self.calls.push(Call { enter, leave: end, site: site as u32, facts: self.facts.len() as u32 });
        self.facts.push(Fact(Tag::Missed, [count, 0, end - enter, 0]));
    }

    /// Only the header and the first call.
    pub fn read_start(path: &Path) -> Result<Self> {
        let log = Self::read_until(path, |log| !log.calls.is_empty())?;
        Ok(Self { calls: Vec::from_iter(log.calls.first().copied()), ..Self::new(log.header) })
    }

    fn read_until(path: &Path, is_enough: fn(&Self) -> bool) -> Result<Self> {
        let (mut input, mut bytes) = (Input::open(path)?, Vec::new());
        let mut is_last = input.read_into(&mut bytes, LONGEST_HEADER)?;
        let mut log = Self::new(Header::parse(&bytes).map_err(|cause| Error::input(path.display(), cause))?);
        bytes.drain(..log.header.size);
        bytes.drain(..log.take(&bytes));
        while !is_last && bytes.len() < BATCH && bytes.first() != Some(&0) && !is_enough(&log) {
            is_last = input.read_into(&mut bytes, BATCH)?;
            bytes.drain(..log.take(&bytes));
        }
        log.note_rest(&bytes);
        input.note_damage(&mut log.problems);
        log.problems = log.problems.in_file(path);
        Ok(log)
    }

    /// `bytes` follow the last record.
    pub fn note_rest(&mut self, bytes: &[u8]) {
        if bytes.first().is_some_and(|&tag| tag != 0) {
            self.is_damaged = true;
            self.problems.note(ProblemKind::DAMAGED_EVENTS, Place::Byte(self.length), || {
                "a record is cut or damaged".into()
            });
        }
    }

    /// Takes the whole records that the bytes start with, and returns their length.
    pub fn take(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while let Some(after) = self.take_one(rest) {
            rest = after;
        }
        self.length += (bytes.len() - rest.len()) as u64;
        bytes.len() - rest.len()
    }

    #[inline]
    fn take_one<'a>(&mut self, mut bytes: &'a [u8]) -> Option<&'a [u8]> {
        let code = usize::from(*bytes.split_off_first()?).checked_sub(1)?;
        let (tag, rest, mut numbers) = (*Tag::ALL.get(code)?, &mut bytes, [0; 4]);
        for slot in &mut numbers[..Tag::NUMBERS[code]] {
            *slot = number(rest)?;
        }
        match tag {
            Tag::Module => {
                self.modules.push(Module { path: text(rest)?, size: number(rest)?, modified: number(rest)? })
            }
            Tag::Site => {
                let (call, depth) =
                    (text(rest)?, number(rest).filter(|depth| (0..=DEEPEST_STACK).contains(depth))?);
                let frame = |_| {
                    Some((
                        usize::try_from(number(rest)?).ok().filter(|&module| module < self.modules.len())?,
                        number(rest)? as u64,
                    ))
                };
                let frames = (0..depth).map(frame).collect::<Option<_>>()?;
                let function = MpiFunction::named(call.as_bytes());
                self.sites.push(Site { call, function, frames, is_cut: false });
            }
            Tag::Cut => self.sites.last_mut()?.is_cut = true,
            Tag::Name => {
                self.texts.push(text(rest)?);
                self.facts.push(Fact(tag, [self.texts.len() as i64 - 1, 0, 0, 0]));
            }
            Tag::Enter => {
                let site = u32::try_from(numbers[0])
                    .ok()
                    .filter(|&site| (site as usize) < self.sites.len() && !self.is_inside)?;
                let enter = self.advance(numbers[1])?;
                self.calls.push(Call {
                    enter,
                    leave: enter + 1,
                    site,
                    facts: u32::try_from(self.facts.len()).ok()?,
                });
                self.is_inside = true;
            }
            Tag::Leave if self.is_inside => {
                (self.calls.last_mut()?.leave, self.is_inside) = (self.advance(numbers[0])?, false)
            }
            Tag::Leave => return None,
            Tag::Request
            | Tag::Persistent
            | Tag::Start
            | Tag::Resume
            | Tag::Free
            | Tag::Done
            | Tag::Seen
            | Tag::Opened
            | Tag::Within
            | Tag::Object
            | Tag::Cancelled => {
                self.handle = self.handle.wrapping_add(numbers[0]);
                self.facts.push(Fact(tag, [self.handle, numbers[1], numbers[2], 0]));
            }
            _ => self.facts.push(Fact(tag, numbers)),
        }
        Some(bytes)
    }

    #[inline]
    fn advance(&mut self, step: i64) -> Option<i64> {
        self.clock = self.clock.checked_add(step).filter(|clock| clock.abs_diff(0) < LATEST as u64)?;
        self.latest = self.clock.max(self.latest + 1);
        Some(self.latest)
    }

    /// Whether the thread went on without being recorded.
    pub fn has_lost_calls(&self) -> bool {
        self.is_damaged || self.header.failure != 0
    }

    pub fn has_finalized(&self) -> bool {
        !self.calls.is_empty() && self.site_of(self.calls.len() - 1).pattern() == Some(Pattern::Finalize)
    }

    pub fn facts_of(&self, call: usize) -> &[Fact] {
        &self.facts[self.calls[call].facts as usize
            ..self.calls.get(call + 1).map_or(self.facts.len(), |next| next.facts as usize)]
    }

    pub fn site_of(&self, call: usize) -> &Site {
        &self.sites[self.calls[call].site as usize]
    }

    pub fn name_of(&self, call: usize) -> &str {
        &self.site_of(call).call
    }
}
