//! `waits` and `compare`, on traces whose answers are worked out by hand, and on planted delays.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::anomalies::calls;
use crate::chimbuko::record;
use crate::mpi::{Bench, OPEN_MPI, all, line_of, tool};
use crate::program::{EXAMPLE, corpus, items, ranklens, ranklens_on};
use crate::traces::with_body;

#[track_caller]
fn assert_all_is_charged(waits: &Value) {
    let (total, charged) = (
        waits["total"].as_f64().unwrap(),
        items(&waits["causes"], "cost").iter().filter_map(|cost| cost.as_f64()).sum::<f64>(),
    );
    assert!((total - charged).abs() <= 1e-9 * total, "{charged} of {total}");
}

/// Each line of `script` is a container, a state, its start and end, and maybe `>key` or `<key`.
pub fn trace_of(script: &str) -> String {
    let mut lines = Vec::new();
    for line in script.split("; ") {
        let words = Vec::from_iter(line.split(' '));
        let (who, [start, end]) = (words[0], [2, 3].map(|at| words[at].parse::<u32>().unwrap()));
        lines.extend([
            (start, format!("12 {start} S {who} {}", words[1])),
            (end, format!("13 {end} S {who}")),
        ]);
        lines.extend(words.get(4).map(|key| {
            if let Some(key) = key.strip_prefix('>') {
                (start, format!("15 {start} L 0 m {who} {key}"))
            } else {
                (end, format!("16 {end} L 0 m {who} {}", &key[1..]))
            }
        }));
    }
    lines.sort_by_key(|line| line.0);
    let third = if script.contains("c ") { "6 0 c P 0 gamma; " } else { "" };
    with_body(&format!("{third}{}", Vec::from_iter(lines.into_iter().map(|line| line.1)).join("; ")))
}

fn waits(script: &str) -> Value {
    let waits = ranklens("waits --strict --json -", trace_of(script)).json();
    assert_all_is_charged(&waits);
    waits
}

fn column(waits: &Value, list: &str, keys: &[&str]) -> Value {
    waits[list]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| keys.iter().map(|key| item[key].clone()).collect::<Value>())
        .collect()
}

#[test]
fn a_delay_is_charged_also_where_it_spreads() {
    let found = waits(
        "a work 0 10; a MPI_Send 10 11 >x; b work 0 2; b MPI_Recv 2 10 <x; b MPI_Send 10 11 >y; c work 0 2; c MPI_Recv 2 11 <y; c rest 11 12",
    );
    assert_eq!(found["patterns"]["late_sender"], 16.0);
    assert_eq!(
        column(&found, "causes", &["container", "place", "cost", "spread"]),
        json!([["alpha", "work", 16.0, 8.0]])
    );
    assert_eq!(
        column(&found, "critical_path", &["place", "time"]),
        json!([["work", 10.0], ["MPI_Recv", 1.0], ["rest", 1.0]])
    );
}

#[test]
fn call_paths_that_would_read_alike_are_told_apart_by_their_callers() {
    let paths = ["x>halo>f>MPI_Send", "y>halo>f>MPI_Send", "x>io>f>MPI_Send", "x>g>MPI_Send"];
    // These differ in nothing that is shown, up to the root.
    let paths = paths.into_iter().chain([r#""h [{a.c}]""#, r#""h [{b.c}]""#]);
    let trace = calls(paths.zip((1..=6).rev()).map(|(path, time)| ("a", path, f64::from(time))));
    assert_eq!(
        items(&ranklens("waits --json -", trace).json()["critical_path"], "place")[..4],
        ["f > MPI_Send via halo, x", "f > MPI_Send via halo, y", "f > MPI_Send via io", "g > MPI_Send"]
    );
    let recorded = ranklens_on("waits --json", "examples/runs/amg/run-1").json();
    let places = items(&recorded["critical_path"], "place");
    assert!(places.iter().all_unique(), "{places:?}");
}

#[test]
fn each_pattern_counts_its_own_time() {
    let patterns = |script| {
        Vec::from_iter(
            waits(script)["patterns"]
                .as_object()
                .unwrap()
                .iter()
                .filter(|entry| entry.1 != 0.0)
                .map(|(key, time)| format!("{key} {time}")),
        )
    };
    assert_eq!(patterns("a MPI_Ssend 1 6 >x; b MPI_Recv 5 7 <x"), ["late_receiver 4.0"]);
    assert!(patterns("a MPI_Send 1 2 >x; b MPI_Recv 5 7 <x").is_empty());
    assert_eq!(
        patterns("a MPI_Send 1 2 >x; a MPI_Send 6 7 >y; b MPI_Recv 3 7 <y; b MPI_Recv 8 9 <x"),
        ["late_sender 3.0", "wrong_order 3.0"]
    );
    assert_eq!(
        patterns("a MPI_Barrier 1 6; b MPI_Barrier 5 6; a MPI_Allreduce 9 10; b MPI_Allreduce 7 10"),
        ["wait_at_barrier 4.0", "wait_at_nxn 2.0"]
    );
    assert_eq!(patterns("a MPI_Scan 4 5; b MPI_Scan 1 5; c MPI_Scan 7 8"), ["early_scan 3.0"]);
}

#[test]
fn a_finding_gives_each_delay_its_own_share() {
    let found = waits("a MPI_Barrier 0 11; b read 0 6; b solve 6 10; b MPI_Barrier 10 11");
    let text = found["findings"][0]["text"].as_str().unwrap();
    assert!(text.contains("60% of it, in read") && text.contains("40% of it, in solve"), "{text}");
}

#[test]
fn a_delay_that_held_up_both_ranks_is_not_blamed_again() {
    let released = "a work 0 100; a MPI_Send 100 101 >y; a MPI_Send 101 102 >x; b MPI_Recv 0 102 <x; c MPI_Recv 0 101 <y";
    let found = waits(&format!("{released}; b MPI_Recv 102 113 <z; c solve 101 112; c MPI_Send 112 113 >z"));
    assert_eq!(
        column(&found, "causes", &["place", "cost"]).as_array().unwrap()[..2],
        [json!(["work", 200.0]), json!(["solve", 10.0])]
    );
}

#[test]
fn work_that_both_do_before_they_branch_is_no_delay() {
    let both = "a MPI_Barrier 0 1; b MPI_Barrier 0 1";
    let found = waits(&format!("{both}; a MPI_Recv 100 131 <x; b MPI_Irecv 99 100; b MPI_Send 130 131 >x"));
    assert_eq!(found["causes"][0]["place"], "computation before MPI_Send");
    assert!(found["causes"][0]["cost"].as_f64() > Some(29.0), "{found}");
}

#[test]
fn a_rank_that_may_have_waited_is_not_called_the_cause() {
    let found = waits("a MPI_Recv 0 11 <x; b MPI_Bcast 0 10; b MPI_Send 10 11 >x");
    assert_eq!(column(&found, "causes", &["place", "may_have_waited"]), json!([["MPI_Bcast", true]]));
    let text = found["findings"][0]["text"].as_str().unwrap();
    assert!(text.contains("may itself have waited") && !text.contains("caused"), "{text}");
}

#[test]
fn calls_that_cannot_be_one_barrier_are_not_judged() {
    let found = waits("a MPI_Barrier 1 5; b MPI_Barrier 4 5; c MPI_Barrier 9 10");
    assert_eq!([&found["total"], &found["unjudged"]], [0.0, 6.0]);
}

#[test]
fn a_member_that_came_after_the_call_had_ended_is_not_blamed() {
    let found =
        waits("a MPI_Alltoallv 0 4; b work 0 3; b MPI_Alltoallv 3 4; c work 0 9; c MPI_Alltoallv 9 10");
    assert_eq!(column(&found, "causes", &["container", "cost"]), json!([["beta", 3.0]]));
}

#[test]
fn a_member_that_is_held_by_one_that_it_does_not_need_is_not_blamed() {
    let found = waits(
        "a MPI_Scan 0 1; a MPI_Barrier 1 12; b MPI_Scan 0 10; b MPI_Barrier 11 12; c work 0 9; c MPI_Scan 9 10; c MPI_Barrier 10 12",
    );
    assert_eq!(found["patterns"]["late_relay"], 9.0);
    assert_eq!(column(&found, "causes", &["container", "place"])[0], json!(["gamma", "work"]));
    // A collective that takes this long by itself may only happen to end soon after.
    let slow = waits("a MPI_Scan 0 10; b MPI_Scan 0 10; c work 0 9; c MPI_Scan 9 19");
    assert_eq!([&slow["total"], &slow["unjudged"]], [0.0, 20.0]);
}

#[test]
fn a_cut_end_costs_only_the_collectives_in_it() {
    let whole = "a MPI_Allreduce 1 6; b MPI_Allreduce 5 6; a MPI_Allreduce 7 9";
    let cut = ranklens("waits --json -", trace_of(whole)).json();
    assert_eq!([&cut["total"], &cut["unjudged"]], [4.0, 2.0]);
    ranklens("waits --strict -", trace_of(whole)).fails_with(1, "cut-collective");
    // Here b went on without the second, so the two were not in one communicator.
    let apart = waits(&format!("{whole}; b MPI_Barrier 10 11"));
    assert_eq!([&apart["total"], &apart["unjudged"]], [0.0, 9.0]);

    let example = fs::read_to_string(EXAMPLE).unwrap();
    let in_reductions = |dropped: usize| {
        let kept = example.lines().dropping_back(dropped).map(|line| format!("{line}\n")).join("");
        ranklens("waits --json -", kept).json()["patterns"]["wait_at_nxn"].as_f64().unwrap()
    };
    let uncut = in_reductions(0);
    assert!([10, 37, 60].map(in_reductions).iter().all(|&cut| cut <= uncut && cut > 0.8 * uncut));
}

#[test]
#[ignore = "needs MPI"]
fn every_function_that_an_mpi_declares_counts_as_mpis() {
    let bench = Bench::new();
    for mpi in all() {
        let declared = format!(
            "echo '#include <mpi.h>' >all.c; {} -E all.c | grep -oE '\\bPMPI_[A-Z][a-z_][a-z_0-9]*\\('",
            tool(mpi, "mpicc")
        );
        let declared = bench.shell(&declared).ok();
        let names = Vec::from_iter(declared.lines().map(|name| name.trim_end_matches('(')));
        let script = names
            .iter()
            .enumerate()
            .map(|(at, name)| format!("12 {at} S a {name}; 13 {} S a", at + 1))
            .join("; ");
        let summary = ranklens("summary --json -", with_body(&script)).json();
        assert!(names.len() > 300 && summary["balance"]["mpi_share"] == 1.0, "{mpi}: {}", summary["balance"]);
    }
}

#[test]
fn the_efficiencies_follow_pop() {
    // Useful times of 6 and 8 in a run of 16, which would take 12 on an ideal network.
    let found = waits("a MPI_Send 4 5 >x; b MPI_Recv 0 6 <x; a MPI_Barrier 7 16; b MPI_Barrier 14 16");
    assert_eq!(
        found["efficiency"],
        json!({"parallel": 0.4375, "load_balance": 0.875, "communication": 0.5, "serialisation": 8.0 / 12.0, "transfer": 0.75})
    );
}

#[test]
fn the_example_blames_its_two_faults_and_the_summary_opens_with_that() {
    let found = ranklens_on("waits --json", EXAMPLE).json();
    assert_all_is_charged(&found);
    assert_eq!(items(&found["causes"], "rank")[..2], [5, 2]);
    assert_eq!(ranklens_on("summary --json", EXAMPLE).json()["findings"][0]["topic"], "waits");
    ranklens("waits -", calls([("a", "f", 1.0)])).fails_with(1, "needs MPI calls");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_waiting_is_charged_in_full() {
    for name in [
        "otf2/scorep1.3-late-sender-barrier",
        "otf2/scorep2-nonblocking-10ranks",
        "otf2/scorep3-stencil4d-32ranks",
        "otf2/eztrace2.0-mpi-mix",
        "paje/tau-heat2d.trace",
    ] {
        let found = ranklens_on("waits --json", corpus(name)).json();
        assert!(found["total"].as_f64() > Some(0.0), "{name}");
        assert_all_is_charged(&found);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_patterns_agree_with_scalasca() {
    let theirs: Value = serde_json::from_slice(&fs::read(corpus("scalasca_results.json")).unwrap()).unwrap();
    for (name, theirs) in theirs.as_object().unwrap() {
        let ours = ranklens_on("waits --json", corpus("otf2").join(name)).json();
        for (pattern, time) in theirs["patterns"].as_object().unwrap() {
            let [theirs, ours] = [time, &ours["patterns"][pattern]].map(|time| time.as_f64().unwrap());
            assert!((ours - theirs).abs() <= 1e-3 * theirs, "{name}, {pattern}: {ours}, not {theirs}");
        }
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_planted_delay_is_named_three_hops_away() {
    let (bench, source) = (Bench::new(), "tests/programs/relay.c");
    bench.compile(OPEN_MPI, source).record("", OPEN_MPI, 4, "./app").ok();
    let (found, place) =
        (bench.json("waits run"), format!("computation before relay.c:{}", line_of(source, "MPI_Send")));
    assert_all_is_charged(&found);
    assert_eq!((&found["causes"][0]["rank"], &found["causes"][0]["place"]), (&json!(0), &json!(place)));
    let last = &bench.json("anomalies run --rank 3 --function MPI_Recv")["worst"][0]["waited_for"];
    assert!(
        last.as_str()
            .unwrap()
            .ends_with(&format!("for rank 2, which was held up by rank 0, which was in {place}.")),
        "{last}"
    );

    bench.compile(OPEN_MPI, "tests/programs/roots.c").record("", OPEN_MPI, 2, "./app").ok();
    let waiting = column(&bench.json("waits run"), "waiting", &["pattern", "rank"]);
    let mut longest = Vec::from_iter(waiting.as_array().unwrap()[..4].iter().map(Value::to_string));
    longest.sort();
    assert_eq!(
        longest,
        [r#"["early_reduce",1]"#, r#"["early_scan",1]"#, r#"["late_broadcast",0]"#, r#"["late_receiver",0]"#]
    );

    bench
        .shell("ranklens convert run --to graphml -o graph && ranklens convert graph --to csv -o tables")
        .ok();
    let parts = crate::otf2::table(&bench.path("tables"), "collectives");
    let roots =
        parts.iter().filter(|part| part["is_root"] == "true").map(|part| [&*part["pattern"], &part["rank"]]);
    assert_eq!(Vec::from_iter(roots), [["OneToAll", "1"], ["AllToOne", "1"]]);
}

#[test]
fn compare_tells_change_from_scatter_across_rank_counts() {
    let bench = Bench::new();
    let noisy =
        |extra: f64| (0..20).map(move |n| ("a", "main>noisy", if n % 4 == 0 { 9.0 + extra } else { 1.0 }));
    fs::write(
        bench.path("a"),
        calls([("a", "main>PMPI_Send", 1.0); 20].into_iter().chain(noisy(0.0)).chain([("a", "old", 3.0)])),
    )
    .unwrap();
    let second = [("a", "main>MPI_Send()", 2.0); 20].into_iter().chain(noisy(3.0)).chain([("a", "new", 1.0)]);
    fs::write(bench.path("b"), calls(second.clone().chain(second.map(|(_, path, time)| ("b", path, time)))))
        .unwrap();
    let found = bench.json("compare a b");
    let expected = json!([
        [["main", "MPI_Send"], "slower", [20.0, 40.0]],
        [["old"], "vanished", [3.0, 0.0]],
        [["new"], "appeared", [0.0, 1.0]],
        [["main", "noisy"], "same", [60.0, 75.0]],
        [["main"], "same", [0.0, 0.0]]
    ]);
    assert_eq!(
        (column(&found, "paths", &["frames", "verdict", "times"]), &found["identical"]),
        (expected, &json!(false))
    );
    assert_eq!(
        ["", "--threshold 200%"]
            .map(|flags| bench.shell(&format!("ranklens compare --check {flags} a b")).status),
        [Some(3), Some(0)]
    );
    bench.shell("ranklens convert a --to parquet -o c").ok();
    assert_eq!(bench.json("compare a c")["identical"], true);
}

#[test]
fn compare_takes_two_chimbuko_databases_by_their_anomalies() {
    let bench = Bench::new();
    for (name, microseconds, other) in [("a", 1_000_000, "old"), ("b", 3_000_000, "new")] {
        let solves = (0..4).map(|step| record(0, &["main", "solve"], step * 4_000_000, microseconds));
        let records = solves.chain([record(0, &["main", other], 16_000_000, microseconds / 2)]);
        fs::write(bench.path(name), Value::from_iter(records).to_string()).unwrap();
    }
    let mut paths = column(&bench.json("compare a b"), "paths", &["frames", "verdict", "times", "anomalies"]);
    paths.as_array_mut().unwrap().retain(|path| path[1] != "same");
    let expected = json!([
        [["main", "solve"], "slower", [4.0, 12.0], [4, 4]],
        [["main", "new"], "appeared", [0.0, 1.5], [0, 1]],
        [["main", "old"], "vanished", [0.5, 0.0], [1, 0]]
    ]);
    assert_eq!(paths, expected);
    assert_eq!(bench.shell("ranklens compare --check a b").status, Some(3));
}

#[test]
fn without_a_root_a_wait_in_a_broadcast_is_taken_to_be_for_it() {
    let found =
        waits("a work 0 9; a MPI_Bcast 9 10; a MPI_Barrier 11 12; b MPI_Bcast 1 10; b MPI_Barrier 11 12");
    assert_eq!([&found["patterns"]["late_broadcast"], &found["patterns"]["late_relay"]], [8.0, 0.0]);
}
