//! Configurations of a study.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = ranklens_fuzz::files(input, &["study.yml"]);
    // The output exists, so the command stops before it opens the paths that the input names.
    ranklens_fuzz::command(folder.path(), "run @study.yml -o @study.yml");
});
