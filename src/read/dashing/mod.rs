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
        .take(largest + 1)
        .read_to_string(&mut text)
        .map_err(|error| Error::input(path.display(), format_args!("{error}; it must be UTF-8 text")))?;
    if length as u64 > largest {
        return Err(Error::input(path.display(), format_args!("it exceeds {limit}, which is the limit")));
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn read_architecture(folder: &Path) -> Result<Architecture> {
    let text = |name| text_of(&folder.join(name), TABLE);
    let (groups, map) = (text("architecture_groups.txt")?, text("event_map.txt")?);
    let excluded = text("exclude_groups.txt").unwrap_or_default();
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
