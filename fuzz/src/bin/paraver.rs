//! A Paraver trace, with its labels and its names.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(
    input,
    &["run/a.prv", "run/a.pcf", "run/a.row"]
));
