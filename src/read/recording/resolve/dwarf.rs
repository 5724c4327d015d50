//! Finds the lines and the inlined functions at an address in the debug information.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use addr2line::gimli::{self, DwarfPackageSections, DwarfSections, DwoId, RunTimeEndian, SectionId};
use addr2line::{Context, SplitDwarfLoad};
use object::{Object, ObjectSection};

use super::SourceFrame;
use super::declarations::{Declarations, Named};
use super::entries::Slice;
use super::files::{Binary, Elf, as_path};
use super::table::Table;

/// These describe variables and macros, and are often the largest.
const UNUSED: [SectionId; 6] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugNames,
    SectionId::DebugTypes,
];

/// The frames at each address, the innermost first. None without debug information.
pub(super) fn frames_at(
    binary: &Binary,
    separate: Option<&Binary>,
    debug_root: &Path,
    table: &Table,
    addresses: &[u64],
) -> Option<Vec<Vec<SourceFrame>>> {
    let holder = separate.unwrap_or(binary);
    let elf = holder.elf().filter(|elf| elf.section_by_name(".debug_info").is_some())?;
    let (supplement, package) = (holder.supplement(debug_root), binary.package());
    let own = used_sections(&elf)?;
    let common = supplement.as_ref().and_then(Binary::elf);
    let common = common.and_then(|elf| used_sections(&elf));
    let package = package.as_ref().and_then(Binary::elf);
    let package = package.and_then(|elf| DwarfPackageSections::load(|id| section(&elf, id.dwo_name())).ok());
    let split_files = OnceCell::new();

    let endian = endian(&elf);
    let context =
        Context::from_dwarf(own.borrow_with_sup(common.as_ref(), |bytes| Slice::new(bytes, endian))).ok()?;
    let package = package
        .as_ref()
        .and_then(|it| it.borrow(|bytes| Slice::new(bytes, endian), Slice::new(&[], endian)).ok());
    let split_units = || addresses.iter().flat_map(|&address| context.preload_units(address));
    for (wanted, take) in split_units() {
        if let Some(Ok(Some(unit))) = package.as_ref().map(|it| it.find_cu(wanted.dwo_id, &wanted.parent)) {
            take(Some(Arc::new(unit))).ok();
        }
    }
    let split_files =
        split_files.get_or_init(|| read_split_files(split_units().map(|(wanted, _)| wanted), binary));
    for (wanted, take) in split_units() {
        let sections = split_files.get(&wanted.dwo_id).and_then(Option::as_ref);
        take(sections.and_then(|sections| split_unit(sections, &wanted, endian))).ok();
    }

    let mut declarations = Declarations::new(table);
    Some(addresses.iter().map(|&address| inlined_at(&context, &mut declarations, address)).collect())
}

pub(super) fn endian(elf: &Elf) -> RunTimeEndian {
    if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
}

fn used_sections<'a>(elf: &Elf<'a>) -> Option<DwarfSections<Cow<'a, [u8]>>> {
    DwarfSections::load(|id| section(elf, (!UNUSED.contains(&id)).then(|| id.name()))).ok()
}

/// A section that cannot be read counts as empty.
fn section<'a>(elf: &Elf<'a>, name: Option<&str>) -> gimli::Result<Cow<'a, [u8]>> {
    let section = name.and_then(|name| elf.section_by_name(name));
    Ok(section.and_then(|section| section.uncompressed_data().ok()).unwrap_or_default())
}

/// `-gsplit-dwarf` leaves a file beside each object file. They may have moved with the program.
fn read_split_files<'a>(
    units: impl Iterator<Item = SplitDwarfLoad<Slice<'a>>>,
    binary: &Binary,
) -> HashMap<DwoId, Option<DwarfSections<Vec<u8>>>> {
    let read = |unit: &SplitDwarfLoad<Slice<'a>>| {
        let name = as_path(unit.path?.slice());
        let built = as_path(unit.comp_dir.map_or(&[], |folder| folder.slice())).join(name);
        let file =
            Binary::open(&built).or_else(|| Binary::open(&binary.path.with_file_name(name.file_name()?)))?;
        let elf = file.elf()?;
        DwarfSections::load(|id| section(&elf, id.dwo_name()).map(Cow::into_owned)).ok()
    };
    let mut files = HashMap::new();
    for unit in units {
        files.entry(unit.dwo_id).or_insert_with(|| read(&unit));
    }
    files
}

/// None if the file is of another build.
fn split_unit<'a>(
    sections: &'a DwarfSections<Vec<u8>>,
    wanted: &SplitDwarfLoad<Slice<'a>>,
    endian: RunTimeEndian,
) -> Option<Arc<gimli::Dwarf<Slice<'a>>>> {
    let mut dwarf = sections.borrow(|bytes| Slice::new(bytes, endian));
    dwarf.make_dwo(&wanted.parent);
    let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
    (unit.dwo_id == Some(wanted.dwo_id)).then(|| Arc::new(dwarf))
}

fn inlined_at<'c, 'a>(
    context: &'c Context<Slice<'a>>,
    declarations: &mut Declarations<'c, 'a>,
    address: u64,
) -> Vec<SourceFrame> {
    let Some(unit) = context.find_dwarf_and_unit(address).skip_all_loads() else { return Vec::new() };
    let (mut found, mut inlined) = (context.find_frames(address).skip_all_loads().ok(), Vec::new());
    while let Some(Ok(Some(frame))) = found.as_mut().map(|found| found.next()) {
        inlined.push(frame);
    }
    let mut frames: Vec<SourceFrame> = Vec::new();
    for (depth, frame) in inlined.iter().enumerate() {
        let is_outermost = depth + 1 == inlined.len();
        let Named { name, is_region, is_discarded } =
            declarations.name(unit, frame, is_outermost.then_some(address));
        if is_discarded {
            return Vec::new();
        }
        // clang wraps a region in further functions, which all bear the name of the one that it came from.
        let is_wrapper = is_region && frames.last().is_some_and(|inner| inner.function == name);
        if !is_wrapper && (name.is_some() || is_outermost) {
            let location = frame.location.as_ref();
            frames.push(SourceFrame {
                function: name,
                file: location.and_then(|location| location.file).map(String::from),
                line: location.and_then(|location| location.line).unwrap_or(0),
            });
        }
    }
    frames
}
