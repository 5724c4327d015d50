//! UnQLite shards and their binary JSON. An input without a header is the pages from the first bucket on.

#![no_main]

const PAGE: usize = 512;
const MAGIC: &[u8] = b"unqlite\xDB\x7C\x27\x12";

fn with_header(pages: &[u8]) -> Vec<u8> {
    let mut file = vec![0; 2 * PAGE];
    file[..MAGIC.len()].copy_from_slice(MAGIC);
    // The size of a page, the mark of the map, its number of buckets, and the page of the only one.
    for (at, number) in [(19, PAGE as u32), (PAGE, 0xFA78_2DCB), (PAGE + 40, 1), (PAGE + 56, 2)] {
        file[at..at + 4].copy_from_slice(&number.to_be_bytes());
    }
    file.extend(pages);
    file.resize(file.len().next_multiple_of(PAGE), 0);
    file
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = if input.starts_with(MAGIC) { input.to_vec() } else { with_header(input) };
    ranklens_fuzz::ask(ranklens_fuzz::files(&file, &["run.unqlite"]).path(), "run.unqlite", input.len());
});
