//! OTF2 archives of two locations.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(
    input,
    &["a.otf2", "a.def", "a/0.def", "a/0.evt", "a/1.def", "a/1.evt"]
));
