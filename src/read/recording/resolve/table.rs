//! Names the function at an address from the symbol tables alone.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

use addr2line::gimli::{self, UnwindSection};
use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadRef, StringTable, SymbolKind, elf};

use super::files::{Binary, Elf};
use super::names::{Language, readable, without_suffixes};
use super::stubs::{Stubs, Target};

/// How the functions of the runtimes of gfortran, Intel's compilers and flang begin.
const FORTRAN_RUNTIMES: [&str; 5] = ["_gfortran_", "for_write_", "for_stop", "for_set_", "_FortranA"];

struct Symbol<'a> {
    name: &'a str,
    start: u64,
    /// 0 where assembly code does not state it.
    size: u64,
    section_end: u64,
    is_local: bool,
    /// That of its source file, which the table gives only for local symbols.
    language: Language,
    readable: OnceCell<String>,
}

impl Symbol<'_> {
    /// Among the names of one function the least is the one that programs use: `write`, and not `__libc_write`.
    fn obscurity(&self) -> impl Ord {
        let name = without_suffixes(self.name);
        (name.bytes().take_while(|&byte| byte == b'_').count(), self.is_local, name.len(), name)
    }
}

pub(super) struct Table<'a> {
    elf: Elf<'a>,
    /// In order, and one for each address.
    functions: Vec<Symbol<'a>>,
    /// All their names, with those of aliases, if the module has Fortran.
    names_beside_fortran: Option<HashSet<&'a str>>,
    /// Where each function that the tables for unwinding know begins and ends. They survive stripping.
    extents: OnceCell<BTreeMap<u64, u64>>,
    stubs: OnceCell<Stubs>,
}

impl<'a> Table<'a> {
    pub fn new(binary: &'a Binary, separate: Option<&'a Binary>, embedded: Option<&'a [u8]>) -> Option<Self> {
        let (elf, mut found) = (binary.elf()?, Found::default());
        found.add(&elf);
        separate.and_then(Binary::elf).inspect(|elf| found.add(elf));
        embedded.and_then(|bytes| ElfFile64::parse(bytes).ok()).inspect(|elf| found.add(elf));
        let Found { mut functions, has_fortran } = found;
        let names_beside_fortran = has_fortran.then(|| functions.iter().map(|symbol| symbol.name).collect());
        functions.sort_by(|a, b| a.start.cmp(&b.start).then_with(|| a.obscurity().cmp(&b.obscurity())));
        functions.dedup_by(|later, kept| {
            if later.start == kept.start {
                kept.size = kept.size.max(later.size);
            }
            // A label within a function is no function.
            later.start == kept.start || later.start - kept.start < kept.size.saturating_sub(later.size)
        });
        Some(Self { elf, functions, names_beside_fortran, extents: OnceCell::new(), stubs: OnceCell::new() })
    }

    pub fn function_at(&self, address: u64) -> Option<String> {
        let Some(symbol) = self.symbol_at(address) else { return self.stub_at(address) };
        Some(symbol.readable.get_or_init(|| self.readable(symbol.name, symbol.language)).clone())
    }

    fn symbol_at(&self, address: u64) -> Option<&Symbol<'a>> {
        let symbol = self.functions[..self.functions.partition_point(|it| it.start <= address)].last()?;
        let end =
            if symbol.size > 0 { symbol.start.saturating_add(symbol.size) } else { self.end_of(symbol) };
        (address < end).then_some(symbol)
    }

    /// Code without a size reaches at most to the next function, though that may have lost its symbol.
    fn end_of(&self, symbol: &Symbol) -> u64 {
        match self.extents.get_or_init(|| extents(&self.elf).unwrap_or_default()).range(symbol.start..).next()
        {
            Some((&start, &end)) if start == symbol.start => end,
            Some((&start, _)) => start.min(symbol.section_end),
            None => symbol.section_end,
        }
    }

    fn stub_at(&self, address: u64) -> Option<String> {
        let target = match self.stubs.get_or_init(|| Stubs::new(&self.elf)).target_at(&self.elf, address)? {
            Target::Symbol(name) => name,
            Target::Chooser(address) => self.symbol_at(address)?.name,
        };
        Some(format!("{}@plt", self.readable(target, Language::Unknown)))
    }

    /// A name such as `solve_` is taken for Fortran's if the module has any, unless it wraps a `solve` in C.
    fn readable(&self, symbol: &str, language: Language) -> String {
        let stem = without_suffixes(symbol).trim_end_matches('_');
        let may_be_fortran = self.names_beside_fortran.as_ref().is_some_and(|names| !names.contains(stem));
        readable(
            symbol,
            if language == Language::Unknown && may_be_fortran { Language::Fortran } else { language },
        )
    }
}

#[derive(Default)]
struct Found<'a> {
    functions: Vec<Symbol<'a>>,
    has_fortran: bool,
}

impl<'a> Found<'a> {
    fn add<R: ReadRef<'a>>(&mut self, file: &ElfFile64<'a, Endianness, R>) {
        let code_ends = BTreeMap::from_iter(
            file.sections()
                .filter(|section| {
                    section.elf_section_header().sh_flags.get(file.endian()).contains(elf::SHF_EXECINSTR)
                })
                .map(|section| (section.index().0, section.address().saturating_add(section.size()))),
        );
        for (symbols, table) in [
            (file.symbols(), file.elf_symbol_table()),
            (file.dynamic_symbols(), file.elf_dynamic_symbol_table()),
        ] {
            // Read at once, where asking each symbol for its name would read the file for each.
            let Ok(strings) = file.section_by_index(table.string_section()).and_then(|it| it.data()) else {
                continue;
            };
            let strings = StringTable::new(strings, 0, strings.len() as u64);
            let mut language = Language::Unknown;
            for symbol in symbols {
                let name = symbol.elf_symbol().name(file.endian(), strings).ok();
                let Some(name) = name.and_then(|name| str::from_utf8(name).ok()) else { continue };
                if symbol.kind() == SymbolKind::File {
                    language = Language::of_file(name);
                }
                self.has_fortran |= language == Language::Fortran
                    || FORTRAN_RUNTIMES.iter().any(|runtime| name.starts_with(runtime));
                // Assembly code need not say that a symbol is a function.
                let is_function = symbol.kind() == SymbolKind::Text || symbol.is_global();
                let section_end = symbol.section_index().and_then(|index| code_ends.get(&index.0));
                let Some(&section_end) = section_end.filter(|_| is_function && !name.is_empty()) else {
                    continue;
                };
                self.functions.push(Symbol {
                    name,
                    start: symbol.address(),
                    size: symbol.size(),
                    section_end,
                    is_local: symbol.is_local(),
                    language: if symbol.is_local() { language } else { Language::Unknown },
                    readable: OnceCell::new(),
                });
            }
        }
    }
}

fn extents(elf: &Elf) -> Option<BTreeMap<u64, u64>> {
    let section = elf.section_by_name(".eh_frame")?;
    let table = gimli::EhFrame::new(section.data().ok()?, super::dwarf::endian(elf));
    let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut extents) = (table.entries(&bases), BTreeMap::new());
    while let Ok(Some(entry)) = entries.next() {
        if let gimli::CieOrFde::Fde(partial) = entry
            && let Ok(function) = partial.parse(gimli::EhFrame::cie_from_offset)
        {
            extents.insert(function.initial_address(), function.end_address());
        }
    }
    Some(extents)
}
