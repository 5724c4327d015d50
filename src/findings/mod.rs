//! Joins the results of the analyses, ranks what stands out, and puts it into words.
//!
//! The command line, the page and Python all take their answers from here.

pub(crate) mod anomalies;
pub(crate) mod bisection;
mod bottlenecks;
mod caveats;
mod changes;
mod checks;
pub(crate) mod comparison;
pub(crate) mod counters;
mod culprits;
pub(crate) mod divergence;
pub(crate) mod evidence;
mod files;
mod finding;
pub(crate) mod gathering;
pub(crate) mod growth;
pub(crate) mod hang;
mod headline;
mod holdups;
pub(crate) mod inquiry;
pub(crate) mod parties;
pub(crate) mod patterns;
pub(crate) mod phase;
pub(crate) mod races;
pub(crate) mod ranking;
pub(crate) mod remarks;
mod retold;
mod rhythm;
pub(crate) mod scaling;
pub(crate) mod stalls;
pub(crate) mod summary;
mod threads;
mod timing;
mod victims;
pub(crate) mod waits;

pub use self::finding::Finding;
