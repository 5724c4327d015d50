//! Tests of the real program. Those that need more than Rust are ignored by a plain `cargo test`.

mod anomalies;
mod chimbuko;
mod chrome;
mod convert;
mod corpus_chimbuko;
mod corpus_paje;
mod counters;
mod damage;
mod diff;
mod dump;
mod follow;
mod help;
mod inputs;
mod layers;
mod mpi;
mod otf2;
mod outputs;
mod peer_pj_dump;
mod program;
mod record;
mod report;
mod summary;
mod terminal;
mod time_units;
mod traces;
mod waits;
