//! Finds types or containers by alias or name, as they stood at a place in the trace.

use foldhash::HashMap;
use smallvec::SmallVec;

/// The offset of the definition of something that is used, but not defined so far.
pub(super) const NOT_YET: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    ByAlias,
    ByName,
    BeforeDefinition,
}

/// Each thing that a word has meant, with the offset of its definition, in order. A short word lies in the table
/// itself, which spares a miss of the cache.
type Meanings<Id> = HashMap<SmallVec<[u8; 16]>, SmallVec<[(u64, Id); 1]>>;

pub(super) struct Scope<Id> {
    aliases: Meanings<Id>,
    names: Meanings<Id>,
}

impl<Id: Copy> Scope<Id> {
    pub fn new(root: Id) -> Self {
        let mut scope = Self { aliases: Meanings::default(), names: Meanings::default() };
        scope.define(b"0", b"0", 0, root);
        scope
    }

    pub fn find(&self, word: &[u8], offset: u64) -> Option<(Id, Found)> {
        let in_force = |meanings: &[(u64, Id)]| {
            let earlier = meanings.partition_point(|&(defined_at, _)| defined_at <= offset);
            earlier.checked_sub(1).map(|latest| meanings[latest].1)
        };
        let by_alias = self.aliases.get(word);
        if let Some(id) = by_alias.and_then(|meanings| in_force(meanings)) {
            return Some((id, Found::ByAlias));
        }
        let by_name = self.names.get(word);
        if let Some(id) = by_name.and_then(|meanings| in_force(meanings)) {
            return Some((id, Found::ByName));
        }
        by_alias.or(by_name).map(|meanings| (meanings[0].1, Found::BeforeDefinition))
    }

    /// Whether a word has, or will have, more than one meaning.
    pub fn is_ambiguous(&self, word: &[u8]) -> bool {
        [&self.aliases, &self.names]
            .iter()
            .filter_map(|words| words.get(word))
            .map(SmallVec::len)
            .sum::<usize>()
            > 1
    }

    /// The latest meaning of an alias, with the offset of its definition.
    pub fn latest(&self, alias: &[u8]) -> Option<(u64, Id)> {
        self.aliases.get(alias).and_then(|meanings| meanings.last().copied())
    }

    pub fn define(&mut self, alias: &[u8], name: &[u8], offset: u64, id: Id) {
        let meanings = self.aliases.entry(alias.into()).or_default();
        if meanings.last().is_some_and(|&(defined_at, _)| defined_at == NOT_YET) {
            meanings.pop();
        }
        meanings.push((offset, id));
        if name != alias {
            self.names.entry(name.into()).or_default().push((offset, id));
        }
    }
}
