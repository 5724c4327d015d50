//! Two ranks of a DUMPI run, with CSMPI's stacks and symbols for the first.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ranklens_fuzz::analyse(
    input,
    &["run/a-0000.bin", "run/a-0001.bin", "run/rank_0.csmpi", "run/rank_0.symtab", "run/a.meta"]
));
