//! TAU's traces: records in `.trc` files with their definitions in `.edf` files, or arrays in ADIOS2's files.

mod adios;
mod assembly;
mod definitions;
mod files;
mod helper;
mod messages;
mod player;
mod records;
mod traces;

use std::path::{Path, PathBuf};

use self::files::Source;
pub use self::helper::read_adios_with;
use self::records::Layout;
use super::format::{Claim, Format, Unsettled};
use super::input::{Files, Input};
use crate::error::{Error, Result};
use crate::model::ProblemKind;

const BAD_RECORD: &ProblemKind = &ProblemKind { name: "bad-record", action: "skipped it" };

pub(super) struct Tau;

impl Format for Tau {
    fn claim(&self, input: &mut Input) -> Result<Claim> {
        let start = input.peek()?;
        Ok(Claim::surely_if(
            Layout::of(start).is_some() || definitions::has_mark(start) || adios::has_mark(start),
        ))
    }

    fn claims_name(&self, file: &Path) -> bool {
        files::thread_in_name(file).is_some()
    }

    /// TAU writes into the program's own folder, and ADIOS2 adds JSON of its own.
    fn minds_other_files(&self) -> bool {
        false
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        files::companions(path)
    }

    fn runs_among(&self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        files::runs_among(files)
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        let path = Path::new(&input.name);
        if !path.is_file() {
            let cause = "a trace of TAU has several files, and cannot come through a pipe; name its folder";
            return Err(Error::input(&input.name, cause));
        }
        read(path)
    }

    fn read_folder(&self, Files { source, paths, .. }: Files) -> Result<Unsettled> {
        match &files::runs_among(paths)[..] {
            [] => Err(Error::input(source.display(), files::NO_TRACE)),
            [only] => read(only),
            runs if runs.contains(&source) => read(&source),
            [first, ..] => Err(Error::input(
                source.display(),
                format_args!("it holds several runs; name one, such as {}", first.display()),
            )),
        }
    }
}

fn read(path: &Path) -> Result<Unsettled> {
    match Source::of(path)? {
        Source::Traces(traces) => traces::read(&traces),
        Source::Adios(outputs) => adios::read(&outputs),
    }
}
