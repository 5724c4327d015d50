//! `diff` and `races` on requests and threads, in a real program whose races are decided as the test says.

use serde_json::json;

use crate::diff::causes;
use crate::mpi::{Bench, OPEN_MPI, line_of};

const SOURCE: &str = "tests/programs/choices.c";

/// With the runs `SCENE-0` and `SCENE-1` of each scene.
fn staged(scenes: &[&str]) -> Bench {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, SOURCE);
    for (scene, variant) in scenes.iter().flat_map(|scene| [(scene, 0), (scene, 1)]) {
        bench.record("", OPEN_MPI, 3, &format!("./app {scene} {variant}")).ok();
        bench.shell(&format!("rm -f *.sign && mv run {scene}-{variant}")).ok();
    }
    bench
}

fn at(kind: &str, mark: &str) -> (String, u64) {
    (kind.into(), line_of(SOURCE, &format!("/* {mark} */")) as u64)
}

/// In both directions.
fn assert_causes(bench: &Bench, scene: &str, expected: &[(String, u64)]) {
    for runs in [format!("{scene}-0 {scene}-1"), format!("{scene}-1 {scene}-0")] {
        let found = bench.json(&format!("diff {runs}"));
        assert_eq!(causes(&found), expected, "{runs}: {found}");
    }
}

fn assert_equals_its_graph(bench: &Bench, run: &str) {
    bench.shell(&format!("ranklens convert {run} --to graphml -o {run}.graphml")).ok();
    assert_eq!(bench.json(&format!("diff {run} {run}.graphml"))["sites"], json!([]), "{run}");
}

#[test]
#[ignore = "needs MPI"]
fn a_completion_races_only_if_it_had_a_choice() {
    let bench = staged(&["any", "some", "forced", "asked"]);
    for scene in ["any", "some"] {
        assert_causes(&bench, scene, &[at("race", scene)]);
        for variant in 0..2 {
            let found = bench.json(&format!("races {scene}-{variant}"));
            assert_eq!((causes(&found), &found["sites"][0]["count"]), (vec![at("race", scene)], &json!(1)));
        }
    }
    assert_causes(&bench, "forced", &[at("program", "posted")]);
    assert_causes(&bench, "asked", &[at("program", "asked")]);
    let found = bench.json("races forced-0");
    assert_eq!([&found["sites"], &found["unseen"]], [&json!([]); 2]);
    assert_equals_its_graph(&bench, "any-1");

    bench.record("", OPEN_MPI, 2, "./app none 0").ok();
    let findings = |runs: &str| bench.json(&format!("diff {runs}"))["findings"].as_array().unwrap().clone();
    assert_eq!(findings("forced-0 forced-1 run")[1..], findings("forced-0 forced-1"));
}

#[test]
#[ignore = "needs MPI"]
fn a_cancel_races_and_so_does_a_message_that_nobody_received() {
    let bench = staged(&["cancel", "stuck"]);
    assert_causes(&bench, "cancel", &[at("race", "cancel")]);
    assert_eq!(bench.json("diff cancel-0 cancel-1")["differing_receives"], 0);
    assert_eq!(causes(&bench.json("races stuck-0")), [at("race", "stuck")]);
    assert_equals_its_graph(&bench, "stuck-0");
}

#[test]
#[ignore = "needs MPI"]
fn threads_are_matched_by_what_they_do_and_their_order_is_not_assumed() {
    let bench = staged(&["steady", "senders", "takers", "memory"]);
    assert_causes(&bench, "steady", &[]);
    assert_equals_its_graph(&bench, "steady-1");
    for scene in ["senders", "takers"] {
        assert_causes(&bench, scene, &[at("race", scene)]);
        assert_eq!(bench.json(&format!("diff {scene}-0 {scene}-1"))["sites"][0]["inferred"], true);
    }
    assert_causes(&bench, "memory", &[at("race", "any"), at("unknown", "report")]);
    assert_eq!(bench.json("diff memory-0 memory-1")["sites"][0]["kind"], "race");
}

#[test]
#[ignore = "needs MPI"]
fn graphs_without_communicators_are_not_called_identical() {
    let bench = staged(&["split"]);
    assert_equals_its_graph(&bench, "split-0");
    assert_equals_its_graph(&bench, "split-1");
    let found = bench.json("diff split-0.graphml split-1.graphml");
    assert!(found["unseen"].to_string().contains("communicators"), "{found}");
}
