//! The HDF5 files of perf-dump's jobs.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let names = ["jobs/00/perf-dump.2.h5", "jobs/00/perf-dump.4.h5", "jobs/01/perf-dump.2.h5"];
    let options = ["", " --json --procs 4,2", " --against @jobs --pair solve solve"][input.len() % 3];
    ranklens_fuzz::command(
        ranklens_fuzz::files(input, &names).path(),
        &format!("counters @jobs --trials 3{options}"),
    );
});
