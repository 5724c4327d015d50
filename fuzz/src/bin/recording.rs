//! Recordings of three ranks.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(
    input,
    &["run/symbols.json", "run/rank-0.0.events", "run/rank-1.0.events", "run/rank-2.0.events"]
));
