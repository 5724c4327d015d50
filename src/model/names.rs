//! Text stored in bulk. Names are bytes, because traces promise no encoding.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Index;
use std::sync::Mutex;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

/// A column of byte strings in one allocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Texts {
    /// In pairs, since a block of single bytes cannot always be spilled.
    bytes: Vec<u16>,
    ends: Vec<usize>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn reserve(&mut self, texts: usize, bytes: usize) {
        self.ends.reserve(texts);
        self.bytes.reserve(bytes.div_ceil(2));
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        let start = self.ends.last().copied().unwrap_or(0);
        let end = start + text.len();
        self.bytes.resize(end.div_ceil(2), 0);
        bytemuck::cast_slice_mut(&mut self.bytes)[start..end].copy_from_slice(text);
        self.ends.push(end);
    }
}

impl Index<usize> for Texts {
    type Output = [u8];

    #[inline]
    fn index(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &bytemuck::cast_slice(&self.bytes)[start..self.ends[index]]
    }
}

/// An interned name. Equal ids mean equal text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct NameId(pub u32);

/// Every distinct name of a run, once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Texts", into = "Texts")]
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

    pub fn ids(&self) -> impl ExactSizeIterator<Item = NameId> + use<> {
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

impl From<Texts> for Names {
    fn from(texts: Texts) -> Self {
        let mut names = Self::default();
        names.absorb(&Self { texts, ..Self::default() });
        names
    }
}

impl From<Names> for Texts {
    fn from(names: Names) -> Self {
        names.texts
    }
}

impl Index<NameId> for Names {
    type Output = [u8];

    #[inline]
    fn index(&self, id: NameId) -> &[u8] {
        &self.texts[id.0 as usize]
    }
}

/// One of our own words, such as a format's name, that was stored or sent by another process.
pub(crate) type Label = &'static str;

pub(crate) fn label(text: &str) -> Label {
    static KNOWN: Mutex<BTreeSet<Label>> = Mutex::new(BTreeSet::new());
    let mut known = KNOWN.lock().expect("no thread has panicked");
    let label = known.get(text).copied().unwrap_or_else(|| String::leak(text.into()));
    known.insert(label);
    label
}

pub(crate) fn deserialize_label<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Label, D::Error> {
    String::deserialize(from).map(|text| label(&text))
}
