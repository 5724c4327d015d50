//! Makes an answer of what a run has left in its folder.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use regex::Regex;
use xxhash_rust::xxh3::Xxh3;

use crate::analysis::bisection::answers::{Answer, Order, Outcome, Text};
use crate::error::{Error, Result};
use crate::folders::entries;
use crate::read::recording::folder::OUTPUT_SUFFIX;

/// What the command itself printed.
pub(super) const OUTPUT: &str = "output.txt";
pub(super) const ERRORS: &str = "errors.txt";
const COPY_PREFIX: &str = "file-";
/// All runs' texts are held in memory, so none may have more bytes of lines that count.
const LONGEST_TEXT: usize = 8 << 20;
/// As in `git bisect run`.
const CANNOT_JUDGE: i32 = 125;

/// Changes whenever a file is written: its inode, and the time of its last change.
pub(super) type Stamp = (u64, i64, i64);

/// A file that makes a [`Text`].
struct Source {
    /// As the user gets to see it.
    name: String,
    file: PathBuf,
    order: Order,
}

/// What counts as the answer.
pub(crate) struct Criteria {
    /// In place of the standard output.
    pub files: Vec<PathBuf>,
    pub keep: Vec<Regex>,
    pub ignore: Vec<Regex>,
    pub tolerance: f64,
    /// A command for the shell, in place of all that.
    pub judge: Option<String>,
}

fn copy_of(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("{COPY_PREFIX}{}", index + 1))
}

/// What a run's folder has beside its recording.
pub(super) fn own_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let copies = entries(folder).filter(|file| {
        let number = file.file_name().and_then(|name| name.to_str()?.strip_prefix(COPY_PREFIX));
        number.is_some_and(|number| number.parse::<usize>().is_ok())
    });
    let printed = printed(folder).into_iter().map(|source| source.file);
    printed.chain(copies).chain([folder.join(ERRORS)]).filter(|file| file.exists())
}

/// What the command printed, and then each rank.
fn printed(folder: &Path) -> Vec<Source> {
    let of_rank = |file: PathBuf| {
        let rank: u32 =
            file.file_name()?.to_str()?.strip_suffix(OUTPUT_SUFFIX)?.strip_prefix("rank-")?.parse().ok()?;
        Some((rank, file))
    };
    let ranks = entries(folder).filter_map(of_rank).sorted();
    let own = Source { name: "the command".into(), file: folder.join(OUTPUT), order: Order::None };
    let source = |(rank, file)| Source { name: format!("rank {rank}"), file, order: Order::OfRank };
    [own].into_iter().chain(ranks.map(source)).collect()
}

impl Criteria {
    pub(super) fn stamps(&self) -> Vec<Option<Stamp>> {
        let stamp =
            |file: &PathBuf| file.metadata().ok().map(|own| (own.ino(), own.ctime(), own.ctime_nsec()));
        self.files.iter().map(stamp).collect()
    }

    /// Keeps the files that the run has written. Any other is left from an earlier run.
    pub(super) fn keep_files(&self, folder: &Path, before: &[Option<Stamp>]) -> Result<()> {
        for (index, (file, stamp)) in self.files.iter().zip(self.stamps()).enumerate() {
            if stamp.is_some() && stamp != before[index] {
                fs::copy(file, copy_of(folder, index))
                    .map_err(|error| Error::input(file.display(), error))?;
            }
        }
        Ok(())
    }

    /// None if the user's command cannot tell.
    pub(super) fn judged(&self, command: &str, folder: &Path, status: u8) -> Result<Option<Outcome>> {
        let mut all = tempfile::tempfile()?;
        for Source { file, .. } in printed(folder) {
            io::copy(&mut File::open(file)?, &mut all)?;
        }
        all.rewind()?;
        let log = File::options().append(true).open(folder.join(ERRORS))?;
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).env("RANKLENS_STATUS", status.to_string());
        match shell.stdin(all).stdout(Stdio::from(log.try_clone()?)).stderr(log).status()?.code() {
            Some(CANNOT_JUDGE) => Ok(None),
            Some(code @ ..CANNOT_JUDGE) => Ok(Some(Outcome::Judged { is_good: code == 0 })),
            _ => Err(Error::input(
                "--judge",
                format_args!(
                    "its command could not be run, or was killed; see {}",
                    folder.join(ERRORS).display()
                ),
            )),
        }
    }

    pub(super) fn answer(&self, folder: &Path, outcome: Outcome) -> Result<Answer> {
        let of_file = |(index, file): (usize, &PathBuf)| Source {
            name: file.display().to_string(),
            file: copy_of(folder, index),
            order: Order::Fixed,
        };
        let sources = match outcome {
            Outcome::Status(_) if self.files.is_empty() => printed(folder),
            Outcome::Status(_) => self.files.iter().enumerate().map(of_file).collect(),
            // How far the other ranks had come is a matter of timing.
            _ => Vec::new(),
        };
        let text = |Source { name, file, order }| {
            let lines = self.lines(&file, order).map_err(|error| Error::input(&name, error))?;
            Ok(Text { name, lines, order })
        };
        Ok(Answer { outcome, texts: sources.into_iter().map(text).collect::<Result<_>>()? })
    }

    fn lines(&self, file: &Path, order: Order) -> io::Result<Vec<String>> {
        if !file.exists() {
            return Ok(vec!["(not written)".into()]);
        } else if order == Order::Fixed && is_binary(file)? {
            return Ok(vec![digest(file)?]);
        }
        let counts = |line: &str| {
            let matches = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(line));
            (self.keep.is_empty() || matches(&self.keep)) && !matches(&self.ignore)
        };
        let (mut lines, mut length) = (Vec::new(), 0);
        for line in io::BufRead::split(io::BufReader::new(File::open(file)?), b'\n') {
            let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
            if counts(&line) {
                length += line.len() + 1;
                lines.push(line);
            }
            if length > LONGEST_TEXT {
                return Err(io::Error::other(
                    "it has over 8 MiB of text; choose lines with --keep, or use --judge",
                ));
            }
        }
        Ok(lines)
    }
}

/// As `diff` and Git tell.
fn is_binary(file: &Path) -> io::Result<bool> {
    const INSPECTED_BYTES: u64 = 8000;
    let mut start = Vec::new();
    File::open(file)?.take(INSPECTED_BYTES).read_to_end(&mut start)?;
    Ok(start.contains(&0))
}

/// A line that no tolerance makes equal to another.
fn digest(file: &Path) -> io::Result<String> {
    let mut hasher = Xxh3::new();
    io::copy(&mut File::open(file)?, &mut hasher)?;
    let letters = hasher.digest().to_le_bytes().map(|byte| char::from(b'a' + byte % 26));
    Ok(format!("bytes with the digest {}", String::from_iter(letters)))
}
