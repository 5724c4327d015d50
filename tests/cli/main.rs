//! Tests of the real program. Those that need more than Rust are ignored by a plain `cargo test`.

mod anomalies;
mod chimbuko;
mod corpus_chimbuko;
mod corpus_paje;
mod diff;
mod dump;
mod inputs;
mod layers;
mod mpi;
mod peer_pj_dump;
mod program;
mod record;
mod report;
mod summary;
mod traces;
