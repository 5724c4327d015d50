//! Chrome's trace events.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::damage::folder_of;
use crate::inputs::compress;
use crate::program::{brief, corpus, items, ranklens, ranklens_on, unpacked};

pub const EVENTS: [&str; 7] = [
    r#"{"ph":"M","name":"thread_name","pid":1,"tid":"2","args":{"name":"main 2"}}"#,
    r#"{"ph":"X","name":"inner","pid":1,"tid":2,"ts":"2000000","dur":1e6}"#,
    r#"{"ph":"B","name":"outer","pid":"1","tid":2,"ts":1000000}"#,
    r#"{"ph":"E","pid":1,"tid":2,"ts":5000000.0}"#,
    r#"{"ph":"f","name":"go","id":7,"pid":1,"tid":2,"ts":3000000}"#,
    r#"{"ph":"s","name":"go","id":7,"pid":1,"tid":2,"ts":2000000}"#,
    r#"{"ph":"C","name":"memory","pid":1,"ts":1000000,"args":{"used":"8"}}"#,
];

#[test]
fn every_layout_gives_the_same_run() {
    let list = EVENTS.join(",\n");
    for text in [
        format!("[{list}]"),
        format!("[{list},"),
        EVENTS.join("\r\n"),
        EVENTS.join("\n").replace(r#""pid":1"#, r#""pid":1.0"#).replacen(r#""id":7"#, r#""id":7.0"#, 1),
        format!(r#"{{"other":[{{}}],"traceEvents":[{list}],"last":{{"ph":1}}}}"#),
    ] {
        let expected = "Link 0 Flow 1 2 1 go main 2 main 2 0 | Variable process 1 memory used 0 4 4 8 | State main 2 Slice 0 4 4 0 outer | State main 2 Slice 1 2 1 1 inner";
        assert_eq!(brief(&ranklens("dump --strict", text).ok()), expected);
    }
}

#[test]
fn nanoseconds_survive_and_overlaps_are_kept() {
    let slices = |slices: &[(&str, f64)]| {
        json!(Vec::from_iter(
            slices.iter().map(|(ts, dur)| json!({"ph": "X", "name": ts, "ts": ts, "dur": dur}))
        ))
        .to_string()
    };
    let dump = ranklens(
        "dump --strict -l 9",
        slices(&[("1750000000000000.010", 0.05), ("1750000000000000.070", 0.04)]),
    )
    .ok();
    assert!(dump.contains("0.000000060, 0.000000100, 0.000000040, 0.000000000"), "{dump}");
    let summary = ranklens("summary --json -", slices(&[("10", 30.0), ("25", 40.0)])).json();
    assert_eq!(
        (&summary["counts"]["states"], &summary["problems"][0]["kind"]),
        (&json!(2), &json!("overlapping-slices"))
    );
}

/// Events of one thread, without their braces and with `'` for quotes. `ts` counts whole seconds.
fn events(list: &[(u32, &str)]) -> String {
    let event = |(time, rest): &(u32, &str)| {
        format!("{{'pid':1,'tid':2,'ts':{time}e6,{rest}}}\n").replace('\'', "\"")
    };
    list.iter().map(event).collect()
}

/// The rows of one kind in the dump of some events.
fn rows(kind: &str, list: &[(u32, &str)]) -> String {
    let dump = brief(&ranklens("dump --strict", events(list)).ok()).replace(" thread 2", "");
    Vec::from_iter(dump.split(" | ").filter(|row| row.starts_with(kind))).join(" | ")
}

#[test]
fn every_phase_and_form_of_id_is_read() {
    let check = |list: &[(u32, &str)], rows: &str| {
        assert_eq!(brief(&ranklens("dump --strict", events(list)).ok()), rows)
    };
    for phase in "iIRPNODVvc()=".chars() {
        check(&[(0, &format!("'ph':'{phase}','name':'a'"))], "Event thread 2 Instant 0 a");
    }
    for phase in ["'n'", "'T'", "'p'", "'i','s':'p'"] {
        check(&[(0, &format!("'ph':{phase},'name':'a'"))], "Event process 1 Instant 0 a");
    }
    check(&[(0, "'ph':'C','name':'a','id':7,'args':{'b':3}")], "Variable process 1 a 7 b 0 0 0 3");
    check(
        &[
            (0, "'ph':'S','name':'a','id':1,'scope':'x'"),
            (1, "'ph':'b','name':'a','id':1,'id2':{'local':1}"),
            (2, "'ph':'b','name':'a','id':1"),
            (3, "'ph':'F','name':'a','id':1,'scope':'x'"),
            (4, "'ph':'e','name':'a','id':1"),
            (5, "'ph':'e','name':'a','id2':{'local':1}"),
        ],
        "State process 1 Slice 0 3 3 0 a | State process 1 Slice 2 1 5 4 0 a | State process 1 Slice 2 2 4 2 1 a",
    );
    check(
        &[
            (0, "'ph':'X','name':'a','bind_id':'0x1','flow_out':true"),
            (1, "'ph':'X','name':'b','bind_id':'0x1','flow_in':true"),
        ],
        "Link 0 Flow 0 1 1 b thread 2 thread 2 0 | State thread 2 Slice 0 0 0 0 a | State thread 2 Slice 1 1 0 0 b",
    );
}

#[test]
fn ids_pair_as_in_the_reference_importer() {
    let (gives, takes) =
        ("'ph':'X','name':'a','bind_id':1,'flow_out':true", "'ph':'X','name':'b','bind_id':1,'flow_in':true");
    assert_eq!(
        rows("Link", &[(0, gives), (1, takes), (2, takes), (3, gives), (5, takes)]),
        "Link 0 Flow 0 1 1 b 0 | Link 0 Flow 0 2 2 b 1 | Link 0 Flow 3 5 2 b 2"
    );
    let named = [
        (0, "'ph':'s','name':'a','id':1"),
        (1, "'ph':'s','name':'b','id':1"),
        (2, "'ph':'f','name':'b','id':1"),
        (4, "'ph':'f','name':'a','id':1"),
    ];
    assert_eq!(rows("Link", &named), "Link 0 Flow 1 2 1 b 0 | Link 0 Flow 0 4 4 a 1");
    let across = r#"{"ph":"b","name":"a","id":"7","pid":1,"ts":0} {"ph":"e","name":"a","id2":{"global":"7"},"pid":2,"ts":3e6}"#;
    assert_eq!(brief(&ranklens("dump --strict", across).ok()), "State process 1 Slice 0 3 3 0 a");
}

#[test]
fn the_arguments_of_an_end_go_over_those_of_its_beginning() {
    let list = [
        (0, "'ph':'B','args':{'a':1,'b':2}"),
        (1, "'ph':'B'"),
        (2, "'ph':'E','args':{'d':5}"),
        (3, "'ph':'E','args':{'b':3,'c':4}"),
    ];
    let folder = tempfile::tempdir().unwrap();
    ranklens(&format!("convert --to csv -o {} -", folder.path().display()), events(&list)).ok();
    let states = crate::otf2::table(folder.path(), "states");
    assert_eq!([&states[0]["args"], &states[1]["args"]], [r#"{"a":1,"b":3,"c":4}"#, r#"{"d":5}"#]);
    assert!(ranklens("dump -u", events(&list)).ok().contains(r#"{"d":5}"#));
}

#[test]
fn unusable_events_are_counted() {
    let list = [
        (0, "'ph':'B'"),
        (0, "'ph':'Xs'"),
        (0, "'ph':'C','args':{'a':'NaN'}"),
        (4_000_000_000, "'ph':'X','dur':4e15"),
    ];
    let summary = ranklens("summary --json -", events(&list)).json();
    assert_eq!(items(&summary["problems"], "kind"), ["bad-record", "unpaired-slice"]);
    assert_eq!(items(&summary["problems"], "count"), [3, 1]);
}

#[test]
fn the_files_of_a_folder_keep_their_flows_apart() {
    let folder = tempfile::tempdir().unwrap();
    for (rank, event) in [(4, EVENTS[5]), (9, EVENTS[4])] {
        fs::write(
            folder.path().join(format!("{rank}.json")),
            format!(r#"{{"traceEvents":[{event}],"distributedInfo":{{"rank":{rank}}}}}"#),
        )
        .unwrap();
    }
    let summary = ranklens_on("summary --json", &folder).json();
    assert_eq!(
        (&summary["counts"]["links"], items(&summary["containers"], "rank")[3]),
        (&json!(0), &json!(9))
    );
}

fn summary_of(text: impl AsRef<[u8]>) -> Value {
    ranklens("summary --json -", text).json()
}

/// Slices of one thread, by name, start and duration.
fn trace_of(list: &[(&str, f64, f64)]) -> String {
    let slice = |(name, ts, dur): &(&str, f64, f64)| json!({"ph": "X", "name": name, "ts": ts, "dur": dur});
    Value::from_iter(list.iter().map(slice)).to_string()
}

#[test]
fn the_events_are_found_after_any_header() {
    let long = "x".repeat(100_000);
    let list = format!(r#""traceEvents" : [{}]"#, EVENTS.join(","));
    let expected = ranklens("dump", EVENTS.join("\n")).ok();
    for header in [
        json!(long),
        json!([r#""traceEvents": [{"ph": "X"}]"#, long]),
        json!([{"ph": "X"}, {"traceEvents": []}, {"func": "f", "call_stack": long}]),
    ] {
        let text = format!(r#"{{"metadata":{header},{list}}}"#);
        let packed = compress(text.as_bytes(), niffler::Format::Gzip);
        assert_eq!(ranklens("dump --strict", packed).ok(), expected);
        let folder = folder_of(&[("trace".into(), text.into())]);
        assert_eq!(ranklens_on("summary --strict --json", &folder).json()["counts"]["states"], 2);
    }
    let long_event = format!(r#"[{{"args":{{"a":"{long}"}},"ph":"X","ts":1}}]"#);
    assert_eq!(summary_of(long_event)["counts"]["states"], 1);
    ranklens("summary -", json!({"metadata": long}).to_string()).fails_with(1, "no `traceEvents`");
}

#[test]
fn a_trace_without_events_is_refused() {
    for text in ["[", "[\n", "[]", "{", "{}", r#"{"traceEvents":["#, r#"{"traceEvents":[],"a":1}"#] {
        ranklens("summary -", text).fails_with(1, "the trace has no events");
        ranklens_on("summary", folder_of(&[("a".into(), text.into())])).fails_with(1, "has no events");
    }
}

#[test]
fn a_rank_without_events_keeps_its_number() {
    let folder = folder_of(&[("0.json".into(), "[".into()), ("1.json".into(), EVENTS[1].into())]);
    let found = ranklens_on("summary --json", &folder).json();
    assert_eq!(items(&found["problems"], "kind"), ["empty-file"]);
    assert_eq!(items(&found["containers"], "rank").pop().unwrap(), 1);
}

#[test]
fn the_ranks_after_a_damaged_file_keep_their_numbers() {
    for damaged in ["", "\0\0\0\0", r#"{"schemaVersion": 1, "devi"#] {
        let files = [
            ("a.json", r#"{"learning rate": 1}"#),
            ("b.json", ""),
            ("rank-0.json", EVENTS[1]),
            ("rank-1.json", damaged),
            ("rank-2.json", EVENTS[1]),
        ];
        let folder = folder_of(&files.map(|(name, text)| (name.into(), text.into())));
        let found = ranklens_on("summary --json", &folder).json();
        let ranks = items(&found["containers"], "rank").into_iter().filter_map(|rank| rank.as_u64());
        assert_eq!(BTreeSet::from_iter(ranks), BTreeSet::from([0, 2]), "{damaged:?}");
        assert_eq!(items(&found["problems"], "kind"), ["ignored-file"]);
        assert_eq!(found["problems"][0]["count"], 3, "{damaged:?}");
    }
}

#[test]
fn a_flow_may_have_many_ends() {
    let (start, end) = ("'ph':'s','name':'a','id':1", "'ph':'f','name':'a','id':1");
    assert_eq!(
        rows("Link", &[(1, end), (0, start), (2, end), (3, start), (4, end), (5, end)]),
        "Link 0 Flow 0 1 1 a 0 | Link 0 Flow 0 2 2 a 1 | Link 0 Flow 3 4 1 a 2 | Link 0 Flow 3 5 2 a 3"
    );
}

#[test]
fn slices_that_touch_pair_in_any_order() {
    let mut named = [
        (0, "'ph':'B','name':'a'"),
        (1, "'ph':'E','name':'a'"),
        (1, "'ph':'B','name':'b'"),
        (1, "'ph':'B','name':'c'"),
        (2, "'ph':'E','name':'c'"),
        (3, "'ph':'E','name':'b'"),
    ];
    let expected = "State Slice 0 1 1 0 a | State Slice 1 3 2 0 b | State Slice 1 2 1 1 c";
    let end = "'ph':'E'";
    assert_eq!(rows("State", &[named[2], named[3], (2, end), (3, end), named[0], (1, end)]), expected);
    for seed in 0..24 {
        Rng::with_seed(seed).shuffle(&mut named);
        assert_eq!(rows("State", &named), expected, "{named:?}");
    }
}

#[test]
fn a_zero_far_from_all_other_times_is_no_time() {
    let found = summary_of(trace_of(&[("a", 1.7e15, 1e6), ("b", 0.0, 0.0), ("c", 0.0, 5.0)]));
    assert_eq!(found["counts"]["states"], 1);
    assert_eq!(items(&found["problems"], "kind"), ["missing-time"]);
    assert_eq!(items(&found["problems"], "count"), [2]);
    for honest in [[("a", 0.0, 1.0), ("b", 6e7, 1.0)], [("a", 0.0, 2e11), ("b", 2e11, 1.0)]] {
        assert_eq!(summary_of(trace_of(&honest))["problems"], json!([]));
    }
}

#[test]
fn a_child_that_barely_overshoots_ends_with_its_parent() {
    for (start, duration, problem) in [
        (20.0, 491.0, "overshooting-slice"),
        (505.0, 6.0, "overshooting-slice"),
        (505.001, 5.0, "overshooting-slice"),
        (20.123, 491.0, "overshooting-slice"),
        (20.0, 550.0, "overlapping-slices"),
        (509.0, 2.0, "overlapping-slices"),
    ] {
        let trace = trace_of(&[("parent", 10.0, 500.0), ("child", start, duration)]);
        assert_eq!(items(&summary_of(&trace)["problems"], "kind"), [problem], "{start}");
    }
    let dump = ranklens("dump", trace_of(&[("parent", 0.0, 500.0), ("child", 10.0, 491.0)])).ok();
    assert!(dump.contains("Slice, 0.000010, 0.000500, 0.000490, 1.000000, child"), "{dump}");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_of_awkward_inputs_gives_the_right_results() {
    let path = |name: &str| corpus("awkward").join(name);
    let read = |name: &str, problems: &[&str]| {
        let found = ranklens_on("summary --json", path(name)).json();
        assert_eq!(items(&found["problems"], "kind"), problems, "{name}");
        found
    };
    assert_eq!(read("20-long-header.json", &[])["format"], "chrome");
    assert_eq!(read("21-graph-launch.json", &[])["counts"]["links"], 3);
    assert_eq!(read("22-inf-arg.json", &["invalid-json"])["counts"]["states"], 5);
    assert_eq!(items(&read("23-end-after-begin.json", &[])["profile"], "exclusive"), [10e-6, 10e-6]);
    let zeros = read("24-zero-timestamps.json", &["missing-time"]);
    assert_eq!([&zeros["end"], &zeros["problems"][0]["count"]], [&json!(2.91e-3), &json!(10)]);
    assert_eq!(read("25-child-overshoots.json", &["overshooting-slice"])["profile"][0]["name"], "addmm");
    ranklens_on("summary", path("26-only-bracket.json")).fails_with(1, "the trace has no events");
    let broken = read("27-broken-header", &["invalid-json"]);
    assert_eq!(broken["end"], 5e-6);
    let dump = ranklens_on("dump", path("27-broken-header/a.json")).ok();
    assert!(dump.contains(", rank-1\n"), "{dump}");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_files_give_every_slice() {
    for path in corpus("chrome").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = String::from_utf8(unpacked(&path)).unwrap().replace(' ', "");
        assert_eq!(
            ranklens_on("summary --json", &path).json()["counts"]["states"],
            text.matches(r#""ph":"X""#).count(),
            "{path:?}"
        );
        crate::copies::assert_round_trips(&path);
    }
}
