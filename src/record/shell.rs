//! Looks into the scripts of a command for the programs that they may start.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use itertools::Itertools;

use super::library::is_launcher;

const LONGEST_SCRIPT: u64 = 64 << 10;

/// The text of the script that a word names, or the word itself, as after `sh -c`.
fn text_of(word: &OsStr) -> Option<String> {
    let path = which::which(word).unwrap_or_else(|_| PathBuf::from(word));
    match path.metadata() {
        Ok(found) if found.is_file() && found.len() <= LONGEST_SCRIPT => fs::read_to_string(path).ok(),
        Ok(_) => None,
        Err(_) => word.to_str().map(String::from),
    }
}

fn words_in(words: &[OsString]) -> Vec<OsString> {
    let texts =
        Vec::from_iter(words.iter().filter(|word| !is_launcher(word)).filter_map(|word| text_of(word)));
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
    let words = lines
        .flat_map(|line| line.split(|letter: char| letter.is_whitespace() || "\"'`;&|()=".contains(letter)));
    words.unique().filter(|word| which::which(word).is_ok()).map(OsString::from).collect()
}

/// The programs that the command's scripts name, and the scripts that those start.
pub(super) fn programs_named_by(command: &[OsString]) -> Vec<OsString> {
    let named = words_in(command);
    let deeper = words_in(&named);
    named.into_iter().chain(deeper).unique().collect()
}
