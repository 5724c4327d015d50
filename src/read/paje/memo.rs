//! Remembers what a run of names resolved to. Traces repeat few of them, so most lines are
//! neither split into fields nor looked up field by field.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::registry::Target;

const FEWEST_SLOTS: usize = 1 << 10;
const MOST_SLOTS: usize = 1 << 18;
const MOST_TEXT: usize = 1 << 22;
const INLINE: usize = 16;

/// The text of some names, and the layout under which it stood.
pub(super) struct Key<'a> {
    head: [u64; 2],
    /// What does not fit the head.
    rest: &'a [u8],
    layout_and_length: u64,
    hash: u64,
}

impl<'a> Key<'a> {
    /// `names` must not be empty. Reads into the padding.
    #[inline(always)]
    pub fn new(text: &'a [u8], names: Range<usize>, layout: u32) -> Self {
        let length = names.len();
        let bytes = u128::from_le_bytes(text[names.start..names.start + INLINE].try_into().expect("a head"));
        let head = bytes & HEAD_MASKS[length.min(INLINE)];
        let head = [head as u64, (head >> 64) as u64];
        let rest = if length > INLINE { &text[names.start + INLINE..names.end] } else { &[] };
        let layout_and_length = u64::from(layout) << 32 | length as u64;
        let rest_hash = if rest.is_empty() { 0 } else { FixedState::default().hash_one(rest) };
        let product = u128::from(head[0] ^ 0x9E37_79B9_7F4A_7C15)
            * u128::from(head[1] ^ rest_hash ^ layout_and_length ^ 0xD1B5_4A32_D192_ED03);
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x2545_F491_4F6C_DD1D) >> 32;
        Self { head, rest, layout_and_length, hash }
    }
}

const HEAD_MASKS: [u128; INLINE + 1] = {
    let mut masks = [0; INLINE + 1];
    let mut length = 1;
    while length <= INLINE {
        masks[length] = masks[length - 1] << 8 | 0xFF;
        length += 1;
    }
    masks
};

#[derive(Clone, Copy, Default)]
struct Slot {
    head: [u64; 2],
    /// 0 in an empty slot.
    layout_and_length: u64,
    rest_at: u32,
    target: Target,
}

/// A hash table with linear probing that starts afresh, and larger, when it fills up.
pub(super) struct Memo {
    slots: Vec<Slot>,
    taken: Vec<u32>,
    rests: Vec<u8>,
    /// The state of the registry under which the entries hold everywhere.
    pub version: Option<u64>,
}

impl Default for Memo {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); FEWEST_SLOTS], taken: Vec::new(), rests: Vec::new(), version: None }
    }
}

impl Memo {
    #[inline(always)]
    pub fn get(&self, key: &Key) -> Option<Target> {
        let mut at = key.hash as usize;
        loop {
            let slot = &self.slots[at & (self.slots.len() - 1)];
            if slot.layout_and_length == key.layout_and_length
                && slot.head == key.head
                && (key.rest.is_empty() || self.rests[slot.rest_at as usize..].starts_with(key.rest))
            {
                return Some(slot.target);
            }
            if slot.layout_and_length == 0 {
                return None;
            }
            at += 1;
        }
    }

    pub fn insert(&mut self, key: &Key, target: Target) {
        if self.get(key).is_some() {
            return;
        }
        // Sparse, because a second probe is a mispredicted branch.
        let crowded = self.taken.len() * 8 >= self.slots.len() && self.slots.len() < MOST_SLOTS;
        if crowded || self.taken.len() * 2 >= MOST_SLOTS || self.rests.len() >= MOST_TEXT {
            self.clear();
            self.slots.resize((self.slots.len() * 4).min(MOST_SLOTS), Slot::default());
        }
        let mask = self.slots.len() - 1;
        let mut probes = (key.hash as usize..).map(|at| at & mask);
        let at = probes.find(|&at| self.slots[at].layout_and_length == 0).expect("half the slots are free");
        let rest_at = self.rests.len() as u32;
        self.slots[at] = Slot { head: key.head, layout_and_length: key.layout_and_length, rest_at, target };
        self.taken.push(at as u32);
        self.rests.extend_from_slice(key.rest);
    }

    pub fn clear(&mut self) {
        for at in self.taken.drain(..) {
            self.slots[at as usize].layout_and_length = 0;
        }
        self.rests.clear();
    }
}
