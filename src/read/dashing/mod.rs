//! DASHING's inputs: tables of counters, folders that describe an architecture, and configurations.

pub(crate) mod config;
mod table;

use std::io::Read;
use std::path::Path;

pub(crate) use table::{is_table, read_table};

use super::Input;
use crate::error::{Error, Result};
use crate::model::Architecture;

const LARGEST: u64 = 256 << 20;

fn text_of(path: &Path) -> Result<String> {
    let mut text = String::new();
    let length = Input::open(path)?
        .take(LARGEST + 1)
        .read_to_string(&mut text)
        .map_err(|error| Error::input(path.display(), format_args!("{error}; it must be UTF-8 text")))?;
    if length as u64 > LARGEST {
        return Err(Error::input(path.display(), "it exceeds 256 MiB, which is the limit"));
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

pub(crate) fn read_architecture(folder: &Path) -> Result<Architecture> {
    let (groups, map) =
        (text_of(&folder.join("architecture_groups.txt"))?, text_of(&folder.join("event_map.txt"))?);
    let excluded = text_of(&folder.join("exclude_groups.txt")).unwrap_or_default();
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
