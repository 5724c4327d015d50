//! Distributed PyTorch over Gloo: traces of `tests/programs/stragglers.py`, whose delays are planted.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::iproduct;
use serde_json::{Value, json};

use crate::mpi::Bench;
use crate::program::{corpus, items, ranklens_on, unpacked};
use crate::stepped::assert_has;

/// Over ten steps, in seconds.
const DELAY: f64 = 0.6;

fn job(mode: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/traces/pytorch").join(mode)
}

fn waits(run: impl AsRef<Path>) -> Value {
    ranklens_on("waits --strict --json", run).json()
}

/// A copy of a job in the folder `run`, with the files that `edit` keeps.
fn edited(mode: &str, edit: impl Fn(u64, &mut Value) -> bool) -> Bench {
    let bench = Bench::new();
    fs::create_dir(bench.path("run")).unwrap();
    for rank in 0..4 {
        let mut trace =
            serde_json::from_slice(&unpacked(job(mode).join(format!("rank-{rank}.json.xz")))).unwrap();
        if edit(rank, &mut trace) {
            fs::write(bench.path(&format!("run/{}.json", 9 - rank)), trace.to_string()).unwrap();
        }
    }
    bench
}

fn events(trace: &mut Value) -> &mut Vec<Value> {
    trace["traceEvents"].as_array_mut().unwrap()
}

#[track_caller]
pub fn assert_blames(waits: &Value, rank: u32, place: &str, cost: f64) {
    let cause = &waits["causes"][0];
    assert_eq!(cause["rank"], rank, "{cause}");
    assert_has(cause["place"].as_str().unwrap(), &[place]);
    assert!((cause["cost"].as_f64().unwrap() / cost - 1.0).abs() < 0.1, "{cause}, not {cost}");
    assert_has(waits["findings"][0]["text"].as_str().unwrap(), &[&format!("Rank {rank} caused")]);
}

#[test]
fn a_straggler_is_named_with_its_operator_or_annotation() {
    assert_blames(&waits(job("loader")), 1, "enumerate(DataLoader)", 3.0 * DELAY);
    let backward = waits(job("backward"));
    assert_blames(&backward, 3, "SmoothBackward", 3.0 * DELAY);
    assert_eq!(backward["waiting"][0]["frames"], json!(["ProfilerStep*", "backward", "gloo:all_reduce"]));
    let summary = ranklens_on("summary --json", job("loader")).json();
    assert_has(summary["findings"][0]["text"].as_str().unwrap(), &["Rank 1 worked", "DataLoader"]);
}

#[test]
fn the_steps_are_the_profilers_and_not_the_buckets() {
    assert_eq!(ranklens_on("summary --json", job("even")).json()["steps"]["count"], 10);
}

#[test]
fn only_the_members_of_a_subgroup_wait() {
    let waits = waits(job("subgroup"));
    assert_blames(&waits, 3, "shard", DELAY);
    assert_eq!(waits["waiting"][0]["rank"], 1);
    assert!(
        waits["total"].as_f64() < Some(1.2 * DELAY) && waits["unjudged"].as_f64() < Some(0.01),
        "{waits}"
    );
}

#[test]
fn sends_receives_and_roots_pass_a_delay_on() {
    let waits = waits(job("pipeline"));
    assert_eq!(waits["causes"][0]["rank"], 1);
    assert!(waits["patterns"]["late_sender"].as_f64() > Some(4.0 * DELAY), "{}", waits["patterns"]);
    assert!(waits["patterns"]["late_broadcast"].as_f64() > Some(2.0 * DELAY), "{}", waits["patterns"]);
    assert_eq!(ranklens_on("summary --json", job("pipeline")).json()["counts"]["links"], 30);
}

#[test]
fn a_late_rank_costs_nothing_while_the_others_work() {
    let waits = waits(job("overlap"));
    assert!(waits["patterns"]["wait_at_nxn"].as_f64() < Some(0.1 * DELAY), "{}", waits["patterns"]);
}

#[test]
fn one_slow_batch_is_one_finding_and_its_victims_are_told_whom_they_waited_for() {
    let findings = &ranklens_on("summary --json", job("stall")).json()["findings"];
    let first = findings[0]["text"].as_str().unwrap();
    assert!(
        first.starts_with("Rank 0 lost 6")
            && first.contains("DataLoader")
            && first.contains("ranks 1-3 waited 1.8"),
        "{findings}"
    );
    assert!(
        findings.as_array().unwrap()[1..].iter().all(|own| own["time"].as_f64() < Some(0.2)),
        "{findings}"
    );
    let list = ranklens_on("anomalies --list", job("stall")).ok();
    assert!(
        list.lines()
            .any(|line| line.contains("rank-2") && line.contains(",backward,") && line.contains("waiting")),
        "{list}"
    );
}

#[test]
fn compare_names_what_got_slower_and_not_who_waited() {
    let compared = ranklens_on(&format!("compare --json {}", job("even").display()), job("backward")).json();
    assert_eq!(compared["account"]["verdict"], "slower");
    assert_eq!(compared["account"]["parts"][0]["name"], "SmoothBackward");
}

#[test]
fn runs_that_differ_only_in_their_times_communicate_alike() {
    let diff = ranklens_on(&format!("diff --json {}", job("loader").display()), job("backward")).json();
    assert_eq!(diff["sites"], json!([]));
}

#[test]
fn clocks_are_aligned_by_the_collectives() {
    let bench = edited("loader", |rank, trace| {
        trace["host_name"] = format!("node{rank}").into();
        let base = trace["baseTimeNanoseconds"].as_i64().unwrap();
        trace["baseTimeNanoseconds"] =
            (base + [0, -70_000_000, 45_000_000, 5_000_000_000][rank as usize]).into();
        true
    });
    let waits = bench.json("waits run");
    assert_eq!(items(&waits["problems"], "kind"), ["clock-skew"]);
    assert_blames(&waits, 1, "enumerate(DataLoader)", 3.0 * DELAY);
}

#[test]
fn a_profile_that_starts_late_or_ends_early_keeps_the_rest_matched() {
    for (kept, mode) in iproduct!([2..10, 0..8], ["backward", "pipeline"]) {
        let bench = edited(mode, |rank, trace| {
            let steps =
                events(trace).iter().filter(|own| own["name"].as_str().unwrap().starts_with("ProfilerStep#"));
            let mut starts = Vec::from_iter(steps.map(|own| own["ts"].as_f64().unwrap()).chain([f64::MAX]));
            starts.sort_by(f64::total_cmp);
            let window = starts[kept.start]..starts[kept.end];
            events(trace)
                .retain(|own| rank != 0 || own["ph"] != "X" || window.contains(&own["ts"].as_f64().unwrap()));
            true
        });
        let waits = bench.json("waits run");
        assert!(!items(&waits["problems"], "kind").contains(&&json!("clock-skew")), "{}", waits["problems"]);
        if mode == "backward" {
            assert_blames(&waits, 3, "SmoothBackward", 2.8 * DELAY);
        } else {
            assert!(
                waits["causes"][0]["rank"] == 1 && waits["unjudged"].as_f64() < Some(DELAY),
                "{}",
                waits["headline"]
            );
        }
    }
}

#[test]
fn without_the_stragglers_file_nobody_is_blamed() {
    let bench = edited("loader", |rank, _| rank != 1);
    bench.shell("ranklens scaling run run").fails_with(1, "only some ranks' files");
    let waits = bench.json("waits run");
    assert_has(waits["headline"].as_str().unwrap(), &["cannot be judged"]);
    assert!(waits["unjudged"].as_f64() > Some(2.7 * DELAY), "{}", waits["headline"]);
    assert!(waits["total"].as_f64() < Some(0.2 * DELAY), "{}", waits["headline"]);
    assert_has(&waits["findings"].to_string(), &["The run lacks 1 rank, where the true cause may lie."]);
}

#[test]
fn shapes_are_not_needed_for_collectives() {
    let bench = edited("subgroup", |_, trace| {
        events(trace).iter_mut().filter(|own| own["ph"] == "X").for_each(|own| own["args"] = json!({}));
        true
    });
    assert_blames(&bench.json("waits run"), 3, "shard", DELAY);
}

#[test]
fn groups_that_are_not_listed_and_peers_that_are_not_noted_are_not_guessed() {
    let unlisted = edited("subgroup", |_, trace| {
        trace["distributedInfo"]["pg_config"].as_array_mut().unwrap().truncate(1);
        true
    });
    let unnoted = edited("pipeline", |_, trace| {
        events(trace).iter_mut().for_each(|own| own["args"]["Concrete Inputs"] = Value::Null);
        true
    });
    for bench in [unlisted, unnoted] {
        let summary = bench.json("summary --strict run");
        assert_has(&summary["findings"].to_string(), &["whose partners the trace does not tell"]);
    }
}

#[test]
fn an_end_that_gloo_notes_late_is_no_skew_and_hides_no_wait() {
    let bench = edited("loader", |rank, trace| {
        let reductions = events(trace).iter_mut().filter(|own| own["name"] == "gloo:all_reduce" && rank == 0);
        reductions.for_each(|own| own["dur"] = (own["dur"].as_f64().unwrap() + 1500.0).into());
        true
    });
    assert_blames(&bench.json("waits --strict run"), 1, "enumerate(DataLoader)", 3.0 * DELAY);
}

#[test]
fn copies_give_the_same_waits() {
    let (bench, original) = (Bench::new(), waits(job("pipeline")));
    for format in ["parquet", "chrome", "paje"] {
        let copy = bench.path(format);
        ranklens_on(&format!("convert --to {format} -o {}", copy.display()), job("pipeline")).ok();
        assert_eq!(waits(&copy)["findings"][0]["text"], original["findings"][0]["text"], "{format}");
    }
}

#[test]
fn a_link_between_a_rank_and_something_else_is_no_message() {
    let bench = Bench::new();
    let copy = bench.path("copy");
    ranklens_on(&format!("convert --to paje -o {}", copy.display()), job("pipeline")).ok();
    let text = fs::read_to_string(&copy).unwrap();
    for (from, to) in [("0", "_c4"), ("_c4", "0")] {
        let link = format!("11 1.44 Message 0 note {from} key\n12 1.45 Message 0 note {to} key damaged\n");
        fs::write(bench.path("edited"), text.clone() + &link).unwrap();
        assert_eq!(bench.json("races edited")["headline"], bench.json("races copy")["headline"]);
        assert_eq!(bench.json("waits edited")["total"], bench.json("waits copy")["total"]);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_gloo_waits_for_the_loader_of_rank_2() {
    let waits = waits(corpus("pytorch/gloo-4ranks"));
    assert_blames(&waits, 2, "load_batch", 1.49);
    assert!((waits["total"].as_f64().unwrap() - 1.49).abs() < 0.03, "{}", waits["total"]);
}

#[test]
fn the_profilers_own_span_is_not_where_the_time_went() {
    let summary = ranklens_on("summary --json", job("even")).json();
    let (remark, profile) =
        (summary["remarks"][0]["text"].as_str().unwrap(), items(&summary["profile"], "name"));
    let longest =
        profile.iter().filter_map(|name| name.as_str()).find(|name| !name.contains("PyTorch Profiler"));
    assert_has(
        remark,
        &["as PyTorch Profiler (0) is, ", &format!("{} takes the most time", longest.unwrap())],
    );
}
