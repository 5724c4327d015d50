//! The traces of two ranks with their definitions, or one merged trace.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let of_ranks =
        ["run/events.0.edf", "run/tautrace.0.0.0.trc", "run/events.1.edf", "run/tautrace.1.0.0.trc"];
    let is_merged = input.starts_with(b"0");
    ranklens_fuzz::analyse(input, if is_merged { &["run/tau.edf", "run/tau.trc"] } else { &of_ranks })
});
