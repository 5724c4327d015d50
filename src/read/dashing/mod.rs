//! DASHING's inputs: tables of counters as CSV or HDF5, folders that describe an architecture, and configurations.

pub(crate) mod config;
mod hdf5;
mod jobs;
mod series;
mod table;

use std::io::Read;
use std::path::Path;

pub(super) use jobs::dumps_in;
pub(crate) use table::is_table;

use super::{Input, foreign};
use crate::error::{Error, Result};
use crate::model::{Architecture, CounterTable};

/// A limit on a file's size, and its name.
type Limit = (u64, &'static str);
const TABLE: Limit = (256 << 20, "256 MiB");
/// The YAML parser takes quadratic time on deep nesting.
const SETTINGS: Limit = (64 << 10, "64 KiB");

/// Reads a file of CSV, or a folder of perf-dump's jobs.
pub(crate) fn read_table(path: &Path, procs: &[u32]) -> Result<CounterTable> {
    if path.is_dir() { jobs::read_jobs(path, procs) } else { table::read_csv(path, procs) }
}

fn text_of(path: &Path, (largest, limit): Limit) -> Result<String> {
    let (mut input, mut text) = (Input::open(path)?, String::new());
    foreign::refuse(&mut input)?;
    let length = input
        .by_ref()
        .take(largest + 1)
        .read_to_string(&mut text)
        .map_err(|error| Error::input(path.display(), format_args!("{error}; it must be UTF-8 text")))?;
    if length as u64 > largest {
        return Err(Error::input(path.display(), format_args!("it exceeds {limit}, which is the limit")));
    }
    // Its last number may lack digits.
    if let Some(damage) = input.damage {
        return Err(Error::input(path.display(), format_args!("the compressed data is damaged: {damage}")));
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn read_architecture(folder: &Path) -> Result<Architecture> {
    const EXCLUSIONS: &str = "exclude_groups.txt";
    let text = |name| text_of(&folder.join(name), TABLE);
    let (groups, map) = (text("architecture_groups.txt")?, text("event_map.txt")?);
    let excluded = if folder.join(EXCLUSIONS).exists() { text(EXCLUSIONS)? } else { String::new() };
    let resource = |line: &str| {
        line.split_once([',', ';', '\t'])
            .map_or((line.into(), false), |(name, shared)| (name.trim().to_owned(), shared.trim() == "1"))
    };
    let rule = |line: &str| {
        let (part, resources) = line.split_once("=>").unwrap_or((line, ""));
        (part.trim().to_lowercase(), resources.split(',').map(|name| name.trim().into()).collect())
    };
    let resources =
        lines(&groups).map(resource).filter(|(name, _)| !lines(&excluded).any(|other| other == name));
    Ok(Architecture {
        resources: resources.collect(),
        rules: lines(&map).map(rule).collect(),
        falls_back_on_names: true,
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn a_compressed_table_that_is_cut_is_refused() {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        encoder.write_all(b"region,procs,counter,value\nmain,1,Runtime,1234567\n").unwrap();
        let packed = encoder.finish().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &packed).unwrap();
        assert_eq!(read_table(file.path(), &[]).unwrap().regions[0].runtime, [1_234_567.0]);
        fs::write(&file, &packed[..packed.len() - 12]).unwrap();
        assert!(read_table(file.path(), &[]).is_err_and(|error| error.to_string().contains("is damaged")));
    }

    #[test]
    fn exclusions_may_be_absent_but_not_unreadable() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
        write("architecture_groups.txt", b"L1,0\n");
        write("event_map.txt", b"L1=>L1\n");
        assert_eq!(read_architecture(folder.path()).unwrap().resources, [("L1".to_owned(), false)]);
        write("exclude_groups.txt", b"\xFF\xFEL\x001\x00");
        assert!(read_architecture(folder.path()).unwrap_err().to_string().contains("UTF-8"));
    }
}
