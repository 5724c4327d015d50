//! The anchor file of an archive.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::records::Fields;
use crate::folders::entries;

pub(super) struct ChunkSizes {
    pub events: usize,
    pub definitions: usize,
}

impl ChunkSizes {
    /// An error is the cause of a refusal.
    pub fn of(anchor: &[u8]) -> Result<Self, &'static str> {
        /// The format's name and versions.
        const PREAMBLE: usize = 10;
        // The codes for how files are stored, and for their compression.
        const PLAIN: u8 = 1;
        const SION: u8 = 2;
        const ZLIB: u8 = 2;
        let read = || {
            let mut fields = Fields::after_mark(anchor)?;
            fields.rest = fields.rest.get(PREAMBLE..)?;
            Some(([fields.full()? as usize, fields.full()? as usize], [fields.byte()?, fields.byte()?]))
        };
        match read().filter(|(sizes, _)| sizes.iter().all(|size| (64..=1 << 28).contains(size))) {
            Some(([events, definitions], [PLAIN, PLAIN])) => Ok(Self { events, definitions }),
            Some((_, [SION, _])) => Err(
                "its files are packed by SIONlib, which is not supported; record with SCOREP_TRACING_USE_SION=false",
            ),
            Some((_, [PLAIN, ZLIB])) => {
                Err("its chunks are compressed by OTF2, which is not supported; record without that")
            }
            _ => Err("this OTF2 anchor is damaged"),
        }
    }
}

/// The file of global definitions. For an anchor that was renamed, it is the only one that has no anchor.
pub(super) fn definitions_of(anchor: &Path) -> PathBuf {
    let namesake = anchor.with_extension("def");
    if namesake.exists() {
        return namesake;
    }
    let is_orphan = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension == "def") && !path.with_extension("otf2").exists()
    };
    entries(&anchor.with_file_name(".")).filter(is_orphan).exactly_one().unwrap_or(namesake)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_anchor_never_takes_the_definitions_of_another() {
        for (others, expected) in [
            ("b.def", "b.def"),
            ("b.def b.otf2", "a.def"),
            ("b.def c.def", "a.def"),
            ("b.def b.otf2 c.def", "c.def"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            others.split(' ').for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
            assert_eq!(
                definitions_of(&folder.path().join("a.otf2")),
                folder.path().join(expected),
                "{others}"
            );
        }
    }
}
