//! Finds the files of a run: `NAME.meta`, `NAME-0000.bin` and so on, and CSMPI's `rank_0.csmpi` and `rank_0.symtab`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::layouts::Version;
use crate::error::{Error, Result};
use crate::folders::{entries, folder_of};
use crate::model::Problems;
use crate::read::input::{BYTE_ORDER_MARK, Input, unpacked_name};

pub(super) const MOST_RANKS: u32 = 1 << 20;

/// A whole file, unpacked.
pub(super) fn contents(path: &Path, problems: &mut Problems) -> Result<Vec<u8>> {
    const PIECE: usize = 1 << 20;
    /// How many times its size a compressed file may hold.
    const MOST_GROWTH: usize = 1000;
    let (mut input, mut bytes) = (Input::open(path)?, Vec::new());
    let size = path.metadata().map_or(0, |file| file.len() as usize);
    let piece = input.size().map_or(PIECE, |size| size as usize + 1);
    while !input.read_into(&mut bytes, piece)? {
        if bytes.len() > size.saturating_mul(MOST_GROWTH) + PIECE {
            return Err(Error::input(
                path.display(),
                "it unpacks to over 1,000 times its size; unpack it first",
            ));
        }
    }
    input.note_damage(problems);
    Ok(bytes)
}

/// The lines of a text that are not blank, trimmed, each with its number.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = text.split(move |&byte| byte == end).map(<[u8]>::trim_ascii);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// What a `.meta` file says.
#[derive(Default)]
pub(super) struct Meta {
    pub ranks: Option<u32>,
    pub version: Option<Version>,
    /// The name of the run, which the names of the ranks' files begin with.
    pub prefix: Option<String>,
}

impl Meta {
    pub fn parse(text: &[u8]) -> Self {
        let value = |key: &str| {
            let pairs = lines(text).filter_map(|(_, line)| str::from_utf8(line).ok()?.split_once('='));
            pairs
                .filter(|(own, _)| own.trim().eq_ignore_ascii_case(key))
                .map(|(_, value)| value.trim())
                .next()
        };
        let part = |key| value(key)?.parse().ok();
        let version = || Some([part("version")?, part("subversion")?, part("subsubversion")?]);
        Self {
            ranks: value("numprocs")
                .and_then(|ranks| ranks.parse().ok())
                .filter(|&ranks| ranks <= MOST_RANKS),
            version: version(),
            prefix: value("fileprefix").and_then(|prefix| prefix.rsplit('/').next()).map(String::from),
        }
    }

    pub fn read(path: &Path) -> Option<Self> {
        Some(Self::parse(Input::open(path).ok()?.peek().ok()?))
    }
}

/// What a file is, by its name.
enum Name<'a> {
    Meta { run: &'a str },
    Trace { run: &'a str, rank: u32 },
    Stacks { rank: u32 },
    Symbols { rank: u32 },
}

impl<'a> Name<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let (stem, ending) = unpacked_name(path)?.rsplit_once('.')?;
        let rank = |digits: &str| digits.parse().ok().filter(|&rank| rank < MOST_RANKS);
        Some(match ending.to_ascii_lowercase().as_str() {
            "meta" => Self::Meta { run: stem },
            "bin" => {
                stem.rsplit_once('-').and_then(|(run, own)| Some(Self::Trace { run, rank: rank(own)? }))?
            }
            "csmpi" => Self::Stacks { rank: rank(stem.strip_prefix("rank_")?)? },
            "symtab" => Self::Symbols { rank: rank(stem.strip_prefix("rank_")?)? },
            _ => return None,
        })
    }
}

/// The name of the run that a file belongs to.
pub(super) fn run_of(path: &Path) -> Option<&str> {
    match Name::of(path)? {
        Name::Meta { run } | Name::Trace { run, .. } => Some(run),
        _ => None,
    }
}

/// The files of one run. Those of ranks are by rank.
#[derive(Default)]
pub(super) struct RunFiles {
    pub folder: PathBuf,
    pub meta: Meta,
    pub meta_path: Option<PathBuf>,
    pub traces: BTreeMap<u32, PathBuf>,
    pub stacks: BTreeMap<u32, PathBuf>,
    pub symbols: BTreeMap<u32, PathBuf>,
    /// A later run in the folder has written over CSMPI's files, whose names are always the same.
    pub is_overwritten: bool,
}

impl RunFiles {
    /// Those of the run that a `.meta` or a `.bin` file belongs to.
    pub fn around(file: &Path) -> Option<Self> {
        let mut files = Self::named(folder_of(file), run_of(file)?);
        // The `.meta` file may have been renamed.
        if let Some(prefix) = files.meta.prefix.as_ref().filter(|_| files.traces.is_empty()) {
            files = Self { meta_path: files.meta_path.clone(), ..Self::named(&files.folder, prefix) };
            files.meta = Meta::read(file)?;
        }
        Some(files)
    }

    fn named(folder: &Path, name: &str) -> Self {
        /// That which ends the name of a run, such as `2019.05.22.11.54.43`.
        fn date(run: &str) -> Option<&str> {
            run.rsplit('-').next().filter(|date| date.split('.').count() == 6)
        }
        let mut files = Self { folder: folder.into(), ..Self::default() };
        for path in entries(folder).filter(|path| path.is_file()) {
            let (of_ranks, rank) = match Name::of(&path) {
                Some(Name::Trace { run, rank }) if run == name => (&mut files.traces, rank),
                Some(Name::Stacks { rank }) => (&mut files.stacks, rank),
                Some(Name::Symbols { rank }) => (&mut files.symbols, rank),
                Some(Name::Meta { run }) if run == name => {
                    (files.meta, files.meta_path) = (Meta::read(&path).unwrap_or_default(), Some(path));
                    continue;
                }
                Some(Name::Trace { run, .. }) => {
                    files.is_overwritten |= date(name).is_some_and(|own| date(run) > Some(own));
                    continue;
                }
                _ => continue,
            };
            of_ranks.entry(rank).or_insert(path);
        }
        files
    }

    pub fn into_paths(self) -> Vec<PathBuf> {
        let of_ranks = [self.traces, self.stacks, self.symbols].into_iter().flat_map(BTreeMap::into_values);
        of_ranks.chain(self.meta_path).collect()
    }
}
