//! Finds link keys that are used again, without keeping the keys.
//!
//! One set of all keys would miss the cache on every link. So their fingerprints are
//! dealt into many small piles, which are checked one by one at the end.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;

use super::decoded::Fingerprint;

const PILES: usize = 64;

#[derive(Clone, Copy)]
struct Use {
    fingerprint: Fingerprint,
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
    /// Makes room for a run of `growth` times the present size.
    pub fn expect(&mut self, growth: f64) {
        for pile in &mut self.piles {
            let expected = (pile.len() as f64 * growth) as usize;
            // The early estimates scatter, so the first one is given a margin and later ones must exceed it.
            if expected > pile.capacity() + pile.capacity() / 2 {
                pile.reserve_exact(expected + expected / 8 - pile.len());
            }
        }
    }

    #[inline]
    pub fn add(&mut self, fingerprint: Fingerprint, line: u64) {
        let line = u32::try_from(line).unwrap_or(u32::MAX);
        self.piles[(fingerprint.spread() >> 24) % PILES].push(Use { fingerprint, line });
    }

    /// How often a key was used again, and the first line that did so.
    pub fn reuses(self) -> Option<(u64, u32)> {
        let reuses_in = |pile: Vec<Use>| {
            let hash = |&at: &u32| pile[at as usize].fingerprint.hash();
            let mut seen = HashTable::with_capacity(pile.len());
            let reused = (0..).zip(&pile).filter(|(at, used)| {
                match seen.entry(
                    hash(at),
                    |&other| pile[other as usize].fingerprint == used.fingerprint,
                    hash,
                ) {
                    Entry::Occupied(_) => true,
                    Entry::Vacant(entry) => {
                        entry.insert(*at);
                        false
                    }
                }
            });
            reused.map(|(_, used)| (1, used.line)).reduce(combine)
        };
        self.piles.into_par_iter().filter_map(reuses_in).reduce_with(combine)
    }
}

fn combine(a: (u64, u32), b: (u64, u32)) -> (u64, u32) {
    (a.0 + b.0, a.1.min(b.1))
}
