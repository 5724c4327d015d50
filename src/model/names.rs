//! Text stored in bulk. Names are bytes, because traces promise no encoding.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A column of byte strings in one allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn reserve(&mut self, texts: usize, bytes: usize) {
        self.ends.reserve(texts);
        self.bytes.reserve(bytes);
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.ends.push(self.bytes.len());
    }
}

impl Index<usize> for Texts {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }
}

/// An interned name. Equal ids mean equal text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NameId(pub u32);

/// Every distinct name of a run, once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    texts: Texts,
    ids: HashTable<NameId>,
    hasher: RandomState,
}

impl Names {
    pub fn intern(&mut self, text: &[u8]) -> NameId {
        let Self { texts, ids, hasher } = self;
        let entry = ids.entry(
            hasher.hash_one(text),
            |id| texts[id.0 as usize] == *text,
            |id| hasher.hash_one(&texts[id.0 as usize]),
        );
        *entry
            .or_insert_with(|| {
                texts.push(text);
                NameId(texts.len() as u32 - 1)
            })
            .get()
    }

    /// Adds the names of another table, and returns the id here of each.
    pub fn absorb(&mut self, other: &Self) -> Vec<NameId> {
        (0..other.texts.len()).map(|index| self.intern(&other.texts[index])).collect()
    }

    pub fn ids(&self) -> impl Iterator<Item = NameId> + use<> {
        (0..self.texts.len() as u32).map(NameId)
    }

    pub fn find(&self, text: &[u8]) -> Option<NameId> {
        let hash = self.hasher.hash_one(text);
        self.ids.find(hash, |&id| self[id] == *text).copied()
    }

    pub fn text(&self, id: NameId) -> Cow<'_, str> {
        String::from_utf8_lossy(&self[id])
    }
}

impl Index<NameId> for Names {
    type Output = [u8];

    #[inline]
    fn index(&self, id: NameId) -> &[u8] {
        &self.texts[id.0 as usize]
    }
}
