//! Chimbuko's real output, whole and damaged.

use std::fs;

use serde_json::{Value, json};

use crate::program::{corpus, items, ranklens, ranklens_on, unpacked};

const XGC: &str = "chimbuko/xgc/provdb.0.unqlite.xz";

#[test]
#[ignore = "needs the corpus"]
fn the_xgc_shard_gives_its_known_answer_in_every_form() {
    let shard = ranklens_on("anomalies --strict --json", corpus(XGC)).json();
    let functions = &shard["functions"];
    let paths: usize =
        items(functions, "call_paths").iter().map(|paths| paths.as_array().unwrap().len()).sum();
    assert_eq!((&shard["count"], items(functions, "name").len(), paths), (&json!(2290), 240, 407));
    assert_eq!(
        (&functions[0]["name"], &functions[0]["severity"]),
        (&json!("MPI_Allreduce()"), &json!(5.477678))
    );
    assert_eq!(shard["severity"], 10.612462);
    assert_eq!(
        items(&shard["ranks"], "count").iter().filter(|count| ***count == 1155 || ***count == 1135).count(),
        2
    );
    let both = [
        unpacked(corpus("chimbuko/xgc/normalexecs.jsonl.gz")),
        unpacked(corpus("chimbuko/xgc/anomalies.jsonl.gz")),
    ];
    for other in [
        ranklens("anomalies --strict --json -", both.concat()),
        ranklens_on("anomalies --json", corpus("chimbuko/xgc")),
    ] {
        let other = other.json();
        assert!(["functions", "bins", "ranks"].iter().all(|key| other[key] == shard[key]));
    }
    let summary = ranklens_on("summary --json", corpus(XGC)).json();
    assert_eq!(
        summary["database"]["records"],
        json!({"anomalies": 2290, "metadata": 1944, "normalexecs": 4334})
    );
    let one = ranklens_on(
        &format!("anomalies --json --anomaly {}", shard["worst"][0]["id"].as_str().unwrap()),
        corpus(XGC),
    )
    .json();
    assert_eq!((&one["host"], &one["record"]["func"]), (&json!("b17n15"), &one["function"]));
    assert_eq!(items(&one["calls"], "is_subject").iter().filter(|is| ***is == true).count(), 1);
}

#[test]
#[ignore = "needs the corpus"]
fn the_fixtures_give_their_live_records() {
    for (name, count) in [
        ("fixtures/empty.unqlite", 0),
        ("fixtures/bypass_v6.unqlite", 8),
        ("fixtures/pruned.unqlite", 100),
        ("v6-anomalies-hbos.json", 8),
    ] {
        assert_eq!(
            ranklens_on("anomalies --strict --json", corpus("chimbuko").join(name)).json()["count"],
            count
        );
    }
}

/// How many anomalies were read, and the kinds of the problems; or nothing, for a refusal.
fn read(bytes: &[u8]) -> Option<(u64, Vec<Value>)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let outcome = ranklens_on("anomalies --json", &file);
    (outcome.status != Some(1)).then(|| outcome.json()).map(|found| {
        (found["count"].as_u64().unwrap(), items(&found["problems"], "kind").into_iter().cloned().collect())
    })
}

#[test]
#[ignore = "needs the corpus"]
fn a_damaged_shard_loses_no_record_silently() {
    let whole = fs::read(corpus("chimbuko/fixtures/pruned.unqlite")).unwrap();
    let (mut random, mut partial) = (fastrand::Rng::with_seed(3), 0);
    for turn in 0..150 {
        let mut bytes = whole.clone();
        if turn % 5 == 0 {
            bytes.truncate(random.usize(..whole.len()));
        }
        for _ in 0..if turn % 5 == 0 { 0 } else { 20 } {
            // Links and lengths lie near the start of a page. A page's own number makes a cycle.
            let page = random.usize(1..whole.len() / 4096);
            let (at, value) = (
                page * 4096 + [0, 4, 8, 20, 30][random.usize(..5)],
                [page as u64, u64::MAX, 1 << 27, 2][random.usize(..4)],
            );
            bytes[at..at + 8].copy_from_slice(&value.to_be_bytes());
        }
        if let Some((count, problems)) = read(&bytes) {
            assert!(count == 100 || (count < 100 && !problems.is_empty()), "{turn}: {count}");
            partial += usize::from((1..100).contains(&count));
        }
    }
    assert!(partial > 50, "{partial}");
}
