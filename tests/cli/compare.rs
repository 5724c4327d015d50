//! `compare` as a gate: its verdict, the parts of a change, and repeated runs.

use serde_json::{Value, json};

use crate::mpi::{Bench, OPEN_MPI, launcher};
use crate::program::items;
use crate::stepped::{Work, assert_has, findings, only_if, write};

/// A run for each factor, by which the machine is slower in it.
fn side(bench: &Bench, name: &str, factors: &[f64], work: impl Fn(usize, usize) -> Work) {
    for (number, factor) in factors.iter().enumerate() {
        let scaled =
            |rank, step| work(rank, step).into_iter().map(|(name, time)| (name, time * factor)).collect();
        write(bench, &format!("{name}/{number}.trace"), (4, 40), scaled);
    }
}

fn usual(rank: usize, _: usize) -> Work {
    vec![("solve", 0.025), ("save", only_if(rank == 0, 0.02))]
}

fn gate(bench: &Bench, after: &str) -> (Option<i32>, Value) {
    (
        bench.shell(&format!("ranklens compare --check before {after}")).status,
        bench.json(&format!("compare before {after}")),
    )
}

#[test]
fn the_cause_is_named_and_the_parts_add_up() {
    let bench = Bench::new();
    side(&bench, "before", &[1.0], usual);
    side(&bench, "after", &[1.0], |rank, _| vec![("solve", 0.025), ("save", only_if(rank == 0, 0.04))]);
    let (status, found) = gate(&bench, "after");
    assert_eq!(
        (status, &found["verdict"], items(&found["findings"], "function")),
        (Some(3), &json!("slower"), vec![&json!("save")])
    );
    assert_has(found["headline"].as_str().unwrap(), &["44% longer", "from 1.80 s to 2.60 s"]);
    assert_has(found["caveats"][0].as_str().unwrap(), &["A single run"]);
    for side in 0..2 {
        let sum: f64 = items(&found["account"]["parts"], "times")
            .iter()
            .map(|times| times[side].as_f64().unwrap())
            .sum();
        assert!((sum - found["durations"][side].as_f64().unwrap()).abs() < 1e-6);
    }
    assert_eq!(bench.json("compare after before")["verdict"], "faster");
}

#[test]
fn new_stalls_and_more_steps_are_told_as_such() {
    let bench = Bench::new();
    side(&bench, "before", &[1.0], usual);
    side(&bench, "stalls", &[1.0], |rank, step| {
        vec![("solve", 0.025 + only_if(step % 20 == 7, 2.0)), usual(rank, step)[1]]
    });
    let (status, found) = gate(&bench, "stalls");
    assert_eq!(status, Some(3));
    assert_has(&findings(&found).concat(), &["solve grew", "2 slow steps where there were 0"]);
    write(&bench, "longer", (4, 60), usual);
    assert_eq!(findings(&gate(&bench, "longer").1)[0], "The main loop went from 40 to 60 steps.");
}

#[test]
fn work_that_only_moves_or_that_hides_in_waiting_passes() {
    let bench = Bench::new();
    side(&bench, "before", &[1.0], usual);
    side(&bench, "moved", &[1.0], |rank, step| vec![("solve", 0.01), ("split", 0.015), usual(rank, step)[1]]);
    side(&bench, "hidden", &[1.0], |rank, step| {
        [usual(rank, step), vec![("log", only_if(rank == 2, 0.015))]].concat()
    });
    for after in ["moved", "hidden"] {
        let (status, found) = gate(&bench, after);
        assert_eq!((status, &found["verdict"]), (Some(0), &json!("same")), "{after}");
    }
}

#[test]
fn the_scatter_of_repeated_runs_decides() {
    let bench = Bench::new();
    side(&bench, "before", &[0.99, 1.0, 1.01], usual);
    side(&bench, "steady", &[1.14, 1.15, 1.16], usual);
    side(&bench, "noisy", &[0.95, 1.1, 1.4], usual);
    let verdicts = ["steady", "noisy"]
        .map(|after| gate(&bench, after))
        .map(|(status, found)| (status, found["verdict"].clone()));
    assert_eq!(verdicts, [(Some(3), json!("slower")), (Some(0), json!("unclear"))]);
    side(&bench, "wild", &[3.0, 3.0, 9.0], usual);
    assert_eq!(gate(&bench, "wild").0, Some(3));
    bench.shell("ranklens compare before").fails_with(2, "two folders of runs, not 3");
}

#[test]
fn markdown_keeps_names_as_text() {
    let bench = Bench::new();
    side(&bench, "before", &[1.0], usual);
    side(&bench, "after", &[1.0], |rank, step| [usual(rank, step), vec![("<b>|@all_[x](y)", 0.05)]].concat());
    let text = bench.shell("ranklens compare --markdown before after").ok();
    assert_has(
        &text,
        &[
            "### Slower: the run takes 2.1 times as long",
            "\n| --- | ---: |",
            r"| \<b\>\|@&#8288;all\_\[x\](y) |",
        ],
    );
}

#[test]
#[ignore = "needs MPI"]
fn an_abort_fails_and_start_up_counts_only_if_asked() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/paced.c");
    let record = |name, arguments| {
        bench.shell(&format!(
            "ranklens record -o {name} --mpicc mpicc.openmpi -- {} {arguments}",
            launcher(OPEN_MPI, 2)
        ))
    };
    record("before", "./app").ok();
    record("aborted", "./app abort");
    // Rank 0 waits in `MPI_Init` for the other.
    record("late", "sh -c 'sleep $((2 * OMPI_COMM_WORLD_RANK)); exec ./app' --").ok();
    let (status, found) = gate(&bench, "aborted");
    assert_eq!((status, &found["verdict"]), (Some(3), &json!("unfinished")));
    assert_eq!(
        [gate(&bench, "late --threshold 50").0, gate(&bench, "late --threshold 50 --start-up").0],
        [Some(0), Some(3)]
    );
}
