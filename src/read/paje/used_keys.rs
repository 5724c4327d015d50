//! Finds link keys that are used again, without keeping the keys.
//!
//! One set of all keys would miss the cache on every link. So keys are reduced to 96-bit
//! fingerprints and dealt into many small piles, which are checked one by one at the end.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;

const PILES: usize = 64;

#[derive(Clone, Copy)]
struct Use {
    fingerprint: (u32, u32, u32),
    line: u32,
}

pub(super) struct UsedKeys {
    piles: Vec<Vec<Use>>,
}

impl Default for UsedKeys {
    fn default() -> Self {
        Self { piles: vec![Vec::new(); PILES] }
    }
}

impl UsedKeys {
    /// `hash` is of the track and the key.
    #[inline]
    pub fn add(&mut self, hash: u64, track: u32, key: &[u8], line: u64) {
        let second_hash = FixedState::with_seed(!u64::from(track)).hash_one(key) as u32;
        let fingerprint = (hash as u32, (hash >> 32) as u32, second_hash);
        let line = u32::try_from(line).unwrap_or(u32::MAX);
        self.piles[(hash >> 48) as usize % PILES].push(Use { fingerprint, line });
    }

    /// How often a key was used again, and the first line that did so.
    pub fn reuses(self) -> Option<(u64, u64)> {
        let reuses_in = |pile: Vec<Use>| {
            let hash = |&at: &u32| {
                let (low, _, high) = pile[at as usize].fingerprint;
                u64::from(high) << 32 | u64::from(low)
            };
            let mut seen = HashTable::with_capacity(pile.len());
            let reused = (0..).zip(&pile).filter(|(at, used)| {
                match seen.entry(hash(at), |&other| pile[other as usize].fingerprint == used.fingerprint, hash) {
                    Entry::Occupied(_) => true,
                    Entry::Vacant(entry) => {
                        entry.insert(*at);
                        false
                    }
                }
            });
            reused.map(|(_, used)| (1, u64::from(used.line))).reduce(combine)
        };
        self.piles.into_par_iter().filter_map(reuses_in).reduce_with(combine)
    }
}

fn combine(a: (u64, u64), b: (u64, u64)) -> (u64, u64) {
    (a.0 + b.0, a.1.min(b.1))
}
