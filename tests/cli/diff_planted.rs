//! `diff` and `races` on a real program whose races are decided as the test says.

use serde_json::{Value, json};

use crate::diff::causes;
use crate::mpi::{Bench, OPEN_MPI, line_of, tool};
use crate::program::{Outcome, items};

const SOURCE: &str = "tests/programs/decisions.c";

/// Records into a folder of this name.
fn record(bench: &Bench, name: &str, arguments: &str) -> Outcome {
    let outcome = bench.record("", OPEN_MPI, 3, &format!("./app {arguments}"));
    bench.shell(&format!("rm -rf {name} *.sign && mv run {name}")).ok();
    outcome
}

/// With the runs `early` and `late`.
fn staged(scene: &str) -> Bench {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, SOURCE);
    for variant in ["early", "late"] {
        record(&bench, variant, &format!("{scene} {variant} 0")).ok();
    }
    bench
}

fn race(mark: &str) -> (String, u64) {
    ("race".into(), line_of(SOURCE, &format!("/* {mark} */")) as u64)
}

fn cannot_tell(found: &Value, what: &str) -> bool {
    items(&found["findings"], "text").last().is_some_and(|text| text.as_str().unwrap().contains(what))
}

#[test]
#[ignore = "needs MPI"]
fn a_poll_with_one_sender_races_and_comes_before_a_later_race() {
    let (bench, both) = (staged("turns"), [race("in turn"), race("harmless")]);
    let compiler = tool(OPEN_MPI, "mpicc");
    bench
        .shell(&format!("{compiler} -g -O1 -Dturns=mpi_worker -Dtell=MPI_Tell $PROJECT/{SOURCE} -o app"))
        .ok();
    record(&bench, "renamed", "turns late 0").ok();
    record(&bench, "shifted-early", "turns early 1").ok();
    record(&bench, "shifted-late", "turns late 1").ok();
    let pairs = ["early late", "late early", "early renamed", "shifted-early shifted-late"];
    for runs in pairs.into_iter().chain(["--match-ranks early shifted-late"]) {
        let found = bench.json(&format!("diff {runs}"));
        assert_eq!(causes(&found), both, "{runs}");
        assert_eq!(found["sites"][0]["line"], both[0].1, "{runs}");
    }
    assert_eq!(bench.json("diff late renamed")["sites"], json!([]));
    for run in ["late", "renamed", "shifted-late"] {
        assert_eq!(causes(&bench.json(&format!("races {run}"))), both, "{run}");
    }
    assert_eq!(causes(&bench.json("races early")), both[1..]);
}

#[test]
#[ignore = "needs MPI"]
fn a_spin_is_no_race_and_a_killed_job_no_difference() {
    let bench = staged("spin");
    assert!(bench.shell("ranklens diff --check early late").ok().contains("communicate identically"));
    bench.shell("ranklens races --check late").ok();
    assert_ne!(record(&bench, "killed", "spin killed 0").status, Some(0));
    for runs in ["late killed", "killed late"] {
        let found = bench.json(&format!("diff {runs}"));
        assert!(found["sites"] == json!([]) && cannot_tell(&found, "after their traces end"), "{found}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_race_whose_result_is_not_seen_is_named_where_nothing_else_explains_a_difference() {
    for (scene, mark) in [("memory", "remembered"), ("shares", "ticket"), ("loads", "to load")] {
        let found = staged(scene).json("diff early late");
        assert_eq!(causes(&found), [race(mark)], "{scene}");
        assert_eq!(found["sites"][0]["inferred"], true);
        assert_eq!(items(&found["sites"], "call")[1..], ["MPI_Send"]);
    }
}

#[test]
#[ignore = "needs MPI"]
fn atomics_race_unless_something_orders_them() {
    let bench = staged("tickets");
    let found = bench.json("diff early late");
    assert_eq!((causes(&found), &found["sites"][0]["inferred"]), (vec![race("ticket")], &json!(false)));
    let races = bench.json("races early");
    assert_eq!((causes(&races), &races["sites"][0]["count"]), (vec![race("ticket")], &json!(2)));
    let same = bench.json("diff early early");
    assert!(same["sites"] == json!([]) && cannot_tell(&same, "what atomics"), "{same}");
    record(&bench, "orderly", "orderly early 0").ok();
    assert_eq!(bench.json("races orderly")["sites"], json!([]));
}

#[test]
#[ignore = "needs MPI"]
fn locks_accesses_files_and_lost_messages_are_compared() {
    let text = std::fs::read_to_string(SOURCE).unwrap();
    let whims = (1..).zip(text.lines()).filter(|(_, line)| line.contains("/* whim */"));
    let found = staged("whims").json("diff early late");
    assert_eq!(causes(&found), Vec::from_iter(whims.map(|(line, _)| ("program".to_owned(), line))));
    assert_eq!(
        found["sites"][1]["first"],
        "Rank 1 put 4 B at displacement 0 of rank 0 in run 1, and put 4 B at displacement 1 of rank 0 in run 2"
    );
}

#[test]
#[ignore = "needs MPI"]
fn accesses_race_where_their_bytes_overlap_and_their_order_matters() {
    let bench = staged("pairs");
    bench.shell("ranklens convert early --to paje -o copy.trace").ok();
    for command in ["races early", "races late", "races copy.trace", "diff early late"] {
        let mut found = causes(&bench.json(command));
        found.sort();
        assert_eq!(found, ["overlaps", "overwrites", "replaces", "mixes"].map(race), "{command}");
    }
    assert_eq!(bench.json("races early")["unseen"], json!([]));
    record(&bench, "combs", "combs early 0").ok();
    for command in ["races combs", "diff combs combs"] {
        let found = bench.json(command);
        assert!(found["sites"] == json!([]) && cannot_tell(&found, "accesses overlap"), "{found}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_spin_on_two_requests_races_only_if_it_works_on_the_first() {
    let bench = staged("both");
    for run in ["early", "late"] {
        assert_eq!(bench.json(&format!("races {run}"))["sites"], json!([]), "{run}");
    }
    let found = bench.json("diff early late");
    assert!(found["sites"] == json!([]) && cannot_tell(&found, "in another order"), "{found}");
    record(&bench, "handled", "handled early 0").ok();
    assert_eq!(causes(&bench.json("races handled")), [race("other of two")]);
}

#[test]
#[ignore = "needs MPI"]
fn a_loop_that_computes_between_its_polls_races() {
    let bench = staged("busy");
    assert_eq!(causes(&bench.json("races early")), [race("between work")]);
    let found = bench.json("diff early late");
    assert!(found["sites"] == json!([]) && cannot_tell(&found, "between its polls"), "{found}");
    assert_eq!(bench.json("diff late late")["unseen"], json!([]));
}

#[test]
#[ignore = "needs MPI"]
fn a_poll_that_can_find_nothing_is_no_race_and_a_shared_file_pointer_is_not_seen() {
    let bench = staged("checks");
    for command in ["races early", "diff early late"] {
        let found = bench.json(command);
        assert!(found["sites"] == json!([]) && cannot_tell(&found, "shared pointer"), "{found}");
    }
    record(&bench, "lucky", "lucky early 0").ok();
    assert!(cannot_tell(&bench.json("races lucky"), "keeps failing"));
    record(&bench, "null", "null early 0").ok();
    assert_eq!(bench.json("races null")["findings"], json!([]));
}
