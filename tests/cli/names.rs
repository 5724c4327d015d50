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
        for function in
            ["mpi_worker", "__mpi_utils_MOD_solve", "mpi_utils::solve", "PMPI_Send_halo", "mpi_send<double>"]
        {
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

/// Both ranks meet, work for 500 and 400, and meet again, all within one function.
fn around_all_work(function: &str, meeting: &str) -> String {
    let of_rank = |(rank, done)| {
        format!(
            "12 0 S {rank} {function}; 12 0 S {rank} MPI_Barrier; 13 1 S {rank}; \
             12 {done} S {rank} {meeting}; 13 502 S {rank}; 13 502 S {rank}; "
        )
    };
    with_body(&[("a", 501), ("b", 401)].map(of_rank).concat())
}

#[test]
fn a_function_with_a_standard_name_is_known_by_what_it_encloses() {
    let bench = Bench::new();
    let answers = |function: &str, meeting: &str| {
        fs::write(bench.path("run"), around_all_work(function, meeting)).unwrap();
        let commands = ["waits run", "summary run", "anomalies run", "compare run run"];
        commands.map(|command| bench.json(command).to_string().replace(function, "F"))
    };
    for meeting in ["MPI_Allreduce", "MPI_Barrier"] {
        let plain = answers("labourer", meeting);
        assert_eq!(bench.json("waits run")["total"], 100.0);
        for function in ["mpi_reduce", "mpi_start", "mpi_barrier_", "MPI_SendRecv", "mpi_send<double>"] {
            assert_eq!(answers(function, meeting), plain, "{function} around {meeting}");
        }
    }
}

#[test]
fn a_binding_and_a_call_with_inner_calls_stay_calls() {
    let bench = Bench::new();
    for (outer, first, second) in
        [("mpi_barrier_", "MPI_Comm_f2c", "MPI_Barrier"), ("MPI_Barrier", "PMPI_Send", "PMPI_Recv")]
    {
        let of_rank = |(rank, came)| {
            format!(
                "12 {came} S {rank} {outer}; 12 100 S {rank} {first}; 13 100 S {rank}; \
                 12 100 S {rank} {second}; 13 101 S {rank}; 13 101 S {rank}; "
            )
        };
        fs::write(bench.path("run"), with_body(&[("a", 30), ("b", 100)].map(of_rank).concat())).unwrap();
        assert_eq!(bench.json("waits run")["total"], 70.0, "{outer}");
    }
}

/// Rank 0 waits 90 for a message, partly in an inner state, and then 40 at a barrier, whose members are linked.
const AS_EZTRACE: &str = "5 STV_MPI_Send S Sending \"1 0 0\"; 5 STV_MPI_Recv S Receiving \"0 0 1\"; \
    4 L_MPI_Coll 0 P P \"MPI collective communication\"; 4 L_MPI_P2P 0 P P \"MPI point to point communication\"; \
    12 10 S a STV_MPI_Recv; 12 95 S a synchronization; 13 101 S a; \
    12 100 S b STV_MPI_Send; 15 100 L_MPI_P2P 0 m b k; 13 101 S b; \
    16 102 L_MPI_P2P 0 m a k; 13 102 S a; 12 110 S a MPI_Barrier; 15 110 L_MPI_Coll 0 c a ab; \
    12 150 S b MPI_Barrier; 15 150 L_MPI_Coll 0 c b ba; 16 151 L_MPI_Coll 0 c a ba; 16 151 L_MPI_Coll 0 c b ab; \
    13 151 S a; 13 151 S b";

#[test]
fn eztraces_states_are_calls_and_its_links_in_a_collective_are_no_messages() {
    let bench = Bench::new();
    fs::write(bench.path("run"), with_body(AS_EZTRACE)).unwrap();
    let waiting = bench.json("waits run")["waiting"].clone();
    let found = json!(["frames", "pattern", "time"].map(|key| items(&waiting, key)));
    assert_eq!(
        found,
        json!([[["Receiving"], ["MPI_Barrier"]], ["late_sender", "wait_at_barrier"], [90.0, 40.0]])
    );
    for format in ["paje", "parquet"] {
        bench.shell(&format!("ranklens convert run --to {format} -o {format}")).ok();
        assert_eq!(bench.json(&format!("waits {format}"))["waiting"], waiting, "{format}");
    }
    // In another tool's trace these names may mean anything.
    fs::write(bench.path("run"), with_body(&AS_EZTRACE.replace("MPI point to point", "other"))).unwrap();
    assert!(!items(&bench.json("waits run")["waiting"], "pattern").contains(&&json!("late_sender")));
}
