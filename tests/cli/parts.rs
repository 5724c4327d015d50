//! `--start`, `--end` and `--rank`, on runs with planted truths and against the answers for the whole run.

use std::fs;

use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::phases::{alternating, ask, assert_near, named, rows, trace};
use crate::program::{EXAMPLE, items, ranklens, ranklens_on};
use crate::scripted::scripted;
use crate::stepped::{assert_has, findings, only_if, write};

const RACY: &str = "examples/runs/amg";

/// A step of 4 ranks takes 3, of which rank 2 works all and the others 1. In step 30, rank 0 works 23.
fn straggling() -> Bench {
    let bench = Bench::new();
    write(&bench, "run", (4, 40), |rank, step| {
        let stall = only_if(rank == 0 && step == 30, 22.0);
        vec![("work", 1.0 + stall), ("refine", only_if(rank == 2, 2.0)), ("MPI_Allreduce", 0.0)]
    });
    bench
}

fn on(path: &str, arguments: &str) -> Value {
    ranklens_on(&format!("{arguments} --json"), path).json()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn sum(list: &Value, key: &str) -> f64 {
    items(list, key).into_iter().map(number).sum()
}

#[test]
fn all_time_and_all_ranks_give_the_figures_of_the_whole_run() {
    let first = &format!("{RACY}/run-1");
    for (path, command) in
        [(EXAMPLE, "summary"), (EXAMPLE, "waits"), (first, "summary"), (first, "waits"), (first, "races")]
    {
        let (whole, span) = (on(path, command), on(path, "summary"));
        let window = format!("--start {} --end {}", span["start"], span["end"]);
        for (flags, scope) in [(&*window, "the window"), ("--rank 0-999", "the chosen ranks' time")] {
            let mut part = on(path, &format!("{command} {flags}"));
            assert!(part["part"].take().is_object());
            assert_eq!(items(&part["findings"], "time"), items(&whole["findings"], "time"));
            if scope == "the window" {
                assert_eq!(part.to_string().replace(scope, "the run"), whole.to_string(), "{command}");
            }
            let figures =
                whole.as_object().unwrap().keys().filter(|key| !["findings", "headline"].contains(&&***key));
            figures.for_each(|key| assert_eq!(part[key], whole[key], "{command} {flags}: {key}"));
        }
    }
}

#[test]
fn adjoining_windows_and_disjoint_ranks_add_up() {
    for path in [EXAMPLE, &format!("{RACY}/run-1")] {
        let summary = on(path, "summary");
        let edge = 0.37 * number(&summary["start"]) + 0.63 * number(&summary["end"]);
        let figures = |flags: &str| {
            let [summary, waits] =
                ["summary", "waits"].map(|command| on(path, &format!("{command} {flags}")));
            assert_eq!(summary["hang"], Value::Null);
            assert_eq!(waits["problems"], on(path, "waits")["problems"]);
            let of_cause = waits["causes"].as_array().unwrap().iter().filter(|own| own["rank"] == 1);
            [
                number(&summary["counts"]["links"]),
                sum(&summary["profile"], "exclusive"),
                sum(&summary["functions"], "self"),
                number(&waits["total"]),
                number(&waits["unjudged"]),
                of_cause.map(|own| number(&own["cost"])).sum(),
            ]
        };
        let whole = figures("");
        for halves in [
            [format!("--end {edge}"), format!("--start {edge}")],
            ["--rank 0,2".into(), "--rank 1,3-999".into()],
        ] {
            let [one, other] = halves.each_ref().map(|flags| figures(flags));
            for (index, whole) in whole.into_iter().enumerate() {
                assert!((one[index] + other[index] - whole).abs() <= 1e-9 * whole, "{halves:?}: {index}");
            }
        }
    }
}

#[test]
fn a_wait_keeps_its_cause_before_the_window_and_on_another_rank() {
    let trace =
        trace(["setup 0 10; MPI_Send 10 11 >x; work 11 13", "setup 0 2; MPI_Recv 2 11 <x; work 11 13"]);
    let waits = ask("waits --start 8", &trace);
    assert_eq!(
        rows(&waits["causes"], &["container", "place", "cost"]),
        json!([["alpha", "setup, partly outside the window", 2.0]])
    );
    assert_eq!((&waits["unjudged"], &waits["problems"]), (&json!(0.0), &json!([])));

    let waits = straggling().json("waits run --rank 1,3 --end 30");
    assert_eq!(rows(&waits["causes"], &["rank", "place", "cost"]), json!([[2, "refine", 40.0]]));
    let parts = [
        "The chosen ranks waited 40.0 s (67% of the chosen ranks' time in the window)",
        "Rank 2 caused 100%",
    ];
    assert_has(findings(&waits)[0], &parts);
}

#[test]
fn victims_do_not_seem_balanced_and_a_straggler_does_not_seem_harmless() {
    let bench = straggling();
    let [victims, straggler] =
        ["0,1", "2"].map(|ranks| bench.json(&format!("waits run --end 30 --rank {ranks}")));
    for (waits, balance) in [(&victims, 1.0 / 3.0), (&straggler, 1.0)] {
        assert_near(&waits["efficiency"]["load_balance"], balance, 1e-12);
        assert_near(&waits["efficiency"]["communication"], 1.0, 1e-12);
        assert_eq!(
            rows(&waits["critical_path"], &["place", "time", "imbalance"])[0],
            json!(["refine", 20.0, 15.0])
        );
    }
    let summary = bench.json("summary run --end 30 --rank 2");
    assert_has(findings(&summary)[0], &["The other ranks waited 60.0 s for the chosen ones"]);
    let summary = bench.json("summary run --end 30 --rank 0,1");
    assert_has(
        findings(&summary)[0],
        &["Rank 2 worked 3.0 times as long as the median rank", "the chosen ranks wait 40.0 s"],
    );
    assert_eq!(items(&summary["containers"], "rank"), [0, 1]);
    assert_eq!((&summary["steps"]["count"], &summary["steps"]["usual"]), (&json!(10), &json!(3.0)));
}

#[test]
fn a_stall_is_judged_by_the_whole_run_and_counts_by_its_share_of_the_window() {
    let bench = straggling();
    let worst = bench.json("anomalies run --rank 0")["worst"][0].clone();
    assert_eq!((&worst["start"], &worst["time_lost"]), (&json!(87.0), &json!(22.0)));
    let id = format!("This is {},", worst["id"].as_str().unwrap());
    let summary = bench.json("summary run --start 87 --end 98.5 --rank 0");
    assert_has(findings(&summary)[0], &["Rank 0 lost 11.0 s in work", "96% of the chosen ranks' time", &id]);
    assert!(!bench.json("summary run --end 87")["findings"].to_string().contains("lost"));
}

#[test]
fn a_sampled_cause_on_another_rank_is_named_by_its_function() {
    let bench = scripted(|rank, _| ["Running 10 solve", "Running 10 solve; Running 10 refine"][rank].into());
    let waits = bench.json("waits run --rank 0 --start 2 --end 8");
    assert_has(findings(&waits)[0], &["Rank 1 made the chosen ranks wait", "(50% of the", "in refine"]);
    let summary = bench.json("summary run --rank 0 --start 2 --end 8");
    assert_eq!(named(&summary["functions"], "refine"), &Value::Null);
    assert_near(&named(&summary["functions"], "solve")["self"], 3.0, 0.05);
}

#[test]
fn a_window_cuts_a_phase() {
    let waits = ask("waits --phase first --start 22 --end 50", &alternating(5));
    assert_eq!((&waits["total"], &waits["part"]["times"]), (&json!(7.0), &json!([20.0])));
    assert_eq!((&waits["phase"]["name"], &waits["part"]["start"]), (&json!("first"), &json!(22.0)));
    assert_has(findings(&waits)[0], &["35% of the phase's part of the window"]);
    let waits = straggling().json("waits run --phase MPI_Allreduce --rank 3 --end 30");
    assert_eq!(waits["total"], 20.0);
}

#[test]
fn each_answer_names_its_part_and_gives_no_share_of_the_run() {
    let bench = straggling();
    write(&bench, "larger", (8, 40), |_, _| vec![("work", 1.0)]);
    for command in ["summary", "waits", "races", "compare run", "diff run", "scaling larger"] {
        let line = format!("{command} run --rank 1-2 --start 3 --end 33");
        let text = bench.shell(&format!("ranklens {line}")).ok();
        assert!(text.starts_with("This is only about ranks 1-2 from time 3 to 33"), "{text}");
        assert!(!text.replace("\n    ", " ").contains("% of the run"), "{text}");
        let answer = bench.json(&line);
        assert_eq!(rows(&json!([answer["part"]]), &["start", "end", "ranks"]), json!([[3.0, 33.0, [1, 2]]]));
        assert_eq!(answer["phase"], Value::Null);
    }
    bench.shell("ranklens report run larger --rank 1-2 --start 3 --end 33 -o page.html").ok();
}

#[test]
fn compare_blames_another_rank_and_gives_no_verdict_on_a_window() {
    let bench = Bench::new();
    for (name, time) in [("before", 1.0), ("after", 3.0)] {
        write(&bench, name, (2, 40), |rank, _| vec![("work", 1.0), ("save", only_if(rank == 1, time))]);
    }
    let found = bench.json("compare before after --rank 0");
    assert_eq!((&found["verdict"], &found["ranks"]), (&json!("slower"), &json!([1, 1])));
    assert_has(findings(&found)[0], &["save grew from 40.0 s to 120 s"]);
    assert!(!found["paths"].to_string().contains("save"));

    let found = bench.json("compare before after --end 60");
    assert_eq!((&found["verdict"], &found["account"]["verdict"]), (&json!("unclear"), &json!("unclear")));
    assert_has(findings(&found)[0], &["2.00 s in the first run, and 4.00 s in the second"]);
    assert!(!found["paths"].to_string().contains("faster"));
    bench.shell("ranklens compare before after --end 60 --check").fails_with(2, "cannot be used with");
}

#[test]
fn scaling_keeps_the_sizes_of_the_jobs_and_a_window_has_no_speed_up() {
    let bench = Bench::new();
    for ranks in [2, 4] {
        write(&bench, &format!("runs/{ranks}.trace"), (ranks, 16), |rank, _| {
            vec![("work", 4.0 / ranks as f64), ("save", only_if(rank == 0, 1.0)), ("MPI_Allreduce", 0.0)]
        });
    }
    let found = bench.json("scaling runs --rank 1");
    assert_eq!(rows(&found["runs"], &["ranks", "speedup"]), json!([[2, 1.0], [4, 1.5]]));
    assert_near(&found["runs"][1]["efficiency"]["load_balance"], 0.5, 1e-12);
    assert_has(findings(&found)[0], &["Load balance falls from 67% to 50%", "save is a serial part"]);

    let found = bench.json("scaling runs --end 24");
    assert_eq!(rows(&found["runs"], &["ranks", "speedup"]), json!([[2, null], [4, null]]));
    assert_near(&found["runs"][1]["efficiency"]["load_balance"], 1.25 / 2.0, 1e-12);
    assert_eq!(
        (&found["factor"], &found["runs"][1]["efficiency"]["global"]),
        (&json!("load_balance"), &Value::Null)
    );
    bench.shell("ranklens scaling runs --end 24 --at 64").fails_with(2, "no forecast");
}

#[test]
fn races_and_differences_of_disjoint_ranks_add_up() {
    let first = &format!("{RACY}/run-1");
    for (path, command, key) in
        [(&**first, "races", "wildcard_receives"), (RACY, "diff", "differing_receives")]
    {
        let [whole, one, other] = ["", "--rank 0,2", "--rank 1,3-999"]
            .map(|flags| number(&on(path, &format!("{command} {flags}"))[key]));
        assert!(one > 0.0 && other > 0.0 && one + other == whole, "{command}: {one} + {other}, of {whole}");
    }
}

#[test]
fn the_edge_of_a_window_is_no_difference() {
    let bench = Bench::new();
    fs::write(bench.path("early"), trace(["MPI_Send 1 2 >x; work 2 9", "MPI_Recv 1 2 <x; work 2 9"]))
        .unwrap();
    fs::write(bench.path("late"), trace(["work 0 4; MPI_Send 4 5 >x", "MPI_Recv 1 8 <x; work 8 9"])).unwrap();
    for window in ["--end 3", "--start 3", "--start 6"] {
        let found = bench.json(&format!("diff early late {window}"));
        assert_eq!((&found["sites"], &found["unpaired_messages"]), (&json!([]), &json!(0)));
    }
}

#[test]
fn a_window_within_start_up_has_no_efficiency() {
    let script = "MPI_Init 0 5; work 5 8; MPI_Finalize 8 9";
    assert_eq!(ask("waits --end 4", &trace([script; 2]))["efficiency"]["parallel"], Value::Null);
    assert!(ranklens("waits - --end 4", trace([script; 2])).ok().contains("No efficiency"));
}

#[test]
fn a_part_that_is_not_there_gets_what_the_run_has() {
    let bench = straggling();
    for (flags, message) in [
        ("--start 5 --end 2", "--start must be earlier than --end; the run lasts from time 0 to 140"),
        ("--start 5 --end 5", "must be earlier"),
        ("--start 140", "outside the run; the run lasts from time 0 to 140"),
        ("--end nan", "must be times"),
        ("--rank 1,7", "no rank 7, only ranks 0-3"),
        ("--phase refine --rank 0", "is empty; 'refine' occurs on rank 2 from time 1 to 140"),
        ("--phase refine --end 0.5", "from time 1 to 140"),
    ] {
        bench.shell(&format!("ranklens waits run {flags}")).fails_with(2, message);
    }
    ranklens("summary - --rank 0", alternating(1)).fails_with(2, "--rank needs ranks");
    for line in
        ["view --follow", "summary --scheduler tcp://127.0.0.1:1", "diff run --scheduler tcp://127.0.0.1:1"]
    {
        bench.shell(&format!("ranklens {line} run --rank 0")).fails_with(2, "cannot be used with");
    }
}

#[test]
fn a_part_of_pytorchs_run_names_the_straggler_and_no_mpi() {
    let [whole, part] =
        ["", "--rank 0"].map(|flags| on("tests/traces/pytorch/loader", &format!("summary {flags}")));
    let culprit = |summary| findings(summary)[0].split(", and made").next();
    assert_eq!((culprit(&part), &part["balance"]), (culprit(&whole), &Value::Null));
}

#[test]
fn dump_prints_the_rows_of_some_ranks() {
    let bench = straggling();
    let states = |flags: &str| {
        let dump = bench.shell(&format!("ranklens dump run {flags}")).ok();
        Vec::from_iter(dump.lines().filter(|row| row.starts_with("State")).map(String::from))
    };
    let expected = Vec::from_iter(states("").into_iter().filter(|row| row.starts_with("State, rank-2,")));
    assert_eq!((states("--rank 2"), expected.len()), (expected, 120));
}

#[test]
fn a_delay_around_a_short_window_is_only_partly_outside_it() {
    let bench = straggling();
    let cause = &bench.json("waits run --start 100 --end 101")["causes"][0];
    assert_eq!((&cause["rank"], &cause["place"]), (&json!(0), &json!("work, partly outside the window")));
}

#[test]
fn an_all_clear_of_diff_names_its_part() {
    let first = format!("{RACY}/run-1");
    let told = ranklens(&format!("diff {first} {first} --rank 0"), "").ok();
    assert!(told.contains("Within this part, the runs communicate identically"), "{told}");
}
