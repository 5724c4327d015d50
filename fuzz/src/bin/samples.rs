//! Sampled recordings of one rank.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(
    input,
    &["run/symbols.json", "run/rank-0.0.events", "run/rank-0.samples"]
));
