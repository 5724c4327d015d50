//! Commands over the pieces of a run, in bounded memory: in this process, or on a cluster.
//!
//! [`jobs`] splits a command into [`steps`], which [`Workers`] perform. Steps take and give bytes, so
//! whoever provides the workers need know nothing of runs.

mod answers;
mod diff;
mod jobs;
mod shelved;
mod sliced;
mod steps;
mod workers;

pub(crate) use answers::Request;
pub(crate) use diff::diff;
pub(crate) use jobs::Job;
pub(crate) use shelved::anomalies_on;
pub use steps::perform;
pub(crate) use workers::Local;
pub use workers::{Handle, Task, Workers};
