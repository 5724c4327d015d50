//! The stubs through which a module calls the functions of others. They have no symbols.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use object::{Architecture, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::files::Elf;

pub(super) enum Target<'a> {
    Symbol(&'a str),
    /// The address of a function of the module that chooses one for the processor.
    Chooser(u64),
}

pub(super) struct Stubs {
    /// The code of each, and the slot through which it jumps.
    all: Vec<(Range<u64>, u64)>,
    slots: HashMap<u64, (RelocationTarget, i64)>,
}

impl Stubs {
    pub fn new(elf: &Elf) -> Self {
        let mut all = Vec::new();
        let sections = [".plt", ".plt.got", ".plt.sec"].map(|name| elf.section_by_name(name));
        for section in sections.iter().flatten().filter(|_| elf.architecture() == Architecture::X86_64) {
            // Stubs that are bound at the start need only half the room.
            let size = if section.elf_section_header().sh_entsize.get(elf.endian()) == 8 { 8 } else { 16 };
            for (index, code) in section.data().unwrap_or_default().chunks(size).enumerate() {
                let start = section.address().wrapping_add((index * size) as u64);
                all.extend(slot_of(code, start).map(|slot| (start..start.wrapping_add(size as u64), slot)));
            }
        }
        all.sort_by_key(|(code, _)| code.start);
        let relocations = elf.dynamic_relocations().into_iter().flatten();
        let slots = relocations.map(|(slot, relocation)| (slot, (relocation.target(), relocation.addend())));
        let wanted = HashSet::<u64>::from_iter(all.iter().map(|&(_, slot)| slot));
        Self { all, slots: slots.filter(|(slot, _)| wanted.contains(slot)).collect() }
    }

    pub fn target_at<'a>(&self, elf: &Elf<'a>, address: u64) -> Option<Target<'a>> {
        let (code, slot) = self.all.get(self.all.partition_point(|(code, _)| code.end <= address))?;
        match *self.slots.get(slot).filter(|_| code.contains(&address))? {
            (RelocationTarget::Symbol(index), _) => {
                Some(Target::Symbol(elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?))
            }
            (_, addend) => Some(Target::Chooser(addend as u64)),
        }
    }
}

/// Decodes `jmp *distance(%rip)`, which may follow `endbr64` and `bnd`.
fn slot_of(code: &[u8], start: u64) -> Option<u64> {
    let jump = code.strip_prefix(b"\xf3\x0f\x1e\xfa").unwrap_or(code);
    let jump = jump.strip_prefix(b"\xf2").unwrap_or(jump);
    let (distance, rest) = jump.strip_prefix(b"\xff\x25")?.split_first_chunk()?;
    start
        .checked_add((code.len() - rest.len()) as u64)?
        .checked_add_signed(i32::from_le_bytes(*distance).into())
}
