//! Tables of counters, and the files that describe an architecture.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder =
        ranklens_fuzz::files(input, &["a.csv", "arch/architecture_groups.txt", "arch/event_map.txt"]);
    let arch = if folder.path().join("arch").exists() { " --arch @arch" } else { "" };
    let options = ["", " --procs 1,2,4", " --solver nnls --against @a.csv"][input.len() % 3];
    ranklens_fuzz::command(folder.path(), &format!("counters @a.csv --trials 3{arch}{options}"));
});
