//! Remembers what a run of names resolved to. Traces repeat few of them, so most lines are
//! neither split into fields nor looked up field by field.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::decoded::Code;
use super::tokens::{first_bytes, load};
use crate::model::ContainerId;

const FEWEST_SLOTS: usize = 1 << 10;
const MOST_SLOTS: usize = 1 << 18;
const MOST_TEXT: usize = 1 << 22;
const HEAD: usize = 16;

/// An event id of up to three bytes, and the text of some names.
pub(super) struct Key<'a> {
    head: [u64; 2],
    /// What does not fit the head.
    rest: &'a [u8],
    /// The id, and above it the length. Never 0.
    tag: u32,
    hash: usize,
}

impl<'a> Key<'a> {
    /// `names` is not empty, and `head` has the sixteen bytes from its start.
    #[inline(always)]
    pub fn new(id: u32, head: &[u8], names: &'a [u8]) -> Self {
        let head: [u64; 2] = bytemuck::cast(load(head, 0) & first_bytes(names.len()));
        let tag = id | (names.len().min(HEAD + 1) as u32) << 24;
        let (rest, rest_hash) = match names.get(HEAD..) {
            Some(rest @ [_, ..]) => (rest, FixedState::default().hash_one(rest)),
            _ => (&[][..], 0),
        };
        let mixed = (head[0] ^ rest_hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            ^ head[1].rotate_left(7)
            ^ u64::from(tag);
        let hash = ((mixed ^ mixed >> 32).wrapping_mul(0xD1B5_4A32_D192_ED03) >> 40) as usize;
        Self { head, rest, tag, hash }
    }
}

/// What the names of a line come to.
#[derive(Clone, Copy, Default)]
pub(super) struct Meaning {
    pub track: u32,
    pub code: Code,
    /// The container at this end of a link.
    pub peer: ContainerId,
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Slot {
    head: [u64; 2],
    /// 0 in an empty slot.
    tag: u32,
    meaning: Meaning,
}

/// A hash table with linear probing that starts afresh, and larger, when it fills up.
pub(super) struct Memo {
    slots: Vec<Slot>,
    /// For each slot, where the rest of its key is in `text`.
    rests: Vec<Range<u32>>,
    text: Vec<u8>,
    taken: Vec<u32>,
    /// The state of the registry under which the entries hold everywhere.
    pub version: Option<u64>,
}

impl Default for Memo {
    fn default() -> Self {
        let (slots, rests) = (vec![Slot::default(); FEWEST_SLOTS], vec![0..0; FEWEST_SLOTS]);
        Self { slots, rests, text: Vec::new(), taken: Vec::new(), version: None }
    }
}

impl Memo {
    #[inline(always)]
    pub fn get(&self, key: &Key) -> Option<&Meaning> {
        let mask = self.slots.len() - 1;
        let mut at = key.hash & mask;
        loop {
            let slot = &self.slots[at];
            if slot.tag == key.tag
                && slot.head == key.head
                && (key.rest.is_empty() || self.rest(at) == key.rest)
            {
                return Some(&slot.meaning);
            }
            if slot.tag == 0 {
                return None;
            }
            at = (at + 1) & mask;
        }
    }

    fn rest(&self, at: usize) -> &[u8] {
        &self.text[self.rests[at].start as usize..self.rests[at].end as usize]
    }

    pub fn insert(&mut self, key: &Key, meaning: Meaning) {
        if self.get(key).is_some() {
            return;
        }
        // Sparse, because a second probe is a mispredicted branch.
        let crowded = self.taken.len() * 16 >= self.slots.len() && self.slots.len() < MOST_SLOTS;
        if crowded || self.taken.len() * 2 >= MOST_SLOTS || self.text.len() >= MOST_TEXT {
            self.clear();
            self.slots.resize((self.slots.len() * 4).min(MOST_SLOTS), Slot::default());
            self.rests.resize(self.slots.len(), 0..0);
        }
        let mut probes = (key.hash..).map(|at| at & (self.slots.len() - 1));
        let at = probes.find(|&at| self.slots[at].tag == 0).expect("half the slots are free");
        self.slots[at] = Slot { head: key.head, tag: key.tag, meaning };
        self.rests[at] = self.text.len() as u32..(self.text.len() + key.rest.len()) as u32;
        self.text.extend_from_slice(key.rest);
        self.taken.push(at as u32);
    }

    pub fn clear(&mut self) {
        for at in self.taken.drain(..) {
            self.slots[at as usize].tag = 0;
        }
        self.text.clear();
    }
}
