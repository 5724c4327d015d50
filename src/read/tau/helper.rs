//! Gets the contents of ADIOS2's files from a script of the Python package, which has the library.
//!
//! The script runs in a process of its own, so that a damaged file cannot take ours down with the library.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, SyncSender};

use serde::Deserialize;

use crate::error::{Error, Result};

/// Keeps the script's command line short, and the list of its arguments too small to be spilled.
const MOST_AT_ONCE: usize = 60;
/// Each is a Python with the library loaded.
const MOST_SCRIPTS: usize = 8;

/// The interpreter, and its script.
static HELPER: OnceLock<[OsString; 2]> = OnceLock::new();

/// Lets this process read TAU's ADIOS2 output.
pub fn read_adios_with(python: OsString, script: OsString) {
    HELPER.get_or_init(|| [python, script]);
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Variable {
    EventTimestamps,
    CommTimestamps,
    CounterValues,
}

/// What one file holds.
#[derive(Default)]
pub(super) struct Contents {
    pub attributes: BTreeMap<String, String>,
    /// How many the job had, or 0.
    pub ranks: u32,
    /// The rows that one writer gave a variable in one step, in order of steps.
    pub blocks: Vec<(Variable, Vec<u64>)>,
    /// Why the rest could not be read.
    pub fault: Option<String>,
}

/// A line of JSON from the script.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    NoLibrary(String),
    Names {
        attributes: BTreeMap<String, String>,
        ranks: u32,
    },
    /// So many numbers follow the line.
    Block(Variable, usize),
    /// Ends a file, with its fault.
    End(Option<String>),
}

/// Hands over the contents of each output in turn. Several scripts read ahead meanwhile, each every n-th output.
pub(super) fn read(outputs: &[PathBuf], mut take: impl FnMut(&PathBuf, Contents)) -> Result<()> {
    let scripts = rayon::current_num_threads().min(MOST_SCRIPTS).min(outputs.len());
    std::thread::scope(|scope| {
        let start = |first: usize| {
            let share = Vec::from_iter(outputs.iter().skip(first).step_by(scripts).cloned());
            let (sender, receiver) = mpsc::sync_channel(0);
            (receiver, scope.spawn(move || read_share(&share, &sender)))
        };
        let (receivers, readers): (Vec<_>, Vec<_>) = (0..scripts).map(start).unzip();
        for (output, receiver) in outputs.iter().zip(receivers.iter().cycle()) {
            crate::interrupt::check().map_err(|error| Error::input(output.display(), error))?;
            let Ok(contents) = receiver.recv() else { break };
            take(output, contents);
        }
        drop(receivers);
        readers.into_iter().try_for_each(|reader| reader.join().expect("reading does not panic"))
    })
}

fn read_share(outputs: &[PathBuf], sender: &SyncSender<Contents>) -> Result<()> {
    let refuse = |cause: String| Error::input(outputs[0].display(), cause);
    let [python, script] = HELPER.get().ok_or_else(|| {
        refuse(lacking(
            "which comes only with the Python package; then use the ranklens command that it installs",
        ))
    })?;
    let mut rest = outputs;
    while !rest.is_empty() {
        let batch = &rest[..rest.len().min(MOST_AT_ONCE)];
        let mut command = Command::new(python);
        command.arg(script).args(batch).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child =
            command.spawn().map_err(|error| refuse(format!("cannot start {}: {error}", python.display())))?;
        let done =
            receive_all(&mut BufReader::new(child.stdout.take().expect("it is piped")), batch.len(), sender);
        child.kill().and_then(|()| child.wait()).ok();
        rest = rest.get(done.map_err(refuse)?..).unwrap_or_default();
    }
    Ok(())
}

fn lacking(why: &str) -> String {
    format!("this is TAU's ADIOS2 output; run pip install adios2 for the ADIOS2 library, {why}")
}

/// Returns how many outputs were dealt with before the script ended, which is at least one; or more than all, if nobody
/// wants the rest.
fn receive_all(
    pipe: &mut impl BufRead,
    outputs: usize,
    sender: &SyncSender<Contents>,
) -> Result<usize, String> {
    for done in 1..=outputs {
        let mut contents = Contents::default();
        let has_ended = receive(pipe, &mut contents)?;
        if !has_ended {
            contents.fault = Some("the ADIOS2 library crashed or hung on it".into());
        }
        if sender.send(contents).is_err() {
            return Ok(usize::MAX);
        } else if !has_ended {
            return Ok(done);
        }
    }
    Ok(outputs)
}

/// Tells whether the script got to the end of the file.
fn receive(pipe: &mut impl BufRead, contents: &mut Contents) -> Result<bool, String> {
    /// Smaller than the pipe's buffer, so that no system call writes to numbers that may be spilled.
    const PIECE: usize = 4096;
    loop {
        let mut line = String::new();
        let Some(line) = pipe.read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok()) else {
            return Ok(false);
        };
        match line {
            Line::NoLibrary(error) => return Err(lacking(&format!("which Python cannot load ({error})"))),
            Line::Names { attributes, ranks } => (contents.attributes, contents.ranks) = (attributes, ranks),
            Line::Block(variable, count) => {
                let mut numbers = vec![0; count];
                let mut pieces = bytemuck::cast_slice_mut(&mut numbers).chunks_mut(PIECE);
                if pieces.any(|piece| Read::read_exact(pipe, piece).is_err()) {
                    return Ok(false);
                }
                contents.blocks.push((variable, numbers));
            }
            Line::End(fault) => {
                contents.fault = fault;
                return Ok(true);
            }
        }
    }
}
