//! Tells whose an SQLite database is, by the names in its schema.

use memchr::memmem;

use super::Kind;
use crate::error::{Error, Result};
use crate::read::input::Input;

const TABLES: [(&str, Kind); 3] =
    [("StringIds", Kind::NsightExport), ("TARGET_INFO_", Kind::NsightExport), ("rocpd_info_", Kind::Rocpd)];

const PAGE_SIZE_OFFSET: usize = 16;
const LARGEST_PAGE: usize = 1 << 16;
/// The schema's root follows the file's header in the first page.
const ROOT_OFFSET: usize = 100;

pub(super) fn kind_by_tables(input: &mut Input) -> Result<Kind> {
    let page_size = match number::<2>(input.peek()?, PAGE_SIZE_OFFSET) {
        Some(1) | None => LARGEST_PAGE,
        Some(size) => size,
    };
    let mut page = Vec::new();
    input.read_into(&mut page, page_size)?;
    let mut children = itertools::sorted(children_of_root(&page));
    let mut pages_read = 1;
    loop {
        if let Some(&(_, kind)) = TABLES.iter().find(|own| memmem::find(&page, own.0.as_bytes()).is_some()) {
            return Ok(kind);
        }
        let Some(next) = children.find(|&child| child > pages_read) else { return Ok(Kind::Sqlite) };
        let gap = (next - pages_read - 1) as u64 * page_size as u64;
        input.skip(gap).map_err(|error| Error::input(&input.name, error))?;
        page.clear();
        input.read_into(&mut page, page_size)?;
        pages_read = next;
    }
}

fn number<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<usize> {
    let digits = bytes.get(offset..)?.first_chunk::<LENGTH>()?;
    Some(digits.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// The pages, counted from 1, that hold a schema which has outgrown the first.
fn children_of_root(page: &[u8]) -> Vec<usize> {
    const INTERIOR: u8 = 5;
    const CELL_COUNT: usize = ROOT_OFFSET + 3;
    const LAST_CHILD: usize = ROOT_OFFSET + 8;
    const CELL_OFFSETS: usize = ROOT_OFFSET + 12;
    if page.get(ROOT_OFFSET) != Some(&INTERIOR) {
        return Vec::new();
    }
    let cells = 0..number::<2>(page, CELL_COUNT).unwrap_or(0);
    let offsets = cells.filter_map(|cell| number::<2>(page, CELL_OFFSETS + 2 * cell));
    offsets.chain([LAST_CHILD]).filter_map(|offset| number::<4>(page, offset)).collect()
}
