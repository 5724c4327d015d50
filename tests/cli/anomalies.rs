//! Detection in traces. `evaluation/detectors.py` measures precision and recall at scale.

use serde_json::{Value, json};

use crate::program::{EXAMPLE, items, ranklens, ranklens_on};
use crate::traces::with_body;

/// Calls of (container, path, time), one after the other with short gaps.
pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, &'a str, f64)>) -> String {
    let (mut body, mut clock) = (String::new(), 0.0);
    for (container, path, time) in calls {
        path.split('>').for_each(|name| body += &format!("12 {clock} S {container} {name}; "));
        path.split('>').for_each(|_| body += &format!("13 {} S {container}; ", clock + time));
        clock += time + 1.0 / 1024.0;
    }
    with_body(&body)
}

fn flagged(flags: &str, trace: &str) -> Vec<f64> {
    let found = ranklens(&format!("anomalies --json {flags} -"), trace).json();
    items(&found["worst"], "severity").iter().map(|time| time.as_f64().unwrap()).collect()
}

fn usual(path: &str, time: f64, count: usize) -> Vec<(&str, &str, f64)> {
    vec![("a", path, time); count]
}

#[test]
fn the_example_shows_its_two_refinements_with_their_provenance() {
    let found = ranklens_on("anomalies --json --function computing", EXAMPLE).json();
    assert_eq!(items(&found["worst"], "rank")[..2], [2, 2]);
    let one = ranklens_on(
        &format!("anomalies --json --anomaly {}", found["worst"][0]["id"].as_str().unwrap()),
        EXAMPLE,
    )
    .json();
    assert!(one["severity"].as_f64() > one["usual"].as_f64().map(|usual| 8.0 * usual));
    assert_eq!(items(&one["calls"], "is_subject").len(), 11);
    assert!(items(&one["messages"], "peer").contains(&&json!("rank-3")));
    let counts = items(&one["usual_times"], "count");
    assert_eq!(counts.iter().filter_map(|count| count.as_u64()).sum::<u64>(), 1209);
}

#[test]
fn each_path_has_its_own_usual_time_and_fast_calls_are_no_anomaly() {
    let odd = vec![("a", "small>f", 16.0), ("a", "large>f", 0.25)];
    assert_eq!(
        flagged("", &calls([usual("small>f", 1.0, 40), usual("large>f", 32.0, 40), odd].concat())),
        [16.0]
    );
}

#[test]
fn a_rare_path_is_judged_by_its_function_unless_it_is_always_slow() {
    let trace = calls([usual("x>f", 1.0, 40), usual("rare>f", 16.0, 1), usual("slow>f", 64.0, 3)].concat());
    assert_eq!(flagged("", &trace), [16.0]);
}

#[test]
fn a_start_up_is_an_anomaly_only_beside_other_start_ups() {
    let run = |first: [f64; 2]| {
        let ranks = [("a", first[0]), ("b", first[1])]
            .map(|(rank, first)| [vec![(rank, "f", first)], vec![(rank, "f", 1.0); 30]].concat());
        flagged("", &calls(ranks.concat()))
    };
    assert_eq!(run([50.0, 60.0]), [0.0; 0]);
    assert_eq!(run([50.0, 512.0]), [512.0]);
}

#[test]
fn ranking_is_by_time_lost() {
    let trace = calls(
        [usual("f", 32.0, 40), usual("f", 100.0, 1), usual("g", 1.0, 40), usual("g", 90.0, 1)].concat(),
    );
    let found = ranklens("anomalies --json -", trace).json();
    assert_eq!(items(&found["functions"], "time_lost"), [89.0, 68.0]);
    assert_eq!(items(&found["functions"], "severity"), [90.0, 100.0]);
}

#[test]
fn chimbuko_judges_each_step_by_what_it_has_seen_so_far() {
    // The first call is left out, and the next waits for a second sample.
    let trace = calls([usual("f", 500.0, 1), usual("f", 64.0, 1), usual("f", 1.0, 60)].concat());
    assert_eq!(flagged("--detector sstd --step 10000", &trace), [64.0]);
    assert_eq!(flagged("--detector sstd", &trace), [0.0; 0]);
    assert_eq!(flagged("--detector HBOS --step 10000", &trace), [500.0, 64.0]);
}

#[test]
fn threads_change_nothing() {
    for detector in ["robust", "sstd", "hbos", "copod"] {
        let step = if detector == "robust" { "" } else { "--step 0.002" };
        let answers = [1, 7].map(|n| {
            ranklens_on(&format!("anomalies --json --threads {n} --detector {detector} {step}"), EXAMPLE)
                .json()
        });
        assert!(answers[0] == answers[1] && answers[0]["count"] != 0);
    }
}

#[test]
fn the_list_is_csv_that_runs_no_formula() {
    let list =
        ranklens("anomalies --list -", calls([usual("=a,b", 1.0, 40), usual("=a,b", 16.0, 1)].concat())).ok();
    assert!(list.starts_with("container,function,call_path,start,duration,"));
    assert!(list.contains("\nalpha,\"'=a,b\",CS1,40.0390625,16.0,16.0,1.0,15.0,"), "{list}");
}

#[test]
fn a_selection_narrows_and_a_wrong_one_is_named() {
    let count = |flags: &str| -> Value {
        ranklens_on(&format!("anomalies --json {flags}"), EXAMPLE).json()["count"].clone()
    };
    assert_eq!(count("--function COMPUT --rank 2 --min-severity 0.001"), 2);
    assert_eq!(count("--function computing --rank 2 --min-severity 0.001 --end 0.02"), 1);
    for (flags, message) in [
        ("--function nope", "no function's name contains 'nope'"),
        ("--rank 99", "from 0 to 7"),
        ("--path CS99", "no anomaly has the call path"),
        ("--anomaly A0", "there is no anomaly"),
        ("--sigma 3", "choose one with --detector"),
    ] {
        ranklens_on(&format!("anomalies {flags}"), EXAMPLE).fails_with(2, message);
    }
}
