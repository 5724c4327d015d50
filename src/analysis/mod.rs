//! Analyses: model in, plain results out. They know no format and do no I/O.

pub(crate) mod messages;
pub(crate) mod profile;
pub(crate) mod summary;
pub(crate) mod words;
