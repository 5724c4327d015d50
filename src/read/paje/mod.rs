//! The Paje engine.
//!
//! The input is taken in batches. Each goes through three parallel stages, while the next is
//! read: its chunks are decoded ([`batches`]); shards collect each track's changes ([`lanes`]), play
//! them ([`simulate`]) and pair links ([`matching`]); and the pairs are put in order ([`link_blocks`]).

mod batches;
mod copy;
mod decode;
mod decoded;
mod definitions;
mod engine;
mod format;
mod header;
mod infer;
mod lanes;
mod layout;
mod lifetimes;
mod line;
mod link_blocks;
mod matching;
mod memo;
mod number;
mod problems;
mod registry;
mod scope;
mod simulate;
#[cfg(test)]
mod tests;
mod tokens;
mod used_keys;

pub(super) use format::Paje;
pub(crate) use problems::pj_dump_refuses;

use super::stored::HiddenRow;
use super::{Input, Sink};
use crate::error::Result;
use crate::model::{Run, TimeUnit};

/// How to read where pj_dump departs from what the trace says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rules {
    #[default]
    Faithful,
    /// Variables have 32 bits, long times are rounded twice, the trace ends at its last line, a
    /// destroyed container hears nothing more, and no link is inferred.
    PjDump,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub rules: Rules,
    /// Without this, rows are simulated and checked, and most are then dropped.
    pub keep_rows: bool,
    pub user_fields: bool,
    /// Old field names are no problem.
    pub expect_old_names: bool,
    /// Links that lack an end are no problem.
    pub expect_incomplete_links: bool,
    /// Valid input that pj_dump cannot read is a problem.
    pub note_limits_of_pj_dump: bool,
    /// pj_dump's `-i`: a push or a pop cuts the state around it.
    pub flatten: bool,
    /// pj_dump's `-a`.
    pub stop_at: Option<f64>,
    /// Collect [`Reading::instants`].
    pub instants: bool,
    /// Collect [`Reading::hidden`], which needs `user_fields`.
    pub hidden_rows: bool,
    /// Goes over what the trace says or suggests.
    pub time_unit: Option<TimeUnit>,
    /// Bytes in a batch.
    pub batch_size: usize,
    /// Bytes in a chunk, if not chosen by the number of threads.
    pub chunk_size: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            rules: Rules::Faithful,
            keep_rows: true,
            user_fields: false,
            expect_old_names: false,
            expect_incomplete_links: false,
            note_limits_of_pj_dump: false,
            flatten: false,
            stop_at: None,
            instants: false,
            hidden_rows: false,
            time_unit: None,
            batch_size: 4 << 20,
            chunk_size: None,
        }
    }
}

impl Options {
    /// For [`stream`], where a batch is how far disorder may reach.
    pub fn streaming() -> Self {
        Self { batch_size: 8 << 20, ..Self::default() }
    }
}

pub(crate) struct Reading {
    pub run: Run,
    /// The distinct times of all lines, ascending.
    pub instants: Vec<f64>,
    /// What a trace that `convert` wrote says beside its rows.
    pub hidden: Vec<HiddenRow>,
}

pub(crate) fn read(input: Input, options: &Options) -> Result<Reading> {
    engine::run(input, options, None)
}

/// Reads in bounded memory. The run that is returned has only the rows that `sink` did not get.
pub(crate) fn stream(input: Input, options: &Options, sink: Sink) -> Result<Reading> {
    engine::run(input, options, Some(sink))
}
