//! Places in the source, and the MPI calls that are made there.

use serde::{Deserialize, Serialize};

use super::words::short_name;
use crate::model::{CallId, Location, NameId, Names, bare};
use crate::settle::Calls;

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceLine {
    /// The source file or, without debug information, the module.
    pub file: Option<String>,
    /// The line, if it is known.
    pub line: Option<u32>,
}

impl SourceLine {
    pub(crate) fn of(location: Location, names: &Names) -> Self {
        let file = location.is_known().then(|| names.text(location.file).into());
        Self { file, line: (location.line > 0).then_some(location.line) }
    }

    /// Such as `solver.c:88`, or `libblas.so.3`.
    pub(crate) fn brief(&self) -> Option<String> {
        let file = self.file.as_ref()?.rsplit('/').next()?;
        Some(self.line.map_or(file.into(), |line| format!("{file}:{line}")))
    }

    /// A function that is here, for a sentence.
    pub(crate) fn after(&self, function: &str) -> String {
        let position = self.line.and(self.brief()).map(|position| format!(" ({position})"));
        format!("{}{}", short_name(function), position.unwrap_or_default())
    }
}

/// An MPI function, and where it was called.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct CallSite {
    pub call: String,
    #[serde(flatten)]
    pub at: SourceLine,
}

impl CallSite {
    pub fn of(call: CallId, calls: &Calls, names: &Names) -> Self {
        Self::at(calls.site(call), names)
    }

    pub fn at((function, location): (NameId, Location), names: &Names) -> Self {
        Self { call: bare(&names.text(function)).into(), at: SourceLine::of(location, names) }
    }

    /// Such as `MPI_Recv (halo.c:40)`.
    pub fn brief(&self) -> String {
        self.at.after(&self.call)
    }
}
