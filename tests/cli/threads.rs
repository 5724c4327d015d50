//! Threads and cores in recordings of real jobs. Their work is measured by CPU clocks, so load changes no answer.

use serde_json::Value;

use crate::functions::{findings, function};
use crate::mpi::{BOTH, Bench, OPEN_MPI, line_of};

const SOURCE: &str = "tests/programs/teams.c";

fn bench(mpi: &str) -> Bench {
    let bench = Bench::new();
    bench.compile_with(mpi, "mpicc", &format!("-O1 -fopenmp -pthread $PROJECT/{SOURCE}"));
    bench
}

fn recorded(bench: &Bench, mpi: &str, ranks: usize, program: &str) -> Value {
    bench.record("", mpi, ranks, program).ok();
    bench.json("waits run")
}

#[track_caller]
fn assert_told(waits: &Value, parts: &[&str]) {
    let is_it = |text: &&str| parts.iter().all(|part| text.contains(part));
    assert!(findings(waits, "threads").iter().any(is_it), "{parts:?}: {}", waits["findings"]);
}

#[test]
#[ignore = "needs MPI"]
fn idle_threads_cost_efficiency_whether_they_spin_or_sleep() {
    for (mpi, policy) in BOTH.into_iter().zip(["active", "passive"]) {
        let bench = bench(mpi);
        let run = |mode| {
            recorded(&bench, mpi, 1, &format!("env OMP_NUM_THREADS=4 OMP_WAIT_POLICY={policy} ./app {mode}"))
        };
        for (mode, parts) in
            [("slow", ["A slow thread", "in refine"]), ("serial", ["A serial part", "in assemble"])]
        {
            let waits = run(mode);
            // One thread does 5 units of work, and three do 1 each.
            let balance = waits["efficiency"]["load_balance"].as_f64().unwrap();
            assert!((balance - 0.4).abs() < 0.1, "{mpi} {mode}: {balance}");
            assert_told(&waits, &parts);
        }
        let waits = run("even 40");
        assert!(waits["efficiency"]["load_balance"].as_f64() > Some(0.8), "{}", waits["efficiency"]);
        assert!(!findings(&waits, "threads").concat().contains("unused"), "{}", waits["findings"]);
    }
}

#[test]
#[ignore = "needs MPI"]
fn ranks_on_one_core_are_told_so_and_a_logger_is_no_worker() {
    let bench = bench(OPEN_MPI);
    let core = bench.shell("taskset -cp $$ | sed 's/.*[ ,-]//'").ok();
    let waits = recorded(&bench, OPEN_MPI, 2, &format!("taskset -c {} ./app logger", core.trim()));
    assert_told(&waits, &[&format!("Ranks 0-1 compete for core {}", core.trim())]);
    assert_eq!(waits["hybrid"], Value::Null);
    let summary = bench.json("summary run");
    let line = line_of(SOURCE, "void assemble");
    assert!(
        findings(&summary, "profile")[0].contains(&format!("is assemble (teams.c:{line})")),
        "{}",
        summary["findings"]
    );
    let own = function(&summary, "assemble")["own"].as_f64().unwrap();
    assert!((0.5..0.9).contains(&own), "two ranks work for 0.32 s each, not {own} in all");
}

#[test]
#[ignore = "needs MPI"]
fn a_main_thread_that_joins_its_workers_is_as_late_as_the_slow_one() {
    let bench = bench(OPEN_MPI);
    let program = "sh -c 'test $OMPI_COMM_WORLD_RANK = 1 && exec ./app pthreads 20; exec ./app alone 1'";
    let cause = &recorded(&bench, OPEN_MPI, 2, program)["causes"][0];
    assert!(cause["rank"] == 1 && cause["reason"] != "blocked", "{cause}");
    assert_ne!(cause["function"], "sweep_with_new_threads");
}
