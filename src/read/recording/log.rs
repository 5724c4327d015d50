//! The file of one thread's calls, or of one rank's samples. `docs/stored.md` describes the format.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::header::{Header, LONGEST_HEADER, UnwrittenPolls};
use super::measures::Measures;
use super::python;
use super::stances::Life;
use crate::error::{Error, Result};
use crate::model::{MpiFunction, Pattern, Place, ProblemKind, Problems};
use crate::read::Input;

/// How many frames of a stack are kept.
pub(crate) const DEEPEST_STACK: i64 = 1024;

/// Longer than any record.
pub(super) const BATCH: usize = 256 << 10;

/// In place of a rank or a tag.
pub(super) const ANY: i64 = -1;
/// In place of a rank: `MPI_PROC_NULL` or none, and `MPI_ROOT`.
pub(super) const NOBODY: i64 = -2;
pub(super) const MYSELF: i64 = -3;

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
    Cut 0, Opened 1, Within 1, Missed 3, Spun 3, Access 4, Object 1, Name 0, Data 2, Manner 2, Function 0, Setup 1,
    Sampling 2, Stretch 0, Counts 1, Control 2, Node 3, Thread 1, Born 1, Died 1, Sample 3,
    Given 1, Ticket 1, Taken 2, Steered 2
);

/// A program or a library, as it was when it ran; or one function that is known by its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Module {
    pub path: String,
    pub size: i64,
    pub modified: i64,
    /// The path is then that of its source, or empty, and offsets are lines.
    #[serde(skip)]
    pub function: Option<String>,
}

impl Module {
    /// Whether it is a function that the layer has named itself: an MPI call, or the mark of lost frames.
    pub(super) fn is_named_by_layer(&self) -> bool {
        self.function.is_some() && self.path.is_empty()
    }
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

pub(super) fn has_any(facts: &[Fact], tags: &[Tag]) -> bool {
    facts.iter().any(|fact| tags.contains(&fact.0))
}

pub(crate) struct Log {
    pub header: Header,
    pub modules: Vec<Module>,
    pub sites: Vec<Site>,
    pub calls: Vec<Call>,
    pub facts: Vec<Fact>,
    /// A fact that has a text holds its index.
    pub texts: Vec<String>,
    pub(super) measures: Measures,
    /// The last call has not returned.
    pub is_inside: bool,
    is_damaged: bool,
    pub(super) life: Life,
    /// How many bytes of the file have been taken.
    pub length: u64,
    pub problems: Problems,
    clock: i64,
    /// The last time given out. Times rise strictly, so that each lies in one call only.
    latest: i64,
    handle: i64,
}

/// Beyond this, sums of times could overflow.
pub(super) const LATEST: i64 = 1 << 61;

#[inline]
pub(super) fn number(bytes: &mut &[u8]) -> Option<i64> {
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

pub(super) fn text(bytes: &mut &[u8]) -> Option<String> {
    let length = usize::try_from(number(bytes)?).ok()?;
    Some(String::from_utf8_lossy(bytes.split_off(..length)?).into_owned())
}

/// As `mix` in the layer.
pub(super) fn mix(hash: u64, word: i64) -> u64 {
    let hash = (hash ^ word.cast_unsigned()).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    hash ^ hash >> 32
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
            measures: Measures::default(),
            is_inside: false,
            is_damaged: false,
            life: Life::Over,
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

    /// Only what an outline needs: the first call, the setup, and which threads have samples.
    pub fn read_start(path: &Path) -> Result<Self> {
        let log = Self::read_until(path, |log| !log.calls.is_empty())?;
        let (calls, mut measures) = (Vec::from_iter(log.calls.first().copied()), log.measures);
        measures.forget_rows();
        measures.nodes = Vec::new();
        Ok(Self { calls, measures, ..Self::new(log.header) })
    }

    /// Keeps what resolving symbols needs, and the last call.
    pub fn forget_rows(&mut self) {
        self.calls = Vec::from_iter(self.calls.last().copied());
        self.facts = Vec::new();
        self.measures.forget_rows();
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
            let kind = if self.header.holds_samples {
                ProblemKind::DAMAGED_SAMPLES
            } else {
                ProblemKind::DAMAGED_EVENTS
            };
            self.problems.note(kind, Place::Byte(self.length), || "a record is cut or damaged".into());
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
                let (path, size, modified) = (text(rest)?, number(rest)?, number(rest)?);
                self.modules.push(Module { path, size, modified, function: None });
            }
            Tag::Function => {
                let (function, path) = (text(rest)?, text(rest)?);
                let function = Some(python::distinct_name(function, &path));
                self.modules.push(Module { path, size: 0, modified: 0, function });
            }
            Tag::Setup | Tag::Sampling | Tag::Stretch | Tag::Counts | Tag::Control => {
                self.measures.take(tag, numbers, rest, self.clock)?;
            }
            Tag::Node | Tag::Thread | Tag::Born | Tag::Died | Tag::Sample => {
                self.measures.take_sampled(tag, numbers, &self.modules)?;
            }
            Tag::Site => self.take_site(rest)?,
            Tag::Cut => self.sites.last_mut()?.is_cut = true,
            Tag::Name => {
                self.texts.push(text(rest)?);
                self.facts.push(Fact(tag, [self.texts.len() as i64 - 1, 0, 0, 0]));
            }
            Tag::Enter => self.enter(numbers[0], numbers[1])?,
            Tag::Leave => self.leave(numbers[0])?,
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

    fn take_site(&mut self, rest: &mut &[u8]) -> Option<()> {
        let call = text(rest)?;
        let depth = number(rest).filter(|depth| (0..=DEEPEST_STACK).contains(depth))?;
        let frame = |_| {
            let module = usize::try_from(number(rest)?).ok().filter(|&module| module < self.modules.len())?;
            Some((module, number(rest)? as u64))
        };
        let frames = (0..depth).map(frame).collect::<Option<_>>()?;
        let function = MpiFunction::named(call.as_bytes());
        self.sites.push(Site { call, function, frames, is_cut: false });
        Some(())
    }

    #[inline]
    fn enter(&mut self, site: i64, step: i64) -> Option<()> {
        let site =
            u32::try_from(site).ok().filter(|&site| (site as usize) < self.sites.len() && !self.is_inside)?;
        let enter = self.advance(step)?;
        let facts = u32::try_from(self.facts.len()).ok()?;
        self.calls.push(Call { enter, leave: enter + 1, site, facts });
        self.is_inside = true;
        Some(())
    }

    #[inline]
    fn leave(&mut self, step: i64) -> Option<()> {
        if !self.is_inside {
            return None;
        }
        let leave = self.advance(step)?;
        self.calls.last_mut()?.leave = leave;
        self.is_inside = false;
        Some(())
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

    pub fn uncounted_events(&self) -> &[String] {
        &self.measures.setup.missing_events
    }

    pub fn has_finalized(&self) -> bool {
        !self.calls.is_empty() && self.site_of(self.calls.len() - 1).pattern() == Some(Pattern::Finalize)
    }

    /// That of the call that has not returned.
    pub fn open_site(&self) -> Option<&Site> {
        self.is_inside.then(|| self.site_of(self.calls.len() - 1))
    }

    pub fn last_facts(&self) -> &[Fact] {
        self.calls.len().checked_sub(1).map_or(&[], |last| self.facts_of(last))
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
