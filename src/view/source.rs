//! Lines of the user's source code.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::model::Run;

/// A recording may come from anyone, and a report may go to anyone, so only source files are read.
const EXTENSIONS: [&str; 16] =
    ["c", "h", "cc", "cpp", "cxx", "hpp", "hh", "cu", "f", "for", "f90", "f95", "f03", "f08", "py", "rs"];
const MOST_BYTES: u64 = 64 << 20;
const MOST_COLUMNS: usize = 200;
/// An origin before the year 2001 is that of a clock which counts from the start of the machine.
const EARLIEST_ORIGIN: Duration = Duration::from_secs(1_000_000_000);

#[derive(Default)]
pub(crate) struct SourceFiles {
    /// Where relative paths start.
    pub folder: PathBuf,
    pub are_withheld: bool,
}

#[derive(Default, Serialize)]
pub(crate) struct Listing {
    /// With their numbers.
    pub lines: Vec<(u32, String)>,
    /// Why there are none, or why they may be other lines than those that ran.
    pub remark: Option<String>,
}

impl Listing {
    fn lacking(remark: impl Into<String>) -> Self {
        Self { lines: Vec::new(), remark: Some(remark.into()) }
    }
}

impl SourceFiles {
    /// The line of a call, with a few on either side.
    pub fn around_call(&self, run: Option<&Run>, file: Option<&str>, line: Option<u32>) -> Listing {
        const MARGIN: u32 = 3;
        self.listing(run, file, line.as_slice(), MARGIN)
    }

    /// The lines of a file that lie within `margin` of the `wanted` ones, which are in order.
    pub fn listing(&self, run: Option<&Run>, file: Option<&str>, wanted: &[u32], margin: u32) -> Listing {
        let Some((file, &last)) = file.zip(wanted.last()) else {
            return Listing::lacking(
                "The input has no source line for this. A recording has one if the code was built with -g.",
            );
        };
        let path = self.folder.join(file);
        if self.are_withheld {
            return Listing::lacking("This report was made without source text.");
        } else if !has_source_name(&path) {
            return Listing::lacking(format!(
                "{file} is not read, since its name is not that of a source file."
            ));
        }
        match read_around(&path, wanted, margin) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Listing::lacking(format!("The run names the file {file}, which was not found."))
            }
            Err(error) => Listing::lacking(format!("{file} could not be read: {error}.")),
            Ok(lines) if lines.last().is_none_or(|&(number, _)| number < last) => {
                Listing::lacking(format!("{file} has no line {last}, so it is not the file that was built."))
            }
            Ok(lines) => {
                let doubt = || format!("{file} was saved after the run began, so its lines may have moved.");
                Listing { lines, remark: run.is_some_and(|run| is_newer(&path, run)).then(doubt) }
            }
        }
    }
}

fn has_source_name(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

fn read_around(path: &Path, wanted: &[u32], margin: u32) -> io::Result<Vec<(u32, String)>> {
    // Opening a pipe would wait.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no plain file"));
    }
    let is_near = |number: u32| {
        let nearest = wanted.partition_point(|&line| line.saturating_add(margin) < number);
        wanted.get(nearest).is_some_and(|line| line.abs_diff(number) <= margin)
    };
    let numbers = 1..=wanted.last().map_or(0, |last| last.saturating_add(margin));
    let lines = numbers.zip(BufReader::new(File::open(path)?.take(MOST_BYTES)).split(b'\n'));
    let text = |line: Vec<u8>| String::from_utf8_lossy(&line).trim_end().chars().take(MOST_COLUMNS).collect();
    lines
        .filter(|own| own.1.is_err() || is_near(own.0))
        .map(|(number, line)| Ok((number, text(line?))))
        .collect()
}

fn is_newer(path: &Path, run: &Run) -> bool {
    let began = Duration::from_nanos(run.origin.max(0) as u64);
    let saved = path.metadata().and_then(|own| own.modified());
    began > EARLIEST_ORIGIN && saved.is_ok_and(|saved| saved > SystemTime::UNIX_EPOCH + began)
}
