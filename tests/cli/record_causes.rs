//! The functions and reasons behind anomalies and waits, in real recordings.

use serde_json::{Value, json};

use crate::causes::{listed, texts};
use crate::mpi::{Bench, OPEN_MPI, all};
use crate::program::corpus;

fn corpus_program(name: &str) -> String {
    corpus("programs").join(name).canonicalize().unwrap().display().to_string()
}

/// Other tests may take the core during a step. Then it truly has another cause, or two.
fn was_disturbed(step: &Value) -> bool {
    let figure = |key: &str| step["figures"][key].as_f64().unwrap();
    figure("queued") + figure("stolen") > 0.2 * figure("time")
}

/// Rank 1 has a slow step in each function, of that cause and with a finding, and one in which it lost its core.
#[track_caller]
fn assert_slow_steps(bench: &Bench, expected: &[(&str, &str)]) {
    let anomalies = bench.json("anomalies run");
    let (worst, findings, rows) =
        (anomalies["worst"].as_array().unwrap(), texts(&anomalies), listed(bench, "run"));
    for &(function, cause) in expected {
        let is_in_function = |one: &&Value| one["rank"] == 1 && one["differences"][0]["name"] == function;
        let Some(step) = worst.iter().find(is_in_function).filter(|step| !was_disturbed(step)) else {
            let disturbed = worst
                .iter()
                .filter(|one| one["rank"] == 1 && !one["figures"].is_null() && was_disturbed(one));
            assert!(disturbed.count() > 1, "{function}: {findings:#?}");
            continue;
        };
        assert_eq!([&step["cause"], &step["spent_in"]], [cause, function], "{step}");
        assert!(
            findings.iter().filter(|text| text.contains(&format!(" in {function} ("))).count() <= 1,
            "{findings:#?}"
        );
        let victim = rows.iter().find(|row| step["id"] == *row["caused_by"]).unwrap();
        assert_eq!(
            [&victim["function"], &victim["rank"], &victim["cause"]],
            ["MPI_Allreduce", "0", "waiting"]
        );
    }
    assert!(worst.iter().any(|one| one["rank"] == 1 && one["cause"] == "preempted"), "{findings:#?}");
}

#[test]
#[ignore = "needs MPI"]
fn planted_slow_steps_get_their_causes_and_functions() {
    let bench = Bench::new();
    let delays =
        "50:1:shared:adapt:200 100:1:faults:balance:200 150:1:sleep:collect:200 200:1:rivals:adapt:200";
    for mpi in all() {
        bench.compile(mpi, "evaluation/slow_steps.c").record("", mpi, 2, &format!("./app 300 {delays}")).ok();
        assert_slow_steps(&bench, &[("adapt", "work"), ("balance", "page-faults"), ("collect", "blocked")]);
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_that_is_always_late_is_blamed_with_its_function() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "evaluation/slow_steps.c");
    for kind in ["shared", "sleep"] {
        let delays = Vec::from_iter((0..20).map(|step| format!("{step}:0:{kind}:balance:30"))).join(" ");
        bench.record("", OPEN_MPI, 2, &format!("./app 20 {delays}")).ok();
        let cause = &bench.json("waits run")["causes"][0];
        assert_eq!(json!([cause["rank"], cause["function"]]), json!([0, "balance"]), "{cause}");
        assert_eq!(cause["reason"] == "blocked", kind == "sleep", "{cause}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn corpus_slowiter_has_five_reasons() {
    let bench = Bench::new();
    bench.compile_with(OPEN_MPI, "mpicc", &format!("-O1 {}", corpus_program("slowiter.c")));
    bench.record("", OPEN_MPI, 2, "./app").ok();
    let steps = [("refine", "work"), ("grow", "page-faults"), ("nap", "blocked"), ("checkpoint", "blocked")];
    assert_slow_steps(&bench, &steps);
}

#[test]
#[ignore = "needs MPI"]
fn corpus_phase_waits_for_serial_io() {
    let bench = Bench::new();
    bench.compile_with(OPEN_MPI, "mpicc", &format!("-O1 {}", corpus_program("phase.c")));
    bench.record("", OPEN_MPI, 4, "./app 100 40").ok();
    let waits = bench.json("waits run");
    let first = texts(&waits)[0];
    assert!(
        first.starts_with("Rank 0 made the others wait")
            && first.contains("blocked in serial_io (phase.c:9)"),
        "{first}"
    );
}

#[test]
#[ignore = "needs LAMMPS"]
fn corpus_lammps_waits_for_its_pair_forces() {
    let bench = Bench::new();
    bench
        .record("", OPEN_MPI, 2, &format!("lmp -log none -screen none -in {}", corpus_program("in.imb")))
        .ok();
    let waits = bench.json("waits run");
    let naming =
        Vec::from_iter(texts(&waits).into_iter().filter(|text| text.contains(" in PairLJCut::compute")));
    assert!(matches!(naming[..], [only] if only.starts_with("Rank 0 made")), "{:#?}", texts(&waits));
}
