//! Joins the results of the analyses, ranks what stands out, and puts it into words.
//!
//! The command line, the page and Python all take their answers from here.

pub(crate) mod divergence;
mod finding;
pub(crate) mod races;
pub(crate) mod waits;

pub use self::finding::Finding;
