//! Folded stacks.

use std::fs;

use crate::mpi::Bench;
use crate::program::ranklens;
use crate::sampled_tables::sampled_bench;
use crate::traces::with_body;

const FOLD: &str = "convert - --to folded -o -";

#[test]
fn samples_are_summed_over_lines_and_threads_and_marked_where_they_did_not_run() {
    let outcome = sampled_bench().shell("ranklens convert run --to folded -o -");
    assert_eq!(outcome.err, "");
    assert_eq!(
        Vec::from_iter(outcome.ok().lines()),
        [
            "[OpenMP runtime];[idle] 6000000",
            "[unknown] 250000",
            "main;MPI_Barrier 9750000",
            "main;solve 9000000",
            "main;solve;[queued] 3000000",
            "main;solve;write;[blocked] 1500000",
            "main;solve;write;[kernel] 500000",
        ]
    );
}

#[test]
fn a_type_chooses_states_over_samples() {
    let outcome = sampled_bench().shell("ranklens convert run --to folded --type Call -o -");
    assert_eq!((&*outcome.err, &*outcome.out), ("", "MPI_Barrier 9750000\ncomputation 10250000\n"));
}

#[test]
fn without_samples_states_give_their_own_time_in_microseconds_whatever_the_unit() {
    let calls = "12 0 S a f; 12 1 S a g; 13 3 S a; 13 4 S a; 12 0 S b f; 13 0.5 S b";
    let outcome = ranklens(FOLD, with_body(calls));
    assert!(outcome.err.contains("no samples, so these are the stacks of its states"));
    assert_eq!(outcome.ok(), "f 2500000\nf;g 2000000\n");
    assert_eq!(
        ranklens(&format!("{FOLD} --time-unit ms --end 2"), with_body(calls)).ok(),
        "f 1500\nf;g 1000\n"
    );
    let two_types = with_body(&format!("6 0 t T a thread; 12 0 W t f; 13 1 W t; {calls}"));
    assert_eq!(ranklens(FOLD, two_types).ok(), "Call;f 2500000\nCall;f;g 2000000\nWork;f 1000000\n");
}

#[test]
fn no_name_breaks_a_line() {
    let names = ["a;b", "a:b", "two\r\nlines\u{2028}", "step 3", "# 1 of 2.5", "", " f(int, char)\t"];
    let event = |(start, name)| serde_json::json!({"ph": "X", "name": name, "ts": start, "dur": 1});
    let events = serde_json::Value::from_iter(names.into_iter().enumerate().map(event));
    assert_eq!(
        ranklens(FOLD, events.to_string()).ok(),
        "#_1 of_2.5 1\n[unnamed] 1\na:b 2\nf(int, char) 1\nstep_3 1\ntwo lines 1\n"
    );
}

#[test]
fn very_deep_calls_count_for_their_ancestor() {
    let calls = ["12 0 S a f; ".repeat(6000), "13 1 S a; ".repeat(6000)].concat();
    assert_eq!(ranklens(FOLD, with_body(&calls)).ok(), format!("{}f 1000000\n", "f;".repeat(4999)));
}

#[test]
fn a_run_without_stacks_is_refused_with_what_it_lacks() {
    let bench = Bench::new();
    fs::write(bench.path("run"), with_body("17 1 E a mark")).unwrap();
    bench.shell("ranklens convert run --to folded -o out").fails_with(1, "need samples, or states");
    assert!(!bench.path("out").exists());
    let ticks = with_body("12 0 S a f; 13 1 S a");
    ranklens(&format!("{FOLD} --time-unit logical"), ticks).fails_with(1, "its times are logical");
}
