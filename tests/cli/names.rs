//! A function of the program's own is not MPI's, whatever its name.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::{Bench, OPEN_MPI, tool};
use crate::program::items;
use crate::traces::with_body;

/// Each of two ranks works in a function for 2,000 steps, and meets the other after each. One step is slow.
fn trace(function: &str, barrier: &str) -> String {
    let (mut body, mut time) = (String::new(), 0);
    for step in 0..2000 {
        let slowest = if step == 1300 { 5000 } else { 99 };
        let (met, left) = (time + slowest, time + slowest + 1);
        body += &format!("12 {time} S a {function}; 12 {time} S b {function}; ");
        for (rank, done) in [("b", time + 99), ("a", met)] {
            body += &format!("13 {done} S {rank}; 12 {done} S {rank} {barrier}; ");
        }
        body += &format!("13 {left} S a; 13 {left} S b; ");
        time = left;
    }
    with_body(&body)
}

/// What a command says of a run, with the function's name replaced.
fn answer(command: &str, function: &str) -> Value {
    let bench = Bench::new();
    fs::write(bench.path("run"), trace(function, "MPI_Barrier")).unwrap();
    fs::write(bench.path("other"), trace("other", "MPI_Barrier")).unwrap();
    serde_json::from_str(&bench.json(command).to_string().replace(function, "F")).unwrap()
}

#[test]
fn no_answer_changes_with_the_name_of_a_function() {
    assert!(answer("waits run", "mpi_worker")["efficiency"]["parallel"].as_f64().unwrap() > 0.97);
    assert_eq!(answer("waits run", "mpi_worker")["total"], 4901.0);
    for command in ["summary run", "anomalies run", "waits run", "compare other run"] {
        let plain = answer(command, "labourer");
        assert_ne!(plain["findings"], json!([]), "{command}");
        for function in ["mpi_worker", "__mpi_utils_MOD_solve", "mpi_utils::solve", "PMPI_Send_halo"] {
            assert!(answer(command, function) == plain, "{command} with {function}");
        }
    }
}

#[test]
fn compare_matches_the_spellings_of_mpi_functions_and_of_no_others() {
    let bench = Bench::new();
    fs::write(bench.path("a"), trace("MPI_worker", "MPI_Barrier")).unwrap();
    for barrier in ["PMPI_Barrier", "MPI_Barrier()", "mpi_barrier_"] {
        fs::write(bench.path("b"), trace("PMPI_worker", barrier)).unwrap();
        let found = bench.json("compare a b");
        let paths = items(&found["paths"], "frames").into_iter().zip(items(&found["paths"], "verdict"));
        let expected = [("MPI_worker", "vanished"), ("PMPI_worker", "appeared"), ("MPI_Barrier", "same")];
        assert_eq!(json!(Vec::from_iter(paths)), json!(expected.map(|(name, verdict)| ([name], verdict))));
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_library_of_the_programs_own_keeps_its_frames() {
    let bench = Bench::new();
    let library = "#include <mpi.h>\nvoid mpi_worker(void) { MPI_Barrier(MPI_COMM_WORLD); }";
    let main = "#include <mpi.h>\nvoid mpi_worker(void);\nint main(void) { MPI_Init(0, 0); mpi_worker(); MPI_Finalize(); }";
    fs::write(bench.path("utils.c"), library).unwrap();
    fs::write(bench.path("main.c"), main).unwrap();
    let compiler = tool(OPEN_MPI, "mpicc");
    bench.shell(&format!("{compiler} -g -shared -fPIC utils.c -o libmpi_utils.so")).ok();
    bench.shell(&format!("{compiler} -g main.c ./libmpi_utils.so -o app")).ok();
    bench.record("", OPEN_MPI, 2, "./app").ok();
    let paths = &bench.json("compare run run")["paths"];
    assert!(items(paths, "frames").contains(&&json!(["main", "mpi_worker", "MPI_Barrier"])), "{paths}");
}
