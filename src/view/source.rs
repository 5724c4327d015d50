//! Lines of the user's source code.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::analysis::divergence::sites::Place;

const EXTENSIONS: [&str; 15] =
    ["c", "h", "cc", "cpp", "cxx", "hpp", "hh", "cu", "f", "for", "f90", "f95", "f03", "f08", "rs"];

/// The numbered lines around a place, if its file is here. A recording may come from anyone, and
/// a report may go to anyone, so only source files are read.
pub(crate) fn source_lines(place: &Place, around: u32) -> Vec<(u32, String)> {
    let is_source = |path: &&Path| {
        path.is_file()
            && path
                .extension()
                .is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
    };
    let file = place.file.as_ref().map(Path::new).filter(is_source).and_then(|path| File::open(path).ok());
    let Some((file, line)) = file.zip(place.line) else { return Vec::new() };
    let lines = (1..=line.saturating_add(around))
        .zip(BufReader::new(file.take(64 << 20)).split(b'\n').map_while(Result::ok));
    let shown = lines.filter(|(number, _)| number.abs_diff(line) <= around);
    shown
        .map(|(number, text)| (number, String::from_utf8_lossy(&text).trim_end().chars().take(200).collect()))
        .collect()
}
