//! A converted run gives the answers of its source, and says where it cannot.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::mpi::{Bench, OPEN_MPI};
use crate::otf2::table;
use crate::program::{EXAMPLE, items, ranklens_on};
use crate::traces::with_body;

/// A simulated run, which has every kind of fact.
const SAMPLE: &str = "tests/formats/parquet-2";
/// The simulator's nanoseconds of waiting in it. The seed was 296.
const TRUTH: [(&str, u32); 7] = [
    ("wait_at_barrier", 30_432_693),
    ("wait_for_lock", 29_237_176),
    ("wait_at_new_communicator", 780_504),
    ("late_receiver", 566_987),
    ("wait_for_neighbour", 528_963),
    ("wait_at_window", 307_321),
    ("late_sender", 100_440),
];
const TRACES: [&str; 2] = ["paje", "chrome"];

pub fn converted(source: &Path, flags: &str, target: &Path) {
    ranklens_on(&format!("convert --force --to {flags} -o {}", target.display()), source).ok();
}

/// None if the run lacks what the command needs.
pub fn answer(command: &str, path: &Path) -> Option<Value> {
    let outcome = ranklens_on(&format!("{command} --json"), path);
    let mut answer = (outcome.status != Some(1)).then(|| outcome.json())?;
    answer["format"] = Value::Null;
    Some(answer)
}

pub fn assert_round_trips(source: &Path) {
    let bench = Bench::new();
    let answers =
        ["summary", "anomalies", "waits", "races"].map(|command| (command, answer(command, source)));
    let is_trace = answers[0].1.as_ref().unwrap()["database"].is_null();
    for format in TRACES.into_iter().filter(|_| is_trace).chain(["parquet"]) {
        let copy = &bench.path(format);
        converted(source, format, copy);
        for (command, expected) in &answers {
            assert!(answer(command, copy) == *expected, "{command} of {source:?} as {format}");
        }
        if answers[3].1.is_some() {
            let diff = ranklens_on(&format!("diff --json {}", source.display()), copy).json();
            assert!(
                diff["differing_receives"] == 0 && items(&diff["sites"], "kind").is_empty(),
                "{source:?}: {diff}"
            );
        }
    }
    let peer = bench.shell("! test -e paje || ! command -v pj_dump || pj_dump -q paje");
    assert_eq!(peer.status, Some(0), "{source:?}: {}", peer.out);
}

fn problems(bench: &Bench, run: &str) -> Vec<String> {
    let summary = bench.json(&format!("summary {run}"));
    items(&summary["problems"], "kind").into_iter().map(|kind| kind.as_str().unwrap().into()).collect()
}

/// Has the sample in each format, under the format's name.
fn bench_with_copies() -> Bench {
    let bench = Bench::new();
    TRACES.into_iter().for_each(|format| converted(Path::new(SAMPLE), format, &bench.path(format)));
    bench
}

fn waiting(answer: &Value) -> f64 {
    items(&answer["waiting"], "time").into_iter().map(|time| time.as_f64().unwrap()).sum()
}

#[test]
fn stored_tables_of_version_1_give_the_answers_of_their_recording() {
    for command in ["summary", "races", "waits"] {
        let [stored, recorded] =
            ["parquet-1", "recording-1"].map(|name| answer(command, &Path::new("tests/formats").join(name)));
        assert!(stored.is_some() && stored == recorded, "{command}");
    }
}

#[test]
fn stored_tables_of_version_2_give_the_waits_that_were_simulated() {
    let patterns = &answer("waits", Path::new(SAMPLE)).unwrap()["patterns"];
    for (pattern, nanoseconds) in TRUTH {
        let found = patterns[pattern].as_f64().unwrap() * 1e9;
        assert!((found - f64::from(nanoseconds)).abs() < 1.0, "{pattern}: {found}");
    }
}

#[test]
fn examples_and_samples_give_the_same_answers_in_every_format() {
    for source in
        [EXAMPLE, "examples/runs/amg/run-1", "tests/formats/recording-1", "tests/formats/recording-2", SAMPLE]
    {
        assert_round_trips(Path::new(source));
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_real_recording_gives_the_same_answers_in_every_format() {
    let bench = Bench::new();
    bench.compile(OPEN_MPI, "tests/programs/modes.c").record("", OPEN_MPI, 4, "./app").ok();
    assert_round_trips(&bench.path("run"));
}

#[test]
fn every_cell_of_every_table_comes_back() {
    let bench = bench_with_copies();
    converted(Path::new(SAMPLE), "csv", &bench.path("before"));
    for format in TRACES {
        converted(&bench.path(format), "csv", &bench.path("after"));
        for name in [
            "containers",
            "types",
            "states",
            "links",
            "collectives",
            "choices",
            "polls",
            "operations",
            "communicators",
        ] {
            let [before, after] =
                ["before", "after"].map(|folder| BTreeSet::from_iter(table(&bench.path(folder), name)));
            assert!(!before.is_empty() && before == after, "{name} as {format}");
        }
    }
}

#[test]
fn names_times_and_steps_that_a_format_cannot_show_come_back() {
    let bench = Bench::new();
    let events = r#"[
        {"ph": "X", "name": "say \"it's\" \\\" #1\n", "pid": 1, "tid": 1, "ts": 1, "dur": 9},
        {"ph": "X", "name": "", "pid": 1, "tid": 1, "ts": 10, "dur": 0},
        {"ph": "C", "name": "load", "pid": 1, "ts": 2, "args": {"value": 1}},
        {"ph": "C", "name": "load", "pid": 1, "ts": 2, "args": {"value": 2}}]"#;
    fs::write(bench.path("names"), events).unwrap();
    let finer = "12 1e-10 S a x; 12 2e-10 S a y; 13 3e-10 S a; 13 4e-10 S a; 17 5e-10 E a z; 8 6e-10 V a 1";
    fs::write(bench.path("times"), with_body(finer)).unwrap();
    for source in ["names", "times"] {
        converted(&bench.path(source), "csv", &bench.path("before"));
        for format in TRACES {
            converted(&bench.path(source), format, &bench.path("copy"));
            converted(&bench.path("copy"), "csv", &bench.path("after"));
            for name in ["states", "events", "variables"] {
                assert_eq!(table(&bench.path("after"), name), table(&bench.path("before"), name), "{format}");
            }
        }
    }
}

#[test]
fn repaired_clocks_are_not_shifted_again() {
    let bench = Bench::new();
    let early =
        "12 1 S b MPI_Recv; 16 2 L 0 m b k; 13 2 S b; 12 5.1 S a MPI_Send; 15 5.1 L 0 m a k; 13 6 S a";
    fs::write(bench.path("run"), with_body(early)).unwrap();
    assert_eq!(problems(&bench, "run"), ["clock-skew"]);
    assert_round_trips(&bench.path("run"));
}

#[test]
#[ignore = "needs pj_dump"]
fn pj_dump_prints_the_rows_of_the_run_and_no_others() {
    let bench = bench_with_copies();
    let rows =
        |command: &str| bench.shell(&format!("{command} | grep -v ^Container | cut -d, -f1,4-8 | sort")).ok();
    let expected =
        rows(&format!("ranklens dump $PROJECT/{SAMPLE} | sed '/^Link/s/, [^,]*, [^,]*, [^,]*$//'"));
    assert!(
        expected.contains("Link")
            && rows("pj_dump paje | sed '/^Link/s/, [^,]*, [^,]*, [^,]*$//'") == expected
    );
}

#[test]
fn an_edited_extra_field_is_a_problem() {
    let bench = bench_with_copies();
    for (edit, problem) in [
        (r"/operations/s/\(finisher_id.:\)/\19999/", "damaged-fact"),
        (r"/collectives/s/\(member.:\)/\1-1/", "damaged-fact"),
        (r"/polls/s/failures/failure/", "damaged-fact"),
        (r"/operations/s/\(peer.:\)[0-9]*/\1true/", "damaged-fact"),
        (r"/choices/d", "edited-copy"),
        (r"/containers/s/\(parent_id.:\)0/\11/", "lost-facts"),
        (r"/manifest/s/\(format_version.:\)/\19/", "lost-facts"),
        (r"/manifest/d", "lost-facts"),
    ] {
        for format in TRACES {
            bench.shell(&format!("sed '{edit}' {format} >edited")).ok();
            assert!(problems(&bench, "edited").contains(&problem.into()), "{edit} in {format}");
            let counts = |run| bench.json(&format!("summary {run}"))["counts"]["states"].clone();
            assert_eq!(counts("edited"), counts(format));
        }
    }
}

#[test]
fn a_cut_copy_keeps_the_waits_of_its_first_part() {
    let bench = bench_with_copies();
    for format in TRACES {
        let text = fs::read_to_string(bench.path(format)).unwrap();
        let line_end = text[..text.len() * 3 / 4].rfind('\n').unwrap() + 1;
        for length in [line_end, line_end - 9] {
            fs::write(bench.path("cut"), &text[..length]).unwrap();
            assert!(problems(&bench, "cut").contains(&"cut-off".into()), "{format}");
            let end = bench.json("summary cut")["end"].clone();
            converted(Path::new(SAMPLE), &format!("parquet --end {end}"), &bench.path("window"));
            let [cut, window] = ["cut", "window"].map(|run| waiting(&bench.json(&format!("waits {run}"))));
            assert!(window > 0.0 && (cut / window - 1.0).abs() < 0.01, "{format}: {cut} and {window}");
        }
    }
}

#[test]
fn a_message_that_a_cut_parts_leaves_its_call_unjudged() {
    let (bench, source) = (Bench::new(), Path::new("examples/runs/amg/run-1"));
    converted(source, "csv", &bench.path("whole"));
    let links = table(&bench.path("whole"), "links");
    let count = |side: &str| links.iter().filter(|link| link[side] == "rank-0").count();
    converted(source, "csv --rank 0", &bench.path("part"));
    let operations = table(&bench.path("part"), "operations");
    let kept = |act: &str| operations.iter().filter(|own| own["act"] == act).count();
    assert!(count("sender") > 0 && [kept("Send"), kept("Receive")] == [count("sender"), count("receiver")]);
    converted(source, "parquet --rank 0", &bench.path("tables"));
    let waits = bench.json("waits tables");
    assert!(waiting(&waits) == 0.0 && waits["unjudged"].as_f64() > Some(0.0), "{waits}");
}

#[test]
fn a_window_is_the_same_in_every_format_and_has_no_waits_that_the_run_lacks() {
    let (bench, whole) = (Bench::new(), answer("waits", Path::new(SAMPLE)).unwrap());
    for (start, end) in [(0.0009, 0.0012), (0.0011, 0.02), (0.01, 0.0335)] {
        let [tables, paje, chrome] = ["parquet", "paje", "chrome"].map(|format| {
            converted(
                Path::new(SAMPLE),
                &format!("{format} --start {start} --end {end}"),
                &bench.path(format),
            );
            answer("waits", &bench.path(format)).unwrap()
        });
        assert!(tables == paje && tables == chrome, "from {start} to {end}");
        for (pattern, time) in tables["patterns"].as_object().unwrap() {
            let most = whole["patterns"][pattern].as_f64().unwrap() + 1e-12;
            assert!(time.as_f64().unwrap() <= most, "{pattern} from {start} to {end}");
        }
        converted(&bench.path("parquet"), "csv", &bench.path("csv"));
        let facts = ["operations", "collectives"].map(|name| table(&bench.path("csv"), name)).concat();
        let ends = Vec::from_iter(facts.iter().filter_map(|own| own["end"].parse::<f64>().ok()));
        assert!(!ends.is_empty() && ends.iter().all(|time| (start..=end).contains(time)));
    }
}

#[test]
fn convert_says_what_a_format_cannot_hold() {
    let bench = Bench::new();
    let warning = |source: &str, format: &str| {
        let outcome = bench.shell(&format!("ranklens convert {source} --to {format} --force -o {format}"));
        assert_eq!(outcome.status, Some(0));
        outcome.err
    };
    let sample = &format!("$PROJECT/{SAMPLE}");
    assert!(["parquet", "paje", "chrome"].iter().all(|format| warning(sample, format).is_empty()));
    assert!(
        ["sizes", "tags", "wildcards", "polls"].iter().all(|fact| warning(sample, "graphml").contains(fact))
    );
    assert!(warning("$PROJECT/tests/formats/recording-1", "csv").contains("CSV lacks the run's date"));
    fs::write(bench.path("run"), r#"[{"ph": "X", "name": "f", "ts": 1, "dur": 2, "args": {"n": 1}}]"#)
        .unwrap();
    assert!(warning("run", "paje").contains("user-defined fields") && warning("run", "chrome").is_empty());
}
