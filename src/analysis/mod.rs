//! Analyses: model in, typed results out. They know no format, do no I/O, and do not import each other.

pub(crate) mod anomalies;
pub(crate) mod bisection;
pub(crate) mod checks;
pub(crate) mod comparison;
pub(crate) mod contents;
pub(crate) mod counters;
pub(crate) mod divergence;
pub(crate) mod hang;
pub(crate) mod phase;
pub(crate) mod scaling;
pub(crate) mod steps;
pub(crate) mod timeline;
pub(crate) mod waits;
pub(crate) mod window;

// What any analysis may use.
pub(crate) mod bill;
pub(crate) mod cut;
pub(crate) mod events;
pub(crate) mod frames;
pub(crate) mod period;
pub(crate) mod places;
pub(crate) mod ranks;
pub(crate) mod sample_sums;
pub(crate) mod sampled;
pub(crate) mod slices;
pub(crate) mod total;
pub(crate) mod words;
