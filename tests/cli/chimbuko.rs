//! Chimbuko's JSON, in each layout and schema version.

use std::fs;

use serde_json::{Value, json};

use crate::copies::converted;
use crate::program::{items, ranklens, ranklens_on};

const EPOCH: u64 = 1_700_000_000_000_000;

pub fn record(rank: u32, frames: &[&str], start: u64, time: u64) -> Value {
    let frame = |name: &&str| json!({"func": name, "entry": EPOCH + start, "exit": 0, "event_id": name, "is_anomaly": true});
    json!({
        "call_stack": frames.iter().rev().map(frame).collect::<Value>(),
        "func": frames.last(), "pid": 0, "rid": rank, "tid": 0,
        "entry": EPOCH + start, "exit": EPOCH + start + time, "runtime_total": time, "runtime_exclusive": time,
    })
}

fn many() -> Vec<Value> {
    // A name that looks like the start of a record must not mislead the threads.
    let names = ["f", r#"},{"call_stack":["#, "g"];
    (0..6000)
        .map(|n| record(n % 3, &["main", names[n as usize % 3]], n.into(), 1 + u64::from(n % 7)))
        .collect()
}

#[test]
fn every_layout_gives_the_same_answer() {
    let (records, answer) = (many(), |text: String| ranklens("anomalies --strict --json -", text).json());
    let expected = answer(json!(records).to_string());
    assert_eq!(expected["count"], 6000);
    let lines = Vec::from_iter(records.iter().map(Value::to_string));
    for text in [
        serde_json::to_string_pretty(&records).unwrap(),
        lines.join("\n"),
        format!("\u{feff}{}\r\n", lines.join("\r\n\r\n")),
        json!([{"result": records[..100]}, {"result": records[100..]}]).to_string(),
    ] {
        assert!(answer(text) == expected);
    }
}

#[test]
fn a_folder_of_steps_is_one_run() {
    let folder = tempfile::tempdir().unwrap();
    for (path, content) in [
        ("0/0/3.anomalies.json", json!([record(0, &["main", "f"], 0, 5)])),
        ("0/1/3.anomalies.json", json!([record(1, &["main", "f"], 9, 7)])),
        ("0/1/3.normalexecs.json", json!([record(1, &["main", "f"], 2, 1)])),
        ("0/1/0.metadata.json", json!([{"descr": "Hostname", "value": "n7", "rid": 1, "tid": 0, "pid": 0}])),
        (
            "global_func_stats.json",
            json!([
                {"fname": "f", "runtime_profile": {"exclusive_runtime": {"count": 4, "mean": 5e5}, "inclusive_runtime": {"count": 4, "mean": 1e6}}},
                {"name": "old", "exclusive": {"count": 1, "mean": 1e6}, "inclusive": {"count": 1, "mean": 1e6}},
            ]),
        ),
    ] {
        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), content.to_string()).unwrap();
    }
    let summary = ranklens_on("summary --strict --json", &folder).json();
    assert_eq!(
        summary["database"]["records"],
        json!({"anomalies": 2, "func_stats": 2, "metadata": 1, "normalexecs": 1})
    );
    assert_eq!(items(&summary["profile"], "exclusive"), [2.0, 1.0]);
    let one = ranklens_on("anomalies --json --anomaly A2", &folder).json();
    assert_eq!([&one["host"], &one["start"], &one["record"]["rid"]], [&json!("n7"), &json!(9e-6), &json!(1)]);
}

#[test]
fn the_usual_time_comes_from_the_model_of_any_version() {
    let old = json!({"Histogram Bin Counts": [1, 5, 1], "Histogram Bin Edges": [0, 10, 20, 30]});
    for (key, model, lost) in [
        ("func_stats", json!({"count": 9, "mean": 15}), json!(85e-6)),
        ("algo_params", json!({"count": 9.0, "mean": 15.0, "kurtosis": null}), json!(85e-6)),
        ("algo_params", old.clone(), json!(85e-6)),
        ("algo_params", json!({"histogram": old}), json!(85e-6)),
        (
            "algo_params",
            json!({"histogram": {"Bin Counts": [1, 5, 1], "First edge": 0, "Bin width": 10}}),
            json!(85e-6),
        ),
        ("algo_params", Value::Null, Value::Null),
    ] {
        let mut record = record(0, &["f"], 0, 100);
        record[key] = model;
        assert_eq!(
            ranklens("anomalies --json -", record.to_string()).json()["functions"][0]["time_lost"],
            lost
        );
    }
}

#[test]
fn bad_records_are_counted_and_the_rest_is_read() {
    let good = record(0, &["f"], 0, 1).to_string();
    let text =
        format!("{good}\n{{\"func\": 7}}\n{{\"func\": oops}}\n{good}\n{{\"other\": 1}}\n{}", &good[..40]);
    let found = ranklens("anomalies --json -", text).json();
    assert_eq!(found["count"], 2);
    assert_eq!(items(&found["problems"], "kind"), ["bad-record", "cut-off"]);
    assert_eq!(items(&found["problems"], "count"), [3, 1]);
    ranklens("anomalies -", r#"{"some": "thing"}"#).fails_with(1, "no record that ranklens knows");
    let deep = format!(r#"{{"func": "f", "x": {}{}}}"#, "[".repeat(200), "]".repeat(200));
    ranklens("anomalies -", deep).fails_with(1, "more than 128 deep");
    for end in ["", "oops\n"] {
        ranklens("anomalies -", "{\"x\":\n".repeat(200) + end).fails_with(1, "more than 128 deep");
    }
    ranklens("anomalies -", b"unqlite\xDB\x7C\x27\x12").fails_with(1, "header is damaged");
}

/// UnQLite's binary form of JSON, for whole numbers.
fn encoded(value: &Value) -> Vec<u8> {
    let member = |(key, value): (&String, &Value)| {
        [encoded(&key.parse::<u64>().map_or(json!(key), Value::from)), vec![5], encoded(value), vec![6]]
            .concat()
    };
    match value {
        Value::Null => vec![23],
        Value::Bool(truth) => vec![25 - u8::from(*truth)],
        Value::Number(number) => [&[10], &number.as_u64().unwrap().to_be_bytes()[..]].concat(),
        Value::String(text) => [&[8], &(text.len() as u32).to_be_bytes()[..], text.as_bytes()].concat(),
        Value::Array(items) => [3]
            .into_iter()
            .chain(items.iter().flat_map(|item| [encoded(item), vec![6]].concat()))
            .chain([4])
            .collect(),
        Value::Object(members) => [1].into_iter().chain(members.iter().flat_map(member)).chain([2]).collect(),
    }
}

/// A shard of one anomaly, in pages of 512 bytes: the header, the map, a bucket, and two of overflow.
pub fn shard(record: &Value) -> Vec<u8> {
    let (mut file, key, value) = (vec![0; 5 * 512], b"anomalies_0", encoded(record));
    let (front, back) = value.split_at(value.len().min(512 - 29));
    let mut put =
        |page: usize, at: usize, bytes: &[u8]| file[512 * page + at..][..bytes.len()].copy_from_slice(bytes);
    put(0, 0, b"unqlite\xDB\x7C\x27\x12\0\0\0\0\0\0\0\0\0\0\x02\0");
    put(1, 0, b"\xFA\x78\x2D\xCB");
    put(3, 18, &[key, front].concat());
    put(4, 8, back);
    // The last two bytes of each count, length and link.
    let numbers = [
        (1, 42, 1),
        (1, 58, 2),
        (2, 0, 12),
        (2, 18, key.len()),
        (2, 26, value.len()),
        (2, 36, 3),
        (3, 6, 4),
        (3, 14, 3),
        (3, 16, 29),
    ];
    numbers.into_iter().for_each(|(page, at, number)| put(page, at, &(number as u16).to_be_bytes()));
    file
}

#[test]
fn a_shard_gives_its_record_also_with_a_key_that_is_a_number() {
    let mut record = record(2, &["main", "solve", "f"], 0, 5);
    record["7"] = json!([null]);
    assert_eq!(ranklens("anomalies --strict --json --anomaly A1 -", shard(&record)).json()["record"], record);
}

#[test]
fn the_hierarchy_is_ordered_by_summed_time() {
    let small = (0..30).map(|n| record(1, &["main", "a", "f"], n, 100));
    let records = json!(
        small
            .chain([record(0, &["main", "g"], 0, 1000), record(0, &["main", "b", "f"], 0, 101)])
            .collect::<Value>()
    );
    let found = ranklens("anomalies --json -", records.to_string()).json();
    assert_eq!(items(&found["bins"], "label"), ["0.1", "1.0", "0.2"]);
    assert_eq!(items(&found["functions"][0]["call_paths"], "id"), ["CS1", "CS3"]);
    assert_eq!(found["functions"][0]["call_paths"][1]["frames"], json!(["main", "b", "f"]));
    let narrowed =
        ranklens("anomalies --json --function f --rank 0 --bins decades -", records.to_string()).json();
    assert_eq!(items(&narrowed["functions"][0]["call_paths"], "id"), ["CS3"]);
    assert_eq!(items(&narrowed["bins"], "label"), ["≥ 100 µs"]);
    assert_eq!(items(&narrowed["call_graph"]["calls"], "caller"), ["main", "b"]);
}

#[test]
fn parquet_that_is_read_in_waves_gives_the_answers_of_its_source() {
    // More than a row group holds, with the worst in the second.
    let line = |n: u64| {
        let (function, rank, start, time) = (n % 5, n % 7, EPOCH + n, 1 + n / 100 + n % 97);
        format!(r#"{{"func":"f{function}","rid":{rank},"entry":{start},"runtime_total":{time}}}"#) + "\n"
    };
    let folder = tempfile::tempdir().unwrap();
    let [source, copy] = ["records.json", "copy"].map(|name| folder.path().join(name));
    fs::write(&source, String::from_iter((0..270_000).map(line))).unwrap();
    converted(&source, "parquet", &copy);
    for selection in ["", "--function f1 --rank 2-4 --bins decades", "--path CS5 --end 0.1"] {
        let answer = |run| ranklens_on(&format!("anomalies --json --threads 1 {selection}"), run).json();
        assert!(answer(&copy) == answer(&source), "{selection}");
    }
    assert!(ranklens_on("anomalies --start 9", &copy).ok().contains("No anomaly is in this selection"));
}
