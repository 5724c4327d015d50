//! Tests of the real program. Those that need more than Rust are ignored by a plain `cargo test`.

mod anomalies;
mod chimbuko;
mod corpus_chimbuko;
mod corpus_paje;
mod dump;
mod report;
mod inputs;
mod layers;
mod peer_pj_dump;
mod program;
mod summary;
mod traces;
