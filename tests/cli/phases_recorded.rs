//! `--phase` on real programs with planted delays, under each MPI.

use serde_json::Value;

use crate::mpi::{BOTH, Bench, all};
use crate::program::items;

/// The rank that caused most waiting within a phase, by delays within it.
fn culprit(waits: &Value) -> &Value {
    let within = |cause: &&Value| cause["cost"].as_f64().unwrap() - cause["outside_phase"].as_f64().unwrap();
    let causes = waits["causes"].as_array().unwrap().iter();
    &causes.max_by(|a, b| within(a).total_cmp(&within(b))).unwrap()["rank"]
}

/// Which of the program's working functions have samples in a phase.
fn working(bench: &Bench, phase: &str) -> Vec<&'static str> {
    let folded = bench.shell(&format!("ranklens convert run --phase {phase} --to folded -o -")).ok();
    let weight = |name: &str| -> f64 {
        let lines = folded.lines().filter(|line| line.contains(name));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    };
    let names = ["integrate", "smooth", "tidy"];
    // A thread that waits for a core shows its last stack, which may be that of the phase before.
    names.into_iter().filter(|name| weight(name) > 0.25 * names.map(weight).iter().sum::<f64>()).collect()
}

#[test]
#[ignore = "needs MPI"]
fn alternating_phases_have_their_own_culprits_and_functions() {
    let bench = Bench::new();
    for mpi in all() {
        bench.compile(mpi, "tests/programs/phases.c").record("", mpi, 2, "./app 10 0.005").ok();
        let summary = bench.json("summary run");
        assert_eq!(items(&summary["phases"], "count"), [20, 20]);
        for (phases, rank, function) in
            [(["assemble", "assemble_step"], 1, "integrate"), (["solve", "solve_step"], 0, "smooth")]
        {
            for phase in phases {
                let waits = bench.json(&format!("waits --strict run --phase {phase}"));
                assert_eq!(
                    (culprit(&waits), &waits["problems"]),
                    (&rank.into(), &Value::Array(Vec::new())),
                    "{mpi} {phase}"
                );
                assert_eq!(working(&bench, phase), [function], "{mpi} {phase}");
            }
        }
        let balance =
            |phase| bench.json(&format!("waits run --phase {phase}"))["efficiency"]["load_balance"].as_f64();
        assert!(balance("assemble") < balance("solve"), "{mpi}");
        let [whole, main] = ["", "--phase main"].map(|flag| bench.json(&format!("waits run {flag}")));
        assert_eq!((&main["total"], &main["efficiency"]), (&whole["total"], &whole["efficiency"]));
        bench.shell("ranklens diff --check run run --phase assemble").ok();
        bench.shell("ranklens convert run --phase solve --to parquet --force -o copy && ranklens waits --strict copy --phase solve").ok();
    }
}

#[test]
#[ignore = "needs MPI"]
fn fortran_marks_phases_by_their_levels() {
    let bench = Bench::new();
    for mpi in BOTH {
        bench
            .compile_with(mpi, "mpif90", "$PROJECT/tests/programs/phases.f90")
            .record("", mpi, 2, "./app")
            .ok();
        for (phase, rank) in [(1, 1), (2, 0)] {
            assert_eq!(culprit(&bench.json(&format!("waits --strict run --phase {phase}"))), rank, "{mpi}");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn races_are_counted_in_their_own_phase() {
    let bench = Bench::new();
    bench.compile(BOTH[0], "tests/programs/phased_race.c").record("", BOTH[0], 3, "./app").ok();
    let [racing, ordered] = [1, 2].map(|phase| bench.json(&format!("races run --phase {phase}")));
    assert_eq!(
        (&racing["wildcard_receives"], items(&racing["sites"], "call")),
        (&2.into(), vec![&"MPI_Recv".into()])
    );
    assert_eq!((&ordered["wildcard_receives"], items(&ordered["sites"], "call").len()), (&0.into(), 0));
}
