//! The one error type.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Why a command could not do its work. The message names the place, the cause and what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input cannot be read, or has no sensible meaning.
    #[error("{0}")]
    Input(String),
    /// The request itself is wrong.
    #[error("{0}")]
    Usage(String),
    /// A result could not be written.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn input(source: impl Display, cause: impl Display) -> Self {
        Self::Input(format!("{source}: {cause}"))
    }

    /// Adds to an error of output which output it was.
    pub(crate) fn naming(self, output: &Path) -> Self {
        match self {
            Self::Output(error) => {
                io::Error::new(error.kind(), format!("{}: {error}", output.display())).into()
            }
            other => other,
        }
    }
}
