//! Analyses: model in, plain results out. They know no format and do no I/O.

pub(crate) mod anomalies;
pub(crate) mod comparison;
pub(crate) mod contents;
pub(crate) mod counters;
pub(crate) mod cut;
pub(crate) mod digest;
pub(crate) mod divergence;
pub(crate) mod events;
mod fingerprint;
pub(crate) mod frames;
pub(crate) mod link_index;
pub(crate) mod messages;
pub(crate) mod mpi_calls;
pub(crate) mod profile;
pub(crate) mod ranks;
pub(crate) mod summary;
pub(crate) mod timeline;
pub(crate) mod total;
pub(crate) mod waits;
pub(crate) mod window;
pub(crate) mod words;
