//! Chrome's trace events, as the files of two ranks.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(input, &["run/0.json", "run/1.json"]));
