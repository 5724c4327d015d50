//! DASHING's inputs: tables of counters, folders that describe an architecture, and configurations.

pub(crate) mod config;
mod table;

use std::io::Read;
use std::path::Path;

pub(crate) use table::{is_table, read_table};

use super::Input;
use crate::error::{Error, Result};
use crate::model::Architecture;

/// A limit on a file's size, and its name.
type Limit = (u64, &'static str);
const TABLE: Limit = (256 << 20, "256 MiB");
/// The YAML parser takes quadratic time on deep nesting.
const SETTINGS: Limit = (64 << 10, "64 KiB");

fn text_of(path: &Path, (largest, limit): Limit) -> Result<String> {
    let mut text = String::new();
    let length = Input::open(path)?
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
