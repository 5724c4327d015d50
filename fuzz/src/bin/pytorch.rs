//! The files of three ranks of distributed PyTorch.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(
    input,
    &["run/0.json", "run/1.json", "run/2.json"]
));
