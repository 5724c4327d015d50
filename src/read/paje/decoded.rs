//! What decoding makes of a chunk: changes and link halves, sorted into shards.

use std::ops::Range;

use super::layout::Op;
use crate::model::{ContainerId, FieldColumn, NameId, Place, Problems, Side};

/// An operation in the low three bits, and above them its value.
#[derive(Clone, Copy, Default)]
pub(super) struct Code(u32);

impl Code {
    #[inline]
    pub fn new(op: Op, value: NameId) -> Self {
        Self(value.0 << 3 | op as u32)
    }

    #[inline]
    pub fn op(self) -> Op {
        match self.0 & 7 {
            0 => Op::Push,
            1 => Op::Set,
            2 => Op::Pop,
            3 => Op::Reset,
            4 => Op::Mark,
            5 => Op::Assign,
            6 => Op::Add,
            _ => Op::Subtract,
        }
    }

    /// For a variable, the place of the number in [`Decoded::numbers`].
    #[inline]
    pub fn value(self) -> NameId {
        NameId(self.0 >> 3)
    }
}

/// One change to a track of states, events or variables.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub time: f64,
    pub code: Code,
    pub line: u32,
}

/// Changes keep their lines in 32 bits; one beyond that has no place of its own.
pub(super) fn place_of(line: u32) -> Place {
    if line == u32::MAX { Place::End } else { Place::Line(line.into()) }
}

/// 96 bits that stand for a link's track and key. Among a billion keys, the chance that any two
/// share them is below one in a hundred billion.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint([u32; 3]);

impl Fingerprint {
    #[inline]
    pub fn new(track: u32, key: &[u8]) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128(key);
        let track = track.wrapping_mul(0x9E37_79B1);
        Self([hash as u32 ^ track, (hash >> 32) as u32 ^ track, (hash >> 64) as u32])
    }

    #[inline]
    pub fn hash(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }

    /// Bits that are independent of the hash, for dealing keys into shards.
    #[inline]
    pub fn spread(self) -> usize {
        self.0[2] as usize
    }
}

/// The start or the end of a link.
#[derive(Clone)]
pub(super) struct Half {
    pub time: f64,
    pub fingerprint: Fingerprint,
    pub key: Range<u32>,
    pub bytes: Option<u64>,
    pub track: u32,
    pub value: NameId,
    pub container: ContainerId,
    pub line: u32,
    pub side: Side,
}

#[derive(Clone, Copy)]
pub(super) struct Times {
    pub earliest: f64,
    pub latest: f64,
    /// That of the last line, which is 0 if the line has none.
    pub last: Option<f64>,
}

impl Default for Times {
    fn default() -> Self {
        Self { earliest: f64::INFINITY, latest: f64::NEG_INFINITY, last: None }
    }
}

impl Times {
    #[inline(always)]
    pub fn see(&mut self, time: f64) {
        // Unlike `min` and `max`, these need no care for NaN.
        self.earliest = if time < self.earliest { time } else { self.earliest };
        self.latest = if time > self.latest { time } else { self.latest };
        self.last = Some(time);
    }

    pub fn then(self, later: Self) -> Self {
        let (earliest, latest) = (self.earliest.min(later.earliest), self.latest.max(later.latest));
        Self { earliest, latest, last: later.last.or(self.last) }
    }
}

/// What a chunk holds. Its lines are counted from its own start.
#[derive(Default)]
pub(super) struct Decoded {
    pub chunk: Range<usize>,
    pub lines: u32,
    /// How many lines of the input precede it.
    pub lines_before: u64,
    /// For each shard, changes with their tracks.
    pub changes: Vec<Vec<(u32, Change)>>,
    pub halves: Vec<Vec<Half>>,
    pub numbers: Vec<f64>,
    /// User-defined fields by line.
    pub fields: FieldColumn,
    pub times: Times,
    pub instants: Vec<f64>,
    pub problems: Problems,
    /// Decoding stopped at a definition that has not been applied.
    pub met_definition: bool,
    /// Lines that use something new. If there are any, the rest is incomplete.
    pub newcomers: Vec<Range<usize>>,
    /// Why the last counted line makes the trace unusable.
    pub refusal: Option<String>,
}

impl Decoded {
    pub fn reset(&mut self, shards: usize) {
        self.changes.resize_with(shards, Vec::new);
        self.halves.resize_with(shards, Vec::new);
        self.changes.iter_mut().for_each(Vec::clear);
        self.halves.iter_mut().for_each(Vec::clear);
        self.numbers.clear();
        self.fields.clear();
        self.instants.clear();
        self.newcomers.clear();
        (self.lines, self.times, self.problems) = Default::default();
        (self.met_definition, self.refusal) = Default::default();
    }
}
