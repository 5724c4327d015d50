//! The entries of the debug information. They do not say what they lie within, so their unit is scanned for that.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use addr2line::gimli::{self, AttributeValue, DebugInfoOffset, DwAt, DwTag, UnitOffset};

use super::names::{Language, is_region};

pub(super) type Slice<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;
pub(super) type Dwarf<'a> = gimli::Dwarf<Slice<'a>>;

const SCOPES: [DwTag; 6] = [
    gimli::DW_TAG_subprogram,
    gimli::DW_TAG_namespace,
    gimli::DW_TAG_module,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_union_type,
];

pub(super) struct Unit<'c, 'a> {
    pub dwarf: &'c Dwarf<'a>,
    pub language: Language,
    unit: gimli::Unit<Slice<'a>>,
    outline: OnceCell<Outline>,
}

#[derive(Default)]
struct Outline {
    /// Each scope that lies within another, and that other. In order.
    nesting: Vec<(UnitOffset, UnitOffset)>,
    /// The functions that have code, or are inlined somewhere.
    definitions: Vec<UnitOffset>,
    /// For a function that is inlined, its copy with code of its own.
    bodies: HashMap<Reference, UnitOffset>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reference {
    Unit(UnitOffset),
    File(DebugInfoOffset),
    Supplement(DebugInfoOffset),
}

impl Reference {
    fn of(value: AttributeValue<Slice>) -> Option<Self> {
        match value {
            AttributeValue::UnitRef(offset) => Some(Self::Unit(offset)),
            AttributeValue::DebugInfoRef(offset) => Some(Self::File(offset)),
            AttributeValue::DebugInfoRefSup(offset) => Some(Self::Supplement(offset)),
            _ => None,
        }
    }
}

impl<'c, 'a> Unit<'c, 'a> {
    pub fn new(dwarf: &'c Dwarf<'a>, unit: gimli::Unit<Slice<'a>>) -> Self {
        let root = unit.entry(unit.header.root_offset()).ok();
        let language = match root.and_then(|root| root.attr_value(gimli::DW_AT_language)) {
            Some(AttributeValue::Language(language)) => Language::of_unit(language),
            _ => Language::Unknown,
        };
        Self { dwarf, language, unit, outline: OnceCell::new() }
    }

    fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| self.scan().unwrap_or_default())
    }

    fn scan(&self) -> gimli::Result<Outline> {
        let (mut outline, mut entries) = (Outline::default(), self.unit.entries_raw(None)?);
        let mut open: Vec<(isize, UnitOffset)> = Vec::new();
        while !entries.is_empty() {
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            let Some(form) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(form.attributes())?;
            while open.pop_if(|(outer, _)| *outer >= depth).is_some() {}
            if !SCOPES.contains(&form.tag()) {
                continue;
            }
            outline.nesting.extend(open.last().map(|&(_, scope)| (offset, scope)));
            open.push((depth, offset));
            let has = |name| form.attributes().iter().any(|attribute| attribute.name() == name);
            let has_code = has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges);
            if form.tag() == gimli::DW_TAG_subprogram && (has_code || has(gimli::DW_AT_inline)) {
                outline.definitions.push(offset);
            }
            if has_code
                && let Some(origin) =
                    self.unit.entry(offset)?.attr_value(gimli::DW_AT_abstract_origin).and_then(Reference::of)
            {
                outline.bodies.entry(origin).or_insert(offset);
            }
        }
        Ok(outline)
    }
}

#[derive(Clone)]
pub(super) struct Entry<'c, 'a> {
    pub unit: Rc<Unit<'c, 'a>>,
    pub offset: UnitOffset,
}

impl<'a> Entry<'_, 'a> {
    pub fn tag(&self) -> Option<DwTag> {
        Some(self.unit.unit.entry(self.offset).ok()?.tag())
    }

    pub fn is_function(&self) -> bool {
        self.tag() == Some(gimli::DW_TAG_subprogram)
    }

    pub fn reference(&self, name: DwAt) -> Option<Reference> {
        Reference::of(self.value(name)?)
    }

    fn value(&self, name: DwAt) -> Option<AttributeValue<Slice<'a>>> {
        self.unit.unit.entry(self.offset).ok()?.attr_value(name)
    }

    pub fn text(&self, name: DwAt) -> Option<&'a str> {
        self.unit.dwarf.attr_string(&self.unit.unit, self.value(name)?).ok()?.to_string().ok()
    }

    pub fn first_address(&self) -> Option<u64> {
        let Unit { dwarf, unit, .. } = &*self.unit;
        Some(dwarf.die_ranges(unit, &unit.entry(self.offset).ok()?).ok()?.next().ok()??.begin)
    }

    /// The address of a copy of this function that is not inlined.
    pub fn body(&self) -> Option<u64> {
        self.first_address().filter(|_| self.is_function()).or_else(|| {
            let function =
                self.reference(gimli::DW_AT_abstract_origin).unwrap_or(Reference::Unit(self.offset));
            self.at(*self.unit.outline().bodies.get(&function)?).first_address()
        })
    }

    pub fn scope(&self) -> Option<Self> {
        let nesting = &self.unit.outline().nesting;
        let found = nesting.binary_search_by_key(&self.offset, |&(inner, _)| inner).ok()?;
        Some(self.at(nesting[found].1))
    }

    /// The last function that begins before this one in the same source file. Lambdas may have ended by then.
    pub fn function_before(&self) -> Option<Self> {
        let (file, line) = self.place()?;
        let functions = self.unit.outline().definitions.iter().map(|&offset| self.at(offset));
        let before = functions.filter_map(|function| {
            let (its_file, its_line) = function.place()?;
            (its_file == file && its_line <= line && function.is_named()).then_some((its_line, function))
        });
        Some(before.max_by_key(|(line, _)| *line)?.1)
    }

    fn is_named(&self) -> bool {
        let declaration = self.specification().unwrap_or_else(|| self.clone());
        declaration.text(gimli::DW_AT_name).is_some_and(|name| !is_region(name))
            && !declaration
                .scope()
                .is_some_and(|class| class.scope().is_some_and(|outer| outer.is_function()))
    }

    /// A definition states only what differs from its declaration.
    fn place(&self) -> Option<(u64, u64)> {
        let number = |name| match self.value(name).or_else(|| self.specification()?.value(name))? {
            AttributeValue::FileIndex(file) => Some(file),
            other => other.udata_value(),
        };
        Some((number(gimli::DW_AT_decl_file)?, number(gimli::DW_AT_decl_line)?))
    }

    fn specification(&self) -> Option<Self> {
        let Reference::Unit(offset) = self.reference(gimli::DW_AT_specification)? else { return None };
        Some(self.at(offset))
    }

    fn at(&self, offset: UnitOffset) -> Self {
        Self { unit: self.unit.clone(), offset }
    }
}
