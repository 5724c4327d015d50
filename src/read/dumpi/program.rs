//! Finds the program that CSMPI's addresses point into. No file tells where it was loaded, or which build it was.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;
use object::{Architecture, Object, ObjectKind, ObjectSegment, ReadCache, ReadRef};

use crate::folders::entries;
use crate::read::recording::{SourceFrame, frames_in};

const PAGE: u64 = 4096;

/// Where a rank's program lay in memory.
#[derive(Clone, Copy)]
pub(super) enum Placement {
    /// At the low addresses for which it was linked.
    Fixed,
    /// At random. This address is the outermost of every whole stack, and lies in the program's `_start`.
    Around(u64),
}

impl Placement {
    const LOW: u64 = 1 << 32;
    /// CSMPI keeps only so many of the innermost frames.
    const CUT_AT: usize = 64;

    pub fn of<'a>(stacks: impl Iterator<Item = &'a [u64]> + Clone) -> Self {
        let is_fixed = stacks.clone().flatten().any(|address| (1..Self::LOW).contains(address));
        let whole = stacks.filter(|stack| stack.len() != Self::CUT_AT);
        let outermost = whole
            .filter_map(<[u64]>::last)
            .counts()
            .into_iter()
            .max_by_key(|&(address, count)| (count, Reverse(address)));
        outermost.filter(|_| !is_fixed).map_or(Self::Fixed, |(&start, _)| Self::Around(start))
    }

    /// The same for a place in the program in every process. None for an address in a library.
    pub fn offset(self, address: u64) -> Option<i64> {
        match self {
            Self::Fixed => (1..Self::LOW).contains(&address).then_some(address as i64),
            Self::Around(start) => {
                (address.abs_diff(start) < Self::LOW / 4).then(|| address.wrapping_sub(start) as i64)
            }
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Program {
    /// As the rank was started.
    command: Option<String>,
    /// The place of [`Placement::Around`] within its page, which is all that survives of it.
    start_in_page: Option<u64>,
}

/// A return address in the program's file, and the inlined functions there, the innermost first.
pub(super) type Resolved = HashMap<i64, (u64, Vec<SourceFrame>)>;

impl Program {
    pub fn new(command: Option<String>, placement: Placement) -> Self {
        let start_in_page = if let Placement::Around(start) = placement { Some(start % PAGE) } else { None };
        Self { command, start_in_page }
    }

    pub fn name(&self) -> &str {
        self.command.as_deref().and_then(|command| command.rsplit('/').next()).unwrap_or("program")
    }

    /// What to call a place without the program's file.
    pub fn place(&self, offset: i64) -> String {
        match self.start_in_page {
            None => format!("{}+{offset:#x}", self.name()),
            Some(_) => {
                format!("{}[{}{:#x}]", self.name(), if offset < 0 { '-' } else { '+' }, offset.unsigned_abs())
            }
        }
    }

    /// Tries the rank's command, from the folder of the run, and then the programs in that folder and the one above.
    pub fn resolve(&self, folder: &Path, offsets: &BTreeSet<i64>) -> Option<Resolved> {
        let is_program =
            |path: &PathBuf| path.metadata().is_ok_and(|own| own.permissions().mode() & 0o111 != 0);
        let beside =
            [folder.into(), folder.join("..")].into_iter().flat_map(|folder: PathBuf| entries(&folder));
        let candidates =
            self.command.iter().map(|command| folder.join(command)).chain(beside.filter(is_program));
        candidates.filter(|path| path.is_file()).find_map(|path| {
            let returns = self.return_addresses(&path, offsets)?;
            // A return address belongs to what follows the call.
            let frames = frames_in(&path, &Vec::from_iter(returns.iter().map(|address| address - 1)))?;
            Some(offsets.iter().copied().zip(returns.into_iter().zip(frames)).collect())
        })
    }

    /// None unless each follows an instruction that calls, which a file of another build will hardly meet.
    fn return_addresses(&self, path: &Path, offsets: &BTreeSet<i64>) -> Option<Vec<u64>> {
        let cache = ReadCache::new(File::open(path).ok()?);
        let elf = object::File::parse(&cache).ok()?;
        let start = match self.start_in_page {
            Some(start) if elf.kind() == ObjectKind::Dynamic => {
                elf.entry().checked_add(start.wrapping_sub(elf.entry()) % PAGE)?
            }
            None if elf.kind() == ObjectKind::Executable => 0,
            _ => return None,
        };
        let checked = |&offset: &i64| {
            let address = start.checked_add_signed(offset)?;
            let first = address.checked_sub(8)?;
            let segment =
                elf.segments().find(|own| first.wrapping_sub(own.address()) < own.file_range().1)?;
            let before = cache
                .read_bytes_at(segment.file_range().0.checked_add(first - segment.address())?, 8)
                .ok()?;
            ends_with_call(before.try_into().ok()?, elf.architecture(), elf.is_little_endian())
                .then_some(address)
        };
        offsets.iter().map(checked).collect()
    }
}

fn ends_with_call(code: [u8; 8], architecture: Architecture, is_little_endian: bool) -> bool {
    let [.., a, b, c, d] = code;
    let word = if is_little_endian { u32::from_le_bytes } else { u32::from_be_bytes }([a, b, c, d]);
    match architecture {
        // E8 with a distance, or FF /2 with an operand of any length.
        Architecture::X86_64 => {
            let is_indirect = |length: usize| code[8 - length] == 0xFF && code[9 - length] >> 3 & 7 == 2;
            code[3] == 0xE8 || [2, 3, 4, 6, 7].into_iter().any(is_indirect)
        }
        // BL or BLR.
        Architecture::Aarch64 => word >> 26 == 0b10_0101 || word & 0xFFFF_FC1F == 0xD63F_0000,
        // A branch with its link bit.
        Architecture::PowerPc64 => matches!(word >> 26, 18 | 19) && word & 1 == 1,
        _ => false,
    }
}
