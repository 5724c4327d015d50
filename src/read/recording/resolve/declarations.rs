//! Names the functions of the debug information. Many have no mangled name there: those of C++ that are static,
//! lambdas or in anonymous namespaces, and most of Fortran's. What they are declared within then tells their names.

use std::collections::HashMap;
use std::rc::Rc;

use addr2line::gimli::{self, DebugInfoOffset, UnitOffset};

use super::entries::{Dwarf, Entry, Reference, Slice, Unit};
use super::names::{Language, OPENMP_REGION, is_nameless_region, is_region, readable, without_submodule};
use super::table::Table;

/// How many references and enclosing scopes are followed, since damaged ones may form a circle.
const LONGEST_CHAIN: usize = 32;

/// Where a unit lies in memory, which tells apart those of different files.
type UnitKey = usize;

#[derive(Clone, Default)]
pub(super) struct Named {
    pub name: Option<String>,
    /// It is the body of an OpenMP construct.
    pub is_region: bool,
    /// The linker dropped its code and set its address to 0, where it may seem to cover other code.
    pub is_discarded: bool,
}

pub(super) struct Declarations<'c, 'a> {
    table: &'c Table<'c>,
    units: HashMap<UnitKey, Rc<Unit<'c, 'a>>>,
    /// The headers of each file's units, in order.
    headers: HashMap<*const Dwarf<'a>, Vec<gimli::UnitHeader<Slice<'a>>>>,
    named: HashMap<(UnitKey, UnitOffset), Named>,
    /// Demangling is slow, and one function is inlined in many places.
    demangled: HashMap<&'a str, String>,
}

impl<'c, 'a> Declarations<'c, 'a> {
    pub fn new(table: &'c Table<'c>) -> Self {
        Self {
            table,
            units: HashMap::new(),
            headers: HashMap::new(),
            named: HashMap::new(),
            demangled: HashMap::new(),
        }
    }

    /// `address` is given for a function that is not inlined.
    pub fn name(
        &mut self,
        unit: gimli::UnitRef<'c, Slice<'a>>,
        frame: &addr2line::Frame<Slice<'a>>,
        address: Option<u64>,
    ) -> Named {
        let (Some(offset), Some(function)) = (frame.dw_die_offset, &frame.function) else {
            return Named::default();
        };
        let key = (key_of(&unit.header), offset);
        if let Some(named) = self.named.get(&key) {
            return named.clone();
        }
        let symbol = function.name.to_string().unwrap_or_default();
        let entry = self.unit(unit.dwarf, unit.header, Some(unit.unit)).map(|unit| Entry { unit, offset });
        let named = Named {
            name: entry.as_ref().and_then(|entry| self.name_of(entry, symbol, address)),
            is_region: is_region(symbol),
            is_discarded: address.is_some() && entry.and_then(|entry| entry.first_address()) == Some(0),
        };
        self.named.insert(key, named.clone());
        named
    }

    fn name_of(&mut self, entry: &Entry<'c, 'a>, symbol: &'a str, address: Option<u64>) -> Option<String> {
        let language = entry.unit.language;
        if is_nameless_region(symbol) {
            let holder = self.declaration(entry).function_before();
            return Some(holder.and_then(|it| self.full_name(&it, language)).unwrap_or(OPENMP_REGION.into()));
        }
        let is_mangled = symbol.starts_with("_Z");
        if language == Language::Fortran || (language == Language::Cxx && !is_mangled) {
            return self.full_name(entry, language);
        }
        // A library may define a function under a private name, and export it under an alias.
        let is_doubtful = symbol.starts_with('_') || language == Language::Unknown;
        let alias = address.filter(|_| is_doubtful && !is_mangled && !is_region(symbol));
        let alias = alias.and_then(|address| self.table.function_at(address));
        Some(alias.unwrap_or_else(|| self.readable(symbol, language))).filter(|name| !name.is_empty())
    }

    fn readable(&mut self, symbol: &'a str, language: Language) -> String {
        if !symbol.starts_with("_Z") {
            return readable(symbol, language);
        }
        self.demangled.entry(symbol).or_insert_with(|| readable(symbol, language)).clone()
    }

    /// With the names of all that it lies within.
    fn full_name(&mut self, function: &Entry<'c, 'a>, language: Language) -> Option<String> {
        let (mut parts, mut next) = (Vec::<String>::new(), Some(function.clone()));
        for _ in 0..LONGEST_CHAIN {
            let Some(entry) = next.take() else { break };
            if let Some(name) = self.mangled_name(&entry, language) {
                parts.push(name);
                break;
            }
            let declaration = self.declaration(&entry);
            next = declaration.scope();
            match (declaration.text(gimli::DW_AT_name), declaration.tag()?) {
                // GCC puts a region within its function, which knows its name better.
                (Some(name), _) if is_region(name) && next.as_ref().is_some_and(Entry::is_function) => {}
                (Some(name), _) if is_region(name) => {
                    parts.push(readable(name, language));
                    break;
                }
                (Some(name), gimli::DW_TAG_module) => parts.push(without_submodule(name).into()),
                (Some(name), _) => parts.push(name.into()),
                (None, gimli::DW_TAG_namespace) => parts.push("(anonymous namespace)".into()),
                (None, _) if parts.last()?.starts_with("operator()") => parts.push("{lambda}".into()),
                (None, _) => parts.push("{unnamed type}".into()),
            }
        }
        parts.reverse();
        Some(parts.join("::"))
    }

    /// From the debug information, or from the symbol of a copy that was not inlined. Only these tell the parameters.
    fn mangled_name(&mut self, entry: &Entry<'c, 'a>, language: Language) -> Option<String> {
        let origins = self.origins(entry);
        let linkage_names = [gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name];
        let mut symbols =
            origins.iter().flat_map(|origin| linkage_names.map(|name| origin.text(name))).flatten();
        if let Some(symbol) = symbols.find(|symbol| symbol.starts_with("_Z") || symbol.starts_with("_QM")) {
            return Some(self.readable(symbol, language));
        }
        let name = origins.last()?.text(gimli::DW_AT_name).filter(|_| language == Language::Cxx)?;
        let address = origins.iter().find_map(Entry::body)?;
        // The linker may have merged it with another function of the same code.
        let stem = name.split('<').next()?;
        self.table.function_at(address).filter(|symbol| !is_region(name) && symbol.contains(stem))
    }

    fn declaration(&mut self, entry: &Entry<'c, 'a>) -> Entry<'c, 'a> {
        self.origins(entry).pop().expect("there is the entry itself")
    }

    /// An inlined copy refers to its function's definition, and that to its declaration.
    fn origins(&mut self, entry: &Entry<'c, 'a>) -> Vec<Entry<'c, 'a>> {
        std::iter::successors(Some(entry.clone()), |entry| self.origin(entry)).take(LONGEST_CHAIN).collect()
    }

    fn origin(&mut self, entry: &Entry<'c, 'a>) -> Option<Entry<'c, 'a>> {
        let dwarf = entry.unit.dwarf;
        match entry
            .reference(gimli::DW_AT_abstract_origin)
            .or_else(|| entry.reference(gimli::DW_AT_specification))?
        {
            Reference::Unit(offset) => Some(Entry { unit: entry.unit.clone(), offset }),
            Reference::File(offset) => self.entry_in(dwarf, offset),
            Reference::Supplement(offset) => self.entry_in(dwarf.sup()?, offset),
        }
    }

    fn entry_in(&mut self, dwarf: &'c Dwarf<'a>, offset: DebugInfoOffset) -> Option<Entry<'c, 'a>> {
        let headers = self.headers.entry(dwarf).or_insert_with(|| {
            let mut units = dwarf.units();
            std::iter::from_fn(|| units.next().ok()?).collect()
        });
        let header = *headers[..headers.partition_point(|header| header.offset().0 <= offset.0)].last()?;
        Some(Entry { offset: offset.to_unit_offset(&header)?, unit: self.unit(dwarf, header, None)? })
    }

    fn unit(
        &mut self,
        dwarf: &'c Dwarf<'a>,
        header: gimli::UnitHeader<Slice<'a>>,
        parsed: Option<&gimli::Unit<Slice<'a>>>,
    ) -> Option<Rc<Unit<'c, 'a>>> {
        let key = key_of(&header);
        if let Some(known) = self.units.get(&key) {
            return Some(known.clone());
        }
        let mut unit = dwarf.unit(header).ok()?;
        // A split unit has its addresses from the program.
        parsed.inspect(|parsed| unit.copy_relocated_attributes(parsed));
        let unit = Rc::new(Unit::new(dwarf, unit));
        self.units.insert(key, unit.clone());
        Some(unit)
    }
}

fn key_of(header: &gimli::UnitHeader<Slice>) -> UnitKey {
    header.range_from(header.root_offset()..).map_or(0, |entries| entries.slice().as_ptr().addr())
}
