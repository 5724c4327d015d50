//! `replay`, on programs whose output shows how their races came out.

use itertools::Itertools;

use crate::mpi::{BOTH, Bench, OPEN_MPI, all, launcher, line_of};
use crate::program::{Outcome, ranklens_on};

pub const SOURCE: &str = "tests/programs/replayed.c";

fn replay(bench: &Bench, flags: &str, mpi: &str, ranks: usize, program: &str) -> Outcome {
    bench.shell(&format!("ranklens replay {flags} -- {} {program}", launcher(mpi, ranks)))
}

/// Two recordings with different outputs each come again.
#[track_caller]
fn assert_repeats(bench: &Bench, mpi: &str, program: &str) {
    let outputs = bench.record("--runs 3 --shake --no-sampling", mpi, 3, program).ok();
    assert!(!outputs.lines().all_equal(), "{mpi}: nothing raced in {outputs}");
    for (run, output) in (1..).zip(outputs.lines()) {
        assert_eq!(
            replay(bench, &format!("run/run-{run}"), mpi, 3, program).ok().trim_end(),
            output,
            "{mpi}"
        );
    }
}

#[test]
#[ignore = "needs MPI"]
fn races_of_every_kind_come_out_as_recorded() {
    let bench = Bench::new();
    for mpi in all() {
        assert_repeats(bench.compile(mpi, "evaluation/racing_sites.c"), mpi, "./app 0 2 all");
    }
}

#[test]
#[ignore = "needs MPI"]
fn so_they_do_in_fortran_and_python() {
    let bench = Bench::new();
    for (mpi, flag) in BOTH.into_iter().cartesian_product(["", "-DF08"]) {
        bench.compile_with(mpi, "mpif90", &format!("-cpp {flag} $PROJECT/tests/programs/replayed.f90"));
        assert_repeats(&bench, mpi, "./app");
    }
    assert_repeats(&bench, OPEN_MPI, "/usr/bin/python3 $PROJECT/tests/programs/replayed.py");
}

#[test]
#[ignore = "needs MPI"]
fn a_replay_holds_against_timing_another_build_and_another_mpi() {
    let bench = Bench::new();
    for (case, caveat) in
        [("plain", ""), ("window", ""), ("threads", "cannot force the order of the threads")]
    {
        let recorded =
            bench.compile(OPEN_MPI, SOURCE).record("", OPEN_MPI, 3, &format!("./app {case} 2")).ok();
        bench.compile_with("mpich", "mpicc", &format!("-O0 -pthread $PROJECT/{SOURCE}"));
        let replayed = replay(&bench, "run", "mpich", 3, &format!("./app {case} 1"));
        assert!(replayed.err.contains(caveat), "{replayed:?}");
        assert_eq!(replayed.ok(), recorded, "{case}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_recorded_replay_equals_its_run_and_replays_too() {
    let bench = Bench::new();
    let recorded = bench
        .compile(OPEN_MPI, "evaluation/racing_sites.c")
        .record("--shake --contents", OPEN_MPI, 3, "./app 0 2 all")
        .ok();
    replay(&bench, "run -o again --contents", OPEN_MPI, 3, "./app 0 2 all").ok();
    bench.shell("ranklens diff --check run again").ok();
    assert_eq!(replay(&bench, "again", OPEN_MPI, 3, "./app 0 2 all").ok(), recorded);
    replay(&bench, "run -o run --force", OPEN_MPI, 3, "./app 0 2 all").fails_with(2, "would replace the run");
    let each = bench.shell(&format!("{} ranklens replay run -- ./app 0 2 all", launcher(OPEN_MPI, 3)));
    assert_eq!(each.ok(), recorded);
}

#[test]
#[ignore = "needs MPI"]
fn a_program_that_departs_is_stopped_and_told_where() {
    for mpi in BOTH {
        let bench = Bench::new();
        bench.compile(mpi, SOURCE).record("", mpi, 3, "./app plain").ok();
        let place = format!("MPI_Bcast in main at replayed.c:{} (with root 1)", line_of(SOURCE, "one more"));
        let words = format!("left the recording: it called {place}, where the recording has MPI_Finalize");
        replay(&bench, "run", mpi, 3, "./app more").fails_with(1, &words);
        replay(&bench, "run", mpi, 2, "./app plain")
            .fails_with(1, "ranks than the recording: 2 in place of 3");
    }
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_replay_never_hangs_where_its_recording_went_on() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, SOURCE).record("", OPEN_MPI, 3, "./app order").ok();
    replay(&bench, "run", OPEN_MPI, 3, "./app order x").fails_with(1, "rank 0 at MPI_Wait in wait_in_order");
    bench.record("", OPEN_MPI, 3, "./app poll 50").ok();
    for milliseconds in [5, 200] {
        replay(&bench, "run", OPEN_MPI, 3, &format!("./app poll {milliseconds}")).ok();
    }
    replay(&bench, "run", OPEN_MPI, 3, "./app poll")
        .fails_with(1, "it called MPI_Iprobe in poll_for_a_while");
}

#[test]
#[ignore = "needs MPI"]
fn a_crash_comes_again_and_a_mended_program_runs_on() {
    for mpi in BOTH {
        let bench = Bench::new();
        assert_ne!(bench.compile(mpi, SOURCE).record("", mpi, 3, "./app crash 2").status, Some(0));
        let again = replay(&bench, "run", mpi, 3, "./app crash 1");
        assert!(again.status != Some(0) && !again.err.contains("left the recording"), "{again:?}");
        let mended = replay(&bench, "run", mpi, 3, "./app mended 1");
        assert!(mended.err.contains("from there the program runs freely"), "{mended:?}");
        assert!(mended.ok().starts_with("survived\n"));
    }
}

#[test]
fn what_is_no_recording_of_version_2_is_refused() {
    let refusals = [
        ("tests/formats/recording-1", "does not count failed polls"),
        ("tests/formats/parquet-2", "lacks what a replay needs"),
        ("examples/runs/amg", "name one, such as examples/runs/amg/run-1"),
        ("nowhere", "no such folder"),
    ];
    for (run, cause) in refusals {
        ranklens_on(&format!("replay {run} --"), "true").fails_with(1, cause);
    }
}

#[test]
#[ignore = "needs MPI"]
fn lengthy_a_receive_that_was_open_at_a_crash_is_named_and_hangs_no_replay() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, SOURCE).record("", OPEN_MPI, 3, "./app open 2");
    let again = replay(&bench, "run", OPEN_MPI, 3, "./app open 1");
    assert!(again.err.contains("wildcard receives that were still open"), "{again:?}");
    again.fails_with(1, "rank 0 at MPI_Recv in dies_with_open_receive");
}

#[test]
#[ignore = "needs MPI"]
fn a_generalized_request_is_queried_no_more_often() {
    let bench = Bench::new();
    for mpi in BOTH {
        bench.compile(mpi, SOURCE).record("", mpi, 1, "./app queries").ok();
        replay(&bench, "run", mpi, 1, "./app queries").ok();
    }
}
