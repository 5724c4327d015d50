//! Sampling never changes the program.

use crate::mpi::{BOTH, Bench, OPEN_MPI, all, launcher};
use crate::record_samples::{Samples, WITHOUT_PERF, with_helpers};

const CASES: &str = "system-calls malloc dlopen dlclose loader exceptions fork mpi signals sigwait cancel coroutine recursion ";
const HIGH_RATE: &str = "--sample-rate 10000";

fn hazards(mpi: &str) -> Bench {
    let bench = with_helpers();
    bench.compile_with(mpi, "mpicxx", "-O1 -pthread -Wl,-z,now $PROJECT/tests/programs/hazards.cpp -ldl");
    bench
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_high_rate_disturbs_nothing() {
    for mpi in all() {
        let bench = hazards(mpi);
        assert_eq!(bench.record(HIGH_RATE, mpi, 2, &format!("./app {CASES}")).ok(), CASES, "{mpi}");
        // The signal did land in each hazard.
        let samples = Samples::of(&bench);
        for place in ["malloc", "dlopen", "throw_from", "MPI_", "count_signal", "wait_for_signals", "recurse"]
        {
            assert!(samples.time(place, "Running Kernel") > 0.0, "{mpi}: no sample in {place}");
        }
        assert_eq!(bench.json("summary run")["problems"], serde_json::json!([]));
    }
}

#[test]
#[ignore = "needs MPI"]
fn nor_does_the_timer_alone() {
    for mpi in BOTH {
        let outcome = hazards(mpi).record(HIGH_RATE, mpi, 1, &format!("{WITHOUT_PERF} ./app {CASES}"));
        assert_eq!(outcome.ok(), CASES, "{mpi}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn with_few_descriptors_the_program_keeps_its_own() {
    let line = format!("{} sh -c 'ulimit -n 64; exec ./app malloc cancel dlopen'", launcher(OPEN_MPI, 1));
    let outcome = hazards(OPEN_MPI).shell(&format!("ranklens record -o run --mpicc mpicc.openmpi -- {line}"));
    assert_eq!(outcome.ok(), "malloc cancel dlopen ");
}
