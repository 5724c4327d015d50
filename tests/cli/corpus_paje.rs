//! Real Paje files from many tracers, and the awkward inputs that users have reported.

use std::fs;
use std::path::PathBuf;

use crate::peer_pj_dump::{FLAGS, assert_same};
use crate::program::{brief, corpus, items, ranklens, ranklens_on};

fn real_files() -> Vec<PathBuf> {
    fs::read_dir(corpus("paje")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
#[ignore = "needs the corpus and pj_dump"]
fn lengthy_real_files_give_what_pj_dump_gives() {
    for path in real_files() {
        for flags in FLAGS.iter().filter(|flags| !flags.contains("-p")) {
            assert_same(
                &format!("{flags}{}", if flags.is_empty() { "" } else { " -n" }),
                &fs::read(&path).unwrap(),
                &path.to_string_lossy(),
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_real_file_is_read_and_the_model_has_the_rows_of_the_dump() {
    for path in real_files() {
        if path.ends_with("eztrace-test-all.trace") {
            ranklens_on("summary", path).fails_with(1, "line 191: this is a git conflict marker");
            continue;
        }
        let summary = ranklens_on("summary --json", &path).json();
        let counted: u64 =
            summary["counts"].as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum();
        let inferred: u64 =
            items(&summary["messages"], "inferred").iter().map(|count| count.as_u64().unwrap()).sum();
        assert_eq!(ranklens_on("dump", &path).ok().lines().count() as u64, counted - inferred, "{path:?}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn raw_starpu_output_gives_the_rows_of_the_sorted_file() {
    let raw = fs::read_to_string(corpus("paje/starpu-dnn.trace")).unwrap();
    let mut lines = Vec::from_iter(raw.lines());
    let time = |line: &str| {
        line.split_whitespace().nth(1).and_then(|time| time.parse().ok()).filter(|_| !line.starts_with("7\t"))
    };
    lines.sort_by(|a, b| time(a).unwrap_or(-1.0f64).total_cmp(&time(b).unwrap_or(-1.0)));
    let rows = |flags: &str, trace: &str| {
        let mut rows = Vec::from_iter(ranklens(flags, trace).ok().lines().map(String::from));
        rows.sort();
        rows
    };
    assert_eq!(rows("dump", &raw).len(), 6612);
    assert!(rows("dump -u", &raw) == rows("dump -u --strict", &lines.join("\n")));
}

#[test]
#[ignore = "needs the corpus"]
fn smpi_messages_with_broken_keys_are_all_paired() {
    let summary = ranklens_on("summary --json", corpus("paje/smpi-3.32-anysource-sendrecv.trace")).json();
    assert_eq!(summary["counts"]["links"], 75);
    assert!(summary["messages"].as_array().unwrap().iter().all(|pair| pair["from"] != pair["to"]));
}

#[test]
#[ignore = "needs the corpus"]
fn awkward_inputs_give_their_right_results() {
    let work = "State alpha Call 1 2 1 0 work";
    for (name, rows, warning) in [
        (
            "01-link-never-ends",
            "Link 0 Message 1 2 1 msg alpha beta k1 | State beta Call 4 5 1 0 work",
            "'k2', sent by 'alpha' at time 3",
        ),
        (
            "02-last-state-zero-length",
            "State alpha Call 1 3 2 0 work | State alpha Call 3 3 0 0 compute | State alpha Call 3 3 0 0 finalize",
            "",
        ),
        ("03-variable-nanosecond-steps", "Variable alpha load 0 0 0 600 | Variable alpha load 0 1 1 0", ""),
        (
            "04-add-before-set",
            "Variable alpha load 1 3 2 5 | Variable alpha load 3 4 1 0",
            "'load' in 'alpha'",
        ),
        (
            "06-declared-field-missing",
            "State alpha Call 1 2 1 0 send 64 | State alpha Call 3 4 1 0 barrier ",
            "missing-field, at line",
        ),
        ("07-wildcard-receive-key", "", "unmatched-link-end"),
        ("08-same-name-two-hosts", "State walker Call 2 5 3 0 run | State walker Call 0 2 2 0 run", ""),
        (
            "09-quoted-and-comma",
            "State cpu 0 Worker State 1 2 1 0 gemm(4 4) | State cpu 0 Worker State 3 4 1 0 ",
            "",
        ),
        (
            "10-value-name-equals-alias",
            "State alpha Call 1 2 1 0 Task | State alpha Call 2 3 1 0 Task",
            "name-clash",
        ),
        (
            "11-unsorted-variable",
            "Variable alpha load 0 2 2 0 | Variable alpha load 2 4 2 20 | Variable alpha load 4 5 1 40",
            "unsorted",
        ),
        ("13-destroy-uses-container-field", work, "nonstandard-header"),
        ("14-cut-mid-line", work, "cut-off"),
        ("19-quoted-root", work, ""),
    ] {
        let outcome = ranklens_on("dump -u", corpus(&format!("awkward/{name}.trace")));
        assert!(
            outcome.err.contains(warning) && outcome.err.is_empty() == warning.is_empty(),
            "{name}: {}",
            outcome.err
        );
        assert_eq!(brief(&outcome.ok()), rows, "{name}");
    }
}
