//! Chrome's trace events.

use std::fs;

use serde_json::json;

use crate::program::{brief, corpus, items, ranklens, ranklens_on, unpacked};

const EVENTS: [&str; 7] = [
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
    let rows = |kind: &str, list: &[(u32, &str)]| {
        let dump = brief(&ranklens("dump --strict", events(list)).ok());
        Vec::from_iter(dump.split(" | ").filter(|row| row.starts_with(kind))).join(" | ")
    };
    let (gives, takes) =
        ("'ph':'X','name':'a','bind_id':1,'flow_out':true", "'ph':'X','name':'b','bind_id':1,'flow_in':true");
    assert_eq!(
        rows("Link", &[(0, gives), (1, takes), (2, takes), (3, gives), (5, takes)]).replace(" thread 2", ""),
        "Link 0 Flow 0 1 1 b 0 | Link 0 Flow 0 2 2 b 1 | Link 0 Flow 3 5 2 b 2"
    );
    let named = [
        (0, "'ph':'s','name':'a','id':1"),
        (1, "'ph':'s','name':'b','id':1"),
        (2, "'ph':'f','name':'b','id':1"),
        (4, "'ph':'f','name':'a','id':1"),
    ];
    assert_eq!(
        rows("Link", &named).replace(" thread 2", ""),
        "Link 0 Flow 1 2 1 b 0 | Link 0 Flow 0 4 4 a 1"
    );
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
        crate::convert::assert_round_trips(&path);
    }
}
