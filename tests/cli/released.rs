//! What the first release promised: its flags, its JSON keys, its routes and its files. The lists are in tests/released.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::chimbuko::record;
use crate::mpi::Bench;
use crate::program::{EXAMPLE, ranklens, ranklens_on};
use crate::server::Server;

const RECORDING: &str = "tests/formats/recording-1";

fn without_comments(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The flags that a command's help declares, and `--flag=value` for each value that it lists.
fn declared_flags(command: &str) -> BTreeSet<String> {
    let (mut declared, mut last) = (BTreeSet::new(), String::new());
    for line in ranklens(&format!("help {command}"), "").ok().lines() {
        let text = line.trim_start();
        if let Some((value, _)) = text.strip_prefix("- ").and_then(|item| item.split_once(':')) {
            declared.insert(format!("{last}={value}"));
        } else if line.starts_with("  -") || line.starts_with("      --") {
            for flag in text.split([',', ' ', ']']).filter(|word| word.starts_with('-')) {
                last = flag.into();
                declared.insert(last.clone());
            }
        }
    }
    declared
}

#[test]
fn every_released_flag_is_still_there() {
    for line in without_comments(include_str!("../released/flags.txt")) {
        let (command, flags) = line.split_once(' ').unwrap();
        let declared = declared_flags(command);
        for entry in flags.split(' ') {
            let wanted = match entry.split_once('=') {
                Some((flag, values)) => values.split(',').map(|value| format!("{flag}={value}")).collect(),
                None => vec![entry.to_owned()],
            };
            wanted.iter().for_each(|flag| assert!(declared.contains(flag), "{command} has lost {flag}"));
        }
    }
    assert!(ranklens("--version", "").ok().starts_with("ranklens "));
}

/// Adds every key as a path, such as `.functions.call_paths.id`.
fn add_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    value.as_array().into_iter().flatten().for_each(|item| add_keys(item, path, keys));
    for (key, member) in value.as_object().into_iter().flatten() {
        let path = format!("{path}.{key}");
        add_keys(member, &path, keys);
        keys.insert(path);
    }
}

/// The inputs for the keys that no healthy trace has.
fn with_odd_inputs() -> Bench {
    let bench = Bench::new();
    fs::write(bench.path("cut.trace"), &fs::read(EXAMPLE).unwrap()[..100_000]).unwrap();
    fs::write(bench.path("stored.json"), format!("[{}]", record(0, &["main", "f"], 0, 8))).unwrap();
    fs::create_dir(bench.path("killed")).unwrap();
    for file in fs::read_dir(RECORDING).unwrap().map(Result::unwrap) {
        let mut bytes = fs::read(file.path()).unwrap();
        if file.file_name() == "rank-1.0.events" {
            // There, a record ends and the rank is inside a call.
            bytes.truncate(704);
        }
        fs::write(bench.path("killed").join(file.file_name()), bytes).unwrap();
    }
    bench
}

#[test]
fn every_released_json_key_is_still_there() {
    let bench = with_odd_inputs();
    for block in include_str!("../released/json.txt").split("\n\n") {
        let (commands, objects): (Vec<_>, Vec<_>) =
            without_comments(block).partition(|line| line.starts_with('$'));
        let mut printed = BTreeSet::new();
        for command in &commands {
            for result in serde_json::Deserializer::from_str(&bench.shell(&command[1..]).ok()).into_iter() {
                add_keys(&result.unwrap(), "", &mut printed);
            }
        }
        for (path, keys) in objects.iter().map(|line| line.split_once(' ').unwrap()) {
            for key in keys.split(' ').map(|key| format!("{}.{key}", path.trim_end_matches('.'))) {
                assert!(printed.contains(&key), "{key} is gone from {commands:#?}");
            }
        }
    }
}

#[test]
fn every_released_route_still_answers_with_its_keys() {
    for block in include_str!("../released/routes.txt").split("\n\n") {
        let mut lines = without_comments(block);
        let Some(arguments) = lines.next() else { continue };
        let server = Server::of(arguments.strip_prefix("$ ranklens view ").unwrap().split(' '));
        assert!(server.get("").starts_with("<!doctype html>"));
        for line in lines {
            let (mut words, mut answered) = (line.split(' '), BTreeSet::new());
            let route = format!("api/{}", words.next().unwrap());
            add_keys(&server.json(&route), "", &mut answered);
            words.for_each(|key| assert!(answered.contains(&format!(".{key}")), "{route} has lost {key}"));
        }
    }
}

#[test]
fn the_released_samples_open_without_a_problem_and_answer_every_question() {
    for sample in [RECORDING, "tests/formats/parquet-1"] {
        let answer = |command| ranklens_on(&format!("{command} --strict --json"), sample).json();
        assert_eq!(answer("summary")["counts"]["links"], 24, "{sample}");
        assert!(answer("waits")["total"].as_f64().unwrap() > 0.0, "{sample}");
        assert_ne!(answer("races")["sites"][0], Value::Null, "{sample}");
        assert_eq!(answer("anomalies")["detector"], "robust", "{sample}");
    }
}
